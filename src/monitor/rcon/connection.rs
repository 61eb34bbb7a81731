//! An RCON connection. A packet is its length, an id and a type as little-endian 32-bit numbers,
//! then text and two zero bytes.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::model::{Failure, decode};

pub const TIMEOUT: &str = "rcon_timeout";
const LOG_IN: i32 = 3;
/// Also the type of the answer to a login.
const COMMAND: i32 = 2;
const REFUSED_ID: i32 = -1;
/// Servers cut a long answer into packets of about 4,096 characters, with no mark on the last.
const SHORTEST_CUT_PACKET: usize = 4000;
/// How long the rest of such an answer is waited for.
const REST_TIMEOUT: Duration = Duration::from_millis(100);
const MOST_ANSWER_BYTES: usize = 1 << 20;

pub struct Connection {
    stream: TcpStream,
    unread: Vec<u8>,
    last_id: i32,
    /// Whether the server has yet to react to the last command. No other may follow until it has,
    /// because vanilla hangs up on two packets that it reads together.
    is_waiting: bool,
}

fn failure(error: io::Error) -> Failure {
    match error.kind() {
        ErrorKind::TimedOut | ErrorKind::WouldBlock => {
            Failure::new(TIMEOUT, "RCON did not answer in time")
                .with_hint("Commands wait for the game loop, so the server may be overloaded.")
        }
        _ => Failure::new(
            "rcon_closed",
            format!("the RCON connection failed: {error}"),
        )
        .with_hint(
            "Check that RCON is on (enable-rcon in server.properties), and that this is its port.",
        ),
    }
}

fn time_until(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    (!left.is_zero())
        .then_some(left)
        .ok_or(ErrorKind::TimedOut.into())
}

impl Connection {
    pub fn open(
        addresses: &[SocketAddr],
        password: &str,
        deadline: Instant,
    ) -> Result<Self, Failure> {
        let mut stream = Err(ErrorKind::AddrNotAvailable.into());
        for address in addresses {
            stream = stream.or_else(|_| TcpStream::connect_timeout(address, time_until(deadline)?));
        }
        let mut connection = Self {
            stream: stream.map_err(failure)?,
            unread: Vec::new(),
            last_id: 0,
            is_waiting: false,
        };
        connection
            .send(LOG_IN, password, deadline)
            .map_err(failure)?;
        loop {
            // Cuberite hangs up on a wrong password before its refusal has left.
            let packet =
                connection
                    .receive(deadline)
                    .map_err(failure)
                    .map_err(|it| match it.kind {
                        TIMEOUT => it,
                        _ => it
                            .with_hint("Check server.rcon_password, and that this is RCON's port."),
                    });
            match packet? {
                (REFUSED_ID, ..) => {
                    let refusal = Failure::new("wrong_password", "RCON refused the password");
                    return Err(refusal
                        .with_hint("Check server.rcon_password.")
                        .without_retry());
                }
                (_, COMMAND, _) => return Ok(connection),
                // Source's servers send an empty packet first.
                _ => {}
            }
        }
    }

    pub fn ask(&mut self, command: &str, deadline: Instant) -> Result<String, Failure> {
        self.exchange(command, deadline).map_err(failure)
    }

    fn exchange(&mut self, command: &str, mut deadline: Instant) -> io::Result<String> {
        while self.is_waiting {
            self.is_waiting = self.receive(deadline)?.0 != self.last_id;
        }
        self.send(COMMAND, command, deadline)?;
        self.is_waiting = true;
        let mut answer = Vec::new();
        while answer.len() < MOST_ANSWER_BYTES {
            let text = match self.receive(deadline) {
                Ok((id, _, text)) if id == self.last_id => text,
                Ok(_) => continue,
                Err(_) if !answer.is_empty() => break,
                Err(error) => return Err(error),
            };
            self.is_waiting = false;
            answer.extend(&text);
            match text.len() {
                // Cuberite acknowledges a command with an empty packet, and answers later.
                0 => {}
                1..SHORTEST_CUT_PACKET => break,
                _ => deadline = deadline.min(Instant::now() + REST_TIMEOUT),
            }
        }
        Ok(decode(&answer).into_owned())
    }

    fn send(&mut self, kind: i32, text: &str, deadline: Instant) -> io::Result<()> {
        self.last_id = self.last_id % i32::MAX + 1;
        let head = [text.len() as i32 + 10, self.last_id, kind].map(i32::to_le_bytes);
        self.stream.set_write_timeout(Some(time_until(deadline)?))?;
        // In one write, since vanilla takes each read for a whole packet.
        self.stream
            .write_all(&[head.as_flattened(), text.as_bytes(), &[0, 0]].concat())
    }

    /// The next packet's id, type and text.
    fn receive(&mut self, deadline: Instant) -> io::Result<(i32, i32, Vec<u8>)> {
        loop {
            if let [length, id, kind, ..] = *self.unread.as_chunks().0 {
                let length = u32::from_le_bytes(length) as usize;
                if !(10..=MOST_ANSWER_BYTES).contains(&length) {
                    return Err(io::Error::other("what answers does not speak RCON"));
                }
                if self.unread.len() >= 4 + length {
                    let text = self.unread.drain(..4 + length).skip(12).take(length - 10);
                    return Ok((
                        i32::from_le_bytes(id),
                        i32::from_le_bytes(kind),
                        text.collect(),
                    ));
                }
            }
            let mut buffer = [0; 4096];
            self.stream.set_read_timeout(Some(time_until(deadline)?))?;
            match self.stream.read(&mut buffer) {
                Ok(0) => return Err(io::Error::other("the server closed it")),
                Ok(length) => self.unread.extend(&buffer[..length]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}
