//! `protocol = "tcp"`.

use schemars::JsonSchema;
use serde::Serialize;

use super::entry::entry;
use super::layers::{Layers, Under};
use super::table::StackSettings;
use crate::model::Catalog;
use crate::profile::{Node, Problem};
use crate::protocol::Entry;
use crate::protocol::described::stack::Stack;
use crate::protocol::described::template::Variables;
use crate::protocol::described::transport::tcp;

pub const ENTRY: Entry = entry::<Tcp>();

/// A game on TCP.
#[derive(Serialize, JsonSchema)]
pub(super) struct Tcp {
    #[serde(flatten)]
    transport: tcp::Settings,
    #[serde(flatten)]
    layers: Layers,
}

impl StackSettings for Tcp {
    const NAME: &'static str = "tcp";
    const DEFAULT_PORT: u16 = 7777;

    fn read(node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            transport: node.read()?,
            layers: Layers::read(node)?,
        })
    }

    fn layers(&mut self) -> Option<&mut Layers> {
        Some(&mut self.layers)
    }

    fn stack(&self, node: &Node, variables: &Variables, _: &mut Catalog) -> Result<Stack, Problem> {
        let under = Under {
            is_stream: true,
            built_in: None,
        };
        self.layers.stack(node, under, variables, |above| {
            if !above.has_lengths {
                let rule = "needs a `length`, to find the messages in the stream";
                return Err(node.at("header.fields").problem(rule));
            }
            self.transport.config(node)
        })
    }
}
