//! A dialog, the form that a server can show from 1.21.6 on: what it says, and what the game sends
//! when a player fills it in and presses a button.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text;
use super::wire::{Put, Tag};
use crate::model::Template;
use crate::profile::{Node, Problem};

const BYTE: u8 = 1;
const FLOAT: u8 = 5;
const DOUBLE: u8 = 6;
const STRING: u8 = 8;
const COMPOUND: u8 = 10;
const END: u8 = 0;
/// Of its texts, inputs, options and buttons, each.
const MOST_PARTS: usize = 256;
/// The game's limit on a button's data.
const MOST_PAYLOAD_BYTES: usize = 32 << 10;

/// How to answer a dialog. It fits one that has the title, all the inputs and the button.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DialogRule {
    /// Text in the dialog's title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What to enter, by the input's key, as templates. Other inputs stay as they are.
    pub fields: BTreeMap<String, String>,
    /// Text in the button's label; the first button unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub press: Option<String>,
}

impl DialogRule {
    /// For a rule. A step's texts are checked with the script's others.
    pub fn check(&self, node: &Node, has_column: impl Fn(&str) -> bool) -> Result<(), Problem> {
        for (key, text) in &self.fields {
            let problem = |message| node.at("fields").at(key).problem(message);
            let template = Template::parse(text).map_err(problem)?;
            let is_unknown =
                |name: &&str| !["name", "n", "run"].contains(name) && !has_column(name);
            if let Some(name) = template.variables().find(is_unknown) {
                return Err(problem(format!(
                    "{{{name}}} is not known; use {{name}}, {{n}}, {{run}} or a column of the accounts"
                )));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Dialog<'a>(pub Tag<'a>);

pub enum Response<'a> {
    Nothing,
    Command(String),
    /// An id and a tree.
    Custom(String, Vec<u8>),
    Show(Dialog<'a>),
}

/// An input's value: in a command, and as a tag's kind and payload.
struct Value {
    key: String,
    text: String,
    tag: (u8, Vec<u8>),
}

fn string(tag: Tag<'_>, name: &str) -> Option<String> {
    Some(tag.get(name)?.string()?.into_owned())
}

fn kind(tag: Tag<'_>) -> String {
    let kind = string(tag, "type").unwrap_or_default();
    kind.trim_start_matches("minecraft:").to_owned()
}

fn shown(tag: Tag<'_>, name: &str) -> String {
    tag.get(name).map(text::from_nbt).unwrap_or_default()
}

fn is_set(tag: Tag<'_>, name: &str) -> bool {
    tag.get(name)
        .and_then(Tag::integer)
        .is_some_and(|it| it != 0)
}

fn number(tag: Tag<'_>, name: &str) -> Option<f32> {
    let tag = tag.get(name)?;
    match tag.encoded() {
        (FLOAT, bytes) => Some(f32::from_be_bytes(bytes.try_into().ok()?)),
        (DOUBLE, bytes) => Some(f64::from_be_bytes(bytes.try_into().ok()?) as f32),
        _ => tag.integer().map(|it| it as f32),
    }
}

/// The items of a list, for which one alone may stand.
fn parts<'a>(tag: Tag<'a>, name: &str) -> impl Iterator<Item = Tag<'a>> + use<'a> {
    let all = |it: Tag<'a>| {
        it.items()
            .chain(matches!(it.encoded().0, COMPOUND | STRING).then_some(it))
    };
    let unwrap = |it: Tag<'a>| it.get("").unwrap_or(it);
    tag.get(name)
        .into_iter()
        .flat_map(all)
        .map(unwrap)
        .take(MOST_PARTS)
}

fn nbt_string(text: &str) -> Vec<u8> {
    let bytes =
        simd_cesu8::mutf8::encode(&text[..text.floor_char_boundary(MOST_PAYLOAD_BYTES / 2)]);
    [&(bytes.len() as u16).to_be_bytes(), &*bytes].concat()
}

/// A tag as the root of a tree of its own.
pub fn as_tree(tag: Tag<'_>) -> Vec<u8> {
    let (kind, payload) = tag.encoded();
    [&[kind], payload].concat()
}

fn holds(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}

impl Value {
    /// `typed` is `None` for an input that is left as it is.
    fn of(input: Tag<'_>, typed: Option<&str>) -> Result<Self, String> {
        let key = string(input, "key").unwrap_or_default();
        let refuse = |rule: &str| format!("the dialog's input {key:?} takes {rule}");
        let (text, tag) = match kind(input).as_str() {
            "boolean" => {
                let typed = typed.map(|it| {
                    it.to_lowercase()
                        .parse()
                        .map_err(|_| refuse("true or false"))
                });
                let is_on = typed.transpose()?.unwrap_or(is_set(input, "initial"));
                let text = string(input, &format!("on_{is_on}")).unwrap_or(is_on.to_string());
                (text, (BYTE, vec![is_on.into()]))
            }
            "number_range" => {
                let [start, end] = ["start", "end"].map(|it| number(input, it).unwrap_or(0.0));
                let typed = typed.map(|it| it.parse::<f32>().map_err(|_| refuse("a number")));
                let value = typed.transpose()?.or(number(input, "initial"));
                let value = value.unwrap_or(start.midpoint(end));
                (value.to_string(), (FLOAT, value.to_be_bytes().into()))
            }
            "single_option" => {
                let id = |it: Tag<'_>| {
                    string(it, "id")
                        .or(it.string().map(Into::into))
                        .unwrap_or_default()
                };
                let options = || parts(input, "options");
                let chosen = match typed {
                    None => options()
                        .find(|&it| is_set(it, "initial"))
                        .or(options().next()),
                    Some(typed) => (options().find(|&it| id(it).eq_ignore_ascii_case(typed)))
                        .or_else(|| options().find(|&it| holds(&shown(it, "display"), typed))),
                };
                let choice = || refuse(&format!("one of {:?}", Vec::from_iter(options().map(id))));
                let id = id(chosen.ok_or_else(choice)?);
                (id.clone(), (STRING, nbt_string(&id)))
            }
            _ => {
                let text = typed
                    .map(Into::into)
                    .or(string(input, "initial"))
                    .unwrap_or_default();
                let escaped = text
                    .replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('\'', "\\'");
                (escaped, (STRING, nbt_string(&text)))
            }
        };
        Ok(Self { key, text, tag })
    }
}

impl<'a> Dialog<'a> {
    pub fn title(self) -> String {
        shown(self.0, "title")
    }

    /// The title and the body, as a line.
    pub fn words(self) -> String {
        let mut words = self.title();
        for part in parts(self.0, "body") {
            let description = part.get("description").unwrap_or(part);
            if words.len() < text::MOST_BYTES {
                words += " ";
                words += &text::from_nbt(description.get("contents").unwrap_or(description));
            }
        }
        words
    }

    fn keys(self) -> Vec<String> {
        parts(self.0, "inputs")
            .filter_map(|it| string(it, "key"))
            .collect()
    }

    fn buttons(self) -> impl Iterator<Item = Tag<'a>> {
        let names = ["action", "yes", "no", "actions", "exit_action"];
        names.into_iter().flat_map(move |name| parts(self.0, name))
    }

    /// What a profile needs to answer it.
    pub fn describe(self) -> String {
        let buttons = Vec::from_iter(self.buttons().map(|it| shown(it, "label")).take(12));
        format!(
            "the dialog {:?}, with the inputs {:?} and the buttons {buttons:?}",
            self.title(),
            self.keys()
        )
    }

    /// Presses the button whose label holds `press`, or else the first. Fails if this is not the
    /// dialog that was meant.
    pub fn respond(
        self,
        title: Option<&str>,
        fields: &[(&str, &str)],
        press: Option<&str>,
    ) -> Result<Response<'a>, String> {
        let keys = self.keys();
        let button = (self.buttons())
            .find(|&it| press.is_none_or(|press| holds(&shown(it, "label"), press)));
        if title.is_some_and(|title| !holds(&self.title(), title))
            || fields
                .iter()
                .any(|(key, _)| !keys.iter().any(|known| known == key))
            || press.is_some() && button.is_none()
        {
            return Err(format!("the step does not fit {}", self.describe()));
        }
        let Some(action) = button.and_then(|it| it.get("action")) else {
            return Ok(Response::Nothing);
        };
        let values = parts(self.0, "inputs").map(|input| {
            let key = string(input, "key").unwrap_or_default();
            Value::of(input, fields.iter().find(|it| it.0 == key).map(|it| it.1))
        });
        let values: Vec<Value> = values.collect::<Result<_, _>>()?;
        let text = |name| string(action, name).unwrap_or_default();
        Ok(match kind(action).as_str() {
            "run_command" => Response::Command(text("command")),
            "dynamic/run_command" => Response::Command(substitute(&text("template"), &values)),
            "custom" => {
                Response::Custom(text("id"), action.get("payload").map_or(vec![END], as_tree))
            }
            "dynamic/custom" => {
                Response::Custom(text("id"), compound(action.get("additions"), &values))
            }
            "show_dialog" => (action.get("dialog").filter(|it| it.encoded().0 == COMPOUND))
                .map_or(Response::Nothing, |it| Response::Show(Self(it))),
            _ => Response::Nothing,
        })
    }
}

/// Puts each input's value in place of its `$(key)`.
fn substitute(template: &str, values: &[Value]) -> String {
    let mut pieces = template.split("$(");
    let mut command = pieces.next().unwrap_or_default().to_owned();
    for (key, rest) in pieces.filter_map(|piece| piece.split_once(')')) {
        if command.len() < MOST_PAYLOAD_BYTES {
            command.extend(values.iter().find(|it| it.key == key).map(|it| &*it.text));
            command += rest;
        }
    }
    command
}

fn compound(additions: Option<Tag<'_>>, values: &[Value]) -> Vec<u8> {
    let mut tree = vec![COMPOUND];
    if let Some((COMPOUND, [entries @ .., END])) = additions.map(Tag::encoded) {
        tree.raw(entries);
    }
    for Value { key, tag, .. } in values {
        tree.u8(tag.0).raw(&nbt_string(key)).raw(&tag.1);
    }
    tree.push(END);
    tree
}
