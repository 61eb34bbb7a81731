//! `tickswarm serve kcp`.

use std::time::Instant;

use clap::Args;

use super::{Exit, Game, Stop, start_web};
use crate::model::{Carrier, Moment};
use crate::practice::kcp::{Kcp, Portal, Settings};
use crate::practice::web::Scheme;
use crate::profile::Time;
use crate::protocol::described::protocols::kcp::DEFAULT_PORT;
use crate::protocol::described::transport::kcp::arq::Mode;

#[derive(Args)]
pub struct Arguments {
    /// The port of the web server; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    web_port: u16,
    /// KCP's mode on the server's side
    #[arg(long, default_value = "fast", value_parser = ["fast", "normal"])]
    mode: String,
    /// Take logins with no key exchange, for a profile with kcp.channel = "none"
    #[arg(long)]
    no_encryption: bool,
    /// Refuse any other password, and bots that skip the web login
    #[arg(long, value_name = "TEXT")]
    password: Option<String>,
    /// How long a token is good for
    #[arg(
        long,
        value_name = "TIME",
        default_value = "1h",
        help_heading = "Faults"
    )]
    token_lifetime: Time,
    /// Answer this account's login with a ban; may be given several times
    #[arg(long, value_name = "NAME", help_heading = "Faults")]
    ban: Vec<String>,
    /// Close for maintenance, this long after the first player joins
    #[arg(long, value_name = "TIME", help_heading = "Faults")]
    close_at: Option<Time>,
    #[command(flatten)]
    game: Game,
}

pub fn execute(arguments: Arguments) -> Result<Exit, Stop> {
    let host = arguments.game.bind(Carrier::Datagrams, DEFAULT_PORT)?;
    let mut portal = Portal::new(host.port());
    portal.password = arguments.password;
    portal.token_lifetime = arguments.token_lifetime.0;
    let server = Kcp::new(Settings {
        portal: portal.clone(),
        mode: if arguments.mode == "fast" {
            Mode::Fast
        } else {
            Mode::Normal
        },
        encrypted: !arguments.no_encryption,
        banned: arguments.ban,
        close_at: arguments.close_at.map(|time| time.0),
    });
    // The game's own clock starts with `run`, a few milliseconds later.
    let start = Instant::now();
    let web = start_web(arguments.web_port, Scheme::Https, move |request| {
        portal.respond(Moment::START + start.elapsed(), &request)
    })?;
    let (list, login) = (web.url() + "/servers", web.url() + "/login");
    let mut set = vec![
        ("kcp.server_list.url", list.as_str()),
        ("kcp.auth.url", login.as_str()),
        ("kcp.authority", web.certificate().unwrap_or_default()),
    ];
    set.extend(arguments.no_encryption.then_some(("kcp.channel", "none")));
    arguments.game.run(host, server, &set)
}
