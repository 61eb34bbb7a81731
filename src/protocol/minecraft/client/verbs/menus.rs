//! Menus: the chests and other windows that plugins open, and clicks in them.

use std::time::Duration;

use super::queue::Request;
use super::{Attempt, Effect, Features, Handler, if_true};
use crate::model::{Call, Moment, Progress, Reports};
use crate::profile::{Node, NumberOrText, Problem, Verb};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound};
use crate::protocol::minecraft::items::{self, Item};
use crate::protocol::minecraft::since::{V1_17, V1_17_1, V1_21_2};
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

/// The game's largest menu has 90, with the player's own.
const MOST_SLOTS: usize = 256;
/// Plugins often fill a menu just after they open it. Then an empty slot is clicked all the same.
const FILLING_TIME: Duration = Duration::from_secs(1);
/// The rest of the answer to one click must not pass for the answer to the next.
const CLICK_GAP: Duration = Duration::from_millis(50);
/// The window in which a server sets the item on the cursor, before 1.21.2.
const CURSOR: i32 = 0xff;

pub const CLICK: Verb = Verb::new::<NumberOrText>(
    "click",
    "Minecraft: clicks this slot of the open menu, from 0, or the first item whose name holds this text.",
    compile_click,
);

pub const CLOSE: Verb = Verb::new::<bool>(
    "close",
    "Minecraft: closes the open menu, if there is one.",
    |node| {
        let effect =
            Effect::new(|handler, call| handler.close(call)).enabling(Features::enable_menus);
        if_true(node, Call::new(effect).reporting(Reports::Sending))
    },
);

fn compile_click(node: &Node) -> Result<Option<Call>, Problem> {
    let (slot, name) = match node.read()? {
        NumberOrText::Text(name) => (None, Some(name)),
        NumberOrText::Number(_) => (Some(usize::from(node.read::<u8>()?)), None),
    };
    let effect = Effect::new(move |handler, call| handler.click(slot, call));
    let call = Call::new(effect.enabling(Features::enable_menus)).with_texts(name);
    Ok(Some(call.reporting(Reports::Answer)))
}

#[derive(Default)]
pub struct Menus {
    open: Option<Menu>,
    /// The click that has no answer yet, with its slot.
    click: Option<(Request, usize)>,
    next_click_at: Moment,
}

#[derive(Default)]
struct Menu {
    window: i32,
    opened: Moment,
    /// From 1.17.1 the server's count of changes; before 1.17 ours, of clicks.
    state: i32,
    slots: Vec<Option<Item>>,
    /// An item could not be read, which hides those after it too.
    flaw: Option<Malformed>,
}

impl Menu {
    fn find(&self, wanted: &str) -> Result<usize, String> {
        let lower = wanted.to_lowercase();
        let is_wanted = |item: &Item| item.name.to_lowercase().contains(&lower);
        let slot = (self.slots.iter()).position(|it| it.as_ref().is_some_and(is_wanted));
        slot.ok_or_else(|| {
            if let Some(flaw) = self.flaw {
                return format!("the menu's items cannot be read ({flaw}), so click by slot");
            }
            let names = self.slots.iter().flatten().map(|item| item.name.trim());
            let mut names = Vec::from_iter(names.filter(|name| !name.is_empty()));
            names.dedup();
            names.truncate(12);
            format!("no item in the menu has {wanted:?} in its name; it has {names:?}")
        })
    }
}

impl Handler<'_> {
    fn window(&self, fields: &mut Fields<'_>) -> Result<i32, Malformed> {
        match self.writer.dialect.release.number() {
            ..V1_21_2 => fields.u8().map(i32::from),
            _ => fields.varint(),
        }
    }

    fn send_for_window(&mut self, packet: Serverbound, window: i32, rest: &[u8]) {
        let protocol = self.writer.dialect.release.number();
        self.writer.send(packet, |body| {
            match protocol {
                ..V1_21_2 => body.u8(window as u8).raw(rest),
                _ => body.varint(window).raw(rest),
            };
        });
    }

    fn await_last_click(&mut self) -> Attempt {
        let now = self.writer.now;
        let menus = &mut self.verbs().menus;
        menus.click.take_if(|(request, _)| request.expiry <= now);
        if menus.click.is_some() || now < menus.next_click_at {
            return Err("the server had not answered the last click".into());
        }
        Ok(())
    }

    fn click(&mut self, slot: Option<usize>, call: &Call) -> Attempt {
        const LEFT_BUTTON: u8 = 0;
        const PICK_UP: u8 = 0;
        self.await_last_click()?;
        let (now, protocol) = (self.writer.now, self.writer.dialect.release.number());
        let menu = self.verbs().menus.open.as_mut().ok_or("no menu was open")?;
        let slot = slot.map_or_else(|| menu.find(&call.texts[0]), Ok)?;
        let item = menu.slots.get(slot).and_then(Option::as_ref);
        if menu.flaw.is_none() && (1..=slot).contains(&menu.slots.len()) {
            return Err(format!(
                "the menu has only {} slots, with the player's own",
                menu.slots.len()
            )
            .into());
        }
        let may_hold_item = item.is_some() || slot >= menu.slots.len() && menu.flaw.is_some();
        if !may_hold_item && now < menu.opened + FILLING_TIME {
            return Err(format!("slot {slot} of the menu was empty").into());
        }
        let (mut rest, nothing) = (Vec::new(), items::nothing(protocol));
        if protocol >= V1_17_1 {
            rest.varint(menu.state);
        }
        rest.i16(slot as i16).u8(LEFT_BUTTON);
        if protocol < V1_17 {
            menu.state = menu.state % 0x7fff + 1;
            let clicked = item.map(|it| &*it.encoded).filter(|it| !it.is_empty());
            rest.i16(menu.state as i16)
                .u8(PICK_UP)
                .raw(clicked.unwrap_or(nothing));
        } else {
            // A server answers only to correct what a client predicts. The bot predicts an empty
            // slot and an empty cursor, so one of the two is corrected whatever a plugin decides.
            rest.u8(PICK_UP)
                .length(1)
                .i16(slot as i16)
                .raw(nothing)
                .raw(nothing);
        }
        let window = menu.window;
        self.send_for_window(Serverbound::WindowClick, window, &rest);
        let figures = (self.writer.shared.needs.features.menus).expect("the verb enabled menus");
        self.writer.count(figures.clicks_sent, 1);
        if may_hold_item || protocol < V1_17 {
            self.verbs().menus.click = Some((self.request(figures.click, call), slot));
        } else {
            self.report_sent(call);
            self.report(call.caller, Progress::Withdrawn);
        }
        Ok(())
    }

    fn close(&mut self, call: &Call) -> Attempt {
        self.await_last_click()?;
        if let Some(menu) = self.verbs().menus.open.take() {
            self.send_for_window(Serverbound::CloseWindow, menu.window, &[]);
        }
        self.report_sent(call);
        Ok(())
    }

    fn click_answered(&mut self) {
        if let Some((request, _)) = self.verbs().menus.click.take() {
            self.verbs().menus.next_click_at = self.writer.now + CLICK_GAP;
            self.conclude(request, Ok(()));
        }
    }

    /// The server has closed the menu, opened another, or taken the bot away. Each answers a click.
    pub(super) fn leave_menu(&mut self) {
        self.verbs().menus.open = None;
        self.click_answered();
    }

    pub(super) fn observe_menus(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        use Clientbound::*;
        let is_open = |handler: &mut Self, window| {
            handler
                .verbs()
                .menus
                .open
                .as_ref()
                .is_some_and(|it| it.window == window)
        };
        match packet {
            OpenWindow => {
                self.leave_menu();
                self.verbs().menus.open = Some(Menu {
                    window: items::open_window(&mut fields, self.writer.dialect)?,
                    opened: self.writer.now,
                    ..Menu::default()
                });
            }
            CloseWindow => self.leave_menu(),
            SetCursorItem => self.click_answered(),
            Transaction | WindowItems | SetSlot => match self.window(&mut fields)? {
                CURSOR if packet == SetSlot => self.click_answered(),
                window if !is_open(self, window) => {}
                _ if packet == Transaction => self.click_answered(),
                _ => self.update_slots(packet, fields)?,
            },
            _ => {}
        }
        Ok(())
    }

    fn update_slots(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        let (dialect, shared) = (self.writer.dialect, self.writer.shared);
        let Menus {
            open: Some(menu),
            click,
            ..
        } = &mut self.verbs().menus
        else {
            return Ok(());
        };
        let has_state = dialect.release.number() >= V1_17_1;
        if has_state {
            menu.state = fields.varint()?;
        }
        let slots = if packet == Clientbound::SetSlot {
            let slot = usize::from(fields.u16()?);
            slot..slot + 1
        } else {
            (menu.slots, menu.flaw) = (Vec::new(), None);
            0..if has_state {
                fields.length()?
            } else {
                fields.u16()?.into()
            }
        };
        let is_answer = click.is_some_and(|(_, slot)| slots.contains(&slot));
        for slot in slots.take_while(|&slot| slot < MOST_SLOTS) {
            match shared.items.read(&mut fields, dialect) {
                Ok(item) => {
                    menu.slots
                        .resize_with(menu.slots.len().max(slot + 1), || None);
                    menu.slots[slot] = item;
                }
                Err(flaw) => {
                    menu.flaw = Some(flaw);
                    break;
                }
            }
        }
        if is_answer {
            self.click_answered();
        }
        Ok(())
    }
}
