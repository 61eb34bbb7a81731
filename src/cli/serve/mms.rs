//! `tickswarm serve mms`: the game server and its web side.

use std::num::NonZeroUsize;
use std::sync::Arc;

use clap::Args;

use super::{Exit, Game, Stop, start_web};
use crate::model::Carrier;
use crate::practice::mms::{Kind, MmsServer, Options, ServerKey, Site};
use crate::practice::web::Scheme;
use crate::protocol::mms::ENTRY;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    game: Game,
    /// The port of the HTTPS side; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    web_port: u16,
    /// Which description of the server to follow
    #[arg(long, value_enum, default_value_t = Kind::Source, ignore_case = true)]
    kind: Kind,
    /// Make a new RSA key for each connection, as the real server does, not one for all
    #[arg(long)]
    key_per_connection: bool,
    /// Let players send any amount
    #[arg(long)]
    no_flood_guard: bool,
    /// Players see the moves of only those in their room of this many
    #[arg(long, value_name = "N", default_value = "32")]
    room_size: NonZeroUsize,
    /// How many models the players wear between them; 0 means no downloads
    #[arg(long, value_name = "N", default_value_t = 2)]
    models: u32,
    /// Drop all but the first frame of each read, as the real server does
    #[arg(long, help_heading = "Faults")]
    one_frame_a_read: bool,
}

pub fn execute(arguments: &Arguments) -> Result<Exit, Stop> {
    let host = arguments.game.bind(Carrier::Stream, ENTRY.default_port)?;
    let site = Arc::<Site>::default();
    let pages = Arc::clone(&site);
    let web = start_web(arguments.web_port, Scheme::Https, move |request| {
        pages.answer(&request)
    })?;
    let key = || Arc::new(ServerKey::new(arguments.kind.key_bits()));
    let options = Options {
        kind: arguments.kind,
        key: (!arguments.key_per_connection).then(key),
        flood_guard: !arguments.no_flood_guard,
        one_frame_a_read: arguments.one_frame_a_read,
        room_size: arguments.room_size.get(),
        models: arguments.models,
    };
    let url = web.url();
    let mut set = vec![
        ("mms.register", "true"),
        ("mms.web_url", &url),
        ("mms.authority", web.certificate().unwrap_or_default()),
    ];
    if arguments.no_flood_guard {
        set.push(("mms.flood_limit", "0"));
    }
    arguments
        .game
        .run(host, MmsServer::new(options, site), &set)
}
