//! Drives the server on a virtual clock, with clients that speak just enough of the protocol.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::protocol::minecraft::ids::{Ids, Release};
use crate::protocol::minecraft::wire::Fields;

struct Heard {
    millis: u64,
    packet: Clientbound,
    body: Vec<u8>,
}

struct Client {
    codec: Codec,
    state: State,
    heard: Vec<Heard>,
    is_closed: bool,
}

struct Table {
    server: Minecraft,
    now: Moment,
    clients: Vec<Client>,
    ids: (Ids<Clientbound>, Ids<Serverbound>),
}

impl Table {
    fn new(settings: Settings) -> Self {
        let release = Release::named(packets::RELEASE).unwrap();
        Self {
            server: Minecraft::new(Settings {
                encrypted: false,
                ..settings
            }),
            now: Moment::START,
            clients: Vec::new(),
            ids: (Ids::new(release), Ids::new(release)),
        }
    }

    fn feed(&mut self, event: Event<'_>) {
        let mut replies = Replies::default();
        self.server.handle(self.now, event, &mut replies);
        let mut wire = &mut replies.wire[..];
        for reply in replies.replies {
            match reply {
                Reply::Send(peer, length) => self.hear(peer, wire.split_off_mut(..length).unwrap()),
                Reply::Close(peer) => self.clients[peer as usize].is_closed = true,
                Reply::Work(_) | Reply::Joined => {}
            }
        }
    }

    fn hear(&mut self, peer: Peer, bytes: &mut [u8]) {
        let (client, mut incoming) = (&mut self.clients[peer as usize], Incoming::new(bytes));
        while let Some((id, mut fields)) = client.codec.read(&mut incoming, |_, _| true).unwrap() {
            let packet = self.ids.0.packet(client.state, id).unwrap();
            client.heard.push(Heard {
                millis: self.now.as_millis(),
                packet,
                body: fields.0.to_vec(),
            });
            match packet {
                Clientbound::Compress => client.codec.compress_from(fields.varint().unwrap()),
                Clientbound::Success => client.state = State::Configuration,
                _ => {}
            }
        }
    }

    fn send(&mut self, peer: Peer, state: State, packet: Serverbound, body: &[u8]) {
        let (id, mut wire) = (self.ids.1.id(state, packet).unwrap(), Vec::new());
        (self.clients[peer as usize].codec).write(&mut wire, id, |out| _ = out.raw(body));
        self.feed(Event::Received(peer, &mut wire));
    }

    fn connect(&mut self) -> Peer {
        let peer = self.clients.len() as Peer;
        self.clients.push(Client {
            codec: Codec::default(),
            state: State::Login,
            heard: Vec::new(),
            is_closed: false,
        });
        self.feed(Event::Opened(peer));
        peer
    }

    fn join(&mut self, view_distance: u8) -> Peer {
        let peer = self.connect();
        let settings = [0, view_distance];
        for (state, packet, body) in [
            (
                State::Handshaking,
                Serverbound::SetProtocol,
                &b"\xff\x05\0\0\0\x02"[..],
            ),
            (State::Login, Serverbound::LoginStart, b"\x01a"),
            (State::Login, Serverbound::LoginAcknowledged, b""),
            (State::Configuration, Serverbound::Settings, &settings),
            (State::Configuration, Serverbound::SelectKnownPacks, b"\0"),
            (State::Configuration, Serverbound::FinishConfiguration, b""),
        ] {
            self.send(peer, state, packet, body);
        }
        self.clients[peer as usize].state = State::Play;
        peer
    }

    fn wait_until(&mut self, millis: u64) {
        let end = Moment::from_millis(millis);
        while let Some(due) = self.server.deadline().filter(|&due| due <= end) {
            self.now = self.now.max(due);
            self.feed(Event::Timeout);
        }
        self.now = end;
    }

    fn all(&self, peer: Peer, packet: Clientbound) -> impl Iterator<Item = &Heard> {
        let heard = self.clients[peer as usize].heard.iter();
        heard.filter(move |heard| heard.packet == packet)
    }

    fn times(&self, peer: Peer, packet: Clientbound) -> Vec<u64> {
        self.all(peer, packet).map(|heard| heard.millis).collect()
    }
}

#[test]
fn a_ping_is_answered_at_once_and_statistics_when_the_next_tick_ends() {
    let mut table = Table::new(Settings {
        tick_cost: Duration::from_millis(15),
        ..Settings::default()
    });
    let peer = table.join(2);
    table.wait_until(105);
    table.send(peer, State::Play, Serverbound::PingRequest, &[0; 8]);
    table.send(peer, State::Play, Serverbound::ClientCommand, &[1]);
    table.wait_until(1000);
    assert_eq!(table.times(peer, Clientbound::PingResponse), [105]);
    assert_eq!(table.times(peer, Clientbound::Statistics), [165]);
}

#[test]
fn ticks_keep_their_rate_until_the_costs_fill_them() {
    for (ticks_per_second, players, work, period) in [
        (20.0, 1, 20, 50),
        (20.0, 4, 50, 50),
        (20.0, 6, 70, 70),
        (10.0, 6, 70, 100),
    ] {
        let mut table = Table::new(Settings {
            ticks_per_second,
            tick_cost: Duration::from_millis(10),
            player_cost: Duration::from_millis(10),
            ..Settings::default()
        });
        (0..players).for_each(|_| _ = table.join(2));
        table.wait_until(39 * period + work);
        let expected = [19, 39].map(|ticks| ticks * period + work);
        assert_eq!(table.times(0, Clientbound::UpdateTime), expected);
        let (page, seconds) = (table.server.figures().page(), (40 * work) as f64 / 1e3);
        assert!(
            page.contains(&format!("work_seconds_sum {seconds}\n")),
            "{page}"
        );
        assert!(page.contains("work_seconds_count 40\n"), "{page}");
        assert!(page.contains(&format!("\nminecraft_players_online {players}\n")));
    }
}

#[test]
fn a_full_server_refuses_until_somebody_leaves() {
    let mut table = Table::new(Settings {
        max_players: 2,
        ..Settings::default()
    });
    let first_three = [2; 3].map(|distance| table.join(distance));
    table.feed(Event::Closed(first_three[0]));
    table.join(2);
    table.wait_until(100);
    let entered = [1, 2, 3].map(|peer| table.times(peer, Clientbound::Login).len());
    assert_eq!(entered, [1, 0, 1]);
    let refusal = table.all(2, Clientbound::Disconnect).next().unwrap();
    assert!(Fields(&refusal.body).string().unwrap().contains("full"));
}

#[test]
fn chunks_follow_the_player_within_the_shorter_view_distance() {
    let mut table = Table::new(Settings {
        flat: true,
        ..Settings::default()
    });
    let [near, far] = [3, 32].map(|distance| table.join(distance));
    table.wait_until(200);
    let count = |table: &Table, peer, packet| table.all(peer, packet).count();
    assert_eq!(count(&table, near, Clientbound::MapChunk), 49);
    assert_eq!(count(&table, far, Clientbound::MapChunk), 441);

    let placed = table.all(near, Clientbound::Position).next().unwrap();
    let mut place = Fields(&placed.body).point().unwrap();
    table.send(near, State::Play, Serverbound::TeleportConfirm, &[1]);
    for _ in 0..2 {
        place.x += 8.0;
        table.send(
            near,
            State::Play,
            Serverbound::Position,
            Vec::new().point(place).bool(true),
        );
    }
    table.wait_until(300);
    assert_eq!(count(&table, near, Clientbound::MapChunk), 56);
    assert_eq!(count(&table, near, Clientbound::UnloadChunk), 7);
    assert_eq!(count(&table, far, Clientbound::EntityTeleport), 1);
}

#[test]
fn in_a_storm_of_joins_everyone_gets_ground_at_once() {
    let mut table = Table::new(Settings::default());
    let peers = [10; 40].map(|distance| table.join(distance));
    table.wait_until(0);
    let chunks = peers.map(|peer| table.all(peer, Clientbound::MapChunk).count());
    assert!(chunks.iter().all(|&count| count >= 9) && chunks.iter().sum::<usize>() < 1500);
    let seen = peers.map(|peer| table.all(peer, Clientbound::SpawnEntity).count());
    assert_eq!((seen[0], seen[31], seen[32]), (15, 15, 7));
}

#[test]
fn silence_ends_a_connection() {
    let mut table = Table::new(Settings::default());
    let (silent, answering, stranger) = (table.join(2), table.join(2), table.connect());
    table.wait_until(29_999);
    let token = table
        .all(answering, Clientbound::KeepAlive)
        .next()
        .unwrap()
        .body
        .clone();
    table.send(answering, State::Play, Serverbound::KeepAlive, &token);
    assert!(table.clients.iter().all(|client| !client.is_closed));
    table.wait_until(31_000);
    let closed = [silent, answering, stranger].map(|peer| table.clients[peer as usize].is_closed);
    assert_eq!(closed, [true, false, true]);
}

#[test]
fn random_packets_cause_no_panic() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut table = Table::new(Settings {
        view_distance: 2,
        ..Settings::default()
    });
    for round in 0..300 {
        let peer = if round % 2 == 0 {
            table.connect()
        } else {
            table.join(2)
        };
        if round % 2 == 1 {
            table.wait_until(round * 25);
            table.send(peer, State::Play, Serverbound::TeleportConfirm, &[1]);
        }
        for _ in 0..30 {
            let (id, length) = (random.random_range(0..36), random.random_range(0..60));
            let (body, mut wire): (Vec<u8>, _) =
                ((0..length).map(|_| random.random()).collect(), Vec::new());
            (table.clients[peer as usize].codec).write(&mut wire, id, |out| _ = out.raw(&body));
            table.feed(Event::Received(peer, &mut wire));
        }
    }
    let closed = table
        .clients
        .iter()
        .filter(|client| client.is_closed)
        .count();
    assert!(closed > 200, "{closed}");
}
