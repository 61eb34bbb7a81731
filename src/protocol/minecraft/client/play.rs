//! Hands each packet after the login, and each thing that the bot wants to do, to its handler.

use std::mem::take;

use super::receive::Fault;
use super::{Outcome, Turn, relay};
use crate::model::{Act, Failure, Intent, Moment, Output, Point};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound, State};
use crate::protocol::minecraft::wire::{Fields, Malformed};
use crate::protocol::minecraft::{refusal, text};

/// The game's client gives up on a server that sends nothing for this long.
const MOST_SILENT_SECONDS: f64 = 30.0;
const MOST_POSTPONED_ACTS: usize = 32;

impl Turn<'_> {
    /// For the configuration state too, which shares most of its packets with play.
    pub fn on_play(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
        arrived: Moment,
    ) -> Result<(), Fault> {
        use Clientbound::*;
        let (line, player) = (&mut self.line, &mut *self.player);
        match packet {
            RelEntityMove | EntityMoveLook => relay::stepped(&mut player.relay, fields, line)?,
            EntityTeleport | SyncEntityPosition => relay::jumped(&mut player.relay, fields, line)?,
            NamedEntitySpawn | SpawnEntity => {
                relay::appeared(&mut player.relay, packet, fields, arrived, line)?
            }
            EntityDestroy | DestroyEntity => relay::vanished(&mut player.relay, packet, fields)?,
            UpdateTime => player.clock.update(fields, arrived, line)?,
            PingResponse => player.probes.ponged(fields.i64()?, line),
            Statistics => {
                player.clock.note_game_loop(arrived);
                player.probes.got_statistics(fields, line);
            }
            CustomPayload => self.read_brand(fields),
            KeepAlive => _ = line.send_raw(Serverbound::KeepAlive, fields.0),
            Ping => _ = line.send_raw(Serverbound::Pong, fields.take(4)?),
            ChunkBatchFinished => player
                .batches
                .finished(player.whereabouts.is_in_world(), line),
            SetCompression => line.connection.codec.compress_from(fields.varint()?),
            EntityVelocity => {
                let velocity = read_velocity(fields, line.dialect.velocity_is_packed)?;
                line.outbox.push(Output::Pushed(velocity));
            }
            Abilities => {
                let may_fly = player.movement.grant(fields.u8()?);
                line.outbox.push(Output::MayFly(may_fly));
            }
            Disconnect | KickDisconnect => {
                let reason = text::read(&mut fields, line.dialect.text_is_nbt)?;
                return Err(refusal::kicked(reason, player.whereabouts.has_joined).into());
            }
            Chat | SystemChat | ProfilelessChat | PlayerChat => self.hear(packet, fields)?,
            Position => self.teleported(fields, arrived)?,
            Login | Respawn => {
                self.entered_world(packet, fields)?;
                self.learn_terrain(packet, fields, arrived);
            }
            UpdateHealth => self.health_changed(fields.f32()?),
            GameStateChange => self.game_changed(fields.u8()?),
            StartConfiguration => self.reconfigure(),
            FinishConfiguration => self.configured(),
            Transfer => self.transfer(fields)?,
            SelectKnownPacks => self.confirm_data_packs(fields)?,
            ResourcePackSend | AddResourcePack => self.accept_resource_pack(fields)?,
            CodeOfConduct => _ = line.send_raw(Serverbound::AcceptCodeOfConduct, &[]),
            StoreCookie => self.store_cookie(fields)?,
            CookieRequest => self.show_cookie(fields)?,
            Transaction => self.confirm_transaction(fields)?,
            _ => self.learn_terrain(packet, fields, arrived),
        }
        Ok(())
    }

    fn learn_terrain(&mut self, packet: Clientbound, fields: Fields<'_>, arrived: Moment) {
        if let Some(view) = &mut self.player.terrain
            && let Err(flaw) = view.receive(packet, fields, arrived)
        {
            let failure = Failure::new("terrain", format!("terrain cannot be read: {flaw}"))
                .with_hint("Bots walk level there. Set movement.terrain = false to skip terrain.");
            self.line.outbox.push(Output::Erred(failure));
        }
    }

    pub fn act(&mut self, intent: Intent<'_>) -> Outcome {
        let is_in_world = self.player.whereabouts.is_in_world();
        if is_in_world && !self.player.postponed.is_empty() {
            for act in take(&mut self.player.postponed) {
                self.perform(&act);
            }
        }
        for act in intent.acts {
            match act {
                // The wait between servers is timed as a switch, so a probe would time it twice.
                Act::Probe(_) if self.player.whereabouts.is_switching => {}
                Act::Probe(_) if self.line.connection.state != State::Play => {}
                Act::Probe(probe) => self.player.probes.ask(*probe, &mut self.line),
                _ if is_in_world => self.perform(act),
                _ => self.postpone(act),
            }
        }
        let Some(pose) = intent.pose.filter(|_| is_in_world) else {
            return Ok(());
        };
        self.player.batches.acknowledge(&mut self.line);
        self.player.probes.follow_up(&mut self.line);
        self.report_loading();
        self.use_item_when_due();
        let (line, player) = (&mut self.line, &mut *self.player);
        if player.movement.tick(pose, line) {
            (player.relay).publish(&line.shared.relay, line.now, pose.position, line.outbox);
        }
        // Counted in ticks, which a frozen generator skips, so that its freeze is not silence.
        player.silent_ticks += 1;
        let most = MOST_SILENT_SECONDS * line.shared.needs.ticks_per_second;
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
        (self.line.outbox).push(Output::Erred(Failure::new("step_dropped", message)));
    }
}

/// In blocks a tick.
fn read_velocity(mut fields: Fields<'_>, is_packed: bool) -> Result<Point, Malformed> {
    fields.varint()?;
    let [x, y, z] = if is_packed {
        // Three 15-bit fractions of a scale, whose low bits and "more follow" flag come first.
        let first = fields.u8()?;
        if first == 0 {
            return Ok(Point::default());
        }
        let second = u64::from(fields.u8()?);
        let bits = u64::from(fields.i32()?.cast_unsigned()) << 16 | second << 8;
        let bits = bits | u64::from(first);
        let high = if first & 4 == 0 { 0 } else { fields.varint()? };
        let scale = f64::from(high.cast_unsigned()) * 4.0 + f64::from(first & 3);
        [3, 18, 33]
            .map(|shift| ((bits >> shift & 0x7fff).min(32766) as f64 / 16383.0 - 1.0) * scale)
    } else {
        [fields.i16()?, fields.i16()?, fields.i16()?].map(|part| f64::from(part) / 8000.0)
    };
    Ok(Point { x, y, z })
}
