//! Runs a thread's instructions until one of them takes time.

use std::time::Duration;

use rand::seq::IndexedRandom;

use super::thread::{Shared, State, Thread};
use super::waits::{TIMEOUT_HINT, Waiter};
use super::{Instruction, Until, trial};
use crate::bot::steering::{Steering, distance};
use crate::bot::walker::Walker;
use crate::bot::{Role, TickOutput};
use crate::model::{Act, Call, Caller, Counter, Failure, Moment, Piece, Point, Template};

/// The parts of a player that a script works.
pub struct Body<'a> {
    pub role: &'a Role,
    pub walker: &'a mut Walker,
    pub steering: &'a mut Steering,
}

pub struct Stepper<'a, 'b> {
    pub thread: &'a mut Thread,
    pub shared: &'a mut Shared,
    pub body: &'a mut Body<'b>,
    pub now: Moment,
    pub out: &'a mut TickOutput,
}

impl Stepper<'_, '_> {
    /// Takes the thread as far as it can go now. False once it has ended.
    pub fn advance(&mut self) -> bool {
        match self.thread.state {
            State::Walking(goal) => self.follow_walk(goal),
            State::Running if self.thread.wake <= self.now => {
                self.out.was_due(self.thread.wake, self.thread.wake);
            }
            _ => {}
        }
        let instructions = &self.body.role.script.instructions;
        while self.thread.wake <= self.now {
            let instruction = &instructions[self.thread.place];
            if matches!(instruction, Instruction::End) {
                return false;
            }
            self.thread.resume_at(self.thread.place + 1, self.now);
            if let Err(failure) = self.execute(instruction) {
                // The steps that follow rest on this one. The last instruction is an end.
                self.thread.place = instructions.len() - 1;
                self.thread.fail(failure, self.now, self.shared, self.out);
            }
        }
        true
    }

    fn here(&self) -> Point {
        self.body.walker.pose().position
    }

    fn follow_walk(&mut self, goal: Point) {
        let (role, here) = (self.body.role, self.here());
        let stride = role.movement.speed * role.tick.as_secs_f64();
        let has_arrived = distance(here, goal) <= stride.max(0.5);
        if !has_arrived && self.now < self.thread.wake {
            return;
        }
        self.body.steering.head_for(None);
        self.body.steering.recentre(role, here, None);
        self.thread.resume_at(self.thread.place, self.now);
        if has_arrived {
            return self.out.count(Counter::STEPS_DONE, 1);
        }
        let message = format!("the bot did not reach {}, {}", goal.x, goal.z);
        let failure = Failure::new("script_timeout", message).with_hint(TIMEOUT_HINT);
        self.thread.fail(failure, self.now, self.shared, self.out);
    }

    /// The thread's place is already that of the next instruction.
    fn execute(&mut self, instruction: &Instruction) -> Result<(), Failure> {
        let (role, here) = (self.body.role, self.here());
        match instruction {
            Instruction::Say(make, texts) => self.say(*make, texts)?,
            Instruction::Call(call, texts) => self.call(call, texts)?,
            Instruction::Jump => self.body.walker.jump(),
            Instruction::Follow(pattern) => self.body.steering.recentre(role, here, Some(*pattern)),
            Instruction::Ready => self.shared.is_ready = true,
            Instruction::Pause(time) if self.shared.trial.is_some() => {
                self.thread.wake += trial::LONGEST_PAUSE.min(*time);
            }
            Instruction::Pause(time) => self.thread.wake += *time,
            Instruction::WalkTo(goal, timeout) => self.walk_to(goal, *timeout)?,
            Instruction::Await(wait) if wait.is_optional => self.thread.place = wait.after,
            Instruction::Await(wait) => {
                self.thread.place -= 1;
                self.thread.ticket = self.shared.next_ticket();
                let (thread, shared, out) = (&mut *self.thread, &mut *self.shared, &mut *self.out);
                Waiter {
                    thread,
                    wait,
                    shared,
                    now: self.now,
                    out,
                }
                .begin();
            }
            Instruction::Pick(branches) => {
                let branch = match &mut self.shared.trial {
                    Some(trial) => trial.pick(&role.script, branches),
                    None => (branches.choose_weighted(&mut self.thread.random, |it| it.weight))
                        .expect("the weights were checked"),
                };
                self.thread.place = branch.steps.start;
            }
            Instruction::GoTo(place) => self.thread.place = *place,
            Instruction::End => {}
        }
        Ok(())
    }

    fn say(&mut self, make: fn(String) -> Act, texts: &[Template]) -> Result<(), Failure> {
        let template = texts
            .choose(&mut self.thread.random)
            .expect("a step has a text");
        let act = make(self.thread.fill(template, self.shared)?);
        // A server, or another player, must not get the bot to run a command of its choosing.
        if let (Act::Chat(line), [Piece::Variable(name), ..]) = (&act, &template.pieces[..])
            && line.starts_with('/')
            && self.shared.identity.variable(name).is_none()
        {
            let message = format!("{{{name}}} starts with a slash, so it was not sent as chat");
            return Err(Failure::new("bad_value", message).with_hint("Use `command` to run it."));
        }
        self.shared.inbox.note_request();
        self.out.acts.push(act);
        Ok(())
    }

    fn call(&mut self, call: &Call, texts: &[Template]) -> Result<(), Failure> {
        let mut call = call.clone();
        for (text, template) in call.texts.iter_mut().zip(texts) {
            *text = if call.has_own_variables {
                self.thread.render(template, self.shared)
            } else {
                self.thread.fill(template, self.shared)?
            };
        }
        if call.is_request {
            self.shared.inbox.note_request();
        }
        if let Instruction::Await(wait) = &self.body.role.script.instructions[self.thread.place]
            && wait.awaits_sending
            && (!wait.is_optional || self.shared.trial.is_some())
        {
            self.thread.ticket = self.shared.next_ticket();
            self.thread.wake = self.now + wait.timeout;
            self.thread.state = State::Preparing("the step could not be sent".to_owned());
            call.caller = Some(Caller {
                ticket: self.thread.ticket,
                deadline: self.thread.wake,
                timeout: wait.timeout,
                wants_probe: wait.until == Until::Probe,
            });
        }
        self.out.acts.push(Act::Verb(call));
        Ok(())
    }

    fn walk_to(&mut self, goal: &[Template; 2], timeout: Option<Duration>) -> Result<(), Failure> {
        let [x, z] = goal.each_ref().map(|template| {
            let text = self.thread.fill(template, self.shared)?;
            parse_coordinate(&text)
                .map_err(|rule| Failure::new("bad_value", format!("walk_to {rule}")))
        });
        let goal = Point {
            x: x?,
            y: 0.0,
            z: z?,
        };
        let role = self.body.role;
        let seconds = 10.0 + 2.0 * distance(self.here(), goal) / role.movement.speed;
        let ample = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        self.body.steering.head_for(Some(goal));
        self.thread.wake = self.now + timeout.unwrap_or(ample).max(role.tick);
        self.thread.state = State::Walking(goal);
        Ok(())
    }
}

pub fn parse_coordinate(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|it: &f64| it.abs() <= 3e7);
    number.ok_or_else(|| format!("needs numbers from -30000000 to 30000000, not {text:?}"))
}
