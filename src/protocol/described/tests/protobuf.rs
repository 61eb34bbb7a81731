use std::path::Path as FilePath;
use std::sync::Arc;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::model::{Address, Failure, Identity, Moment};
use crate::profile::{Node, Origin, Problem};
use crate::protocol::described::codec::protobuf::Protobuf;
use crate::protocol::described::codec::protobuf::schema::{read_files, read_source};
use crate::protocol::described::codec::{Codec, Path, Scope};
use crate::protocol::described::flow::checks::Checks;
use crate::protocol::described::protocols::kcp::built_in::SCHEMA;
use crate::protocol::described::template::{Value, Values, Variables};

const EVERYTHING: &str = r#"
    syntax = "proto3";
    import "google/protobuf/timestamp.proto";
    message All {
      enum Colour { RED = 0; GREEN = 1; }
      message Inner { string text = 1; All again = 2; }
      double a = 1; float b = 2; int32 c = 3; int64 d = 4; uint32 e = 5; uint64 f = 6;
      sint32 g = 7; sint64 h = 8; fixed32 i = 9; fixed64 j = 10; sfixed32 k = 11; sfixed64 l = 12;
      bool m = 13; string n = 14; bytes o = 15; Colour p = 16; Inner q = 17;
      repeated sint32 packed = 18; repeated string names = 19; repeated Inner inners = 20;
      map<int32, string> table = 21; optional int32 maybe = 22; google.protobuf.Timestamp at = 23;
      oneof choice { int32 left = 30; Inner right = 31; }
    }"#;

fn table(text: &str) -> Node {
    Node::parse(text, &Origin::new("profile", FilePath::new(""))).unwrap()
}

fn schema(source: &[u8]) -> Result<DescriptorPool, Problem> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("game.proto"), source).unwrap();
    let node = Node::parse(
        "proto = 'game.proto'",
        &Origin::new("profile", folder.path()),
    )
    .unwrap();
    read_files(&node.at("proto"), &node.at("import_paths"))
}

fn all() -> MessageDescriptor {
    schema(EVERYTHING.as_bytes())
        .unwrap()
        .get_message_by_name("All")
        .unwrap()
}

fn bot() -> (Arc<Variables>, Values) {
    let mut variables = Variables::new(&["password".into()]);
    variables.declare("kept", false);
    let variables = Arc::new(variables);
    let identity = Identity {
        name: "AZA.GG".into(),
        columns: vec![("password".into(), "hunter2".into())],
        ..Identity::default()
    };
    let mut values = Values::new(&variables, &identity, &Address::new("localhost", 1));
    (values.pose.position.x, values.now) = (-2.6, Moment::from_millis((1 << 32) + 5));
    (variables, values)
}

fn encode(message: &MessageDescriptor, fields: &str) -> Result<Vec<u8>, String> {
    let (variables, values) = bot();
    let encoder = Protobuf(message.clone())
        .compile(&table(fields), &Scope::new(&variables))
        .map_err(|problem| problem.to_string())?;
    let mut wire = Vec::new();
    encoder
        .encode(&values, &mut wire)
        .map_err(|failure| format!("{}: {}", failure.kind, failure.message))?;
    Ok(wire)
}

#[test]
fn hello_world_has_its_published_bytes_and_reads_back() {
    let hello = read_source(SCHEMA)
        .get_message_by_name("practice.HelloWorld")
        .unwrap();
    let published = "hex:0a 0c 48 65 6c 6c 6f 20 57 6f 72 6c 64 21 12 06 41 5a 41 2e 47 47";
    let published = Value::from(published).bytes().unwrap();
    for fields in [
        "message = 'Hello World!'\nname = 'AZA.GG'",
        "name = '{name}'\nmessage = 'Hello World!'",
    ] {
        assert_eq!(encode(&hello, fields).unwrap(), published);
    }
    let decoded = Protobuf(hello).decode(&published).unwrap();
    let field = |name| decoded.find(&Path::new(name)).unwrap().to_string();
    assert_eq!(
        [field("message"), field("name")],
        ["Hello World!", "AZA.GG"]
    );
}

#[test]
fn templates_give_the_bytes_that_a_protobuf_library_gives() {
    let long = "y".repeat(200);
    let all = all();
    for (fields, meaning) in [
        (
            "a=1.5\nb='{x}'\nc=-1\nd=-9_000_000_000\ne=0xff\nf='18446744073709551615'\ng='{x}'\nh=-9000000000\ni=7\nj='{now_ms}'\nk=-7\nl=-8",
            "a:1.5 b:-2.6 c:-1 d:-9000000000 e:255 f:18446744073709551615 g:-3 h:-9000000000 i:7 j:4294967301 k:-7 l:-8",
        ),
        (
            "m=true\nn=' {name}#{n} '\no='base64:AAH_'\np='green'\ne='{now_ms}'",
            r#"m:true n:" AZA.GG#0 " o:"\0\1\377" p:GREEN e:5"#,
        ),
        ("a=0\nc='{n}'\nm=false\nn=''\np='RED'\npacked=[]", ""),
        (
            "maybe=0\nleft='{n}'\nq={}\nat.seconds=1",
            "maybe:0 left:0 q{} at{seconds:1}",
        ),
        (
            "packed=[0,'{x}',1]\nnames=['','{name}']\ninners=[{},{text='a'}]\ntable={7='{name}'}",
            r#"packed:[0,-3,1] names:["","AZA.GG"] inners:[{},{text:"a"}] table{key:7 value:"AZA.GG"}"#,
        ),
        (
            &format!("right.again.q.text='{long}{{n}}'"),
            &format!(r#"right{{again{{q{{text:"{long}0"}}}}}}"#),
        ),
    ] {
        let expected = DynamicMessage::parse_text_format(all.clone(), meaning).unwrap();
        assert_eq!(
            encode(&all, fields).unwrap(),
            expected.encode_to_vec(),
            "{fields}"
        );
    }
}

#[test]
fn a_template_that_cannot_work_says_why() {
    let all = all();
    for (fields, words) in [
        (
            "\nq.txet = 'a'",
            "profile:2: q.txet: Inner has no field `txet`; did you mean `text`?",
        ),
        ("n = '{nmae}'", "did you mean `name`?"),
        ("p = 'GREN'", "did you mean `GREEN`?"),
        ("e = -1", "from 0 to 4294967295"),
        ("c = 1.5", "needs a whole number"),
        ("left = 1\nright = {}", "cannot be set together with `left`"),
        ("q = 3", "needs a table"),
        ("c = [1]", "expected one value"),
        ("o = 'hex:abc'", "not valid hex"),
        ("c = '{password}'", "bad_value: All.c needs a whole number"),
        ("c = '{kept}'", "missing_value: {kept} is used before"),
    ] {
        let refusal = encode(&all, fields).unwrap_err();
        assert!(
            refusal.contains(words) && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }
    let old = schema(b"message Old { required int32 id = 1; }")
        .unwrap()
        .get_message_by_name("Old")
        .unwrap();
    assert!(
        encode(&old, "")
            .unwrap_err()
            .contains("requires the field `id`")
    );
    assert_eq!(encode(&old, "id = 0").unwrap(), [8, 0]);
}

#[test]
fn a_schema_reads_however_it_was_saved_and_its_errors_have_a_place() {
    let windows = format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for source in [windows.as_bytes(), &wide] {
        assert!(
            schema(source)
                .unwrap()
                .get_message_by_name("All.Inner")
                .is_some()
        );
    }
    let refusal = |source: &str| schema(source.as_bytes()).unwrap_err().to_string();
    assert!(refusal("syntax = 'proto3';\nmessage A { strng b = 1; }").contains("game.proto:2:13"));
    assert!(refusal("\0").ends_with("save the file as UTF-8"));
    assert!(refusal("import 'lost.proto';").contains("<table>.import_paths"));
}

fn judge(all: &MessageDescriptor, step: &str, reply: &str) -> Result<Option<Value>, Failure> {
    let (variables, mut values) = bot();
    let checks = Checks::read(&table(step), Some(&Protobuf(all.clone())), &variables).unwrap();
    let reply = DynamicMessage::parse_text_format(all.clone(), reply).unwrap();
    checks.judge("All", &reply, &values)?;
    checks.captures.take("All", &reply, &mut values)?;
    Ok(values.named("kept"))
}

#[test]
fn a_reply_is_held_to_what_the_profile_expects() {
    let all = all();
    for (expect, good, bad, message) in [
        ("c = 0", "", "c:4", "All has c = 4"),
        ("p = 'RED'", "", "p:GREEN", "All has p = GREEN"),
        ("c = [1, 2]", "c:2", "", "All has c = 0"),
        ("b = 0.1", "b:0.1", "b:0.5", "All has b = 0.5"),
        (
            "q.text = '{name}'",
            "q{text:'AZA.GG'}",
            "q{text:'other'}",
            "All has q.text = other",
        ),
        ("left = 0", "left:0", "right{}", "All has no left"),
        ("right = '*'", "right{}", "left:1", "All has no right"),
        (
            "'inners.1.text' = 'b'",
            "inners:[{},{text:'b'}]",
            "inners:[{}]",
            "All has no inners.1.text",
        ),
        (
            "table.7 = 'b'",
            "table{key:7 value:'b'}",
            "",
            "All has no table.7",
        ),
    ] {
        let step = format!("expect = {{ {expect} }}");
        assert_eq!(judge(&all, &step, good), Ok(None), "{expect}");
        let failure = judge(&all, &step, bad).unwrap_err();
        assert_eq!((failure.kind, &*failure.message), ("bad_reply", message));
    }
    let step = "errors.banned = { c = 9 }\nreason = 'n'\ncapture.kept = 'packed[1]'";
    let ban = judge(&all, step, "c:9 n:'cheating'").unwrap_err();
    assert_eq!(
        (ban.kind, &*ban.message, ban.is_final),
        ("banned", "All has c = 9: cheating", true)
    );
    assert_eq!(
        judge(&all, step, "packed:[4,-5]"),
        Ok(Some(Value::Whole(-5)))
    );
    assert_eq!(
        judge(&all, step, "").unwrap_err().message,
        "All has no usable packed.1"
    );
}

#[test]
fn a_check_that_could_never_hold_is_refused() {
    let (all, (variables, _)) = (all(), bot());
    for step in [
        "expect.cc = 1",
        "expect.c = 'one'",
        "expect.p = 'BLUE'",
        "expect.q = 1",
        "expect.names = 'a'",
        "capture.kept = 'c.d'",
        "reason = 'why'",
        "expect = 3",
    ] {
        assert!(
            Checks::read(&table(step), Some(&Protobuf(all.clone())), &variables).is_err(),
            "{step}"
        );
    }
}

#[test]
fn random_and_cut_payloads_do_no_harm() {
    let all = all();
    let whole = encode(
        &all,
        "packed=[1,2]\ntable={7='a'}\nright.again.inners=[{text='b'}]\nb=1",
    )
    .unwrap();
    let paths = [
        "packed.1",
        "table.7",
        "right.again.inners.0.text",
        "right",
        "b",
    ]
    .map(Path::new);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    let (mut found, mut refused) = (0, 0);
    for _ in 0..5000 {
        let mut payload = whole.clone();
        payload[random.random_range(..whole.len())] = random.random();
        payload.truncate(random.random_range(..whole.len() * 2));
        match Protobuf(all.clone()).decode(&payload) {
            Ok(message) => found += paths.iter().filter_map(|path| message.find(path)).count(),
            Err(_) => refused += 1,
        }
    }
    assert!(found > 1000 && refused > 1000, "{found} {refused}");
}

fn message_of(source: &[u8], name: &str) -> MessageDescriptor {
    schema(source).unwrap().get_message_by_name(name).unwrap()
}

/// The expected bytes are those of `protoc --encode`, version 35.
#[test]
fn schemas_that_protoc_takes_give_its_bytes() {
    let edition = br#"/* a; */ edition = "2024";
        option features.field_presence = IMPLICIT;
        export message M {
          reserved old, older;
          local enum E { option features.enum_type = CLOSED; ONE = 1; }
          int32 a = 1; int32 b = 2 [features.field_presence = EXPLICIT, default = 5];
          repeated int32 c = 3; repeated int32 d = 4 [features.repeated_field_encoding = EXPANDED];
          M e = 5 [features.message_encoding = DELIMITED];
          oneof f { int32 g = 6; } map<string, string> h = 7;
        }"#;
    let extended = b"package p; message M { optional int32 a = 1; extensions 10 to max; }
        extend M { optional string b = 10; }
        message In { extend M { optional In cmd = 11; } optional int32 x = 1; }
        message Out { extend M { optional Out cmd = 12; } }";
    for (source, name, fields, bytes) in [
        (
            &edition[..],
            "M",
            "a=0\nb=0\nc=[1,2]\nd=[1,2]\ne.a=1\ng=0\nh.k='v'",
            "10001a020102200120022b08012c30003a060a016b120176",
        ),
        (
            extended,
            "p.M",
            "a=0\nb='x'\nIn_cmd.x=1",
            "08005201785a020801",
        ),
        (
            b"// \xb5\xc7\nsyntax = 'proto3'; message M { int32 roleid = 1; int32 role_id = 2; }",
            "M",
            "roleid=0\nrole_id=2",
            "1002",
        ),
        (
            b"message M { optional int32 role_id = 1; optional int32 roleId = 2; }",
            "M",
            "role_id=1\nroleId=2",
            "08011002",
        ),
        (
            b"message M { repeated group G = 1 { optional int32 a = 2; } }",
            "M",
            "g=[{a=1}]",
            "0b10010c",
        ),
    ] {
        let message = message_of(source, name);
        let wire = encode(&message, fields).unwrap();
        assert_eq!(hex::encode(&wire), bytes);
        assert!(
            Protobuf(message)
                .decode(&wire)
                .unwrap()
                .to_json()
                .as_object()
                .is_some_and(|it| !it.is_empty())
        );
    }
}

#[test]
fn a_proto2_string_that_is_not_utf8_is_read_and_goes_back_as_it_came() {
    let codec = Protobuf(message_of(
        b"message M { optional string a = 1; optional string b = 2; }",
        "M",
    ));
    let document = codec.decode(b"\x0a\x02\xb5\xc7\x12\x02ok").unwrap();
    let [odd, plain] = ["a", "b"].map(|name| document.find(&Path::new(name)).unwrap().value);
    assert_eq!(plain, "ok".into());
    let ((variables, mut values), mut wire) = (bot(), Vec::new());
    values.set(variables.find("kept").unwrap(), odd);
    let encoder = codec
        .compile(&table("a = '{kept}'"), &Scope::new(&variables))
        .unwrap();
    encoder.encode(&values, &mut wire).unwrap();
    assert_eq!(wire, b"\x0a\x02\xb5\xc7");
}
