//! Leaving a world and arriving in one: the spawn, death, another dimension, another server.

use super::line::Connection;
use super::{Outcome, Turn};
use crate::model::{Address, Failure, Link, Moment, Output, Placement};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound, State};
use crate::protocol::minecraft::wire::{Fields, Malformed};

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    /// The server has yet to name a world.
    #[default]
    Nowhere,
    /// It has named one, and has yet to say where in it the bot is.
    Arriving,
    InWorld,
    Dead,
}

#[derive(Default)]
pub struct Whereabouts {
    place: Place,
    pub has_joined: bool,
    switching_since: Option<Moment>,
    /// When a bot that has left the world gives up on coming back.
    pub deadline: Option<Moment>,
}

impl Whereabouts {
    #[inline]
    pub fn is_in_world(&self) -> bool {
        self.place == Place::InWorld
    }

    pub fn is_switching(&self) -> bool {
        self.switching_since.is_some()
    }
}

impl Turn<'_> {
    fn leave_world(&mut self, to: Place) {
        let whereabouts = &mut self.player.whereabouts;
        if whereabouts.is_in_world() {
            whereabouts.deadline = Some(self.line.now + self.line.shared.needs.join_timeout);
            self.line.outbox.push(Output::Suspended);
        }
        whereabouts.place = to;
    }

    fn begin_switch(&mut self, arrived: Moment) {
        self.leave_world(Place::Nowhere);
        self.player.probes.withdraw(&mut self.line);
        self.player.unacknowledged_chats = 0;
        if !self.player.whereabouts.is_switching() {
            self.player.whereabouts.switching_since = Some(arrived);
            self.line.count(self.line.shared.figures.server_switches, 1);
        }
    }

    pub fn entered_world(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
        arrived: Moment,
    ) -> Result<(), Malformed> {
        let place = self.player.whereabouts.place;
        if packet == Clientbound::Login {
            self.player.entity = fields.i32()?;
            if place != Place::Nowhere {
                self.begin_switch(arrived);
            }
            match self.line.dialect.configures {
                // Some servers listen for the settings only once they are in play.
                true => self.send_client_information(),
                false => self.introduce(),
            }
        } else if place == Place::InWorld {
            // Before 1.16 this is also how BungeeCord changes backend, which drops what is asked.
            self.player.probes.withdraw(&mut self.line);
            self.line.count(self.line.shared.figures.world_changes, 1);
        }
        self.leave_world(Place::Arriving);
        self.player.movement.start_afresh();
        self.player.clock = Default::default();
        self.player.relay.look_away();
        Ok(())
    }

    pub fn teleported(&mut self, fields: Fields<'_>) -> Result<(), Malformed> {
        let (line, player) = (&mut self.line, &mut *self.player);
        let (pose, is_repeat) = player.movement.teleport(fields, line)?;
        match player.whereabouts.place {
            Place::Dead if player.whereabouts.has_joined => {}
            // Some servers say where the bot spawns several times over.
            Place::InWorld if is_repeat => {}
            Place::InWorld => line.outbox.push(Output::Placed(pose, Placement::Teleport)),
            _ => {
                line.send_raw(Serverbound::PlayerLoaded, &[]);
                player.probes.settle(line.now);
                if let Some(since) = player.whereabouts.switching_since {
                    let switch = line.shared.figures.switch;
                    line.outbox.push(Output::Measured(switch, since));
                }
                player.whereabouts = Whereabouts {
                    place: Place::InWorld,
                    has_joined: true,
                    ..Whereabouts::default()
                };
                line.outbox.push(Output::Placed(pose, Placement::Spawn));
            }
        }
        Ok(())
    }

    pub fn health_changed(&mut self, health: f32) {
        if health <= 0.0 && self.player.whereabouts.place != Place::Dead {
            self.line.count(self.line.shared.figures.deaths, 1);
            self.ask_to_respawn();
        }
    }

    pub fn game_changed(&mut self, event: u8) {
        const LEFT_THE_END: u8 = 4;
        if event == LEFT_THE_END {
            self.ask_to_respawn();
        }
    }

    fn ask_to_respawn(&mut self) {
        const RESPAWN: u8 = 0;
        self.leave_world(Place::Dead);
        self.line.send_raw(Serverbound::ClientCommand, &[RESPAWN]);
    }

    pub fn reconfigure(&mut self, arrived: Moment) {
        self.begin_switch(arrived);
        (self.line).send_raw(Serverbound::ConfigurationAcknowledged, &[]);
        self.line.connection.state = State::Configuration;
    }

    pub fn configured(&mut self) {
        self.line.send_raw(Serverbound::FinishConfiguration, &[]);
        self.line.connection.state = State::Play;
        self.reach("spawn");
    }

    pub fn transfer(&mut self, mut fields: Fields<'_>, arrived: Moment) -> Result<(), Malformed> {
        let (host, port) = (Address::split(fields.string()?), fields.varint()?);
        let (Ok((host, None)), Ok(port @ 1..)) = (host, u16::try_from(port)) else {
            return Err(Malformed("a transfer names no host and port"));
        };
        self.begin_switch(arrived);
        self.player.elsewhere = Some(Address::new(host, port));
        let Link(old) = self.line.connection.link;
        self.line.outbox.push(Output::Disconnect(Link(old)));
        *self.line.connection = Connection::new(Link(old ^ 1));
        self.connect();
        Ok(())
    }

    pub fn check_deadline(&self) -> Outcome {
        let whereabouts = &self.player.whereabouts;
        if whereabouts.deadline.is_none_or(|due| self.line.now < due) {
            return Ok(());
        }
        let message = match whereabouts.place {
            _ if whereabouts.is_switching() => "a switch of server did not end in time",
            Place::Dead => "the server did not respawn the bot in time",
            _ => "the server did not place the bot in its new world in time",
        };
        let hint = "The limit is load.join_timeout.";
        Err(Failure::new("timeout", message).with_hint(hint).into())
    }
}
