//! What a bot wants to do, in no protocol's terms. The protocol decides what goes on the wire.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::{Failure, Moment};

/// Ties an answer to its question. It need only be unique within one metric of one session.
pub type Ticket = u32;

/// A place in the world, in the game's own units; `y` is up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

impl Point {
    #[inline]
    pub fn squared_distance(self, to: Self) -> f64 {
        (self.x - to.x).powi(2) + (self.y - to.y).powi(2) + (self.z - to.z).powi(2)
    }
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
    pub reports: Reports,
    /// The step that waits for those reports, if one does.
    pub caller: Option<Caller>,
}

/// What a session tells of a verb, in `Output::Progressed`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reports {
    /// It is sent at once, and has no answer of its own.
    Nothing,
    /// It may have to wait for something before it is sent, and has no answer of its own.
    Sending,
    /// It may have to wait too, and the step lasts until the server has answered.
    Answer,
    /// It has an answer, which only a step with a `metric` or a `timeout` waits for.
    AnswerIfAsked,
}

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub ticket: Ticket,
    /// The step gives up if the verb is not sent by then, or not answered `timeout` after that.
    pub deadline: Moment,
    pub timeout: Duration,
    /// The verb has no answer to time, so an `action` probe is to go right behind it.
    pub wants_probe: bool,
}

/// Any number of `Blocked`, then `Sent`, then at most one of the others. `Failed` can come sooner.
#[derive(Debug)]
pub enum Progress {
    /// Why the verb cannot be sent yet, for the error if it never is.
    Blocked(String),
    Sent,
    Answered,
    /// It will get no answer, though the server did nothing wrong.
    Withdrawn,
    Failed(Box<Failure>),
}

impl Call {
    pub fn new<T: Any + Send + Sync>(effect: T) -> Self {
        Self {
            effect: Arc::new(effect),
            texts: Vec::new(),
            has_own_variables: false,
            is_request: false,
            reports: Reports::Nothing,
            caller: None,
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

    pub fn reporting(mut self, reports: Reports) -> Self {
        self.reports = reports;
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
    /// Face this point, and walk until it is within this distance. The bot's feet count as its eyes.
    Approach(Point, f64),
    /// Go on with the pattern.
    Release,
    /// Centre the pattern on where the bot is.
    Recentre,
}

/// All that a bot does at one moment, so that it can share one write.
#[derive(Clone, Copy, Debug)]
pub struct Intent<'a> {
    /// Where the bot is on this tick; `None` between ticks, and while it is out of the world.
    pub pose: Option<&'a Pose>,
    pub acts: &'a [Act],
}
