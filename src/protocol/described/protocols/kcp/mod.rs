//! `protocol = "kcp"`: by default a web login, a key exchange, and Protobuf behind a header.

pub mod built_in;

use schemars::JsonSchema;
use serde::Serialize;

use super::entry::entry;
use super::layers::{Layers, Under};
use super::table::StackSettings;
use crate::model::Catalog;
use crate::profile::{Node, Origin, Problem};
use crate::protocol::described::flow::Game;
use crate::protocol::described::stack::Stack;
use crate::protocol::described::template::Variables;
use crate::protocol::described::transport::kcp;
use crate::protocol::{Demands, Entry};

/// KCP has no port of its own; this is the one that kcp2k's users mostly keep.
pub const DEFAULT_PORT: u16 = 7777;

pub const ENTRY: Entry = entry::<Kcp>();

/// A game on KCP. Without `proto` or `payload`, the keys are laid over those for the practice server, and
/// `false` in place of a step leaves that step out.
#[derive(Serialize, JsonSchema)]
pub(super) struct Kcp {
    #[serde(flatten)]
    transport: kcp::Settings,
    #[serde(flatten)]
    layers: Layers,
}

impl StackSettings for Kcp {
    const NAME: &'static str = "kcp";
    const DEFAULT_PORT: u16 = DEFAULT_PORT;

    fn complete(written: &Node, demands: &Demands<'_>) -> Result<Node, Problem> {
        let has_column = |name: &str| demands.columns.iter().any(|column| **column == *name);
        let mut table = built_in::complete(written, has_column)?;
        let has_envelope = table.get("envelope").is_some();
        for (key, usual) in [("channel", "noise"), ("header", "{}")] {
            if table.get(key).is_none() && !has_envelope {
                table.set(key, usual, &Origin::default())?;
            }
        }
        Ok(table)
    }

    fn read(node: &Node) -> Result<Self, Problem> {
        Ok(Self {
            transport: node.read()?,
            layers: Layers::read(node)?,
        })
    }

    fn layers(&mut self) -> Option<&mut Layers> {
        Some(&mut self.layers)
    }

    fn stack(
        &self,
        node: &Node,
        variables: &Variables,
        catalog: &mut Catalog,
    ) -> Result<Stack, Problem> {
        let under = Under {
            built_in: Some(built_in::SCHEMA),
            is_stream: false,
        };
        self.layers.stack(node, under, variables, |above| {
            Ok(Box::new(self.transport.config(
                node,
                above.has_lengths,
                variables,
                catalog,
            )?))
        })
    }

    fn warning(&self, game: &Game) -> Option<&'static str> {
        let text = "the bots skip the web login; to include it, set the keys that `tickswarm serve kcp` prints";
        (self.layers.is_built_in() && game.web_steps.is_empty()).then_some(text)
    }
}
