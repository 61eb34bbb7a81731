//! Checks a `[script]` table and flattens it into instructions.

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::{Instruction, Round, Script, Wait};
use crate::model::{Act, Catalog, Identity, Point, Template};
use crate::profile::{
    Group, Node, Problem, Repeat, Step, Time, Verb, check_name, check_range, suggestion,
};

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
        self.script.repeats.push(Round {
            start,
            period,
            chats,
            chat_bytes: chats * lengths.iter().sum::<usize>() / lengths.len().max(1),
        });
        Ok(())
    }

    fn steps(&mut self, steps: &mut [Step], node: &Node) -> Result<(), Problem> {
        for (index, step) in steps.iter_mut().enumerate() {
            let node = node.items()[index].clone();
            let mut actions = self.actions(step, &node)?;
            let waits = [
                step.wait_for.is_some(),
                step.wait_for_teleport == Some(true),
                !step.either.is_empty(),
            ];
            let waits = waits.into_iter().filter(|&is_set| is_set).count();
            let blocks = step.wait.is_some() || step.walk_to.is_some();
            let complaint = match (actions.len(), waits) {
                (0, 0) => "does nothing; give it a key such as `chat`, `command` or `wait`",
                (2.., _) => "does several things, whose order is unclear; give each its own step",
                (_, 2..) => "waits for several things; give each its own step, or use `either`",
                (_, 1) if blocks => "both takes time and waits; give each its own step",
                (_, 0) if step.metric.is_some() => {
                    "has a `metric` but nothing to time; add `wait_for` or `wait_for_teleport`"
                }
                (_, 0) if step.timeout.is_some() && step.walk_to.is_none() => {
                    "has a `timeout` but waits for nothing; add `wait_for`"
                }
                _ => "",
            };
            if !complaint.is_empty() {
                return Err(node.problem(complaint));
            }
            self.script.instructions.append(&mut actions);
            if waits > 0 {
                self.wait(step, &node)?;
            }
        }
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
        if let Some([x, z]) = step.walk_to {
            check_range(node, "walk_to", x, -3e7..=3e7)?;
            check_range(node, "walk_to", z, -3e7..=3e7)?;
            let timeout = step.timeout.map(|time| time.0);
            actions.push(Instruction::WalkTo(Point { x, y: 0.0, z }, timeout));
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
            self.script.ready_metric = Some(self.catalog.metric("ready"));
            actions.push(Instruction::Ready);
        }
        actions.extend(step.wait.map(|time| Instruction::Pause(time.0)));
        actions.extend(step.pattern.map(Instruction::Follow));
        actions.extend((step.jump == Some(true)).then_some(Instruction::Jump));
        Ok(actions)
    }

    fn wait(&mut self, step: &mut Step, node: &Node) -> Result<(), Problem> {
        let place = self.emit(Instruction::End);
        let (mut texts, mut written, mut exits) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(text) = &step.wait_for {
            texts.push((self.template(text, &node.at("wait_for"), false)?, place + 1));
            written.push(format!("{text:?}"));
        }
        for (index, alternative) in step.either.iter_mut().enumerate() {
            let node = node.at("either").items()[index].clone();
            let template = self.template(&alternative.wait_for, &node.at("wait_for"), false)?;
            texts.push((template, self.script.instructions.len()));
            written.push(format!("{:?}", alternative.wait_for));
            self.steps(&mut alternative.then, &node.at("then"))?;
            exits.push(self.emit(Instruction::End));
        }
        let after = self.script.instructions.len();
        for exit in exits {
            self.script.instructions[exit] = Instruction::GoTo(after);
        }
        if let Some(name) = &step.metric {
            let built_in = Catalog::default();
            let taken = built_in
                .metric_names()
                .iter()
                .chain(self.catalog.counter_names());
            let taken = taken
                .map(String::as_str)
                .chain(["ready", "online", "stage", "server"]);
            check_name(&node.at("metric"), name, taken)?;
        }
        let timeout = step.timeout.unwrap_or(Time(self.default_timeout));
        check_range(
            node,
            "timeout",
            timeout,
            Time::millis(10)..=Time::seconds(3600),
        )?;
        let teleport = texts.is_empty();
        self.script.instructions[place] = Instruction::Await(Wait {
            texts,
            teleport,
            after,
            metric: step.metric.as_ref().map(|name| self.catalog.metric(name)),
            timeout: timeout.0,
            description: if teleport {
                "teleport".to_owned()
            } else {
                format!("message with {}", written.join(" or "))
            },
        });
        Ok(())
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
                    suggestion(key, &[Step::keys(), own].concat())
                ),
            })
        })
    }

    fn sample(&self, template: &Template) -> String {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        template.render(&mut random, |name| self.identity.variable(name))
    }

    fn template(&self, text: &str, node: &Node, is_open: bool) -> Result<Template, Problem> {
        if text.trim().is_empty() {
            return Err(node.problem("is empty; give it some text"));
        }
        let template = Template::parse(text).map_err(|message| node.problem(message))?;
        let is_unknown = |name: &&str| !is_open && self.identity.variable(name).is_none();
        if let Some(name) = template.variables().find(is_unknown) {
            let columns = self
                .identity
                .columns
                .iter()
                .map(|(name, _)| Arc::as_ref(name));
            let known: Vec<&str> = ["name", "n", "run"].into_iter().chain(columns).collect();
            let advice = match name {
                "password" => "set accounts.password, or give the accounts file that column".into(),
                _ => suggestion(name, &known),
            };
            return Err(node.problem(format!("{{{name}}} is not known; {advice}")));
        }
        Ok(template)
    }
}
