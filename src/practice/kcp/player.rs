//! One client of the practice server: its key exchange, its login, and the answers to its messages.

use std::time::Duration;

use prost::Message;

use super::World;
use super::connection::Connection;
use super::messages::{
    ActionReply, Line, LoginReply, LoginRequest, LoginResult, Ping, Position, command,
};
use crate::model::{Failure, Moment};
use crate::practice::{Peer, Replies, Reply};
use crate::protocol::described::cipher::noise::{self, Handshake, Progress};
use crate::protocol::described::framing::header::layout::{Head, NOTICE, REPLY, REQUEST};
use crate::protocol::described::protocols::kcp::built_in::PRACTICE_PRIVATE_KEY;

const PING_INTERVAL: Duration = Duration::from_secs(5);
/// UDP tells of no departure, so a client that has been silent for this long is forgotten.
const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_REQUESTS_A_TICK: usize = 1024;
const SPAWN_HEIGHT: f32 = 64.0;

pub struct Player {
    pub conv: u32,
    peer: Peer,
    connection: Connection,
    pub is_in: bool,
    last_heard: Moment,
    next_ping: Moment,
    /// What waits for the next tick, and when that is.
    pending: Vec<(Head, Vec<u8>)>,
    next_tick: Moment,
    /// The earliest of this player's entries among the server's timers.
    pub timer: Moment,
}

fn gone(why: &'static str) -> Failure {
    Failure::new("closed", why)
}

impl Player {
    pub fn new(now: Moment, peer: Peer, conv: u32, world: &World) -> Self {
        Self {
            conv,
            peer,
            connection: Connection::new(now, conv, world.tuning),
            is_in: false,
            last_heard: now,
            next_ping: Moment::NEVER,
            pending: Vec::new(),
            next_tick: Moment::NEVER,
            timer: Moment::NEVER,
        }
    }

    pub fn deadline(&self) -> Moment {
        let flush = self.connection.arq.deadline().unwrap_or(Moment::NEVER);
        flush
            .min(self.next_ping)
            .min(self.next_tick)
            .min(self.last_heard + TIMEOUT)
    }

    pub fn send(
        &mut self,
        world: &World,
        (kind, rpc): (u32, u32),
        command: u32,
        payload: &[u8],
    ) -> Result<(), Failure> {
        let head = Head {
            kind,
            rpc,
            command,
            sequence: 0,
        };
        let frame = self.connection.frame(&world.layout, head, payload)?;
        self.connection.arq.send(&frame, false)
    }

    pub fn flush(&mut self, now: Moment, replies: &mut Replies) -> Result<(), Failure> {
        let peer = self.peer;
        let flushed = self.connection.arq.flush(now, |segments| {
            replies.send(peer, |wire| wire.extend_from_slice(segments))
        });
        if flushed.link_is_dead {
            Err(gone("the link is dead"))
        } else {
            Ok(())
        }
    }

    /// An error means that the client is to be forgotten.
    pub fn receive(
        &mut self,
        now: Moment,
        datagram: &mut [u8],
        world: &mut World,
        replies: &mut Replies,
    ) -> Result<(), Failure> {
        if self.connection.arq.input(now, datagram).is_ok() {
            self.last_heard = now;
        }
        let sequence = self.connection.sequence;
        while let Some((head, payload)) = self.connection.receive(now, &world.layout)? {
            self.answer(now, head, &payload, world, replies)?;
        }
        if self.connection.sequence == sequence {
            Ok(())
        } else {
            self.flush(now, replies)
        }
    }

    fn answer(
        &mut self,
        now: Moment,
        head: Head,
        payload: &[u8],
        world: &mut World,
        replies: &mut Replies,
    ) -> Result<(), Failure> {
        let reply = (REPLY, head.rpc);
        let is_protected = self.connection.cipher.is_some();
        match head.command {
            command::STATUS_REQUEST => {
                self.send(world, reply, command::SERVER_STATUS_NOTICE, &world.status())
            }
            noise::DEFAULT_COMMAND if !is_protected => {
                let step = Handshake::await_client(&world.noise, PRACTICE_PRIVATE_KEY)?
                    .advance(payload)?;
                self.send(world, reply, head.command, &step.answer.unwrap_or_default())?;
                if let Progress::Done(cipher) = step.progress {
                    self.connection.cipher = Some(cipher);
                }
                Ok(())
            }
            command::LOGIN_REQUEST if is_protected == world.settings.encrypted && !self.is_in => {
                let request = LoginRequest::decode(payload).map_err(|_| gone("no login"))?;
                self.log_in(now, reply, &request, world, replies)
            }
            _ if !self.is_in => Err(gone("a message before the login")),
            command::GOODBYE => Err(gone("goodbye")),
            command::PING => self.send(world, reply, command::PONG, payload),
            command::HELLO_WORLD => self.send(world, reply, head.command, payload),
            command::ACTION_REQUEST | command::CHAT | command::MATCH_REQUEST => {
                self.pending.push((head, payload.to_vec()));
                self.next_tick = self.next_tick.min(World::tick_after(now));
                if self.pending.len() > MOST_REQUESTS_A_TICK {
                    Err(gone("a flood"))
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }

    fn log_in(
        &mut self,
        now: Moment,
        reply: (u32, u32),
        request: &LoginRequest,
        world: &mut World,
        replies: &mut Replies,
    ) -> Result<(), Failure> {
        if world.settings.banned.contains(&request.name) {
            let notice = Line {
                text: "this account is banned".to_owned(),
            };
            return self.send(
                world,
                (NOTICE, 0),
                command::GAME_BAN_NOTICE,
                &notice.encode_to_vec(),
            );
        }
        let result = world
            .settings
            .portal
            .check(now, &request.name, &request.token);
        if result == LoginResult::Approved {
            self.is_in = true;
            self.next_ping = now + PING_INTERVAL;
            world.admit(now);
            replies.push(Reply::Joined);
        }
        let spawn = Some(Position {
            x: 0.5,
            y: SPAWN_HEIGHT,
            z: 0.5,
        });
        let answer = LoginReply {
            result: result as i32,
            player: self.peer + 1,
            spawn,
        };
        self.send(world, reply, command::LOGIN_REPLY, &answer.encode_to_vec())
    }

    pub fn wake(
        &mut self,
        now: Moment,
        world: &World,
        replies: &mut Replies,
    ) -> Result<(), Failure> {
        if self.last_heard + TIMEOUT <= now {
            return Err(gone("silence"));
        }
        if self.next_tick <= now {
            self.next_tick = Moment::NEVER;
            for (head, payload) in std::mem::take(&mut self.pending) {
                self.carry_out(now, head, &payload, world)?;
            }
        }
        if self.next_ping <= now {
            self.next_ping = now + PING_INTERVAL;
            let (ping, rpc) = (
                Ping {
                    time_ms: now.as_millis(),
                },
                self.connection.sequence.wrapping_add(1),
            );
            self.send(world, (REQUEST, rpc), command::PING, &ping.encode_to_vec())?;
        }
        self.flush(now, replies)
    }

    fn carry_out(
        &mut self,
        now: Moment,
        request: Head,
        payload: &[u8],
        world: &World,
    ) -> Result<(), Failure> {
        match request.command {
            command::ACTION_REQUEST => {
                let answer = ActionReply {
                    done: true,
                    tick: World::tick(now),
                };
                self.send(
                    world,
                    (REPLY, request.rpc),
                    command::ACTION_REPLY,
                    &answer.encode_to_vec(),
                )
            }
            command::MATCH_REQUEST => {
                let notice = Line {
                    text: format!("127.0.0.1:{}", world.settings.portal.game_port),
                };
                self.send(
                    world,
                    (NOTICE, 0),
                    command::MATCH_NOTICE,
                    &notice.encode_to_vec(),
                )
            }
            _ => self.send(world, (NOTICE, 0), request.command, payload),
        }
    }
}
