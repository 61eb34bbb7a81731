//! The text that a player sees outside the chat: titles, bars, the tab list and menus' titles.

use super::Handler;
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::since::V1_11;
use crate::protocol::minecraft::wire::{Fields, Malformed};
use crate::protocol::minecraft::{items, text};

/// Whether the packet holds text that a player sees, which a trace then prints.
pub fn is_text(packet: Clientbound) -> bool {
    use Clientbound::*;
    matches!(
        packet,
        Chat | SystemChat
            | ProfilelessChat
            | PlayerChat
            | Title
            | SetTitleText
            | SetTitleSubtitle
            | ActionBar
            | BossBar
            | PlayerlistHeader
            | OpenWindow
    )
}

impl Handler<'_> {
    pub fn read_screen(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        use Clientbound::*;
        const ADD_BAR: i32 = 0;
        const RETITLE_BAR: i32 = 3;
        let dialect = self.writer.dialect;
        // Bars and the tab list are drawn again and again for everyone, so they are seldom replies.
        let (texts, is_for_all) = match packet {
            Title => match fields.varint()? {
                0 | 1 => (1, false),
                2 if dialect.release.number() >= V1_11 => (1, true),
                _ => return Ok(()),
            },
            BossBar => match (fields.u128()?, fields.varint()?) {
                (_, ADD_BAR | RETITLE_BAR) => (1, true),
                _ => return Ok(()),
            },
            OpenWindow => {
                items::open_window(&mut fields, dialect)?;
                let title = text::read(&mut fields, dialect.text_is_nbt)?;
                self.pass_on(format!("menu: {title}"), false);
                return Ok(());
            }
            PlayerlistHeader => (2, true),
            _ => (1, packet == ActionBar),
        };
        for _ in 0..texts {
            self.pass_on(text::read(&mut fields, dialect.text_is_nbt)?, is_for_all);
        }
        Ok(())
    }
}
