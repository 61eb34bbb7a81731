//! Who a bot is. All of it follows from the profile, the run's seed and the bot's global number.

use std::sync::Arc;
use std::time::Duration;

use super::Secrets;
use super::secrets::register_digest;

#[derive(Clone, Default)]
pub struct Identity {
    /// The bot's number across all threads and shards, from 0.
    pub number: u64,
    /// For choices that should repeat with the run's seed; never for keys. New for each attempt.
    pub seed: u64,
    pub name: String,
    /// The account's other columns, such as `password`, by lower-case name. Treat them as secrets.
    pub columns: Vec<(Arc<str>, String)>,
    /// A short word that differs from run to run, and is the same in all shards of one.
    pub run: Arc<str>,
    /// The Unix time of `Moment::START`, for protocols that send the time of day.
    pub epoch: Duration,
}

impl Identity {
    pub fn column(&self, name: &str) -> Option<&str> {
        let found = self.columns.iter().find(|(column, _)| **column == *name);
        found.map(|(_, value)| value.as_str())
    }

    /// The value of a template variable that every protocol has: `name`, `n`, `run` or a column.
    pub fn variable(&self, name: &str) -> Option<String> {
        match name {
            "name" => Some(self.name.clone()),
            "n" => Some(self.number.to_string()),
            "run" => Some(self.run.to_string()),
            _ => self.column(name).map(str::to_owned),
        }
    }

    /// The columns, each to be shown as `{column}`. Short values other than a password are left
    /// out, since they would match by chance.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for (name, value) in &self.columns {
            if value.len() >= 4 || name.contains("pass") {
                secrets.add_as(format!("{{{name}}}"), value.as_bytes());
            }
        }
        secrets
    }

    /// Lets every other bot hide this account's columns too.
    pub fn register_secrets(&self) {
        self.columns
            .iter()
            .for_each(|(_, value)| register_digest(value));
    }

    /// The text with `{name}` where the bot's name stands as a word.
    pub fn without_name(&self, text: &str) -> String {
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let (mut clean, mut copied) = (String::new(), 0);
        // A name like `7` would match parts of addresses and times.
        let is_wordy = self.name.contains(char::is_alphabetic) && self.name.len() > 2;
        for (start, name) in text.match_indices(&self.name).filter(|_| is_wordy) {
            let end = start + name.len();
            if !text[..start].ends_with(in_word) && !text[end..].starts_with(in_word) {
                clean.extend([&text[copied..start], "{name}"]);
                copied = end;
            }
        }
        clean + &text[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_one_bot_hears_of_anothers_account_is_hidden() {
        let account = |password: &str| Identity {
            columns: vec![("password".into(), password.into())],
            ..Identity::default()
        };
        let (ours, theirs) = (account("swarm-0-pass"), account("Größe 9/Walrus"));
        ours.register_secrets();
        theirs.register_secrets();
        assert_eq!(
            ours.secrets()
                .hide("<bob> größe 9/walrus, Gr%C3%B6%C3%9Fe+9%2FWalrus, swarm-0-pass"),
            "<bob> (hidden), (hidden), {password}"
        );
    }

    #[test]
    fn a_servers_echo_of_an_account_is_hidden() {
        let columns = [("password", "pw"), ("token", "pw-bot1-xyz"), ("level", "1")];
        let identity = Identity {
            name: "bot1".into(),
            columns: columns
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            ..Identity::default()
        };
        assert_eq!(
            identity.without_name(
                &identity
                    .secrets()
                    .hide("bot1, not bot12: pw or pw-bot1-xyz at 1")
            ),
            "{name}, not bot12: {password} or {token} at 1"
        );
    }
}
