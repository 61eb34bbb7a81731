//! `protocol = "udp"`.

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
use crate::protocol::described::transport::udp;

pub const ENTRY: Entry = entry::<Udp>();

/// A game on plain UDP.
#[derive(Serialize, JsonSchema)]
pub struct Udp {
    #[serde(flatten)]
    layers: Layers,
}

impl StackSettings for Udp {
    const NAME: &'static str = "udp";
    const DEFAULT_PORT: u16 = 7777;

    fn read(node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            layers: Layers::read(node)?,
        })
    }

    fn layers(&mut self) -> Option<&mut Layers> {
        Some(&mut self.layers)
    }

    fn stack(&self, node: &Node, variables: &Variables, _: &mut Catalog) -> Result<Stack, Problem> {
        let stack = self.layers.stack(node, Under::default(), variables, |_| {
            Ok(Box::new(udp::Udp))
        })?;
        if stack.protection.is_some() {
            return Err(node
                .at("channel")
                .problem("must be \"none\", since a cipher cannot skip a lost message"));
        }
        Ok(stack)
    }
}
