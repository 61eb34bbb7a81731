//! The reader against the writer, for streams that are cut at any place.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

fn codec(threshold: i32, encrypted: bool) -> Codec {
    let mut codec = Codec::default();
    codec.compress_from(threshold);
    if encrypted {
        codec.encrypt_with(b"0123456789abcdef");
    }
    codec
}

fn first_error(threshold: i32, mut bytes: Vec<u8>) -> Option<Malformed> {
    let mut incoming = Incoming::new(&mut bytes);
    codec(threshold, false)
        .read(&mut incoming, |_, _| true)
        .err()
}

#[test]
fn wanted_packets_arrive_whole_however_the_stream_is_cut() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    for (threshold, encrypted) in [(-1, false), (-1, true), (0, false), (256, true)] {
        let mut packet = |id| {
            let length = [0, 2, 3, 9, 9, 9, 126, 255, 400, 17_000][random.random_range(0..10)];
            let body = (0..length).map(|_| random.random::<u8>() & random.random::<u8>());
            (id, body.collect::<Vec<u8>>())
        };
        let packets: Vec<_> = (70..140).map(&mut packet).collect();
        let (mut writer, mut stream) = (codec(threshold, encrypted), Vec::new());
        for (id, body) in &packets {
            writer.write(&mut stream, *id, |wire| wire.extend(body));
        }
        for longest_read in [1, 50, 3000, 1 << 20] {
            let mut reader = codec(threshold, encrypted);
            let (seen, mut taken) = (Cell::new(0), Vec::new());
            let mut rest = &mut stream.clone()[..];
            while !rest.is_empty() {
                let length = random.random_range(1..=longest_read).min(rest.len());
                let mut incoming = Incoming::new(rest.split_off_mut(..length).unwrap());
                let mut wants = |id, head: Fields<'_>| {
                    let (expected, body) = &packets[seen.replace(seen.get() + 1)];
                    assert!(id == *expected && body.starts_with(head.0));
                    assert!(head.0.len() >= body.len().min(30));
                    id % 2 == 0
                };
                let mut ignores = |id: u8, start: &dyn Fn() -> Option<Glimpse>| {
                    let (expected, body) = &packets[seen.get()];
                    assert!(
                        i32::from(id) == *expected
                            && start().is_none_or(|it| body.starts_with(&it))
                    );
                    seen.update(|seen| seen + usize::from(id % 2));
                    id % 2 == 1
                };
                while let Some((id, fields)) = reader
                    .skim_and_read(&mut incoming, Some(&mut ignores), &mut wants, |_, _| {})
                    .unwrap()
                {
                    taken.push((id, fields.0.to_vec()));
                }
                assert!(reader.partial_is_wanted || reader.partial.len() <= 3 + FRONT_BYTES);
            }
            assert_eq!(seen.get(), packets.len());
            assert!(taken.iter().eq(packets.iter().step_by(2)));
            assert_eq!(reader.partial.capacity(), 0);
        }
    }
}

#[test]
fn the_cipher_can_start_in_the_middle_of_a_read() {
    let (mut writer, mut stream) = (Codec::default(), Vec::new());
    writer.write(&mut stream, 1, |_| {});
    writer.encrypt_with(&[7; 16]);
    writer.write(&mut stream, 2, |wire| wire.push(9));
    let (mut reader, mut incoming) = (Codec::default(), Incoming::new(&mut stream));
    assert_eq!(
        reader.read(&mut incoming, |_, _| true).unwrap().unwrap().0,
        1
    );
    reader.encrypt_with(&[7; 16]);
    let (id, fields) = reader.read(&mut incoming, |_, _| true).unwrap().unwrap();
    assert_eq!((id, fields.0), (2, &[9][..]));
}

#[test]
fn huge_empty_and_lying_frames_are_refused() {
    assert!(first_error(-1, vec![0xff; 8]).unwrap().0.contains("2 MiB"));
    assert!(first_error(-1, vec![0, 0]).is_some());
    for (claimed, actual, cause) in [(9 << 20, 9 << 20, "8 MiB"), (100, 1 << 20, "corrupt")] {
        let mut content = Vec::new();
        deflate(&vec![0; actual], content.length(claimed));
        let error = first_error(256, Vec::new().bytes(&content).clone());
        assert!(error.unwrap().0.contains(cause));
    }
}

#[test]
fn a_head_that_lies_beyond_the_usual_front_is_found() {
    const EMPTY_BLOCK: [u8; 5] = [0, 0, 0, 0xff, 0xff];
    let (mut deflated, mut stream) = (Vec::new(), Vec::new());
    deflate(&[7; 300], &mut deflated);
    deflated.splice(2..2, EMPTY_BLOCK.repeat(USUAL_FRONT_BYTES / 4));
    stream.bytes(Vec::new().length(300).raw(&deflated));
    codec(256, true).seal(&mut stream);
    let (mut reader, mut incoming) = (codec(256, true), Incoming::new(&mut stream));
    let packet = reader.read(&mut incoming, |id, _| id == 7).unwrap();
    assert_eq!(packet.unwrap().1.0, [7; 299]);
}
