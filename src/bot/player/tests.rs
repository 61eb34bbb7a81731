//! The movement patterns, on level ground.

use super::*;
use crate::simulation::scenario;

const SPAWN: Point = Point {
    x: 100.0,
    y: 64.0,
    z: -50.0,
};

fn role(profile: &str) -> Role {
    let group = scenario(profile, 0).unwrap().groups.remove(0);
    Role::new(&group.settings, group.script, 1)
}

fn at(position: Point) -> Pose {
    Pose {
        position,
        ..Pose::default()
    }
}

fn player(role: &Role, bot: u64, position: Point) -> Player {
    let identity = Identity {
        number: bot,
        seed: bot,
        ..Identity::default()
    };
    let mut player = Player::new(role, &identity);
    player.place(
        role,
        Moment::START,
        (at(position), Placement::Spawn),
        &mut TickOutput::default(),
    );
    player
}

/// The position on each tick.
fn walk(role: &Role, player: &mut Player, seconds: u64) -> Vec<Point> {
    let (mut tick_output, mut path) = (TickOutput::default(), Vec::new());
    while path.len() < seconds as usize * 20 {
        player.act(role, player.deadline(role), None, &mut tick_output);
        path.extend(tick_output.pose.map(|pose| pose.position));
        tick_output.clear();
    }
    path
}

fn path(profile: &str, bot: u64, seconds: u64) -> Vec<Point> {
    let role = role(profile);
    walk(&role, &mut player(&role, bot, SPAWN), seconds)
}

fn furthest(path: &[Point]) -> f64 {
    path.iter()
        .map(|&it| distance(SPAWN, it))
        .fold(0.0, f64::max)
}

#[test]
fn moving_patterns_walk_on_every_tick_and_keep_to_their_radius() {
    for (pattern, least, most) in [
        ("wander", 17.0, 20.3),
        ("circle", 19.5, 20.3),
        ("crowd", 7.0, 8.3),
    ] {
        let path = path(
            &format!("movement = {{ pattern = '{pattern}', radius = 20 }}"),
            1,
            300,
        );
        assert!(
            path.windows(2)
                .all(|it| (distance(it[0], it[1]) * 20.0 - 4.317).abs() < 1e-3)
        );
        assert!(
            (least..most).contains(&furthest(&path)),
            "{pattern}: {}",
            furthest(&path)
        );
    }
}

#[test]
fn idle_stands_and_explorers_fan_out() {
    assert_eq!(furthest(&path("movement.pattern = 'idle'", 1, 10)), 0.0);
    let ends: Vec<_> = (0..8)
        .map(|bot| path("movement.pattern = 'explore'", bot, 100)[1999])
        .collect();
    for (index, &end) in ends.iter().enumerate() {
        assert!((distance(SPAWN, end) - 431.7).abs() < 0.1);
        assert!(
            ends[..index]
                .iter()
                .all(|&other| distance(other, end) > 200.0)
        );
    }
}

#[test]
fn a_crowd_gathers_from_scattered_spawns() {
    let role = role("movement.pattern = 'crowd'");
    let _first = player(&role, 0, SPAWN);
    let mut second = player(&role, 1, Point { x: 160.0, ..SPAWN });
    assert!(furthest(&walk(&role, &mut second, 60)[400..]) < 8.3);
}

#[test]
fn turns_follow_the_seed() {
    assert_eq!(path("# wander", 1, 60), path("# wander", 1, 60));
    assert_ne!(path("# wander", 1, 60), path("# wander", 2, 60));
}

#[test]
fn a_script_walks_to_a_point_and_changes_pattern_there() {
    let path = path(
        "script.join = [{ walk_to = [130, -10] }, { pattern = 'idle' }]",
        1,
        20,
    );
    assert!(
        distance(
            path[399],
            Point {
                x: 130.0,
                y: 0.0,
                z: -10.0
            }
        ) <= 0.5
    );
    assert_eq!(path[240], path[399]);
}

#[test]
fn a_teleport_that_a_script_waits_for_and_one_repeat_of_it_are_no_set_backs() {
    let role = role("script.join = [{ command = 'rtp', wait_for_teleport = true }]");
    let mut player = player(&role, 1, SPAWN);
    walk(&role, &mut player, 1);
    let set_backs = [0, 1, 2].map(|_| {
        let mut tick_output = TickOutput::default();
        player.place(
            &role,
            Moment::from_millis(1000),
            (at(SPAWN), Placement::Teleport),
            &mut tick_output,
        );
        tick_output
            .outputs
            .iter()
            .any(|it| matches!(it, Output::Counted(Counter::SETBACKS, 1)))
    });
    assert_eq!(set_backs, [false, false, true]);
}

#[test]
fn a_script_walks_to_a_place_that_it_was_told() {
    let role = role(
        "script.join = [{ wait_for = 'go to *, *', capture = ['x', 'z'] }, { walk_to = ['{x}', '{z}'] }, { pattern = 'idle' }]",
    );
    let mut player = player(&role, 1, SPAWN);
    player.hear(
        &role,
        Moment::START,
        "Go to 110, -45.5",
        false,
        &mut TickOutput::default(),
    );
    let goal = Point {
        x: 110.0,
        y: 0.0,
        z: -45.5,
    };
    assert!(distance(walk(&role, &mut player, 5)[99], goal) <= 0.5);
}

#[test]
fn rounds_that_fall_due_between_worlds_are_counted_and_are_not_our_lateness() {
    let role = role("script.repeat = [{ every = 1, steps = [{ chat = 'a' }] }]");
    let (mut player, mut output) = (player(&role, 1, SPAWN), TickOutput::default());
    walk(&role, &mut player, 1);
    player.suspend();
    let back = Moment::from_millis(11_000);
    while player.deadline(&role) < back {
        player.act(
            &role,
            player.deadline(&role),
            None,
            &mut TickOutput::default(),
        );
    }
    player.place(&role, back, (at(SPAWN), Placement::Spawn), &mut output);
    player.act(&role, back, None, &mut output);
    assert!(matches!(
        output.outputs[..],
        [Output::Counted(Counter::ROUNDS_SKIPPED, 9)]
    ));
    assert_eq!((output.skipped, output.due), (0, Some((back, back))));
    assert!(matches!(output.acts[0], Act::Chat(_)));
}

#[test]
fn a_trial_takes_every_branch_of_every_repeat_within_seconds() {
    let say = |text| format!("{{ then = [{{ chat = '{text}' }}] }}");
    let mut role = role(&format!(
        "script.repeat = [{{ every = '1h', steps = [{{ wait = '1h' }}, {{ chat = 'a' }}] }}, {{ every = '9h', steps = [
            {{ pick = [{{ weight = 0.001, then = [{{ pick = [{}, {}] }}] }}, {}] }}] }}]",
        say("b"), say("c"), say("d")
    ));
    role.trial_groups = Some(1);
    let (mut player, mut output) = (player(&role, 0, SPAWN), TickOutput::default());
    while player.deadline(&role) < Moment::from_millis(10_000) {
        player.act(&role, player.deadline(&role), None, &mut output);
    }
    let said = output.acts.iter().filter_map(|act| match act {
        Act::Chat(text) => Some(text.as_str()),
        _ => None,
    });
    assert_eq!(String::from_iter(said), "abcd");
    assert!(matches!(output.outputs[..], [Output::ScriptEnded]));
}

#[test]
fn only_a_join_or_a_recent_command_explains_a_switch() {
    let role =
        role("script.join = [{ wait = 10 }, { chat = 'hi' }, { wait = 10 }, { command = 'go' }]");
    let (mut player, mut explained) = (player(&role, 0, SPAWN), Vec::new());
    for (seconds, at) in [(2, 2), (13, 15), (30, 45), (10, 55)] {
        walk(&role, &mut player, seconds);
        explained.push(player.may_have_asked(Moment::from_millis(at * 1000)));
    }
    assert_eq!(explained, [true, false, true, false]);
}
