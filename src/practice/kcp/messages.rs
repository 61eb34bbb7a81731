//! The built-in schema as Rust types, so that the server shares no template or encoder with the bots.

use prost::Message;

pub mod command {
    pub const STATUS_REQUEST: u32 = 9;
    pub const SERVER_STATUS_NOTICE: u32 = 10;
    pub const HELLO_WORLD: u32 = 11;
    pub const GAME_BAN_NOTICE: u32 = 12;
    pub const LOGIN_REQUEST: u32 = 13;
    pub const LOGIN_REPLY: u32 = 14;
    pub const PING: u32 = 16;
    pub const PONG: u32 = 17;
    pub const ACTION_REQUEST: u32 = 18;
    pub const ACTION_REPLY: u32 = 19;
    pub const CHAT: u32 = 20;
    pub const GOODBYE: u32 = 22;
    pub const MATCH_REQUEST: u32 = 23;
    pub const MATCH_NOTICE: u32 = 24;
}

#[derive(Message)]
pub struct ServerStatusNotice {
    /// The enum's two values are those of a flag.
    #[prost(bool, tag = "1")]
    pub is_closed: bool,
    #[prost(uint32, tag = "2")]
    pub players: u32,
    #[prost(string, tag = "3")]
    pub reason: String,
}

/// `GameBanNotice` and `MatchNotice`.
#[derive(Message)]
pub struct Line {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Message)]
pub struct Position {
    #[prost(float, tag = "1")]
    pub x: f32,
    #[prost(float, tag = "2")]
    pub y: f32,
    #[prost(float, tag = "3")]
    pub z: f32,
}

#[derive(Message)]
pub struct LoginRequest {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub token: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginResult {
    Approved = 1,
    BadToken = 2,
    ExpiredToken = 3,
}

#[derive(Message)]
pub struct LoginReply {
    #[prost(int32, tag = "1")]
    pub result: i32,
    #[prost(uint64, tag = "2")]
    pub player: u64,
    #[prost(message, optional, tag = "3")]
    pub spawn: Option<Position>,
}

#[derive(Message)]
pub struct Ping {
    #[prost(uint64, tag = "1")]
    pub time_ms: u64,
}

#[derive(Message)]
pub struct ActionReply {
    #[prost(bool, tag = "1")]
    pub done: bool,
    #[prost(uint64, tag = "2")]
    pub tick: u64,
}
