//! `tickswarm serve minecraft`.

use std::sync::Arc;

use clap::Args;

use super::{Exit, Game, Stop, start_web};
use crate::model::Carrier;
use crate::practice::minecraft::{Figures, Minecraft, Settings};
use crate::practice::web::{Response, Scheme};
use crate::profile::Time;

const DEFAULT_PORT: u16 = 25565;

#[derive(Args)]
pub struct Arguments {
    /// Ask for no encryption, as a server in offline mode does
    #[arg(long)]
    no_encryption: bool,
    /// Refuse players past this many
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_players)]
    max_players: usize,
    /// The most chunks that a player is sent in each direction
    #[arg(long, value_name = "CHUNKS", default_value_t = Settings::default().view_distance)]
    #[arg(value_parser = clap::value_parser!(u8).range(2..=32))]
    view_distance: u8,
    /// Level ground in place of hills
    #[arg(long)]
    flat: bool,
    /// Give players the ability to fly
    #[arg(long)]
    fly: bool,
    /// Add a login, a compass menu, a merchant, fights and building
    #[arg(long)]
    plugins: bool,
    /// Ticks a second, while the work fits
    #[arg(long, value_name = "N", default_value_t = Settings::default().ticks_per_second)]
    #[arg(value_parser = tick_rate)]
    tps: f64,
    /// The time that each tick takes, such as 15ms
    #[arg(long, value_name = "TIME")]
    tick_cost: Option<Time>,
    /// What each player adds to that time, such as 0.2ms
    #[arg(long, value_name = "TIME")]
    player_cost: Option<Time>,
    /// Serve figures for Prometheus at /metrics on this port; 0 picks a free one
    #[arg(long, value_name = "N")]
    metrics_port: Option<u16>,
    #[command(flatten)]
    game: Game,
}

fn tick_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim().parse().ok();
    (rate.filter(|rate| (0.1..=1000.0).contains(rate))).ok_or("give a number from 0.1 to 1000")
}

/// Returns the page's URL.
fn publish(figures: Arc<Figures>, port: u16) -> Result<String, Stop> {
    let host = start_web(port, Scheme::Http, move |request| match &*request.path {
        "/metrics" => Response::new(200, figures.page())
            .with_header("content-type", "text/plain; version=0.0.4"),
        _ => Response::new(404, "the figures are at /metrics"),
    })?;
    Ok(format!("{}/metrics", host.url()))
}

pub fn execute(arguments: Arguments) -> Result<Exit, Stop> {
    let host = arguments.game.bind(Carrier::Stream, DEFAULT_PORT)?;
    let server = Minecraft::new(Settings {
        encrypted: !arguments.no_encryption,
        ticks_per_second: arguments.tps,
        tick_cost: arguments.tick_cost.unwrap_or_default().0,
        player_cost: arguments.player_cost.unwrap_or_default().0,
        max_players: arguments.max_players,
        view_distance: arguments.view_distance,
        flat: arguments.flat,
        may_fly: arguments.fly,
        has_plugins: arguments.plugins,
    });
    let page = (arguments.metrics_port).map(|port| publish(server.figures(), port));
    let page = page.transpose()?;
    let tick = (
        "server.figures.tick_ms",
        "minecraft_tick_work_seconds * 1000",
    );
    let set = page
        .iter()
        .flat_map(|url| [("server.url", url.as_str()), tick]);
    arguments.game.run(host, server, &Vec::from_iter(set))
}
