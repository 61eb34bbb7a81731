//! Drives one session on a virtual clock, with the test in the server's place.

mod acts;
mod clock;
mod hostile;
mod movement;
mod probes;
mod relay;
mod stays;
mod verbs;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{
    Act, Address, Catalog, Counter, Failure, Identity, Input, Intent, Link, Metric, Moment, Outbox,
    Output, Placement, Point, Pose, Session, SessionFactory, Ticket,
};
use crate::profile::{Node, Origin};
use crate::protocol::minecraft::ENTRY;
use crate::protocol::minecraft::dialect::{Dialect, Teleport};
use crate::protocol::minecraft::ids::{Clientbound, Release, Serverbound, State};
use crate::protocol::minecraft::wire::{Codec, Incoming, Put, frame};
use crate::protocol::{Demands, Protocol, Setup};

const TICK: Duration = Duration::from_millis(50);
const ENTITY: i32 = 77;
const SPAWN: Point = point(0.5, 64.0, 0.5);

const fn point(x: f64, y: f64, z: f64) -> Point {
    Point { x, y, z }
}

/// The outputs that tests look at, in a form that can be compared.
#[derive(Clone, Debug, PartialEq)]
enum Event {
    Connect(String),
    Placed(Point, Placement),
    Suspended,
    Pushed(Point),
    MayFly(bool),
    Heard(String),
    Asked(Metric, Ticket),
    Answered(Metric, Ticket),
    Withdrawn(Metric, Ticket),
    Measured(Metric, Duration),
    TimedOut(Metric),
    Paced(Duration, u32),
    Erred(&'static str),
    Ended(Failure),
}

fn read_table(table: &str, catalog: &mut Catalog) -> Result<Box<dyn Protocol>, String> {
    read_for(&[], table, catalog)
}

fn read_for(acts: &[Act], table: &str, catalog: &mut Catalog) -> Result<Box<dyn Protocol>, String> {
    let node = Node::parse(table, &Origin::new("test", Path::new(""))).unwrap();
    (ENTRY.read)(
        &node,
        &Demands {
            acts,
            ..Demands::USUAL
        },
        catalog,
    )
    .map_err(|problem| problem.to_string())
}

fn step(written: &str) -> Act {
    ENTRY.step(written)
}

struct Swarm {
    factory: Arc<dyn SessionFactory>,
    release: Release,
    catalog: Catalog,
}

impl Swarm {
    fn new(release: &str, table: &str) -> Self {
        Self::scripted(release, table, &[])
    }

    fn scripted(release: &str, table: &str, acts: &[Act]) -> Self {
        let mut catalog = Catalog::default();
        let protocol = read_for(
            acts,
            &format!("version = \"{release}\"\n{table}"),
            &mut catalog,
        );
        let setup = Setup {
            target: &Address::new("staging", 25565),
            server: None,
            shared: &Default::default(),
        };
        Self {
            factory: protocol.unwrap().prepare(&setup).unwrap(),
            release: Release::named(release).unwrap(),
            catalog,
        }
    }

    /// A bot that has sent its login's first packet.
    fn connected(&self, number: u64) -> Bot {
        let identity = Identity {
            number,
            name: format!("bot{number}"),
            ..Identity::default()
        };
        let mut bot = Bot {
            session: self.factory.session(identity),
            dialect: Dialect::of(self.release),
            catalog: self.catalog.clone(),
            now: Moment::from_millis(1000),
            link: Link(0),
            state: State::Handshaking,
            pose: Pose::default(),
            sent: Vec::new(),
            events: Vec::new(),
            counted: Vec::new(),
        };
        bot.input(Input::Start);
        bot.input(Input::Connected(bot.link));
        bot
    }

    /// A bot that stands on the ground at the spawn, and has told the server so.
    fn standing(&self, number: u64) -> Bot {
        let mut bot = self.connected(number);
        bot.log_in(number.into());
        bot.spawn();
        bot.now += Duration::from_secs(1);
        bot.pose.on_ground = true;
        bot.tick(&[]);
        bot.forget();
        bot
    }
}

fn standing(release: &str) -> Bot {
    Swarm::new(release, "").standing(1)
}

struct Bot {
    session: Box<dyn Session>,
    dialect: Dialect,
    catalog: Catalog,
    now: Moment,
    link: Link,
    state: State,
    pose: Pose,
    sent: Vec<(Serverbound, Vec<u8>)>,
    events: Vec<Event>,
    counted: Vec<(Counter, u64)>,
}

impl Bot {
    fn input(&mut self, input: Input<'_>) {
        let mut outbox = Outbox::default();
        self.session.handle(self.now, input, &mut outbox);
        self.decode(&mut outbox.wire);
        for output in outbox.outputs {
            let event = self.note(output);
            self.events.extend(event);
        }
    }

    fn note(&mut self, output: Output) -> Option<Event> {
        Some(match output {
            Output::Counted(counter, amount) => {
                self.counted.push((counter, amount));
                return None;
            }
            Output::Connect(link, _, address) => {
                (self.link, self.state) = (link, State::Handshaking);
                Event::Connect(address.to_string())
            }
            Output::Placed(pose, placement) => {
                self.pose = pose;
                Event::Placed(pose.position, placement)
            }
            Output::Suspended => Event::Suspended,
            Output::Pushed(velocity) => Event::Pushed(velocity),
            Output::MayFly(may) => Event::MayFly(may),
            Output::Heard(text) | Output::Overheard(text) => Event::Heard(text),
            Output::Asked(metric, ticket) | Output::AskedWithin(metric, ticket, _) => {
                Event::Asked(metric, ticket)
            }
            Output::Answered(metric, ticket) => Event::Answered(metric, ticket),
            Output::Withdrawn(metric, ticket) => Event::Withdrawn(metric, ticket),
            Output::Measured(metric, since) => Event::Measured(metric, self.now - since),
            Output::TimedOut(metric, _) => Event::TimedOut(metric),
            Output::Paced { since, ticks } => Event::Paced(self.now - since, ticks),
            Output::Erred(failure) => Event::Erred(failure.kind),
            Output::Ended(failure) => Event::Ended(failure),
            _ => return None,
        })
    }

    fn decode(&mut self, wire: &mut [u8]) {
        let (mut codec, mut incoming) = (Codec::default(), Incoming::new(wire));
        while let Some((id, fields)) = codec.read(&mut incoming, |_, _| true).unwrap() {
            let packet = self.dialect.sent.packet(self.state, id).unwrap();
            self.state = match packet {
                Serverbound::SetProtocol => State::Login,
                Serverbound::LoginAcknowledged => State::Configuration,
                Serverbound::ConfigurationAcknowledged => State::Configuration,
                Serverbound::FinishConfiguration => State::Play,
                _ => self.state,
            };
            self.sent.push((packet, fields.0.to_vec()));
        }
    }

    fn receive(&mut self, packet: Clientbound, fields: &[u8]) {
        let id = self.dialect.received.id(self.state, packet).unwrap();
        let mut bytes = Vec::new();
        frame(&mut bytes, None, id, |body| body.extend(fields));
        if packet == Clientbound::Success && !self.dialect.configures {
            self.state = State::Play;
        }
        self.input(Input::Received {
            link: self.link,
            bytes: &mut bytes,
            arrived: self.now,
        });
    }

    fn log_in(&mut self, uuid: u128) {
        let mut fields = Vec::new();
        if self.dialect.uuid_is_text {
            fields.string(&format!("{uuid:032x}"))
        } else {
            fields.u128(uuid)
        };
        self.receive(Clientbound::Success, &fields);
        if self.dialect.configures {
            self.receive(Clientbound::FinishConfiguration, &[]);
        }
    }

    fn spawn(&mut self) {
        self.receive(Clientbound::Login, &ENTITY.to_be_bytes());
        self.teleport(SPAWN, 0, 1);
    }

    /// Each bit of `relative` marks one of x, y, z, yaw and pitch.
    fn teleport(&mut self, to: Point, relative: u8, id: u8) {
        let mut fields = Vec::new();
        match self.dialect.teleport {
            Teleport::Unnumbered => fields.point(to).f32(10.0).f32(0.0).u8(relative),
            Teleport::IdLast => fields.point(to).f32(10.0).f32(0.0).u8(relative).u8(id),
            Teleport::IdFirstWithVelocity => {
                fields.u8(id).point(to).point(Point::default());
                fields.f32(10.0).f32(0.0).i32(relative.into())
            }
        };
        self.receive(Clientbound::Position, &fields);
    }

    /// Moves the clock on by one tick, and gives all that the bot has sent since it was last asked.
    fn tick(&mut self, acts: &[Act]) -> Vec<Serverbound> {
        self.now += TICK;
        let pose = self.pose;
        let pose = Some(&pose);
        self.input(Input::Act(Intent { pose, acts }));
        self.packets()
    }

    fn act(&mut self, act: Act) {
        let (pose, acts) = (None, &[act]);
        self.input(Input::Act(Intent { pose, acts }));
    }

    /// Lets time pass without a tick.
    fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(due) = self.session.deadline().filter(|&due| due <= end) {
            self.now = self.now.max(due);
            self.input(Input::Timeout);
        }
        self.now = end;
    }

    fn packets(&mut self) -> Vec<Serverbound> {
        self.sent.drain(..).map(|(packet, _)| packet).collect()
    }

    fn events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    fn forget(&mut self) {
        self.sent.clear();
        self.events.clear();
        self.counted.clear();
    }

    fn total(&mut self, name: &str) -> u64 {
        let wanted = self.catalog.counter(name);
        let counted = self
            .counted
            .iter()
            .filter(|(counter, _)| *counter == wanted);
        counted.map(|(_, amount)| amount).sum()
    }
}
