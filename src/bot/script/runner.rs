//! One bot's way through its script. Rounds start on schedule even while earlier ones still wait,
//! so a slow server gets the same load as a quick one.

use std::collections::VecDeque;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Instruction, Script, Wait};
use crate::bot::schedule::Schedule;
use crate::bot::steering::{Steering, distance};
use crate::bot::walker::Walker;
use crate::bot::{Role, TickOutput};
use crate::model::{Act, Failure, Identity, Moment, Output, Point, Template, Ticket, derive_seed};
use crate::profile::Time;

const MOST_ROUNDS_AT_ONCE: usize = 1024;
/// Messages that are kept for a wait that has not begun yet, and the characters kept of each.
const MOST_KEPT_MESSAGES: usize = 32;
const MOST_KEPT_CHARACTERS: usize = 1024;

/// The parts of a player that a script works.
pub struct Body<'a> {
    pub role: &'a Role,
    pub walker: &'a mut Walker,
    pub steering: &'a mut Steering,
    pub ready: bool,
}

pub struct ScriptRunner {
    identity: Identity,
    seed: u64,
    /// Oldest first. The steps on joining are the only one until they end.
    threads: Vec<Thread>,
    has_begun: bool,
    /// One for each repeat, once the steps on joining are over.
    rounds: Option<Vec<Schedule>>,
    rounds_begun: Vec<u32>,
    /// In lower case.
    unclaimed: VecDeque<String>,
    tickets: Ticket,
}

struct Thread {
    place: usize,
    wake: Moment,
    state: State,
    /// Its own, so that its choices do not depend on how other rounds interleave with it.
    random: Xoshiro256PlusPlus,
}

enum State {
    Running,
    Walking(Point),
    /// With the texts filled in and in lower case.
    Waiting(Ticket, Vec<String>),
}

impl Thread {
    fn new(place: usize, wake: Moment, seed: u64) -> Self {
        Self {
            place,
            wake,
            state: State::Running,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        }
    }

    /// Ends the thread's wait if this message, or with `None` a teleport, is what it waits for.
    fn offer(
        &mut self,
        script: &Script,
        now: Moment,
        text: Option<&str>,
        tick_output: &mut TickOutput,
    ) -> bool {
        let (State::Waiting(ticket, patterns), Instruction::Await(wait)) =
            (&self.state, &script.instructions[self.place])
        else {
            return false;
        };
        let next = match text {
            None => wait.teleport.then_some(wait.after),
            Some(text) => (patterns.iter().position(|pattern| holds(text, pattern)))
                .map(|index| wait.texts[index].1),
        };
        let Some(next) = next else { return false };
        tick_output
            .outputs
            .extend(wait.metric.map(|metric| Output::Answered(metric, *ticket)));
        (self.place, self.wake, self.state) = (next, now, State::Running);
        true
    }
}

/// Whether `text` holds the pattern, in which `*` stands for anything.
fn holds(text: &str, pattern: &str) -> bool {
    let after = |rest: usize, part: &str| Some(rest + text[rest..].find(part)? + part.len());
    pattern.split('*').try_fold(0, after).is_some()
}

impl ScriptRunner {
    pub fn new(identity: Identity, seed: u64) -> Self {
        Self {
            identity,
            seed,
            threads: vec![Thread::new(0, Moment::NEVER, seed)],
            has_begun: false,
            rounds: None,
            rounds_begun: Vec::new(),
            unclaimed: VecDeque::new(),
            tickets: 0,
        }
    }

    /// Whether the script was waiting for this.
    pub fn placed(&mut self, script: &Script, now: Moment, tick_output: &mut TickOutput) -> bool {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.threads[0].wake = now;
        }
        (self.threads.iter_mut()).any(|thread| thread.offer(script, now, None, tick_output))
    }

    pub fn hear(&mut self, script: &Script, now: Moment, text: &str, tick_output: &mut TickOutput) {
        if self.threads.is_empty() {
            return;
        }
        let text = text.to_lowercase();
        if !(self.threads.iter_mut())
            .any(|thread| thread.offer(script, now, Some(&text), tick_output))
        {
            if self.unclaimed.len() == MOST_KEPT_MESSAGES {
                self.unclaimed.pop_front();
            }
            self.unclaimed
                .push_back(text.chars().take(MOST_KEPT_CHARACTERS).collect());
        }
    }

    pub fn deadline(&self) -> Moment {
        let rounds = self.rounds.iter().flatten().map(Schedule::next);
        let threads = self.threads.iter().map(|thread| thread.wake);
        rounds.chain(threads).min().unwrap_or(Moment::NEVER)
    }

    pub fn run(&mut self, now: Moment, body: &mut Body<'_>, tick_output: &mut TickOutput) {
        let script = &body.role.script;
        self.begin_rounds(script, now, tick_output);
        let mut threads = std::mem::take(&mut self.threads);
        threads.retain_mut(|thread| self.advance(thread, now, body, tick_output));
        self.threads = threads;
        if self.threads.is_empty() {
            self.unclaimed = VecDeque::new();
            body.ready = true;
            if self.rounds.is_none() {
                let mut random = Xoshiro256PlusPlus::seed_from_u64(!self.seed);
                let start = |period| Schedule::even(now, period, random.random());
                let periods = script.repeats.iter().map(|round| round.period);
                self.rounds = Some(periods.map(start).collect());
                self.rounds_begun = vec![0; script.repeats.len()];
            }
        }
    }

    fn begin_rounds(&mut self, script: &Script, now: Moment, tick_output: &mut TickOutput) {
        for (index, schedule) in self.rounds.iter_mut().flatten().enumerate() {
            if schedule.poll(now, tick_output).is_none() {
                continue;
            }
            if self.threads.len() == MOST_ROUNDS_AT_ONCE {
                let message = format!("a round was skipped: {MOST_ROUNDS_AT_ONCE} were under way");
                let hint = "Repeat less often, or shorten the round's waits and timeouts.";
                let failure = Failure::new("script_backlog", message).with_hint(hint);
                tick_output.outputs.push(Output::StepFailed(failure));
                continue;
            }
            self.rounds_begun[index] += 1;
            let seed = derive_seed(
                self.seed,
                (index as u64) << 32 | u64::from(self.rounds_begun[index]),
            );
            self.threads
                .push(Thread::new(script.repeats[index].start, now, seed));
        }
    }

    /// Takes a thread as far as it can go now. False once it has ended.
    fn advance(
        &mut self,
        thread: &mut Thread,
        now: Moment,
        body: &mut Body<'_>,
        tick_output: &mut TickOutput,
    ) -> bool {
        let (role, here) = (body.role, body.walker.pose().position);
        let stride = role.movement.speed * role.tick.as_secs_f64();
        let missed = match (&thread.state, &role.script.instructions[thread.place]) {
            (State::Walking(goal), _) if distance(here, *goal) <= stride.max(0.5) => None,
            _ if now < thread.wake => return true,
            (State::Walking(goal), _) => {
                Some(format!("the bot did not reach {}, {}", goal.x, goal.z))
            }
            (State::Waiting(..), Instruction::Await(wait)) => {
                thread.place = wait.after;
                Some(format!(
                    "no {} came within {}",
                    wait.description,
                    Time(wait.timeout)
                ))
            }
            _ => {
                tick_output.was_due(thread.wake, thread.wake);
                None
            }
        };
        if let State::Walking(_) = std::mem::replace(&mut thread.state, State::Running) {
            body.steering.head_for(None);
            body.steering.recentre(role, here, None);
        }
        if let Some(message) = missed {
            let hint = "See what the server sends with `tickswarm check --trace`, or raise the step's timeout.";
            let failure = Failure::new("script_timeout", message).with_hint(hint);
            tick_output.outputs.push(if body.ready {
                Output::StepFailed(failure)
            } else {
                Output::Ended(failure)
            });
            if !body.ready {
                thread.wake = Moment::NEVER;
                return true;
            }
        }
        thread.wake = now;
        while thread.wake <= now {
            let instruction = &role.script.instructions[thread.place];
            if matches!(instruction, Instruction::End) {
                return false;
            }
            self.execute(instruction, thread, now, body, tick_output);
        }
        true
    }

    fn execute(
        &mut self,
        instruction: &Instruction,
        thread: &mut Thread,
        now: Moment,
        body: &mut Body<'_>,
        tick_output: &mut TickOutput,
    ) {
        let here = body.walker.pose().position;
        let mut next = thread.place + 1;
        match instruction {
            Instruction::Say(make, texts) => {
                let text = texts.choose(&mut thread.random).expect("a step has a text");
                let text = text.render(&mut thread.random, |name| self.identity.variable(name));
                // What was said before a request cannot be its reply.
                self.unclaimed.clear();
                tick_output.acts.push(make(text));
            }
            Instruction::Call(call, texts) => {
                let fill = |text: &Template| {
                    text.render(&mut thread.random, |name| self.identity.variable(name))
                };
                if call.is_request {
                    self.unclaimed.clear();
                }
                let call = call.clone().with_texts(texts.iter().map(fill));
                tick_output.acts.push(Act::Verb(call));
            }
            Instruction::Jump => body.walker.jump(),
            Instruction::Follow(pattern) => body.steering.recentre(body.role, here, Some(*pattern)),
            Instruction::Ready => body.ready = true,
            Instruction::Pause(time) => thread.wake = now + *time,
            Instruction::WalkTo(goal, timeout) => {
                let seconds = 10.0 + 2.0 * distance(here, *goal) / body.role.movement.speed;
                let ample = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
                body.steering.head_for(Some(*goal));
                thread.wake = now + timeout.unwrap_or(ample).max(body.role.tick);
                thread.state = State::Walking(*goal);
            }
            Instruction::Await(wait) => {
                return self.begin_wait(wait, thread, now, body.role, tick_output);
            }
            Instruction::GoTo(place) => next = *place,
            Instruction::End => {}
        }
        thread.place = next;
    }

    fn begin_wait(
        &mut self,
        wait: &Wait,
        thread: &mut Thread,
        now: Moment,
        role: &Role,
        tick_output: &mut TickOutput,
    ) {
        self.tickets = self.tickets.wrapping_add(1);
        let asked = |metric| Output::AskedWithin(metric, self.tickets, wait.timeout);
        tick_output.outputs.extend(wait.metric.map(asked));
        let texts = wait.texts.iter().map(|(text, _)| {
            let text = text.render(&mut thread.random, |name| self.identity.variable(name));
            text.to_lowercase()
        });
        thread.state = State::Waiting(self.tickets, texts.collect());
        thread.wake = now + wait.timeout;
        let claims = |text: &String| thread.offer(&role.script, now, Some(text), tick_output);
        if let Some(index) = self.unclaimed.iter().position(claims) {
            self.unclaimed.drain(..=index);
        }
    }
}
