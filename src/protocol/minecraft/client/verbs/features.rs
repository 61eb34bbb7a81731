//! What the sessions of a group keep track of for their script. Bots pay only for what theirs uses.

use super::Effect;
use crate::model::{Act, Catalog, Counter, Metric};
use crate::protocol::minecraft::ids::Clientbound;

#[derive(Clone, Copy, Default)]
pub struct Features {
    pub(super) menus: Option<MenuFigures>,
    pub entities: bool,
    pub(super) entity_names: bool,
    pub(super) hits: Option<HitFigures>,
    pub(super) blocks: Option<BlockFigures>,
    pub(super) dialogs: bool,
}

#[derive(Clone, Copy)]
pub struct MenuFigures {
    pub click: Metric,
    pub clicks_sent: Counter,
}

#[derive(Clone, Copy)]
pub struct HitFigures {
    pub hit: Metric,
    pub attacks_sent: Counter,
    pub hits_landed: Counter,
}

#[derive(Clone, Copy)]
pub struct BlockFigures {
    pub dig: Metric,
    pub place: Metric,
    pub edits: Counter,
    pub dug: Counter,
    pub placed: Counter,
    pub refused: Counter,
}

impl Features {
    pub fn of(acts: &[Act], has_dialog_rules: bool, catalog: &mut Catalog) -> Self {
        let mut features = Self {
            dialogs: has_dialog_rules,
            ..Self::default()
        };
        for act in acts {
            if let Act::Verb(call) = act {
                let effect = call.effect::<Effect>();
                (effect.enable)(&mut features, catalog);
                features.entities |= effect.steers;
                features.entity_names |= effect.steers && !call.texts.is_empty();
            }
        }
        features
    }

    pub(super) fn enable_menus(&mut self, catalog: &mut Catalog) {
        self.menus = Some(MenuFigures {
            click: catalog.metric("menu_click"),
            clicks_sent: catalog.counter("clicks_sent"),
        });
    }

    pub(super) fn enable_hits(&mut self, catalog: &mut Catalog) {
        self.hits = Some(HitFigures {
            hit: catalog.metric("entity_hit"),
            attacks_sent: catalog.counter("attacks_sent"),
            hits_landed: catalog.counter("hits_landed"),
        });
    }

    pub(super) fn enable_blocks(&mut self, catalog: &mut Catalog) {
        self.blocks = Some(BlockFigures {
            dig: catalog.metric("block_dig"),
            place: catalog.metric("block_place"),
            edits: catalog.counter("block_edits"),
            dug: catalog.counter("blocks_dug"),
            placed: catalog.counter("blocks_placed"),
            refused: catalog.counter("blocks_refused"),
        });
    }

    /// Whether `Handler::observe` needs the packet. Every bot reads dialogs, to name one that holds it up.
    #[inline]
    pub fn reads(&self, packet: Clientbound, has_state: bool) -> bool {
        use Clientbound::*;
        match packet {
            ShowDialog => true,
            Login | Respawn | StartConfiguration | Transfer | ClearDialog => has_state,
            RegistryData => self.dialogs,
            OpenWindow | CloseWindow | WindowItems | SetSlot | SetCursorItem | Transaction => {
                self.menus.is_some()
            }
            SpawnEntity | SpawnEntityLiving | NamedEntitySpawn | EntityDestroy | DestroyEntity
            | RelEntityMove | EntityMoveLook | EntityTeleport | SyncEntityPosition
            | EntityStatus => self.entities,
            EntityMetadata | PlayerInfo => self.entity_names,
            DamageEvent | Animation => self.hits.is_some(),
            BlockChange | MultiBlockChange | AcknowledgePlayerDigging => self.blocks.is_some(),
            _ => false,
        }
    }
}
