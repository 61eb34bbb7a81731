//! Values with a unit or a rule, as a profile or a flag spells them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// Gives a type that has `FromStr` and `Display` its place in profiles, results and the schema.
macro_rules! text_value {
    ($type:ident) => {
        const _: () = {
            use std::borrow::Cow;

            use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
            use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

            impl<'de> Deserialize<'de> for $type {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    String::deserialize(deserializer)?
                        .parse()
                        .map_err(de::Error::custom)
                }
            }

            impl Serialize for $type {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    serializer.collect_str(self)
                }
            }

            impl JsonSchema for $type {
                fn inline_schema() -> bool {
                    true
                }

                fn schema_name() -> Cow<'static, str> {
                    stringify!($type).into()
                }

                fn json_schema(_: &mut SchemaGenerator) -> Schema {
                    json_schema!({ "type": ["string", "number"], "title": stringify!($type) })
                }
            }
        };
    };
}
pub(super) use text_value;

/// A length of time: `250ms`, `30s`, `2m`, `1h30m`, or a bare number of seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Duration);

text_value!(Time);

impl Time {
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.trim().to_lowercase().replace('_', "");
        let duration = match plain.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            // `1:30` could be minutes or hours, and `1,500s` a thousand or one.
            Err(_) if plain.contains([':', ',']) => None,
            Err(_) => (plain.parse::<SignedDuration>().ok()).and_then(|time| time.try_into().ok()),
        };
        match duration {
            Some(duration) if duration <= Self::LONGEST => Ok(Self(duration)),
            Some(_) => Err(format!("{text:?} is longer than the limit of a year")),
            None => Err(format!(
                "{text:?} is not a time; write it as 250ms, 30s, 2m or 1h30m"
            )),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signed = SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX);
        formatter.write_str(&format!("{signed:#}").replace(' ', ""))
    }
}

/// A part of a whole, from 0 to 1, written as `2%` or `0.02`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Share(pub f64);

text_value!(Share);

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = match text.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
            None => text.trim().parse(),
        };
        match share {
            Ok(share) if (0.0..=1.0).contains(&share) => Ok(Self(share)),
            _ => Err(format!(
                "{text:?} is not a share; write it as 2% or 0.02, from 0% to 100%"
            )),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}%", (self.0 * 1e9).round() / 1e7)
    }
}

/// A speed of transfer, written as `2Mbit/s`, `500kbit` or `64kB/s`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bandwidth {
    pub bytes_per_second: f64,
}

text_value!(Bandwidth);

impl FromStr for Bandwidth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice = || format!("{text:?} is not a bandwidth; write it as 2Mbit/s or 64kB/s");
        let plain = text.trim();
        let (number, unit) = plain.split_at(plain.find(char::is_alphabetic).ok_or_else(advice)?);
        let (scale, unit) = match unit.split_at_checked(1) {
            Some(("k" | "K", unit)) => (1e3, unit),
            Some(("m" | "M", unit)) => (1e6, unit),
            Some(("g" | "G", unit)) => (1e9, unit),
            _ => (1.0, unit),
        };
        let bytes = match unit {
            "B" | "B/s" | "Bps" => 1.0,
            "bit" | "bit/s" | "bps" => 1.0 / 8.0,
            _ => return Err(advice()),
        };
        let bytes_per_second = number.trim().parse::<f64>().map_err(|_| advice())? * scale * bytes;
        (bytes_per_second >= 1.0)
            .then_some(Self { bytes_per_second })
            .ok_or_else(advice)
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}kbit/s", self.bytes_per_second * 8.0 / 1e3)
    }
}

pub fn parse_timestamp(text: &str) -> Result<Timestamp, &'static str> {
    let moment = match text.trim().parse::<f64>() {
        Ok(seconds) if seconds.is_finite() => Timestamp::from_millisecond((seconds * 1e3) as i64),
        _ => text.trim().parse(),
    };
    moment.map_err(|_| "write RFC 3339 with its zone, as in 2030-01-31T12:00:00Z, or Unix seconds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_write_them_and_print_back() {
        for (text, millis) in [
            ("250ms", 250),
            (" 30 S ", 30_000),
            ("2m", 120_000),
            ("2 min", 120_000),
            ("1h30m", 5_400_000),
            ("1.5", 1500),
            ("1.5s", 1500),
            ("0", 0),
        ] {
            let time: Time = text.parse().unwrap();
            assert_eq!(time, Time::millis(millis), "{text}");
            assert_eq!(time.to_string().parse(), Ok(time));
        }
    }

    #[test]
    fn unclear_times_are_refused() {
        for text in ["", "-1", "-5s", "1:30", "1,500s", "inf", "soon", "9999999h"] {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
    }

    #[test]
    fn shares_and_bandwidths_keep_their_units() {
        assert_eq!("2 %".parse(), Ok(Share(0.02)));
        assert!("2".parse::<Share>().is_err());
        let bytes = |text: &str| text.parse::<Bandwidth>().map(|b| b.bytes_per_second);
        assert_eq!(bytes("2Mbit/s"), Ok(250_000.0));
        assert_eq!(bytes("64 kB/s"), Ok(64_000.0));
        assert!(bytes("64kb").is_err() && bytes("64").is_err());
    }
}
