//! `check` fails for what a run would fail for.

use crate::support::Folder;

#[test]
fn a_step_that_cannot_succeed_fails_however_rare_it_is_and_whichever_group_has_it() {
    let folder = Folder::new();
    folder.write(
        "rare.toml",
        r#"minecraft.view_distance = 2
        [[groups]]
        name = "idle"
        [[groups]]
        name = "busy"
        script.repeat = [{ every = "1h", steps = [{ command = "/home", wait_for = "Done", timeout = 1 }] }]"#,
    );
    let finished = folder.execute("check rare.toml --target practice").exits(1);
    let quoted = r#"no message with "Done" came within 1s; the server last said "Ran /home""#;
    assert!(finished.stdout.contains(quoted), "{}", finished.stdout);
}
