//! The keys that say what payloads are, and the types of message that they make.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost_reflect::{DescriptorPool, MessageDescriptor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::profile::{self, Node, Problem};
use crate::protocol::described::codec::bytes::Layout;
use crate::protocol::described::codec::empty::Empty;
use crate::protocol::described::codec::json::JsonCodec;
use crate::protocol::described::codec::msgpack::MessagePack;
use crate::protocol::described::codec::nested::Nested;
use crate::protocol::described::codec::numbers::ByteOrder;
use crate::protocol::described::codec::packed::{Compressor, Packed, Packing};
use crate::protocol::described::codec::protobuf::{Protobuf, schema};
use crate::protocol::described::codec::{Codec, Key, Path};
use crate::protocol::described::framing::FramingConfig;
use crate::protocol::described::stack::{MessageType, Types};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Protobuf,
    Json,
    Msgpack,
    Bytes,
    None,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Settings {
    /// The format of payloads. Unless set: `protobuf` if there is a `proto`, otherwise `json`.
    pub payload: Option<Format>,
    /// How every payload is compressed, if it is.
    pub compress: Option<Compressor>,
    /// The game's `.proto` files, from the profile's folder; or the text of one.
    #[serde(default, skip_serializing)]
    pub proto: Vec<String>,
    /// Folders that the files' imports start from, before the files' own folders.
    #[serde(default, skip_serializing)]
    #[expect(dead_code, reason = "its node is read, for the place of each path")]
    import_paths: Vec<String>,
    /// Each command's type: a name, as in `10 = "Login"`; a table, for a payload unlike the others;
    /// or one of those for each direction, as in `10 = ["Sent", "Received"]`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, TypeSettings>")]
    commands: BTreeMap<String, Vec<Json>>,
}

/// One type of message, or a payload inside one.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "MessageType", extend("type" = ["object", "string", "array"]))]
struct TypeSettings {
    /// Its name. For Protobuf, that of its message in the schema.
    #[serde(rename = "type")]
    name: Option<String>,
    /// Its format, where that is not the usual one.
    payload: Option<Format>,
    /// For `bytes`: the fields in their order, as in `{ x = "f32", name = "string:u8" }`.
    layout: Option<Json>,
    /// That of the layout. Unless set: the header's, or else `little`.
    byte_order: Option<ByteOrder>,
    /// How it is compressed, if it is.
    compress: Option<Compressor>,
    /// Whether it is written as Base64, as bytes are in JSON.
    base64: bool,
    /// By path, the fields that hold a payload of their own.
    nested: BTreeMap<String, TypeSettings>,
}

/// What the types of one table are made with.
pub struct Payloads {
    pub format: Format,
    pool: Option<DescriptorPool>,
    compress: Option<Compressor>,
    pub byte_order: ByteOrder,
}

impl Settings {
    /// `usual` is the format of a table that names none, and `built_in` its schema.
    pub fn read(
        &self,
        node: &Node,
        usual: Format,
        built_in: Option<&'static str>,
    ) -> Result<Payloads, Problem> {
        let pool = match node.get("proto") {
            Some(text) if self.proto.concat().contains('{') => Some(schema::read_inline(text)?),
            Some(files) => Some(schema::read_files(files, &node.at("import_paths"))?),
            None => built_in
                .filter(|_| self.payload.is_none())
                .map(schema::read_source),
        };
        let format = self.payload.unwrap_or(if pool.is_some() {
            Format::Protobuf
        } else {
            usual
        });
        if format == Format::Protobuf && pool.is_none() {
            return Err(node.at("payload").problem(NEEDS_PROTO));
        }
        Ok(Payloads {
            format,
            pool,
            compress: self.compress,
            byte_order: ByteOrder::Little,
        })
    }
}

const NEEDS_PROTO: &str = "Protobuf needs <table>.proto, the game's .proto files";

impl Payloads {
    pub fn message(&self, name: &Node) -> Result<MessageDescriptor, Problem> {
        schema::find_type(
            self.pool
                .as_ref()
                .ok_or_else(|| name.problem(NEEDS_PROTO))?,
            name,
        )
    }

    /// The fields of a type that is not listed. `message` is what it is in Protobuf, if that is known.
    pub fn usual_codec(&self, message: Option<&MessageDescriptor>) -> Arc<dyn Codec> {
        let codec: Arc<dyn Codec> = match (self.format, message) {
            (Format::Json, _) => Arc::new(JsonCodec),
            (Format::Msgpack, _) => Arc::new(MessagePack),
            (Format::Protobuf, Some(message)) => Arc::new(Protobuf(message.clone())),
            _ => return Arc::new(Empty),
        };
        packed(codec, self.compress.map(Packing::Compressed))
    }

    /// Returns the codec, and the Protobuf message if the type names one.
    fn codec(
        &self,
        node: &Node,
        usual: Option<&MessageDescriptor>,
        is_nested: bool,
    ) -> Result<(Arc<dyn Codec>, Option<MessageDescriptor>), Problem> {
        let (settings, name) = type_settings(node)?;
        let format = settings.payload.unwrap_or(if settings.layout.is_some() {
            Format::Bytes
        } else {
            self.format
        });
        let named = name
            .filter(|_| format == Format::Protobuf)
            .map(|it| self.message(it))
            .transpose()?;
        let mut codec: Arc<dyn Codec> = match format {
            Format::Json => Arc::new(JsonCodec),
            Format::Msgpack => Arc::new(MessagePack),
            Format::Protobuf => {
                let message = named
                    .as_ref()
                    .or(usual)
                    .ok_or_else(|| node.problem("needs `type`, its message in the schema"))?;
                Arc::new(Protobuf(message.clone()))
            }
            Format::Bytes if settings.layout.is_some() => {
                let order = settings.byte_order.unwrap_or(self.byte_order);
                Arc::new(Layout::read(&node.at("layout"), order)?)
            }
            Format::Bytes | Format::None => return Ok((Arc::new(Empty), None)),
        };
        for ((path, node), inner) in node
            .at("nested")
            .entries()
            .iter()
            .map(|it| (it, &settings.nested[it.0.trim()]))
        {
            let is_text = inner.payload.unwrap_or(self.format) == Format::Json
                && inner.layout.is_none()
                && inner.compress.is_none();
            if format == Format::Json && !is_text && !inner.base64 {
                return Err(node.problem("needs base64 = true, since JSON cannot hold bytes"));
            }
            let path = Path::new(path);
            codec
                .check(&path, None)
                .map_err(|cause| node.problem(cause))?;
            codec = Arc::new(Nested {
                outer: codec,
                path,
                inner: self.codec(node, None, true)?.0,
            });
        }
        let compress = settings.compress.or(self.compress.filter(|_| !is_nested));
        let codec = packed(codec, compress.map(Packing::Compressed));
        Ok((
            packed(codec, settings.base64.then_some(Packing::Base64)),
            named,
        ))
    }

    /// `members` are types that need no listing, and `other` is the Protobuf message of any other.
    pub fn types(
        &self,
        commands: &Node,
        framing: &dyn FramingConfig,
        members: &[(String, MessageDescriptor)],
        other: Option<&MessageDescriptor>,
    ) -> Result<Types, Problem> {
        let mut listed = BTreeMap::new();
        let make = |key: &Key<'static>, name: &str, full_name: &str, codec| MessageType {
            key: key.clone(),
            name: name.into(),
            full_name: full_name.into(),
            codec: framing.codec(key, codec),
        };
        for (written, node) in commands.entries() {
            let key = (framing.key(written)).map_err(|cause| {
                node.problem(format!("the key {cause}, as in 10 = \"LoginRequest\""))
            })?;
            let (sent, received) = match node.items() {
                [both] => (both, both),
                [sent, received] => (sent, received),
                _ => return Err(node.problem("give one type, or two as [\"Sent\", \"Received\"]")),
            };
            let member = members
                .iter()
                .find(|(name, _)| name == written)
                .map(|it| &it.1);
            let read = |node| -> Result<MessageType, Problem> {
                let name = type_settings(node)?
                    .1
                    .map_or(Ok(written.clone()), Node::read)?;
                Ok(match self.codec(node, member.or(other), false)? {
                    (codec, Some(message)) => {
                        make(&key, message.name(), message.full_name(), codec)
                    }
                    (codec, None) => make(&key, &name, &name, codec),
                })
            };
            let (sent, received) = (read(sent)?, read(received)?);
            if listed.insert(key.clone(), [received, sent]).is_some() {
                return Err(node.problem(format!("the command {key} is there twice")));
            }
        }
        for (name, message) in members {
            let key = framing.key(name).map_err(|cause| commands.problem(cause))?;
            let both = make(&key, name, name, self.usual_codec(Some(message)));
            listed.entry(key).or_insert([both.clone(), both]);
        }
        Ok(Types {
            listed,
            other: Some(self.usual_codec(other)),
        })
    }
}

/// With the node of its name, for which one value alone stands.
fn type_settings(node: &Node) -> Result<(TypeSettings, Option<&Node>), Problem> {
    match node.value {
        profile::Value::Scalar { .. } => Ok((TypeSettings::default(), Some(node))),
        _ => {
            let settings: TypeSettings = node.read()?;
            let name = settings.name.as_ref().and(node.get("type"));
            Ok((settings, name))
        }
    }
}

fn packed(codec: Arc<dyn Codec>, packing: Option<Packing>) -> Arc<dyn Codec> {
    match packing {
        Some(packing) => Arc::new(Packed(packing, codec)),
        None => codec,
    }
}
