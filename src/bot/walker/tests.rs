//! Walks small worlds that are given as functions.

use std::cell::Cell;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::model::derive_seed;

const TICK: Duration = Duration::from_millis(50);
const SOUTH: Stride = Stride {
    yaw: 0.0,
    blocks_per_second: 4.317,
    fly: false,
};
const STAND: Stride = Stride {
    blocks_per_second: 0.0,
    ..SOUTH
};

struct Shape<F>(F);

impl<F: Fn(i32, i32, i32) -> Option<Block>> Ground for Shape<F> {
    fn block(&self, x: i32, y: i32, z: i32) -> Option<Block> {
        self.0(x, y, z)
    }
}

fn solid_if(solid: bool) -> Option<Block> {
    Some(if solid { Block::Solid } else { Block::Free })
}

/// Level ground at 64, which changes to `height` from z = 3 on.
fn ledge(height: i32) -> impl Ground {
    Shape(move |_, y, z| solid_if(y < if z < 3 { 64 } else { height }))
}

/// Level ground at 64 with a pool, 5 deep, from z = 3 to 6.
fn pool(liquid: Block) -> impl Ground {
    Shape(move |_, y, z| match (y, z) {
        (59..64, 3..7) => Some(liquid),
        _ => solid_if(y < 64),
    })
}

fn placed(y: f64) -> Walker {
    let mut walker = Walker::default();
    let pose = Pose {
        position: Point { x: 0.5, y, z: 0.5 },
        ..Pose::default()
    };
    walker.place(pose, Placement::Spawn);
    walker
}

fn walk(walker: &mut Walker, stride: Stride, ticks: usize, ground: &dyn Ground) -> Vec<Step> {
    let steps = (0..ticks).map(|_| walker.step(stride, TICK, Some(ground)));
    steps.collect()
}

#[test]
fn without_ground_it_walks_level_at_the_speed_asked() {
    for ground in [None, Some(&Shape(|_, _, _| None) as &dyn Ground)] {
        let mut walker = placed(70.5);
        let west = Stride { yaw: 90.0, ..SOUTH };
        for _ in 0..20 {
            assert_eq!(walker.step(west, TICK, ground), Step::Walked);
            assert!(walker.pose.on_ground);
        }
        assert!((walker.pose.position.x - (0.5 - 4.317)).abs() < 1e-6);
        assert_eq!(walker.pose.position.y, 70.5);
    }
}

#[test]
fn a_jump_is_as_high_as_the_games_and_lands_where_it_began() {
    let mut walker = placed(64.0);
    walker.step(STAND, TICK, None);
    walker.jump();
    let heights = (0..14).map(|_| {
        walker.step(STAND, TICK, None);
        walker.pose.position.y
    });
    assert!((heights.fold(0.0, f64::max) - 65.2522).abs() < 1e-3);
    assert_eq!(
        (walker.pose.position.y, walker.pose.on_ground),
        (64.0, true)
    );
}

#[test]
fn it_climbs_one_block_and_drops_three_at_any_tick_rate() {
    for rate in [1, 5, 15, 20, 30, 128] {
        for height in 58..68 {
            let (mut walker, ground) = (placed(64.0), ledge(height));
            let tick = Duration::from_secs(1) / rate;
            let steps = (0..3 * rate).map(|_| walker.step(SOUTH, tick, Some(&ground)));
            let blocked = steps.filter(|&step| step == Step::Blocked).count() > 0;
            let Point { y, z, .. } = walker.pose.position;
            let passes = (61..=65).contains(&height);
            let expected = (f64::from(if passes { height } else { 64 }), passes, !passes);
            assert_eq!((y, z > 3.31, blocked), expected, "{height} at {rate}");
        }
    }
}

#[test]
fn it_walks_under_a_roof_but_does_not_jump_into_it() {
    let ground = Shape(|_, y, z| solid_if(y < 64 || (y == 66 && z < 5) || (y == 64 && z >= 5)));
    let mut walker = placed(64.0);
    assert_eq!(walk(&mut walker, SOUTH, 40, &ground)[39], Step::Blocked);
    assert!(walker.pose.position.z > 4.4 && walker.pose.against_wall);
    walker.jump();
    walk(&mut walker, STAND, 1, &ground);
    assert!((64.1..64.2).contains(&walker.pose.position.y));
}

#[test]
fn it_falls_to_the_ground() {
    let mut walker = placed(200.0);
    walk(&mut walker, STAND, 20, &ledge(64));
    assert!((180.0..190.0).contains(&walker.pose.position.y) && !walker.pose.on_ground);
    walk(&mut walker, STAND, 80, &ledge(64));
    assert_eq!(
        (walker.pose.position.y, walker.pose.on_ground),
        (64.0, true)
    );
}

#[test]
fn it_turns_at_lava_and_swims_across_water() {
    let mut walker = placed(64.0);
    assert!(walk(&mut walker, SOUTH, 40, &pool(Block::Hazard)).contains(&Step::Blocked));
    assert!(walker.pose.position.z < 2.7);

    let mut lowest = f64::MAX;
    for _ in 0..80 {
        assert_eq!(
            walk(&mut walker, SOUTH, 1, &pool(Block::Water)),
            [Step::Walked]
        );
        lowest = lowest.min(walker.pose.position.y);
    }
    assert!((63.0..64.0).contains(&lowest));
    assert!(walker.pose.position.z > 8.0 && walker.pose.position.y == 64.0);
}

#[test]
fn it_floats_up_from_the_bottom() {
    let mut walker = placed(59.0);
    walker.pose.position.z = 4.5;
    walk(&mut walker, STAND, 60, &pool(Block::Water));
    assert!((63.3..63.6).contains(&walker.pose.position.y));
}

#[test]
fn knockback_carries_it_over_a_cliff_but_not_through_a_wall() {
    for (height, expected) in [(50, 50.0), (70, 64.0)] {
        let mut walker = placed(64.0);
        walker.push(Point {
            x: f64::NAN,
            y: 0.4,
            z: 0.6,
        });
        let steps = walk(&mut walker, STAND, 60, &ledge(height));
        assert!(steps.iter().all(|&step| step == Step::Walked));
        let Point { x, y, z } = walker.pose.position;
        assert_eq!((x, y, z > 2.7), (0.5, expected, height == 50));
        assert!(z > 2.0);
    }
}

#[test]
fn a_flying_bot_rises_over_a_wall_and_crosses_a_chasm() {
    for (height, least) in [(80, 80.0), (0, 64.0)] {
        let mut walker = placed(64.0);
        let steps = walk(
            &mut walker,
            Stride { fly: true, ..SOUTH },
            80,
            &ledge(height),
        );
        assert!(steps.iter().all(|&step| step == Step::Walked));
        assert!(walker.pose.position.z > 5.0 && walker.pose.position.y >= least);
    }
}

#[test]
fn it_gets_off_a_slab_and_out_of_a_hill_that_arrived_late() {
    let mut walker = placed(63.5);
    walk(&mut walker, STAND, 1, &ledge(64));
    assert_eq!(walker.pose.position.y, 64.0);

    walk(&mut walker, SOUTH, 30, &Shape(|_, _, _| None));
    walk(&mut walker, STAND, 10, &ledge(70));
    assert_eq!(walker.pose.position.y, 70.0);
}

#[test]
fn a_set_back_is_a_wall() {
    let mut walker = placed(64.0);
    walker.place(walker.pose, Placement::Teleport);
    assert_eq!(walker.step(SOUTH, TICK, None), Step::Blocked);
    assert_eq!(walker.step(SOUTH, TICK, None), Step::Walked);
}

#[test]
fn a_bot_in_a_pit_is_boxed_in_once() {
    let pit = Shape(|x, y, z| solid_if(y < 64 || (y < 70 && !matches!((x, z), (0..2, 0..2)))));
    let (mut walker, mut stride, mut boxed_in) = (placed(64.0), SOUTH, 0);
    for _ in 0..600 {
        let step = walker.step(stride, TICK, Some(&pit));
        stride.yaw += if step == Step::Walked { 0.0 } else { 77.0 };
        boxed_in += u32::from(step == Step::BoxedIn);
    }
    assert_eq!(boxed_in, 1);
}

#[test]
fn a_position_beyond_any_world_does_no_harm() {
    for far in [f64::MAX, f64::MIN, 3e9, -3e9] {
        let mut walker = placed(far);
        (walker.pose.position.x, walker.pose.position.z) = (far, far);
        walk(&mut walker, SOUTH, 5, &ledge(64));
        assert!(walker.pose.position.y.is_finite());
    }
}

#[test]
fn a_tick_on_open_ground_takes_few_look_ups() {
    let count = Cell::new(0);
    let ground = Shape(|_, y, _| {
        count.set(count.get() + 1);
        solid_if(y < 64)
    });
    walk(
        &mut placed(64.0),
        Stride { yaw: 40.0, ..SOUTH },
        1000,
        &ground,
    );
    assert!(count.get() < 5000, "{}", count.get());
}

/// Rough slopes with blocks strewn in the air, pools of water and of lava.
fn wilderness(seed: u64) -> impl Ground {
    let noise = move |parts: [i32; 3]| {
        (parts.iter()).fold(seed, |mixed, &part| derive_seed(mixed, part as u64))
    };
    Shape(move |x: i32, y: i32, z: i32| {
        let height = 60 + (noise([x >> 3, 0, z >> 3]) % 4 + noise([x / 3, 1, z / 3]) % 3) as i32;
        Some(match noise([x, y, z]) % 40 {
            0 if y == height - 1 => Block::Hazard,
            _ if y < height => Block::Solid,
            _ if y < 61 => Block::Water,
            1 if (x, z) != (0, 0) => Block::Solid,
            _ => Block::Free,
        })
    })
}

#[test]
fn on_any_ground_it_stays_out_of_blocks_and_comes_to_no_harm() {
    let (mut random, mut travelled) = (Xoshiro256PlusPlus::seed_from_u64(3), 0.0);
    for seed in 0..40 {
        let ground = wilderness(seed);
        let start = (60..).find(|&y| ground.block(0, y, 0) == Some(Block::Free));
        let (mut walker, mut stride) = (placed(start.unwrap().into()), SOUTH);
        let (mut fallen, mut airborne) = (0.0, 0);
        for _ in 0..2000 {
            let from = walker.pose.position;
            if walker.step(stride, TICK, Some(&ground)) != Step::Walked || random.random_bool(0.05)
            {
                stride.yaw = random.random_range(0.0..360.0);
            }
            let Point { x, y, z } = walker.pose.position;
            let body = Footprint::at(x, z);
            let is_inside = (cell(y)..=cell(y + HEIGHT)).any(|y| body.any(&ground, y, stops));
            let is_wet = body.any(&ground, cell(y), |block| block == Block::Water);
            fallen = if is_wet {
                0.0
            } else {
                fallen + (from.y - y).max(0.0)
            };
            let is_hurt = walker.pose.on_ground && fallen > 3.001;
            assert!(
                !is_inside && !is_hurt && airborne < 40,
                "{seed}: {fallen} {airborne} {walker:?}"
            );
            airborne += 1;
            if walker.pose.on_ground || is_wet {
                (fallen, airborne) = (0.0, 0);
            }
            travelled += (x - from.x).hypot(z - from.z);
        }
    }
    assert!(
        travelled > 0.5 * 40.0 * 100.0 * SOUTH.blocks_per_second,
        "{travelled}"
    );
}

#[test]
fn a_bot_waits_before_ground_that_has_not_come_and_turns_at_ground_that_was_evicted() {
    struct Edge(Column);
    impl Ground for Edge {
        fn request(&self, _: i32, z: i32) -> Column {
            if z < 3 { Column::Ready } else { self.0 }
        }
        fn block(&self, _: i32, y: i32, z: i32) -> Option<Block> {
            solid_if(y < 64).filter(|_| z < 3)
        }
    }
    for (column, last) in [
        (Column::Awaited, Step::Walked),
        (Column::Evicted, Step::Blocked),
    ] {
        let mut walker = placed(64.0);
        assert_eq!(
            walk(&mut walker, SOUTH, 40, &Edge(column)).pop(),
            Some(last)
        );
        assert!((2.4..2.7).contains(&walker.pose().position.z));
    }
}
