//! Says what to change on the server, from the words with which it turned a bot away.

use super::wire::Malformed;
use crate::model::Failure;

pub const MOD_LOADER: &str = "Mod loaders are out of scope: bots speak the unmodded protocol, so \
    only a server that admits an unmodded client can be tested.";

/// A kind of failure, lower-case words that give it away, and the remedy. The first match wins.
type Cause = (&'static str, &'static [&'static str], &'static str);

const AT_LOGIN: &[Cause] = &[
    (
        "throttled",
        &["throttle", "too fast", "too many connections"],
        "The server limits logins from one address. Set connection-throttle: -1 in bukkit.yml, \
         login-ratelimit = 0 in velocity.toml, or connection_throttle: -1 for BungeeCord.",
    ),
    (
        "server_full",
        &["is full", "server full", "too many players"],
        "Raise max-players in server.properties above the number of bots.",
    ),
    (
        "whitelist",
        &["whitelist", "white-list", "white list", "allowlist"],
        "Set white-list=false in server.properties, or add the bots' names to the whitelist.",
    ),
    (
        "forwarding",
        &[
            "with velocity",
            "verify player details",
            "ip forwarding",
            "bungee",
            "unable to authenticate",
        ],
        "This backend admits only its proxy. Aim at the proxy, or set minecraft.forwarding to \
         velocity or bungeecord, and minecraft.forwarding_secret to the backend's secret.",
    ),
    (
        "secure_profile",
        &["public key", "public_key", "secure profile"],
        "Bots cannot sign chat. Set enforce-secure-profile=false in server.properties.",
    ),
    (
        "online_mode",
        &[
            "verify username",
            "authenticat",
            "session",
            "not logged in",
            "online mode",
            "online-mode",
        ],
        "The server is in online mode. Set online-mode=false in server.properties, or point both \
         the server and minecraft.session_server at `tickswarm serve session`.",
    ),
    (
        "mod_loader",
        &["forge", "fabric", "fml", "quilt", " mods"],
        MOD_LOADER,
    ),
    (
        "wrong_version",
        &["outdated", "incompatible", "version"],
        "Set minecraft.version to the server's release; behind a proxy, to the backend's.",
    ),
    (
        "kicked",
        &["accept transfers"],
        "Set accepts-transfers=true in server.properties on the server that bots are sent to.",
    ),
];

const AT_ANY_TIME: &[Cause] = &[
    (
        "kicked",
        &["flying", "floating"],
        "Set movement.terrain = true, or allow-flight=true in server.properties.",
    ),
    (
        "kicked",
        &["spam"],
        "Send fewer chat lines and commands, or make the bots operators.",
    ),
    (
        "kicked",
        &["logged in again", "another location", "already logged in"],
        "Two bots share a name. Give each run and each generator its own accounts.name.",
    ),
    (
        "kicked",
        &["packet rate", "packet_rate", "too many packets"],
        "Lower movement.tick_rate or probes.rate, or raise the server's packet limit.",
    ),
];

/// The server's reason is the whole message. Once a bot is in, the kind is always `kicked`.
pub fn kicked(reason: String, has_joined: bool) -> Failure {
    let words = reason.to_lowercase();
    let at_login = if has_joined { &[] } else { AT_LOGIN };
    let mut causes = at_login.iter().chain(AT_ANY_TIME);
    let found = causes.find(|(_, signs, _)| signs.iter().any(|sign| words.contains(sign)));
    let (kind, hint) = found.map_or(("kicked", ""), |&(kind, _, hint)| (kind, hint));
    match reason.trim() {
        "" => Failure::new(kind, "the server gave no reason"),
        _ => Failure::new(kind, reason).with_hint(hint),
    }
}

/// For a server that hangs up without a word before it has said anything.
pub fn unanswered(failure: Failure) -> Failure {
    failure.with_hint(
        "Check that this is the game's port. If the server expects a PROXY protocol header, set \
         minecraft.proxy_protocol = true; if it has enable-status=false, set minecraft.version.",
    )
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

    #[test]
    fn the_usual_refusals_are_told_apart() {
        for (reason, kind) in [
            ("Connection throttled! Please wait.", "throttled"),
            ("You are logging in too fast, try again later.", "throttled"),
            ("The server is full!", "server_full"),
            ("You are not white-listed on this server!", "whitelist"),
            ("Failed to verify username!", "online_mode"),
            ("Outdated client! Please use 1.21.1", "wrong_version"),
            (
                "This server requires you to connect with Velocity.",
                "forwarding",
            ),
            ("Install Forge version 47 to connect", "mod_loader"),
            ("Go away", "kicked"),
        ] {
            let failure = kicked(reason.to_owned(), false);
            assert_eq!((failure.kind, &*failure.message), (kind, reason));
            assert_eq!(failure.hint.is_empty(), kind == "kicked");
            assert_eq!(kicked(reason.to_owned(), true).kind, "kicked");
        }
    }
}
