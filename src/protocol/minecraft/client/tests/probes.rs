//! Questions and answers stay paired, whatever else the server sends.

use super::*;
use crate::model::Probe;
use Event::{Answered, Asked, Withdrawn};

const ACTION: Metric = Metric::ACTION;
const FIRST_COMMAND: Ticket = 1 << 31;

impl Bot {
    pub(super) fn probe(&mut self) {
        self.act(Act::Probe(Probe::Ping));
        self.act(Act::Probe(Probe::Action));
    }

    fn wait(&mut self, ticks: u32) {
        (0..ticks).for_each(|_| _ = self.tick(&[]));
    }

    fn tell(&mut self, text: &str) {
        self.receive(Clientbound::Chat, Vec::new().string(text));
        self.events
            .retain(|event| !matches!(event, Event::Heard(_)));
    }
}

#[test]
fn there_is_a_ping_from_1_20_2() {
    let mut old = standing("1.20.1");
    old.probe();
    assert_eq!(old.events(), [Asked(ACTION, 0)]);
    let mut new = standing("1.20.2");
    (0..2).for_each(|_| new.act(Act::Probe(Probe::Ping)));
    new.forget();
    for id in [7_i64, 1, 0, -1] {
        new.receive(Clientbound::PingResponse, &id.to_be_bytes());
    }
    assert_eq!(new.events(), [1, 0].map(|id| Answered(Metric::PING, id)));
}

#[test]
fn statistics_that_come_unasked_after_the_spawn_answer_nothing() {
    let mut bot = Swarm::new("1.12.2", "").connected(1);
    bot.log_in(1);
    bot.spawn();
    bot.forget();
    bot.probe();
    bot.wait(2);
    bot.receive(Clientbound::Statistics, &[0]);
    bot.wait(5);
    assert_eq!(bot.events(), [Asked(ACTION, 0)]);
    bot.probe();
    (0..3).for_each(|_| bot.receive(Clientbound::Statistics, &[0]));
    let expected = [Asked(ACTION, 1), Answered(ACTION, 0), Answered(ACTION, 1)];
    assert_eq!(bot.events(), expected);
}

#[test]
fn a_new_achievement_answers_nothing() {
    let mut bot = standing("1.11.2");
    bot.probe();
    let mut fields = vec![2];
    fields
        .string("stat.jump")
        .u8(1)
        .string("achievement.mineWood")
        .u8(1);
    bot.receive(Clientbound::Statistics, &fields);
    assert_eq!(bot.events(), [Asked(ACTION, 0)]);
    bot.receive(Clientbound::Statistics, &fields);
    assert_eq!(bot.events(), [Answered(ACTION, 0)]);
}

#[test]
fn a_server_that_ignores_statistics_gets_a_command_every_five_seconds() {
    let swarm = Swarm::new("1.12.2", "");
    let (mut bot, mut other) = (swarm.standing(1), swarm.standing(2));
    bot.probe();
    other.probe();
    bot.wait(20);
    assert_eq!(
        bot.events(),
        [Asked(ACTION, 0), Asked(ACTION, FIRST_COMMAND)]
    );
    bot.tell("bot2 joined the game");
    assert_eq!(bot.events(), []);
    bot.tell("pong!");
    assert_eq!(
        bot.events(),
        [Answered(ACTION, FIRST_COMMAND), Withdrawn(ACTION, 0)]
    );
    assert_eq!(
        swarm.factory.learned()[1],
        ("action_probe", "command".into())
    );
    other.wait(1);
    assert_eq!(other.events(), [Asked(ACTION, 0), Withdrawn(ACTION, 0)]);
    let sent = (0..1200).flat_map(|_| {
        bot.receive(Clientbound::KeepAlive, &[0; 8]);
        bot.tick(&[Act::Probe(Probe::Action)])
    });
    assert_eq!(
        sent.filter(|&packet| packet == Serverbound::Chat).count(),
        12
    );
    assert_eq!(bot.total("chats_sent"), 0);
}

#[test]
fn a_stall_is_not_mistaken_for_a_server_that_ignores_statistics() {
    let swarm = Swarm::new("1.12.2", "");
    let mut bot = swarm.standing(1);
    bot.probe();
    bot.wait(160);
    bot.forget();
    bot.receive(Clientbound::Statistics, &[0]);
    bot.tell("Unknown command");
    assert_eq!(
        bot.events(),
        [Answered(ACTION, 0), Withdrawn(ACTION, FIRST_COMMAND)]
    );
    assert_eq!(
        swarm.factory.learned()[1],
        ("action_probe", "statistics".into())
    );
}

#[test]
fn a_pinned_probe_is_the_only_one() {
    let mut bot = Swarm::new("1.12.2", "action_probe = 'statistics'").standing(1);
    bot.probe();
    bot.wait(100);
    assert_eq!(bot.events(), [Asked(ACTION, 0)]);
    let table = "action_probe = 'command'\nprobe_command = '/list'\nprobe_reply = 'Online'";
    let mut bot = Swarm::new("1.12.2", table).standing(1);
    bot.probe();
    assert_eq!(bot.sent, [(Serverbound::Chat, b"\x05/list".to_vec())]);
    bot.tell("pong");
    bot.tell("3 players ONLINE");
    assert_eq!(
        bot.events(),
        [
            Asked(ACTION, FIRST_COMMAND),
            Answered(ACTION, FIRST_COMMAND)
        ]
    );
}

#[test]
fn a_command_that_a_proxy_answers_is_given_up_when_the_statistics_come() {
    let swarm = Swarm::new("1.12.2", "");
    let mut bot = swarm.standing(1);
    bot.probe();
    bot.wait(20);
    bot.tell("pong!");
    bot.wait(30);
    bot.forget();
    bot.receive(Clientbound::Statistics, &[0]);
    bot.probe();
    assert_eq!(bot.events().last(), Some(&Asked(ACTION, 1)));
    assert_eq!(swarm.factory.learned()[1].1, "statistics");
}

#[test]
fn a_change_of_world_does_not_shift_the_matching() {
    let after_change = |release| {
        let mut bot = standing(release);
        bot.act(Act::Probe(Probe::Action));
        bot.receive(Clientbound::Respawn, &[]);
        bot.teleport(SPAWN, 0, 2);
        bot.wait(10);
        bot.forget();
        bot.act(Act::Probe(Probe::Action));
        bot.receive(Clientbound::Statistics, &[0]);
        bot.wait(1);
        bot.events()
    };
    assert_eq!(
        after_change("1.16.5"),
        [Asked(ACTION, 1), Answered(ACTION, 0)]
    );
    assert_eq!(after_change("1.15.2"), [Asked(ACTION, 1)]);
}
