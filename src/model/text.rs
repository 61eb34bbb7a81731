//! Turns outside bytes into text, and makes that safe to show on a terminal and small enough to keep.

use std::borrow::Cow;

/// The longest message that is kept; a ban screen with its appeal text is about half of this.
const MOST_CHARACTERS: usize = 500;

/// A file or a web page: UTF-8, or what its byte order mark says. Other bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// One line without control or direction-changing characters, cut to a bounded length.
pub fn printable(text: &str) -> String {
    let hidden =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut characters = text.trim().chars();
    let kept = characters.by_ref().take(MOST_CHARACTERS);
    let mut line: String = kept.map(|c| if hidden(c) { ' ' } else { c }).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_become_spaces() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}ü"), "a [2J b ü");
    }

    #[test]
    fn long_text_is_cut() {
        assert_eq!(printable(&"é".repeat(9000)).chars().count(), 501);
    }
}
