//! One bot's behaviour for one session: its ticks, its probes and its script.

#[cfg(test)]
mod tests;

use std::time::Duration;

use super::schedule::Schedule;
use super::script::{Body, ScriptRunner};
use super::steering::{Steering, distance};
use super::walker::{Step, Stride, Walker};
use super::{Role, TickOutput};
use crate::model::{
    Act, Counter, Ground, Identity, Moment, Output, Placement, Point, Pose, Probe, Progress, Steer,
    Ticket, derive_seed,
};

/// Successive multiples of this fill a period evenly, for any number of bots and any shard.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
/// A teleport that goes further than this takes the bot to a new place; a shorter one is a wall.
const RELOCATION_BLOCKS: f64 = 16.0;
/// How long after a join a lobby may still send the bot on, and after a step a queue may.
const JOIN_EFFECTS: Duration = Duration::from_secs(5);
const STEP_EFFECTS: Duration = Duration::from_secs(30);
/// Minestom tells a player its place twice when it moves one to another world.
const TELEPORT_REPEAT: Duration = Duration::from_secs(1);

pub struct Player {
    bot: u64,
    seed: u64,
    walker: Walker,
    steering: Steering,
    /// From the first placement on.
    ticks: Option<Schedule>,
    /// From when the bot is ready.
    probes: Option<Schedule>,
    in_world: bool,
    ready: bool,
    /// Until when the server may be acting on the join, or on a command or verb.
    effects_until: Moment,
    /// Until when one more teleport is a part of the last that the script asked for.
    repeat_until: Moment,
    runner: Option<Box<ScriptRunner>>,
}

impl Player {
    pub fn new(role: &Role, identity: &Identity) -> Self {
        let seed = identity.seed;
        let runner = || {
            Box::new(ScriptRunner::new(
                role,
                identity.clone(),
                derive_seed(seed, 1),
            ))
        };
        Self {
            bot: identity.number,
            seed,
            walker: Walker::default(),
            steering: Steering::new(role.movement.pattern, identity.number, derive_seed(seed, 0)),
            ticks: None,
            probes: None,
            in_world: false,
            ready: false,
            effects_until: Moment::START,
            repeat_until: Moment::START,
            runner: (!role.script.is_empty()).then(runner),
        }
    }

    pub fn place(
        &mut self,
        role: &Role,
        now: Moment,
        placed: (Pose, Placement),
        tick_output: &mut TickOutput,
    ) {
        let (pose, mut placement) = placed;
        let is_first = self.ticks.is_none();
        let awaited = (self.runner.as_mut())
            .is_some_and(|runner| runner.placed(&role.script, now, tick_output));
        if awaited {
            self.repeat_until = now + TELEPORT_REPEAT;
        } else if placement == Placement::Teleport && self.ready {
            let is_repeat = now < std::mem::take(&mut self.repeat_until);
            tick_output.count(Counter::SETBACKS, (!is_repeat).into());
        }
        let far = distance(self.walker.pose().position, pose.position) > RELOCATION_BLOCKS;
        if is_first || awaited || far || placement == Placement::Spawn {
            placement = Placement::Spawn;
            self.steering.recentre(role, pose.position, None);
        }
        self.walker.place(pose, placement);
        if !std::mem::replace(&mut self.in_world, true)
            && let Some(runner) = &mut self.runner
        {
            runner.resume(&role.script, now, tick_output);
        }
        if is_first {
            let phase = (self.bot as f64 * GOLDEN_RATIO).fract();
            self.ticks = Some(Schedule::even(now, role.tick, phase));
            if !role.script.has_ready_step() {
                self.become_ready(role, now, tick_output);
            }
        }
    }

    fn become_ready(&mut self, role: &Role, now: Moment, tick_output: &mut TickOutput) {
        self.ready = true;
        self.effects_until = self.effects_until.max(now + JOIN_EFFECTS);
        let seed = derive_seed(self.seed, 2);
        self.probes = (role.probe_period).map(|period| Schedule::jittered(now, period, seed));
        tick_output.outputs.push(Output::Ready);
    }

    pub fn suspend(&mut self) {
        self.in_world = false;
    }

    pub fn push(&mut self, velocity: Point) {
        self.walker.push(velocity);
    }

    pub fn allow_flight(&mut self, allowed: bool) {
        self.steering.may_fly = allowed;
    }

    pub fn steer(&mut self, role: &Role, steer: Steer) {
        (self.steering).steer(role, self.walker.pose().position, steer);
    }

    /// `is_for_all` marks what is shown to every player, which is less likely to be a reply.
    pub fn hear(
        &mut self,
        role: &Role,
        now: Moment,
        text: &str,
        is_for_all: bool,
        tick_output: &mut TickOutput,
    ) {
        if let Some(runner) = &mut self.runner {
            runner.hear(&role.script, now, text, is_for_all, tick_output);
        }
    }

    pub fn report(
        &mut self,
        role: &Role,
        now: Moment,
        ticket: Ticket,
        progress: Progress,
        tick_output: &mut TickOutput,
    ) {
        if let Some(runner) = &mut self.runner {
            runner.report(&role.script, now, ticket, progress, tick_output);
        }
    }

    /// An `action` probe has gone out.
    pub fn probe_sent(&mut self, now: Moment) {
        self.runner.iter_mut().for_each(|it| it.probe_sent(now));
    }

    /// The game loop has answered the `action` probe that was sent at `asked`.
    pub fn probe_answered(
        &mut self,
        role: &Role,
        now: Moment,
        asked: Moment,
        tick_output: &mut TickOutput,
    ) {
        if let Some(runner) = &mut self.runner {
            runner.probe_answered(&role.script, now, asked, tick_output);
        }
    }

    /// The script's waits for the server.
    pub fn open_waits(&self) -> usize {
        self.runner.as_ref().map_or(0, |it| it.timeouts().count())
    }

    /// Whether what the server does now may be part of the join, or follow from a step.
    pub fn may_have_asked(&self, now: Moment) -> bool {
        !self.ready || now < self.effects_until || self.open_waits() > 0
    }

    /// When `expire` is next due.
    #[inline]
    pub fn next_timeout(&self) -> Moment {
        let soonest = self.runner.as_ref().and_then(|it| it.timeouts().min());
        soonest.unwrap_or(Moment::NEVER)
    }

    /// All that a bot does while it can take no step.
    pub fn expire(&mut self, role: &Role, now: Moment, tick_output: &mut TickOutput) {
        if let Some(runner) = &mut self.runner {
            runner.expire(&role.script, now, false, tick_output);
        }
    }

    #[inline]
    pub fn deadline(&self, role: &Role) -> Moment {
        let probes = self.probes.as_ref().filter(|_| !role.probes_share_ticks);
        let script = self.runner.as_ref().filter(|_| self.in_world);
        let next = |schedule: Option<&Schedule>| schedule.map_or(Moment::NEVER, Schedule::next);
        let script = script.map_or_else(|| self.next_timeout(), |runner| runner.deadline());
        next(self.ticks.as_ref()).min(next(probes)).min(script)
    }

    /// Does all that is due.
    #[inline]
    pub fn act(
        &mut self,
        role: &Role,
        now: Moment,
        ground: Option<&dyn Ground>,
        tick_output: &mut TickOutput,
    ) {
        if let Some(missed) = self
            .ticks
            .as_mut()
            .and_then(|ticks| ticks.poll(now, tick_output))
        {
            tick_output.ticked = true;
            if self.in_world {
                tick_output.moves_missed += missed;
                self.walk(role, ground.filter(|_| role.movement.terrain), tick_output);
            }
        }
        if let Some(runner) = self.runner.as_mut().filter(|_| self.in_world) {
            let mut body = Body {
                role,
                walker: &mut self.walker,
                steering: &mut self.steering,
            };
            runner.run(now, &mut body, tick_output);
            if (tick_output.acts.iter()).any(|act| matches!(act, Act::Command(_) | Act::Verb(_))) {
                self.effects_until = now + STEP_EFFECTS;
            }
            if runner.is_ready() && !self.ready {
                self.become_ready(role, now, tick_output);
            }
        } else {
            self.expire(role, now, tick_output);
        }
        let is_due = self.probes.as_mut().is_some_and(|probes| {
            match (role.probes_share_ticks, tick_output.ticked) {
                (false, _) => probes.poll(now, tick_output).is_some(),
                (true, true) => probes
                    .take(now)
                    .inspect(|it| tick_output.skipped += it.1)
                    .is_some(),
                (true, false) => false,
            }
        });
        if is_due {
            tick_output
                .acts
                .extend([Probe::Ping, Probe::Action].map(Act::Probe));
        }
    }

    #[inline]
    fn walk(&mut self, role: &Role, ground: Option<&dyn Ground>, tick_output: &mut TickOutput) {
        let pose = self.walker.pose();
        let stride = self.steering.stride(role, pose.position, self.ready);
        let standing = Stride {
            yaw: pose.yaw,
            ..Stride::default()
        };
        match self
            .walker
            .step(stride.unwrap_or(standing), role.tick, ground)
        {
            Step::Walked => {}
            Step::Blocked => self.steering.turn(ground.is_some()),
            Step::BoxedIn => {
                self.steering.turn(ground.is_some());
                tick_output.count(Counter::BOXED_IN, 1);
            }
        }
        let pose = *self.walker.pose();
        let pitch = self.steering.pitch(pose.position).unwrap_or(pose.pitch);
        tick_output.pose = Some(Pose { pitch, ..pose });
    }
}
