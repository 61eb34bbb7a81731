//! Answers dialogs: by a step of the script, or by a rule, which also works before the bot has joined.

use std::borrow::Cow;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::{Attempt, Effect, Handler};
use crate::model::{Call, Reports, Template};
use crate::profile::Verb;
use crate::protocol::minecraft::client::Player;
use crate::protocol::minecraft::dialog::{Dialog, DialogRule, Response, as_tree};
use crate::protocol::minecraft::ids::{Clientbound, Serverbound, State};
use crate::protocol::minecraft::wire::{Fields, Malformed, Put};

/// Of one dialog, and of the server's list of them.
const MOST_BYTES: usize = 256 << 10;

pub const DIALOG: Verb = Verb::new::<DialogRule>(
    "dialog",
    "Minecraft: waits for a dialog that fits, fills it in and presses a button.",
    |node| {
        let rule: DialogRule = node.read()?;
        let texts = Vec::from_iter(rule.fields.values().cloned());
        let effect = Effect::new(move |handler, call| {
            handler.answer_dialog(&rule, &call.texts)?;
            handler.report_sent(call);
            Ok(())
        });
        let call = Call::new(effect.enabling(|features, _| features.dialogs = true));
        Ok(Some(call.with_texts(texts).reporting(Reports::Sending)))
    },
);

#[derive(Default)]
pub struct Dialogs {
    /// The tree of the one that is open.
    open: Option<Box<[u8]>>,
    /// It in words, until it is answered.
    unanswered: Option<String>,
    /// Why the last rule did not fit it.
    misfit: Option<Cow<'static, str>>,
    /// The rules that have answered on this server. A dialog that comes back, as after a wrong
    /// password, would otherwise be answered as fast as the server can ask.
    used_rules: Vec<usize>,
    /// The entries of the registry of dialogs, to which a packet may refer by number.
    registry: Box<[u8]>,
}

impl Dialogs {
    pub fn leave(&mut self, packet: Clientbound) {
        (self.open, self.unanswered, self.misfit) = (None, None, None);
        if matches!(
            packet,
            Clientbound::StartConfiguration | Clientbound::Transfer
        ) {
            self.used_rules.clear();
        }
    }

    fn registered(&self, number: usize) -> Option<Vec<u8>> {
        let mut fields = Fields(&self.registry);
        let count = fields.length().ok()?;
        let mut entries = (0..count).map_while(|_| {
            fields
                .bytes()
                .and_then(|_| fields.optional(|it| it.nbt(false)))
                .ok()
        });
        entries.nth(number)?.map(as_tree)
    }
}

impl Player {
    /// For an error that an open dialog may have caused.
    pub fn awaited_answer(&self) -> Option<String> {
        let dialogs = &self.verbs.as_ref()?.dialogs;
        let remedy = match &dialogs.misfit {
            _ if !dialogs.used_rules.is_empty() => {
                "a rule in minecraft.dialogs has already answered, so check its values".to_owned()
            }
            Some(cause) => format!("no rule in minecraft.dialogs fits it: {cause}"),
            None => "add a rule to minecraft.dialogs".to_owned(),
        };
        Some(format!(
            "an answer to {}; {remedy}",
            dialogs.unanswered.as_ref()?
        ))
    }
}

impl Handler<'_> {
    pub(super) fn observe_dialogs(
        &mut self,
        packet: Clientbound,
        mut fields: Fields<'_>,
    ) -> Result<(), Malformed> {
        match packet {
            Clientbound::RegistryData if fields.bytes() == Ok(b"minecraft:dialog") => {
                self.verbs().dialogs.registry = fields.0[..fields.0.len().min(MOST_BYTES)].into();
            }
            Clientbound::ClearDialog => self.verbs().dialogs.leave(packet),
            Clientbound::ShowDialog => {
                let is_playing = self.writer.connection.state == State::Play;
                let number = if is_playing {
                    fields.length()?.checked_sub(1)
                } else {
                    None
                };
                let tree = match number {
                    Some(number) => self.verbs().dialogs.registered(number),
                    None => (fields.0.len() <= MOST_BYTES).then(|| fields.0.to_vec()),
                };
                self.show_dialog(tree)?;
                self.apply_dialog_rules();
            }
            _ => {}
        }
        Ok(())
    }

    fn show_dialog(&mut self, tree: Option<Vec<u8>>) -> Result<(), Malformed> {
        let mut unanswered = "a dialog that the bot could not read".to_owned();
        if let Some(tree) = &tree {
            let dialog = Dialog(Fields(tree).nbt(false)?);
            self.pass_on(format!("dialog: {}", dialog.words()), false);
            unanswered = dialog.describe();
        }
        let is_kept = self.writer.shared.needs.features.dialogs;
        let dialogs = &mut self.verbs().dialogs;
        (dialogs.open, dialogs.unanswered) =
            (tree.filter(|_| is_kept).map(Into::into), Some(unanswered));
        Ok(())
    }

    fn apply_dialog_rules(&mut self) {
        for (index, rule) in self.writer.shared.settings.dialogs.iter().enumerate() {
            let identity = &self.player.login.identity;
            let mut random = Xoshiro256PlusPlus::seed_from_u64(identity.seed);
            let templates = rule
                .fields
                .values()
                .filter_map(|text| Template::parse(text).ok());
            let texts = Vec::from_iter(
                templates.map(|it| it.render(&mut random, |name| identity.variable(name))),
            );
            if self.verbs().dialogs.used_rules.contains(&index)
                || self.verbs().dialogs.open.is_none()
            {
                continue;
            }
            match self.answer_dialog(rule, &texts) {
                Ok(()) => self.verbs().dialogs.used_rules.push(index),
                Err(cause) => self.verbs().dialogs.misfit = Some(cause),
            }
        }
    }

    fn answer_dialog(&mut self, rule: &DialogRule, texts: &[String]) -> Attempt {
        let tree = self
            .verbs()
            .dialogs
            .open
            .clone()
            .ok_or("no dialog was open")?;
        let dialog = Dialog(Fields(&tree).nbt(false).map_err(|flaw| flaw.0)?);
        let fields = Vec::from_iter(
            rule.fields
                .keys()
                .zip(texts)
                .map(|(key, text)| (&**key, &**text)),
        );
        let response = dialog.respond(rule.title.as_deref(), &fields, rule.press.as_deref())?;
        self.verbs().dialogs.leave(Clientbound::ClearDialog);
        match response {
            Response::Nothing => {}
            Response::Command(command) => self.say(&format!(
                "/{}",
                command.strip_prefix('/').unwrap_or(&command)
            )),
            Response::Custom(id, payload) => {
                (self.writer).send(Serverbound::CustomClickAction, |body| {
                    _ = body.string(&id).bytes(&payload)
                });
            }
            Response::Show(Dialog(next)) => {
                self.show_dialog(Some(as_tree(next)))
                    .map_err(|flaw| flaw.0)?;
            }
        }
        Ok(())
    }
}
