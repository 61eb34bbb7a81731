//! One bot moves, and the test tells another of it as a server would.

use super::*;

const WALKER: u8 = 5;

/// A bot that has walked four steps, and one that saw it appear at the spawn.
fn pair(release: &str, step: f64) -> (Bot, Bot) {
    let swarm = Swarm::new(release, "");
    let (mut walker, mut watcher) = (swarm.standing(1), swarm.standing(2));
    let mut fields = vec![WALKER];
    fields.u128(1);
    match release {
        "1.8" => fields.i32(16).i32(64 * 32).i32(16),
        "1.20.1" => fields.point(SPAWN),
        _ => fields.varint(128).point(SPAWN),
    };
    if watcher.dialect.configures {
        watcher.receive(Clientbound::SpawnEntity, &fields)
    } else {
        watcher.receive(Clientbound::NamedEntitySpawn, &fields)
    }
    for _ in 0..4 {
        walker.pose.position.x += step;
        walker.tick(&[]);
    }
    watcher.now = walker.now + TICK / 5;
    (walker, watcher)
}

fn late_by(millis: u64) -> Event {
    Event::Measured(Metric::RELAY, Duration::from_millis(millis))
}

#[test]
fn each_of_the_steps_that_were_merged_is_timed() {
    for release in ["1.8", "1.20.1", "1.20.2"] {
        let (_walker, mut watcher) = pair(release, 0.2);
        for (coarse, fine) in [(12, 1638), (13, 1639)] {
            let mut fields = vec![WALKER];
            match release {
                "1.8" => fields.raw(&[coarse, 0, 0]),
                _ => fields.i16(fine).i16(0).i16(0),
            };
            watcher.receive(Clientbound::RelEntityMove, &fields);
        }
        assert_eq!(
            watcher.events(),
            [160, 110, 60, 10].map(late_by),
            "{release}"
        );
    }
}

#[test]
fn slow_steps_are_told_apart_and_a_repeated_position_is_not_timed_again() {
    let (walker, mut watcher) = pair("1.21.4", 0.01);
    for _ in 0..2 {
        let mut fields = vec![WALKER];
        fields.point(walker.pose.position);
        watcher.receive(Clientbound::SyncEntityPosition, &fields);
    }
    assert_eq!(watcher.events(), [160, 110, 60, 10].map(late_by));
}

#[test]
fn a_place_visited_before_the_player_came_into_view_is_not_matched() {
    let (mut walker, mut watcher) = pair("1.20.1", 0.25);
    watcher.receive(
        Clientbound::NamedEntitySpawn,
        vec![WALKER].u128(1).point(walker.pose.position),
    );
    walker.pose.position.x -= 0.25;
    walker.tick(&[]);
    watcher.now = walker.now + TICK / 5;
    watcher.receive(
        Clientbound::EntityTeleport,
        vec![WALKER].point(walker.pose.position),
    );
    assert_eq!(watcher.events(), [late_by(10)]);
}

#[test]
fn a_player_out_of_view_is_forgotten() {
    let (walker, mut watcher) = pair("1.20.1", 0.2);
    watcher.receive(Clientbound::EntityDestroy, &[2, 9, WALKER]);
    watcher.receive(
        Clientbound::EntityTeleport,
        vec![WALKER].point(walker.pose.position),
    );
    assert_eq!(watcher.events(), []);
}

#[test]
fn moves_that_never_arrive_are_lost() {
    let (_walker, mut watcher) = pair("1.21.1", 0.25);
    watcher.pass(Duration::from_secs(20));
    assert_eq!(watcher.events(), vec![Event::TimedOut(Metric::RELAY); 4]);
}

#[test]
fn from_26_3_a_packet_may_hold_a_path() {
    let (walker, mut watcher) = pair("26.3", 0.25);
    let step = [4, 0, 0, 0, 0, 0];
    watcher.receive(Clientbound::RelEntityMove, vec![WALKER, 1].raw(&step));
    watcher.receive(
        Clientbound::EntityMoveLook,
        vec![WALKER, 5].u8(0).raw(&step).u8(1).raw(&step),
    );
    assert_eq!(watcher.events(), [160, 110, 60].map(late_by));
    let mut path = vec![WALKER, 1, 1];
    watcher.receive(
        Clientbound::SyncEntityPosition,
        path.point(walker.pose.position).u8(0),
    );
    assert_eq!(watcher.events(), [late_by(10)]);
}
