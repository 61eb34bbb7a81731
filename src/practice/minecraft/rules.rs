//! The game's checks on a move, for a world in which all that is solid stands on the ground.

use super::land::{Land, WATER_LEVEL};
use crate::model::Point;

/// More ticks of floating than this end in a kick.
pub const MOST_FLOATING_TICKS: u32 = 80;
const HALF_WIDTH: f64 = 0.3;
/// How far the game lets a body reach into a block.
const SLACK: f64 = 1e-5;
const LONGEST_MOVE: f64 = 10.0;
/// How far to the side of where the server's own replay ends a move may end.
const MOST_DEVIATION: f64 = 0.25;
const LEAST_SINKING: f64 = 1.0 / 32.0;
/// How far around and below the body anything but air keeps it from floating.
const MARGIN: f64 = 1.0 / 16.0;
const REACH_BELOW: f64 = 0.55 + MARGIN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Valid,
    Floating,
    SetBack,
}

/// The highest solid top under a square of this half width.
fn floor(land: &Land, x: f64, z: f64, half_width: f64) -> f64 {
    let edges = |middle: f64| [middle - half_width, middle + half_width].map(|e| e.floor() as i32);
    let ([west, east], [north, south]) = (edges(x), edges(z));
    let corners = [(west, north), (east, north), (west, south), (east, south)];
    let tops = corners.into_iter().map(|(x, z)| land.column(x, z).top);
    tops.fold(0, u8::max).into()
}

/// How far along one axis a body gets, given where it would be in a block.
fn slide(from: f64, to: f64, collides: impl Fn(f64) -> bool) -> f64 {
    let (direction, length) = ((to - from).signum(), (to - from).abs());
    let face = from * direction + HALF_WIDTH;
    let mut to_boundary = (face - SLACK).ceil() - face;
    while to_boundary < length {
        if collides(from + direction * (to_boundary + 2.0 * SLACK)) {
            return from + direction * to_boundary;
        }
        to_boundary += 1.0;
    }
    to
}

/// Both places are finite and within the world.
pub fn judge(land: &Land, from: Point, to: Point) -> Verdict {
    let (east, up, south) = (to.x - from.x, to.y - from.y, to.z - from.z);
    let under = |x, z| floor(land, x, z, HALF_WIDTH - SLACK);
    if from.squared_distance(to) > LONGEST_MOVE * LONGEST_MOVE || to.y + SLACK < under(to.x, to.z) {
        return Verdict::SetBack;
    }
    // The game replays a move upwards first, then along its longer side.
    let y = to.y.max(under(from.x, from.z)) + SLACK;
    let along_x = |z| slide(from.x, to.x, |x| y < under(x, z));
    let along_z = |x| slide(from.z, to.z, |z| y < under(x, z));
    let (x, z) = if east.abs() < south.abs() {
        let z = along_z(from.x);
        (along_x(z), z)
    } else {
        let x = along_x(from.z);
        (x, along_z(x))
    };
    if (x - to.x).powi(2) + (z - to.z).powi(2) > MOST_DEVIATION * MOST_DEVIATION {
        return Verdict::SetBack;
    }
    let support = floor(land, to.x, to.z, HALF_WIDTH + MARGIN).max(WATER_LEVEL.into());
    if up >= -LEAST_SINKING && to.y - REACH_BELOW >= support {
        Verdict::Floating
    } else {
        Verdict::Valid
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_judged_as_the_game_would() {
        let land = Land::new(false);
        let beside_a_trunk =
            (0..256 * 256)
                .map(|index| (index % 256, index / 256))
                .find(|&(x, z)| {
                    let [before, trunk, after] = [0, 1, 2].map(|step| land.column(x + step, z));
                    trunk.top > trunk.soil && before.top == trunk.soil && after.top == trunk.soil
                });
        let (x, z) = beside_a_trunk.unwrap();
        let at = |east: f64, up: f64| Point {
            x: f64::from(x) + 0.5 + east,
            y: f64::from(land.column(x, z).top) + up,
            z: f64::from(z) + 0.5,
        };
        for (from, to, verdict) in [
            (at(0.0, 0.0), at(0.2, 0.0), Verdict::Valid),
            (at(0.0, 0.0), at(0.21, 0.0), Verdict::SetBack),
            (at(0.0, 0.0), at(2.0, 0.0), Verdict::SetBack),
            (at(2.0, 0.0), at(0.0, 0.0), Verdict::SetBack),
            (at(0.0, 0.0), at(0.0, -0.01), Verdict::SetBack),
            (at(0.0, 0.0), at(0.0, 0.6), Verdict::Valid),
            (at(0.0, 0.0), at(0.0, 0.62), Verdict::Floating),
            (at(0.0, 2.0), at(0.0, 1.9), Verdict::Valid),
            (at(0.0, 2.0), at(0.15, 2.0), Verdict::Valid),
            (at(0.0, 6.0), at(2.0, 6.0), Verdict::Floating),
            (at(0.0, 0.0), at(0.0, 10.1), Verdict::SetBack),
        ] {
            assert_eq!(judge(&land, from, to), verdict, "{from:?} to {to:?}");
        }
    }
}
