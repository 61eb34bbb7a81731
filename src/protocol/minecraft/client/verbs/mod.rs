//! The steps that Minecraft adds to scripts. A verb is a constant in a file here, and a line in
//! `VERBS`.

mod blocks;
mod claims;
mod dialogs;
mod edits;
mod entities;
mod features;
mod hands;
mod hits;
mod menus;
mod queue;
mod stance;
mod tracker;

use std::borrow::Cow;

use super::Handler;
use crate::model::{Call, Catalog, Moment};
use crate::profile::{Node, Problem, Verb};
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::{Fields, Malformed};
pub use claims::Claims;
pub use features::Features;
pub use hands::Hands;

pub const VERBS: &[Verb] = &[
    hands::SWING,
    stance::SNEAK,
    stance::SPRINT,
    hands::SLOT,
    hands::USE_ITEM,
    blocks::DIG,
    blocks::PLACE,
    menus::CLICK,
    menus::CLOSE,
    dialogs::DIALOG,
    entities::LOOK_AT,
    entities::APPROACH,
    entities::INTERACT,
    entities::ATTACK,
];

/// An error says why the verb cannot be sent yet. It is then tried again on each tick.
type Attempt = Result<(), Cow<'static, str>>;
type Sender = dyn Fn(&mut Handler<'_>, &Call) -> Attempt + Send + Sync;

/// What a verb is compiled into.
struct Effect {
    send: Box<Sender>,
    /// Turns on what the verb needs sessions to keep track of, and registers its figures.
    enable: fn(&mut Features, &mut Catalog),
    /// It takes over the bot's movement until it is sent.
    steers: bool,
}

impl Effect {
    fn new(send: impl Fn(&mut Handler<'_>, &Call) -> Attempt + Send + Sync + 'static) -> Self {
        Self {
            send: Box::new(send),
            enable: |_, _| {},
            steers: false,
        }
    }

    fn enabling(self, enable: fn(&mut Features, &mut Catalog)) -> Self {
        Self { enable, ..self }
    }
}

/// A verb that is always sent at once.
fn call(send: impl Fn(&mut Handler<'_>) + Send + Sync + 'static) -> Call {
    Call::new(Effect::new(move |handler, _| {
        send(handler);
        Ok(())
    }))
}

/// For a verb that is written `key = true`.
fn if_true(node: &Node, call: Call) -> Result<Option<Call>, Problem> {
    Ok(node.read::<bool>()?.then_some(call))
}

/// What verbs remember. A session has none until a verb or a dialog needs it.
#[derive(Default)]
pub struct VerbState {
    queue: queue::Queue,
    menus: menus::Menus,
    dialogs: dialogs::Dialogs,
    entities: tracker::Tracker,
    hits: hits::Hits,
    blocks: edits::Edits,
}

impl VerbState {
    /// When `Handler::expire_verbs` is next due.
    pub fn deadline(&self) -> Moment {
        self.hits.deadline().min(self.blocks.deadline())
    }
}

impl Handler<'_> {
    fn verbs(&mut self) -> &mut VerbState {
        self.player.verbs.get_or_insert_default()
    }

    /// Takes each packet that `Features::reads`, after the rest of the client has.
    pub fn observe(&mut self, packet: Clientbound, fields: Fields<'_>) -> Result<(), Malformed> {
        use Clientbound::*;
        let features = &self.writer.shared.needs.features;
        if matches!(packet, Login | Respawn | StartConfiguration | Transfer) {
            self.leave_menu();
            self.withdraw_hits();
            self.withdraw_edits();
            self.verbs().entities.clear(packet != Respawn);
            self.verbs().dialogs.leave(packet);
            return Ok(());
        }
        if features.menus.is_some() {
            self.observe_menus(packet, fields)?;
        }
        if features.entities {
            self.observe_entities(packet, fields)?;
        }
        if features.blocks.is_some() {
            self.observe_blocks(packet, fields)?;
        }
        self.observe_dialogs(packet, fields)
    }

    pub fn expire_verbs(&mut self) {
        if self.player.verbs.is_some() {
            self.expire_hits();
            self.expire_edits();
        }
    }
}
