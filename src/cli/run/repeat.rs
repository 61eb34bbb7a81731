//! `--repeat`: a number of runs, or for `versus` a range of pairs.

use std::str::FromStr;

use crate::cli::{Exit, Stop};

const MOST: u32 = 10_000;
/// Fewer are not compared as pairs, so nothing could be decided from them.
const FEWEST_TO_DECIDE: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Repeat {
    pub least: u32,
    pub most: u32,
}

impl FromStr for Repeat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        let number = |text: &str| {
            text.trim()
                .parse()
                .ok()
                .filter(|it| (1..=MOST).contains(it))
        };
        match (number(least), number(most)) {
            (Some(least), Some(most))
                if least == most || (FEWEST_TO_DECIDE..most).contains(&least) =>
            {
                Ok(Self { least, most })
            }
            _ => Err(format!(
                "give a number from 1 to {MOST}, or for `versus` a rising range from {FEWEST_TO_DECIDE} up, such as 5..10"
            )),
        }
    }
}

impl Repeat {
    pub fn exact(self) -> Result<u32, Stop> {
        let refusal =
            || Exit::BadInput.because("only `versus` takes a range for --repeat; give one number");
        (self.least == self.most)
            .then_some(self.most)
            .ok_or_else(refusal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_number_is_exact_and_a_range_must_rise() {
        assert_eq!("4".parse(), Ok(Repeat { least: 4, most: 4 }));
        assert_eq!("5..10".parse(), Ok(Repeat { least: 5, most: 10 }));
        for text in ["0", "10..5", "1..5", "5..", "5-10", "10001"] {
            assert!(text.parse::<Repeat>().is_err(), "{text}");
        }
    }
}
