//! What a walking bot may ask of the world around it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    Free,
    Solid,
    Water,
    /// Lava, and whatever else is neither to be entered nor stood on: fire, a cactus, a fence.
    Hazard,
}

pub trait Ground {
    /// The block at whole coordinates, or `None` where the server has not told us.
    fn block(&self, x: i32, y: i32, z: i32) -> Option<Block>;
}
