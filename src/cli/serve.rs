//! `tickswarm serve`: the practice servers, one subcommand each.

mod kcp;
mod minecraft;
mod mms;
mod session;

use std::io;
use std::net::Ipv4Addr;

use clap::{Args, Subcommand};
use serde_json::{Map, json};

use super::{Exit, Stop, terminal};
use crate::model::Carrier;
use crate::practice::rooms::{Rooms, Wire};
use crate::practice::web::{Request, Response, Scheme, WebHost};
use crate::practice::{Faults, Faulty, Host, Service};
use crate::profile::{Share, Time};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    server: Server,
}

pub fn has_server_for(protocol: &str) -> bool {
    Server::has_subcommand(protocol)
}

#[derive(Subcommand)]
enum Server {
    /// A Minecraft 1.21.1 server with hills and a tick loop of known cost
    Minecraft(minecraft::Arguments),
    /// A MikuMikuSpace server with its web side and its three defences
    Mms(mms::Arguments),
    /// A Minecraft session server that accepts any bot, for a staging server in online mode
    Session(session::Arguments),
    /// A game on KCP with a key exchange, and its HTTPS server list and login
    Kcp(kcp::Arguments),
    /// Rooms of ten players, in JSON over WebSocket
    Websocket(Game),
    /// The same rooms, in lines of JSON over TCP
    Tcp(Game),
    /// The same rooms, in datagrams of JSON
    Udp(Game),
}

pub fn execute(arguments: Arguments) -> Result<Exit, Stop> {
    match arguments.server {
        Server::Minecraft(arguments) => minecraft::execute(arguments),
        Server::Mms(arguments) => mms::execute(&arguments),
        Server::Session(arguments) => session::execute(arguments),
        Server::Kcp(arguments) => kcp::execute(arguments),
        Server::Websocket(game) => game.serve_rooms(Wire::WebSocket),
        Server::Tcp(game) => game.serve_rooms(Wire::Lines),
        Server::Udp(game) => game.serve_rooms(Wire::Datagrams),
    }
}

/// The flags of every server.
#[derive(Args)]
struct Listening {
    /// The port to listen on; 0 picks a free one [default: the protocol's own]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Stop when standard input closes, so that the server cannot outlive what started it
    #[arg(long)]
    until_stdin_closes: bool,
}

impl Listening {
    /// Tells whoever started the server its port, and the profile keys that a run against it needs.
    fn announce(&self, port: u16, set: &[(&str, &str)]) {
        let set: Map<_, _> = (set.iter())
            .map(|&(key, value)| (key.to_owned(), value.into()))
            .collect();
        terminal::print(json!({ "port": port, "set": set }));
        if self.until_stdin_closes {
            std::thread::spawn(|| {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                std::process::exit(0);
            });
        }
    }
}

/// The flags of every game server.
#[derive(Args)]
struct Game {
    #[command(flatten)]
    listening: Listening,
    /// Hold back everything that the game server sends for this long
    #[arg(long, value_name = "TIME", help_heading = "Faults")]
    delay: Option<Time>,
    /// Freeze once, this long after the first player joins
    #[arg(long, value_name = "TIME", requires = "stall", help_heading = "Faults")]
    stall_at: Option<Time>,
    /// How long that freeze lasts
    #[arg(
        long,
        value_name = "TIME",
        requires = "stall_at",
        help_heading = "Faults"
    )]
    stall: Option<Time>,
    /// Drop this share of datagrams in each direction, such as 2% (UDP only)
    #[arg(long, value_name = "SHARE", help_heading = "Faults")]
    loss: Option<Share>,
}

impl Game {
    fn bind(&self, carrier: Carrier, default_port: u16) -> Result<Host, Stop> {
        if carrier == Carrier::Stream && self.loss.is_some() {
            let message = "--loss drops datagrams, and this server speaks TCP; try --delay";
            return Err(Exit::BadInput.because(message));
        }
        let port = self.listening.port.unwrap_or(default_port);
        Host::bind(carrier, port).map_err(|error| cannot_listen(port, &error))
    }

    fn serve_rooms(&self, wire: Wire) -> Result<Exit, Stop> {
        const PORT: u16 = 7777;
        let carrier = if wire == Wire::Datagrams {
            Carrier::Datagrams
        } else {
            Carrier::Stream
        };
        self.run(self.bind(carrier, PORT)?, Rooms::new(wire), &[])
    }

    /// Announces the server, then serves with the faults asked for until the process ends.
    fn run(&self, host: Host, service: impl Service, set: &[(&str, &str)]) -> Result<Exit, Stop> {
        let faults = Faults {
            delay: self.delay.unwrap_or_default().0,
            stall: (self.stall_at.zip(self.stall)).map(|(at, length)| (at.0, length.0)),
            loss: self.loss.unwrap_or_default().0,
            seed: 0,
        };
        self.listening.announce(host.port(), set);
        let Err(error) = host.run(Faulty::new(service, faults));
        Err(Exit::Failed.because(format_args!("the server stopped: {error}")))
    }
}

/// A game server's web side, on loopback.
fn start_web(
    port: u16,
    scheme: Scheme,
    handler: impl Fn(Request) -> Response + Send + Sync + 'static,
) -> Result<WebHost, Stop> {
    let address = (Ipv4Addr::LOCALHOST, port).into();
    WebHost::start(address, scheme, handler).map_err(|error| cannot_listen(port, &error))
}

fn cannot_listen(port: u16, error: &io::Error) -> Stop {
    Exit::BadInput.because(format_args!(
        "cannot listen on port {port}: {error}; choose another port, or 0 for any free one"
    ))
}
