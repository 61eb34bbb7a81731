//! Checks a `[script]` table and flattens it into instructions.

mod waits;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::steps::parse_coordinate;
use super::{Branch, Instruction, Script};
use crate::model::{Act, Catalog, Identity, Reports, Template};
use crate::profile::{
    Choice, Group, Node, NumberOrText, Problem, Repeat, Step, Time, Verb, check_range, keys_of,
    suggestion,
};

use waits::count_waits;

/// Each step's act with the place where it was written, for the protocol to accept or refuse.
pub type Samples = Vec<(Node, Act)>;

struct Compiler<'a> {
    script: Script,
    samples: Samples,
    verbs: &'a [Verb],
    /// Those of all protocols, to explain why one of them is refused.
    all_verbs: Vec<&'a Verb>,
    catalog: &'a mut Catalog,
    /// One bot, for trying the templates on.
    identity: &'a Identity,
    default_timeout: Duration,
    repeating: bool,
    /// The variables that the waits so far capture.
    captured: Vec<String>,
}

impl Script {
    /// Also puts the verbs' values in `group.script` into the form that `run.json` has.
    pub fn compile<'a>(
        group: &mut Group,
        verbs: &'a [Verb],
        all_verbs: impl Iterator<Item = &'a Verb>,
        identity: &Identity,
        catalog: &mut Catalog,
    ) -> Result<(Self, Samples), Problem> {
        let (settings, node) = (&mut group.script, group.tables.at("script"));
        let mut compiler = Compiler {
            script: Self::default(),
            samples: Vec::new(),
            verbs,
            all_verbs: all_verbs.collect(),
            catalog,
            identity,
            default_timeout: group.probes.timeout.0,
            repeating: false,
            captured: Vec::new(),
        };
        if !settings.join.is_empty() || !settings.repeat.is_empty() {
            compiler.steps(&mut settings.join, &node.at("join"))?;
            compiler.emit(Instruction::End);
        }
        compiler.repeating = true;
        for (index, repeat) in settings.repeat.iter_mut().enumerate() {
            compiler.repeat(repeat, &node.at("repeat").items()[index])?;
        }
        Ok((compiler.script, compiler.samples))
    }
}

impl<'a> Compiler<'a> {
    fn emit(&mut self, instruction: Instruction) -> usize {
        self.script.instructions.push(instruction);
        self.script.instructions.len() - 1
    }

    fn repeat(&mut self, repeat: &mut Repeat, node: &Node) -> Result<(), Problem> {
        let period = match (repeat.every, repeat.rate) {
            (Some(every), None) => {
                check_range(
                    node,
                    "every",
                    every,
                    Time::millis(10)..=Time::seconds(86_400),
                )?;
                every.0
            }
            (None, Some(rate)) => {
                check_range(node, "rate", rate, 1e-5..=100.0)?;
                Duration::from_secs_f64(1.0 / rate)
            }
            _ => {
                return Err(
                    node.problem("needs one of `every` and `rate`, such as every = \"10s\"")
                );
            }
        };
        if repeat.steps.is_empty() {
            return Err(node
                .at("steps")
                .problem("is empty; give it a step, or remove the repeat"));
        }
        let (start, samples_before) = (self.script.instructions.len(), self.samples.len());
        self.steps(&mut repeat.steps, &node.at("steps"))?;
        self.emit(Instruction::End);
        let lengths = self.samples[samples_before..]
            .iter()
            .filter_map(|(_, act)| match act {
                Act::Chat(text) | Act::Command(text) => Some(text.len()),
                _ => None,
            });
        let lengths: Vec<usize> = lengths.collect();
        let says = |step: &&Instruction| matches!(step, Instruction::Say(..));
        let said = self.script.instructions[start..]
            .iter()
            .filter(says)
            .count();
        let chats = said.min(lengths.len());
        self.script.repeats.push(super::Repeat {
            steps: start..self.script.instructions.len(),
            period,
            chats,
            chat_bytes: chats * lengths.iter().sum::<usize>() / lengths.len().max(1),
        });
        Ok(())
    }

    fn steps(&mut self, steps: &mut [Step], node: &Node) -> Result<(), Problem> {
        for (step, node) in steps.iter_mut().zip(node.items()) {
            let mut actions = self.actions(step, node)?;
            let reports = match actions.first() {
                Some(Instruction::Call(call, _)) => call.reports,
                _ => Reports::Nothing,
            };
            check_shape(step, actions.len(), reports).map_err(|rule| node.problem(rule))?;
            self.script.instructions.append(&mut actions);
            if !step.pick.is_empty() {
                self.pick(&mut step.pick, &node.at("pick"))?;
            } else if count_waits(step) > 0 || reports != Reports::Nothing {
                self.wait(step, reports, node)?;
            }
        }
        Ok(())
    }

    /// Compiles one of several lists of steps, of which only one runs. See `join_branches`.
    fn branch(&mut self, steps: &mut [Step], node: &Node) -> Result<Range<usize>, Problem> {
        let start = self.script.instructions.len();
        self.steps(steps, &node.at("then"))?;
        Ok(start..self.emit(Instruction::End) + 1)
    }

    /// Makes each branch go on with what is compiled next.
    fn join_branches<'b>(&mut self, branches: impl Iterator<Item = &'b Range<usize>>) {
        let after = self.script.instructions.len();
        for steps in branches {
            self.script.instructions[steps.end - 1] = Instruction::GoTo(after);
        }
    }

    fn pick(&mut self, choices: &mut [Choice], node: &Node) -> Result<(), Problem> {
        let place = self.emit(Instruction::End);
        let mut branches = Vec::new();
        for (Choice { weight, then }, node) in choices.iter_mut().zip(node.items()) {
            check_range(node, "weight", *weight, 1e-6..=1e9)?;
            let (weight, steps) = (*weight, self.branch(then, node)?);
            branches.push(Branch { weight, steps });
        }
        self.join_branches(branches.iter().map(|branch| &branch.steps));
        self.script.instructions[place] = Instruction::Pick(branches);
        Ok(())
    }

    /// An instruction for each thing that the step does.
    fn actions(&mut self, step: &mut Step, node: &Node) -> Result<Vec<Instruction>, Problem> {
        let mut actions = Vec::new();
        let commands = (step.command.iter()).map(|line| line.strip_prefix('/').unwrap_or(line));
        let texts = [
            (
                "chat",
                Act::Chat as fn(String) -> Act,
                step.chat.iter().map(String::as_str).collect::<Vec<_>>(),
            ),
            ("command", Act::Command, commands.collect()),
        ];
        for (key, make, lines) in texts.into_iter().filter(|text| !text.2.is_empty()) {
            let node = node.at(key);
            let mut templates = Vec::new();
            for line in lines {
                let template = self.template(line, &node, false)?;
                self.samples
                    .push((node.clone(), make(self.sample(&template))));
                templates.push(template);
            }
            actions.push(Instruction::Say(make, templates));
        }
        for (key, value) in &mut step.verbs {
            let node = node.get(key).expect("the key was read from this node");
            let verb = self.verb(key, node)?;
            *value = (verb.resolve)(node)?;
            let Some(call) = (verb.compile)(node)? else {
                continue;
            };
            let parse = |text: &String| self.template(text, node, call.has_own_variables);
            let texts: Vec<_> = call.texts.iter().map(parse).collect::<Result<_, _>>()?;
            let sample = (call.clone()).with_texts(texts.iter().map(|text| self.sample(text)));
            self.samples.push((node.clone(), Act::Verb(sample)));
            actions.push(Instruction::Call(call, texts));
        }
        if let Some(goal) = &step.walk_to {
            let [x, z] = goal
                .each_ref()
                .map(|it| self.coordinate(it, &node.at("walk_to")));
            actions.push(Instruction::WalkTo(
                [x?, z?],
                step.timeout.map(|time| time.0),
            ));
        }
        if step.ready == Some(true) {
            if self.repeating {
                return Err(node
                    .at("ready")
                    .problem("belongs in script.join, not in a repeat"));
            }
            if step.wait_for.is_some() || step.wait_for_teleport.is_some() {
                return Err(node
                    .at("ready")
                    .problem("needs a step of its own, after the wait"));
            }
            self.script.ready_metric = Some(self.catalog.join_metric("ready"));
            actions.push(Instruction::Ready);
        }
        actions.extend(step.wait.map(|time| Instruction::Pause(time.0)));
        actions.extend(step.pattern.map(Instruction::Follow));
        actions.extend((step.jump == Some(true)).then_some(Instruction::Jump));
        Ok(actions)
    }

    fn coordinate(&self, written: &NumberOrText, node: &Node) -> Result<Template, Problem> {
        let template = match written {
            NumberOrText::Number(number) => self.template(&number.to_string(), node, false)?,
            NumberOrText::Text(text) => self.template(text, node, false)?,
        };
        parse_coordinate(&self.sample(&template)).map_err(|rule| node.problem(rule))?;
        Ok(template)
    }

    fn verb(&self, key: &str, node: &Node) -> Result<&'a Verb, Problem> {
        self.verbs.iter().find(|it| it.key == key).ok_or_else(|| {
            let own = Vec::from_iter(self.verbs.iter().map(|verb| verb.key.to_owned()));
            node.problem(match self.all_verbs.iter().find(|it| it.key == key) {
                Some(other) => format!(
                    "is for {}; this protocol has chat, {}",
                    other.protocols(),
                    own.join(", ")
                ),
                None => format!(
                    "unknown key; {}",
                    suggestion(key, &[keys_of::<Step>(), own].concat())
                ),
            })
        })
    }

    fn sample(&self, template: &Template) -> String {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        template.render(&mut random, |name| self.sample_value(name))
    }

    fn sample_value(&self, name: &str) -> Option<String> {
        let is_captured = self.captured.iter().any(|it| it == name);
        (self.identity.variable(name)).or_else(|| is_captured.then(|| "0".to_owned()))
    }

    fn template(&self, text: &str, node: &Node, is_open: bool) -> Result<Template, Problem> {
        if text.trim().is_empty() {
            return Err(node.problem("is empty; give it some text"));
        }
        let template = Template::parse(text).map_err(|message| node.problem(message))?;
        let is_unknown = |name: &&str| !is_open && self.sample_value(name).is_none();
        if let Some(name) = template.variables().find(is_unknown) {
            let columns = self
                .identity
                .columns
                .iter()
                .map(|(name, _)| Arc::as_ref(name));
            let known: Vec<&str> = ["name", "n", "run"]
                .into_iter()
                .chain(columns)
                .chain(self.captured.iter().map(String::as_str))
                .collect();
            let advice = match name {
                "password" => "set accounts.password, or give the accounts file that column".into(),
                _ => suggestion(name, &known),
            };
            return Err(node.problem(format!("{{{name}}} is not known; {advice}")));
        }
        Ok(template)
    }
}

/// Refuses keys that make no sense together.
fn check_shape(step: &Step, actions: usize, reports: Reports) -> Result<(), &'static str> {
    let actions = actions + usize::from(!step.pick.is_empty());
    let waits = count_waits(step);
    let takes_time = step.wait.is_some() || step.walk_to.is_some() || !step.pick.is_empty();
    let has_no_end = waits == 0 && reports == Reports::Nothing;
    Err(match (actions, waits) {
        (0, 0) => "does nothing; give it a key such as `chat`, `command` or `wait`",
        (2.., _) => "does several things, whose order is unclear; give each its own step",
        (_, 2..) => "waits for several things; give each its own step, or use `either`",
        (_, 1) if takes_time => "both takes time and waits; give each its own step",
        _ if has_no_end && step.metric.is_some() => {
            "has a `metric` but nothing to time; add `wait_for` or `wait_for_teleport`"
        }
        _ if has_no_end && step.timeout.is_some() && step.walk_to.is_none() => {
            "has a `timeout` but waits for nothing; add `wait_for`"
        }
        _ if has_no_end && !step.fail_on.is_empty() => {
            "has `fail_on` but waits for nothing; add `wait_for`"
        }
        _ if step.wait_for.is_none() && !step.capture.is_empty() => {
            "has `capture` but no `wait_for` to take it from"
        }
        _ => return Ok(()),
    })
}
