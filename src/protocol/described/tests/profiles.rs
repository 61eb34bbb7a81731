//! What is refused before any packet is sent, and what of a profile reaches the results.

use super::*;

use crate::simulation::scenario;

#[test]
fn a_mistake_names_its_key_and_its_remedy() {
    for (mistake, words) in [
        ("kcp.mvoe.type = 'Move'", "did you mean `move`?"),
        (
            "kcp.move.type = 'Mvoe'",
            "test.toml:5: kcp.move.type: `Mvoe` is not in kcp.commands; did you mean `Move`?",
        ),
        (
            "kcp.move.fields.position.w = 1",
            "kcp.move.fields.position.w: Position has no field `w`",
        ),
        ("kcp.commands.40 = 'Hello'", "did you mean `HelloWorld`?"),
        ("kcp.commands.Move = 15", "as in 10 = \"LoginRequest\""),
        ("kcp.commands.70000 = 'Move'", "from 0 to 65535"),
        ("kcp.commands.40 = 'Move'", "could be the command 15 or 40"),
        (
            "kcp.commands.1 = 'Position'",
            "give the key exchange a command of its own",
        ),
        ("kcp.heartbeat.expect.a = 1", "needs `reply`"),
        ("kcp.goodbye.reply = 'Pong'", "cannot wait for a reply"),
        ("kcp.messages.login.type = 'Move'", "is taken"),
        ("kcp.move.unreliable = true", "only kcp2k"),
        ("kcp.server_key = 'abc'", "32 bytes"),
        ("kcp.conv = 'any'", "must be `random`"),
        ("kcp.channel = 'tls'", "write `noise`, `none`"),
        (
            "kcp.wrapping = 'KCP_GO'\nkcp.aes_key = 'short'",
            "16, 24 or 32 bytes",
        ),
        ("kcp.arq.nodelay = 3", "must be 0 to 2"),
        (
            "kcp.arq.stream = true\nkcp.header.fields = 'command:2'",
            "needs a `length`",
        ),
        ("kcp.auth.url = 'localhost/login'", "starts with https://"),
        (
            "kcp.auth.url = 'https://localhost/{tokne}'",
            "did you mean `token`?",
        ),
        ("kcp.proto = 'lost.proto'", "lost.proto cannot be read"),
        (
            "kcp.channel = 'none'\nkcp.status = false\nkcp.login = false",
            "speak first",
        ),
        ("script.join = { send = 'helo' }", "did you mean `hello`?"),
        (
            "script.join = { connect = '{match_adress}' }",
            "did you mean `match_address`?",
        ),
        ("script.join = { swing = true }", "is for Minecraft"),
        (
            "kcp.chat = false\nscript.join = { chat = 'hi' }",
            "needs [kcp.chat]",
        ),
    ] {
        let refusal = scenario(&profile(1, 1, mistake), 0)
            .err()
            .map(|problem| problem.to_string());
        assert!(
            refusal.as_ref().is_some_and(|text| text.contains(words)),
            "{mistake}: {refusal:?}"
        );
    }
}

#[test]
fn no_credential_in_the_table_reaches_the_results() {
    let table = "[kcp]
        wrapping = 'kcp-go'
        aes_key = 'hunter2hunter2!!'
        auth = { url = 'https://login.test/?key=hunter2', body = 'p=hunter2', headers.x-api = 'hunter2' }
        login.fields.name = 'hunter2'
        messages.again = { type = 'LoginRequest', fields.token = 'hunter2' }";
    let scenario = scenario(&profile(1, 1, table), 0).unwrap();
    let recorded = scenario.resolved().to_string();
    assert!(
        recorded.contains("LoginRequest") && !recorded.contains("hunter2"),
        "{recorded}"
    );
    assert_eq!(scenario.named_hosts(), ["login.test"]);
}
