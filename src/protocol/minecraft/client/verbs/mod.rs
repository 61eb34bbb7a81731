//! The steps that Minecraft adds to scripts. A verb is a constant in a file here, and a line in
//! `VERBS`.

mod blocks;
mod hands;
mod stance;

use super::Handler;
use crate::model::Call;
use crate::profile::{Node, Problem, Verb};
pub use hands::Hands;

pub const VERBS: &[Verb] = &[
    hands::SWING,
    stance::SNEAK,
    stance::SPRINT,
    hands::SLOT,
    hands::USE_ITEM,
    blocks::DIG,
    blocks::PLACE,
];

type Effect = Box<dyn Fn(&mut Handler<'_>) + Send + Sync>;

fn call(effect: impl Fn(&mut Handler<'_>) + Send + Sync + 'static) -> Call {
    Call::new::<Effect>(Box::new(effect))
}

/// For a verb that is written `key = true`.
fn if_true(node: &Node, effect: fn(&mut Handler<'_>)) -> Result<Option<Call>, Problem> {
    Ok(node.read::<bool>()?.then(|| call(effect)))
}

impl Handler<'_> {
    pub fn call(&mut self, call: &Call) {
        call.effect::<Effect>()(self);
    }
}
