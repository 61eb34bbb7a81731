use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The ways in which libraries escape text.
const ESCAPERS: [fn(&str) -> String; 7] = [
    |it| url::form_urlencoded::byte_serialize(it.as_bytes()).collect(),
    |it| utf8_percent_encode(it, NON_ALPHANUMERIC).to_string(),
    |it| {
        let quoted = serde_json::json!(it).to_string();
        quoted[1..quoted.len() - 1].replace('/', "\\/")
    },
    |it| {
        let unit = |unit: u16| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        it.encode_utf16().map(unit).collect()
    },
    |it| it.replace('\\', "\\\\").replace('\'', "\\'"),
    |it| quick_xml::escape::escape(it).into_owned(),
    |it| it.replace('&', "&#38;").replace('\'', "&#x27;"),
];

fn only(secret: &str) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add(secret);
    secrets
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_escaped_secret_is_hidden_and_the_words_around_it_stay(
        secret in "[!-~]([ -~äЖ😀]|%41|\\\\n|&amp;){6,20}[!-~]",
        escapers in prop::collection::vec(0..ESCAPERS.len(), 0..=3),
    ) {
        let echo = escapers.iter().fold(secret.clone(), |text, &it| ESCAPERS[it](&text));
        prop_assert_eq!(only(&secret).hide(&format!("no «{echo}» here")), "no «(hidden)» here");
    }

    #[test]
    fn a_secret_inside_base64_or_hex_is_hidden(secret in "[!-~]{8,30}", user in "[a-z]{0,5}") {
        let pair = format!("{user}:{secret}");
        for echo in [STANDARD.encode(&pair), URL_SAFE_NO_PAD.encode(&pair), hex::encode_upper(&pair)] {
            let left = only(&secret).hide(&echo).replace(HIDDEN, "").len();
            prop_assert!(left <= 2 * user.len() + 6, "{echo}");
        }
    }

    #[test]
    fn any_text_and_any_secret_are_safe_to_search(text in "\\PC*", secret: Vec<u8>, at: usize) {
        let mut secrets = Secrets::default();
        secrets.add(secret);
        secrets.add(&text.as_bytes()[at % (text.len() + 1)..]);
        prop_assert!(secrets.hide(&text).len() <= text.len() * HIDDEN.len());
    }
}

#[test]
fn a_secret_that_was_cut_short_is_hidden() {
    let secrets = only("eyJhbGciOiJIUzI1NiJ9.e30.c2lnbmF0dXJl");
    assert_eq!(secrets.hide("bad eyJhbGci..."), "bad (hidden)...");
    assert_eq!(secrets.hide("bad eyJhbGciOiJIUzI1N)"), "bad (hidden))");
}

#[test]
fn a_short_secret_is_hidden_only_as_a_word() {
    assert_eq!(only("pw").hide("upward, pw."), "upward, (hidden).");
}

#[test]
fn a_key_is_masked_in_the_bytes_that_it_stands_for() {
    let mut packet = *b"\x0a\x07hunter2\x10\x01";
    only("aHVudGVyMg==").mask(&mut packet);
    assert_eq!(&packet, b"\x0a\x07*******\x10\x01");
}

#[test]
fn our_own_words_lose_only_a_secret_that_is_no_word() {
    register("minecraft");
    register("Tr0ub4dor");
    assert_eq!(scrub("minecraft: Tr0ub4dor"), "minecraft: (hidden)");
    assert_eq!(hide("minecraft: Tr0ub4dor"), "(hidden): (hidden)");
}
