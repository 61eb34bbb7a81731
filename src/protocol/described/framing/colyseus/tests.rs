use std::process::Command;

use serde_json::Value as Json;

use super::*;
use crate::protocol::described::codec::Path;

/// From a room with `players`, a map of `x` and `z` as `float32`.
const DESCRIPTION: &str = "8001ff01800002800103ff0280008204ff0380018205ff04800006ff05800007800108\
    ff0680a7706c617965727381a36d61708201ff0780a17881a7666c6f61743332ff0880a17a81a7666c6f61743332";

fn state(patches: &[&str]) -> Result<Rc<State>, String> {
    let schema = Schema::read(&hex::decode(DESCRIPTION).unwrap(), Version::V18)?;
    let mut state = State::new(schema.into(), Some("a".to_owned()));
    for patch in patches {
        state.apply(&hex::decode(patch.replace(' ', "")).unwrap())?;
    }
    Ok(state.into())
}

/// JavaScript has one type of number, and prints the shortest digits.
fn is_same(ours: &Json, theirs: &Json) -> bool {
    match (ours, theirs) {
        (Json::Number(a), Json::Number(b)) => a
            .as_f64()
            .zip(b.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-12),
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| is_same(a, &theirs[name]))
        }
        _ => ours == theirs,
    }
}

#[test]
fn random_patches_give_the_state_that_colyseus_itself_decodes() {
    for (name, version) in [("0.17", Version::V17), ("0.18", Version::V18)] {
        let script = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/peers/frameworks/states.js"
        );
        let output = Command::new("node").args([script, name]).output().unwrap();
        assert!(
            output.status.success(),
            "tools/test installs Colyseus: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let lines = Vec::from_iter(
            serde_json::Deserializer::from_slice(&output.stdout)
                .into_iter::<Json>()
                .map(Result::unwrap),
        );
        let bytes = |line: &Json| hex::decode(line["hex"].as_str().unwrap()).unwrap();
        let mut state = State::new(
            Schema::read(&bytes(&lines[0]), version).unwrap().into(),
            None,
        );
        assert_eq!(lines.len(), 1001);
        for (round, line) in lines[1..].iter().enumerate() {
            assert_eq!(state.apply(&bytes(line)), Ok(true), "{name}, {round}");
            assert!(
                is_same(&state.whole(), &line["state"]),
                "{name}, {round}:\n{}\n{line}",
                state.whole()
            );
            assert!(
                state.object_count() as u64 <= line["objects"].as_u64().unwrap(),
                "{name}, {round}: a leak"
            );
        }
    }
}

#[test]
fn a_path_finds_the_bots_own_entry_after_changes_to_an_object_that_is_gone() {
    let both = "8001 ff01 8000a161 02 8001a162 03 ff02 800000c03f ff03 80000000c0";
    let state = state(&[both, "ff01 4001", "ff03 80ff09803f ff02 8100002040"]).unwrap();
    let number = |path| state.find(&Path::new(path)).and_then(|it| it.value.real());
    assert_eq!(
        [
            number("players.$me.x"),
            number("players.a.z"),
            number("players.b.x")
        ],
        [Some(1.5), Some(2.5), None]
    );
    assert_eq!(
        (state.keys(&Path::new("players")), state.object_count()),
        (vec!["a".to_owned()], 3)
    );
}

#[test]
fn a_malformed_change_costs_only_its_own_object() {
    let mut state = state(&[]).unwrap();
    let patch = hex::decode("8001ff018000a161020e80ff02800000c03f").unwrap();
    assert_eq!(Rc::make_mut(&mut state).apply(&patch), Ok(false));
    assert_eq!(state.whole().to_string(), r#"{"players":{"a":{"x":1.5}}}"#);
}

#[test]
fn a_state_that_only_grows_is_refused() {
    let entry = |number: u32| {
        format!(
            "80ce{0}a8{1}ce{0}",
            hex::encode(number.to_le_bytes()),
            hex::encode(format!("{number:08}"))
        )
    };
    let endless = format!("8001ff01{}", String::from_iter((2..100_000).map(entry)));
    assert_eq!(state(&[&endless]).err().unwrap(), "it takes over 16 MiB");
}

#[test]
fn an_id_is_little_endian() {
    for (id, expected) in [
        (127, "7f"),
        (128, "cc80"),
        (524, "cd0c02"),
        (70_000, "ce70110100"),
    ] {
        let mut wire = Vec::new();
        put_id(id, &mut wire);
        assert_eq!(
            (hex::encode(&wire), Reader(&wire).id()),
            (expected.to_owned(), Some(id))
        );
    }
}
