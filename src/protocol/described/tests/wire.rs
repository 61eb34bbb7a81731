//! The layers under the flow, each end against the other.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::model::{Address, Catalog, Failure, Identity, Link, Moment, Outbox, Output};
use crate::profile::{Node, Origin};
use crate::protocol::described::cipher::Cipher;
use crate::protocol::described::cipher::noise::{self, Handshake, Progress};
use crate::protocol::described::codec::numbers::ByteOrder;
use crate::protocol::described::framing::header::layout::{Coverage, Head, Layout};
use crate::protocol::described::framing::mismatch;
use crate::protocol::described::protocols::kcp::built_in::{
    PRACTICE_PRIVATE_KEY, PRACTICE_PUBLIC_KEY,
};
use crate::protocol::described::template::{Value, Values, Variables};
use crate::protocol::described::transport::{Delivery, Inbox, Io, Transport, TransportConfig, kcp};

const NOW: Moment = Moment::START;
const HEAD: Head = Head {
    kind: 1,
    sequence: 1,
    rpc: 0x0302,
    command: 11,
};

fn hex(digits: &str) -> Vec<u8> {
    Value::from(&*format!("hex:{digits}")).bytes().unwrap()
}

const AES: &str = "wrapping = 'kcp-go'\naes_key = '0123456789abcdef'";
const STREAM: &str = "arq.stream = true";
const KCP2K: &str = "wrapping = 'kcp2k'";

fn framed(layout: &Layout, payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    layout.write(HEAD, payload, &mut None, &mut frame).unwrap();
    frame
}

fn ciphers(protocol: &str, key: [u8; 32]) -> Result<[Box<dyn Cipher>; 2], Failure> {
    let params = noise::protocol(protocol).unwrap();
    let mut step = Handshake::initiate(&params, key)?;
    let mut other = Progress::Continues(Handshake::await_client(&params, PRACTICE_PRIVATE_KEY)?);
    loop {
        match (step.progress, other) {
            (Progress::Done(one), Progress::Done(another)) => return Ok([one, another]),
            (speaker, Progress::Continues(listener)) => {
                (step, other) = (listener.advance(&step.answer.unwrap())?, speaker)
            }
            _ => panic!("one side is done too soon"),
        }
    }
}

fn practice_key() -> [u8; 32] {
    Value::from(PRACTICE_PUBLIC_KEY).key().unwrap()
}

struct End {
    transport: Box<dyn Transport>,
    inbox: Inbox,
    values: Values,
    cipher: Option<Box<dyn Cipher>>,
}

fn io<'a>(outbox: &'a mut Outbox, values: &'a mut Values) -> Io<'a> {
    Io {
        now: NOW,
        link: Link(0),
        outbox,
        values,
    }
}

impl End {
    fn new(keys: &str, cipher: Option<Box<dyn Cipher>>) -> Self {
        let node = Node::parse(&format!("conv = 7\n{keys}"), &Origin::default()).unwrap();
        let (variables, address) = (Variables::new(&[]), Address::new("localhost", 1));
        let settings: kcp::Settings = node.read().unwrap();
        let config = settings
            .config(&node, true, &variables, &mut Catalog::default())
            .unwrap();
        let mut values = Values::new(&variables.into(), &Identity::default(), &address);
        Self {
            transport: config
                .open(&address, &mut io(&mut Outbox::default(), &mut values))
                .unwrap(),
            inbox: Inbox::new(config.properties().is_stream),
            values,
            cipher,
        }
    }

    fn pair(keys: &str) -> [Self; 2] {
        let ciphers = ciphers(noise::DEFAULT_PROTOCOL, practice_key()).unwrap();
        ciphers.map(|cipher| Self::new(keys, Some(cipher)))
    }

    fn datagrams(&mut self, payloads: &[&[u8]]) -> Vec<Vec<u8>> {
        let mut outbox = Outbox::default();
        let io = &mut io(&mut outbox, &mut self.values);
        for payload in payloads {
            let mut frame = Vec::new();
            Layout::default()
                .write(HEAD, payload, &mut self.cipher, &mut frame)
                .unwrap();
            self.transport
                .send(&frame, Delivery::default(), io)
                .unwrap();
        }
        self.transport.flush(io).unwrap();
        let datagrams = outbox.outputs.iter().filter_map(|output| match output {
            Output::Transmit { length, .. } => Some(outbox.wire.drain(..length).collect()),
            _ => None,
        });
        datagrams.collect()
    }

    fn payloads(&mut self, datagrams: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Failure> {
        let (layout, mut payloads, mut outbox) = (Layout::default(), Vec::new(), Outbox::default());
        for mut datagram in datagrams {
            let io = &mut io(&mut outbox, &mut self.values);
            let _ = self
                .transport
                .input(&mut datagram, NOW, &mut self.inbox, io);
        }
        while let Some(unread) = self.inbox.front() {
            let size = layout.measure(unread)?.filter(|&size| size <= unread.len());
            let size = size.ok_or(mismatch("it is cut".into()))?;
            payloads.push(
                layout
                    .read(&unread[..size], &mut self.cipher, &mut Vec::new())?
                    .1
                    .to_vec(),
            );
            self.inbox.discard(size);
        }
        Ok(payloads)
    }
}

/// `cbf43926` is the check value of CRC-32, that of `123456789`.
#[test]
fn headers_have_the_bytes_that_their_layout_says() {
    let default = framed(&Layout::default(), b"123456789");
    assert_eq!(default[..16], hex("1900 00 01 01000000 0203 0b00 2639f4cb"));
    let mut layout = Layout::parse(&["0xCAFE:2", "Length: 3", "command:1", "crc32:4"]).unwrap();
    (layout.order, layout.length_covers, layout.checksum_covers) =
        (ByteOrder::Big, Coverage::Rest, Coverage::Rest);
    assert_eq!(
        framed(&layout, b"123456789")[..10],
        hex("cafe 00000e 0b cbf43926")
    );
    layout.length_covers = Coverage::Payload;
    assert_eq!(framed(&layout, b"123456789")[2..5], hex("000009"));
}

#[test]
fn a_layout_that_cannot_work_is_refused() {
    for fields in [
        "zero:varint",
        "command:9",
        "command",
        "command:1 command:1",
        "command:1 crc32:2",
        "command:1 256:1",
        "comand:1",
    ] {
        assert!(
            Layout::parse(&fields.split(' ').collect::<Vec<_>>()).is_err(),
            "{fields}"
        );
    }
}

#[test]
fn messages_cross_every_wrapping_and_mode_under_the_cipher() {
    let sent: [&[u8]; 4] = [b"", b"one", &[7; 5000], b"last"];
    for keys in ["", STREAM, &format!("{AES}\n{STREAM}"), KCP2K] {
        let [mut sender, mut receiver] = End::pair(keys);
        let datagrams = sender.datagrams(&sent);
        assert!(!datagrams.concat().windows(4).any(|bytes| bytes == b"last"));
        assert_eq!(receiver.payloads(datagrams).unwrap(), sent);
    }
}

#[test]
fn a_message_that_kcp_go_has_cut_into_several_is_joined_again() {
    let datagrams = End::new(&format!("{AES}\n{STREAM}"), None).datagrams(&[&[7; 5000]]);
    let received = End::new(AES, None).payloads(datagrams);
    assert_eq!(received.unwrap(), [[7; 5000]]);
}

#[test]
fn every_pattern_agrees_on_keys_only_with_the_right_server() {
    for pattern in ["NX", "NK", "XX", "XK", "IX", "IK"] {
        let protocol = format!("Noise_{pattern}_25519_AESGCM_BLAKE2s");
        assert!(ciphers(&protocol, practice_key()).is_ok(), "{pattern}");
        let kind = ciphers(&protocol, [9; 32]).err().unwrap().kind;
        assert_eq!(
            kind,
            if pattern.ends_with('X') {
                "wrong_server_key"
            } else {
                "key_exchange"
            }
        );
    }
    assert!(
        noise::protocol("Noise_NN_25519_AESGCM_SHA256").is_err(),
        "it authenticates nobody"
    );
}

#[test]
fn a_changed_byte_fails_the_checksum_or_else_the_cipher() {
    for (place, kind) in [
        (24 + 16, "bad_checksum"),
        (24 + 10, "bad_ciphertext"),
        (24, "bad_header"),
    ] {
        let [mut sender, mut receiver] = End::pair("");
        let mut datagrams = sender.datagrams(&[b"payload"]);
        datagrams[0][place] ^= 0x40;
        assert_eq!(receiver.payloads(datagrams).unwrap_err().kind, kind);
    }
}

#[test]
fn random_and_cut_datagrams_do_no_harm() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let (mut read, mut refused) = (0, 0);
    for keys in ["wrapping = 'kcp-go'\narq.stream = true", AES, KCP2K] {
        let whole = End::new(keys, None)
            .datagrams(&[b"one", b"", b"three"])
            .remove(0);
        for _ in 0..3000 {
            let mut datagram = whole.clone();
            for _ in 0..random.random_range(0..4) {
                datagram[random.random_range(..whole.len())] =
                    random.random::<u8>() >> random.random_range(0..8);
            }
            datagram.truncate(random.random_range(..whole.len() * 2));
            match End::new(keys, None).payloads(vec![datagram]) {
                Ok(payloads) => read += payloads.len(),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(read > 1000 && refused > 100, "{read} {refused}");
}

/// How often one segment goes out in 5 s of silence, once the round trip is known to be short.
#[test]
fn each_library_resends_by_its_own_rule() {
    use crate::protocol::described::transport::kcp::arq::{Arq, Tuning};
    let transmissions = [false, true].map(|resends_as_kcp_go| {
        let tuning = Tuning {
            resends_as_kcp_go,
            ..Tuning::FAST
        };
        let [mut ours, mut theirs] = [(); 2].map(|()| Arq::new(NOW, 7, tuning));
        ours.send(b"first", false).unwrap();
        ours.flush(NOW, |datagram| _ = theirs.input(NOW, datagram));
        theirs.flush(NOW, |datagram| _ = ours.input(NOW, datagram));
        ours.send(b"second", false).unwrap();
        let mut count = 0;
        (0..5000)
            .step_by(5)
            .for_each(|ms| _ = ours.flush(Moment::from_millis(ms), |_| count += 1));
        count
    });
    assert_eq!(transmissions, [11, 25]);
}
