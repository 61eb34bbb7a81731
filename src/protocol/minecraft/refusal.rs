//! Says what to change on the server that turned a bot away.
//!
//! A plugin can kick with any words. So a cause is named for what the server did, or for a phrase
//! that the game or a proxy uses, and never for a single word.

use super::proxy::{Proxy, Remedies, UNNAMED};
use super::wire::Malformed;
use crate::model::{Failure, ServerFacts};

pub const MOD_LOADER: &str = "Mod loaders are out of scope: bots speak the unmodded protocol, so \
    only a server that admits an unmodded client can be tested.";
pub const SECURE_CHAT: &str = "The server says that it drops unsigned chat, and bots cannot sign. Set \
    enforce-secure-profile=false in server.properties; behind a proxy, in each backend's.";

type Test = fn(&Evidence, says: &dyn Fn(&str) -> bool) -> bool;
const BY_PHRASE_ONLY: Test = |_, _| false;

/// The first that fits is named.
struct Cause {
    kind: &'static str,
    /// Whole words in lower case, without punctuation. Any one of the phrases gives it away.
    phrases: &'static str,
    /// Whether the evidence does.
    is_shown: Test,
    hint: fn(&Evidence) -> String,
}

const AT_ANY_TIME: &[Cause] = &[
    Cause {
        kind: "kicked",
        phrases: "flying is not enabled, floating too long, for flying",
        is_shown: BY_PHRASE_ONLY,
        hint: |_| {
            "Set allow-flight=true in server.properties. Bots float where they do not know the ground, as when movement.terrain is off.".into()
        },
    },
    Cause {
        kind: "kicked",
        phrases: "for spamming, disconnect spam",
        is_shown: BY_PHRASE_ONLY,
        hint: |_| "Send fewer chat lines and commands, or make the bots operators.".into(),
    },
    Cause {
        kind: "kicked",
        phrases: "same name logged in again, from another location, is already logged in, already \
            connected to this proxy, already on this server",
        is_shown: |it, says| !it.has_joined && says("already connected to this server"),
        hint: |_| {
            "Two bots share a name, or the server still holds an earlier session. Give each \
            run and each generator its own accounts.name."
                .into()
        },
    },
    Cause {
        kind: "kicked",
        phrases: "packet rate, too many packets",
        is_shown: BY_PHRASE_ONLY,
        hint: |_| {
            "Lower movement.tick_rate or probes.rate, or raise the server's packet limit.".into()
        },
    },
    Cause {
        kind: "kicked",
        phrases: "not accept transfers, transfer was rejected",
        is_shown: BY_PHRASE_ONLY,
        hint: |_| {
            "Set accepts-transfers=true in server.properties on the server that bots are sent \
            to."
            .into()
        },
    },
];

const AT_LOGIN: &[Cause] = &[
    Cause {
        kind: "throttled",
        phrases: "connection throttled, logging in too fast, too many connections",
        is_shown: BY_PHRASE_ONLY,
        hint: |it| {
            format!(
                "The server throttles logins. Set {}.",
                it.settings().throttle
            )
        },
    },
    Cause {
        kind: "server_full",
        phrases: "server is full, server full, proxy is full, too many players",
        is_shown: BY_PHRASE_ONLY,
        hint: |it| {
            format!(
                "Raise {} above the number of bots.",
                it.settings().player_limit
            )
        },
    },
    Cause {
        kind: "whitelist",
        phrases: "not whitelisted, not white listed, not on the whitelist, not on the allowlist",
        is_shown: BY_PHRASE_ONLY,
        hint: |_| {
            "Set white-list=false in server.properties, or add the bots' names to the \
            whitelist."
                .into()
        },
    },
    Cause {
        kind: "forwarding",
        phrases: "did not send a forwarding request",
        is_shown: BY_PHRASE_ONLY,
        hint: |it| {
            format!(
                "The backend asks for no forwarding. Set {}.",
                it.settings().forwarding
            )
        },
    },
    Cause {
        kind: "forwarding",
        phrases: "connect with velocity, verify player details, use ip forwarding, through the \
            bungeecord proxy, unable to authenticate no data, invalid proxy response",
        is_shown: |it, says| {
            it.awaits_forwarding || it.sent_bungee_data && says("unable to authenticate")
        },
        hint: Evidence::forwarding,
    },
    Cause {
        kind: "secure_profile",
        phrases: "public key, secure profile",
        is_shown: BY_PHRASE_ONLY,
        hint: |it| {
            format!(
                "Bots cannot sign chat. Set {}.",
                it.settings().secure_profile
            )
        },
    },
    Cause {
        kind: "online_mode",
        phrases: "server is online mode",
        is_shown: BY_PHRASE_ONLY,
        hint: |_| {
            "A proxy's backend must be offline. Set online-mode=false in its \
            server.properties."
                .into()
        },
    },
    Cause {
        kind: "wrong_version",
        phrases: "outdated client, outdated server, incompatible client, invalid version, only \
            compatible with versions, wrong protocol version",
        is_shown: |it, says| it.is_other_release && says("version"),
        hint: |_| {
            "Set minecraft.version to the server's release; behind a proxy, to the backend's."
                .into()
        },
    },
    Cause {
        kind: "no_backend",
        phrases: "default or fallback server, no available server, no available servers, unable to \
            connect you to",
        is_shown: |it, says| {
            it.proxy.is_some() && says("unable to connect to, t connect to server")
        },
        hint: |it| {
            format!(
                "The proxy found no backend that takes the bot. See that one runs at the address \
            in its settings, with online-mode=false and the release in minecraft.version; \
            and set {}.",
                it.settings().forwarding
            )
        },
    },
    Cause {
        kind: "online_mode",
        phrases: "not authenticated with minecraft net",
        is_shown: |it, _| it.is_authenticating,
        hint: Evidence::online_mode,
    },
    Cause {
        kind: "mod_loader",
        phrases: "fabric loader, fabric api, running neoforge, require forge, requires forge, \
            install forge, fml forge",
        is_shown: |it, says| it.lists_mods && says("forge, neoforge, fabric, quilt, mod, mods"),
        hint: |_| MOD_LOADER.into(),
    },
];

/// What had happened when the server turned the bot away.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    pub proxy: Option<&'static Proxy>,
    /// The server has answered a status query or another login, so the port is right.
    pub has_answered_before: bool,
    pub lists_mods: bool,
    /// Its status names another protocol than the bots speak.
    pub is_other_release: bool,
    /// It has the bot's key, was to ask a session server about it, and has not gone on.
    pub is_authenticating: bool,
    /// It asked for Velocity's forwarding, and has not gone on.
    pub awaits_forwarding: bool,
    pub sent_bungee_data: bool,
    pub has_velocity_secret: bool,
    pub has_joined: bool,
}

impl Evidence {
    pub fn from_status(facts: &ServerFacts, protocol: i32) -> Self {
        Self {
            proxy: Proxy::named(&facts.version),
            has_answered_before: true,
            lists_mods: facts.warnings.iter().any(|it| it.ends_with(MOD_LOADER)),
            is_other_release: facts.protocol_number != Some(protocol.into()),
            ..Self::default()
        }
    }

    fn settings(&self) -> &'static Remedies {
        self.proxy.map_or(&UNNAMED, |proxy| &proxy.settings)
    }

    fn online_mode(&self) -> String {
        let settings = self.settings();
        let or_else = if settings.takes_another_session_server {
            "; or point both it and minecraft.session_server at `tickswarm serve session`"
        } else {
            ""
        };
        format!(
            "The server is in online mode. Set {}{or_else}.",
            settings.online_mode
        )
    }

    fn forwarding(&self) -> String {
        if self.proxy.is_some() {
            return format!(
                "The backend does not trust its proxy. Set {}.",
                self.settings().forwarding
            );
        }
        if self.has_velocity_secret {
            return "The backend did not take the forwarded login. Check that minecraft.forwarding_secret is its secret.".to_owned();
        }
        "This backend admits only its proxy. Aim at the proxy, or set minecraft.forwarding to \
         velocity or bungeecord, and minecraft.forwarding_secret to the backend's secret."
            .to_owned()
    }

    /// The server's reason is the whole message. Once a bot is in, the kind is always `kicked`.
    pub fn kicked(&self, reason: String) -> Failure {
        let words = reason.to_lowercase();
        let words = words
            .split(|c: char| !c.is_alphanumeric())
            .filter(|it| !it.is_empty());
        let words = format!(" {} ", Vec::from_iter(words).join(" "));
        let says = |phrases: &str| {
            phrases
                .split(", ")
                .any(|it| words.contains(&format!(" {it} ")))
        };
        let at_login = if self.has_joined { &[] } else { AT_LOGIN };
        let mut causes = AT_ANY_TIME.iter().chain(at_login);
        let found = causes.find(|it| says(it.phrases) || (it.is_shown)(self, &says));
        let (kind, hint) = found.map_or(("kicked", String::new()), |it| (it.kind, (it.hint)(self)));
        let is_blank = reason.trim().is_empty();
        Failure::new(
            kind,
            if is_blank {
                "the server gave no reason".into()
            } else {
                reason
            },
        )
        .with_hint(hint)
    }

    /// For a login that breaks off without a reason that can be read.
    pub fn broke_off(&self, failure: Failure, has_heard: bool) -> Failure {
        let (kind, hint) = if failure.kind == Failure::OWN_LIMIT {
            return failure;
        } else if self.is_authenticating {
            ("online_mode", self.online_mode())
        } else if self.awaits_forwarding {
            ("forwarding", self.forwarding())
        } else if has_heard {
            return failure;
        } else if self.has_answered_before {
            let message =
                "the server closed a new connection without a word, though it answered others";
            let hint = format!(
                "If it is still running, it has a connection throttle. Set {}.",
                self.settings().throttle
            );
            return Failure::new("throttled", message).with_hint(hint);
        } else {
            let hint = "Check that this is the game's port. If the server expects a PROXY protocol \
                header, set minecraft.proxy_protocol = true; if it has enable-status=false, set \
                minecraft.version. After other connections, it may be a throttle: wait 4 s.";
            (failure.kind, hint.to_owned())
        };
        Failure { kind, ..failure }.with_hint(hint)
    }
}

/// For first bytes that no Minecraft server would send.
pub fn not_minecraft(what: impl std::fmt::Display) -> Failure {
    let message = format!("this does not answer like a Minecraft Java server: {what}");
    Failure::new("not_minecraft", message)
        .with_hint("Check the port: it is server-port in server.properties, 25565 by default.")
}

pub fn malformed(Malformed(flaw): Malformed, release: impl std::fmt::Display) -> Failure {
    let message = format!("the server sent what a {release} client cannot read: {flaw}");
    Failure::new("malformed", message).with_hint(
        "Check that minecraft.version is the server's release; `check --trace` shows the packets.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn behind(version: &str) -> Evidence {
        let facts = ServerFacts {
            version: version.to_owned(),
            protocol_number: Some(767),
            ..ServerFacts::default()
        };
        Evidence::from_status(&facts, 767)
    }

    #[test]
    fn the_usual_refusals_name_the_setting_of_the_software_that_made_them() {
        for (version, reason, kind, setting) in [
            (
                "Paper",
                "Connection throttled! Please wait.",
                "throttled",
                "bukkit.yml",
            ),
            (
                "Gate 1.7.2-26.2",
                "You are logging in too fast, please",
                "throttled",
                "quota",
            ),
            (
                "1.21.1",
                "The server is full!",
                "server_full",
                "max-players",
            ),
            (
                "BungeeCord 1.8.x",
                "Server is full!",
                "server_full",
                "player_limit",
            ),
            (
                "1.21.1",
                "You are not white-listed on this server!",
                "whitelist",
                "white-list",
            ),
            (
                "1.21.1",
                "Outdated client! Please use 1.21.1",
                "wrong_version",
                "minecraft.version",
            ),
            (
                "Paper",
                "This server requires you to connect with Velocity.",
                "forwarding",
                "minecraft.",
            ),
            (
                "BungeeCord",
                "If you wish to use IP forwarding, enable it",
                "forwarding",
                "ip_forward",
            ),
            (
                "Velocity 3",
                "Your server did not send a forwarding request",
                "forwarding",
                "velocity.toml",
            ),
            (
                "Velocity 3",
                "The profile has no public key",
                "secure_profile",
                "force-key-auth",
            ),
            (
                "BungeeCord",
                "You are already connected to this proxy!",
                "kicked",
                "accounts.name",
            ),
            (
                "BungeeCord",
                "Could not connect to a default or fallback server",
                "no_backend",
                "backend",
            ),
            (
                "1.20.1",
                "Install Forge version 47 to connect",
                "mod_loader",
                "Mod loaders",
            ),
        ] {
            let failure = behind(version).kicked(reason.to_owned());
            assert_eq!((failure.kind, &*failure.message), (kind, reason));
            assert!(failure.hint.contains(setting), "{reason}: {}", failure.hint);
            let joined = Evidence {
                has_joined: true,
                ..behind(version)
            };
            assert_eq!(joined.kicked(reason.to_owned()).kind, "kicked");
        }
    }

    #[test]
    fn a_plugins_own_words_are_blamed_on_nothing() {
        for reason in [
            "You took too long to authenticate; join again.",
            "Your address changed, so your session has ended.",
            "Members only. Don't forget to sign up.",
            "Welcome to the Forge! Ask the mods for a new version of the rules.",
            "Failed to verify username!",
            "Your inventory is full, and you were flying too fast past the spam filter.",
        ] {
            let failure = behind("Paper").kicked(reason.to_owned());
            assert_eq!((failure.kind, &*failure.hint), ("kicked", ""), "{reason}");
        }
    }

    #[test]
    fn what_the_server_did_names_the_cause_in_any_language() {
        let authenticating = Evidence {
            is_authenticating: true,
            ..behind("BungeeCord 1.8.x")
        };
        let closed = Failure::new("closed", "");
        for failure in [
            authenticating.kicked("Nein".into()),
            authenticating.broke_off(closed.clone(), true),
        ] {
            assert!(
                failure
                    .hint
                    .ends_with("online_mode: false in BungeeCord's config.yml.")
            );
        }
        assert_eq!(
            behind("Paper").broke_off(closed.clone(), false).kind,
            "throttled"
        );
        assert_eq!(behind("Paper").broke_off(closed.clone(), true), closed);
        assert_eq!(Evidence::default().broke_off(closed, false).kind, "closed");
    }
}
