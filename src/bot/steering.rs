//! The movement patterns: they choose a heading on each tick, and the walker does the rest.

use std::f64::consts::TAU;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Role;
use super::walker::Stride;
use super::wall_follower::WallFollower;
use crate::model::{Point, Steer};
use crate::profile::Pattern;

/// Well inside the least distance at which servers show players to each other.
const CROWD_RADIUS: f64 = 8.0;
/// A bot that is further than this from the crowd is in another place, and gathers there.
const CROWD_REACH: f64 = 128.0;
/// Spreads any number of explorers evenly over the compass.
const GOLDEN_ANGLE_DEGREES: f64 = 137.507_764;
const SPRINT_FACTOR: f64 = 1.3;
const SNEAK_FACTOR: f64 = 0.3;

pub struct Steering {
    pattern: Pattern,
    home: Point,
    /// Where a script sends the bot; it comes before the pattern.
    goal: Option<Point>,
    /// What a verb has the bot face, and how near it is to go. It comes before the goal.
    target: Option<Box<(Point, f64)>>,
    yaw: f32,
    /// How much longer the bot keeps its heading.
    seconds_left: f32,
    outwards_yaw: f32,
    wall_follower: WallFollower,
    random: Xoshiro256PlusPlus,
    sprinting: bool,
    sneaking: bool,
    pub may_fly: bool,
}

pub fn distance(from: Point, to: Point) -> f64 {
    ((to.x - from.x).powi(2) + (to.z - from.z).powi(2)).sqrt()
}

fn bearing(from: Point, to: Point) -> f32 {
    (from.x - to.x).atan2(to.z - from.z).to_degrees() as f32
}

impl Steering {
    pub fn new(pattern: Pattern, bot: u64, seed: u64) -> Self {
        let outwards_yaw = (bot as f64 * GOLDEN_ANGLE_DEGREES % 360.0) as f32;
        Self {
            pattern,
            home: Point::default(),
            goal: None,
            target: None,
            yaw: outwards_yaw,
            seconds_left: 0.0,
            outwards_yaw,
            wall_follower: WallFollower::default(),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            sprinting: false,
            sneaking: false,
            may_fly: false,
        }
    }

    /// Centres the pattern, or a new one, on this place.
    pub fn recentre(&mut self, role: &Role, here: Point, pattern: Option<Pattern>) {
        self.pattern = pattern.unwrap_or(self.pattern);
        (self.home, self.seconds_left) = (here, 0.0);
        if self.pattern == Pattern::Crowd {
            let centre = *role.crowd_centre.get_or_init(|| here);
            if distance(here, centre) < CROWD_REACH {
                self.home = centre;
            }
        }
    }

    pub fn head_for(&mut self, goal: Option<Point>) {
        (self.goal, self.seconds_left) = (goal, 0.0);
    }

    pub fn steer(&mut self, role: &Role, here: Point, steer: Steer) {
        match steer {
            Steer::Sneak(on) => self.sneaking = on,
            Steer::Sprint(on) => self.sprinting = on,
            Steer::Approach(point, within) => match &mut self.target {
                Some(target) => **target = (point, within),
                None => (self.target, self.seconds_left) = (Some((point, within).into()), 0.0),
            },
            Steer::Release => (self.target, self.seconds_left) = (None, 0.0),
            Steer::Recentre => self.recentre(role, here, None),
        }
    }

    fn destination(&self) -> Option<Point> {
        self.target.as_ref().map(|target| target.0).or(self.goal)
    }

    /// Degrees below the horizon, while the bot faces a target.
    #[inline]
    pub fn pitch(&self, here: Point) -> Option<f32> {
        let (point, _) = **self.target.as_ref()?;
        Some((here.y - point.y).atan2(distance(here, point)).to_degrees() as f32)
    }

    /// Turns away from whatever is in the way, for a moment. An explorer keeps to a wall, but only
    /// to one that it can see: feeling along it would be a set-back at each touch.
    pub fn turn(&mut self, sees_ground: bool) {
        if sees_ground && self.pattern == Pattern::Explore && self.destination().is_none() {
            return self.wall_follower.turn(&mut self.random);
        }
        self.yaw = (self.yaw + self.random.random_range(60.0..300.0)) % 360.0;
        self.seconds_left = self.random.random_range(0.5..2.0);
    }

    /// `None` stands still. A bot that is not `free` walks only where its script sends it.
    #[inline]
    pub fn stride(&mut self, role: &Role, here: Point, free: bool) -> Option<Stride> {
        if let Some(&(point, within)) = self.target.as_deref()
            && distance(here, point) <= within
        {
            return Some(Stride {
                yaw: bearing(here, point),
                ..Stride::default()
            });
        }
        if self.destination().is_none() && (!free || self.pattern == Pattern::Idle) {
            return None;
        }
        let speed = role.movement.speed
            * match (self.sneaking, self.sprinting) {
                (true, _) => SNEAK_FACTOR,
                (_, true) => SPRINT_FACTOR,
                _ => 1.0,
            };
        if self.seconds_left <= 0.0 {
            self.choose(role, here, speed);
        }
        self.seconds_left = (self.seconds_left - role.tick.as_secs_f32()).max(0.0);
        Some(Stride {
            yaw: self.yaw + self.wall_follower.deviation(role.tick),
            blocks_per_second: speed,
            fly: self.may_fly && self.pattern == Pattern::Explore,
        })
    }

    fn choose(&mut self, role: &Role, here: Point, speed: f64) {
        let (radius, step) = (role.movement.radius, speed * role.tick.as_secs_f64());
        self.yaw = match (self.destination(), self.pattern) {
            (Some(goal), _) => bearing(here, goal),
            (_, Pattern::Explore) => self.outwards_yaw,
            (_, Pattern::Circle) if distance(here, self.home) > radius + step => {
                bearing(here, self.home)
            }
            // The circle passes through home, so its far side is `radius` away.
            (_, Pattern::Circle) => (self.yaw + (2.0 * step / radius).to_degrees() as f32) % 360.0,
            (_, pattern) => {
                let is_crowd = pattern == Pattern::Crowd;
                let waypoint = self.waypoint(if is_crowd {
                    radius.min(CROWD_RADIUS)
                } else {
                    radius
                });
                self.seconds_left = (distance(here, waypoint) / speed) as f32;
                bearing(here, waypoint)
            }
        };
    }

    fn waypoint(&mut self, radius: f64) -> Point {
        let reach = radius * self.random.random::<f64>().sqrt();
        let (sine, cosine) = self.random.random_range(0.0..TAU).sin_cos();
        Point {
            x: self.home.x + reach * sine,
            z: self.home.z + reach * cosine,
            ..self.home
        }
    }
}
