//! All that differs between releases for a client, chosen once from the protocol number.
//!
//! Whether a packet exists at all is in the table of ids, and needs no field here.

use super::ids::{Clientbound, Ids, Release, Serverbound};
use super::since::*;

/// What follows the name in the first packet of a login.
#[derive(Clone, Copy)]
pub enum LoginStart {
    Nothing,
    Key,
    KeyAndOptionalUuid,
    OptionalUuid,
    Uuid,
}

/// How the reply to a resource pack names it.
#[derive(Clone, Copy)]
pub enum PackName {
    Hash,
    Nothing,
    Uuid,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Teleport {
    /// The move that follows is the only confirmation.
    Unnumbered,
    IdLast,
    IdFirstWithVelocity,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TeleportReply {
    ConfirmThenMove,
    MoveThenConfirm,
    /// No move follows, since a second position within one tick is a kick.
    ConfirmWithPose,
}

#[derive(Clone, Copy)]
pub enum Chat {
    /// One string. A command goes the same way, after a slash.
    Plain,
    /// The text, a time, a salt, and this many zeros: no signature, and no message acknowledged.
    Signable { zeros: usize },
    /// A command in a packet of its own, with nothing else.
    Bare,
}

/// What comes before the text in a player's chat message.
#[derive(Clone, Copy, PartialEq)]
pub enum PlayerChat {
    Nothing,
    Signatures,
    Index,
    TwoIndexes,
}

#[derive(Clone, Copy)]
pub enum BlockPlace {
    WithItem,
    ByteCursor,
    FloatCursor,
    HandFirst { flags: usize },
}

/// How the moves of other players are told.
#[derive(Clone, Copy, PartialEq)]
pub enum EntityMoves {
    /// Positions are in 32nds of a block, and steps are bytes.
    Coarse,
    Fine,
    /// A packet may hold the steps of several ticks.
    Paths,
}

pub struct Dialect {
    pub release: Release,
    pub received: Ids<Clientbound>,
    pub sent: Ids<Serverbound>,

    pub login_start: LoginStart,
    pub flag_precedes_token: bool,
    pub says_whether_to_authenticate: bool,
    pub uuid_is_text: bool,
    pub configures: bool,
    /// After the skin parts: the right hand, the text filter, the listing, and all particles.
    pub client_information_tail: &'static [u8],
    pub brand_channel: &'static str,
    pub pack_name: PackName,
    pub text_is_nbt: bool,

    pub teleport: Teleport,
    pub teleport_reply: TeleportReply,
    /// BungeeCord changes backend with only a respawn, and that drops what was asked.
    pub respawn_may_be_switch: bool,
    /// A move of no more blocks than this is held back.
    pub least_move: f64,
    /// A still player sends its position on every tick of this number.
    pub reminder_ticks: u8,
    pub reports_every_tick: bool,
    pub reports_walls: bool,
    pub item_use_repeats_position: bool,
    pub item_use_has_rotation: bool,
    pub numbers_interactions: bool,
    pub block_height_is_last: bool,
    pub block_place: BlockPlace,
    /// The status that finishes a dig.
    pub dig_finish: u8,
    pub has_hands: bool,
    pub sneaks_by_action: bool,
    pub abilities_have_speeds: bool,

    pub chat: Chat,
    pub command: Chat,
    pub most_chat_characters: usize,
    pub player_chat: PlayerChat,
    /// The packet whose last byte says whether chat must be signed.
    pub secure_chat_flag_in: Option<Clientbound>,

    pub entity_moves: EntityMoves,
    pub velocity_is_packed: bool,
    pub announces_achievements: bool,
    pub clock_has_day_time: bool,
    pub empty_chunk_unloads: bool,
}

impl Dialect {
    pub fn of(release: Release) -> Self {
        let number = release.number();
        let chat = match number {
            ..V1_19 => Chat::Plain,
            V1_19 => Chat::Signable { zeros: 2 },
            V1_19_1 => Chat::Signable { zeros: 4 },
            V1_19_3..V1_21_5 => Chat::Signable { zeros: 5 },
            _ => Chat::Signable { zeros: 6 },
        };
        Self {
            release,
            received: Ids::new(release),
            sent: Ids::new(release),

            login_start: match number {
                ..V1_19 => LoginStart::Nothing,
                V1_19 => LoginStart::Key,
                V1_19_1 => LoginStart::KeyAndOptionalUuid,
                V1_19_3..V1_20_2 => LoginStart::OptionalUuid,
                _ => LoginStart::Uuid,
            },
            flag_precedes_token: (V1_19..V1_19_3).contains(&number),
            says_whether_to_authenticate: number >= V1_20_5,
            uuid_is_text: number < V1_16,
            configures: number >= V1_20_2,
            client_information_tail: match number {
                ..V1_9 => &[],
                V1_9..V1_17 => &[1],
                V1_17..V1_18 => &[1, 1],
                V1_18..V1_21_2 => &[1, 0, 1],
                _ => &[1, 0, 1, 0],
            },
            brand_channel: match number {
                ..V1_13 => "MC|Brand",
                _ => "minecraft:brand",
            },
            pack_name: match number {
                ..V1_10 => PackName::Hash,
                V1_10..V1_20_3 => PackName::Nothing,
                _ => PackName::Uuid,
            },
            text_is_nbt: number >= V1_20_3,

            teleport: match number {
                ..V1_9 => Teleport::Unnumbered,
                V1_9..V1_21_2 => Teleport::IdLast,
                _ => Teleport::IdFirstWithVelocity,
            },
            teleport_reply: match number {
                V1_21_2 => TeleportReply::MoveThenConfirm,
                V26_3.. => TeleportReply::ConfirmWithPose,
                _ => TeleportReply::ConfirmThenMove,
            },
            respawn_may_be_switch: number < V1_16,
            least_move: if number < V1_18_2 { 0.03 } else { 0.0002 },
            reminder_ticks: if number < V1_9 { 21 } else { 20 },
            reports_every_tick: number < V1_9,
            reports_walls: number >= V1_21_2,
            item_use_repeats_position: (V1_17..V1_21).contains(&number),
            item_use_has_rotation: number >= V1_21,
            numbers_interactions: number >= V1_19,
            block_height_is_last: number >= V1_14,
            block_place: match number {
                ..V1_9 => BlockPlace::WithItem,
                V1_9..V1_11 => BlockPlace::ByteCursor,
                V1_11..V1_14 => BlockPlace::FloatCursor,
                V1_14..V1_21_2 => BlockPlace::HandFirst { flags: 1 },
                _ => BlockPlace::HandFirst { flags: 2 },
            },
            dig_finish: if number < V26_3 { 2 } else { 3 },
            has_hands: number >= V1_9,
            sneaks_by_action: number < V1_21_6,
            abilities_have_speeds: number < V1_16,

            chat,
            command: if number < V1_20_5 { chat } else { Chat::Bare },
            most_chat_characters: if number < V1_11 { 100 } else { 256 },
            secure_chat_flag_in: match number {
                ..V1_19_1 => None,
                V1_19_1..V1_20_5 => Some(Clientbound::ServerData),
                _ => Some(Clientbound::Login),
            },
            player_chat: match number {
                ..V1_19_1 => PlayerChat::Nothing,
                V1_19_1 => PlayerChat::Signatures,
                V1_19_3..V1_21_5 => PlayerChat::Index,
                _ => PlayerChat::TwoIndexes,
            },

            entity_moves: match number {
                ..V1_9 => EntityMoves::Coarse,
                V1_9..V26_3 => EntityMoves::Fine,
                _ => EntityMoves::Paths,
            },
            velocity_is_packed: number >= V1_21_9,
            announces_achievements: number < V1_12,
            clock_has_day_time: number < V26_1,
            empty_chunk_unloads: number < V1_9,
        }
    }
}
