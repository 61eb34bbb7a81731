//! What a bot wants to do, in no protocol's terms. The protocol decides what goes on the wire.

/// A place in the world, in the game's own units; `y` is up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    pub position: Point,
    /// Degrees; 0 faces +z and 90 faces -x.
    pub yaw: f32,
    /// Degrees below the horizon.
    pub pitch: f32,
    pub on_ground: bool,
    pub against_wall: bool,
    pub flying: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Ping,
    Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gesture {
    Swing,
    Sneak(bool),
    Sprint(bool),
    SelectSlot(u8),
    UseItem,
    /// Breaks the block on the ground in front of the bot.
    Dig,
    /// Puts the held block on the ground in front of the bot.
    Place,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    Probe(Probe),
    Chat(String),
    /// A command without its leading slash.
    Command(String),
    Gesture(Gesture),
    /// Sends the message of this name from the protocol's table of the profile.
    Send(String),
    /// Moves on to another server. The protocol fills in values that it took from replies.
    Connect(String),
}

/// All that a bot does at one moment, so that it can share one write.
#[derive(Clone, Copy, Debug)]
pub struct Intent<'a> {
    /// Where the bot is on this tick; `None` between ticks, and while it is out of the world.
    pub pose: Option<&'a Pose>,
    pub acts: &'a [Act],
}
