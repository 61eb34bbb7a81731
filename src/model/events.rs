//! What goes into a session, and what comes out of it.

use std::any::Any;
use std::time::Duration;

use super::{
    Address, Counter, Failure, Intent, Metric, Moment, Point, Pose, Progress, ServerFacts, Steer,
    Ticket, WebRequest, WebResponse,
};

/// One of a session's connections. The session numbers them, and may reuse a closed one's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Stream,
    Datagrams,
}

pub type Computed = Box<dyn Any + Send>;
/// Slow work, such as RSA, that must not delay other bots' ticks.
pub type Job = Box<dyn FnOnce() -> Computed + Send>;

pub fn job<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Job {
    Box::new(|| Box::new(work()))
}

pub enum Input<'a> {
    Start,
    Connected(Link),
    /// Some bytes of a stream, or one datagram. The session may overwrite them, to decrypt in place.
    Received {
        link: Link,
        bytes: &'a mut [u8],
        /// When they reached this machine; a little before `now`.
        arrived: Moment,
    },
    /// The link failed to open, broke, or was closed by the server. Not sent after `Disconnect`.
    Closed(Link, Failure),
    /// A web request's outcome. Any HTTP status is a response; a `Failure` means there was none.
    Fetched(Ticket, Result<WebResponse, Failure>),
    Computed(Computed),
    /// Sent only after the first `Placed`.
    Act(Intent<'a>),
    Timeout,
    /// The last input: say goodbye now, if the protocol has a way to. The driver closes the links.
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// The server put the bot into a world: a join, a respawn, another dimension or server.
    Spawn,
    /// The server moved the bot. That is a set-back, unless its script waits for a teleport.
    Teleport,
}

/// What a session, or a player, asks of the driver.
pub enum Output {
    /// Opens a link. The driver looks the name up, asks the guard, and times `connect`.
    Connect(Link, Carrier, Address),
    /// The next `length` bytes of the outbox's wire; see `Outbox::write` and `Outbox::datagram`.
    Transmit {
        link: Link,
        length: usize,
    },
    Disconnect(Link),
    Fetch(Ticket, Box<WebRequest>),
    /// The wait for the result is our own, so the driver takes it out of the steps that it times.
    Compute(Job),

    /// A step of the login begins. The name is the `phase` of a failure, and a line of `check`.
    Reached(&'static str),
    /// The bot is now here. The first one completes the join.
    Placed(Pose, Placement),
    /// The bot is out of the world, as when dead or between servers, until the next `Placed`.
    Suspended,
    /// Knockback, in units a tick.
    Pushed(Point),
    MayFly(bool),
    Steered(Steer),
    /// Text that a script may wait for: a chat line, or the name of a message that was pushed.
    Heard(String),
    /// Like `Heard`, for text that every player is shown, such as others' chat or a boss bar.
    Overheard(String),
    /// How far the verb has come for which a step waits with this ticket.
    Progressed(Ticket, Progress),

    /// A question goes out with this input's writes. The driver times it, and counts it as lost
    /// if it times out or the server drops the bot.
    Asked(Metric, Ticket),
    /// Ignored if the question is unknown or has already timed out.
    Answered(Metric, Ticket),
    /// The question was answered with an error, which counts as lost.
    Refused(Metric, Ticket),
    /// The question will get no answer to time, though the server was not slow.
    Withdrawn(Metric, Ticket),
    /// Something that began at the given moment ended with this input.
    Measured(Metric, Moment),
    /// Something that `Measured` would have timed never ended.
    Lost(Metric),
    /// The same, for something that began at the given moment and has had its time. It is not
    /// blamed on the server if we were frozen for most of that.
    TimedOut(Metric, Moment),
    /// Between an earlier arrival and this one, the server's clock gained this many ticks.
    Paced {
        since: Moment,
        ticks: u32,
    },
    /// A figure that the protocol worked out itself, such as a smoothed round trip.
    Sampled(Metric, Duration),
    Counted(Counter, u64),
    /// Counts one, unless the bot is still joining or its script may have brought this about.
    CountedUnlessScripted(Counter),

    /// From a player only: like `Asked`, with a step's own timeout.
    AskedWithin(Metric, Ticket, Duration),
    /// From a player only: the bot now counts as online.
    Ready,
    /// From a player only: a step failed after waiting from this moment, and the bot goes on.
    StepFailed(Box<Failure>, Moment),
    /// From a player only: a trial has tried every step.
    ScriptEnded,

    /// Something went wrong, and the bot goes on.
    Erred(Failure),
    /// The session is over. The driver closes its links and sends it nothing more.
    Ended(Failure),
    /// A survey's result, which ends it.
    Described(Box<ServerFacts>),
    /// A line for `check --trace`; see `Outbox::trace`.
    Traced(String),
}
