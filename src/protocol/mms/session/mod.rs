//! One bot's connection: takes each input to the part that it concerns.

mod chat;
mod inbound;
mod login;
mod motion;
mod neighbours;
mod outbound;
mod positions;
mod web;

use std::sync::Arc;
use std::time::Duration;

use super::account::Account;
use super::cipher::Credentials;
use super::coordination::{Coordination, UnderWay};
use super::frame::{self, Bytes, Deframer, Frame, FrameError};
use super::settings::FLOOD_REMEDY;
use super::text;
use super::{FRAMES_A_SECOND, Mms};
use crate::model::{
    Act, Address, Counter, Direction, Failure, Identity, Input, Intent, Link, Moment, Outbox,
    Output, Placement, Point, Probe, Session, Steer,
};
use crate::protocol::common::relay::{Channel, Checksum};
use chat::HeldChat;
use inbound::Inbound;
use login::LoginState;
use motion::Motion;
use neighbours::Neighbours;
use outbound::{Message, Outbound};
use positions::Positions;
use web::Downloads;

const GAME: Link = Link(0);
/// A server gets at least this long to go on with a frame, however short the probes' timeout.
const LEAST_FRAME_TIMEOUT: Duration = Duration::from_secs(2);
/// A server that lives sends a sync list every five seconds.
const MOST_SILENT_SECONDS: f64 = 30.0;

/// What the sessions of one group have in common.
pub struct Shared {
    pub mms: Mms,
    pub target: Address,
    pub moves: Channel<Point>,
    pub chat: Channel<Checksum>,
    pub coordination: Arc<Coordination>,
}

/// A tick finds none of this in the processor's cache, so what it touches lies together, first.
#[repr(C)]
pub struct MmsSession {
    shared: Arc<Shared>,
    /// When an incomplete frame is given up; before the connection, when to try again.
    timer: Option<Moment>,
    silent_ticks: u32,
    downloads: Downloads,
    chat: HeldChat,
    positions: Positions,
    motion: Motion,
    outbound: Outbound,

    state: LoginState,
    deframer: Deframer,
    neighbours: Neighbours,
    inbound: Inbound,
    number: u64,
    /// The server's number for this bot, from its login on.
    player: Option<text::PlayerId>,
    account: Account,
    /// When the version check or the handshake began.
    step_began: Moment,
    handshaking: Option<UnderWay>,
    credentials: Credentials,
}

/// An error ends the session.
type Outcome = Result<(), Failure>;

impl Session for MmsSession {
    fn handle(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox) {
        match self.handle_input(now, input, outbox) {
            Ok(()) => self.flush(now, outbox),
            Err(failure) => {
                self.handshaking = None;
                self.withhold_chat(outbox);
                self.lose_download(outbox);
                outbox.push(Output::Ended(failure));
            }
        }
    }

    fn deadline(&self) -> Option<Moment> {
        let all = [
            self.outbound.deadline(),
            self.timer,
            self.downloads.deadline(),
            self.neighbours.moves.deadline(),
            self.neighbours.chat.deadline(),
        ];
        all.into_iter().flatten().min()
    }

    fn is_owed_outcome(&self, stopped: Moment) -> bool {
        self.neighbours
            .moves
            .is_owed_outcome(&self.shared.moves, stopped)
            || self
                .neighbours
                .chat
                .is_owed_outcome(&self.shared.chat, stopped)
    }

    fn awaited(&self) -> Option<String> {
        self.state.awaited().map(str::to_owned)
    }
}

impl MmsSession {
    pub fn new(shared: Arc<Shared>, identity: &Identity) -> Self {
        let settings = &shared.mms.settings;
        Self {
            number: identity.number,
            player: None,
            account: Account::of(identity, settings.register),
            state: LoginState::Connecting,
            step_began: Moment::START,
            handshaking: None,
            credentials: Credentials::default(),
            deframer: Deframer::default(),
            timer: None,
            silent_ticks: 0,
            inbound: Inbound::default(),
            outbound: Outbound::default(),
            motion: Motion::new(settings, identity.seed),
            positions: Positions::default(),
            neighbours: Neighbours::default(),
            chat: HeldChat::new(identity.seed),
            downloads: Downloads::default(),
            shared,
        }
    }

    fn handle_input(&mut self, now: Moment, input: Input<'_>, outbox: &mut Outbox) -> Outcome {
        match input {
            Input::Start if self.shared.mms.settings.web_url.is_some() => {
                self.check_version(now, outbox);
            }
            Input::Start => self.connect(now, outbox),
            Input::Connected(_) => self.request_key(now, outbox),
            Input::Received { bytes, arrived, .. } => {
                self.receive(arrived, bytes, outbox)?;
                // Not from `arrived`: after a freeze of ours, the rest may just be unread.
                let timeout = self.shared.mms.probe_timeout.max(LEAST_FRAME_TIMEOUT);
                self.timer = (self.deframer.is_inside_frame()).then(|| now + timeout);
            }
            Input::Closed(_, failure) => return Err(self.explain_close(failure)),
            Input::Fetched(ticket, response) => self.fetched(now, ticket, response, outbox)?,
            Input::Computed(offer) => self.use_key(offer, outbox)?,
            Input::Act(intent) => self.act(now, intent, outbox)?,
            Input::Timeout if self.state == LoginState::AwaitingSilence => {
                self.connect(now, outbox)
            }
            Input::Timeout if self.timer.is_some_and(|due| due <= now) => {
                return Err(unterminated("sent nothing more"));
            }
            Input::Timeout => {
                self.expire_download(now, outbox);
                (self.neighbours.moves).expire(&self.shared.moves, now, outbox);
                (self.neighbours.chat).expire(&self.shared.chat, now, outbox);
            }
            Input::Leave => self.leave(outbox),
        }
        Ok(())
    }

    fn act(&mut self, now: Moment, intent: Intent<'_>, outbox: &mut Outbox) -> Outcome {
        for act in intent.acts {
            match act {
                // Only the game loop answers anything, so there is no `ping`.
                Act::Probe(Probe::Action) => self.outbound.queue(Message::Probe, outbox),
                Act::Chat(line) => self.say(line, outbox),
                Act::Verb(call) => {
                    self.motion.runs = call.effect::<super::Sprint>().0;
                    outbox.push(Output::Steered(Steer::Sprint(self.motion.runs)));
                }
                _ => {}
            }
        }
        if let Some(pose) = intent.pose {
            let outbound = &mut self.outbound;
            (self.motion).tick(pose, &self.shared.mms, |message| {
                outbound.queue(message, outbox)
            });
        }
        self.release_chat(now, outbox);
        // Counted in ticks, which a frozen generator skips, so that its freeze is not silence.
        self.silent_ticks += u32::from(intent.pose.is_some());
        let silent_frames = f64::from(self.silent_ticks) * self.shared.mms.frames_a_tick;
        if silent_frames > MOST_SILENT_SECONDS * FRAMES_A_SECOND {
            let message = format!("the server sent nothing for {MOST_SILENT_SECONDS} s");
            return Err(Failure::new("server_silent", message)
                .with_hint("It hangs, or its machine is cut off; see its log."));
        }
        Ok(())
    }

    fn leave(&mut self, outbox: &mut Outbox) {
        self.handshaking = None;
        self.withhold_chat(outbox);
        self.withdraw_download(outbox);
        self.outbound.clear();
    }

    fn receive(&mut self, arrived: Moment, mut bytes: &[u8], outbox: &mut Outbox) -> Outcome {
        self.silent_ticks = 0;
        let mut scratch = Bytes::new();
        let mut unread = self.deframer.held() + bytes.len();
        while !bytes.is_empty()
            && let Some(frame) =
                (self.deframer.next(&mut bytes, &mut scratch)).map_err(unreadable)?
        {
            outbox.count(Counter::PACKETS_RECEIVED, 1);
            let Frame { id, name, data } = frame;
            frame::count(outbox, Direction::In, name, unread - bytes.len());
            unread = bytes.len();
            let is_readable = id != frame::AES || self.inbound.decrypt(name, data);
            outbox.trace(|| describe('<', id, name, data));
            match id {
                frame::AES if is_readable => self.handle_message(arrived, name, data, outbox)?,
                frame::PLAIN | frame::RSA => self.negotiate(name, data, outbox)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn handle_message(
        &mut self,
        arrived: Moment,
        name: &[u8],
        data: &[u8],
        outbox: &mut Outbox,
    ) -> Outcome {
        let garbled = || {
            let message = format!(
                "the server's {} cannot be read",
                String::from_utf8_lossy(name)
            );
            Failure::new("bad_message", message)
                .with_hint("The cipher streams have parted, or the server's format differs.")
        };
        let sender = || text::sender(data).ok_or_else(garbled);
        match (name, self.state) {
            (b"REGST", LoginState::Registering) | (b"LOGIN", LoginState::LoggingIn) => {
                self.read_login_reply(data, outbox)?;
            }
            (b"SETPOS", LoginState::Spawning | LoginState::Playing) => {
                let pose = text::read_pose(data).ok_or_else(garbled)?;
                let placement = match std::mem::replace(&mut self.state, LoginState::Playing) {
                    LoginState::Spawning => Placement::Spawn,
                    _ => Placement::Teleport,
                };
                self.positions.answer(arrived, outbox);
                self.motion.pose = pose;
                outbox.push(Output::Placed(pose, placement));
            }
            (b"POS", LoginState::Playing) if data == b"OK" => {
                self.positions.answer(arrived, outbox)
            }
            (b"POS", LoginState::Playing) => {
                let (player, rest) = sender()?;
                let mark = || text::read_point(rest);
                (self.neighbours.moves).told(&self.shared.moves, player.into(), mark, outbox);
            }
            (b"DIR" | b"STATE", LoginState::Playing) => drop(sender()?),
            (b"LIST", LoginState::Playing) => {
                self.end_round(arrived, outbox);
                self.read_list(arrived, data, outbox);
            }
            (b"RES", LoginState::Playing) => {
                let (player, line) = sender()?;
                self.hear(player, line, outbox);
            }
            (b"ACCESS", _) => self.fetch_model(arrived, data, outbox),
            // The video plays once everyone is ready. It is on someone else's server, so stays there.
            (b"MOV", _) if data.starts_with(b"DL ") => self.outbound.queue(Message::Ready, outbox),
            _ => {}
        }
        Ok(())
    }

    fn explain_close(&self, failure: Failure) -> Failure {
        if self.deframer.is_inside_frame() {
            unterminated("closed the connection")
        } else if self.is_flooding() {
            let message = "the server closed the connection of a bot that was over its flood limit";
            Failure::new("flood_guard", message).with_hint(FLOOD_REMEDY)
        } else {
            failure
        }
    }
}

fn unterminated(then: &str) -> Failure {
    let message = format!("the server began a frame, and {then} before its zero byte");
    Failure::new("unterminated_frame", message).with_hint(OTHER_SERVICE)
}

const OTHER_SERVICE: &str = "Check that the target is the MikuMikuSpace game port, and its log.";

fn unreadable(error: FrameError) -> Failure {
    let failure = match error {
        FrameError::Oversized => {
            let limit = frame::MOST_WIRE_BYTES >> 20;
            Failure::new(
                "oversized_frame",
                format!("the server sent a frame of over {limit} MiB"),
            )
        }
        FrameError::Malformed => {
            Failure::new("bad_frame", "the server sent a frame that is not Base64")
        }
    };
    failure.with_hint(OTHER_SERVICE)
}

/// A line of the trace, without keys and passwords.
fn describe(way: char, id: u8, name: &[u8], data: &[u8]) -> String {
    let is_secret = name == b"ACCESS" || (way == '>' && matches!(name, b"LOGIN" | b"REGST"));
    let name = String::from_utf8_lossy(name);
    if id == frame::AES && !is_secret {
        format!("{way} {id} {name} {}", String::from_utf8_lossy(data))
    } else {
        format!("{way} {id} {name} ({} bytes)", data.len())
    }
}
