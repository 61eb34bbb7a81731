//! KCP against itself on a virtual clock; `reference` holds it against the C implementation.

mod reference;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

const CONV: u32 = 7;

/// One direction of a bad link: it loses a fifth, repeats a tenth, and reorders.
struct BadLink {
    random: Xoshiro256PlusPlus,
    under_way: Vec<(u64, Vec<u8>)>,
}

impl BadLink {
    fn new(seed: u64) -> Self {
        Self {
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            under_way: Vec::new(),
        }
    }

    fn carry(&mut self, now_ms: u64, datagram: &[u8]) {
        let copies = match self.random.random_range(0..10) {
            0 | 1 => 0,
            2 => 2,
            _ => 1,
        };
        for _ in 0..copies {
            self.under_way
                .push((now_ms + self.random.random_range(5..60), datagram.to_vec()));
        }
    }

    fn arrivals(&mut self, now_ms: u64) -> Vec<Vec<u8>> {
        let due = self.under_way.extract_if(.., |(at_ms, _)| *at_ms <= now_ms);
        due.map(|(_, datagram)| datagram).collect()
    }
}

/// From one byte to 100 kB, with the sizes around a segment's.
fn messages() -> Vec<Vec<u8>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let sizes = [1, 2, 1375, 1376, 1377, 2752, 100_000, 1, 30_000, 17];
    sizes
        .map(|size| (0..size).map(|_| random.random()).collect())
        .to_vec()
}

fn flush(arq: &mut Arq, now_ms: u64) -> Vec<Vec<u8>> {
    let mut datagrams = Vec::new();
    arq.flush(Moment::from_millis(now_ms), |datagram| {
        datagrams.push(datagram.to_vec())
    });
    datagrams
}

fn flush_if_due(arq: &mut Arq, now_ms: u64) -> Vec<Vec<u8>> {
    match arq.deadline() {
        Some(due) if due.as_millis() <= now_ms => flush(arq, now_ms),
        _ => Vec::new(),
    }
}

fn drain(arq: &mut Arq, now_ms: u64) -> Vec<Vec<u8>> {
    std::iter::from_fn(|| {
        arq.receive(Moment::from_millis(now_ms), <[u8]>::to_vec)
            .unwrap()
    })
    .collect()
}

fn commands(datagrams: &[Vec<u8>]) -> Vec<Command> {
    let joined = datagrams.concat();
    let mut rest = &joined[..];
    std::iter::from_fn(|| Some(Segment::read(&mut rest)?.0.command)).collect()
}

#[test]
fn the_first_message_has_the_bytes_of_the_reference() {
    let mut arq = Arq::new(Moment::START, CONV, Tuning::FAST);
    arq.send(b"hi", false).unwrap();
    let expected = b"\x07\0\0\0\x51\0\x80\0\xe8\x03\0\0\0\0\0\0\0\0\0\0\x02\0\0\0hi";
    assert_eq!(flush(&mut arq, 1000), [expected]);
}

#[test]
fn numbers_and_stamps_wrap_at_32_bits() {
    let start_ms = u64::from(u32::MAX) - 200;
    let [mut ours, mut theirs] =
        [(); 2].map(|()| Arq::new(Moment::from_millis(start_ms), CONV, Tuning::FAST));
    (ours.sender.oldest, theirs.receiver.awaited) = (u32::MAX - 40, u32::MAX - 40);
    messages()
        .iter()
        .for_each(|message| ours.send(message, false).unwrap());
    let (mut there, mut back) = (BadLink::new(1), BadLink::new(2));
    flush(&mut ours, start_ms)
        .iter()
        .for_each(|datagram| there.carry(start_ms, datagram));
    let (mut received, mut duplicates) = (Vec::new(), 0);
    for now_ms in start_ms..start_ms + 20_000 {
        let now = Moment::from_millis(now_ms);
        for datagram in there.arrivals(now_ms) {
            duplicates += theirs.input(now, &datagram).unwrap();
            received.extend(drain(&mut theirs, now_ms));
        }
        for datagram in back.arrivals(now_ms) {
            ours.input(now, &datagram).unwrap();
        }
        flush_if_due(&mut ours, now_ms)
            .iter()
            .for_each(|datagram| there.carry(now_ms, datagram));
        flush_if_due(&mut theirs, now_ms)
            .iter()
            .for_each(|datagram| back.carry(now_ms, datagram));
    }
    assert!(received == messages() && duplicates > 0);
    assert!((10..130).contains(&ours.take_round_trip().unwrap().as_millis()));
    assert_eq!(
        (ours.deadline(), theirs.deadline()),
        (None, None),
        "an idle link sets no timer"
    );
}

#[test]
fn a_closed_window_is_probed_until_it_opens() {
    let narrow = Tuning {
        receive_window: 2,
        ..Tuning::FAST
    };
    let (mut ours, mut theirs) = (
        Arq::new(Moment::START, CONV, Tuning::FAST),
        Arq::new(Moment::START, CONV, narrow),
    );
    let deliver = |datagrams: Vec<Vec<u8>>, to: &mut Arq, now_ms| {
        for datagram in &datagrams {
            to.input(Moment::from_millis(now_ms), datagram).unwrap();
        }
        commands(&datagrams)
    };
    (0..2).for_each(|_| ours.send(b"a", true).unwrap());
    deliver(flush(&mut ours, 0), &mut theirs, 0);
    deliver(flush(&mut theirs, 10), &mut ours, 10);
    ours.send(b"held", true).unwrap();
    assert_eq!((flush(&mut ours, 20).len(), ours.unsent_marks()), (0, 1));
    assert_eq!(drain(&mut theirs, 30).len(), 2);
    assert_eq!(
        commands(&flush(&mut theirs, 40)),
        [Command::TellWindow],
        "which is lost"
    );
    assert_eq!(ours.deadline(), Some(Moment::from_millis(7010)));
    assert_eq!(
        deliver(flush(&mut ours, 7010), &mut theirs, 7010),
        [Command::AskWindow]
    );
    deliver(flush_if_due(&mut theirs, 7020), &mut ours, 7020);
    deliver(flush_if_due(&mut ours, 7030), &mut theirs, 7030);
    assert_eq!(drain(&mut theirs, 7030), [b"held"]);
}

#[test]
fn the_link_is_dead_after_twenty_transmissions() {
    let mut arq = Arq::new(Moment::START, CONV, Tuning::FAST);
    arq.send(b"a", false).unwrap();
    let (mut now, mut sent) = (Moment::START, 0);
    while !arq.flush(now, |_| sent += 1).link_is_dead {
        now = arq.deadline().unwrap();
    }
    assert_eq!(sent, 20);
}

#[test]
fn what_cannot_be_carried_is_refused() {
    let mut arq = Arq::new(Moment::START, CONV, Tuning::FAST);
    assert_eq!(
        arq.send(&vec![0; 127 * 1376 + 1], false).unwrap_err().kind,
        "message_too_long"
    );
    let refusal = (0..7).find_map(|_| arq.send(&vec![0; 127 * 1376], false).err());
    assert_eq!(refusal.unwrap().kind, "congested");
}

#[test]
fn random_and_cut_segments_do_no_harm() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let mut accepted = 0;
    for round in 0..200 {
        let mut arq = Arq::new(
            Moment::START,
            CONV,
            [Tuning::FAST, Tuning::NORMAL][round % 2],
        );
        for now_ms in (0..1000).step_by(10) {
            arq.send(b"ours", false).unwrap();
            let mut number = || {
                if random.random_bool(0.9) {
                    random.random_range(0..40)
                } else {
                    random.random()
                }
            };
            let segment = Segment {
                conv: CONV,
                command: [Command::Data, Command::Acknowledge, Command::AskWindow]
                    [number() as usize % 3],
                fragments_left: (number() / 30) as u8,
                window: number() as u16,
                stamp: number(),
                number: number(),
                awaited: number(),
                length: number(),
            };
            let mut datagram = Vec::new();
            segment.write(&mut datagram);
            datagram.resize(random.random_range(0..100), 0);
            let now = Moment::from_millis(now_ms);
            accepted += u32::from(arq.input(now, &datagram).is_ok());
            while let Ok(Some(())) = arq.receive(now, |_| ()) {}
            arq.flush(now, |datagram| assert!(datagram.len() <= 1400));
            assert!(arq.deadline().is_none_or(|due| due > now));
        }
    }
    assert!(accepted > 1000, "{accepted}");
}
