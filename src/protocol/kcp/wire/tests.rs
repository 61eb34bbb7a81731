use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::arq::Tuning;
use super::channel::{self, Cipher, Exchange, Progress};
use super::header::{ByteOrder, Coverage, Head, Layout};
use super::*;
use crate::model::{Failure, Moment};
use crate::protocol::kcp::built_in::{PRACTICE_PRIVATE_KEY, PRACTICE_PUBLIC_KEY};
use crate::protocol::kcp::messages::{Value, decode_key};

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

fn stack(wrapping: Wrapping, stream: bool) -> Stack {
    Stack {
        tuning: Tuning {
            stream,
            ..Tuning::FAST
        },
        wrapping,
        layout: Layout::default(),
    }
}

fn aes() -> Wrapping {
    Wrapping::KcpGo(Aes::new(b"0123456789abcdef"))
}

fn framed(layout: &Layout, payload: &[u8]) -> Vec<u8> {
    let mut message = vec![0; layout.bytes()];
    layout.write(HEAD, payload.len(), &mut message).unwrap();
    message.extend(payload);
    layout.sign(&mut message);
    message
}

fn ciphers(protocol: &str, key: [u8; 32]) -> Result<[Box<Cipher>; 2], Failure> {
    let params = channel::protocol(protocol).unwrap();
    let mut step = Exchange::initiate(&params, key)?;
    let mut other = Progress::Continues(Exchange::await_client(&params, PRACTICE_PRIVATE_KEY)?);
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
    decode_key(&PRACTICE_PUBLIC_KEY.into()).unwrap()
}

fn datagrams(sender: &mut Connection, stack: &Stack, payloads: &[&[u8]]) -> Vec<Vec<u8>> {
    for payload in payloads {
        let mut message = stack.blank_message();
        message.extend(*payload);
        sender
            .send(
                stack,
                (HEAD, Delivery::Reliable),
                &mut message,
                |_, _, _| {},
            )
            .unwrap();
    }
    let mut datagrams = Vec::new();
    sender.flush(NOW, |lane, cookie, content| {
        let mut datagram = Vec::new();
        stack.wrapping.wrap(lane, cookie, content, &mut datagram);
        datagrams.push(datagram);
    });
    datagrams
}

fn payloads(
    receiver: &mut Connection,
    stack: &Stack,
    datagrams: Vec<Vec<u8>>,
) -> Result<Vec<Vec<u8>>, Failure> {
    let (mut payloads, mut message) = (Vec::new(), Vec::new());
    for mut datagram in datagrams {
        let _ = receiver.input(NOW, stack, &mut datagram, |_, _| {});
        while receiver.receive(NOW, stack, &mut message)?.is_some() {
            payloads.push(message[stack.layout.bytes()..].to_vec());
        }
    }
    Ok(payloads)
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
        "length:2",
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
    for stack in [
        stack(Wrapping::Plain, false),
        stack(Wrapping::Plain, true),
        stack(aes(), true),
        stack(Wrapping::Kcp2k, false),
    ] {
        let [mut sender, mut receiver] = ciphers(channel::DEFAULT_PROTOCOL, practice_key())
            .unwrap()
            .map(|cipher| {
                let mut connection = Connection::new(NOW, 7, &stack);
                connection.cipher = Some(cipher);
                connection
            });
        let datagrams = datagrams(&mut sender, &stack, &sent);
        assert!(!datagrams.concat().windows(4).any(|bytes| bytes == b"last"));
        assert_eq!(payloads(&mut receiver, &stack, datagrams).unwrap(), sent);
    }
}

#[test]
fn a_message_that_kcp_go_has_cut_into_several_is_joined_again() {
    let (cutting, whole) = (stack(aes(), true), stack(aes(), false));
    let datagrams = datagrams(
        &mut Connection::new(NOW, 7, &cutting),
        &cutting,
        &[&[7; 5000]],
    );
    let received = payloads(&mut Connection::new(NOW, 7, &whole), &whole, datagrams);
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
        channel::protocol("Noise_NN_25519_AESGCM_SHA256").is_err(),
        "it authenticates nobody"
    );
}

#[test]
fn a_changed_byte_fails_the_checksum_or_else_the_cipher() {
    let stack = stack(Wrapping::Plain, false);
    for (place, kind) in [
        (24 + 16, "bad_checksum"),
        (24 + 10, "bad_ciphertext"),
        (24, "bad_header"),
    ] {
        let [mut sender, mut receiver] = [(); 2].map(|()| Connection::new(NOW, 7, &stack));
        [sender.cipher, receiver.cipher] = ciphers(channel::DEFAULT_PROTOCOL, practice_key())
            .unwrap()
            .map(Some);
        let mut datagrams = datagrams(&mut sender, &stack, &[b"payload"]);
        datagrams[0][place] ^= 0x40;
        assert_eq!(
            payloads(&mut receiver, &stack, datagrams).unwrap_err().kind,
            kind
        );
    }
}

#[test]
fn random_and_cut_datagrams_do_no_harm() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let (mut read, mut refused) = (0, 0);
    for stack in [
        stack(Wrapping::KcpGo(None), true),
        stack(aes(), false),
        stack(Wrapping::Kcp2k, false),
    ] {
        let whole = datagrams(
            &mut Connection::new(NOW, 7, &stack),
            &stack,
            &[b"one", b"", b"three"],
        )
        .remove(0);
        for _ in 0..3000 {
            let mut datagram = whole.clone();
            for _ in 0..random.random_range(0..4) {
                datagram[random.random_range(..whole.len())] =
                    random.random::<u8>() >> random.random_range(0..8);
            }
            datagram.truncate(random.random_range(..whole.len() * 2));
            match payloads(&mut Connection::new(NOW, 7, &stack), &stack, vec![datagram]) {
                Ok(payloads) => read += payloads.len(),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(read > 1000 && refused > 100, "{read} {refused}");
}
