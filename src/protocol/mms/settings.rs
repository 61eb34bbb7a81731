//! The `[mms]` table of a profile, and what it foretells of a run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FLOOD_LIMIT_BYTES, FRAMES_A_SECOND, VERSION};
use crate::profile::{Node, Problem, Time, check_range};
use crate::protocol::Demands;

/// The real server's round is 5,000 sleeps of a millisecond, which takes a little over 5 s.
const LIST_ROUND_SECONDS: f64 = 5.5;
/// The handshake and the login, which count towards the first round.
const LOGIN_BYTES: f64 = 450.0;
/// Typical lengths before Base64.
const DIRECTION_BYTES: f64 = 31.0;
const POSITION_BYTES: f64 = 40.0;
const EMPTY_CHAT_BYTES: f64 = 6.0;
/// Chat lines that a bot keeps while others are still joining.
pub const MOST_HELD_CHATS: usize = 4;

/// MikuMikuSpace.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "MmsSettings")]
pub struct Settings {
    /// The version text that the server signs and its web side names.
    pub version: String,
    /// Creates each bot's account, or logs in where it already exists.
    pub register: bool,
    /// Frames between two `DIR` messages while moving, at 60 frames a second.
    pub direction_frames: u32,
    /// Frames between two `POS` messages. Each `action` probe is one more.
    pub position_frames: u32,
    /// The least time between two frames of one bot, since the server takes one from each read.
    pub frame_gap: Time,
    /// The bytes that the server's flood guard allows between two sync lists; 0 if it has none.
    pub flood_limit: u32,
    /// Keeps chat and handshakes apart, since together they crash the published server.
    // Stored runs from before this key lack it, and are to compare with those that leave it alone.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub hold_chat: bool,
    /// The web server, such as `https://10.0.0.5`. Without it, no version check and no downloads.
    pub web_url: Option<String>,
    /// The PEM certificate, or its file, of a private authority that signed the web server's.
    pub authority: Option<String>,
    /// How long a model's download may take before it counts as lost.
    pub download_timeout: Time,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION.to_owned(),
            register: false,
            direction_frames: 30,
            position_frames: 300,
            frame_gap: Time::millis(5),
            flood_limit: FLOOD_LIMIT_BYTES,
            hold_chat: true,
            web_url: None,
            authority: None,
            download_timeout: Time::seconds(60),
        }
    }
}

impl Settings {
    pub fn read(table: &Node, demands: &Demands<'_>) -> Result<Self, Problem> {
        let mut settings: Self = table.read()?;
        let hour = 3600 * FRAMES_A_SECOND as u32;
        check_range(
            table,
            "direction_frames",
            settings.direction_frames,
            1..=hour,
        )?;
        check_range(table, "position_frames", settings.position_frames, 1..=hour)?;
        let gaps = Time::default()..=Time::seconds(1);
        check_range(table, "frame_gap", settings.frame_gap, gaps)?;
        let timeouts = Time::millis(10)..=Time::seconds(3600);
        check_range(
            table,
            "download_timeout",
            settings.download_timeout,
            timeouts,
        )?;
        let written = settings.web_url.take().filter(|url| !url.trim().is_empty());
        let url = written.map(|url| web_url(&table.at("web_url"), &url));
        settings.web_url = url.transpose()?;
        let frames: f64 = settings.rates(demands).iter().sum();
        if frames * settings.frame_gap.0.as_secs_f64() > 0.9 {
            return Err(table.at("frame_gap").problem(format!(
                "a bot would send {frames:.0} frames a second, too many to keep {} apart; \
                 shorten the gap, or send less",
                settings.frame_gap
            )));
        }
        Ok(settings)
    }

    /// The server reads the key's long frame in two parts, so more can go wrong after it.
    pub fn pause_after_key(&self) -> Duration {
        self.frame_gap.0 * 4
    }

    /// A moving bot's `DIR`, `POS` and `RES` messages a second.
    fn rates(&self, demands: &Demands<'_>) -> [f64; 3] {
        let rate = |frames| (FRAMES_A_SECOND / f64::from(frames)).min(demands.ticks_per_second);
        [
            rate(self.direction_frames),
            rate(self.position_frames) + demands.probes_per_second,
            demands.chats_per_second,
        ]
    }

    pub fn warnings(&self, demands: &Demands<'_>) -> Vec<String> {
        let mut warnings = Vec::new();
        let [directions, positions, chats] = self.rates(demands);
        let a_second = directions * DIRECTION_BYTES
            + positions * POSITION_BYTES
            + chats * EMPTY_CHAT_BYTES
            + demands.chat_bytes_per_second;
        let (bytes, limit) = (
            a_second * LIST_ROUND_SECONDS + LOGIN_BYTES,
            self.flood_limit,
        );
        if limit > 0 && bytes > f64::from(limit) {
            warnings.push(format!(
                "a moving bot sends about {bytes:.0} bytes between two sync lists, and the server's \
                 flood guard allows {limit}. {FLOOD_REMEDY}"
            ));
        }
        let frames = self.direction_frames.min(self.position_frames);
        let wanted = FRAMES_A_SECOND / f64::from(frames);
        if wanted > demands.ticks_per_second {
            warnings.push(format!(
                "a message every {frames} frames is {wanted:.1} a second, but bots send at most one \
                 of a kind on each tick; raise movement.tick_rate to {}",
                wanted.ceil()
            ));
        }
        let ramp = demands.full_load_at.since_start();
        if self.hold_chat && chats * ramp.as_secs_f64() > MOST_HELD_CHATS as f64 {
            warnings.push(format!(
                "no chat is sent until all bots are in, after {}, nor while one rejoins, because \
                 chat during a handshake crashes the published server; set mms.hold_chat = false if \
                 yours is fixed",
                Time(ramp)
            ));
        }
        warnings
    }
}

pub const FLOOD_REMEDY: &str = "Raise mms.direction_frames and mms.position_frames, or send fewer \
    probes and chat lines. If your server allows more, say so in mms.flood_limit.";

/// The URL without its last slash. It is not quoted in a problem, since it may hold a password.
fn web_url(node: &Node, written: &str) -> Result<String, Problem> {
    let url = url::Url::parse(written.trim()).ok().filter(|url| {
        let extras = [url.query(), url.fragment(), url.password()];
        matches!(url.scheme(), "http" | "https") && extras == [None; 3] && url.username().is_empty()
    });
    let rule = "write it as https://HOST or https://HOST:PORT, with no user name and no query";
    let url = url.ok_or_else(|| node.problem(rule))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}
