//! `protocol = "tcp"`.

use schemars::JsonSchema;
use serde::Serialize;

use super::entry::{StackSettings, entry};
use super::layers::Layers;
use crate::model::Catalog;
use crate::profile::{Node, Problem};
use crate::protocol::Entry;
use crate::protocol::described::stack::Stack;
use crate::protocol::described::template::Variables;
use crate::protocol::described::transport::tcp;

pub const ENTRY: Entry = entry::<Tcp>();

/// A game on TCP.
#[derive(Serialize, JsonSchema)]
struct Tcp {
    #[serde(flatten)]
    layers: Layers,
}

impl StackSettings for Tcp {
    const NAME: &'static str = "tcp";
    const DEFAULT_PORT: u16 = 7777;

    fn read(node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            layers: node.read()?,
        })
    }

    fn stack(&self, node: &Node, variables: &Variables, _: &mut Catalog) -> Result<Stack, Problem> {
        self.layers.stack(node, None, variables, |has_lengths| {
            if !has_lengths {
                let rule = "needs a `length`, to find the messages in the stream";
                return Err(node.at("header.fields").problem(rule));
            }
            Ok(Box::new(tcp::Tcp))
        })
    }
}
