//! From an open connection to the server's word that the login succeeded.

use super::Handler;
use super::key_exchange::Cipher;
use super::receive::Fault;
use crate::model::{Address, Carrier, Metric, Moment, Output};
use crate::protocol::minecraft::dialect::LoginStart;
use crate::protocol::minecraft::greeting::{self, Purpose};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound, State};
use crate::protocol::minecraft::refusal::Evidence;
use crate::protocol::minecraft::settings::Forwarding;
use crate::protocol::minecraft::terrain::View;
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};
use crate::protocol::minecraft::{text, uuid};

#[derive(Default)]
pub struct Progress {
    /// Whether this connection has brought a packet that makes sense.
    pub has_heard: bool,
    /// The server has asked for Velocity's forwarding, and has said nothing since.
    awaits_forwarding: bool,
    pub opened: Moment,
    pub cipher: Cipher,
}

impl Handler<'_> {
    fn server(&self) -> &Address {
        (self.player.login.transferred_to.as_ref()).unwrap_or(&self.writer.shared.target)
    }

    /// The user's proxy settings, and the secret in them, are for the host that the user named.
    fn is_at_named_host(&self) -> bool {
        self.server().host == self.writer.shared.target.host
    }

    fn forwards(&self, as_proxy: Forwarding) -> bool {
        self.writer.shared.settings.forwarding == as_proxy && self.is_at_named_host()
    }

    /// What a refusal can be put down to. A server that the bot was transferred to has told us nothing yet.
    pub fn evidence(&self) -> Evidence {
        let login = &self.player.login;
        let known = login
            .transferred_to
            .is_none()
            .then(|| self.writer.shared.server.evidence());
        Evidence {
            is_authenticating: matches!(
                login.progress.cipher,
                Cipher::Sent {
                    authenticates: true
                }
            ),
            awaits_forwarding: login.progress.awaits_forwarding,
            sent_bungee_data: self.forwards(Forwarding::BungeeCord),
            has_velocity_secret: self.forwards(Forwarding::Velocity),
            has_joined: self.player.world.has_joined,
            ..known.unwrap_or_default()
        }
    }

    pub fn connect(&mut self) {
        let server = self.server().clone();
        let terrain = self.writer.shared.terrain.clone();
        self.player.terrain = terrain.map(|terrain| View::new(terrain, &server));
        self.player.login.progress = Progress::default();
        let link = self.writer.connection.link;
        (self.writer.outbox).push(Output::Connect(link, Carrier::Stream, server));
    }

    pub fn start_login(&mut self) {
        self.reach("login");
        self.writer.shared.server.note_login(self.writer.now);
        self.player.login.progress.opened = self.writer.now;
        self.send_handshake();
        self.writer.connection.state = State::Login;
        let (name, uuid) = (&self.player.login.identity.name, self.player.login.uuid);
        let layout = self.writer.dialect.login_start;
        self.writer.send(Serverbound::LoginStart, |body| {
            body.string(name);
            match layout {
                LoginStart::Nothing => body,
                LoginStart::Key => body.bool(false),
                LoginStart::KeyAndOptionalUuid => body.bool(false).bool(true).u128(uuid),
                LoginStart::OptionalUuid => body.bool(true).u128(uuid),
                LoginStart::Uuid => body.u128(uuid),
            };
        });
    }

    fn send_handshake(&mut self) {
        let settings = &self.writer.shared.settings;
        let Address { mut host, port } = self.server().clone();
        let address = greeting::player_address(self.player.login.identity.number);
        let is_proxied = settings.proxy_protocol && self.is_at_named_host();
        let purpose = match self.player.login.transferred_to {
            Some(_) => Purpose::Transfer,
            None => Purpose::Login,
        };
        if let (Some(virtual_host), Purpose::Login) = (&settings.virtual_host, purpose) {
            host.clone_from(virtual_host);
        }
        let release = self.writer.dialect.release;
        (self.writer.outbox).trace(|| format!("-> handshake to {host}:{port}, as {release}"));
        if self.forwards(Forwarding::BungeeCord) {
            host = greeting::bungeecord_host(
                &host,
                address,
                self.player.login.uuid,
                settings.secret(),
            );
        }
        let start = self.writer.outbox.wire.len();
        self.writer
            .outbox
            .write(self.writer.connection.link, |wire| {
                if is_proxied {
                    greeting::proxy_header(wire, address, port);
                }
                greeting::handshake(wire, release.number(), &host, port, purpose);
            });
        self.writer.count_sent(Serverbound::SetProtocol, start);
    }

    pub fn on_login(&mut self, packet: Clientbound, mut fields: Fields<'_>) -> Result<(), Fault> {
        if matches!(self.player.login.progress.cipher, Cipher::Sent { .. })
            && packet != Clientbound::Disconnect
        {
            self.player.login.progress.cipher = Cipher::InForce;
            self.measure(Metric::HANDSHAKE, self.player.login.progress.opened);
        }
        if packet != Clientbound::Disconnect {
            self.player.login.progress.awaits_forwarding = false;
        }
        match packet {
            Clientbound::Disconnect => {
                return Err(self
                    .evidence()
                    .kicked(text::read(&mut fields, false)?)
                    .into());
            }
            Clientbound::EncryptionBegin => self.exchange_keys(fields)?,
            Clientbound::Compress => self.writer.connection.codec.compress_from(fields.varint()?),
            Clientbound::LoginPluginRequest => self.answer_plugin(fields)?,
            Clientbound::CookieRequest => self.show_cookie(fields)?,
            Clientbound::Success => self.logged_in(fields)?,
            _ => {}
        }
        self.player.login.progress.has_heard = true;
        self.writer.shared.server.note_answer();
        Ok(())
    }

    fn answer_plugin(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        let (id, channel) = (fields.varint()?, fields.string()?);
        let is_velocity = channel == greeting::VELOCITY_CHANNEL;
        self.player.login.progress.awaits_forwarding = is_velocity;
        let answer = (is_velocity && self.forwards(Forwarding::Velocity)).then(|| {
            let identity = &self.player.login.identity;
            let address = greeting::player_address(identity.number);
            let secret = self.writer.shared.settings.secret();
            greeting::velocity_answer(secret, address, self.player.login.uuid, &identity.name)
        });
        self.writer.send(Serverbound::LoginPluginResponse, |body| {
            body.varint(id).bool(answer.is_some());
            body.raw(&answer.unwrap_or_default());
        });
        Ok(())
    }

    fn logged_in(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        // Other players see the bot under the server's UUID, whichever the bot gave.
        let shown = if self.writer.dialect.uuid_is_text {
            uuid::parse(fields.string()?).unwrap_or(self.player.login.uuid)
        } else {
            fields.u128()?
        };
        if self.writer.shared.needs.relay {
            self.player.relay.enrol(&self.writer.shared.relay, shown);
        }
        if self.writer.send_raw(Serverbound::LoginAcknowledged, &[]) {
            self.writer.connection.state = State::Configuration;
            self.reach("configuration");
            self.send_brand_and_settings();
        } else {
            self.writer.connection.state = State::Play;
            self.reach("spawn");
        }
        Ok(())
    }

    /// Sends the client's brand and its settings.
    pub fn send_brand_and_settings(&mut self) {
        let dialect = self.writer.dialect;
        self.writer.send(Serverbound::CustomPayload, |body| {
            body.string(dialect.brand_channel).string("tickswarm");
        });
        self.send_client_information();
    }

    pub fn send_client_information(&mut self) {
        const CHAT_ON: u8 = 0;
        const ALL_SKIN_PARTS: u8 = 0x7f;
        let tail = self.writer.dialect.client_information_tail;
        let view_distance = self.writer.shared.settings.view_distance;
        self.writer.send(Serverbound::Settings, |body| {
            body.string("en_us").u8(view_distance);
            body.u8(CHAT_ON).bool(true).u8(ALL_SKIN_PARTS).raw(tail);
        });
    }
}
