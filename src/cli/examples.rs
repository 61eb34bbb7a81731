//! The examples at the end of each command's `--help`.

use clap::Command;

/// A command, and its examples: what each is for, and what follows `tickswarm`.
#[rustfmt::skip]
const EXAMPLES: &[(&str, &[(&str, &str)])] = &[
    ("", &[
        ("Try it on the practice server", "run"),
        ("See whether your server lets a bot in", "check steady --target 10.0.0.5"),
        ("Measure a build", "run steady --target 10.0.0.5 --label before"),
        ("Judge the next one against it", "compare before after"),
    ]),
    ("run", &[
        ("A short run on the practice server", "run steady --target practice --duration 10s"),
        ("A shipped profile on your server", "run steady --target 10.0.0.5 --bots 200 --label v1"),
        ("The plan of your own, with one key changed", "run mine.toml --set probes.rate=2 --dry-run"),
    ]),
    ("check", &[
        ("Each step of the login, with its time", "check steady --target 10.0.0.5"),
        ("Each packet as well", "check mine.toml --trace"),
    ]),
    ("compare", &[
        ("Two labels under results/", "compare before after"),
        ("A page too, and a finer verdict", "compare v1 v2 --out comparison --min-change 5%"),
    ]),
    ("versus", &[
        ("Two servers", "versus steady --base 10.0.0.5 --new 10.0.0.6"),
        (
            "One server, on which a script deploys the build that $TICKSWARM_SIDE names",
            "versus steady --target 10.0.0.5 --before ./deploy",
        ),
    ]),
    ("capacity", &[
        ("Search from 100 bots, a minute a step", "capacity steady --target 10.0.0.5 --bots 100 --duration 1m"),
    ]),
    ("trend", &[
        ("Everything under results/, oldest first", "trend"),
        ("One figure of three builds, with a chart", "trend v1 v2 v3 --figure action.p99 --out trend"),
    ]),
    ("report", &[
        ("By its label", "report before"),
        ("By its folder, as after a run was killed", "report results/20261225T120000Z-steady"),
    ]),
    ("merge", &[
        ("Two shards into one run", "merge shards/0 shards/1 --out results/whole"),
    ]),
    ("profiles", &[
        ("List them", "profiles"),
        ("Start your own", "profiles steady > mine.toml"),
    ]),
    ("serve", &[
        ("A server for `tickswarm run --target 127.0.0.1`", "serve minecraft"),
    ]),
    ("serve minecraft", &[
        ("A tick that is full at 200 players", "serve minecraft --tick-cost 10ms --player-cost 0.2ms"),
        ("A freeze of known length", "serve minecraft --stall-at 10s --stall 2s"),
    ]),
    ("serve mms", &[
        ("The server of the author's talk, 20 ms away", "serve mms --kind talk --delay 20ms"),
    ]),
    ("serve session", &[
        ("For a game server on this machine", "serve session --port 25585"),
    ]),
    ("serve websocket", &[
        ("With a slow game", "serve websocket --delay 40ms"),
    ]),
    ("serve tcp", &[
        ("With one freeze", "serve tcp --stall-at 10s --stall 6s"),
    ]),
    ("serve udp", &[
        ("On a bad network", "serve udp --loss 2%"),
    ]),
    ("serve kcp", &[
        ("On a bad network", "serve kcp --loss 2% --delay 40ms"),
    ]),
    ("completions", &[
        ("Bash, into a folder that exists", "completions bash > ~/.local/share/bash-completion/completions/tickswarm"),
        ("Zsh, into a folder of its $fpath", "completions zsh > ~/.zfunc/_tickswarm"),
        ("Fish, into a folder that exists", "completions fish > ~/.config/fish/completions/tickswarm.fish"),
    ]),
];

/// `path` is the words between `tickswarm` and the flags.
pub fn add(command: Command, path: &str) -> Command {
    let heading = *command.get_styles().get_header();
    let mut text = format!("{heading}Examples:{heading:#}");
    let own = EXAMPLES.iter().filter(|(known, _)| *known == path);
    for (purpose, words) in own.flat_map(|(_, examples)| *examples) {
        text += &format!("\n  # {purpose}\n  tickswarm {words}");
    }
    command.after_help(text).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        add(inner, path.trim_start())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(command: &Command, path: &str) {
        let help = command.get_after_help().unwrap().to_string();
        let examples = Vec::from_iter(help.lines().filter(|it| it.starts_with("  tickswarm")));
        assert!(!examples.is_empty(), "{path} has no example");
        for example in examples {
            assert!(example.contains(path), "{example} is not about {path}");
            let words = example.split_whitespace().take_while(|&word| word != ">");
            let parsed = crate::cli::command().try_get_matches_from(words);
            parsed.unwrap_or_else(|error| panic!("{example}: {error}"));
        }
        for inner in command.get_subcommands() {
            check(inner, &format!("{path} {}", inner.get_name()));
        }
    }

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        check(&crate::cli::command(), "tickswarm");
    }
}
