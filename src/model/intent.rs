//! What a bot wants to do, in no protocol's terms. The protocol decides what goes on the wire.

use std::any::Any;
use std::sync::Arc;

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

#[derive(Clone, Debug)]
pub enum Act {
    Probe(Probe),
    Chat(String),
    /// A command without its leading slash.
    Command(String),
    Verb(Call),
}

/// A script's step with one of the protocol's own verbs.
#[derive(Clone, Debug)]
pub struct Call {
    /// What the verb compiled its value into. Only the protocol knows the type.
    effect: Arc<dyn Any + Send + Sync>,
    pub texts: Vec<String>,
    /// The protocol has further variables for the texts, and checks their names itself.
    pub has_own_variables: bool,
    /// A later wait does not match what the server said before this.
    pub is_request: bool,
}

impl Call {
    pub fn new<T: Any + Send + Sync>(effect: T) -> Self {
        Self {
            effect: Arc::new(effect),
            texts: Vec::new(),
            has_own_variables: false,
            is_request: false,
        }
    }

    pub fn with_texts(mut self, texts: impl IntoIterator<Item = String>) -> Self {
        self.texts = Vec::from_iter(texts);
        self
    }

    pub fn with_own_variables(mut self) -> Self {
        self.has_own_variables = true;
        self
    }

    pub fn request(mut self) -> Self {
        self.is_request = true;
        self
    }

    pub fn effect<T: Any>(&self) -> &T {
        (self.effect.downcast_ref()).expect("a protocol is given only its own verbs")
    }
}

/// How a verb changes the way in which the bot moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Steer {
    Sneak(bool),
    Sprint(bool),
}

/// All that a bot does at one moment, so that it can share one write.
#[derive(Clone, Copy, Debug)]
pub struct Intent<'a> {
    /// Where the bot is on this tick; `None` between ticks, and while it is out of the world.
    pub pose: Option<&'a Pose>,
    pub acts: &'a [Act],
}
