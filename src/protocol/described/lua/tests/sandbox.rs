//! What a file cannot reach, and that each call ends.

use mlua::Lua;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;
use crate::protocol::described::template::Value;

#[test]
fn the_globals_are_exactly_those_that_are_safe_and_editors_know_them_all() {
    let all = execute("local names = {}
        for name, value in pairs(_G) do
          if type(value) ~= 'table' or name == 'secrets' then names[#names + 1] = name
          elseif value ~= _G then for field in pairs(value) do names[#names + 1] = name .. '.' .. field end end
        end
        return table.concat(names, ' ')").unwrap();
    let of_lua = "_VERSION assert error f getmetatable ipairs next pairs pcall print rawequal rawget rawlen rawset \
        secrets select setmetatable tonumber tostring type xpcall";
    let is_of_lua = |name: &&str| {
        of_lua.split(' ').any(|it| it == *name)
            || ["math.", "string.", "table.", "utf8."]
                .iter()
                .any(|it| name.starts_with(it))
    };
    let mut own = Vec::from_iter(all.split(' ').filter(|name| !is_of_lua(name)));
    let declarations = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/lua/tickswarm.d.lua"
    ))
    .unwrap();
    let mut declared = Vec::from_iter(
        declarations
            .lines()
            .filter_map(|it| it.strip_prefix("function ")?.split('(').next()),
    );
    own.sort();
    declared.sort();
    assert_eq!(own, declared);
}

#[test]
fn no_way_leads_to_files_processes_modules_or_bytecode() {
    for name in [
        "io",
        "os",
        "package",
        "debug",
        "require",
        "dofile",
        "loadfile",
        "load",
        "coroutine",
        "collectgarbage",
    ] {
        assert_eq!(evaluate(&format!("type(_ENV['{name}' .. ''])")), "nil");
        let problem = read(format!("function f()\n  {name}('x')\nend"))
            .err()
            .unwrap();
        assert!(
            problem.contains(&format!("game.lua:2: `{name}` does not exist here")),
            "{problem}"
        );
    }
    assert_eq!(evaluate("type(getmetatable('').__index.dump)"), "nil");
    assert_eq!(
        evaluate("type(select(2, pcall(hex.decode, 'z')))"),
        "string"
    );
    let bytecode = Lua::new()
        .load("function f() end")
        .into_function()
        .unwrap()
        .dump(false);
    assert!(
        read(bytecode)
            .err()
            .unwrap()
            .contains("game.lua is compiled")
    );
}

#[test]
fn every_loop_without_end_is_stopped_at_its_line() {
    let endless = "setmetatable({}, { __len = function() return 1 << 60 end, __index = rawequal, __newindex = rawequal })";
    let loops = [
        "while true do end",
        "::again:: goto again",
        "local function again() return again() end again()",
        "while true do pcall(function() while true do end end) end",
        "xpcall(function() while true do end end, function() while true do end end)",
        "local guard <close> = setmetatable({}, { __close = function() while true do end end }) while true do end",
        "error(setmetatable({}, { __tostring = function() while true do end end }))",
        "local found = ('a'):rep(99):find(('a*'):rep(30) .. 'b')",
        "local found = ('a'):rep(99):match(('.-'):rep(30) .. 'b')",
        "for _ in ('a'):rep(40):gmatch(('a?'):rep(40) .. ('a'):rep(40) .. 'b') do end",
        "local changed = ('('):rep(1 << 20):gsub('%b()', '')",
        "for _ in next, { 1 }, nil, setmetatable({}, { __close = function() while true do end end }) do while true do end end",
        "table.move({}, 1, 1 << 60, 2)",
        &format!("table.insert({endless}, 1, 0)"),
        &format!("table.remove({endless}, 1)"),
        &format!("table.concat({endless})"),
        "table.sort(setmetatable({}, { __len = function() return 1 << 30 end }), rawequal)",
        "local a, b = ('a'):rep(1 << 20), ('a'):rep(1 << 20) while a == b do end",
        "local big = ('a'):rep(1 << 16) while true do crypto.crc('crc32', big) end",
        "local wide = {} for _ = 1, 60 do wide = { wide, wide } end json.encode(wide)",
        "getmetatable('').__tostring = function() while true do end end while true do end",
    ];
    // In one file, so that the limit soon shrinks.
    let source = Vec::from_iter(
        loops
            .iter()
            .enumerate()
            .map(|(place, it)| format!("function f{place}() {it} end")),
    );
    let file = read(source.join("\n") + "\nfunction good() return 1 end").unwrap();
    for (place, body) in loops.iter().enumerate() {
        let failure = call(&file, &format!("f{place}"), 0).expect_err(body);
        assert_eq!(
            failure.message,
            format!("game.lua:{}: ran too long", place + 1),
            "{body}"
        );
        assert_eq!((failure.kind, failure.is_final), (Failure::OWN_LIMIT, true));
        assert_eq!(call(&file, "good", 0).unwrap(), "1");
    }
}

#[test]
fn what_would_run_outside_the_count_is_refused_or_quick() {
    assert_eq!(
        execute("setmetatable({}, { __gc = print })")
            .unwrap_err()
            .message,
        "game.lua:2: __gc is not allowed"
    );
    assert_eq!(evaluate("#(''):rep(1 << 62)"), "0");
    assert_eq!(
        evaluate("type(('a'):rep(1 << 19):find(('a'):rep(1 << 18) .. 'b', 1, true))"),
        "nil"
    );
    let overflow =
        execute("local function deep() return 1 + deep() end return deep()").unwrap_err();
    assert!(overflow.message.starts_with("game.lua:"), "{overflow}");
    let cycle = execute("local t = {} t.t = t json.encode(t)").unwrap_err();
    assert_eq!(
        cycle.message,
        "game.lua:2: a table is nested over 100 deep, or holds itself"
    );
}

#[test]
fn a_memory_hog_ends_and_leaves_room_for_the_other_bots() {
    for hog in [
        "local s = 'x' while true do s = s .. s end",
        "local s = ('x'):rep(1 << 16) for i = 1, 1e9 do bot[i] = s .. i end",
        "return ('x'):rep(1 << 30)",
        "return string.pack('c2000000000', '')",
        "for i = 1, 1e9 do bot[i] = crypto.decryptor('aes-ecb', '0123456789abcdef') end",
    ] {
        let file = read(format!("\nfunction hog(bot) {hog} end\nfunction good() return #(('x'):rep(1 << 10)):rep(20 << 10) end")).unwrap();
        let failure = call(&file, "hog", 0).unwrap_err();
        assert_eq!(
            (failure.kind, &*failure.message),
            (Failure::OWN_LIMIT, "game.lua:2: ran out of memory"),
            "{hog}"
        );
        assert_eq!(call(&file, "good", 0).unwrap(), (20 << 20).to_string());
    }
}

#[test]
fn an_error_names_its_line_wherever_it_is_raised() {
    for (body, cause) in [
        ("error('mine')", "mine"),
        ("error('mine', 0)", "mine"),
        (
            "local x = bot.missing.field",
            "attempt to index a nil value (field 'missing')",
        ),
        ("hex.decode('z')", "this is not hex"),
        (
            "local x = ('a'):match('[')",
            "malformed pattern (missing ']')",
        ),
        (
            "table.insert({}, 5, 1)",
            "bad argument #2 to 'insert' (position out of bounds)",
        ),
        (
            "crypto.encryptor('aes-ctr', 'short')",
            "aes-ctr needs a key of 16, 24 or 32 bytes and an IV of 16",
        ),
        (
            "crypto.x25519('')",
            "x25519 waits, so it is only for start, connect and handshake",
        ),
        ("pcall(fail, 'no entry')", "no entry"),
    ] {
        assert_eq!(
            execute(&format!("\n{body}")).unwrap_err().message,
            format!("game.lua:3: {cause}")
        );
    }
}

#[test]
fn random_numbers_follow_the_bots_seed_and_keys_do_not() {
    let file = read("function f() return math.random() .. ' ' .. math.random(1000) .. ' ' .. math.random(-9, -5) end
        function key() return hex.encode(crypto.random(16)) end").unwrap();
    let [first, other, again] = [1, 2, 1].map(|seed| call(&file, "f", seed).unwrap());
    assert!(first == again && first != other, "{first} {other}");
    assert_ne!(call(&file, "key", 1), call(&file, "key", 1));
}

#[test]
fn the_functions_that_were_replaced_give_what_luas_own_give() {
    let source = "function f(_, text, pattern, from)
        local lines = {}
        local function show(...) local all = table.pack(...) for i = 1, all.n do lines[#lines + 1] = tostring(all[i]) end end
        show(text:find(pattern, from)) show(text:find(pattern, from, true)) show(text:match(pattern, from))
        for a, b in text:gmatch(pattern, from) do show(a, b) end
        show(text:gsub(pattern, '<%0%%%1>')) show(text:gsub(pattern, { a = 1, b = false }, from))
        show(text:gsub(pattern, function(a, b) return b or a == 'b' and 'B' end))
        local list = { text:byte(1, -1) }
        show(pcall(table.insert, list, from, 7) == true) table.insert(list, 8)
        show(pcall(table.remove, list, from) == true, table.remove(list), table.remove({}))
        table.move(list, 1, #list, 2) table.move(list, 2, #list, 1) show(table.concat(list, ','))
        table.sort(list) show(table.concat(list, ',', 2), xpcall(error, string.upper, 'x'))
        return table.concat(lines, '|')
    end";
    let (file, real) = (read(source).unwrap(), Lua::new());
    real.load(source).exec().unwrap();
    let of_real: mlua::Function = real.globals().get("f").unwrap();
    let bot = Bot::new(file.interpreter().unwrap(), &Identity::default()).unwrap();
    let item = r"([ab. ]|%[adsSw(]|\[\^?\]?(a-b|%d|b){1,2}-?\])[*+?-]?|%b\(\)|%f\[%w\]|\(\)";
    let pattern = format!(r"\^?({item}){{0,2}}(\(({item}){{1,2}}\)(%1)?)?({item}){{0,2}}\$?");
    let cases = (
        r"[ab1 ()\]-]{0,10}",
        prop::string::string_regex(&pattern).unwrap(),
        -3..6_i64,
    );
    let config = ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    TestRunner::new(config)
        .run(&cases, |(text, pattern, from)| {
            let arguments = [
                text.as_str().into(),
                pattern.as_str().into(),
                Value::Whole(from.into()),
            ];
            let ours = bot
                .enter(|| file.call("f", &arguments))
                .unwrap()
                .to_string();
            prop_assert_eq!(
                ours,
                of_real.call::<String>((0, text, pattern, from)).unwrap()
            );
            Ok(())
        })
        .unwrap();
}
