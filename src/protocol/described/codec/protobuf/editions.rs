//! Rewrites a file that names an `edition` as proto2, whose syntax the parser knows.
//!
//! Lines keep their numbers. The file's `features` stay as options, which `lowering` then applies.

use std::sync::LazyLock;

use regex::Regex;

/// Words that start a statement in a message, and no field.
const KEYWORDS: [&str; 9] = [
    "message",
    "enum",
    "oneof",
    "option",
    "extensions",
    "extend",
    "repeated",
    "reserved",
    "map",
];

/// `None` for a file with a `syntax`.
pub fn as_proto2(source: &str) -> Option<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"//.*|/\*(?s:.*?)\*/|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\w.]+|\S"#)
            .expect("it is a valid pattern")
    });
    let tokens = Vec::from_iter(
        TOKEN
            .find_iter(source)
            .filter(|it| !it.as_str().starts_with('/')),
    );
    if tokens.first()?.as_str() != "edition" {
        return None;
    }
    let (mut text, mut copied) = (String::new(), 0);
    // The first word of each statement that has opened a block.
    let mut blocks: Vec<&str> = Vec::new();
    let mut rest = &tokens[..];
    while let [first, ..] = rest {
        let mut brackets = 0;
        let ends = |token: &regex::Match<'_>| {
            brackets += i32::from(token.as_str() == "[") - i32::from(token.as_str() == "]");
            brackets <= 0 && [";", "{", "}"].contains(&token.as_str())
        };
        let statement;
        (statement, rest) =
            rest.split_at(rest.iter().position(ends).map_or(rest.len(), |end| end + 1));
        let (words, last) = (
            Vec::from_iter(statement.iter().map(|it| it.as_str())),
            statement[statement.len() - 1],
        );
        let holds_fields = matches!(blocks.last(), Some(&("message" | "extend")));
        let (end, replacement, keyword) = match words[..] {
            ["edition", "=", ..] if blocks.is_empty() => (last.end(), "syntax = \"proto2\";", ""),
            ["import", "option", ..] | ["reserved", .., ";"] => (last.end(), "", ""),
            ["export" | "local", keyword @ ("message" | "enum"), ..] => (first.end(), "", keyword),
            [word, _, ..] if holds_fields && !KEYWORDS.contains(&word) => {
                (first.start(), "optional ", "")
            }
            _ => (first.start(), "", words[0]),
        };
        text.extend([&source[copied..first.start()], replacement]);
        text.extend(source[first.start()..end].matches('\n'));
        copied = end;
        match last.as_str() {
            "{" => blocks.push(keyword),
            "}" => _ = blocks.pop(),
            _ => {}
        }
    }
    Some(text + &source[copied..])
}
