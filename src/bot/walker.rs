//! Moves a bot's body over the ground. A pattern chooses the heading and the speed.
//!
//! Every block counts as a whole cube, and only the columns that the body newly enters are looked
//! at, so a tick costs a handful of look-ups. Speeds are in blocks a game tick.

mod footprint;
#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::model::{Block, Column, Ground, Placement, Point, Pose};
use footprint::{Footprint, HEIGHT, Way, cell, stops};

const GAME_TICK_SECONDS: f64 = 0.05;
const GRAVITY: f64 = 0.08;
const FALL_DRAG: f64 = 0.02;
const JUMP_SPEED: f64 = 0.42;
const JUMP_HEIGHT: f64 = 1.2523;
const SWIM_UP_SPEED: f64 = 0.1;
const FLY_UP_SPEED: f64 = 0.375;
/// The game caps knockback at this speed. It also bounds the blocks that one step looks at.
const TOP_SPEED: f64 = 3.9;
/// Below this, knockback is spent and the bot walks again.
const LEAST_KNOCKBACK: f64 = 0.03;
/// A bot is boxed in when it keeps meeting walls for this long without getting this far.
const BOXED_IN_SECONDS: f32 = 5.0;
const BOXED_IN_BLOCKS: f64 = 2.5;

/// Where a pattern wants to go on this tick.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stride {
    /// Degrees, as in `Pose`.
    pub yaw: f32,
    /// 0 stands still.
    pub blocks_per_second: f64,
    pub fly: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Walked,
    /// A wall, a harmful drop, lava or a set-back is in the way: turn.
    Blocked,
    /// Blocked, and turning has not helped. Said once, until the bot has got away.
    BoxedIn,
}

#[derive(Clone, Debug, Default)]
pub struct Walker {
    pose: Pose,
    /// `x` and `z` are knockback only.
    velocity: Point,
    /// The height at which the bot last stood or swam. Climbs are measured from it, and it is the
    /// floor where no ground is known.
    footing: f64,
    /// The height that a fall is measured from: the footing, or the top of the jump from it.
    summit: f64,
    swimming: bool,
    /// The bot is still in the columns where the server put it, which are right whatever we think.
    as_placed: bool,
    set_back: bool,
    confinement: Option<Confinement>,
}

/// Where a bot met a wall that it has not yet got away from.
#[derive(Clone, Copy, Debug)]
struct Confinement {
    x: f64,
    z: f64,
    seconds: f32,
    reported: bool,
}

impl Walker {
    pub fn pose(&self) -> &Pose {
        &self.pose
    }

    /// Puts the bot where the server says. A teleport counts as a wall on the next step.
    pub fn place(&mut self, pose: Pose, placement: Placement) {
        let set_back = placement == Placement::Teleport;
        *self = Self {
            pose,
            footing: pose.position.y,
            summit: pose.position.y,
            as_placed: true,
            set_back,
            confinement: self.confinement.filter(|_| set_back),
            ..Self::default()
        };
    }

    /// Knockback, in blocks a game tick. It replaces the bot's own motion until it is spent.
    pub fn push(&mut self, velocity: Point) {
        let capped = |speed: f64| {
            if speed.is_nan() {
                0.0
            } else {
                speed.clamp(-TOP_SPEED, TOP_SPEED)
            }
        };
        self.velocity = Point {
            x: capped(velocity.x),
            y: capped(velocity.y),
            z: capped(velocity.z),
        };
    }

    /// Does nothing in mid-air.
    pub fn jump(&mut self) {
        if self.pose.on_ground || self.swimming {
            self.velocity.y = JUMP_SPEED;
            self.summit = self.pose.position.y + JUMP_HEIGHT;
        }
    }

    fn rest_at(&mut self, height: f64) {
        (self.footing, self.summit) = (height, height);
    }

    #[inline]
    pub fn step(&mut self, stride: Stride, tick: Duration, ground: Option<&dyn Ground>) -> Step {
        self.pose.yaw = stride.yaw;
        self.pose.flying = stride.fly;
        let Point { x, z, .. } = self.pose.position;
        // A bot walks only into ground that it has, so only a placement leaves it without any.
        if self.as_placed && ground.is_some_and(|it| it.request(cell(x), cell(z)) != Column::Ready)
        {
            return Step::Walked;
        }
        let game_ticks = tick.as_secs_f64() / GAME_TICK_SECONDS;
        // A long tick is cut up, so that a jump is as high at any tick rate.
        let parts = (game_ticks + 0.99).max(1.0) as u32;
        let share = game_ticks / f64::from(parts);
        let mut blocked = std::mem::take(&mut self.set_back);
        for _ in 0..parts {
            self.rise_or_fall(share, ground);
            blocked = blocked || !self.advance(stride, share, ground);
        }
        self.check_boxed_in(stride, tick, blocked)
    }

    fn rise_or_fall(&mut self, share: f64, ground: Option<&dyn Ground>) {
        let Point { x, y, z } = self.pose.position;
        let known = ground.and_then(|ground| {
            let at_feet = ground.block(cell(x), cell(y), cell(z))?;
            Some((ground, at_feet))
        });
        self.swimming = matches!(known, Some((_, Block::Water)));
        let mut rise = self.velocity.y * share;
        match known {
            Some((ground, Block::Solid)) => return self.surface(ground),
            _ if self.pose.flying => self.velocity.y = 0.0,
            Some((ground, Block::Water)) if self.velocity.y <= SWIM_UP_SPEED => {
                let deep = ground.block(cell(x), cell(y + 0.6), cell(z)) == Some(Block::Water);
                rise = if deep { SWIM_UP_SPEED * share } else { 0.0 };
                self.velocity.y = 0.0;
                self.rest_at(cell(y).into());
            }
            _ => {
                self.velocity.y = (self.velocity.y - GRAVITY * share) * (1.0 - FALL_DRAG * share);
                if rise == 0.0 {
                    rise = self.velocity.y * share;
                }
            }
        }
        let reached = match known {
            Some((ground, _)) => Footprint::at(x, z).reach(ground, y, rise),
            None => (y + rise).max(self.footing.min(y)),
        };
        let stopped = reached != y + rise;
        self.pose.position.y = reached;
        self.pose.on_ground = stopped && rise < 0.0;
        if stopped {
            self.velocity.y = 0.0;
        }
        if self.pose.on_ground || self.pose.flying {
            self.rest_at(reached);
        }
    }

    /// The feet are in a solid block: on a slab, or in a hill whose chunk came late.
    fn surface(&mut self, ground: &dyn Ground) {
        let Point { x, y, z } = self.pose.position;
        let above = cell(y) + 1;
        let footprint = Footprint::at(x, z);
        if !self.as_placed || footprint.has_room(ground, above) {
            self.pose.position.y = f64::from(above);
        }
        self.rest_at(self.pose.position.y);
        self.velocity.y = 0.0;
        self.pose.on_ground = true;
    }

    /// Moves sideways. False if the pattern should turn.
    fn advance(&mut self, stride: Stride, share: f64, ground: Option<&dyn Ground>) -> bool {
        self.pose.against_wall = false;
        let knocked = self.velocity.x.abs() + self.velocity.z.abs() > LEAST_KNOCKBACK;
        let (speed_x, speed_z) = if knocked {
            self.spend_knockback(share)
        } else if stride.blocks_per_second > 0.0 {
            // Games without ground have units of their own, and any speed.
            let top_speed = ground.map_or(f64::INFINITY, |_| TOP_SPEED);
            let speed = (stride.blocks_per_second * GAME_TICK_SECONDS).min(top_speed);
            let slowed = self.swimming && !stride.fly;
            let speed = if slowed { speed / 2.0 } else { speed };
            let (sine, cosine) = stride.yaw.to_radians().sin_cos();
            (-speed * f64::from(sine), speed * f64::from(cosine))
        } else {
            return true;
        };
        let from = self.pose.position;
        let (x, z) = (from.x + speed_x * share, from.z + speed_z * share);
        if let Some(ground) = ground {
            let (old, new) = (Footprint::at(from.x, from.z), Footprint::at(x, z));
            if old != new {
                match old.request_way_to(new, ground) {
                    Column::Ready => {}
                    Column::Awaited => return true,
                    Column::Evicted => return false,
                }
                let careful = (!knocked && !stride.fly).then(|| cell(self.footing));
                match old.way_to(new, ground, from.y, careful) {
                    Way::Open
                        if careful.is_some()
                            && !new.is_safe_landing(ground, from.y, self.summit) =>
                    {
                        return false;
                    }
                    Way::Open => self.as_placed = false,
                    way => return self.meet_wall(way, old, ground) || knocked,
                }
            }
        }
        (self.pose.position.x, self.pose.position.z) = (x, z);
        true
    }

    fn spend_knockback(&mut self, share: f64) -> (f64, f64) {
        let speeds = (self.velocity.x, self.velocity.z);
        let friction = if self.pose.on_ground { 0.454 } else { 0.09 };
        self.velocity.x *= 1.0 - friction * share;
        self.velocity.z *= 1.0 - friction * share;
        speeds
    }

    /// True if the bot sets out to get over the wall.
    fn meet_wall(&mut self, way: Way, footprint: Footprint, ground: &dyn Ground) -> bool {
        self.pose.against_wall = true;
        (self.velocity.x, self.velocity.z) = (0.0, 0.0);
        if self.pose.flying {
            self.velocity.y = FLY_UP_SPEED;
            let overhead = cell(self.pose.position.y + HEIGHT + FLY_UP_SPEED);
            return !footprint.any(ground, overhead, stops);
        }
        let climbs = way == Way::StepUp && footprint.has_room(ground, cell(self.footing) + 1);
        if climbs && self.velocity.y <= 0.0 {
            self.jump();
        }
        climbs
    }

    fn check_boxed_in(&mut self, stride: Stride, tick: Duration, blocked: bool) -> Step {
        let Point { x, z, .. } = self.pose.position;
        self.confinement = self.confinement.filter(|since| {
            let near = (x - since.x).abs().max((z - since.z).abs()) < BOXED_IN_BLOCKS;
            near && (since.reported || stride.blocks_per_second > 0.0)
        });
        if let Some(confinement) = &mut self.confinement {
            confinement.seconds += tick.as_secs_f32();
        }
        if !blocked {
            return Step::Walked;
        }
        let confinement = self.confinement.get_or_insert(Confinement {
            x,
            z,
            seconds: 0.0,
            reported: false,
        });
        if confinement.seconds < BOXED_IN_SECONDS || confinement.reported {
            return Step::Blocked;
        }
        confinement.reported = true;
        Step::BoxedIn
    }
}
