//! The reader against the writer, for streams that are cut at any place.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::super::Interest;
use super::super::cipher::tests::every_kind;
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
fn wanted_packets_arrive_whole_and_all_are_counted_however_the_stream_is_cut() {
    // The first two are watched, and the others share their lowest bits.
    const ENTITIES: [i32; 7] = [5, -7, 69, 133, 16_389, 57, 1 << 28 | 5];
    let interest = |id: i32| [Interest::None, Interest::Watched, Interest::All][id as usize % 3];
    let interests = std::array::from_fn(|id| interest(id as i32));
    let is_wanted = |id, mut fields: Fields<'_>| match interest(id) {
        Interest::Watched => ENTITIES[..2].contains(&fields.varint().unwrap()),
        other => other == Interest::All,
    };
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    for (threshold, encrypted) in [
        (-1, false),
        (256, false),
        (-1, true),
        (0, false),
        (256, true),
    ] {
        let mut packets = Vec::new();
        for id in 70..140 {
            let length = [0, 2, 3, 9, 9, 9, 126, 255, 400, 17_000][random.random_range(0..10)];
            for _ in 0..if length < 10 { 12 } else { 1 } {
                let mut body = Vec::new();
                if interest(id) == Interest::Watched {
                    body.varint(ENTITIES[random.random_range(0..7)]);
                }
                let size = length.max(body.len());
                body.resize_with(size, || random.random::<u8>() & random.random::<u8>());
                packets.push((id, body));
            }
        }
        let (mut writer, mut stream) = (codec(threshold, encrypted), Vec::new());
        for (id, body) in &packets {
            writer.write(&mut stream, *id, |wire| wire.extend(body));
        }
        for longest_read in [1, 50, 3000, 1 << 20] {
            for cipher in every_kind(b"0123456789abcdef") {
                let mut reader = codec(threshold, false);
                reader.cipher = encrypted.then_some(cipher);
                let (seen, mut bytes, mut asked) = (Cell::new(0), 0, 0);
                let (mut rest, mut taken) = (&mut stream.clone()[..], Vec::new());
                while !rest.is_empty() {
                    let length = random.random_range(1..=longest_read).min(rest.len());
                    let mut incoming = Incoming::new(rest.split_off_mut(..length).unwrap());
                    let mut count = |id, volume: Volume| {
                        let run = &packets[seen.get()..][..volume.count as usize];
                        assert!(run.iter().all(|packet| packet.0 == id));
                        seen.update(|seen| seen + run.len());
                        bytes += volume.bytes;
                    };
                    let mut wants = |id, head: Fields<'_>| {
                        let body = &packets[seen.get() - 1].1;
                        assert!(body.starts_with(head.0) && head.0.len() >= body.len().min(30));
                        asked += 1;
                        is_wanted(id, head)
                    };
                    let interests = Some((&interests, &ENTITIES[..2]));
                    while let Some((id, fields)) =
                        (reader.skim_and_read(&mut incoming, interests, &mut wants, &mut count))
                            .unwrap()
                    {
                        taken.push((id, fields.0.to_vec()));
                    }
                    assert!(reader.partial_is_wanted || reader.partial.len() <= 3 + FRONT_BYTES);
                }
                assert_eq!((seen.get(), bytes), (packets.len(), stream.len() as u64));
                let wanted = packets.iter().filter(|it| is_wanted(it.0, Fields(&it.1)));
                assert!(taken.iter().eq(wanted));
                assert_eq!(reader.partial.capacity(), 0);
                if threshold != 0 && longest_read >= 3000 {
                    assert!(asked < packets.len() * 9 / 10, "nothing was skimmed");
                }
            }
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
fn a_head_that_lies_far_into_its_frame_is_found() {
    const EMPTY_BLOCK: [u8; 5] = [0, 0, 0, 0xff, 0xff];
    let (mut deflated, mut stream) = (Vec::new(), Vec::new());
    deflate(&[7; 300], &mut deflated);
    deflated.splice(2..2, EMPTY_BLOCK.repeat(FRONT_BYTES / 10));
    stream.bytes(Vec::new().length(300).raw(&deflated));
    codec(256, true).seal(&mut stream);
    let (mut reader, mut incoming) = (codec(256, true), Incoming::new(&mut stream));
    let packet = reader.read(&mut incoming, |id, _| id == 7).unwrap();
    assert_eq!(packet.unwrap().1.0, [7; 299]);
}
