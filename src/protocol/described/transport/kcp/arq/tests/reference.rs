//! Our KCP with, and beside, the reference C implementation.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command as Process, Stdio};

use super::*;

struct Reference {
    child: Child,
    output: BufReader<ChildStdout>,
    orders: String,
    received: Vec<Vec<u8>>,
}

impl Reference {
    fn start(tuning: Tuning) -> Self {
        let peers = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers");
        let settings = [
            tuning.nodelay.into(),
            tuning.interval_ms,
            tuning.resend.into(),
            (!tuning.congestion_control).into(),
        ];
        let mut child = Process::new(format!("{peers}/.venv/bin/python"))
            .arg(format!("{peers}/kcp/reference.py"))
            .args(settings.map(|number| number.to_string()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("tools/test installs the Python peers");
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut reference = Self {
            child,
            output,
            orders: String::new(),
            received: Vec::new(),
        };
        reference.update(0);
        reference
    }

    fn order(&mut self, verb: &str, bytes: &[u8]) {
        let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        self.orders += &format!("{verb} {digits}\n");
    }

    /// Carries out the orders so far, and returns the datagrams of the flush at this time.
    fn update(&mut self, now_ms: u64) -> Vec<Vec<u8>> {
        let orders = std::mem::take(&mut self.orders) + &format!("update {now_ms}\n");
        let input = self.child.stdin.as_mut().unwrap();
        let mut datagrams = Vec::new();
        // Either pipe may fill up before the other is read.
        std::thread::scope(|scope| {
            scope.spawn(|| input.write_all(orders.as_bytes()).unwrap());
            loop {
                let mut line = String::new();
                self.output.read_line(&mut line).unwrap();
                let bytes = |digits| hex::decode(str::trim(digits)).unwrap();
                match line.split_once(' ') {
                    Some(("datagram", digits)) => datagrams.push(bytes(digits)),
                    Some((_, digits)) => self.received.push(bytes(digits)),
                    None => break assert_eq!(line, "done\n"),
                }
            }
        });
        datagrams
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Both sides send `messages`. Returns what ours received, and what the reference did.
fn exchange(tuning: Tuning) -> [Vec<Vec<u8>>; 2] {
    let (mut ours, mut theirs) = (
        Arq::new(Moment::START, CONV, tuning),
        Reference::start(tuning),
    );
    let (mut there, mut back) = (BadLink::new(3), BadLink::new(4));
    for message in messages() {
        ours.send(&message, false).unwrap();
        theirs.order("send", &message);
    }
    flush(&mut ours, 0)
        .iter()
        .for_each(|datagram| there.carry(0, datagram));
    let mut received = Vec::new();
    for now_ms in (0..300_000).step_by(tuning.interval_ms as usize).skip(1) {
        there
            .arrivals(now_ms)
            .iter()
            .for_each(|datagram| theirs.order("input", datagram));
        for datagram in back.arrivals(now_ms) {
            ours.input(Moment::from_millis(now_ms - 1), &datagram)
                .unwrap();
            received.extend(drain(&mut ours, now_ms));
        }
        theirs
            .update(now_ms)
            .iter()
            .for_each(|datagram| back.carry(now_ms, datagram));
        flush_if_due(&mut ours, now_ms)
            .iter()
            .for_each(|datagram| there.carry(now_ms, datagram));
        if !ours.has_backlog() && received.len() == messages().len() {
            break;
        }
    }
    [received, std::mem::take(&mut theirs.received)]
}

#[test]
fn messages_of_any_size_cross_a_bad_link_whole_and_in_order() {
    for tuning in [Tuning::FAST, Tuning::NORMAL] {
        assert!(exchange(tuning) == [messages(), messages()], "{tuning:?}");
    }
}

#[test]
fn a_stream_arrives_as_the_same_bytes_in_full_segments() {
    let [_, pieces] = exchange(Tuning {
        stream: true,
        ..Tuning::FAST
    });
    assert!(pieces.concat() == messages().concat());
    assert_eq!(pieces.len(), messages().concat().len().div_ceil(1376));
}

/// A bot is to load a server as a real client would, so it must resend exactly when that does.
#[test]
fn given_the_same_input_we_send_the_very_datagrams_of_the_reference() {
    for tuning in [
        Tuning::FAST,
        Tuning::NORMAL,
        Tuning {
            congestion_control: true,
            ..Tuning::FAST
        },
    ] {
        let [mut ours, mut peer] = [(); 2].map(|()| Arq::new(Moment::START, CONV, tuning));
        let mut twin = Reference::start(tuning);
        let (mut there, mut back) = (BadLink::new(5), BadLink::new(6));
        let mut retransmissions = 0;
        for round in 1..600 {
            let now_ms = round * u64::from(tuning.interval_ms);
            let now = Moment::from_millis(now_ms);
            if round % 5 == 0 {
                let message = vec![round as u8; (round * 37 % 3000 + 1) as usize];
                ours.send(&message, false).unwrap();
                twin.order("send", &message);
                peer.send(b"a push", false).unwrap();
            }
            let mut sent = Vec::new();
            retransmissions += ours
                .flush(now, |datagram| sent.push(datagram.to_vec()))
                .retransmissions;
            assert!(
                sent == twin.update(now_ms),
                "at {now_ms} ms with {tuning:?}"
            );
            sent.iter()
                .for_each(|datagram| there.carry(now_ms, datagram));
            for datagram in there.arrivals(now_ms) {
                peer.input(now, &datagram).unwrap();
                drain(&mut peer, now_ms);
            }
            flush(&mut peer, now_ms)
                .iter()
                .for_each(|datagram| back.carry(now_ms, datagram));
            for datagram in back.arrivals(now_ms) {
                ours.input(now, &datagram).unwrap();
                drain(&mut ours, now_ms);
                twin.order("input", &datagram);
            }
        }
        assert!(retransmissions > 20, "{retransmissions}");
    }
}
