//! The names that templates may use, turned into places before the run, and one bot's values.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::Value;
use crate::model::{Address, Failure, Identity, Moment, Pose, Secrets};
use crate::profile::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    X,
    Y,
    Z,
    Yaw,
    Pitch,
    NowMs,
    NowSeconds,
    Tick,
    /// The number of the request that is being sent.
    Rpc,
    Stored(usize),
}

impl Variable {
    /// The line that a script says.
    pub const TEXT: Self = Self::Stored(0);

    pub fn is_position(self) -> bool {
        matches!(self, Self::X | Self::Y | Self::Z)
    }
}

const LIVE: [(&str, Variable); 8] = [
    ("x", Variable::X),
    ("y", Variable::Y),
    ("z", Variable::Z),
    ("yaw", Variable::Yaw),
    ("pitch", Variable::Pitch),
    ("now_ms", Variable::NowMs),
    ("now_s", Variable::NowSeconds),
    ("tick", Variable::Tick),
];
const GIVEN: [&str; 6] = ["text", "name", "n", "run", "target", "target_host"];

/// A user's own functions, which templates may call. Each call is on behalf of the current bot.
pub trait Functions: Send + Sync {
    fn names(&self) -> &[String];

    fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, Failure>;

    /// Tells of each value that the bot is given or captures.
    fn stored(&self, name: &str, value: &Value);
}

pub struct Variables {
    pub functions: Option<Arc<dyn Functions>>,
    /// The name of each stored value, and whether it is a secret.
    stored: Vec<(String, bool)>,
}

impl Variables {
    pub fn function_names(&self) -> &[String] {
        self.functions.as_ref().map_or(&[], |it| it.names())
    }

    pub fn new(columns: &[Arc<str>]) -> Self {
        let stored = GIVEN.map(|name| (name.to_owned(), false)).to_vec();
        let mut variables = Self {
            stored,
            functions: None,
        };
        columns
            .iter()
            .for_each(|name| variables.declare(name, true));
        variables
    }

    pub fn declare(&mut self, name: &str, is_secret: bool) {
        match self.find(name) {
            None | Some(Variable::Rpc) => self.stored.push((name.to_lowercase(), is_secret)),
            Some(Variable::Stored(place)) if place >= GIVEN.len() => {
                self.stored[place].1 |= is_secret
            }
            Some(_) => {}
        }
    }

    fn names(&self) -> impl Iterator<Item = (&str, Variable)> {
        let stored = self.stored.iter().enumerate();
        LIVE.into_iter()
            .chain(stored.map(|(place, (name, _))| (name.as_str(), Variable::Stored(place))))
            .chain([("rpc", Variable::Rpc)])
    }

    pub fn find(&self, name: &str) -> Option<Variable> {
        let name = name.to_lowercase();
        self.names()
            .find_map(|(known, variable)| (known == name).then_some(variable))
    }

    pub fn is_secret(&self, variable: Variable) -> bool {
        matches!(variable, Variable::Stored(place) if self.stored[place].1)
    }

    pub fn require(&self, name: &str) -> Result<Variable, String> {
        self.find(name).ok_or_else(|| {
            let names: Vec<&str> = self.names().map(|(name, _)| name).collect();
            let advice = suggestion(name, &names);
            format!("{{{name}}} is no column of the accounts, and nothing captures it; {advice}")
        })
    }
}

pub struct Values {
    variables: Arc<Variables>,
    stored: Box<[Option<Value>]>,
    pub pose: Pose,
    /// How many ticks the bot has been in the world.
    pub tick: u64,
    pub rpc: u32,
    pub now: Moment,
    epoch: Duration,
    pub random: RefCell<Xoshiro256PlusPlus>,
}

impl Values {
    pub fn new(variables: &Arc<Variables>, identity: &Identity, target: &Address) -> Self {
        let target = target.to_string();
        let given = |name: &str| match name {
            "n" => Some(Value::Whole(identity.number.into())),
            "target" => Some(target.as_str().into()),
            "target_host" => target.rsplit_once(':').map(|(host, _)| host.into()),
            _ => identity.variable(name).map(|text| Value::Text(text.into())),
        };
        let stored = variables.stored.iter();
        let mut values = Self {
            variables: Arc::clone(variables),
            stored: stored.map(|(name, _)| given(name)).collect(),
            pose: Pose {
                on_ground: true,
                ..Pose::default()
            },
            tick: 0,
            rpc: 0,
            now: Moment::START,
            epoch: identity.epoch,
            random: Xoshiro256PlusPlus::seed_from_u64(identity.seed).into(),
        };
        (0..values.stored.len()).for_each(|place| values.share(place));
        for (name, variable) in LIVE.into_iter().filter(|(_, it)| it.is_position()) {
            if let Some(text) = identity.column(name) {
                values.set(variable, text.into());
            }
        }
        values
    }

    pub fn get(&self, variable: Variable) -> Result<Cow<'_, Value>, Failure> {
        let unix_time = || self.epoch + self.now.since_start();
        Ok(Cow::Owned(match variable {
            Variable::X => Value::Real(self.pose.position.x),
            Variable::Y => Value::Real(self.pose.position.y),
            Variable::Z => Value::Real(self.pose.position.z),
            Variable::Yaw => Value::Real(self.pose.yaw.into()),
            Variable::Pitch => Value::Real(self.pose.pitch.into()),
            Variable::NowMs => Value::Whole(unix_time().as_millis() as i128),
            Variable::NowSeconds => Value::Whole(unix_time().as_secs().into()),
            Variable::Tick => Value::Whole(self.tick.into()),
            Variable::Rpc => Value::Whole(self.rpc.into()),
            Variable::Stored(place) => {
                return self.stored[place].as_ref().map(Cow::Borrowed).ok_or_else(|| {
                    let name = &self.variables.stored[place].0;
                    Failure::new("missing_value", format!("{{{name}}} is used before it is captured"))
                        .with_hint("Wait for the message that brings it, or capture it in an earlier step.")
                });
            }
        }))
    }

    pub fn has(&self, variable: Variable) -> bool {
        !matches!(variable, Variable::Stored(place) if self.stored[place].is_none())
    }

    /// The value of a name that steers the connection, such as `host`, if the bot has one.
    pub fn named(&self, name: &str) -> Option<Value> {
        self.get(self.variables.find(name)?)
            .ok()
            .map(Cow::into_owned)
    }

    fn share(&self, place: usize) {
        if let (Some(functions), Some(value)) = (&self.variables.functions, &self.stored[place]) {
            functions.stored(&self.variables.stored[place].0, value);
        }
    }

    /// False if the variable cannot hold the value.
    pub fn set(&mut self, variable: Variable, value: Value) -> bool {
        if let Variable::Stored(place) = variable {
            self.stored[place] = Some(value);
            self.share(place);
            return true;
        }
        let Some(real) = value.real().filter(|real| real.abs() < 1e12) else {
            return false;
        };
        match variable {
            Variable::X => self.pose.position.x = real,
            Variable::Y => self.pose.position.y = real,
            Variable::Z => self.pose.position.z = real,
            Variable::Yaw => self.pose.yaw = real as f32,
            Variable::Pitch => self.pose.pitch = real as f32,
            Variable::Tick => self.tick = real as u64,
            Variable::NowMs | Variable::NowSeconds | Variable::Rpc | Variable::Stored(_) => {
                return false;
            }
        }
        true
    }

    /// Adds what must reach no trace and no error.
    pub fn add_secrets(&self, secrets: &mut Secrets) {
        for ((_, is_secret), value) in self.variables.stored.iter().zip(&self.stored) {
            if let (true, Some(value)) = (is_secret, value) {
                value.add_to(secrets);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(columns: &[(&str, &str)]) -> Values {
        let columns: Vec<(Arc<str>, String)> = columns
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect();
        let variables = Variables::new(&Vec::from_iter(columns.iter().map(|it| it.0.clone())));
        let identity = Identity {
            columns,
            ..Identity::default()
        };
        Values::new(&variables.into(), &identity, &Address::new("localhost", 1))
    }

    #[test]
    fn columns_say_where_a_bot_starts() {
        let start = values(&[("x", "1000"), ("z", "-2.5")]).pose.position;
        assert_eq!((start.x, start.y, start.z), (1000.0, 0.0, -2.5));
    }
}
