use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::channel;

use super::*;
use crate::model::Address;
use crate::net::Guard;

const TIMEOUT: Duration = Duration::from_secs(20);
const UNKNOWN: &str = "Unknown or incomplete command, see below for error<--[HERE]";

/// A server that takes one connection, and each read for one packet, as vanilla does. `answer`
/// gives the text of each packet that answers a command.
fn scraper(
    password: &str,
    own: Option<(&str, &str)>,
    mut answer: impl FnMut(&str) -> Vec<String> + Send + 'static,
) -> RconScraper {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let source = RconSource {
        address: Address::new("127.0.0.1", listener.local_addr().unwrap().port()),
        password: password.into(),
        command: own.map(|(command, pattern)| (command.into(), Regex::new(pattern).unwrap())),
    };
    std::thread::spawn(move || {
        let (mut stream, mut packet) = (listener.accept().unwrap().0, [0; 1460]);
        while let Ok(length @ 14..) = stream.read(&mut packet) {
            let number = |at: usize| i32::from_le_bytes(packet[at..at + 4].try_into().unwrap());
            assert_eq!(number(0) as usize, length - 4);
            let (id, kind, texts) = match (number(8), str::from_utf8(&packet[12..length - 2])) {
                (3, Ok("sesame")) => (number(4), 2, vec![String::new()]),
                (3, _) => (-1, 2, vec![String::new()]),
                (_, command) => (number(4), 0, answer(command.unwrap())),
            };
            for text in texts {
                let head = [text.len() as i32 + 10, id, kind].map(i32::to_le_bytes);
                let _ = stream.write_all(&[head.as_flattened(), text.as_bytes(), &[0, 0]].concat());
            }
        }
    });
    RconScraper::new(source, ThreadPools::new(Guard::default()).unwrap().into())
}

#[test]
fn the_answers_of_vanilla_and_paper_are_read_in_any_locale_and_colour() {
    for (known, text, millis) in [
        (
            "tick query",
            "The game is running normallyTarget tick rate: 20.0 per second.\nAverage time per \
             tick: 12.3ms (Target: 50.0ms)Percentiles: P50: 9.1ms P95: 20.2ms P99: 31.0ms, sample: 100",
            12.3,
        ),
        (
            "tick query",
            "Target tick rate: 20,0 per second (ignored, reference only).\nAverage time per tick: 0,4ms",
            0.4,
        ),
        (
            "mspt",
            "§6Server tick times §e(§7avg§e/§7min§e/§7max§e)§6 from last 5s§7,§6 10s§7,§6 1m§e:\n\
             §6◴ §c61.5§7/§a1.0§7/§c90.5§e, §a2.0§7/§a1.0§7/§a9.5§e, §a3.0§7/§a1.0§7/§a9.5\n",
            61.5,
        ),
        (
            "mspt",
            "Server tick times (avg/min/max) from last 5s, 10s, 1m:\n\x1b[38;5;214m◴ 2,5/1,0/9,5, 2,0/1,0/9,5",
            2.5,
        ),
    ] {
        let (post, asked) = channel();
        let mut scraper = scraper("sesame", None, move |command| {
            post.send(command.to_owned()).unwrap();
            vec![if command == known { text } else { UNKNOWN }.into()]
        });
        assert_eq!(scraper.read(TIMEOUT), Ok(millis));
        asked.try_iter().count();
        assert_eq!(scraper.read(TIMEOUT), Ok(millis));
        assert_eq!(Vec::from_iter(asked.try_iter()), [known]);
    }
}

#[test]
fn a_command_of_the_users_is_read_past_empty_and_cut_packets() {
    let packets = |_: &str| vec![String::new(), "x".repeat(4090) + " took ", "7 ms".into()];
    let mut scraper = scraper("sesame", Some(("lag", r"took (\d+) ms")), packets);
    assert_eq!(scraper.read(TIMEOUT), Ok(7.0));
}

#[test]
fn a_wrong_password_and_an_unknown_command_are_named_and_final() {
    for (password, words) in [
        ("guess", "refused the password"),
        ("sesame", "`mspt` was answered with \"Unknown"),
    ] {
        let failure = scraper(password, None, |_| vec![UNKNOWN.into()])
            .read(TIMEOUT)
            .unwrap_err();
        assert!(
            failure.is_final && failure.message.contains(words),
            "{failure}"
        );
    }
}

#[test]
fn a_frozen_server_gets_no_second_command_and_its_late_answer_is_not_taken() {
    let ((thaw, thawed), mut count) = (channel(), 0);
    let mut scraper = scraper("sesame", Some(("lag", r"(\d+)")), move |_| {
        count += 1;
        if count == 2 {
            thawed.recv().unwrap()
        }
        vec![count.to_string()]
    });
    assert_eq!(scraper.read(TIMEOUT), Ok(1.0));
    for _ in 0..3 {
        let failure = scraper.read(Duration::from_millis(100)).unwrap_err();
        assert_eq!(failure.kind, connection::TIMEOUT);
    }
    thaw.send(()).unwrap();
    assert_eq!(scraper.read(TIMEOUT), Ok(3.0));
}
