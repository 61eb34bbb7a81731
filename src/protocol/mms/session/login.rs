//! From the connection to a logged-in player: the handshake, a new key on `HELP`, and the login.

use std::time::Duration;

use super::{GAME, Message, MmsSession, Outcome};
use crate::model::{Carrier, Computed, Failure, Metric, Moment, Outbox, Output, job};
use crate::protocol::mms::cipher::Offer;
use crate::protocol::mms::{frame, text};

/// An 8,192-bit key is about a quarter of this.
const MOST_CREDENTIAL_BYTES: usize = 4096;
const SILENCE_CHECK: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoginState {
    AwaitingSilence,
    Connecting,
    AwaitingKey,
    AwaitingSignature,
    MakingKey,
    Registering,
    LoggingIn,
    Spawning,
    Playing,
}

impl LoginState {
    pub fn awaited(self) -> Option<&'static str> {
        match self {
            Self::Connecting | Self::MakingKey | Self::Playing => None,
            Self::AwaitingSilence => Some("the server to pass on other bots' chat"),
            Self::AwaitingKey => Some("KEY"),
            Self::AwaitingSignature => Some("SIGN"),
            Self::Registering => Some("the answer to REGST"),
            Self::LoggingIn => Some("the answer to LOGIN"),
            Self::Spawning => Some("SETPOS"),
        }
    }
}

impl MmsSession {
    pub(super) fn connect(&mut self, now: Moment, outbox: &mut Outbox) {
        let coordination = &self.shared.coordination;
        (self.handshaking).get_or_insert_with(|| coordination.handshakes.begin());
        if coordination.speakers.is_under_way() {
            (self.state, self.timer) = (LoginState::AwaitingSilence, Some(now + SILENCE_CHECK));
            return;
        }
        (self.state, self.timer) = (LoginState::Connecting, None);
        outbox.push(Output::Reached("connect"));
        outbox.push(Output::Connect(
            GAME,
            Carrier::Stream,
            self.shared.target.clone(),
        ));
    }

    pub(super) fn request_key(&mut self, now: Moment, outbox: &mut Outbox) {
        (self.state, self.step_began) = (LoginState::AwaitingKey, now);
        outbox.push(Output::Reached("handshake"));
        self.send(now, frame::PLAIN, "GET", b"", outbox);
    }

    /// Takes a message that is not under AES.
    pub(super) fn negotiate(&mut self, name: &[u8], data: &[u8], outbox: &mut Outbox) -> Outcome {
        let kept = || data[..data.len().min(MOST_CREDENTIAL_BYTES)].to_vec();
        match (name, self.state) {
            (b"KEY", LoginState::AwaitingKey) => {
                self.credentials.public_key = kept();
                self.state = LoginState::AwaitingSignature;
            }
            (b"SIGN", LoginState::AwaitingSignature) => {
                self.credentials.signature = kept();
                self.state = LoginState::MakingKey;
                self.make_key(outbox);
            }
            (b"KEY", _) => {
                return Err(Failure::new(
                    "key_refused",
                    "the server could not read the bot's AES key",
                )
                .with_hint(MERGED_FRAMES));
            }
            (b"HELP", _) if self.outbound.cipher.is_some() => {
                let message = "the server could not read a message, and asked for a new key";
                outbox.push(Output::Erred(
                    Failure::new("rekey", message).with_hint(MERGED_FRAMES),
                ));
                outbox.count(self.shared.mms.figures.rekeys, 1);
                self.outbound.cipher = None;
                self.positions.give_up();
                self.make_key(outbox);
            }
            _ => {}
        }
        Ok(())
    }

    fn make_key(&self, outbox: &mut Outbox) {
        let credentials = self.credentials.clone();
        let version = self.shared.mms.settings.version.clone();
        outbox.push(Output::Compute(job(move || credentials.offer(&version))));
    }

    pub(super) fn use_key(&mut self, offer: Computed, outbox: &mut Outbox) -> Outcome {
        let offer = offer.downcast::<Result<Offer, Failure>>();
        let offer = (*offer.expect("the session has one kind of job"))?;
        self.outbound.queue_key(offer.sealed.into());
        self.outbound.cipher = Some(offer.key.encryptor());
        self.inbound.offer(offer.key.decryptor());
        if self.state == LoginState::MakingKey {
            outbox.measure(Metric::HANDSHAKE, self.step_began);
            let is_new = !self.shared.coordination.was_accepted(self.number);
            self.log_in(self.shared.mms.settings.register && is_new, outbox);
        }
        Ok(())
    }

    fn log_in(&mut self, registers: bool, outbox: &mut Outbox) {
        let (step, name, message) = if registers {
            (LoginState::Registering, "register", Message::Register)
        } else {
            (LoginState::LoggingIn, "login", Message::Login)
        };
        self.state = step;
        outbox.push(Output::Reached(name));
        self.outbound.queue(message, outbox);
    }

    /// Takes the answer to `REGST` or `LOGIN`.
    pub(super) fn read_login_reply(&mut self, data: &[u8], outbox: &mut Outbox) -> Outcome {
        self.handshaking = None;
        let coordination = &self.shared.coordination;
        let mut fields = text::fields(data);
        match (fields.next(), fields.next().and_then(text::number)) {
            (Some(b"SUCCESS"), Some(id)) => {
                coordination.set_accepted(self.number, true);
                self.player = Some(id);
                self.neighbours.enter_as(id, &self.shared);
                // The name comes first, and may be several fields.
                if let Some(model) = fields.skip(1).last().and_then(text::number) {
                    self.want_model(model);
                }
                self.state = LoginState::Spawning;
                outbox.push(Output::Reached("spawn"));
            }
            // The account exists from an earlier run.
            (Some(b"FAILURE"), _) if self.state == LoginState::Registering => {
                self.log_in(false, outbox)
            }
            (Some(b"FAILURE"), _) if coordination.was_accepted(self.number) => {
                coordination.set_accepted(self.number, false);
                let message = "the server refused a login that it had accepted before";
                return Err(Failure::new("still_online", message).with_hint(
                    "It has not yet noticed that the bot left. The bot tries once more.",
                ));
            }
            (Some(b"FAILURE"), _) => {
                let hint = if self.shared.mms.settings.register {
                    "The account exists already. Check its password, and that it is not online."
                } else {
                    "Check the e-mail and password, and that the account is not online. \
                     mms.register = true creates accounts that do not exist."
                };
                let failure = Failure::new("wrong_password", "the server refused the login");
                return Err(failure.with_hint(hint).without_retry());
            }
            (Some(b"MISTAKE_TOO_MUCH"), _) => {
                let message = "the server refuses logins after too many wrong passwords";
                let hint = "Check the passwords, and lift the lock on the server.";
                return Err(Failure::new("locked_out", message)
                    .with_hint(hint)
                    .without_retry());
            }
            _ => {
                let message = "the server's answer to the login cannot be read";
                return Err(Failure::new("bad_message", message)
                    .with_hint("The server must use AES-128-CFB with 128-bit feedback."));
            }
        }
        Ok(())
    }
}

const MERGED_FRAMES: &str = "Two frames probably reached the server in one read, as happens when it \
    is short of CPU. A longer mms.frame_gap makes that rarer.";
