//! Chat lines and commands, sent unsigned, and what the bot hears.

use std::time::Duration;

use super::Handler;
use super::packet_writer::PacketWriter;
use crate::model::{Counter, Failure, Output};
use crate::protocol::minecraft::dialect::{Chat, Dialect, PlayerChat};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound};
use crate::protocol::minecraft::since::V1_19;
use crate::protocol::minecraft::text;
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

const SIGNATURE_BYTES: usize = 256;
/// The game's client acknowledges signed messages at this count; a server kicks one that never does.
const MOST_UNACKNOWLEDGED: u8 = 64;

/// Sends a line as a player would type it: a command if it starts with a slash.
pub fn type_line(typed: &str, epoch: Duration, writer: &mut PacketWriter<'_>) {
    let (packet, layout, text) = match (writer.dialect.chat, typed.strip_prefix('/')) {
        (Chat::Plain, _) => (Serverbound::Chat, Chat::Plain, typed),
        (layout, None) => (Serverbound::ChatMessage, layout, typed),
        (_, Some(command)) => (Serverbound::ChatCommand, writer.dialect.command, command),
    };
    let unix_millis = (epoch + writer.now.since_start()).as_millis() as i64;
    writer.send(packet, |body| {
        body.string(text);
        if let Chat::Signable { zeros } = layout {
            body.i64(unix_millis).i64(0).raw(&[0; 6][..zeros]);
        }
    });
}

/// Reads up to a player message's signature, in the releases that count signed messages.
fn has_signature(dialect: &Dialect, fields: &mut Fields<'_>) -> Result<bool, Malformed> {
    match dialect.player_chat {
        PlayerChat::Nothing | PlayerChat::Signatures => return Ok(false),
        PlayerChat::Index => {}
        PlayerChat::TwoIndexes => _ = fields.varint()?,
    }
    let (_sender, _index) = (fields.u128()?, fields.varint()?);
    fields.bool()
}

pub fn is_signed(dialect: &Dialect, mut head: Fields<'_>) -> bool {
    has_signature(dialect, &mut head) == Ok(true)
}

impl Handler<'_> {
    pub fn say(&mut self, typed: &str) {
        match text::check_chat(typed, self.writer.dialect.most_chat_characters) {
            Ok(()) => {
                type_line(typed, self.player.login.identity.epoch, &mut self.writer);
                self.writer.count(Counter::CHATS_SENT, 1);
            }
            Err(rule) => {
                let failure = Failure::new("bad_chat", format!("a line was not sent: {rule}"));
                self.writer.outbox.push(Output::Erred(failure));
            }
        }
    }

    pub fn hear(&mut self, packet: Clientbound, mut fields: Fields<'_>) -> Result<(), Malformed> {
        const SYSTEM: u8 = 1;
        if packet == Clientbound::PlayerChat {
            let heard = self.read_player_chat(fields)?;
            self.pass_on(heard, true);
            return Ok(());
        }
        let heard = text::read(&mut fields, self.writer.dialect.text_is_nbt)?;
        self.player.probes.got_line(&heard, &mut self.writer);
        // What follows tells the server's own words from players' chat and from the action bar.
        let is_for_all = match (packet, fields.u8().unwrap_or(0)) {
            (Clientbound::SystemChat, is_action_bar)
                if self.writer.dialect.release.number() > V1_19 =>
            {
                is_action_bar != 0
            }
            (_, position) => position != SYSTEM,
        };
        self.pass_on(heard, is_for_all);
        Ok(())
    }

    /// Gives the trace and the script a text that a player would see.
    pub fn pass_on(&mut self, text: String, is_for_all: bool) {
        if text.trim().is_empty() {
            return;
        }
        self.writer.outbox.trace(|| format!("   {text}"));
        if self.writer.shared.needs.listens {
            let output = if is_for_all {
                Output::Overheard
            } else {
                Output::Heard
            };
            self.writer.outbox.push(output(text));
        }
    }

    fn read_player_chat(&mut self, mut fields: Fields<'_>) -> Result<String, Malformed> {
        let dialect = self.writer.dialect;
        match dialect.player_chat {
            PlayerChat::Nothing => return text::read(&mut fields, false),
            PlayerChat::Signatures => {
                fields.optional(Fields::bytes)?;
                let (_sender, _signature) = (fields.u128()?, fields.bytes()?);
            }
            _ if has_signature(dialect, &mut fields)? => {
                fields.take(SIGNATURE_BYTES)?;
                self.acknowledge();
            }
            _ => {}
        }
        let line = fields.string()?;
        Ok(line[..line.floor_char_boundary(text::MOST_BYTES)].to_owned())
    }

    fn acknowledge(&mut self) {
        self.player.unacknowledged_chats += 1;
        if self.player.unacknowledged_chats == MOST_UNACKNOWLEDGED {
            self.player.unacknowledged_chats = 0;
            (self.writer).send_raw(Serverbound::MessageAcknowledgement, &[MOST_UNACKNOWLEDGED]);
        }
    }
}
