//! The server's updates of the world, compiled: whom they tell of, and which must keep coming.

use super::message::Compiler;
use crate::model::{Direction, Metric, Point};
use crate::profile::{self, Node, Problem};
use crate::protocol::described::codec::{Document, Key, Path};
use crate::protocol::described::stack::MessageType;
use crate::protocol::described::template::{Text, Value, Values, Variable, Variables};

const AXES: [(&str, Variable); 3] = [("x", Variable::X), ("y", Variable::Y), ("z", Variable::Z)];

pub struct RelayRule {
    pub message_type: MessageType,
    /// That of each entry; it is empty if the message is of one player.
    pub entries: Path,
    who: Option<Path>,
    pub me: Text,
    /// What a move holds of each coordinate, and where an entry repeats it.
    axes: [Option<(Text, Path)>; 3],
    pub is_complete: bool,
    pub gone: Option<MessageType>,
}

/// The first template among these fields that is a number made of this coordinate.
fn sent_as(fields: &Node, axis: Variable, variables: &Variables) -> Option<Text> {
    match &fields.value {
        profile::Value::Table(_) | profile::Value::List(_) => fields
            .children()
            .find_map(|it| sent_as(it, axis, variables)),
        profile::Value::Scalar { .. } => Text::read(fields, variables)
            .ok()
            .filter(|text| text.uses(axis) && text.is_lone()),
    }
}

/// A player's id, in whatever type a message or a template has it.
pub fn player_key(id: &Value) -> u64 {
    use std::hash::BuildHasher;
    foldhash::quality::FixedState::default().hash_one(id.to_string().trim_start_matches("base64:"))
}

impl RelayRule {
    /// `table` is the protocol's.
    pub fn read(table: &Node, compiler: &Compiler<'_>) -> Result<Self, Problem> {
        let (node, variables) = (table.at("relay"), compiler.variables);
        let message_type = compiler.message_type(&node.at("type"), Direction::In)?;
        let entries = match node.get("each") {
            Some(each) => Path::new(&each.read::<String>()?).join(&["*".to_owned()]),
            None => Path::new(""),
        };
        let path = |written: &Node| {
            let path = Path::new(&written.read::<String>()?);
            let checked = message_type.codec.check(&entries.join(&path.0), None);
            checked
                .map(|_| path)
                .map_err(|cause| written.problem(cause))
        };
        let mut axes = [None, None, None];
        for ((name, variable), axis) in AXES.into_iter().zip(&mut axes) {
            if let Some(written) = node.get(name) {
                let sent =
                    sent_as(&table.at("move.fields"), variable, variables).ok_or_else(|| {
                        written.problem(format!(
                            "needs a field of <table>.move that is made of {{{name}}}"
                        ))
                    })?;
                *axis = Some((sent, path(written)?));
            }
        }
        if axes.iter().all(Option::is_none) {
            return Err(node.problem("needs `x` and `z`, the paths of a player's position"));
        }
        if node.get("who").is_none() && (entries.0.is_empty() || node.get("gone").is_some()) {
            return Err(node.problem("needs `who`, the path of the player's id"));
        }
        Ok(Self {
            who: node.get("who").map(path).transpose()?,
            me: match node.get("me") {
                Some(me) => Text::read(me, variables)?,
                None => Text::parse("{name}", variables).expect("every bot has a name"),
            },
            is_complete: node.at("complete").read() == Ok(true),
            gone: node
                .get("gone")
                .map(|it| compiler.message_type(it, Direction::In))
                .transpose()?,
            message_type,
            entries,
            axes,
        })
    }

    fn point(&self, coordinate: impl Fn(&(Text, Path)) -> Option<f64>) -> Option<Point> {
        let [x, y, z] = self
            .axes
            .each_ref()
            .map(|axis| axis.as_ref().map_or(Some(0.0), &coordinate));
        Some(Point {
            x: x?,
            y: y?,
            z: z?,
        })
    }

    /// Where the bot is, in the units of its moves.
    pub fn own_position(&self, values: &Values) -> Option<Point> {
        self.point(|(sent, _)| sent.evaluate(values).ok()?.real())
    }

    pub fn position(&self, document: &dyn Document, entry: &Path) -> Option<Point> {
        self.point(|(_, path)| document.find(&entry.join(&path.0))?.value.real())
    }

    pub fn player(&self, document: &dyn Document, entry: &Path) -> Option<u64> {
        Some(player_key(&match &self.who {
            Some(who) => document.find(&entry.join(&who.0))?.value,
            None => entry.0.last()?.as_str().into(),
        }))
    }
}

/// When the next update is due.
#[derive(Clone, Copy, PartialEq)]
pub enum Due {
    Always,
    /// A game may send its state only when that changes.
    WhileMoving,
    /// The updates are of one other player each, so there has to be one.
    WhileMovingInCompany,
}

pub struct Updates {
    pub key: Key<'static>,
    pub due: Due,
    pub metric: Metric,
}

impl Updates {
    pub fn read(
        table: &Node,
        relay: Option<&RelayRule>,
        compiler: &mut Compiler<'_>,
    ) -> Result<Option<Self>, Problem> {
        let (key, due) = match (table.get("updates"), relay) {
            (Some(written), _) if written.read() == Ok(false) => return Ok(None),
            (Some(written), _) => (
                compiler.message_type(written, Direction::In)?.key,
                Due::Always,
            ),
            (None, Some(relay)) if relay.entries.0.is_empty() => {
                (relay.message_type.key.clone(), Due::WhileMovingInCompany)
            }
            (None, Some(relay)) => (relay.message_type.key.clone(), Due::WhileMoving),
            (None, None) => return Ok(None),
        };
        Ok(Some(Self {
            key,
            due,
            metric: compiler.catalog.metric("update_gap"),
        }))
    }
}
