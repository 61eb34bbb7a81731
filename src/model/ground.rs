//! What a walking bot may ask of the world around it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    Free,
    Solid,
    Water,
    /// Lava, and whatever else is neither to be entered nor stood on: fire, a cactus, a fence.
    Hazard,
}

/// Whether a bot may step into a column of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Ready,
    /// The server has yet to send it.
    Awaited,
    /// The server sent it, and we dropped it to save memory.
    Evicted,
}

pub trait Ground {
    /// The bot needs this column now. If it is awaited, the protocol times the wait.
    fn request(&self, _x: i32, _z: i32) -> Column {
        Column::Ready
    }

    /// The block at whole coordinates, or `None` where the server has not told us.
    fn block(&self, x: i32, y: i32, z: i32) -> Option<Block>;
}
