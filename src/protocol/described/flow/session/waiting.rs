//! What a bot does as time passes: heartbeats, resends, and giving up.

use super::joining::RESEND;
use super::state::{Phase, Turn};
use crate::model::{Failure, Metric, Moment};
use crate::profile::Time;
use crate::protocol::described::cipher::Event;

impl Turn<'_> {
    pub(super) fn wake(&mut self) -> Result<(), Failure> {
        let now = self.io.now;
        if self.state.join_by <= now {
            self.state.join_by = Moment::NEVER;
            self.join_timeout().map_or(Ok(()), Err)?;
        }
        if self.state.next_try <= now {
            self.try_again()?;
        }
        let Some(connection) = &mut self.state.connection else {
            return Ok(());
        };
        connection.wake(&mut self.io)?;
        if self.state.next_heartbeat <= now {
            self.state.next_heartbeat = now + self.game.heartbeat_interval;
            self.beat()?;
        }
        self.expire_updates();
        Ok(())
    }

    fn beat(&mut self) -> Result<(), Failure> {
        match self.game.uses.heartbeat {
            // It may need what the login has yet to bring.
            Some(id) if !self.state.is_playing() => self.send(id, 0).or_else(|it| {
                if it.kind == "missing_value" {
                    Ok(())
                } else {
                    Err(it)
                }
            }),
            id => self.try_to_send(id, 0).map(drop),
        }
    }

    fn try_again(&mut self) -> Result<(), Failure> {
        if matches!(self.state.phase, Phase::Exchanging(_) | Phase::Computing(_)) {
            return self
                .exchange(Event::Resumed)
                .and_then(|()| self.read_messages());
        }
        let Some(step) = self.state.awaited_step(self.game) else {
            return self.start();
        };
        self.state.next_try = self.io.now + RESEND;
        let rpc = self
            .state
            .requests
            .iter()
            .find(|it| it.message == step)
            .map_or(0, |it| it.rpc);
        (self.game.message(step).outgoing.iter()).try_for_each(|it| self.fill_and_transmit(it, rpc))
    }

    /// Names the step, and what it waited for. The driver knows best where nothing has been heard.
    fn join_timeout(&self) -> Option<Failure> {
        const SLOW: &str = "For a server that is only slow, raise load.join_timeout.";
        let (waited, advice) = match (&self.state.phase, self.state.awaited_step(self.game)) {
            (Phase::AwaitingLeader, _) => (
                "its party's leader had captured nothing to share".to_owned(),
                "Check <table>.party.share.",
            ),
            (Phase::Fetching(_) | Phase::Connecting(_), _) => return None,
            _ if !self.state.has_heard => (
                "it sent nothing at all".to_owned(),
                "Check that this is the game's UDP port, and the first message with `check --trace`.",
            ),
            (_, Some(step)) => {
                let (name, reply) = (
                    &self.game.message(step).name,
                    &self.game.reply(step).message_type.name,
                );
                (
                    format!("the step `{name}` was still waiting for its reply, `{reply}`"),
                    "See what the server sends instead with `check --trace`.",
                )
            }
            (Phase::OpeningTransport | Phase::OpeningFraming, _) => (
                "it had not finished its opening handshake".to_owned(),
                "Check that this port speaks the profile's protocol, with or without TLS.",
            ),
            _ => (
                "it had not answered the key exchange".to_owned(),
                if self.game.stack.has_noise() {
                    "Check <table>.channel and <table>.exchange_command."
                } else {
                    "Check `handshake` in the Lua file, with `check --trace`."
                },
            ),
        };
        let message = format!(
            "the server did not let the bot in within {}: {waited}",
            Time(self.game.join_timeout)
        );
        Some(Failure::new("timeout", message).with_hint(format!("{advice} {SLOW}")))
    }

    /// Counts the steps under way as lost, which are timed from a moment and not as questions.
    pub(super) fn lose_steps(&mut self, failure: &Failure) {
        let (state, outbox) = (&*self.state, &mut *self.io.outbox);
        match state.phase {
            _ if failure.is_final => return,
            Phase::Fetching(place)
                if self.game.web_steps[place..].iter().any(|it| it.is_auth()) =>
            {
                outbox.lose(Metric::AUTH, failure)
            }
            Phase::OpeningTransport | Phase::OpeningFraming => {
                outbox.lose(self.game.hello, failure)
            }
            Phase::Exchanging(_) => outbox.lose(Metric::HANDSHAKE, failure),
            _ => {}
        }
        if state.connection.is_some() && !state.has_heard {
            outbox.lose(Metric::CONNECT, failure);
        }
    }
}
