//! What is refused, or warned of, before a run.

use super::*;
use crate::protocol::Demands;

fn warnings(toml: &str, demands: &Demands) -> String {
    read(toml, demands).unwrap().0.warnings().concat()
}

#[test]
fn the_flood_warning_comes_when_the_guard_would_trip() {
    for (directions, positions) in [(30, 300), (15, 150), (6, 300), (3, 300), (30, 3), (6, 6)] {
        let toml =
            format!("{REGISTER}direction_frames = {directions}\nposition_frames = {positions}");
        let mut harness = playing(&toml, 1);
        harness.bots[0].pace = 0.2;
        harness.probe(11, 1000);
        let trips = harness.bots[0].kinds() == ["flood_guard"];
        assert_eq!(trips, directions == 3 || positions < 150, "{toml}");
        assert_eq!(
            warnings(&toml, &Demands::USUAL).contains("flood guard"),
            trips,
            "{toml}"
        );
        assert_eq!(
            warnings(&format!("{toml}\nflood_limit = 0"), &Demands::USUAL),
            ""
        );
    }
}

#[test]
fn load_that_will_not_be_sent_is_warned_of() {
    assert!(warnings("direction_frames = 1", &Demands::USUAL).contains("tick_rate to 60"));
    let talkative = Demands {
        chats_per_second: 1.0,
        full_load_at: Moment::from_millis(60_000),
        ..Demands::USUAL
    };
    assert!(warnings("", &talkative).contains("mms.hold_chat"));
    assert_eq!(warnings("hold_chat = false", &talkative), "");
}

#[test]
fn chat_with_churn_is_refused_unless_the_server_can_take_it() {
    let churning = Demands {
        churns: true,
        ..Demands::USUAL
    };
    let check = |toml| read(toml, &churning).unwrap().0.check_act(&chat("hi"));
    assert!(check("").unwrap_err().contains("mms.hold_chat = false"));
    assert_eq!(check("hold_chat = false"), Ok(()));
}

#[test]
fn bad_settings_name_their_key() {
    for toml in [
        "direction_frames = 0",
        "position_frames = -1",
        "frame_gap = '500ms'",
        "web_url = '10.0.0.5'",
        "web_url = 'https://me:hunter2@localhost'",
        "authority = 'missing.pem'",
        "regster = true",
    ] {
        let problem = read(toml, &Demands::USUAL).err().expect(toml).to_string();
        assert!(
            problem.contains(toml.split(' ').next().unwrap()) && !problem.contains("hunter2"),
            "{problem}"
        );
    }
}

#[test]
fn accounts_and_steps_that_the_server_cannot_take_are_refused() {
    let (protocol, _) = read("", &Demands::USUAL).unwrap();
    assert_eq!(protocol.check_account(&identity(1, "pw!")), Ok(()));
    for password in ["", "two words", "!first", &"a".repeat(400)] {
        let message = protocol.check_account(&identity(1, password)).unwrap_err();
        assert!(
            password.is_empty() || !message.contains(password),
            "{message}"
        );
    }
    assert_eq!(protocol.check_act(&chat(&"a".repeat(376))), Ok(()));
    assert!(protocol.check_act(&chat(&"あ".repeat(126))).is_err());
    assert!(protocol.check_act(&Act::Command("tp".to_owned())).is_err());
}

#[test]
fn long_chat_lines_count_towards_the_flood_guard() {
    let warnings = |line: &str| {
        let profile = format!(
            "protocol = 'mms'\nmms.register = true\nscript.repeat = [{{ every = 0.5, steps = [{{ chat = '{line}' }}] }}]"
        );
        crate::simulation::scenario(&profile, 0)
            .unwrap()
            .warnings()
            .join("\n")
    };
    assert!(!warnings("hi").contains("flood guard"));
    assert!(warnings(&"x".repeat(370)).contains("flood guard"));
}
