//! A type and a request id that are fields of the payload.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Below, Framing, FramingConfig, Key, Message, Properties};
use crate::model::Failure;
use crate::profile::{self, Node, Problem};
use crate::protocol::described::codec::{Codec, Document, Embedded, Encoder, Path, Scope, Seeker};
use crate::protocol::described::template::Value;

/// It fits every type that a game may give the field.
const MOST_RPC: u32 = i32::MAX as u32;

/// Where a payload holds its type, its request id and its fields.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Envelope")]
pub struct Settings {
    /// For Protobuf, the message that every payload is.
    pub message: Option<String>,
    /// The path of the type. It may name a `oneof`, whose member is then the type and the body.
    #[serde(rename = "type")]
    pub type_path: String,
    /// The path of a request's id, which its reply repeats.
    rpc: Option<String>,
    /// The path of the message's own fields. Unless set, they are beside the type.
    pub body: Option<String>,
}

struct Field {
    path: Path,
    seeker: Box<dyn Seeker>,
}

pub struct Config {
    /// What finds the envelopes: a header, or the transport itself.
    outer: Box<dyn FramingConfig>,
    codec: Arc<dyn Codec>,
    type_field: Field,
    rpc: Option<Field>,
    body: Option<Field>,
    /// The name and number of each member, if the type is a `oneof`.
    members: Vec<(String, i64)>,
}

impl Settings {
    pub fn config(
        &self,
        node: &Node,
        outer: Box<dyn FramingConfig>,
        codec: Arc<dyn Codec>,
        members: Vec<(String, i64)>,
    ) -> Result<Arc<Config>, Problem> {
        let field = |key: &str, written: &String| {
            let path = Path::new(written);
            let seeker = if path.0.is_empty() {
                Err("needs a field's name".to_owned())
            } else {
                codec.seeker(&path)
            };
            Ok(Field {
                seeker: seeker.map_err(|cause| node.at(key).problem(cause))?,
                path,
            })
        };
        let body = if members.is_empty() {
            self.body.as_ref()
        } else {
            Some(&self.type_path)
        };
        Ok(Arc::new(Config {
            type_field: field("type", &self.type_path)?,
            rpc: self.rpc.as_ref().map(|it| field("rpc", it)).transpose()?,
            body: body.map(|it| field("body", it)).transpose()?,
            outer,
            codec,
            members,
        }))
    }
}

impl FramingConfig for Arc<Config> {
    fn key(&self, written: &str) -> Result<Key<'static>, String> {
        if !self.members.is_empty() {
            let member = self.members.iter().find(|(name, _)| name == written);
            return member
                .map(|it| Key::Number(it.1))
                .ok_or("must be a member of the envelope's oneof".to_owned());
        }
        // The codec gives an enum's name its number.
        let typed = self
            .codec
            .check(&self.type_field.path, Some(written.into()))?;
        Ok(Key::of_text(
            typed.map_or(written.to_owned(), |it| it.to_string()).into(),
        ))
    }

    fn properties(&self) -> Properties {
        let outer = self.outer.properties();
        Properties {
            most_rpc: self.rpc.as_ref().map_or(outer.most_rpc, |_| MOST_RPC),
            ..outer
        }
    }

    fn codec(&self, key: &Key<'_>, fields: Arc<dyn Codec>) -> Arc<dyn Codec> {
        Arc::new(Enveloped {
            config: Arc::clone(self),
            key: key.to_owned(),
            fields,
        })
    }

    fn connect(&self) -> Box<dyn Framing> {
        Box::new(Envelope {
            config: Arc::clone(self),
            outer: self.outer.connect(),
        })
    }
}

/// One type's whole payload. Its template holds the envelope, so sending costs nothing more.
struct Enveloped {
    config: Arc<Config>,
    key: Key<'static>,
    fields: Arc<dyn Codec>,
}

fn scalar(text: &str, quoted: bool) -> Node {
    let mut node = Node::default();
    (node.key, node.value) = (
        "envelope".to_owned(),
        profile::Value::Scalar {
            text: text.to_owned(),
            quoted,
        },
    );
    node
}

/// Puts a node at a path, in which a small number is a place in a list.
fn graft(tree: &mut Node, names: &[String], leaf: Node) {
    let Some((name, rest)) = names.split_first() else {
        *tree = leaf;
        return;
    };
    let index = name.parse::<u8>().ok().map(usize::from);
    let is_blank = tree.items().is_empty() || matches!(tree.value, profile::Value::Scalar { .. });
    if is_blank {
        tree.value = index.map_or(profile::Value::Table(Vec::new()), |_| {
            profile::Value::List(Vec::new())
        });
    }
    match (&mut tree.value, index) {
        (profile::Value::List(items), Some(index)) => {
            items.resize(items.len().max(index + 1), scalar("0", false));
            graft(&mut items[index], rest, leaf);
        }
        (profile::Value::Table(entries), _) => {
            let place = entries.iter().position(|(known, _)| known == name);
            if place.is_none() {
                entries.insert(0, (name.clone(), scalar("0", false)));
            }
            graft(&mut entries[place.unwrap_or(0)].1, rest, leaf);
        }
        _ => {}
    }
}

impl Codec for Enveloped {
    fn compile(&self, fields: &Node, scope: &Scope<'_>) -> Result<Encoder, Problem> {
        let config = &*self.config;
        let member = config
            .members
            .iter()
            .find(|it| Key::Number(it.1) == self.key);
        let mut tree = fields.clone();
        if let Some(Field { path, .. }) = &config.body {
            let mut path = path.0.clone();
            if let Some(((name, _), last)) = member.zip(path.last_mut()) {
                last.clone_from(name);
            }
            tree = scalar("0", false);
            graft(&mut tree, &path, fields.clone());
        }
        if let Some(rpc) = config.rpc.as_ref().filter(|_| scope.has_rpc) {
            graft(&mut tree, &rpc.path.0, scalar("{rpc}", true));
        }
        if member.is_none() {
            let name = scalar(&self.key.to_string(), matches!(self.key, Key::Name(_)));
            graft(&mut tree, &config.type_field.path.0, name);
        }
        if config.body.is_none() {
            return self.fields.compile(&tree, scope);
        }
        let embedded = &[Embedded {
            key: &fields.key,
            codec: &*self.fields,
            is_inline: true,
        }];
        config.codec.compile(&tree, &Scope { embedded, ..*scope })
    }

    fn check(&self, path: &Path, wanted: Option<Value>) -> Result<Option<Value>, String> {
        self.fields.check(path, wanted)
    }

    /// An envelope without a body, such as a reply that has a `result` instead, is read whole.
    fn decode(&self, payload: &[u8]) -> Result<Box<dyn Document>, String> {
        let body = self
            .config
            .body
            .as_ref()
            .and_then(|it| it.seeker.bytes(payload));
        self.fields.decode(body.unwrap_or(payload))
    }
}

struct Envelope {
    config: Arc<Config>,
    outer: Box<dyn Framing>,
}

impl Framing for Envelope {
    fn write(
        &mut self,
        message: &Message<'_>,
        frame: &mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<(), Failure> {
        self.outer.write(message, frame, below)
    }

    fn measure(&self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        self.outer.measure(bytes)
    }

    fn read<'a>(
        &mut self,
        frame: &'a [u8],
        buffer: &'a mut Vec<u8>,
        below: &mut Below<'_, '_>,
    ) -> Result<Option<Message<'a>>, Failure> {
        let Some(mut message) = self.outer.read(frame, buffer, below)? else {
            return Ok(None);
        };
        message.key = self
            .config
            .type_field
            .seeker
            .key(message.payload)
            .unwrap_or(Key::Name("".into()));
        if let Some(field) = &self.config.rpc {
            message.rpc = match field.seeker.key(message.payload) {
                Some(Key::Number(rpc)) => rpc.try_into().unwrap_or(0),
                _ => 0,
            };
        }
        Ok(Some(message))
    }

    fn describe(&self, frame: &[u8]) -> (usize, String) {
        self.outer.describe(frame)
    }
}
