//! Leaving a world and arriving in one: the spawn, death, another dimension, another server.

use super::Turn;
use super::packet_writer::Connection;
use crate::model::{Address, Link, Output, Placement};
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
    pub is_switching: bool,
}

impl Whereabouts {
    #[inline]
    pub fn is_in_world(&self) -> bool {
        self.place == Place::InWorld
    }
}

impl Turn<'_> {
    fn leave_world(&mut self, to: Place) {
        std::mem::take(&mut self.player.batches).acknowledge(&mut self.line);
        let whereabouts = &mut self.player.whereabouts;
        if whereabouts.is_in_world() {
            self.line.outbox.push(Output::Suspended);
        }
        whereabouts.place = to;
    }

    fn begin_switch(&mut self) {
        self.leave_world(Place::Nowhere);
        self.player.probes.withdraw(&mut self.line);
        self.player.unacknowledged_chats = 0;
        if !self.player.whereabouts.is_switching {
            self.player.whereabouts.is_switching = true;
            let switch = self.line.shared.figures.switch;
            self.line.outbox.push(Output::Asked(switch, 0));
            self.line.count(self.line.shared.figures.server_switches, 1);
        }
    }

    pub fn entered_world(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        let place = self.player.whereabouts.place;
        if packet == Clientbound::Login {
            self.player.entity = fields.i32()?;
            if place != Place::Nowhere {
                self.begin_switch();
            }
            match self.line.dialect.configures {
                // Some servers listen for the settings only once they are in play.
                true => self.send_client_information(),
                false => self.introduce(),
            }
        } else if place == Place::InWorld {
            if self.line.dialect.respawn_may_be_switch {
                self.player.probes.doubt_statistics(&mut self.line);
                self.player.probes.withdraw(&mut self.line);
            }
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
        player.relay.retract();
        match player.whereabouts.place {
            Place::Dead if player.whereabouts.has_joined => {}
            // Some servers say where the bot spawns several times over.
            Place::InWorld if is_repeat => {}
            Place::InWorld => line.outbox.push(Output::Placed(pose, Placement::Teleport)),
            _ => {
                line.send_raw(Serverbound::PlayerLoaded, &[]);
                player.probes.settle(line.now);
                if player.whereabouts.is_switching {
                    let switch = line.shared.figures.switch;
                    line.outbox.push(Output::Answered(switch, 0));
                }
                player.whereabouts = Whereabouts {
                    place: Place::InWorld,
                    has_joined: true,
                    is_switching: false,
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

    pub fn reconfigure(&mut self) {
        self.begin_switch();
        (self.line).send_raw(Serverbound::ConfigurationAcknowledged, &[]);
        self.line.connection.state = State::Configuration;
    }

    pub fn configured(&mut self) {
        self.line.send_raw(Serverbound::FinishConfiguration, &[]);
        self.line.connection.state = State::Play;
        self.reach("spawn");
    }

    pub fn transfer(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        let (host, port) = (Address::split(fields.string()?), fields.varint()?);
        let (Ok((host, None)), Ok(port @ 1..)) = (host, u16::try_from(port)) else {
            return Err(Malformed("a transfer names no host and port"));
        };
        self.begin_switch();
        self.player.papers.elsewhere = Some(Address::new(host, port));
        let Link(old) = self.line.connection.link;
        self.line.outbox.push(Output::Disconnect(Link(old)));
        *self.line.connection = Connection::new(Link(old ^ 1));
        self.connect();
        Ok(())
    }
}
