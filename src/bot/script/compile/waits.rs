//! Compiles what a step waits for.

use super::Compiler;
use crate::bot::script::{Instruction, Reply, Until, Wait};
use crate::model::{Catalog, Metric, Piece, Reports, Template};
use crate::profile::{Node, Problem, Step, Time, check_name, check_range};

pub fn count_waits(step: &Step) -> usize {
    let waits = [
        step.wait_for.is_some(),
        step.wait_for_teleport == Some(true),
        !step.either.is_empty(),
    ];
    waits.into_iter().filter(|&is_set| is_set).count()
}

impl Compiler<'_> {
    pub(super) fn wait(
        &mut self,
        step: &mut Step,
        reports: Reports,
        node: &Node,
    ) -> Result<(), Problem> {
        let place = self.emit(Instruction::End);
        let (mut replies, mut written, mut branches) = (Vec::new(), Vec::new(), Vec::new());
        for text in &step.fail_on {
            replies.push(Reply {
                pattern: self.template(text, &node.at("fail_on"), false)?,
                captures: Vec::new(),
                next: None,
            });
        }
        if let Some(text) = &step.wait_for {
            replies.push(self.reply(text, &step.capture, node)?);
            written.push(format!("{text:?}"));
        }
        for (alternative, node) in step.either.iter_mut().zip(node.at("either").items()) {
            replies.push(self.reply(&alternative.wait_for, &alternative.capture, node)?);
            written.push(format!("{:?}", alternative.wait_for));
            branches.push(self.branch(&mut alternative.then, node)?);
        }
        self.join_branches(branches.iter());
        let timeout = step.timeout.unwrap_or(Time(self.default_timeout));
        check_range(
            node,
            "timeout",
            timeout,
            Time::millis(10)..=Time::seconds(3600),
        )?;
        let is_asked_for =
            step.metric.is_some() || step.timeout.is_some() || !step.fail_on.is_empty();
        let until = match reports {
            _ if !written.is_empty() => Until::Message,
            _ if step.wait_for_teleport == Some(true) => Until::Teleport,
            Reports::Sending if step.metric.is_some() || !step.fail_on.is_empty() => Until::Probe,
            Reports::Sending => Until::Sent,
            _ => Until::Answer,
        };
        let verb = step.verbs.keys().next().map_or("", String::as_str);
        let metric = (step.metric.as_ref()).map(|name| self.metric(name, &node.at("metric")));
        self.script.instructions[place] = Instruction::Await(Wait {
            until,
            replies,
            awaits_sending: reports != Reports::Nothing,
            is_optional: reports == Reports::AnswerIfAsked
                && until == Until::Answer
                && !is_asked_for,
            after: self.script.instructions.len(),
            metric: metric.transpose()?,
            timeout: timeout.0,
            description: match until {
                Until::Message => format!("message with {}", written.join(" or ")),
                Until::Teleport => "teleport".to_owned(),
                _ => format!("answer to `{verb}`"),
            },
        });
        Ok(())
    }

    /// A reply after which the script goes on with what is compiled next.
    fn reply(&mut self, text: &str, capture: &[String], node: &Node) -> Result<Reply, Problem> {
        let pattern = self.template(text, &node.at("wait_for"), false)?;
        let stars = text.matches('*').count();
        if !capture.is_empty() && capture.len() != stars {
            let rule = format!("needs a name for each `*` in `wait_for`, which has {stars}");
            return Err(node.at("capture").problem(rule));
        }
        let captures = Vec::from_iter(capture.iter().map(|name| name.to_lowercase()));
        for name in &captures {
            let as_variable = Template::parse(&format!("{{{name}}}")).unwrap_or_default();
            if as_variable.pieces != [Piece::Variable(name.clone())] {
                let rule = format!("{name:?} cannot name a variable; use letters, digits and `_`");
                return Err(node.at("capture").problem(rule));
            }
            if self.identity.variable(name).is_some() {
                let rule = format!("the name {name:?} is taken; choose another");
                return Err(node.at("capture").problem(rule));
            }
        }
        self.captured.extend(captures.iter().cloned());
        Ok(Reply {
            pattern,
            captures,
            next: Some(self.script.instructions.len()),
        })
    }

    fn metric(&mut self, name: &str, node: &Node) -> Result<Metric, Problem> {
        let built_in = Catalog::default();
        let taken = built_in
            .metric_names()
            .iter()
            .chain(self.catalog.counter_names());
        let taken = taken
            .map(String::as_str)
            .chain(["ready", "online", "stage", "server"]);
        check_name(node, name, taken)?;
        Ok(self.catalog.metric(name))
    }
}
