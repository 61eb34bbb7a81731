//! The game's rich text, in JSON or NBT, as plain text; and what a player may type.

use serde_json::Value;

use super::wire::{Fields, Malformed, Tag};

/// The game's own limit on a text in JSON.
const MOST_ENCODED_BYTES: usize = 256 << 10;
/// Text that is nested deeper, or that comes after this many bytes, is left out.
const MOST_DEPTH: usize = 32;
const MOST_ARGUMENTS: usize = 32;
pub const MOST_BYTES: usize = 4096;

/// Servers send these as keys for the client to translate. Any other key is shown as it is.
const MEANINGS: &[(&str, &str)] = &[
    ("authservers_down", "The session server cannot be reached"),
    ("duplicate_login", "The same name logged in again"),
    ("flying", "Flying is not enabled on this server"),
    ("idling", "Idle for too long"),
    ("incompatible", "Incompatible client; the server runs"),
    ("missing_public_key", "The profile has no public key"),
    ("not_whitelisted", "Not on the whitelist"),
    ("outdated_client", "Outdated client; the server runs"),
    ("outdated_server", "Outdated server; it runs"),
    ("server_full", "The server is full"),
    ("server_shutdown", "The server closed"),
    ("slow_login", "The login took too long"),
    ("spam", "Kicked for spamming"),
    ("timeout", "Timed out"),
    ("transfers_disabled", "The server does not accept transfers"),
    ("unverified_username", "Failed to verify username"),
];

/// A text in either of its two encodings.
trait Component: Copy {
    fn literal(self) -> Option<String>;
    fn part(self, name: &str) -> Option<Self>;
    fn list(self) -> impl Iterator<Item = Self>;
}

impl Component for &Value {
    fn literal(self) -> Option<String> {
        match self {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(self.to_string()),
            _ => None,
        }
    }

    fn part(self, name: &str) -> Option<Self> {
        self.get(name)
    }

    fn list(self) -> impl Iterator<Item = Self> {
        self.as_array().into_iter().flatten()
    }
}

impl Component for Tag<'_> {
    fn literal(self) -> Option<String> {
        (self.string().map(Into::into)).or_else(|| Some(self.integer()?.to_string()))
    }

    fn part(self, name: &str) -> Option<Self> {
        self.get(name)
    }

    fn list(self) -> impl Iterator<Item = Self> {
        self.items()
    }
}

fn append(component: impl Component, depth: usize, text: &mut String) {
    if depth > MOST_DEPTH || text.len() > MOST_BYTES {
        return;
    }
    if let Some(literal) = component.literal() {
        return text.push_str(&literal);
    }
    // An NBT list of mixed kinds wraps each item in a compound, under an empty name.
    if let Some(inner) = component.part("text").or_else(|| component.part("")) {
        append(inner, depth + 1, text);
    } else if let Some(key) = component.part("translate").and_then(Component::literal) {
        let arguments = component.part("with").into_iter().flat_map(Component::list);
        let arguments = arguments.take(MOST_ARGUMENTS).map(|argument| {
            let mut text = String::new();
            append(argument, depth + 1, &mut text);
            text
        });
        let fallback = component.part("fallback").and_then(Component::literal);
        translate(&key, fallback.as_deref(), &Vec::from_iter(arguments), text);
    }
    let extra = component.part("extra").into_iter();
    for item in component.list().chain(extra.flat_map(Component::list)) {
        append(item, depth + 1, text);
    }
}

/// The game shows the fallback of a key that it lacks, or else the key, with `%s` and `%1$s` filled in.
fn translate(key: &str, fallback: Option<&str>, arguments: &[String], text: &mut String) {
    let reason = key.trim_start_matches("multiplayer.");
    let reason = reason.strip_prefix("disconnect.");
    let meaning = MEANINGS.iter().find(|(known, _)| Some(*known) == reason);
    let mut rest = meaning.map(|it| it.1).or(fallback).unwrap_or(key);
    // One of the game's own keys, whose sentence we lack: its arguments follow it.
    let is_bare = fallback.is_none() && !rest.contains('%');
    let mut in_order = arguments.iter();
    while let Some((before, after)) = rest.split_once('%').filter(|_| text.len() <= MOST_BYTES) {
        text.push_str(before);
        let unnumbered = after.trim_start_matches(|it: char| it.is_ascii_digit());
        let number = after[..after.len() - unnumbered.len()]
            .parse::<usize>()
            .ok();
        let argument;
        (argument, rest) = match (
            after.strip_prefix('s'),
            number.zip(unnumbered.strip_prefix("$s")),
        ) {
            (Some(rest), _) => (in_order.next(), rest),
            (_, Some((number, rest))) => (arguments.get(number.wrapping_sub(1)), rest),
            _ => {
                text.push('%');
                (None, after.strip_prefix('%').unwrap_or(after))
            }
        };
        text.extend(argument.map(String::as_str));
    }
    text.push_str(rest);
    for argument in arguments.iter().filter(|_| is_bare) {
        text.extend([" ", argument]);
    }
}

fn flatten(component: impl Component) -> String {
    let mut text = String::new();
    append(component, 0, &mut text);
    let mut characters = text.chars();
    let mut plain = String::new();
    while let Some(character) = characters.next().filter(|_| plain.len() < MOST_BYTES) {
        match character {
            // A colour or style code.
            '§' => drop(characters.next()),
            _ => plain.push(character),
        }
    }
    plain
}

pub fn from_json(component: &Value) -> String {
    flatten(component)
}

pub fn from_nbt(component: Tag<'_>) -> String {
    flatten(component)
}

/// JSON, or bare words: old releases have those, and some servers send them where JSON belongs.
pub fn from_string(json: &str) -> String {
    let json = &json[..json.floor_char_boundary(MOST_ENCODED_BYTES)];
    flatten(&serde_json::from_str(json).unwrap_or_else(|_| Value::from(json)))
}

/// Reads a text field.
pub fn read(fields: &mut Fields<'_>, is_nbt: bool) -> Result<String, Malformed> {
    if is_nbt {
        let before = fields.0.len();
        let tree = fields.nbt(false)?;
        // Each level steps over all that is below it, which for megabytes would take seconds.
        return Ok(match before - fields.0.len() {
            ..=MOST_ENCODED_BYTES => flatten(tree),
            _ => "(a text of over 256 KiB)".to_owned(),
        });
    }
    Ok(from_string(fields.string()?))
}

/// Refuses a chat line or a command that a server would kick a player for.
pub fn check_chat(text: &str, most_characters: usize) -> Result<(), String> {
    let length = text.encode_utf16().count();
    if text.trim().is_empty() {
        Err("the text is empty".to_owned())
    } else if length > most_characters {
        Err(format!(
            "the text has {length} characters, and Minecraft takes {most_characters}"
        ))
    } else if let Some(bad) = text.chars().find(|&c| c == '§' || c.is_ascii_control()) {
        Err(format!("Minecraft forbids {bad:?} in chat; take it out"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::wire::Put;
    use super::*;

    fn json(text: &str) -> String {
        read(&mut Fields(Vec::new().string(text)), false).unwrap()
    }

    #[test]
    fn json_of_every_shape_becomes_plain_text() {
        let nested = r#"{"text":"§cNo ","extra":[{"text":"way"},["!",1]]}"#;
        assert_eq!(json(nested), "No way!1");
        assert_eq!(json("bare words"), "bare words");
        let keyed = r#"{"translate":"multiplayer.disconnect.incompatible","with":["1.20"]}"#;
        assert_eq!(json(keyed), "Incompatible client; the server runs 1.20");
        assert_eq!(
            json(r#"{"translate":"a.b","with":[{"text":"c"}]}"#),
            "a.b c"
        );
    }

    #[test]
    fn a_translation_is_filled_in_as_the_game_would() {
        for (component, shown) in [
            (r#""translate":"a.b","fallback":"Go""#, "Go"),
            (
                r#""translate":"a.b","fallback":"%s of %s","with":[1,"2"]"#,
                "1 of 2",
            ),
            (r#""translate":"%2$s %1$s %2$s","with":["a","b"]"#, "b a b"),
            (r#""translate":"5%% of %0$s%9$s%s, 3%""#, "5% of , 3%"),
        ] {
            assert_eq!(json(&format!("{{{component}}}")), shown);
        }
    }

    #[test]
    fn arguments_that_repeat_their_arguments_do_not_multiply_the_work() {
        let nest = |inner, _| {
            format!(
                r#"{{"translate":"{}","with":[{inner}]}}"#,
                "%1$s".repeat(50)
            )
        };
        assert_eq!(
            json(&(0..30).fold("\"x\"".to_owned(), nest)).len(),
            MOST_BYTES
        );
    }

    #[test]
    fn nbt_reads_like_json() {
        let tree = b"\x0a\x08\0\x04text\0\x01a\x09\0\x05extra\x0a\0\0\0\x01\x08\0\0\0\x01b\0\0";
        assert_eq!(read(&mut Fields(tree), true).unwrap(), "ab");
    }

    #[test]
    fn endless_text_is_cut() {
        assert_eq!(json(&"x".repeat(1 << 20)).len(), MOST_BYTES);
    }
}
