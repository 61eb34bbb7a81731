//! A MikuMikuSpace server: the handshake, accounts, relays, sync lists and the three defences.

mod accounts;
mod connection;
mod game;
mod site;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::{Event, Peer, Replies, Reply, Service};
use crate::model::Moment;
use crate::protocol::mms::FLOOD_LIMIT_BYTES;
use crate::protocol::mms::cipher::SessionKey;
use crate::protocol::mms::frame::{self, Bytes, Frame};
use accounts::Accounts;
use connection::Connection;
pub use connection::ServerKey;
pub use site::Site;

const LIST_INTERVAL: Duration = Duration::from_secs(5);

/// The author's talk and the published source describe servers that differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// 3072-bit key; drops a flooder; locks after three wrong passwords; echoes chat
    Source,
    /// 4096-bit key; ignores a flooder; hangs up after three wrong passwords; no echo
    Talk,
}

impl Kind {
    pub fn key_bits(self) -> usize {
        match self {
            Self::Source => 3072,
            Self::Talk => 4096,
        }
    }
}

#[derive(Clone)]
pub struct Options {
    pub kind: Kind,
    /// The key for all connections; without one, each gets a new key.
    pub key: Option<Arc<ServerKey>>,
    pub flood_guard: bool,
    /// Drops whatever follows the first frame of a read, as the real server does.
    pub one_frame_a_read: bool,
    /// Players see only those of their room, so that the work grows in step with the players.
    pub room_size: usize,
    /// How many models the players wear between them; 0 gives all the built-in one.
    pub models: u32,
}

pub struct MmsServer {
    options: Options,
    site: Arc<Site>,
    accounts: Accounts,
    connections: HashMap<Peer, Connection>,
    /// The players of each room, by its number.
    rooms: BTreeMap<usize, Vec<Peer>>,
    next_lists: Moment,
    /// The connections that are not yet ready for the video that was asked for.
    not_ready: Vec<Peer>,
}

impl Service for MmsServer {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        match event {
            Event::Opened(peer) => drop(self.connections.insert(peer, Connection::new(peer))),
            Event::Received(peer, bytes) => self.receive(peer, bytes, replies),
            Event::Closed(peer) => self.remove_player(peer, replies),
            Event::Timeout => {
                self.next_lists = now + LIST_INTERVAL;
                self.send_lists(replies);
            }
        }
    }

    fn deadline(&self) -> Option<Moment> {
        Some(self.next_lists)
    }
}

/// The connection is to be closed.
struct HangUp;

impl MmsServer {
    pub fn new(options: Options, site: Arc<Site>) -> Self {
        Self {
            options,
            site,
            accounts: Accounts::default(),
            connections: HashMap::new(),
            rooms: BTreeMap::new(),
            next_lists: Moment::START + LIST_INTERVAL,
            not_ready: Vec::new(),
        }
    }

    fn receive(&mut self, peer: Peer, mut bytes: &[u8], replies: &mut Replies) {
        let mut scratch = Bytes::new();
        while !bytes.is_empty()
            && let Some(connection) = self.connections.get_mut(&peer)
        {
            let outcome = match connection.deframer.next(&mut bytes, &mut scratch) {
                Ok(Some(frame)) => self.take(peer, frame, replies),
                Ok(None) => Ok(()),
                Err(_) => Err(HangUp),
            };
            if outcome.is_err() {
                replies.push(Reply::Close(peer));
                self.remove_player(peer, replies);
            }
            if self.options.one_frame_a_read {
                return;
            }
        }
    }

    fn take(&mut self, peer: Peer, frame: Frame<'_>, replies: &mut Replies) -> Result<(), HangUp> {
        let connection = self.connections.get_mut(&peer).ok_or(HangUp)?;
        let Frame { id, name, data } = frame;
        connection.round_bytes += name.len() + data.len() + 2;
        let floods =
            self.options.flood_guard && connection.round_bytes > FLOOD_LIMIT_BYTES as usize;
        match (id, name) {
            _ if floods && self.options.kind == Kind::Source => return Err(HangUp),
            (frame::PLAIN, b"GET") if connection.key.is_none() => {
                let fresh = || Arc::new(ServerKey::new(self.options.kind.key_bits()));
                connection.send_public_key(self.options.key.clone().unwrap_or_else(fresh), replies);
            }
            (frame::RSA, b"AES") => {
                let opened = connection.key.as_ref().and_then(|key| key.open(data));
                let Some(key) = opened.as_deref().and_then(SessionKey::parse) else {
                    connection.send(frame::PLAIN, "KEY", b" ", replies);
                    return Err(HangUp);
                };
                connection.encryptor = Some(key.encryptor());
                connection.decryptor = Some(key.decryptor());
            }
            (frame::AES, _) if let Some(cipher) = &mut connection.decryptor => {
                cipher.decrypt(data);
                if !floods {
                    return self.handle_message(peer, name, data, replies);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
