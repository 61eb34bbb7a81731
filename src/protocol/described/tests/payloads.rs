//! Each format, envelope and expression, from a table's text to bytes and back.

use proptest::prelude::*;
use serde_json::{Value as Json, json};

use crate::model::{Address, Catalog, Direction, Identity};
use crate::profile::{Node, Origin};
use crate::protocol::described::codec::json::JsonCodec;
use crate::protocol::described::codec::msgpack::MessagePack;
use crate::protocol::described::codec::{Codec, Key, Path, Scope};
use crate::protocol::described::framing::header::layout::{Coverage, Head, Layout};
use crate::protocol::described::protocols::table::StackSettings;
use crate::protocol::described::protocols::udp::Udp;
use crate::protocol::described::template::{Text, Values, Variables};

const SCHEMA: &str = "syntax = 'proto3';
    message Data { string match_id = 1; bytes data = 3; }
    message Ping {}
    message Envelope { string cid = 1; oneof message { Data send = 15; Ping ping = 32; } }
    enum Command { NONE = 0; WALK = 7; }
    message Packet { Command command = 1; uint32 serial = 2; bytes body = 3; }
    message Walk { float x = 1; }";
const HEADER: &str = "header.fields = ['command:1']";

fn bot() -> (Variables, Values) {
    let variables = || Variables::new(&["my-level".into()]);
    let identity = Identity {
        name: "a\"b".into(),
        columns: vec![("my-level".into(), "7".into())],
        ..Identity::default()
    };
    let mut values = Values::new(
        &variables().into(),
        &identity,
        &Address::new("localhost", 1),
    );
    (values.pose.position.x, values.pose.yaw, values.rpc) = (1.5, 90.0, 9);
    (variables(), values)
}

/// The bytes of a request, and what they decode to.
fn round_trip(table: &str, message_type: &str, fields: &str) -> (Vec<u8>, Json) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("game.proto"), SCHEMA).unwrap();
    let origin = Origin::new("profile", folder.path());
    let (node, (variables, values)) = (Node::parse(table, &origin).unwrap(), bot());
    let stack = Udp::read(&node)
        .unwrap()
        .stack(&node, &variables, &mut Catalog::default())
        .unwrap();
    let codec = stack.find_type(message_type, Direction::Out).unwrap().codec;
    let fields = Node::parse(&format!("fields = {fields}"), &origin)
        .unwrap()
        .at("fields");
    let (scope, mut wire) = (
        Scope {
            has_rpc: true,
            ..Scope::new(&variables)
        },
        Vec::new(),
    );
    codec
        .compile(&fields, &scope)
        .unwrap()
        .encode(&values, &mut wire)
        .unwrap();
    let json = codec.decode(&wire).unwrap().to_json();
    (wire, json)
}

#[test]
fn json_has_the_types_that_the_profile_wrote() {
    let fields =
        "{ a = '{name}', b = [1, 2.5, '3', true], c = { x = '{x}', z = '{z}' }, d = '{text(n)}' }";
    for (table, expected) in [
        (
            HEADER,
            r#"{"a":"a\"b","b":[1,2.5,"3",true],"c":{"x":1.5,"z":0},"d":"0"}"#,
        ),
        (
            "envelope = { type = 'head.t', rpc = 'head.id' }",
            r#"{"head":{"t":1,"id":9},"a":"a\"b","b":[1,2.5,"3",true],"c":{"x":1.5,"z":0},"d":"0"}"#,
        ),
        (
            "envelope = { type = '0', rpc = '1', body = '2' }",
            r#"[1,9,{"a":"a\"b","b":[1,2.5,"3",true],"c":{"x":1.5,"z":0},"d":"0"}]"#,
        ),
    ] {
        let (wire, json) = round_trip(table, "1", fields);
        assert_eq!(
            (str::from_utf8(&wire).unwrap(), &json["c"]["x"]),
            (expected, &json!(1.5))
        );
    }
}

#[test]
fn binary_formats_have_their_published_bytes() {
    let layout = "commands.1 = { byte_order = 'big', layout = { x = 'f32', n = 'i16', name = 'string:u8', pad = 'string:3', list = ['varint', { v = 'varint' }], on = 'bool' } }";
    for (table, message_type, fields, bytes, read) in [
        (
            "payload = 'msgpack'\nenvelope = { type = '0', body = '1' }",
            "go",
            "{ x = '{x}', n = -200, b = 'hex:01ff' }",
            "92 a2676f 83 a178 cb3ff8000000000000 a16e d1ff38 a162 c40201ff",
            json!({ "x": 1.5, "n": -200, "b": "base64:Af8=" }),
        ),
        (
            &format!("{HEADER}\n{layout}"),
            "1",
            "{ x = '{x}', n = -2, name = '{name}', pad = 'p', list = [{ v = 300 }] }",
            "3fc00000 fffe 03612262 700000 01ac02 00",
            json!({ "x": 1.5, "n": -2, "name": "a\"b", "pad": "p", "list": [{ "v": 300 }], "on": false }),
        ),
        (
            "proto = 'game.proto'\nenvelope = { message = 'Envelope', type = 'message', rpc = 'cid' }\ncommands.send.nested.data.payload = 'json'",
            "send",
            "{ match_id = 'm', data.x = '{x}' }",
            "0a0139 7a0e 0a016d 1a09 7b2278223a312e357d",
            json!({ "match_id": "m", "data": { "x": 1.5 } }),
        ),
        (
            "proto = 'game.proto'\nenvelope = { message = 'Packet', type = 'command', rpc = 'serial', body = 'body' }\ncommands.WALK = 'Walk'",
            "Walk",
            "{ x = '{x}' }",
            "0807 1009 1a05 0d0000c03f",
            json!({ "x": 1.5 }),
        ),
        (
            &format!("{HEADER}\nproto = 'game.proto'"),
            "2",
            "{}",
            "",
            Json::Null,
        ),
    ] {
        let (wire, json) = round_trip(table, message_type, fields);
        assert_eq!((hex::encode(wire), json), (bytes.replace(' ', ""), read));
    }
}

#[test]
fn a_payload_nests_in_another_compressed_and_as_text() {
    let inner = "commands.1.nested.d = { payload = 'msgpack', compress = 'gzip', base64 = true }";
    let (wire, json) = round_trip(&format!("{HEADER}\n{inner}"), "1", "{ d.x = '{x}' }");
    assert!(wire.starts_with(b"{\"d\":\"H4sI") && json == json!({ "d": { "x": 1.5 } }));
    for (compress, start) in [("zlib", 0x78), ("gzip", 0x1f)] {
        let (wire, json) = round_trip(
            &format!("{HEADER}\ncompress = '{compress}'"),
            "1",
            "{ x = '{x}' }",
        );
        assert_eq!((wire[0], json), (start, json!({ "x": 1.5 })));
    }
}

#[test]
fn arithmetic_is_worked_out_and_a_mistake_is_refused() {
    let (variables, values) = bot();
    let value = |text: &str| {
        Text::parse(text, &variables).map(|it| {
            it.evaluate(&values)
                .map_or_else(|it| it.message, |it| it.to_string())
        })
    };
    for (text, expected) in [
        ("{x * 100}", "150"),
        ("{1 + 2 * -(3 - 1)}", "-3"),
        ("{x-1} {my-level} {(n + 7) % 4} {7 / 2}", "0.5 7 3 3.5"),
        ("{round(x)} {floor(x)} {min(x, 1)} {sin(yaw)}", "2 1 1 1"),
        ("{9007199254740993 + n}", "9007199254740993"),
        ("{x / n}", "an expression has no value"),
        (
            r#"{"a": {n + 1}} { name } {{x * 2}} {Count:-1}"#,
            r#"{"a": 1} { name } {x * 2} {Count:-1}"#,
        ),
    ] {
        assert_eq!(value(text).as_deref(), Ok(expected));
    }
    for text in [
        "{x *}",
        "{x ^ 2}",
        "{x 100}",
        "{(x}",
        "{xx * 2}",
        "{rond(x)}",
        "{min(x)}",
        "{x * 1.2.3}",
        "{random:1..6 * 2}",
    ] {
        assert!(value(text).is_err(), "{text}");
    }
}

fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        any::<i32>().prop_map(Json::from),
        r#"[a\\",:\]}é]{0,4}"#.prop_map(Json::from),
        Just(Json::Null)
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::vec((r#"[a"]{1,2}"#, inner), 0..4).prop_map(Json::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_seeker_finds_what_a_parser_does(before in any_json(), body in any_json(), name in r#"[a\\"é]{1,4}"#) {
        let whole = json!({ "a": before, "d": [before, body], "t": name });
        for text in [whole.to_string(), format!("{whole:#}")] {
            let seek = |path| JsonCodec.seeker(&Path::new(path)).unwrap();
            let found: Json = serde_json::from_slice(seek("d.1").bytes(text.as_bytes()).unwrap()).unwrap();
            prop_assert_eq!(&found, &body);
            prop_assert_eq!(seek("t").key(text.as_bytes()), Some(Key::Name(name.as_str().into())));
            prop_assert!(seek("d.2").bytes(text.as_bytes()).is_none() && seek("z").key(text.as_bytes()).is_none());
        }
    }

    #[test]
    fn a_seeker_returns_only_bytes_that_are_there(bytes in prop::collection::vec(prop::sample::select(&b"{}[]\",:\\t0\x81\x91\xa1\xdc\xdf\xff"[..]), 0..24)) {
        for codec in [&JsonCodec as &dyn Codec, &MessagePack] {
            for seeker in ["t", "0", "t.0"].map(|path| codec.seeker(&Path::new(path)).unwrap()) {
                prop_assert!(seeker.bytes(&bytes).is_none_or(|found| found.len() < bytes.len()));
                prop_assert!(seeker.key(&bytes).is_none() || seeker.bytes(&bytes).is_some());
            }
        }
    }

    #[test]
    fn a_header_of_varints_reads_back(length in prop_oneof![100..140_usize, 16_360..16_390_usize], rpc: u32, covers in 0..3_usize) {
        let mut layout = Layout::parse(&["command:varint", "length:varint", "rpc:varint", "crc32:4"]).unwrap();
        layout.length_covers = [Coverage::All, Coverage::Rest, Coverage::Payload][covers];
        let (head, payload, mut frame) = (Head { rpc, command: 300, ..Head::default() }, vec![7; length], Vec::new());
        layout.write(head, &payload, &mut None, &mut frame).unwrap();
        prop_assert_eq!(&frame[..2], [0xac, 2]);
        prop_assert_eq!(layout.measure(&frame), Ok(Some(frame.len())));
        let mut buffer = Vec::new();
        prop_assert_eq!(layout.read(&frame, &mut None, &mut buffer), Ok((head, &payload[..])));
    }
}
