//! The proxies that name themselves in their status, and what each calls the settings that stop bots.

pub struct Proxy {
    /// What the name of the version starts with.
    names: &'static [&'static str],
    pub settings: Remedies,
}

/// What to set, each with its file.
pub struct Remedies {
    pub online_mode: &'static str,
    pub takes_another_session_server: bool,
    pub throttle: &'static str,
    pub player_limit: &'static str,
    pub secure_profile: &'static str,
    pub forwarding: &'static str,
}

/// For a server that names no proxy. It may still be one, under another name.
pub const UNNAMED: Remedies = Remedies {
    online_mode: "online-mode=false in server.properties, or in the proxy's settings if this is one",
    takes_another_session_server: true,
    throttle: "connection-throttle: -1 in bukkit.yml, login-ratelimit = 0 in velocity.toml, or \
        connection_throttle: -1 for BungeeCord",
    player_limit: "max-players in server.properties",
    secure_profile: "enforce-secure-profile=false in server.properties",
    forwarding: "the same forwarding on the proxy and its backends",
};

const PROXIES: &[Proxy] = &[
    Proxy {
        names: &["BungeeCord", "Waterfall"],
        settings: Remedies {
            online_mode: "online_mode: false in BungeeCord's config.yml",
            takes_another_session_server: false,
            throttle: "connection_throttle: -1 in BungeeCord's config.yml",
            player_limit: "player_limit in BungeeCord's config.yml, and each backend's max-players",
            secure_profile: "enforce_secure_profile: false in BungeeCord's config.yml, and \
                enforce-secure-profile=false on each backend",
            forwarding: "ip_forward: true in BungeeCord's config.yml, with bungeecord: true in each \
                backend's spigot.yml",
        },
    },
    Proxy {
        names: &["Velocity"],
        settings: Remedies {
            online_mode: "online-mode = false in velocity.toml",
            takes_another_session_server: true,
            throttle: "login-ratelimit = 0 in velocity.toml",
            player_limit: "each backend's max-players",
            secure_profile: "force-key-authentication = false in velocity.toml, and \
                enforce-secure-profile=false on each backend",
            forwarding: "player-info-forwarding-mode in velocity.toml to what the backends expect, \
                with the same secret on both sides",
        },
    },
    Proxy {
        names: &["Gate "],
        settings: Remedies {
            online_mode: "onlineMode: false in Gate's config.yml",
            takes_another_session_server: true,
            throttle: "enabled: false under quota.logins and quota.connections in Gate's config.yml",
            player_limit: "each backend's max-players",
            secure_profile: "forceKeyAuthentication: false in Gate's config.yml, and \
                enforce-secure-profile=false on each backend",
            forwarding: "forwarding.mode in Gate's config.yml to what the backends expect, with the \
                same secret on both sides",
        },
    },
];

impl Proxy {
    pub fn named(version: &str) -> Option<&'static Self> {
        (PROXIES.iter()).find(|proxy| proxy.names.iter().any(|name| version.starts_with(name)))
    }
}
