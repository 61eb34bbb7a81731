//! What the plugins keep for each player.

#[derive(Default)]
pub struct PluginState {
    pub held_slot: i16,
    pub menu: Option<Open>,
    pub windows: u8,
    pub immune_until_tick: u64,
    pub placed: Vec<[i32; 3]>,
}

pub struct Open {
    pub menu: &'static Menu,
    pub window: u8,
    pub changes: u16,
}

pub struct Menu {
    pub title: &'static str,
    /// Each item's slot, kind and name.
    pub items: &'static [(i16, i32, &'static str)],
    /// Or else a click buys the item.
    pub leads_to_game: bool,
}
