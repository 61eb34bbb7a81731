//! What the command shows a terminal and a shell.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::support::{Finished, Folder};

/// All that the command writes to a terminal of its own.
fn on_terminal(arguments: &str, no_color: &str) -> String {
    let folder = Folder::new();
    let line = format!("'{}' {arguments}", env!("CARGO_BIN_EXE_tickswarm"));
    let mut script = Command::new("script");
    script.args(["--quiet", "--command", &line, "/dev/null"]);
    script.env_clear().env("PATH", env!("PATH"));
    script.env("TERM", "xterm").env("NO_COLOR", no_color);
    Finished::of(script.current_dir(folder.path(""))).stdout
}

/// Other escapes, which move the cursor, draw the progress bar.
fn has_colour(text: &str) -> bool {
    let is_parameter = |it: char| it.is_ascii_digit() || it == ';';
    let mut escapes = text.split("\x1b[").skip(1);
    escapes.any(|rest| rest.trim_start_matches(is_parameter).starts_with('m'))
}

#[test]
fn no_color_turns_off_all_colour() {
    for (arguments, sign) in [("run --help", "Examples:"), ("run --bot", "error:")] {
        assert!(has_colour(&on_terminal(arguments, "")), "{arguments}");
        let plain = on_terminal(arguments, "1");
        assert!(plain.contains(sign) && !has_colour(&plain), "{plain:?}");
    }
    let run = on_terminal("run kcp-smoke --bots 1 --ramp 0s --duration 2s", "1");
    assert!(run.contains("action") && !has_colour(&run), "{run:?}");
}

#[test]
fn bash_completes_a_flag_of_a_command() {
    let folder = Folder::new();
    folder.write("words", folder.execute("completions bash").stdout);
    let line = "source ./words; COMP_WORDS=(tickswarm run --dry); COMP_CWORD=2; \
        _tickswarm tickswarm --dry run; echo \"${COMPREPLY[@]}\"";
    let mut bash = Command::new("bash");
    bash.args(["-c", line]).current_dir(folder.path(""));
    assert_eq!(Finished::of(&mut bash).stdout, "--dry-run\n");
}
