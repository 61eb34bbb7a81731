//! The shape of the world: hills, lakes, cliffs and tree trunks, in a tile that repeats for ever.

use std::f64::consts::TAU;

use crate::model::{Point, derive_seed};

pub const FLOOR: i32 = -64;
pub const SECTIONS: i32 = 24;
/// The first layer above the lakes.
pub const WATER_LEVEL: i32 = 63;
/// The side of the tile, in blocks.
pub const TILE: i32 = 256;
const FLAT_HEIGHT: u8 = 64;
const TRUNK_HEIGHT: u8 = 5;
const SPAWN_RADIUS: i32 = 10;

#[derive(Clone, Copy)]
pub struct Column {
    /// The first layer above the soil.
    pub soil: u8,
    /// The first layer above all that is solid.
    pub top: u8,
}

pub struct Land(Vec<Column>);

fn hilly(index: i32) -> Column {
    let (x, z) = (f64::from(index % TILE), f64::from(index / TILE));
    let wave =
        |along_x: f64, along_z: f64| (TAU * (along_x * x + along_z * z) / f64::from(TILE)).sin();
    let hills = 7.0 * wave(2.0, 1.0) + 4.0 * wave(-1.0, 4.0) + 1.5 * wave(7.0, 5.0);
    let is_mesa = wave(3.0, -2.0) * wave(1.0, 3.0) > 0.85;
    let soil = (69.0 + hills) as u8 + if is_mesa { 5 } else { 0 };
    let has_tree =
        i32::from(soil) > WATER_LEVEL && derive_seed(0, index as u64).is_multiple_of(151);
    let top = soil + if has_tree { TRUNK_HEIGHT } else { 0 };
    Column { soil, top }
}

impl Land {
    pub fn new(flat: bool) -> Self {
        let (soil, top) = (FLAT_HEIGHT, FLAT_HEIGHT);
        let column = |index| {
            if flat {
                Column { soil, top }
            } else {
                hilly(index)
            }
        };
        Self((0..TILE * TILE).map(column).collect())
    }

    pub fn column(&self, x: i32, z: i32) -> Column {
        self.0[(z.rem_euclid(TILE) * TILE + x.rem_euclid(TILE)) as usize]
    }

    /// A place near the origin that is not up a tree.
    pub fn spawn(&self, seed: u64) -> Point {
        let side = 2 * SPAWN_RADIUS as u64 + 1;
        let places = (0..).map(|attempt| {
            let random = derive_seed(seed, attempt);
            [random, random / side].map(|part| (part % side) as i32 - SPAWN_RADIUS)
        });
        let mut places = places.map(|[x, z]| (x, z, self.column(x, z)));
        let open = places.find(|(.., column)| column.top == column.soil);
        let (x, z, column) = open.expect("an endless search");
        Point {
            x: f64::from(x) + 0.5,
            y: column.top.into(),
            z: f64::from(z) + 0.5,
        }
    }
}
