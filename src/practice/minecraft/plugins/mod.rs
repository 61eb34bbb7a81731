//! What a network's plugins would add: a login, a lobby with a compass menu and a merchant, fights
//! and building. All of it is answered on the next tick.

mod building;
mod fights;
mod menus;

use super::land::Land;
use super::packets::{self, play};
use super::party::{Party, write_chat};
use super::player::Player;
use crate::model::Point;
use crate::protocol::minecraft::ids::{Clientbound, Serverbound};
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

/// Far above any player's number.
const MERCHANT: i32 = 1 << 30;
/// Between two middles, with the game's allowance for lag.
const REACH_BLOCKS: f64 = 4.5;
/// Where the lobby's menu and `/rtp` lead. The land there is the lobby's again.
const GAME_WORLD_X: f64 = 4096.0;

pub enum Request {
    SelectSlot(i16),
    UseItem,
    Click { window: u8, slot: i16 },
    CloseMenu,
    RightClick(i32),
    Attack(i32),
    Edit(building::Edit),
}

impl Request {
    pub fn read(packet: Serverbound, mut fields: Fields<'_>) -> Result<Option<Self>, Malformed> {
        Ok(Some(match packet {
            Serverbound::HeldItemSlot => Self::SelectSlot(fields.i16()?),
            Serverbound::UseItem => Self::UseItem,
            Serverbound::WindowClick => {
                let (window, _state, slot) = (fields.u8()?, fields.varint()?, fields.i16()?);
                Self::Click { window, slot }
            }
            Serverbound::CloseWindow => Self::CloseMenu,
            Serverbound::UseEntity => match (fields.varint()?, fields.varint()?) {
                (target, 0) => Self::RightClick(target),
                (target, 1) => Self::Attack(target),
                _ => return Ok(None),
            },
            _ => return Ok(building::Edit::read(packet, fields)?.map(Self::Edit)),
        }))
    }
}

fn is_within_reach(a: Point, b: Point) -> bool {
    a.squared_distance(b) <= REACH_BLOCKS.powi(2)
}

fn merchant_position(land: &Land) -> Point {
    land.spawn(0)
}

pub fn welcome(player: &mut Player, land: &Land) {
    const VILLAGER: i32 = 113;
    const CUSTOM_NAME: [u8; 3] = [2, 6, 1];
    const END_OF_METADATA: u8 = 0xff;
    let outbox = &mut player.outbox;
    play(outbox, Clientbound::SetTitleText, |out| {
        packets::text(out, "Please /register")
    });
    play(outbox, Clientbound::SpawnEntity, |out| {
        out.varint(MERCHANT).u128(1).varint(VILLAGER);
        out.point(merchant_position(land)).raw(&[0; 10])
    });
    play(outbox, Clientbound::EntityMetadata, |out| {
        packets::text(out.varint(MERCHANT).raw(&CUSTOM_NAME), "Merchant").u8(END_OF_METADATA)
    });
}

fn enter_game_world(player: &mut Player, land: &Land) {
    player.pose.position = land.spawn(player.peer);
    player.pose.position.x += GAME_WORLD_X;
    player.teleport();
}

/// Whether the command was a plugin's.
pub fn command(player: &mut Player, land: &Land, line: &str) -> bool {
    match line.split(' ').next() {
        Some("register" | "login") => write_chat(&mut player.outbox, "Successful login"),
        Some("rtp") => enter_game_world(player, land),
        _ => return false,
    }
    true
}

pub fn answer(party: &mut Party, index: usize, land: &Land, tick: u64, request: Request) {
    let Some(player) = &mut party[index] else {
        return;
    };
    match request {
        Request::SelectSlot(slot) => player.plugins.held_slot = slot,
        Request::UseItem if player.plugins.held_slot == 0 => menus::open(player, &menus::SELECTOR),
        Request::RightClick(MERCHANT)
            if is_within_reach(player.pose.position, merchant_position(land)) =>
        {
            menus::open(player, &menus::SHOP);
        }
        Request::UseItem | Request::RightClick(_) => {}
        Request::Click { window, slot } => menus::click(player, land, window, slot),
        Request::CloseMenu => player.plugins.menu = None,
        Request::Attack(target) => fights::attack(party, index, target, tick),
        Request::Edit(edit) => building::edit(party, index, land, &edit),
    }
}
