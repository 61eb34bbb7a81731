//! Text on the screen, dialogs, and what counts as the answer to a click, a hit or a block.

use serde_json::{Value, json};

use super::*;
use Clientbound::*;

/// Objects, lists, texts and true or false, as NBT: the kind, and the payload.
fn tag(value: &Value) -> (u8, Vec<u8>) {
    let string = |text: &str| {
        Vec::new()
            .u16(text.len() as u16)
            .raw(text.as_bytes())
            .clone()
    };
    let mut payload = Vec::new();
    let kind = match value {
        Value::Bool(switch) => (1, payload.bool(*switch)).0,
        Value::Number(number) => (5, payload.f32(number.as_f64().unwrap() as f32)).0,
        Value::Array(items) => {
            payload.u8(tag(&items[0]).0).i32(items.len() as i32);
            items.iter().for_each(|item| payload.extend(tag(item).1));
            9
        }
        Value::Object(entries) => {
            for (name, (kind, inner)) in entries.iter().map(|(name, it)| (name, tag(it))) {
                payload.u8(kind).raw(&string(name)).raw(&inner);
            }
            (10, payload.u8(0)).0
        }
        text => (8, payload.raw(&string(text.as_str().unwrap()))).0,
    };
    (kind, payload)
}

fn nbt(value: Value) -> Vec<u8> {
    let (kind, payload) = tag(&value);
    [&[kind][..], &payload].concat()
}

fn scripted(release: &str, written: &str) -> (Bot, Act) {
    let act = step(written);
    let swarm = Swarm::scripted(release, "", std::slice::from_ref(&act));
    (swarm.standing(1), act)
}

fn answers(bot: &mut Bot) -> usize {
    let events = bot.events().into_iter();
    events
        .filter(|it| matches!(it, Event::Answered(..)))
        .count()
}

#[test]
fn all_text_on_the_screen_is_heard() {
    let words = nbt(json!("hi"));
    for (packet, before, heard) in [
        (SetTitleText, &[][..], "hi"),
        (ActionBar, &[], "hi"),
        (BossBar, &[0; 17], "hi"),
        (PlayerlistHeader, &nbt(json!("")), "hi"),
        (OpenWindow, &[1, 2], "menu: hi"),
    ] {
        let mut bot = standing("1.21.1");
        bot.receive(packet, &[before, &words].concat());
        assert_eq!(bot.events(), [Event::Heard(heard.into())]);
    }
}

fn form(action: Value) -> Vec<u8> {
    nbt(json!({
        "title": "Sign up",
        "inputs": [
            { "type": "minecraft:text", "key": "who" },
            { "type": "boolean", "key": "mail", "initial": true, "on_true": "yes" },
            { "type": "single_option", "key": "team", "options": [{ "id": "r" }, { "id": "b", "display": "Blue" }] },
            { "type": "number_range", "key": "age", "start": 10, "end": 20 },
        ],
        "actions": [{ "label": "Cancel" }, { "label": "Go on", "action": action }],
    }))
}

const RULE: &str =
    "dialogs = [{ title = 'other' }, { fields = { who = '{name}', team = 'blue' }, press = 'go' }]";

#[test]
fn a_rule_fills_a_dialog_in_before_the_join_but_only_once() {
    let mut bot = Swarm::new("1.21.11", RULE).connected(1);
    bot.receive(Success, &[0; 16]);
    bot.forget();
    let form = form(json!({ "type": "dynamic/custom", "id": "a:b", "additions": { "x": "y" } }));
    bot.receive(ShowDialog, &form);
    assert_eq!(bot.session.awaited(), None);
    bot.receive(ShowDialog, &form);
    let values = nbt(json!({ "x": "y", "who": "bot1", "mail": true, "team": "b", "age": 15 }));
    let expected = Vec::new().string("a:b").bytes(&values).clone();
    assert_eq!(bot.sent, [(Serverbound::CustomClickAction, expected)]);
    let awaited = bot.session.awaited().unwrap();
    assert!(
        awaited.contains(r#""Sign up", with the inputs ["who", "#) && awaited.contains("already")
    );
}

#[test]
fn a_dialog_from_the_registry_runs_its_command_in_play() {
    let mut bot = Swarm::new("1.21.11", RULE).connected(1);
    bot.receive(Success, &[0; 16]);
    let form = form(
        json!({ "type": "dynamic/run_command", "template": "join $(who) $(mail) $(team) $(age)" }),
    );
    let mut registry = Vec::new();
    registry
        .string("minecraft:dialog")
        .length(2)
        .string("a")
        .bool(false);
    bot.receive(RegistryData, registry.string("b").bool(true).raw(&form));
    bot.receive(FinishConfiguration, &[]);
    bot.spawn();
    bot.forget();
    bot.receive(ShowDialog, &[2]);
    let expected = Vec::new().string("join bot1 yes b 15").clone();
    assert_eq!(bot.sent, [(Serverbound::ChatCommand, expected)]);
}

#[test]
fn a_click_is_answered_by_its_own_slot_and_not_by_an_animation() {
    let (mut bot, click) = scripted("1.21.1", "click = 3");
    let slot = |slot| {
        Vec::new()
            .u8(7)
            .varint(40)
            .i16(slot)
            .raw(&[1, 1, 0, 0])
            .clone()
    };
    bot.receive(OpenWindow, &[&[7, 2][..], &nbt(json!("Shop"))].concat());
    bot.receive(SetSlot, &slot(3));
    bot.act(click);
    assert_eq!(bot.sent[0].1[..4], [7, 40, 0, 3]);
    bot.receive(SetSlot, &slot(4));
    assert_eq!(answers(&mut bot), 0);
    bot.receive(SetSlot, &slot(3));
    assert_eq!(answers(&mut bot), 1);
}

#[test]
fn a_name_that_floats_over_a_mob_is_the_mobs_and_anothers_hit_is_not_ours() {
    let (mut bot, attack) = scripted("1.21.1", "attack = 'smith'");
    let (villager, text_display) = (113, 105);
    for (id, kind, y) in [(5, villager, 64.0), (6, text_display, 66.0)] {
        bot.receive(
            SpawnEntity,
            Vec::new()
                .varint(id)
                .u128(0)
                .varint(kind)
                .point(point(0.5, y, 2.5)),
        );
    }
    bot.receive(
        EntityMetadata,
        &[&[6, 23, 5][..], &nbt(json!("The Smith")), &[0xff]].concat(),
    );
    bot.act(attack);
    assert_eq!(bot.sent[0], (Serverbound::UseEntity, vec![5, 1, 0]));
    bot.receive(DamageEvent, &[5, 0, 9, 9, 0]);
    assert_eq!(answers(&mut bot), 0);
    bot.now = bot.session.deadline().unwrap();
    bot.input(Input::Timeout);
    assert!(matches!(bot.events()[..], [Event::Withdrawn(..)]));
    assert_eq!(
        (bot.total("attacks_sent"), bot.total("hits_landed")),
        (1, 0)
    );
}

#[test]
fn a_block_is_accepted_when_it_shows_and_refused_when_it_is_taken_back_or_never_shows() {
    // Two blocks south of the spawn, on the ground.
    let change = |state| Vec::new().i64(2 << 12 | 64).varint(state).clone();
    for (state, placed, refused) in [(Some(1), 1, 0), (Some(0), 0, 1), (None, 0, 1)] {
        let (mut bot, place) = scripted("1.21.1", "place = true");
        bot.act(place);
        state
            .into_iter()
            .for_each(|it| bot.receive(BlockChange, &change(it)));
        bot.receive(AcknowledgePlayerDigging, &[1]);
        assert!(answers(&mut bot) > 0);
        bot.now += Duration::from_secs(1);
        bot.input(Input::Timeout);
        assert_eq!(
            (bot.total("blocks_placed"), bot.total("blocks_refused")),
            (placed, refused)
        );
        bot.forget();
        bot.act(step("dig = true"));
        assert_eq!(bot.packets().contains(&Serverbound::BlockDig), placed == 1);
    }
}

#[test]
fn a_bot_keeps_a_crowd_of_200_named_players_in_under_24_kib_and_finds_one() {
    let (mut bot, attack) = scripted("1.21.1", "attack = 'player_199'");
    let ((), mebibytes) = crate::simulation::peak_mebibytes(|| {
        for id in 100..300 {
            let (uuid, name) = (id as u128, format!("player_{id}"));
            bot.receive(
                PlayerInfo,
                Vec::new().raw(&[1, 1]).u128(uuid).string(&name).length(0),
            );
            bot.receive(
                SpawnEntity,
                Vec::new().varint(id).u128(uuid).varint(128).point(SPAWN),
            );
            bot.forget();
        }
    });
    assert!(
        (10.0..24.0).contains(&(mebibytes * 1024.0)),
        "{} KiB",
        mebibytes * 1024.0
    );
    bot.now += Duration::from_secs(3);
    bot.act(attack);
    assert_eq!(bot.sent[0].1, Vec::new().varint(199).raw(&[1, 0]).clone());
}

#[test]
fn a_dig_goes_for_a_placement_that_has_no_verdict_yet_and_falls_with_it() {
    let block: i64 = 2 << 12 | 64;
    for (states, counts) in [([1, 0], [1, 1, 0]), ([0, 0], [0, 0, 2])] {
        let (mut bot, place) = scripted("1.21.1", "place = true");
        bot.act(place);
        bot.forget();
        bot.act(step("dig = true"));
        assert_eq!(bot.sent[0].1[1..9], block.to_be_bytes());
        for state in states {
            bot.receive(BlockChange, Vec::new().i64(block).varint(state));
        }
        bot.receive(AcknowledgePlayerDigging, &[3]);
        assert_eq!(
            ["blocks_placed", "blocks_dug", "blocks_refused"].map(|it| bot.total(it)),
            counts
        );
    }
}

#[test]
fn a_target_that_was_already_leaving_is_a_miss_and_one_that_leaves_later_is_not() {
    for (moves_in_reach, is_withdrawn) in [(0, true), (6, false)] {
        let (mut bot, attack) = scripted("1.21.1", "attack = 'mob'");
        let at = |z| point(0.5, 64.0, z);
        bot.receive(
            SpawnEntity,
            Vec::new().varint(5).u128(0).varint(113).point(at(3.0)),
        );
        bot.act(attack);
        for z in std::iter::repeat_n(3.0, moves_in_reach).chain([5.0]) {
            bot.receive(EntityTeleport, Vec::new().varint(5).point(at(z)));
        }
        bot.now += Duration::from_secs(1);
        bot.input(Input::Timeout);
        assert_eq!(
            matches!(bot.events()[..], [.., Event::Withdrawn(..)]),
            is_withdrawn
        );
    }
}
