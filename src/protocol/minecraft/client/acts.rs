//! Carries out what the bot wants to do on a tick.

use std::mem::take;

use super::{Handler, Outcome};
use crate::model::{Act, Failure, Intent, Output};
use crate::protocol::minecraft::ids::State;

/// The game's client gives up on a server that sends nothing for this long.
const MOST_SILENT_SECONDS: f64 = 30.0;
const MOST_POSTPONED_ACTS: usize = 32;

impl Handler<'_> {
    #[inline]
    pub fn act(&mut self, intent: Intent<'_>) -> Outcome {
        let is_in_world = self.player.world.is_in_world();
        if is_in_world && !self.player.postponed.is_empty() {
            for act in take(&mut self.player.postponed) {
                self.perform(&act);
            }
        }
        for act in intent.acts {
            match act {
                // The wait between servers is timed as a switch, so a probe would time it twice.
                Act::Probe(_) if self.player.world.is_switching => {}
                Act::Probe(_) if self.writer.connection.state != State::Play => {}
                Act::Probe(probe) => self.player.probes.ask(*probe, &mut self.writer),
                _ if is_in_world => self.perform(act),
                _ => self.postpone(act),
            }
        }
        let Some(pose) = intent.pose.filter(|_| is_in_world) else {
            return Ok(());
        };
        self.player.batches.acknowledge(&mut self.writer);
        self.player.probes.follow_up(&mut self.writer);
        self.report_loading();
        self.use_item_when_due();
        if self.player.verbs.is_some() {
            self.send_queued();
        }
        let (writer, player) = (&mut self.writer, &mut *self.player);
        if player.movement.tick(pose, writer) {
            (player.relay).publish(
                &writer.shared.relay,
                writer.now,
                pose.position,
                writer.outbox,
            );
        }
        // Counted in ticks, which a frozen generator skips, so that its freeze is not silence.
        player.silent_ticks += 1;
        let most = MOST_SILENT_SECONDS * writer.shared.needs.ticks_per_second;
        if f64::from(player.silent_ticks) > most {
            let message = format!("the server sent nothing for {MOST_SILENT_SECONDS} s");
            return Err(Failure::new("timeout", message).into());
        }
        Ok(())
    }

    fn perform(&mut self, act: &Act) {
        match act {
            Act::Chat(text) => self.say(text),
            Act::Command(text) => self.say(&format!("/{text}")),
            Act::Verb(call) => self.call(call),
            Act::Probe(_) => {}
        }
    }

    fn postpone(&mut self, act: &Act) {
        if self.player.postponed.len() < MOST_POSTPONED_ACTS {
            return self.player.postponed.push(act.clone());
        }
        let message = "a script's step was dropped, as the bot was long between worlds";
        (self.writer.outbox).push(Output::Erred(Failure::new("step_dropped", message)));
    }
}
