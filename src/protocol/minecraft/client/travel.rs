//! Leaving a world and arriving in one: the spawn, death, another dimension, another server.

use super::Handler;
use super::loading::Loading;
use super::packet_writer::Connection;
use crate::model::{Address, Link, Moment, Output, Placement};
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
pub struct WorldState {
    place: Place,
    pub has_joined: bool,
    pub is_switching: bool,
    /// The world has changed since the server last named its brand.
    has_changed_world: bool,
}

impl WorldState {
    #[inline]
    pub fn is_in_world(&self) -> bool {
        self.place == Place::InWorld
    }
}

impl Handler<'_> {
    fn leave_world(&mut self, to: Place) {
        std::mem::take(&mut self.player.batches).acknowledge(&mut self.writer);
        self.end_chunk_waits(Output::Measured);
        self.player.clock.restart();
        let world = &mut self.player.world;
        if world.is_in_world() {
            self.writer.outbox.push(Output::Suspended);
        }
        world.place = to;
    }

    fn begin_switch(&mut self) {
        self.leave_world(Place::Nowhere);
        self.player.probes.abandon_if_stalled(self.writer.now);
        self.player.probes.withdraw(&mut self.writer);
        self.player.relay.retain(|_| false);
        self.player.unacknowledged_chats = 0;
        if !self.player.world.is_switching {
            self.player.world.is_switching = true;
            let switch = self.writer.shared.figures.switch;
            self.writer.outbox.push(Output::Asked(switch, 0));
            self.count_switch();
        }
    }

    fn count_switch(&mut self) {
        let figures = self.writer.shared.figures;
        self.writer.count(figures.server_switches, 1);
        (self.writer.outbox).push(Output::CountedUnlessScripted(figures.unasked_switches));
    }

    pub fn entered_world(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        let place = self.player.world.place;
        if packet == Clientbound::Login {
            self.player.entity = fields.i32()?;
            if self.writer.dialect.secure_chat_flag_in == Some(packet) {
                self.writer.shared.server.note_secure_chat(fields.0);
            }
            if place != Place::Nowhere {
                self.begin_switch();
            }
            if self.writer.dialect.configures {
                // Some servers listen for the settings only once they are in play.
                self.send_client_information();
            } else {
                self.send_brand_and_settings();
            }
        } else if place == Place::InWorld {
            if self.writer.dialect.respawn_may_be_switch {
                self.player.world.has_changed_world = true;
                self.player.probes.abandon_if_stalled(self.writer.now);
                self.player.probes.withdraw_statistics(&mut self.writer);
                self.player.probes.withdraw(&mut self.writer);
            }
            self.writer
                .count(self.writer.shared.figures.world_changes, 1);
        }
        self.leave_world(Place::Arriving);
        self.player.movement.reset();
        self.player.relay.retain(|_| false);
        Ok(())
    }

    pub fn teleported(&mut self, fields: Fields<'_>, arrived: Moment) -> Result<(), Malformed> {
        let (writer, player) = (&mut self.writer, &mut *self.player);
        let old = player.movement.pose;
        let pose = player.movement.teleport(fields, writer)?;
        (player.relay).placed(&writer.shared.relay, writer.now, pose.position);
        match player.world.place {
            Place::Dead if player.world.has_joined => {}
            Place::InWorld if player.loading.is_resync(pose.position, writer.now) => {
                if pose.position != old.position {
                    writer.outbox.push(Output::Placed(pose, Placement::Spawn));
                }
            }
            Place::InWorld => {
                writer
                    .outbox
                    .push(Output::Placed(pose, Placement::Teleport));
                self.need_ground(Some(old.position), pose.position, arrived);
            }
            _ => {
                player.probes.note_spawn(writer.now);
                player.loading = Loading::begin(pose.position);
                let world = &mut player.world;
                if std::mem::take(&mut world.is_switching) {
                    let switch = writer.shared.figures.switch;
                    writer.outbox.push(Output::Answered(switch, 0));
                }
                (world.place, world.has_joined) = (Place::InWorld, true);
                writer.outbox.push(Output::Placed(pose, Placement::Spawn));
                self.need_ground(None, pose.position, arrived);
            }
        }
        Ok(())
    }

    /// A server names its brand once for each player. So before 1.16, where BungeeCord switches with
    /// only a change of world, a second brand after one shows that it was a switch.
    pub fn read_brand(&mut self, mut fields: Fields<'_>) {
        let brand = fields.bytes().and_then(|_channel| fields.bytes());
        let brand = String::from_utf8_lossy(brand.unwrap_or_default()).to_lowercase();
        self.writer.shared.server.note_brand(&brand);
        self.player.clock.set_brand(&brand);
        if std::mem::take(&mut self.player.world.has_changed_world) {
            if self.player.world.is_in_world() {
                self.count_switch();
            } else {
                self.begin_switch();
            }
        }
    }

    pub fn health_changed(&mut self, health: f32) {
        if health <= 0.0 && self.player.world.place != Place::Dead {
            self.writer.count(self.writer.shared.figures.deaths, 1);
            self.ask_to_respawn();
        }
    }

    pub fn game_changed(&mut self, event: u8) {
        const LEFT_THE_END: u8 = 4;
        const CHUNKS_FOLLOW: u8 = 13;
        match event {
            LEFT_THE_END => self.ask_to_respawn(),
            CHUNKS_FOLLOW => self.note_chunks_announced(),
            _ => {}
        }
    }

    fn ask_to_respawn(&mut self) {
        const RESPAWN: u8 = 0;
        self.leave_world(Place::Dead);
        self.writer.send_raw(Serverbound::ClientCommand, &[RESPAWN]);
    }

    pub fn reconfigure(&mut self) {
        self.begin_switch();
        (self.writer).send_raw(Serverbound::ConfigurationAcknowledged, &[]);
        self.writer.connection.state = State::Configuration;
    }

    pub fn configured(&mut self) {
        self.writer.send_raw(Serverbound::FinishConfiguration, &[]);
        self.writer.connection.state = State::Play;
        self.reach("spawn");
    }

    pub fn transfer(&mut self, mut fields: Fields<'_>) -> Result<(), Malformed> {
        let (host, port) = (Address::split(fields.string()?), fields.varint()?);
        let (Ok((host, None)), Ok(port @ 1..)) = (host, u16::try_from(port)) else {
            return Err(Malformed("a transfer names no host and port"));
        };
        self.begin_switch();
        self.player.login.transferred_to = Some(Address::new(host, port));
        let Link(old) = self.writer.connection.link;
        self.writer.outbox.push(Output::Disconnect(Link(old)));
        *self.writer.connection = Connection::new(Link(old ^ 1));
        self.connect();
        Ok(())
    }
}
