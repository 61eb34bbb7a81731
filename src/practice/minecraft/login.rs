//! A connection before it plays: handshake, status, login with the key exchange, and configuration.

use rsa::PrivateKey;
use rsa::pkcs8::EncodePublicKey;
use serde_json::json;

use super::packets::{self, COMPRESS_FROM_BYTES, OVERWORLD, PROTOCOL, RELEASE};
use super::{Settings, land};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound, State};
use crate::protocol::minecraft::uuid;
use crate::protocol::minecraft::wire::{Codec, Fields, Malformed, Put};

/// The size that the game uses.
const KEY_BITS: usize = 1024;
const VERIFY_TOKEN: &[u8] = b"tick";
const FULL: &str = "The server is full!";

/// What all logins share.
pub struct LoginConfig {
    /// With its public half as the wire has it.
    key: Option<(PrivateKey, Vec<u8>)>,
    max_players: usize,
}

impl LoginConfig {
    pub fn new(settings: &Settings) -> Self {
        let key = settings.encrypted.then(|| {
            let key = PrivateKey::new_unchecked(&mut rand::rng(), KEY_BITS).expect("a usual size");
            let public = key.to_public_key().to_public_key_der().expect("a new key");
            (key, public.into_vec())
        });
        Self {
            key,
            max_players: settings.max_players,
        }
    }

    fn status(&self, online: usize) -> String {
        let status = json!({
            "version": { "name": RELEASE, "protocol": PROTOCOL },
            "players": { "max": self.max_players, "online": online },
            "description": { "text": "tickswarm practice server" },
        });
        status.to_string()
    }

    fn shared_secret(&self, mut response: Fields<'_>) -> Result<[u8; 16], Malformed> {
        const WRONG: Malformed = Malformed("the key exchange failed");
        let (key, _) = self.key.as_ref().ok_or(WRONG)?;
        let mut open = || key.pkcs1v15_decrypt(response.bytes()?).or(Err(WRONG));
        let (secret, token) = (open()?, open()?);
        let secret = secret.try_into().ok().filter(|_| token == VERIFY_TOKEN);
        secret.ok_or(WRONG)
    }
}

/// Who is coming in.
#[derive(Default)]
pub struct ClientInfo {
    pub name: String,
    /// `None` until the client has told it.
    pub view_distance: Option<u8>,
}

/// The view distance in a client's settings.
pub fn view_distance(mut settings: Fields<'_>) -> Result<u8, Malformed> {
    settings.string()?;
    Ok(settings.i8()?.max(0).cast_unsigned())
}

pub enum Progress {
    Pending,
    Entered(ClientInfo),
    Ended,
}

/// The packet that the login waits for.
#[derive(Clone, Copy, Default)]
enum Awaiting {
    #[default]
    Handshake,
    Query,
    Name,
    Secret,
    Acknowledgement,
    Packs,
    Finish,
}

#[derive(Default)]
pub struct Login {
    awaiting: Awaiting,
    protocol: i32,
    info: ClientInfo,
}

struct PacketWriter<'a> {
    state: State,
    codec: &'a mut Codec,
    wire: &'a mut Vec<u8>,
}

impl PacketWriter<'_> {
    fn send(&mut self, packet: Clientbound, fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
        let id = packets::id(self.state, packet);
        self.codec.write(self.wire, id, |out| _ = fill(out));
    }

    fn refuse(&mut self, reason: &str) -> Progress {
        let state = self.state;
        self.send(Clientbound::Disconnect, |out| match state {
            State::Login => out.string(&json!({ "text": reason }).to_string()),
            _ => packets::text(out, reason),
        });
        Progress::Ended
    }
}

impl Login {
    pub fn receive(
        &mut self,
        config: &LoginConfig,
        online: usize,
        id: i32,
        mut fields: Fields<'_>,
        codec: &mut Codec,
        wire: &mut Vec<u8>,
    ) -> Result<Progress, Malformed> {
        let state = match self.awaiting {
            Awaiting::Handshake => State::Handshaking,
            Awaiting::Query => State::Status,
            Awaiting::Name | Awaiting::Secret | Awaiting::Acknowledgement => State::Login,
            Awaiting::Packs | Awaiting::Finish => State::Configuration,
        };
        let mut writer = PacketWriter { state, codec, wire };
        self.awaiting = match (self.awaiting, packets::received(state, id)?) {
            (Awaiting::Handshake, Serverbound::SetProtocol) => self.read_handshake(fields)?,
            (Awaiting::Query, Serverbound::PingStart) => {
                let status = config.status(online);
                writer.send(Clientbound::ServerInfo, |out| out.string(&status));
                Awaiting::Query
            }
            (Awaiting::Query, Serverbound::Ping) => {
                let token = fields.i64()?;
                writer.send(Clientbound::Ping, |out| out.i64(token));
                return Ok(Progress::Ended);
            }
            (Awaiting::Name, Serverbound::LoginStart) if self.protocol != PROTOCOL => {
                let reason = format!("Incompatible client! Please use {RELEASE}");
                return Ok(writer.refuse(&reason));
            }
            (Awaiting::Name, Serverbound::LoginStart) | (Awaiting::Finish, _)
                if online >= config.max_players =>
            {
                return Ok(writer.refuse(FULL));
            }
            (Awaiting::Name, Serverbound::LoginStart) => {
                self.greet(config, fields.string()?, &mut writer)?
            }
            (Awaiting::Secret, Serverbound::EncryptionBegin) => {
                writer.codec.encrypt_with(&config.shared_secret(fields)?);
                self.accept(&mut writer)
            }
            (Awaiting::Acknowledgement, Serverbound::LoginAcknowledged) => {
                writer.state = State::Configuration;
                writer.send(Clientbound::SelectKnownPacks, |out| {
                    out.length(1)
                        .string("minecraft")
                        .string("core")
                        .string(RELEASE)
                });
                Awaiting::Packs
            }
            (Awaiting::Packs, Serverbound::SelectKnownPacks) => {
                writer.send(Clientbound::RegistryData, dimension_types);
                writer.send(Clientbound::FinishConfiguration, |out| out);
                Awaiting::Finish
            }
            (Awaiting::Finish, Serverbound::FinishConfiguration) => {
                return Ok(Progress::Entered(std::mem::take(&mut self.info)));
            }
            (awaiting, Serverbound::Settings) => {
                self.info.view_distance = Some(view_distance(fields)?);
                awaiting
            }
            (awaiting, Serverbound::CustomPayload) => awaiting,
            _ => return Err(Malformed("a packet is out of order")),
        };
        Ok(Progress::Pending)
    }

    fn read_handshake(&mut self, mut fields: Fields<'_>) -> Result<Awaiting, Malformed> {
        self.protocol = fields.varint()?;
        let (_host, _port) = (fields.bytes()?, fields.u16()?);
        Ok(match fields.varint()? {
            1 => Awaiting::Query,
            _ => Awaiting::Name,
        })
    }

    fn greet(
        &mut self,
        config: &LoginConfig,
        name: &str,
        writer: &mut PacketWriter<'_>,
    ) -> Result<Awaiting, Malformed> {
        if name.len() > 16 {
            return Err(Malformed("a name is too long"));
        }
        self.info.name = name.to_owned();
        let Some((_, public_key)) = &config.key else {
            return Ok(self.accept(writer));
        };
        // The last field tells the client to call no session server.
        writer.send(Clientbound::EncryptionBegin, |out| {
            (out.string("").bytes(public_key).bytes(VERIFY_TOKEN)).bool(false)
        });
        Ok(Awaiting::Secret)
    }

    fn accept(&self, writer: &mut PacketWriter<'_>) -> Awaiting {
        let (threshold, name) = (COMPRESS_FROM_BYTES.into(), &self.info.name);
        writer.send(Clientbound::Compress, |out| out.varint(threshold));
        writer.codec.compress_from(threshold);
        writer.send(Clientbound::Success, |out| {
            (out.u128(uuid::offline(name)).string(name).length(0)).bool(false)
        });
        Awaiting::Acknowledgement
    }
}

/// The only registry that a bot needs, with the only fields that it needs.
fn dimension_types(out: &mut Vec<u8>) -> &mut Vec<u8> {
    const END: u8 = 0;
    const INTEGER: u8 = 3;
    const COMPOUND: u8 = 10;
    out.string("minecraft:dimension_type").length(1);
    out.string(OVERWORLD).bool(true).u8(COMPOUND);
    for (name, value) in [("min_y", land::FLOOR), ("height", land::SECTIONS * 16)] {
        packets::nbt_string(out.u8(INTEGER), name).i32(value);
    }
    out.u8(END)
}
