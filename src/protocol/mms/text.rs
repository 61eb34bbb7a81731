//! The values inside messages, which are text with spaces between the fields.

use std::str::FromStr;

use super::frame::Bytes;
use crate::model::{Point, Pose};

pub type PlayerId = u32;
pub type ModelId = u32;

/// No world is this large, and whole numbers up to it are exact.
const FARTHEST: f64 = 1e12;

pub fn fields(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    (data.split(|&byte| byte == b' ')).filter(|field| !field.is_empty())
}

pub fn number<T: FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.parse().ok()
}

/// Splits a relayed message into its sender and what the sender wrote.
pub fn sender(data: &[u8]) -> Option<(PlayerId, &[u8])> {
    let space = data.iter().position(|&byte| byte == b' ')?;
    Some((number(&data[..space])?, &data[space + 1..]))
}

/// The first `N` fields, if all are numbers of a sane size.
pub fn numbers<const N: usize>(data: &[u8]) -> Option<[f64; N]> {
    let (mut fields, mut values) = (fields(data), [0.0; N]);
    for value in &mut values {
        *value = number(fields.next()?).filter(|value: &f64| value.abs() < FARTHEST)?;
    }
    Some(values)
}

pub fn read_point(data: &[u8]) -> Option<Point> {
    numbers(data).map(|[x, y, z]| Point { x, y, z })
}

/// Reads `x y z qx qy qz qw`.
pub fn read_pose(data: &[u8]) -> Option<Pose> {
    let [x, y, z, _, qy, _, qw] = numbers(data)?;
    Some(Pose {
        position: Point { x, y, z },
        yaw: (-2.0 * qy.atan2(qw)).to_degrees() as f32,
        on_ground: true,
        ..Pose::default()
    })
}

/// A position as `POS` carries it: the game cuts off the fractions.
pub fn whole(point: Point) -> Point {
    let [x, y, z] = [point.x, point.y, point.z].map(f64::trunc);
    Point { x, y, z }
}

/// The data of `POS`, with the trailing space that the server's lists rely on.
pub fn position(pose: &Pose) -> Bytes {
    let Point { x, y, z } = pose.position;
    let (qy, qw) = (f64::from(-pose.yaw).to_radians() / 2.0).sin_cos();
    let mut data = Bytes::new();
    for (value, decimals) in [(x, 0), (y, 0), (z, 0), (0.0, 3), (qy, 3), (0.0, 3), (qw, 3)] {
        push_number(&mut data, value, decimals);
    }
    data
}

/// The data of `DIR`: units and radians a frame.
pub fn direction(step: Point, turn: f64) -> Bytes {
    let mut data = Bytes::new();
    for (value, decimals) in [(step.x, 3), (step.y, 3), (step.z, 3), (turn, 5)] {
        push_number(&mut data, value, decimals);
    }
    data.pop();
    data
}

/// Appends a number, cut off after so many decimals as the game does it, and a space.
fn push_number(data: &mut Bytes, value: f64, decimals: u32) {
    let mut scaled = (value.abs() * 10_u64.pow(decimals) as f64) as u64;
    if value < 0.0 && scaled > 0 {
        data.push(b'-');
    }
    let (start, mut digits) = (data.len(), 0);
    while scaled > 0 || digits <= decimals {
        data.push(b'0' + (scaled % 10) as u8);
        (scaled, digits) = (scaled / 10, digits + 1);
        if digits == decimals {
            data.push(b'.');
        }
    }
    data[start..].reverse();
    data.push(b' ');
}

/// The players of a `LIST`: ten fields each, of which the first is the id and the last the model.
pub fn read_list(data: &[u8]) -> Option<Vec<(PlayerId, ModelId)>> {
    let fields: Vec<&[u8]> = fields(data).collect();
    if fields == [b"0"] {
        return Some(Vec::new());
    }
    let (players, rest) = fields.as_chunks::<10>();
    let players = players
        .iter()
        .map(|player| number(player[0]).zip(number(player[9])));
    rest.is_empty().then(|| players.collect())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_the_game_writes_them() {
        let mut pose = read_pose(b"10.9 9 20 0 0 0 1 ").unwrap();
        assert_eq!(&position(&pose)[..], b"10 9 20 0.000 0.000 0.000 1.000 ");
        (pose.position.x, pose.position.z, pose.yaw) = (-0.5, -3.7, 90.0);
        assert_eq!(&position(&pose)[..], b"0 9 -3 0.000 -0.707 0.000 0.707 ");
        assert_eq!(read_pose(&position(&pose)).unwrap().yaw.round(), 90.0);
        let step = Point {
            x: -0.0719,
            y: 0.0,
            z: 1.5,
        };
        assert_eq!(
            &direction(step, -0.015625)[..],
            b"-0.071 0.000 1.500 -0.01562"
        );
    }

    #[test]
    fn what_is_no_place_is_refused() {
        for data in ["", "1 2", "NaN 0 0", "inf 0 0", "1e300 0 0", "a b c"] {
            assert_eq!(read_point(data.as_bytes()), None, "{data}");
        }
    }

    #[test]
    fn lists_have_ten_fields_a_player() {
        assert_eq!(read_list(b"0"), Some(vec![]));
        let two = "4 ミク 0 9 0 0 0 0 1 0 7 b 1 9 1 0.000 0.000 0.000 1.000 3 ";
        assert_eq!(read_list(two.as_bytes()), Some(vec![(4, 0), (7, 3)]));
        assert_eq!(read_list(b"4 two words 0 9 0 0 0 0 1 0 "), None);
    }
}
