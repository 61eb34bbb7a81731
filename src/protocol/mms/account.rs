//! A bot's e-mail, password and name, and the rules that the server has for them.

use super::frame::{MOST_CLIENT_BYTES, decoded_length};
use crate::model::Identity;

pub struct Account {
    email: String,
    password: String,
    name: String,
}

impl Account {
    /// A bot that registers itself can make up a password; one that only logs in cannot.
    pub fn of(identity: &Identity, registers: bool) -> Self {
        let column = |name| identity.column(name).filter(|value| !value.is_empty());
        let email = ["email", "e-mail", "mail"].into_iter().find_map(column);
        let (email, name) = match (email, identity.name.split_once('@')) {
            (Some(email), _) => (email.to_owned(), &*identity.name),
            (None, Some((name, _))) => (identity.name.clone(), name),
            (None, None) => (format!("{}@example.test", identity.name), &*identity.name),
        };
        let password = match column("password") {
            None if registers => format!("tickswarm{}", identity.number),
            given => given.unwrap_or_default().to_owned(),
        };
        let name = name.to_owned();
        Self {
            email,
            password,
            name,
        }
    }

    /// The data of `LOGIN`.
    pub fn login(&self) -> String {
        format!("{} {}", self.email, self.password)
    }

    /// The data of `REGST`.
    pub fn registration(&self) -> String {
        format!("{} {}", self.login(), self.name)
    }

    pub fn check(&self, registers: bool) -> Result<(), String> {
        if self.password.is_empty() {
            return Err(
                "MikuMikuSpace needs a password; set accounts.password, give the accounts \
                file a password column, or set mms.register = true"
                    .to_owned(),
            );
        }
        let has_gap = |text: &str| text.contains(|c: char| c == ' ' || c.is_control());
        if registers && has_gap(&self.name) {
            let name = &self.name;
            return Err(format!(
                "the name {name:?} holds a space, which would break the sync lists"
            ));
        }
        for (what, text) in [("e-mail", &self.email), ("password", &self.password)] {
            if has_gap(text) || !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
                return Err(format!(
                    "the {what} must start with an ASCII letter or digit, and hold no space"
                ));
            }
        }
        let most = MOST_CLIENT_BYTES - decoded_length("REGST", 2);
        if self.email.len() + self.password.len() + self.name.len() > most {
            Err(format!(
                "e-mail, password and name are together over {most} bytes long"
            ))
        } else {
            Ok(())
        }
    }
}
