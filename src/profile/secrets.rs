//! Finds the secrets that a profile holds, and registers them with `model::secrets`.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value as Json;

use super::units::text_value;
use super::{Node, Value};
use crate::model::Template;
use crate::model::secrets::{self, HIDDEN, is_distinctive, sounds_secret};

/// Tables whose keys are the fields of a game's own messages.
const FIELD_TABLES: [&str; 7] = [
    "fields",
    "options",
    "handshake",
    "expect",
    "errors",
    "when",
    "where",
];

/// Text that never reaches results or logs. `env:NAME` takes it from the environment.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret {
    text: String,
    pub is_from_environment: bool,
}

text_value!(Secret);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.text
    }
}

impl FromStr for Secret {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let variable = written.strip_prefix("env:").map(str::trim);
        let text = match variable {
            None => written.to_owned(),
            Some(name) => (std::env::var(name).ok().filter(|text| !text.is_empty()))
                .ok_or_else(|| format!("set the environment variable {name}"))?,
        };
        let is_media_type = text.starts_with("application/") || text.starts_with("text/");
        if text.starts_with("http://") || text.starts_with("https://") {
            register_in_url(&text);
        } else if !is_media_type {
            register_value(&text);
            // A server that refuses a header or a body often repeats only the part that it read.
            register_assignments(&text);
            register_tokens(&text);
            if let Some((_, credential)) = text.split_once(' ').filter(|it| is_scheme(it.0)) {
                register_value(credential);
            }
        }
        Ok(Self {
            text,
            is_from_environment: variable.is_some(),
        })
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(HIDDEN)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

fn is_scheme(word: &str) -> bool {
    ["bearer", "basic", "token"].contains(&word.to_lowercase().as_str())
}

/// Leaves out what says nothing: a wildcard, a switch, a small number, a template's variable.
fn register_value(text: &str) {
    let text = text.trim();
    let is_variable = text.starts_with('{')
        && Template::parse(text)
            .is_ok_and(|it| it.pieces.len() == 1 && it.variables().count() == 1);
    let is_small = text.len() < 4 && text.parse::<f64>().is_ok();
    if !(is_variable || is_small || ["*", "true", "false"].contains(&text)) {
        secrets::register(text);
    }
}

/// The words of a text that look like keys.
fn register_tokens(text: &str) {
    let words = text.split(|c: char| !(c.is_alphanumeric() || "+/_-".contains(c)));
    (words.filter(|word| is_distinctive(word.as_bytes()))).for_each(secrets::register);
}

/// The values under a secret's name in a form, a query, a cookie or JSON, as the server reads them.
fn register_assignments(text: &str) {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"([\w.-]+)(?:=([^&;\s]+)|"\s*:\s*("(?:[^"\\]|\\.)*"|\d+))"#;
        Regex::new(pattern).expect("it is a valid pattern")
    });
    for found in ASSIGNMENT
        .captures_iter(text)
        .filter(|it| sounds_secret(&it[1]))
    {
        match found.get(2) {
            Some(value) => register_value(&percent_decode_str(value.as_str()).decode_utf8_lossy()),
            None => register_value(&serde_json::from_str(&found[3]).unwrap_or(found[3].to_owned())),
        }
    }
}

/// The host stays, since failures name it. The URL may be a template, which no parser takes.
fn register_in_url(url: &str) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (authority, path) = rest.split_once(['/', '?']).unwrap_or((rest, ""));
    if let Some((user, _)) = authority.rsplit_once('@') {
        let password = user.split_once(':').map_or(user, |(_, password)| password);
        register_value(&percent_decode_str(password).decode_utf8_lossy());
    }
    register_assignments(path);
    path.split('/').for_each(register_tokens);
}

/// The first word and the rest of a script's line, if that is a command that takes a password.
fn login_command(line: &str) -> Option<(&str, &str)> {
    let (first, rest) = (line.trim().split_once(char::is_whitespace)).unwrap_or((line.trim(), ""));
    let verb = first.trim_start_matches('/').to_lowercase();
    let takes_password = ["l", "log", "reg"].contains(&verb.as_str())
        || (["login", "register", "pass", "auth"].iter()).any(|part| verb.contains(part));
    takes_password.then_some((first, rest))
}

/// What a value is, as far as secrets go, by its dotted key.
enum Place {
    SecretField,
    Chat,
    Command,
    Other,
}

fn place(key: &str) -> Place {
    let mut names = key.rsplit('.').filter(|it| it.parse::<usize>().is_err());
    match names.next().unwrap_or_default() {
        name if sounds_secret(name) && names.any(|it| FIELD_TABLES.contains(&it)) => {
            Place::SecretField
        }
        "chat" if key.contains("script.") => Place::Chat,
        "command" if key.contains("script.") => Place::Command,
        _ => Place::Other,
    }
}

/// Registers what was typed outside a [`Secret`]: into a field of a message, a login command, a URL,
/// or the flags of the practice server.
pub fn register_typed(node: &Node) {
    if node.key == "practice.flags" {
        let flags = node.read::<Vec<String>>().unwrap_or_default().join(" ");
        let words = Vec::from_iter(flags.split_whitespace());
        for (index, word) in words.iter().enumerate() {
            let next = words.get(index + 1).filter(|_| *word == "--password");
            (next.copied().or(word.strip_prefix("--password="))).map(secrets::register);
        }
    }
    match &node.value {
        Value::List(_) | Value::Table(_) => node.children().for_each(register_typed),
        Value::Scalar { text, .. } => match (place(&node.key), login_command(text)) {
            (Place::SecretField, _) => {
                register_value(text);
                register_tokens(text);
            }
            // A sentence may well start with "passing".
            (Place::Chat, Some((first, _))) if first.chars().all(char::is_alphabetic) => {
                register_tokens(text)
            }
            (Place::Chat | Place::Command, Some((_, arguments))) => (arguments.split_whitespace())
                .filter(|word| !["login", "register"].contains(word))
                .for_each(register_value),
            _ if text.contains("://") => register_in_url(text),
            _ => {}
        },
    }
}

/// Takes the same out of a profile that is to be stored. `key` is empty for the whole.
pub fn remove_typed(key: &str, profile: &mut Json) {
    let below = |name: &dyn fmt::Display| format!("{key}.{name}");
    match (profile, place(key)) {
        (Json::Object(table), _) => {
            (table.iter_mut()).for_each(|(name, value)| remove_typed(&below(name), value))
        }
        (Json::Array(items), _) => {
            (items.iter_mut().enumerate()).for_each(|(n, item)| remove_typed(&below(&n), item))
        }
        (value, Place::SecretField) => *value = HIDDEN.into(),
        (Json::String(text), place) => {
            *text = match (place, login_command(text)) {
                (Place::Chat | Place::Command, Some((first, _))) => format!("{first} {HIDDEN}"),
                _ if key.starts_with(".practice.flags") || text.contains("://") => {
                    secrets::hide(text)
                }
                _ => secrets::scrub(text),
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Origin;

    #[test]
    fn a_secret_is_never_printed() {
        let secret: Secret = "hunter2".parse().unwrap();
        let shown = format!("{secret} {secret:?} {}", serde_json::json!(secret));
        assert!(!shown.contains("hunter2"));
        assert_eq!(secret.reveal(), "hunter2");
    }

    #[test]
    fn the_parts_that_a_server_reads_are_secrets_too() {
        for written in [
            "Bearer o/pen",
            "theme=dark; session=o%2Fpen",
            "name={name}&password=o/pen",
            r#"{"name": "{name}", "token": "{token}", "api_key": "o\/pen"}"#,
            "http://me:o%2Fpen@host/metrics",
            "https://host/metrics?theme=dark&token=o/pen",
        ] {
            secrets::forget_registered();
            written.parse::<Secret>().unwrap();
            let words = "http://host has no dark {token} for";
            let hidden = secrets::hide(&format!("{words} o/pen"));
            assert_eq!(hidden, format!("{words} (hidden)"), "{written}");
        }
    }

    #[test]
    fn typed_secrets_are_found_and_ordinary_values_are_not() {
        let profile = "practice.flags = ['--flat --password', 'one']
            script.join = [{ command = 'login two' }, { chat = 'passing by' }]
            kcp.login = { fields = { a.ticket = 'three', map = 'by' }, capture.token = 'token' }
            kcp.auth.url = 'https://{target_host}/?key=four'";
        register_typed(&Node::parse(profile, &Origin::default()).unwrap());
        assert_eq!(
            secrets::hide("one two three four by token"),
            "(hidden) (hidden) (hidden) (hidden) by token"
        );
    }
}
