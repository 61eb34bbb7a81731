//! Mistakes that are found before the run.

use super::*;
use crate::simulation::scenario;

#[test]
fn a_mistake_in_the_file_is_refused_with_its_line() {
    let long = format!(
        "function f()\n{}  hex.encod('')\nend",
        "local _ = 1 + #{}\n".repeat(150) + &"\n".repeat(300)
    );
    for (source, expected) in [
        (
            "\nfunction seal(",
            "game.lua:2: <name> or '...' expected near <eof>",
        ),
        ("\nerror('at the top')", "game.lua:2: at the top"),
        ("\nwhile true do end", "game.lua:2: ran too long"),
        (
            "\nfunction seal() end",
            "game.lua:2: `seal` needs `open` too",
        ),
        (
            "second = {}\nfunction second.wrap() end function unwrap() end function wrap() end",
            "game.lua:2: `wrap` needs `unwrap` too",
        ),
        (
            "\nfunction handshaek() end",
            "game.lua:2: `handshaek` is nearly `handshake`",
        ),
        ("local function connect(bot) end", "`connect` is local"),
        (
            "return { seal = print }",
            "game.lua defines no global function",
        ),
        (
            "function f()\nreturn cryto.hash('md5', '') end",
            "game.lua:2: `cryto` does not exist here; did you mean `crypto`",
        ),
        (
            "function f()\nreturn os.time() end",
            "game.lua:2: `os` does not exist here",
        ),
        (
            "function f()\nreturn later(1) end\nlocal function later() end",
            "game.lua:2: `later` does not exist here",
        ),
        (
            &long,
            "game.lua:452: `hex.encod` does not exist here; did you mean `encode`",
        ),
        (
            "max_rpc = 'many' function f() end",
            "max_rpc must be a 32-bit number",
        ),
    ] {
        let problem = read(source).err().unwrap_or_else(|| panic!("{source}"));
        assert!(
            problem.starts_with("test.toml:1: lua: ") && problem.contains(expected),
            "{problem}"
        );
    }
}

#[test]
fn a_global_that_is_set_later_or_tested_first_is_no_mistake() {
    let source = "local unpack = unpack or table.unpack
        function f() if bit32 then return bit32.band(1, 2) end if not jit then later() else jit.off() end end
        function g() later = print; string.own = print; string.own(); if table.getn then table.getn() end return unpack({ 1 }) end";
    assert_eq!(call(&read(source).unwrap(), "g", 0).unwrap(), "1");
}

#[test]
fn a_file_is_the_same_however_it_was_saved() {
    let source = "#!/usr/bin/lua\nfunction f()\n  return [[é\n]]\nend\n";
    let utf16 = Vec::from_iter(
        format!("\u{feff}{source}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    let saved = [
        source.into(),
        format!("\u{feff}{source}").into(),
        source.replace('\n', "\r\n").into(),
        source.trim().into(),
        utf16,
    ];
    for file in saved.map(|bytes: Vec<u8>| read(bytes).unwrap()) {
        assert_eq!(
            (call(&file, "f", 0).unwrap(), file.digest()),
            ("é\n".to_owned(), read(source).unwrap().digest())
        );
    }
    assert!(read(b"function f() end -- \xb5\xc7").is_ok());
    assert!(
        read(b"-- \xb5\nfunction f() return '\xb5\xc7' end")
            .err()
            .unwrap()
            .contains("game.lua:2: this is not UTF-8")
    );
}

#[test]
fn a_key_in_the_file_stays_out_of_its_messages() {
    for source in [
        "local x = 1 'hunter-two'",
        "local x = \"hunter-two\n",
        "local KEY = 'hunter-two'\nerror(KEY)",
    ] {
        let problem = read(source).err().unwrap();
        assert!(
            problem.contains("game.lua:") && !problem.contains("hunter"),
            "{problem}"
        );
    }
}

#[test]
fn a_profile_that_does_not_fit_its_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.lua");
    std::fs::write(&path, "function frame() end function unframe() end function seal() end function open() end function sign() end").unwrap();
    for (keys, expected) in [
        (
            "header = {}",
            "tcp.header: the Lua file's `frame` takes its place",
        ),
        (
            "channel = 'noise'",
            "tcp.channel: the Lua file's `seal` takes its place",
        ),
        (
            "move = { type = 1, fields = { a = '{sing(x)}' } }",
            "`sing` is no function; did you mean",
        ),
        (
            "on = [{ type = 1, call = 'sing' }]",
            "`sing` is no function of the Lua file; did you mean `sign`",
        ),
    ] {
        let problem = scenario(
            &format!("protocol = 'tcp'\n[tcp]\nlua = {path:?}\n{keys}"),
            0,
        )
        .err()
        .unwrap()
        .to_string();
        assert!(problem.contains(expected), "{problem}");
    }
}
