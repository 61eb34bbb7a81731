//! The first bytes of a connection, and what a proxy would add to them on a player's behalf.

use std::net::Ipv4Addr;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;

use super::wire::{Put, frame};

pub const VELOCITY_CHANNEL: &str = "velocity:player_info";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Status = 1,
    Login = 2,
    Transfer = 3,
}

/// The address that a bot is said to come from, in the range that is set aside for benchmarks.
pub fn player_address(number: u64) -> Ipv4Addr {
    let range = Ipv4Addr::new(198, 18, 0, 0).to_bits();
    Ipv4Addr::from_bits(range + 1 + (number % 0x1_fffe) as u32)
}

/// Version 2 of the PROXY protocol, for TCP over IPv4.
pub fn proxy_header(wire: &mut Vec<u8>, player: Ipv4Addr, port: u16) {
    const PLAYER_PORT: u16 = 49152;
    wire.raw(b"\r\n\r\n\0\r\nQUIT\n\x21\x11").u16(12);
    wire.raw(&player.octets());
    wire.raw(&Ipv4Addr::LOCALHOST.octets());
    wire.u16(PLAYER_PORT).u16(port);
}

/// The one packet that is the same in every release.
pub fn handshake(wire: &mut Vec<u8>, protocol: i32, host: &str, port: u16, purpose: Purpose) {
    frame(wire, None, 0, |body| {
        body.varint(protocol).string(host).u16(port);
        body.varint(purpose as i32);
    });
}

/// The handshake's host as BungeeCord sends it. BungeeGuard adds a token.
pub fn bungeecord_host(host: &str, player: Ipv4Addr, uuid: u128, token: &str) -> String {
    let host = format!("{host}\0{player}\0{uuid:032x}");
    let properties = json!([{ "name": "bungeeguard-token", "value": token, "signature": "" }]);
    match token {
        "" => host,
        _ => format!("{host}\0{properties}"),
    }
}

/// What Velocity answers on its channel: a signature, then the player that it vouches for.
pub fn velocity_answer(secret: &str, player: Ipv4Addr, uuid: u128, name: &str) -> Vec<u8> {
    const WITHOUT_CHAT_KEY: i32 = 1;
    let mut signed = Vec::new();
    signed.varint(WITHOUT_CHAT_KEY).string(&player.to_string());
    signed.u128(uuid).string(name).length(0);
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
    [
        &mac.chain_update(&signed).finalize().into_bytes()[..],
        &signed,
    ]
    .concat()
}
