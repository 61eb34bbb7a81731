//! `protocol = "websocket"`.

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
use crate::protocol::described::transport::websocket;

pub const ENTRY: Entry = entry::<WebSocket>();

/// A game on WebSocket.
#[derive(Serialize, JsonSchema)]
pub(super) struct WebSocket {
    #[serde(flatten)]
    transport: websocket::Settings,
    #[serde(flatten)]
    layers: Layers,
}

impl StackSettings for WebSocket {
    const NAME: &'static str = "websocket";
    const DEFAULT_PORT: u16 = 80;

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
        self.layers
            .stack(node, Under::default(), variables, |above| {
                self.transport.config(node, variables, above.is_text)
            })
    }
}
