//! `tick` is right or absent, whatever a server's clock counts.

use super::*;

/// The ticks in milliseconds that come of updates, each after a gap in milliseconds and with a gain.
fn ticks(brand: &str, updates: &[(u64, i64)]) -> Vec<u128> {
    let (mut bot, mut age) = (standing("1.14.4"), 1000);
    bot.receive(
        Clientbound::CustomPayload,
        Vec::new().string("brand").string(brand),
    );
    for &(gap, gain) in [(0, 0)].iter().chain(updates) {
        bot.pass(Duration::from_millis(gap));
        age += gain;
        bot.receive(Clientbound::UpdateTime, Vec::new().i64(age).i64(5));
    }
    let tick = |event| match event {
        Event::Paced(gap, ticks) => (gap / ticks).as_millis(),
        _ => u128::MAX,
    };
    bot.events().into_iter().map(tick).collect()
}

#[test]
fn an_update_off_the_beat_gives_no_sample() {
    let updates = [
        (350, 7),
        (1000, 20),
        (400, 8),
        (600, 12),
        (1400, 20),
        (1000, 0),
        (9, 9000),
    ];
    assert_eq!(ticks("Paper", &updates), [50, 70]);
    assert_eq!(ticks("Eager", &[(120, 2); 3]), [60, 60]);
}

#[test]
fn an_age_that_follows_real_time_does_not_pass_for_a_healthy_server() {
    let cuberite = [(3200, 64), (5333, 107), (3200, 63)];
    assert_eq!(ticks("BungeeCord <- Cuberite", &cuberite), [83, 83, 50]);
    assert_eq!(ticks("Unheard of", &cuberite), []);
    let folia = [(1400, 28); 3];
    assert_eq!(ticks("Folia", &folia), [70, 70]);
    assert_eq!(ticks("Renamed", &folia), []);
    assert_eq!(
        ticks("Renamed", &[(1000, 20), (1000, 20), (1400, 28)]),
        [50, 50, 70]
    );
}

#[test]
fn a_freeze_weighs_as_much_as_the_time_that_it_took() {
    let samples = ticks("vanilla", &[(1000, 20), (16_000, 20), (1000, 20)]);
    let count = |millis| samples.iter().filter(|&&it| it == millis).count();
    assert_eq!([50, u128::MAX, 800].map(count), [2, 6, 10]);
}

#[test]
fn the_time_of_day_serves_where_the_age_stays_zero() {
    let mut bot = standing("1.21.1");
    for day_time in [100, 120, 18_000] {
        bot.now += TICK * 24;
        bot.receive(Clientbound::UpdateTime, Vec::new().i64(0).i64(day_time));
    }
    assert_eq!(bot.events(), [Event::Paced(TICK * 24, 20)]);
}

#[test]
fn a_clock_that_stops_while_the_game_answers_loses_nothing() {
    let mut bot = standing("1.21.1");
    for second in 0..30 {
        bot.pass(TICK * 20);
        if second < 2 {
            bot.receive(
                Clientbound::UpdateTime,
                Vec::new().i64(20 + 20 * second).i64(0),
            );
        }
        bot.receive(Clientbound::Statistics, &[0]);
    }
    assert_eq!(bot.events(), [Event::Paced(TICK * 20, 20)]);
}
