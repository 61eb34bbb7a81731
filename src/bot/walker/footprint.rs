//! The columns of blocks that a body stands in, and what it would meet in the next ones.

use crate::model::{Block, Column, Ground};

pub const HEIGHT: f64 = 1.8;
/// A hair over the game's 0.3, which it holds as a float: rounding must not put us inside a wall.
const HALF_WIDTH: f64 = 0.3001;
/// A longer fall hurts.
const SAFE_FALL: f64 = 3.0;

/// The block that holds a coordinate, far enough from the integers' ends for sums not to overflow.
#[inline]
pub fn cell(coordinate: f64) -> i32 {
    // Without SSE4.1, `floor` is a library call.
    let toward_zero = (coordinate as i32).clamp(-(1 << 30), 1 << 30);
    toward_zero - i32::from(coordinate < f64::from(toward_zero))
}

/// A hazard counts as a wall and a floor, so that not even knockback sinks a bot into it.
pub fn stops(block: Block) -> bool {
    matches!(block, Block::Solid | Block::Hazard)
}

/// Ordered so that the greatest of several columns decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Open,
    StepUp,
    Wall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    west: i32,
    east: i32,
    north: i32,
    south: i32,
}

impl Footprint {
    #[inline]
    pub fn at(x: f64, z: f64) -> Self {
        Self {
            west: cell(x - HALF_WIDTH),
            east: cell(x + HALF_WIDTH),
            north: cell(z - HALF_WIDTH),
            south: cell(z + HALF_WIDTH),
        }
    }

    fn columns(self) -> impl Iterator<Item = (i32, i32)> {
        (self.west..self.east + 1)
            .flat_map(move |x| (self.north..self.south + 1).map(move |z| (x, z)))
    }

    fn holds(self, x: i32, z: i32) -> bool {
        (self.west..=self.east).contains(&x) && (self.north..=self.south).contains(&z)
    }

    /// Asks for the columns that `next` adds, and gives the worst answer.
    pub fn request_way_to(self, next: Self, ground: &dyn Ground) -> Column {
        let entered = next.columns().filter(|&(x, z)| !self.holds(x, z));
        let answers = entered.map(|(x, z)| ground.request(x, z));
        answers.max().unwrap_or(Column::Ready)
    }

    /// Whether a known block of this layer is of the wanted kind.
    pub fn any(self, ground: &dyn Ground, y: i32, wanted: fn(Block) -> bool) -> bool {
        self.columns()
            .any(|(x, z)| ground.block(x, y, z).is_some_and(wanted))
    }

    /// Whether a body fits with its feet in this layer.
    pub fn has_room(self, ground: &dyn Ground, feet: i32) -> bool {
        !self.any(ground, feet, stops) && !self.any(ground, feet + 1, stops)
    }

    /// The height that the feet get to, from `y`, before a floor or a ceiling stops them.
    pub fn reach(self, ground: &dyn Ground, y: f64, rise: f64) -> f64 {
        let stopped = |&layer: &i32| self.any(ground, layer, stops);
        if rise < 0.0 {
            let floor = (cell(y + rise)..cell(y)).rev().find(stopped);
            floor.map_or(y + rise, |floor| f64::from(floor + 1))
        } else {
            let ceiling = (cell(y + HEIGHT) + 1..cell(y + HEIGHT + rise) + 1).find(stopped);
            ceiling.map_or(y + rise, |ceiling| {
                (f64::from(ceiling) - HEIGHT - 0.001).max(y)
            })
        }
    }

    /// Whether a body at `y` that has come down from `summit` would land here unharmed.
    pub fn is_safe_landing(self, ground: &dyn Ground, y: f64, summit: f64) -> bool {
        for layer in (cell(summit - SAFE_FALL - 1e-6)..cell(y)).rev() {
            let mut holds = false;
            for (x, z) in self.columns() {
                match ground.block(x, layer, z) {
                    Some(Block::Hazard) => return false,
                    block => holds |= block != Some(Block::Free),
                }
            }
            if holds {
                return true;
            }
        }
        false
    }

    /// What lies between here and `next` for feet at `y`. With the layer of the last `footing`,
    /// it also looks for steps up.
    ///
    /// The whole rectangle around both is checked, since a server replays a move one axis at a time.
    pub fn way_to(self, next: Self, ground: &dyn Ground, y: f64, footing: Option<i32>) -> Way {
        let swept = Self {
            west: self.west.min(next.west),
            east: self.east.max(next.east),
            north: self.north.min(next.north),
            south: self.south.max(next.south),
        };
        let entered = swept.columns().filter(|&(x, z)| !self.holds(x, z));
        let ways = entered.map(|(x, z)| way_into(|y| ground.block(x, y, z), y, footing));
        ways.max().unwrap_or(Way::Open)
    }
}

fn way_into(column: impl Fn(i32) -> Option<Block>, y: f64, footing: Option<i32>) -> Way {
    let stopped = |y| column(y).is_some_and(stops);
    let is_step =
        |layer| column(layer) == Some(Block::Solid) && !stopped(layer + 1) && !stopped(layer + 2);
    if !(cell(y)..cell(y + HEIGHT) + 1).any(stopped) {
        Way::Open
    } else if footing.is_some_and(is_step) {
        Way::StepUp
    } else {
        Way::Wall
    }
}
