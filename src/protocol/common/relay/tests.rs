use super::*;
use crate::model::Output;

const TOLERANCE: Tolerance = Tolerance {
    fine: 0.001,
    coarse: 0.04,
};
const ID: u64 = 7;

fn at(x: f64) -> Point {
    Point {
        x,
        ..Point::default()
    }
}

/// One bot that sends, and one that watches it.
struct Pair<M> {
    channel: Channel<M>,
    sender: Relay<M>,
    watcher: Relay<M>,
    now: Moment,
    /// In milliseconds; `None` is a lost one.
    samples: Vec<Option<u128>>,
}

impl<M: Mark> Pair<M> {
    fn new(shown: Option<M>) -> Self {
        let timeout = Duration::from_secs(10);
        let channel = Channel::new(&Shared::default(), Metric::RELAY, timeout, TOLERANCE);
        let (mut sender, mut watcher) = (Relay::default(), Relay::default());
        sender.enrol(&channel, 1);
        watcher.enrol(&channel, 2);
        watcher.watch(&channel, Moment::START, ID, 1, shown);
        Self {
            channel,
            sender,
            watcher,
            now: Moment::START,
            samples: Vec::new(),
        }
    }

    fn with_watcher(&mut self, call: impl FnOnce(&mut Relay<M>, &Channel<M>, &mut Outbox)) {
        let mut outbox = Outbox::default();
        call(&mut self.watcher, &self.channel, &mut outbox);
        self.samples
            .extend(outbox.outputs.iter().map(|output| match output {
                Output::Measured(_, sent) => Some((self.now - *sent).as_millis()),
                _ => None,
            }));
    }

    fn pass(&mut self, millis: u64) {
        let end = self.now + Duration::from_millis(millis);
        while let Some(due) = self.watcher.deadline().filter(|&due| due <= end) {
            self.now = due;
            self.with_watcher(|relay, channel, outbox| relay.expire(channel, due, outbox));
        }
        self.now = end;
    }

    fn send(&mut self, marks: impl IntoIterator<Item = M>) {
        for mark in marks {
            self.pass(50);
            (self.sender).publish(&self.channel, self.now, mark, &mut Outbox::default());
        }
    }

    fn tell(&mut self, mark: M) {
        self.with_watcher(|relay, channel, outbox| relay.told(channel, ID, || Some(mark), outbox));
    }

    fn lost(&self) -> usize {
        self.samples.iter().filter(|it| it.is_none()).count()
    }
}

fn walkers() -> Pair<Point> {
    Pair::new(Some(at(0.0)))
}

fn steps(numbers: std::ops::RangeInclusive<u32>) -> impl Iterator<Item = Point> {
    numbers.map(|x| at(x.into()))
}

#[test]
fn every_move_is_timed_until_it_or_a_later_one_is_told() {
    let mut pair = walkers();
    pair.send(steps(1..=4));
    pair.tell(at(3.0));
    pair.pass(20);
    pair.tell(at(4.0));
    pair.pass(60_000);
    assert_eq!(pair.samples, [150, 100, 50, 20].map(Some));
}

#[test]
fn a_freeze_longer_than_the_timeout_loses_its_first_moves_and_delays_the_rest() {
    let mut pair = walkers();
    pair.send(steps(1..=300));
    pair.tell(at(300.0));
    assert_eq!((pair.samples.len(), pair.lost()), (300, 100));
    assert_eq!(pair.samples.iter().max(), Some(&Some(9950)));
}

#[test]
fn a_relay_that_is_always_later_than_the_timeout_is_always_lost() {
    let mut pair = walkers();
    pair.send(steps(1..=300));
    for x in 301..=1000 {
        pair.send(steps(x..=x));
        pair.tell(at(f64::from(x - 300)));
    }
    assert_eq!((pair.samples.len(), pair.lost()), (800, 800));
}

#[test]
fn a_player_who_leaves_the_view_or_the_game_loses_nothing() {
    for leaves_the_game in [false, true] {
        let mut pair = walkers();
        pair.send(steps(1..=3));
        if leaves_the_game {
            pair.sender = Relay::default();
        } else {
            pair.watcher.retain(|id| id != ID);
        }
        pair.pass(60_000);
        assert_eq!((pair.samples.len(), pair.watcher.deadline()), (0, None));
    }
}

#[test]
fn a_bot_that_stops_where_it_is_shown_is_owed_no_update() {
    for rest in [2000, 60_000] {
        let mut pair = walkers();
        pair.send([at(0.3), at(0.02)]);
        pair.pass(rest);
        pair.send([at(1.0)]);
        pair.tell(at(1.0));
        assert_eq!(pair.samples, [Some(0)]);
    }
}

#[test]
fn a_set_back_hides_no_wait_and_its_places_are_matched_afresh() {
    let mut pair = walkers();
    pair.send(steps(1..=2));
    pair.pass(10);
    pair.sender.placed(&pair.channel, pair.now, at(0.0));
    pair.send(steps(1..=1));
    pair.tell(at(1.0));
    assert_eq!(pair.samples, [110, 60, 0].map(Some));
}

#[test]
fn a_server_that_changes_every_position_gives_neither_samples_nor_losses() {
    let mut pair = walkers();
    for x in 1..=400 {
        pair.send(steps(x..=x));
        pair.tell(at(f64::from(x) + 0.5));
    }
    pair.pass(60_000);
    pair.send([at(500.0)]);
    pair.tell(at(500.0));
    assert_eq!(pair.samples, [Some(0)]);
}

#[test]
fn steps_from_an_older_position_than_the_one_shown_are_matched() {
    let mut pair = walkers();
    pair.send(steps(1..=3));
    (pair.watcher).watch(&pair.channel, pair.now, ID, 1, Some(at(3.0)));
    // The server last sent the second move, and now sends the fourth, and then the sixth.
    for moves in [4..=4, 5..=6] {
        pair.send(steps(moves));
        pair.with_watcher(|relay, channel, outbox| relay.told_step(channel, ID, at(2.0), outbox));
    }
    assert_eq!(pair.samples, [0, 50, 0].map(Some));
}

#[test]
fn a_later_line_of_chat_makes_up_for_no_earlier_one() {
    let mut pair = Pair::new(None);
    let lines = [b"a", b"b", b"b", b"c"].map(|line| Checksum::of(line));
    pair.send(lines);
    pair.tell(lines[1]);
    pair.tell(lines[2]);
    pair.pass(60_000);
    assert_eq!(pair.samples, [None, Some(100), Some(50), None]);
}
