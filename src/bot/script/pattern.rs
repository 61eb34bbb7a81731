//! Finds what a wait listens for in a message, in any letter case, and the parts that it captures.

use std::ops::Range;

/// Lower case, with every character at its old offset, so that a capture can keep its own case.
pub fn fold_case(text: &str) -> String {
    let fold = |letter: char| {
        // By way of upper case, since a letter such as sigma has two lower cases.
        let mut folded = letter.to_uppercase().flat_map(char::to_lowercase);
        match (folded.next(), folded.next()) {
            (Some(one), None) if one.len_utf8() == letter.len_utf8() => one,
            _ => letter,
        }
    };
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().map(fold).collect()
}

/// If `text` holds the pattern: what each `*` stands for. That is as little as will do, but a `*`
/// at an end of the pattern reaches to that end of the text.
pub fn find(text: &str, pattern: &str) -> Option<Vec<Range<usize>>> {
    let mut parts = pattern.split('*').peekable();
    let first = parts.next()?;
    let mut end = text.find(first)? + first.len();
    let mut gaps = Vec::new();
    while let Some(part) = parts.next() {
        let reaches_the_end = part.is_empty() && parts.peek().is_none();
        let start = if reaches_the_end {
            text.len()
        } else {
            end + text[end..].find(part)?
        };
        gaps.push(end..start);
        end = start + part.len();
    }
    Some(gaps)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts<'a>(text: &'a str, pattern: &str) -> Option<Vec<&'a str>> {
        let gaps = find(&fold_case(text), &fold_case(pattern))?;
        Some(gaps.into_iter().map(|gap| &text[gap]).collect())
    }

    #[test]
    fn a_star_takes_the_part_between_its_neighbours_in_its_own_case() {
        assert_eq!(parts("Code: AbC. Go.", "CODE: *.").unwrap(), ["AbC"]);
        assert_eq!(
            parts("Al is at 3, -4", "* is at *, *").unwrap(),
            ["Al", "3", "-4"]
        );
        assert_eq!(parts("İẞ ΟΔΟΣ: Ü", "οδος: *").unwrap(), ["Ü"]);
        assert_eq!(parts("b a", "a*b"), None);
    }

    proptest::proptest! {
        #[test]
        fn folding_moves_no_character(text: String) {
            let offsets = |text: &str| Vec::from_iter(text.char_indices().map(|it| it.0));
            assert_eq!(offsets(&fold_case(&text)), offsets(&text));
        }
    }
}
