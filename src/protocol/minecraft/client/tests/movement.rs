//! Each rule of the vanilla client, on both sides of the release that changed it.

use super::*;
use crate::protocol::minecraft::wire::Fields;
use Serverbound::*;

#[test]
fn the_packet_is_chosen_by_what_changed() {
    for release in ["1.8", "1.9", "1.21.1"] {
        let mut bot = standing(release);
        bot.pose.position.x += 0.2;
        assert_eq!(bot.tick(&[]), [Position]);
        bot.pose.pitch = 1.0;
        assert_eq!(bot.tick(&[]), [Look]);
        (bot.pose.position.z, bot.pose.yaw) = (0.7, 3.0);
        assert_eq!(bot.tick(&[]), [PositionLook]);
        bot.pose.on_ground = false;
        assert_eq!(bot.tick(&[]), [Flying]);
        assert_eq!((bot.total("moves_sent"), bot.total("packets_sent")), (4, 4));
    }
}

#[test]
fn a_still_bot_sends_one_position_a_second_and_in_1_8_something_on_every_tick() {
    for (release, period, between) in [("1.8", 21, &[Flying][..]), ("1.9", 20, &[])] {
        let mut bot = standing(release);
        for tick in 1..=100 {
            let expected = if tick % period == 0 {
                &[Position]
            } else {
                between
            };
            assert_eq!(bot.tick(&[]), expected, "{release}, tick {tick}");
        }
    }
}

#[test]
fn a_small_move_is_held_back_until_it_adds_up() {
    for (release, threshold) in [("1.18.1", 0.03), ("1.18.2", 0.0002)] {
        let mut bot = standing(release);
        for expected in [&[][..], &[], &[Position], &[]] {
            bot.pose.position.x += threshold * 0.4;
            assert_eq!(bot.tick(&[]), expected, "{release}");
        }
    }
}

#[test]
fn using_an_item_repeats_the_position_from_1_17_to_1_20_6() {
    for (release, expected) in [
        ("1.8", &[BlockPlace, Position][..]),
        ("1.16.5", &[UseItem, Position]),
        ("1.17", &[PositionLook, UseItem, Position]),
        ("1.20.6", &[PositionLook, UseItem, Position]),
        ("1.21", &[UseItem, Position]),
    ] {
        let mut bot = standing(release);
        bot.pose.position.x += 0.2;
        assert_eq!(bot.tick(&[step("use_item = true")]), expected);
        assert_eq!(bot.total("moves_sent"), expected.len() as u64 - 1);
    }
}

#[test]
fn items_are_used_at_the_rate_of_the_profile() {
    let mut bot = Swarm::new("1.21.1", "item_use_rate = 2.5").standing(1);
    let packets = (0..200).flat_map(|_| bot.tick(&[]));
    assert_eq!(packets.filter(|&packet| packet == UseItem).count(), 25);
}

#[test]
fn a_teleport_is_confirmed_in_the_order_of_the_release() {
    for (release, expected) in [
        ("1.8", &[PositionLook][..]),
        ("1.9", &[TeleportConfirm, PositionLook]),
        ("1.21.1", &[TeleportConfirm, PositionLook]),
        ("1.21.2", &[PositionLook, TeleportConfirm]),
        ("1.21.4", &[TeleportConfirm, PositionLook]),
    ] {
        let mut bot = standing(release);
        // x and the yaw are relative.
        bot.teleport(point(2.0, 70.0, -3.0), 0b01001, 9);
        let there = point(2.5, 70.0, -3.0);
        for (packet, fields) in &bot.sent {
            match packet {
                TeleportConfirm => assert_eq!(fields, &[9]),
                _ => assert_eq!(fields, Vec::new().point(there).f32(20.0).f32(0.0).u8(0)),
            }
        }
        assert_eq!(bot.packets(), expected, "{release}");
        assert_eq!(bot.events(), [Event::Placed(there, Placement::Teleport)]);
    }
}

#[test]
fn from_26_3_no_two_positions_come_between_two_ends_of_a_tick() {
    let mut bot = Swarm::new("26.3", "item_use_rate = 20").standing(1);
    let there = point(2.0, 70.0, -3.0);
    (8..10).for_each(|id| bot.teleport(there, 0, id));
    let confirmation = vec![9].point(there).f32(10.0).f32(0.0).clone();
    assert_eq!(bot.sent[1], (TeleportConfirm, confirmation));
    let expected = [TeleportConfirm, TeleportConfirm, UseItem, Position, TickEnd];
    assert_eq!(bot.tick(&[]), expected);
}

#[test]
fn nothing_moves_before_the_first_teleport() {
    for release in ["1.8", "1.21.4"] {
        let mut bot = Swarm::new(release, "").connected(1);
        bot.log_in(1);
        bot.receive(Clientbound::Login, &[0; 4]);
        bot.forget();
        assert_eq!((0..30).flat_map(|_| bot.tick(&[])).count(), 0);
    }
}

#[test]
fn after_a_burst_of_teleports_the_bot_is_where_the_server_put_it_last() {
    for release in ["1.8", "1.21.1", "1.21.3"] {
        let mut bot = standing(release);
        // The bot walks on while they are on their way.
        bot.pose.position.x += 1.0;
        bot.tick(&[]);
        bot.teleport(point(100.0, 64.0, 0.0), 0, 2);
        (3..6).for_each(|id| bot.teleport(point(1.0, 0.0, 2.0), 0b111, id));
        let of = |wanted| bot.sent.iter().filter(move |(packet, _)| *packet == wanted);
        let ids: Vec<u8> = of(TeleportConfirm).map(|(_, fields)| fields[0]).collect();
        assert_eq!(
            ids,
            if release == "1.8" {
                &[][..]
            } else {
                &[2, 3, 4, 5]
            }
        );
        let last = Fields(&of(PositionLook).next_back().unwrap().1).point();
        assert_eq!(last, Ok(point(103.0, 64.0, 6.0)));
        assert_eq!(Ok(bot.pose.position), last);
        let is_setback = |event: &&Event| matches!(event, Event::Placed(_, Placement::Teleport));
        assert_eq!(bot.events.iter().filter(is_setback).count(), 4);
    }
}

#[test]
fn a_repeated_spawn_is_no_setback_until_the_bot_has_ticked() {
    let mut bot = Swarm::new("1.12.2", "").connected(1);
    bot.log_in(1);
    bot.spawn();
    bot.forget();
    bot.teleport(SPAWN, 0, 2);
    assert_eq!(bot.packets(), [TeleportConfirm, PositionLook]);
    assert_eq!(bot.events(), []);
    bot.tick(&[]);
    bot.teleport(SPAWN, 0, 3);
    assert_eq!(bot.events(), [Event::Placed(SPAWN, Placement::Teleport)]);
}

#[test]
fn from_1_21_2_ticks_end_and_keys_and_walls_are_reported() {
    let (mut old, mut new) = (standing("1.21.1"), standing("1.21.2"));
    assert_eq!((old.tick(&[]), new.tick(&[])), (vec![], vec![TickEnd]));
    for expected in [&[PlayerInput, Position, TickEnd][..], &[Position, TickEnd]] {
        old.pose.position.x += 0.2;
        new.pose.position.x += 0.2;
        assert_eq!(old.tick(&[]), [Position]);
        assert_eq!(new.tick(&[]), expected);
    }
    (old.pose.against_wall, new.pose.against_wall) = (true, true);
    assert_eq!(old.tick(&[]), []);
    let pose = new.pose;
    new.input(Input::Act(Intent {
        pose: Some(&pose),
        acts: &[],
    }));
    assert_eq!(new.sent, [(Flying, vec![0b11]), (TickEnd, vec![])]);
}

#[test]
fn from_1_21_4_each_spawn_says_that_the_player_has_loaded() {
    for (release, expected) in [("1.21.3", 0), ("1.21.4", 2)] {
        let mut bot = Swarm::new(release, "").connected(1);
        bot.log_in(1);
        bot.spawn();
        let mut packets = bot.tick(&[]);
        bot.teleport(point(1.0, 2.0, 3.0), 0, 2);
        packets.extend(bot.tick(&[]));
        bot.receive(Clientbound::Respawn, &[]);
        bot.teleport(SPAWN, 0, 3);
        packets.extend(bot.tick(&[]));
        let loaded = packets.into_iter().filter(|&packet| packet == PlayerLoaded);
        assert_eq!(loaded.count(), expected);
    }
}

#[test]
fn flight_is_announced_only_where_the_server_allows_it() {
    let mut bot = standing("1.21.1");
    bot.pose.flying = true;
    assert_eq!(bot.tick(&[]), []);
    bot.receive(Clientbound::Abilities, &[0x04]);
    assert_eq!(bot.events(), [Event::MayFly(true)]);
    assert_eq!((bot.tick(&[]), bot.tick(&[])), (vec![Abilities], vec![]));
}

#[test]
fn knockback_is_read_in_both_layouts_and_only_for_the_bot_itself() {
    let mut bot = standing("1.21.8");
    for entity in [ENTITY + 1, ENTITY] {
        let mut fields = Vec::new();
        fields.varint(entity).i16(8000).i16(0).i16(-4000);
        bot.receive(Clientbound::EntityVelocity, &fields);
    }
    assert_eq!(bot.events(), [Event::Pushed(point(1.0, 0.0, -0.5))]);
    // As node-minecraft-protocol writes (2, 0, -2).
    let mut bot = standing("1.21.9");
    bot.receive(Clientbound::EntityVelocity, &[77, 242, 255, 0, 0, 255, 255]);
    assert_eq!(bot.events(), [Event::Pushed(point(2.0, 0.0, -2.0))]);
}
