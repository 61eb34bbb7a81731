//! The `[kcp.commands]` table: which type of message each `command` of the header stands for.

use std::collections::BTreeMap;

use prost_reflect::{DescriptorPool, MessageDescriptor};

use super::Value;
use crate::profile::{Node, Problem, suggestion};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Sent,
    Received,
}

#[derive(Clone)]
pub struct Command {
    pub number: u32,
    pub message: MessageDescriptor,
}

/// By number, the type that bots send and the type that they receive.
pub struct Commands(BTreeMap<u32, [MessageDescriptor; 2]>);

/// Whether `name` is the type's full name, or its end.
fn is_named(message: &MessageDescriptor, name: &str) -> bool {
    let before = message
        .full_name()
        .strip_suffix(name.trim_start_matches('.'));
    before.is_some_and(|before| before.is_empty() || before.ends_with('.'))
}

fn find_type(pool: &DescriptorPool, node: &Node) -> Result<MessageDescriptor, Problem> {
    let name: String = node.read()?;
    if let Some(message) = pool.get_message_by_name(&name) {
        return Ok(message);
    }
    let found: Vec<_> = pool
        .all_messages()
        .filter(|message| is_named(message, &name))
        .collect();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => {
            let names: Vec<String> = pool
                .all_messages()
                .map(|message| message.name().to_owned())
                .collect();
            Err(node.problem(format!(
                "the schema has no message `{name}`; {}",
                suggestion(&name, &names)
            )))
        }
        [first, second, ..] => {
            let (first, second) = (first.full_name(), second.full_name());
            Err(node.problem(format!(
                "`{name}` could be {first} or {second}; write the full name"
            )))
        }
    }
}

fn number(text: &str) -> Option<u32> {
    Value::from(text).whole()?.try_into().ok()
}

impl Commands {
    /// `most` is the largest number that the header has room for.
    pub fn read(node: &Node, pool: &DescriptorPool, most: u32) -> Result<Self, Problem> {
        let mut commands = BTreeMap::new();
        for (key, node) in node.entries() {
            let Some(number) = number(key).filter(|&number| number <= most) else {
                return Err(node.problem(format!(
                    "the key must be a number from 0 to {most}, as in 10 = \"LoginRequest\""
                )));
            };
            let (sent, received) = match node.items() {
                [both] => (both, both),
                [sent, received] => (sent, received),
                _ => return Err(node.problem("give one type, or two as [\"Sent\", \"Received\"]")),
            };
            let types = [find_type(pool, sent)?, find_type(pool, received)?];
            if commands.insert(number, types).is_some() {
                return Err(node.problem(format!("the command {number} is there twice")));
            }
        }
        Ok(Self(commands))
    }

    pub fn message(&self, number: u32, direction: Direction) -> Option<&MessageDescriptor> {
        Some(&self.0.get(&number)?[direction as usize])
    }

    /// The command that a type's name, or a number, stands for.
    pub fn find(&self, name: &str, direction: Direction) -> Result<Command, String> {
        let all = self
            .0
            .iter()
            .map(|(&number, types)| (number, &types[direction as usize]));
        let wanted = number(name);
        let mut found = all
            .clone()
            .filter(|(number, message)| wanted == Some(*number) || is_named(message, name));
        match (found.next(), found.next()) {
            (Some((number, message)), None) => Ok(Command {
                number,
                message: message.clone(),
            }),
            (Some((first, _)), Some((second, _))) => Err(format!(
                "`{name}` could be the command {first} or {second}; write the number"
            )),
            (None, _) => {
                let names: Vec<&str> = all.map(|(_, message)| message.name()).collect();
                Err(format!(
                    "`{name}` is not in kcp.commands; {}",
                    suggestion(name, &names)
                ))
            }
        }
    }

    pub fn read_one(&self, node: &Node, direction: Direction) -> Result<Command, Problem> {
        self.find(&node.read::<String>()?, direction)
            .map_err(|cause| node.problem(cause))
    }
}
