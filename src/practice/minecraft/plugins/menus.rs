//! The lobby's menu of games, and the merchant's shop.

use super::enter_game_world;
use crate::practice::minecraft::land::Land;
use crate::practice::minecraft::packets::{self, play};
use crate::practice::minecraft::party::write_chat;
use crate::practice::minecraft::player::Player;
use crate::practice::minecraft::plugin_state::{Menu, Open};
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::Put;

const THREE_ROWS: i32 = 2;
/// With the player's own 36.
const SLOTS: i16 = 63;

pub static SELECTOR: Menu = Menu {
    title: "Choose a game",
    items: &[(13, 27, "Survival")],
    leads_to_game: true,
};

pub static SHOP: Menu = Menu {
    title: "Shop",
    items: &[(11, 855, "Bread"), (13, 1, "Stone"), (15, 833, "Sword")],
    leads_to_game: false,
};

pub fn open(player: &mut Player, menu: &'static Menu) {
    let window = player.plugins.windows % 100 + 1;
    player.plugins.windows = window;
    play(&mut player.outbox, Clientbound::OpenWindow, |out| {
        packets::text(out.u8(window).varint(THREE_ROWS), menu.title)
    });
    let open = player.plugins.menu.insert(Open {
        menu,
        window,
        changes: 0,
    });
    write_items(open, &mut player.outbox);
}

fn write_items(open: &mut Open, outbox: &mut Vec<u8>) {
    const ONE_COMPONENT: [u8; 2] = [1, 0];
    const CUSTOM_NAME: u8 = 5;
    const NOTHING: u8 = 0;
    open.changes = open.changes.wrapping_add(1);
    play(outbox, Clientbound::WindowItems, |out| {
        out.u8(open.window)
            .varint(open.changes.into())
            .varint(SLOTS.into());
        for slot in 0..SLOTS {
            match open.menu.items.iter().find(|item| item.0 == slot) {
                Some(&(_, kind, name)) => packets::text(
                    out.u8(1).varint(kind).raw(&ONE_COMPONENT).u8(CUSTOM_NAME),
                    name,
                ),
                None => out.u8(NOTHING),
            };
        }
        out.u8(NOTHING)
    });
}

pub fn click(player: &mut Player, land: &Land, window: u8, slot: i16) {
    let Some(open) = player
        .plugins
        .menu
        .as_mut()
        .filter(|it| it.window == window)
    else {
        return;
    };
    // As a plugin does, it leaves the items where they are.
    write_items(open, &mut player.outbox);
    match open.menu.items.iter().find(|item| item.0 == slot) {
        Some(_) if open.menu.leads_to_game => {
            player.plugins.menu = None;
            play(&mut player.outbox, Clientbound::CloseWindow, |out| {
                out.u8(window)
            });
            enter_game_world(player, land);
        }
        Some((.., name)) => write_chat(&mut player.outbox, &format!("You bought {name}")),
        None => {}
    }
}
