//! Takes an explorer around what is in its way, by keeping to the wall until its heading is free.
//!
//! Turning at random leaves a bot in the first bay of cliffs that it walks into. This gets about
//! twice as far on generated terrain, and needs no map.

use std::ops::Range;
use std::time::Duration;

use rand::{Rng, RngExt};

const TURN_DEGREES: Range<f32> = 35.0..105.0;
const RETURN_DEGREES_A_SECOND: f32 = 200.0;
/// Less than the least turn, so that a bot gets away from a wall at any tick rate.
const MOST_RETURN_DEGREES_A_TICK: f32 = 20.0;
/// A bot that has turned this far is going round in a pen, and tries the other hand.
const MOST_DEGREES: f32 = 540.0;

#[derive(Default)]
pub struct WallFollower {
    /// All turns that are not yet undone. Full circles count, which is what leads out of a spiral.
    degrees: f32,
    leftwards: bool,
}

impl WallFollower {
    pub fn turn(&mut self, random: &mut impl Rng) {
        self.degrees += random.random_range(TURN_DEGREES);
        if self.degrees > MOST_DEGREES {
            (self.degrees, self.leftwards) = (0.0, !self.leftwards);
        }
    }

    /// How far off its heading the bot walks on this tick.
    pub fn deviation(&mut self, tick: Duration) -> f32 {
        let undone = RETURN_DEGREES_A_SECOND * tick.as_secs_f32();
        self.degrees = (self.degrees - undone.min(MOST_RETURN_DEGREES_A_TICK)).max(0.0);
        if self.leftwards {
            -self.degrees
        } else {
            self.degrees
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;

    use super::*;
    use crate::bot::walker::{Step, Stride, Walker};
    use crate::model::{Block, Ground, Placement, Pose};

    /// Walls on three sides, 30 blocks wide and deep, open towards -z.
    struct Bay;

    impl Ground for Bay {
        fn block(&self, x: i32, y: i32, z: i32) -> Option<Block> {
            let is_wall = matches!((x, z), (-15 | 15, -20..=10) | (-15..=15, 10));
            Some(if y < 0 || is_wall {
                Block::Solid
            } else {
                Block::Free
            })
        }
    }

    #[test]
    fn it_leads_out_of_a_deep_bay_at_any_tick_rate() {
        for rate in [5, 20, 60] {
            let (mut walker, mut wall_follower) = (Walker::default(), WallFollower::default());
            walker.place(Pose::default(), Placement::Spawn);
            let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
            let tick = Duration::from_secs(1) / rate;
            for _ in 0..120 * rate {
                let stride = Stride {
                    yaw: wall_follower.deviation(tick),
                    blocks_per_second: 4.317,
                    fly: false,
                };
                if walker.step(stride, tick, Some(&Bay)) != Step::Walked {
                    wall_follower.turn(&mut random);
                }
            }
            assert!(
                walker.pose().position.z > 100.0,
                "{rate}: {:?}",
                walker.pose()
            );
        }
    }
}
