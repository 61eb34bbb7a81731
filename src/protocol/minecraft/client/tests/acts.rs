//! Chat, gestures, and what is refused before a run.

use super::*;
use crate::model::ServerFacts;
use Serverbound::*;

#[test]
fn a_line_that_would_get_the_bot_kicked_is_reported_and_not_sent() {
    for (release, sent) in [("1.10", &[][..]), ("1.11", &[Chat])] {
        let mut bot = standing(release);
        bot.act(Act::Chat("x".repeat(101)));
        assert_eq!(bot.packets(), sent);
        assert_eq!(bot.events().len(), 1 - sent.len());
        assert_eq!(bot.total("chats_sent"), sent.len() as u64);
    }
}

#[test]
fn sneaking_is_an_action_then_also_a_key_then_only_a_key() {
    for (release, expected) in [
        ("1.21.1", &[EntityAction][..]),
        ("1.21.5", &[EntityAction, PlayerInput, TickEnd]),
        ("1.21.6", &[PlayerInput, TickEnd]),
    ] {
        let sneak = step("sneak = true");
        assert_eq!(standing(release).tick(&[sneak.clone(), sneak]), expected);
    }
}

#[test]
fn signed_messages_are_heard_and_acknowledged() {
    let mut bot = standing("1.21.1");
    let mut fields = Vec::new();
    fields
        .u128(9)
        .varint(0)
        .bool(true)
        .raw(&[0; 256])
        .string("hello");
    (0..130).for_each(|_| bot.receive(Clientbound::PlayerChat, &fields));
    assert_eq!(bot.sent, vec![(MessageAcknowledgement, vec![64]); 2]);
    assert_eq!(bot.events(), vec![Event::Heard("hello".into()); 130]);
}

#[test]
fn a_players_endless_line_is_cut() {
    let (mut bot, mut fields) = (standing("1.21.1"), Vec::new());
    (fields.u128(9).varint(0).bool(false)).string(&"あ".repeat(9000));
    bot.receive(Clientbound::PlayerChat, &fields);
    assert_eq!(bot.events(), [Event::Heard("あ".repeat(4096 / 3))]);
}

#[test]
fn bad_names_and_steps_are_refused() {
    let protocol = read_table("", &mut Catalog::default()).unwrap();
    for (name, fits) in [
        ("a_16_characters_", true),
        ("a_17_characters__", false),
        ("a b", false),
        ("é", false),
        ("", false),
    ] {
        let identity = Identity {
            name: name.into(),
            ..Identity::default()
        };
        assert_eq!(protocol.check_account(&identity).is_ok(), fits, "{name}");
    }
    assert_eq!(protocol.check_act(&Act::Command("x".repeat(255))), Ok(()));
    for act in [Act::Command("x".repeat(256)), Act::Chat("§c".into())] {
        assert!(protocol.check_act(&act).is_err(), "{act:?}");
    }
}

#[test]
fn a_bad_table_names_the_remedy_and_a_good_one_hides_its_secret() {
    let read = |table| read_table(table, &mut Catalog::default());
    for (table, remedy) in [
        ("version = 1.7", "ViaVersion"),
        ("forwarding = 'velocity'", "forwarding_secret"),
        ("forwarding_secret = 'x'", "minecraft.forwarding"),
        ("session_server = 'localhost:1'", "http://"),
        ("virtual_host = 'a:1'", "no port"),
        ("view_distance = 1", "2 to 32"),
    ] {
        assert!(read(table).err().unwrap().contains(remedy), "{table}");
    }
    let protocol = read("version = 1.20\nforwarding = 'velocity'\nforwarding_secret = 'sesame'");
    assert!(!protocol.unwrap().settings().to_string().contains("sesame"));
}

#[test]
fn an_unknown_release_lists_the_known_ones() {
    let facts = ServerFacts {
        protocol_number: Some(5),
        ..ServerFacts::default()
    };
    let setup = Setup {
        target: &Address::new("staging", 25565),
        server: Some(Ok(&facts)),
        shared: &Default::default(),
    };
    let protocol = read_table("", &mut Catalog::default()).unwrap();
    let hint = protocol.prepare(&setup).err().unwrap().hint;
    assert!(hint.contains("1.8-1.8.9, 1.9, ") && hint.contains("ViaVersion"));
}
