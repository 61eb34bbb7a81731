//! The one release that the server speaks, and how it frames what it says.

use std::sync::LazyLock;

use crate::protocol::minecraft::ids::{Clientbound, Ids, Release, Serverbound, State};
use crate::protocol::minecraft::wire::{Malformed, Put, frame};

pub const RELEASE: &str = "1.21.1";
pub const PROTOCOL: i32 = 767;
pub const COMPRESS_FROM_BYTES: u16 = 256;
pub const OVERWORLD: &str = "minecraft:overworld";

static IDS: LazyLock<(Ids<Clientbound>, Ids<Serverbound>)> = LazyLock::new(|| {
    let release = Release::numbered(PROTOCOL.into()).expect("a release in the table");
    (Ids::new(release), Ids::new(release))
});

pub fn id(state: State, packet: Clientbound) -> i32 {
    IDS.0.id(state, packet).expect("a packet of this release")
}

pub fn received(state: State, id: i32) -> Result<Serverbound, Malformed> {
    IDS.1
        .packet(state, id)
        .ok_or(Malformed("an unknown packet"))
}

/// Appends a packet of the play state, not yet encrypted.
pub fn play(
    frames: &mut Vec<u8>,
    packet: Clientbound,
    fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>,
) {
    let threshold = Some(COMPRESS_FROM_BYTES.into());
    frame(frames, threshold, id(State::Play, packet), |out| {
        fill(out);
    });
}

/// A name or a string of NBT, which is in Java's modified UTF-8.
pub fn nbt_string<'a>(out: &'a mut Vec<u8>, text: &str) -> &'a mut Vec<u8> {
    // The encoding doubles the length at most.
    let bytes =
        simd_cesu8::mutf8::encode(&text[..text.floor_char_boundary(usize::from(u16::MAX / 2))]);
    out.u16(bytes.len() as u16).raw(&bytes)
}

/// A chat component of plain text.
pub fn text<'a>(out: &'a mut Vec<u8>, text: &str) -> &'a mut Vec<u8> {
    const STRING: u8 = 8;
    nbt_string(out.u8(STRING), text)
}
