//! The `[script]` table as it is written. `bot::Script` checks it and makes it runnable.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Pattern, Time};

/// What a bot does beside moving.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ScriptSettings {
    /// Steps that run once, in order, each time the bot joins.
    pub join: Vec<Step>,
    /// Steps that repeat from then on, on schedule even while earlier rounds still wait.
    pub repeat: Vec<Repeat>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    /// The time between rounds. Each bot starts at its own random point in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Time>,
    /// Rounds per bot per second, in place of `every`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
    /// The steps of one round.
    pub steps: Vec<Step>,
}

/// One thing to do, or something to wait for, or both: the wait starts as the thing is done.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Step {
    /// Says this. With a list, says one of them at random.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chat: Vec<String>,
    /// Runs this command, with or without its slash. With a list, one of them at random.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// All other keys. The compiler checks them against the protocol's verbs.
    #[serde(flatten)]
    #[schemars(skip)]
    pub verbs: Map<String, Value>,
    /// Does nothing for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Time>,
    /// Walks to `[x, z]`, then goes on with the next step. Each is a number, or a text that gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub walk_to: Option<[NumberOrText; 2]>,
    /// Changes the movement pattern, around the place where the bot now is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<Pattern>,
    /// From here the bot counts as online. Until then it stands still and sends no probes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// Jumps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jump: Option<bool>,
    /// Runs the steps of one of these branches, chosen by weight.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pick: Vec<Choice>,

    /// Waits for a message (in a described game, a push's type) that holds this text, in any letter case.
    /// `*` stands for anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_for: Option<String>,
    /// A variable's name for each `*` in `wait_for`. Later steps get that part as `{name}`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capture: Vec<String>,
    /// Fails the step at once if a message holds one of these texts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fail_on: Vec<String>,
    /// Waits until the server moves the bot, which then is no set-back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_for_teleport: Option<bool>,
    /// Waits for the first of several messages, and runs that one's steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub either: Vec<Alternative>,
    /// Times the wait as a metric of this name. A wait that times out or fails is `lost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    /// How long to wait; `probes.timeout` unless set. For `walk_to`, twice the straight walk and 10 s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Time>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alternative {
    /// The text to wait for.
    pub wait_for: String,
    /// A variable's name for each `*` in the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capture: Vec<String>,
    /// The steps to run if it comes first.
    #[serde(default)]
    pub then: Vec<Step>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Choice {
    /// The branch's share of the picks, against the other weights.
    pub weight: f64,
    /// The steps to run. With none, the bot does nothing this time.
    pub then: Vec<Step>,
}

impl Default for Choice {
    fn default() -> Self {
        Self {
            weight: 1.0,
            then: Vec::new(),
        }
    }
}

/// A number, with or without quotes, or else a template.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum NumberOrText {
    Number(f64),
    Text(String),
}

impl<'de> Deserialize<'de> for NumberOrText {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let number = text
            .replace('_', "")
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite());
        Ok(number.map_or(Self::Text(text), Self::Number))
    }
}

impl JsonSchema for NumberOrText {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "NumberOrText".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "title": "Number or text", "type": ["number", "string"] })
    }
}
