//! Sneaking and sprinting.

use super::{Handler, call};
use crate::model::{Call, Output, Steer};
use crate::profile::{Node, Problem, Verb};
use crate::protocol::SPRINT_HELP;
use crate::protocol::minecraft::client::movement;
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::wire::Put;

pub const SNEAK: Verb =
    Verb::new::<bool>("sneak", "Minecraft: starts or stops sneaking.", |node| {
        compile(node, movement::SNEAK, Steer::Sneak)
    });

pub const SPRINT: Verb = Verb::new::<bool>("sprint", SPRINT_HELP, |node| {
    compile(node, movement::SPRINT, Steer::Sprint)
});

fn compile(node: &Node, key: u8, steer: fn(bool) -> Steer) -> Result<Option<Call>, Problem> {
    let on = node.read()?;
    Ok(Some(call(move |handler| {
        handler.writer.outbox.push(Output::Steered(steer(on)));
        handler.hold(key, on);
    })))
}

impl Handler<'_> {
    /// The next tick reports the key itself, in the releases that do.
    fn hold(&mut self, key: u8, on: bool) {
        let keys = &mut self.player.movement.held_keys;
        if (*keys & key != 0) == on {
            return;
        }
        *keys ^= key;
        // The action that ends a stance follows the one that starts it.
        let start = match (key, self.writer.dialect.sneaks_by_action) {
            (movement::SNEAK, true) => 0,
            (movement::SNEAK, false) => return,
            (_, true) => 3,
            (_, false) => 1,
        };
        let entity = self.player.entity;
        self.writer.send(Serverbound::EntityAction, |body| {
            body.varint(entity).u8(start + u8::from(!on)).varint(0);
        });
    }
}
