//! `tickswarm serve session`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use clap::Args;

use super::{Exit, Listening, Stop, cannot_listen, terminal};
use crate::practice::session::Sessions;
use crate::practice::web::{Scheme, WebHost};

const DEFAULT_PORT: u16 = 25585;

#[derive(Args)]
pub struct Arguments {
    /// The address to listen on, for a game server on another machine
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    #[command(flatten)]
    listening: Listening,
}

pub fn execute(Arguments { bind, listening }: Arguments) -> Result<Exit, Stop> {
    let port = listening.port.unwrap_or(DEFAULT_PORT);
    let sessions = Sessions::default();
    let answer = move |request| sessions.answer(&request);
    let host = WebHost::start(SocketAddr::new(bind, port), Scheme::Http, answer);
    let host = host.map_err(|error| match error.kind() {
        std::io::ErrorKind::AddrNotAvailable => {
            Exit::BadInput.because(format_args!("--bind {bind} is no address of this machine"))
        }
        _ => cannot_listen(port, &error),
    })?;
    if !bind.is_loopback() {
        terminal::note(
            "warning: whoever reaches this port can log in under any name to a game server that \
             trusts it. Keep both on a private network.",
        );
    }
    // "Every address" is not one that a client can be given.
    let url = if bind.is_unspecified() {
        format!("http://localhost:{}", host.port())
    } else {
        host.url()
    };
    listening.announce(host.port(), &[("minecraft.session_server", &url)]);
    loop {
        std::thread::park();
    }
}
