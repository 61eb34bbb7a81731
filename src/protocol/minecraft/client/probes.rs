//! The round trips behind `ping` and `action`.
//!
//! A statistics request is the usual `action` probe: every release answers it on the game thread,
//! and none counts it as spam. While no bot has had one answered, a bot that has waited a while
//! tries a command too. The game thread works in order, so if the later command is answered first,
//! the server ignores statistics, however slow it is. Or a proxy answered the command: then the
//! statistics still come, and the choice is taken back.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::chat::type_line;
use super::packet_writer::PacketWriter;
use crate::model::{Failure, Metric, Moment, Output, Probe, Ticket};
use crate::protocol::common::{OpenRequests, Request};
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::settings::ActionProbe;
use crate::protocol::minecraft::wire::{Fields, Put};

/// A command adds 20 to a spam count that falls by 1 a tick, so this is safe down to 4 ticks a second.
pub const COMMAND_GAP: Duration = Duration::from_secs(5);
/// Some servers send statistics unasked as a player spawns. The first request waits for those.
const AFTER_SPAWN: Duration = Duration::from_millis(250);
/// How long statistics may go unanswered before a command is tried.
const STATISTICS_TIMEOUT: Duration = Duration::from_secs(1);
/// Sets the tickets of commands apart from those of statistics.
const COMMAND: Ticket = 1 << 31;

/// The game has 34.
const MOST_ACHIEVEMENTS: usize = 256;
const USUAL_REPLIES: [&str; 5] = ["pong", "/ping", "unknown", "not found", "notfound"];

#[derive(Default)]
pub struct Probes {
    pings: OpenRequests,
    statistics: OpenRequests,
    commands: OpenRequests,
    first_action_at: Moment,
    /// Since when an `action` has been open with no answer to any.
    unanswered_since: Option<Moment>,
    /// Statistics that were withdrawn but may still come, and until when they hold up new requests.
    owed: (usize, Moment),
    is_action_waiting: bool,
    /// When to try a command, if the server has still answered nobody.
    try_command_at: Option<Moment>,
    next_command_at: Moment,
    /// Digests of their names.
    achievements: Vec<u32>,
    /// The Unix time of the run's start, which a command carries in some releases.
    epoch: Duration,
}

impl Probes {
    pub fn new(epoch: Duration) -> Self {
        Self {
            epoch,
            commands: OpenRequests::starting_at(COMMAND),
            ..Self::default()
        }
    }

    pub fn note_spawn(&mut self, now: Moment) {
        self.first_action_at = now + AFTER_SPAWN;
    }

    pub fn ask(&mut self, probe: Probe, writer: &mut PacketWriter<'_>) {
        match probe {
            Probe::Ping => {
                let ticket = self.pings.next_ticket();
                let fill = |body: &mut Vec<u8>| _ = body.i64(ticket.into());
                if writer.send(Serverbound::PingRequest, fill) {
                    self.pings.ask(Some(Metric::PING), (), writer.outbox);
                }
            }
            Probe::Action if self.must_wait(writer) => self.is_action_waiting = true,
            Probe::Action => self.ask_action(writer),
        }
    }

    fn is_owed(&self, now: Moment) -> bool {
        self.owed.0 > 0 && now < self.owed.1
    }

    /// An answer that belongs to no open question would be taken for the next one's.
    fn must_wait(&self, writer: &PacketWriter<'_>) -> bool {
        writer.now < self.first_action_at
            || self.is_owed(writer.now)
                && writer.shared.action_probe() != Some(ActionProbe::Command)
    }

    /// The open statistics may or may not be answered.
    pub fn withdraw_statistics(&mut self, writer: &mut PacketWriter<'_>) {
        if !self.statistics.is_empty() {
            self.owed = (
                self.statistics.len(),
                writer.now + writer.shared.needs.probe_timeout,
            );
            self.statistics.withdraw(writer.outbox);
        }
    }

    fn ask_action(&mut self, writer: &mut PacketWriter<'_>) {
        const REQUEST_STATISTICS: u8 = 1;
        let known = writer.shared.action_probe();
        if known.is_some() && self.statistics.is_empty() && self.commands.is_empty() {
            self.unanswered_since = Some(writer.now);
        }
        if known == Some(ActionProbe::Command) {
            return self.ask_command(writer);
        }
        if known.is_none() && self.statistics.is_empty() {
            self.try_command_at =
                Some(writer.now + STATISTICS_TIMEOUT.min(writer.shared.needs.probe_timeout / 4));
        }
        self.owed.0 = 0;
        writer.send_raw(Serverbound::ClientCommand, &[REQUEST_STATISTICS]);
        self.statistics.ask(Some(Metric::ACTION), (), writer.outbox);
    }

    fn ask_command(&mut self, writer: &mut PacketWriter<'_>) {
        if writer.now >= self.next_command_at {
            self.next_command_at = writer.now + COMMAND_GAP;
            let command = format!("/{}", writer.shared.settings.probe_command);
            type_line(&command, self.epoch, writer);
            self.commands.ask(Some(Metric::ACTION), (), writer.outbox);
        }
    }

    /// Does on a tick what has been waiting for its time.
    #[inline]
    pub fn follow_up(&mut self, writer: &mut PacketWriter<'_>) {
        if self.is_action_waiting && !self.must_wait(writer) {
            self.is_action_waiting = false;
            self.ask_action(writer);
        }
        let Some(try_command_at) = self.try_command_at else {
            return;
        };
        match writer.shared.action_probe() {
            None if writer.now >= try_command_at && self.commands.is_empty() => {
                self.ask_command(writer)
            }
            None => {}
            Some(known) => self.adopt(known, writer),
        }
    }

    /// Drops the questions of the kind that turned out not to be the one in use.
    fn adopt(&mut self, known: ActionProbe, writer: &mut PacketWriter<'_>) {
        self.try_command_at = None;
        match known {
            ActionProbe::Command => self.withdraw_statistics(writer),
            _ => self.commands.withdraw(writer.outbox),
        }
    }

    fn answered(&mut self, by: ActionProbe, request: Request<()>, writer: &mut PacketWriter<'_>) {
        request.end(Output::Answered, writer.outbox);
        self.unanswered_since = Some(writer.now);
        if self.try_command_at.is_some() {
            writer.shared.first_action_probe.get_or_init(|| by);
            self.adopt(writer.shared.action_probe().unwrap_or(by), writer);
        }
    }

    pub fn ponged(&mut self, id: i64, writer: &mut PacketWriter<'_>) {
        // A proxy may drop one ping and pass the next, so the earlier ones stay open.
        if let Some(ping) = self.pings.take(|ping| i64::from(ping.ticket) == id) {
            ping.end(Output::Answered, writer.outbox);
        }
    }

    pub fn got_statistics(&mut self, fields: Fields<'_>, writer: &mut PacketWriter<'_>) {
        let is_unasked = writer.dialect.announces_achievements && self.has_new_achievement(fields);
        if is_unasked {
            return;
        }
        if let Some(request) = self.statistics.take_next() {
            self.answered(ActionProbe::Statistics, request, writer);
        } else if self.is_owed(writer.now) {
            self.owed.0 -= 1;
        } else {
            return;
        }
        if writer.shared.action_probe() == Some(ActionProbe::Command) {
            writer
                .shared
                .statistics_came_late
                .store(true, Ordering::Relaxed);
            let message = "the probe command was answered ahead of the game loop, so its few `action` samples are too low";
            let hint = "A proxy probably answers it. Set minecraft.action_probe = \"statistics\".";
            writer.outbox.push(Output::Erred(
                Failure::new("probe", message).with_hint(hint),
            ));
        }
    }

    /// A server announces an achievement once, but may list it in every answer from then on.
    fn has_new_achievement(&mut self, mut fields: Fields<'_>) -> bool {
        let known = self.achievements.len();
        let _count = fields.length();
        while let (Ok(name), Ok(_value)) = (fields.bytes(), fields.varint()) {
            let digest = name
                .starts_with(b"achievement.")
                .then(|| crc32fast::hash(name));
            let is_new = |digest: &u32| !self.achievements.contains(digest);
            let has_room = self.achievements.len() < MOST_ACHIEVEMENTS;
            let new = digest.filter(is_new).filter(|_| has_room);
            self.achievements.extend(new);
        }
        self.achievements.len() > known
    }

    #[inline]
    pub fn awaits_reply(&self) -> bool {
        !self.commands.is_empty()
    }

    pub fn got_line(&mut self, heard: &str, writer: &mut PacketWriter<'_>) {
        let heard = heard.to_lowercase();
        let is_reply = match &writer.shared.settings.probe_reply {
            Some(reply) => heard.contains(reply),
            None => USUAL_REPLIES.iter().any(|reply| heard.contains(reply)),
        };
        if is_reply && let Some(request) = self.commands.take_next() {
            self.answered(ActionProbe::Command, request, writer);
        }
    }

    /// The bot is leaving the server that was asked. If that one has long been silent, as before a
    /// proxy's fail-over, its open probes are lost.
    pub fn abandon_if_stalled(&mut self, now: Moment) {
        if (self.unanswered_since.take()).is_some_and(|since| now - since > STATISTICS_TIMEOUT) {
            self.statistics.give_up(|()| true);
            self.commands.give_up(|()| true);
        }
    }

    /// The server that was asked will not answer, through no slowness of its own.
    pub fn withdraw(&mut self, writer: &mut PacketWriter<'_>) {
        self.pings.withdraw(writer.outbox);
        self.statistics.withdraw(writer.outbox);
        self.commands.withdraw(writer.outbox);
        self.try_command_at = None;
    }
}
