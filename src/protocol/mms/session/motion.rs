//! Turns a bot's ticks into the game's own cadence of directions, positions and animations.

use super::Message;
use crate::model::{Point, Pose, derive_seed};
use crate::protocol::mms::frame::Bytes;
use crate::protocol::mms::{Mms, Settings, text};

/// The game says twice that it has stopped.
const DIRECTIONS_ON_STOPPING: u8 = 2;

pub struct Motion {
    pub pose: Pose,
    pub runs: bool,
    /// Units and radians a frame, over the last tick.
    step: Point,
    turn: f64,
    directions: Cadence,
    positions: Cadence,
    stops_unsent: u8,
    animation: &'static str,
}

/// Counts frames, so that an interval need not be a whole number of ticks.
struct Cadence {
    frames: f64,
}

impl Cadence {
    /// Bots that joined together start at different points of the interval.
    fn new(interval: u32, seed: u64) -> Self {
        Self {
            frames: (seed % u64::from(interval)) as f64,
        }
    }

    fn is_due(&mut self, frames_a_tick: f64, interval: u32) -> bool {
        self.frames += frames_a_tick;
        let is_due = self.frames >= f64::from(interval);
        if is_due {
            self.frames = (self.frames - f64::from(interval)).min(f64::from(interval));
        }
        is_due
    }
}

impl Motion {
    pub fn new(settings: &Settings, seed: u64) -> Self {
        Self {
            pose: Pose::default(),
            runs: false,
            step: Point::default(),
            turn: 0.0,
            directions: Cadence::new(settings.direction_frames, derive_seed(seed, 0)),
            positions: Cadence::new(settings.position_frames, derive_seed(seed, 1)),
            stops_unsent: 0,
            animation: "walk_e",
        }
    }

    pub fn tick(&mut self, pose: &Pose, mms: &Mms, mut send: impl FnMut(Message)) {
        let (from, to, frames) = (self.pose.position, pose.position, mms.frames_a_tick);
        let [x, y, z] = [to.x - from.x, to.y - from.y, to.z - from.z].map(|way| way / frames);
        let degrees = (f64::from(self.pose.yaw - pose.yaw) + 180.0).rem_euclid(360.0) - 180.0;
        (self.step, self.turn) = (Point { x, y, z }, degrees.to_radians() / frames);
        self.pose = *pose;
        let walks = x != 0.0 || z != 0.0;
        if self
            .directions
            .is_due(frames, mms.settings.direction_frames)
        {
            if walks || y != 0.0 || self.turn != 0.0 {
                self.stops_unsent = DIRECTIONS_ON_STOPPING;
                send(Message::Direction);
            } else if self.stops_unsent > 0 {
                self.stops_unsent -= 1;
                send(Message::Direction);
            }
        }
        let animation = match (walks, self.runs, self.animation) {
            (true, false, _) => "walk_s",
            (true, true, _) => "run_s",
            (false, _, "run_s" | "run_e") => "run_e",
            (false, ..) => "walk_e",
        };
        if animation != std::mem::replace(&mut self.animation, animation) {
            send(Message::Animation(animation));
        }
        if self.positions.is_due(frames, mms.settings.position_frames) {
            send(Message::Position);
        }
    }

    pub fn direction(&self) -> Bytes {
        text::direction(self.step, self.turn)
    }
}
