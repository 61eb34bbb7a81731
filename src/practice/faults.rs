//! Makes any practice server slow, frozen or lossy in an exactly known way.

use std::collections::VecDeque;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Event, Replies, Reply, Service};
use crate::model::Moment;

#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// How long everything that is sent is held back.
    pub delay: Duration,
    /// When to freeze, counted from the first `Reply::Joined`, and for how long.
    pub stall: Option<(Duration, Duration)>,
    /// The share of datagrams that is dropped, each way. It must be 0 for a stream.
    pub loss: f64,
    pub seed: u64,
}

#[cfg(test)]
impl Faults {
    pub fn stalling(at_seconds: u64, seconds: u64) -> Self {
        let stall = [at_seconds, seconds].map(Duration::from_secs);
        Self {
            stall: Some(stall.into()),
            ..Self::default()
        }
    }
}

/// A service with faults; itself a pure service.
pub struct Faulty<S> {
    service: S,
    faults: Faults,
    random: Xoshiro256PlusPlus,
    stall_due: Option<Moment>,
    fresh: Replies,
    /// Sends and closes that wait out the delay, in order, and the bytes of those sends.
    held: VecDeque<(Moment, Reply)>,
    held_wire: VecDeque<u8>,
}

impl<S: Service> Faulty<S> {
    pub fn new(service: S, faults: Faults) -> Self {
        Self {
            service,
            faults,
            random: Xoshiro256PlusPlus::seed_from_u64(faults.seed),
            stall_due: None,
            fresh: Replies::default(),
            held: VecDeque::new(),
            held_wire: VecDeque::new(),
        }
    }

    fn loses(&mut self) -> bool {
        self.faults.loss > 0.0 && self.random.random_bool(self.faults.loss)
    }

    fn release(&mut self, now: Moment, replies: &mut Replies) {
        while let Some((_, reply)) = self.held.pop_front_if(|(due, _)| *due <= now) {
            if let Reply::Send(_, length) = reply {
                replies.wire.extend(self.held_wire.drain(..length));
            }
            replies.push(reply);
        }
    }

    fn forward(&mut self, mut now: Moment, fresh: &Replies, replies: &mut Replies) {
        let mut wire = &fresh.wire[..];
        for &reply in &fresh.replies {
            let mut bytes = &[][..];
            match reply {
                Reply::Send(_, length) => (bytes, wire) = wire.split_at(length),
                Reply::Work(time) => now += time,
                Reply::Joined if self.stall_due.is_none() => {
                    self.stall_due = self.faults.stall.map(|(after, _)| now + after);
                }
                Reply::Joined | Reply::Close(_) => {}
            }
            match reply {
                Reply::Send(..) if self.loses() => {}
                Reply::Send(..) | Reply::Close(_) if !self.faults.delay.is_zero() => {
                    self.held.push_back((now + self.faults.delay, reply));
                    self.held_wire.extend(bytes);
                }
                _ => {
                    replies.wire.extend_from_slice(bytes);
                    replies.push(reply);
                }
            }
        }
    }
}

impl<S: Service> Service for Faulty<S> {
    fn handle(&mut self, mut now: Moment, event: Event<'_>, replies: &mut Replies) {
        self.release(now, replies);
        if self.stall_due.is_some_and(|due| due <= now)
            && let Some((_, length)) = self.faults.stall.take()
        {
            self.stall_due = None;
            replies.push(Reply::Work(length));
            now += length;
            self.release(now, replies);
        }
        match event {
            Event::Received(..) if self.loses() => return,
            Event::Timeout if self.service.deadline().is_none_or(|due| due > now) => return,
            _ => {}
        }
        let mut fresh = std::mem::take(&mut self.fresh);
        self.service.handle(now, event, &mut fresh);
        self.forward(now, &fresh, replies);
        fresh.replies.clear();
        fresh.wire.clear();
        self.fresh = fresh;
    }

    fn deadline(&self) -> Option<Moment> {
        let release = self.held.front().map(|&(due, _)| due);
        let all = [self.service.deadline(), self.stall_due, release];
        all.into_iter().flatten().min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Echoes; `w` costs 7 ms of work first, `j` is a join, and `q` ends the connection.
    struct Echo;

    impl Service for Echo {
        fn handle(&mut self, _: Moment, event: Event<'_>, replies: &mut Replies) {
            let Event::Received(peer, bytes) = event else {
                panic!("the wrapper's own timeouts must not reach the service");
            };
            match &*bytes {
                b"w" => replies.push(Reply::Work(Duration::from_millis(7))),
                b"j" => replies.push(Reply::Joined),
                _ => {}
            }
            replies.send(peer, |wire| wire.extend_from_slice(bytes));
            if bytes == b"q" {
                replies.push(Reply::Close(peer));
            }
        }

        fn deadline(&self) -> Option<Moment> {
            None
        }
    }

    /// Plays the host: what went out, at which millisecond. A close is a full stop.
    fn play(faults: Faults, inputs: &[(u64, u8)]) -> Vec<(u64, char)> {
        let (mut service, mut now) = (Faulty::new(Echo, faults), Moment::START);
        let mut inputs = inputs.iter().peekable();
        let mut sent = Vec::new();
        loop {
            let mut replies = Replies::default();
            let due = service.deadline().unwrap_or(Moment::NEVER);
            if let Some(&(at, byte)) = inputs.next_if(|(at, _)| Moment::from_millis(*at) < due) {
                now = now.max(Moment::from_millis(at));
                service.handle(now, Event::Received(0, &mut [byte]), &mut replies);
            } else if due < Moment::NEVER {
                now = now.max(due);
                service.handle(now, Event::Timeout, &mut replies);
            } else {
                return sent;
            }
            let mut wire = replies.wire.into_iter().map(char::from);
            for reply in replies.replies {
                match reply {
                    Reply::Send(..) => sent.push((now.as_millis(), wire.next().unwrap())),
                    Reply::Close(_) => sent.push((now.as_millis(), '.')),
                    Reply::Work(time) => now += time,
                    Reply::Joined => {}
                }
            }
        }
    }

    #[test]
    fn a_delay_adds_to_work_and_keeps_the_order() {
        let faults = Faults {
            delay: Duration::from_millis(20),
            ..Faults::default()
        };
        let sent = play(faults, &[(0, b'a'), (1, b'w'), (50, b'q')]);
        assert_eq!(sent, [(20, 'a'), (28, 'w'), (70, 'q'), (70, '.')]);
    }

    #[test]
    fn a_stall_comes_once_and_counts_from_the_first_join() {
        let faults = Faults {
            stall: Some((Duration::from_millis(100), Duration::from_millis(500))),
            ..Faults::default()
        };
        let inputs = [200, 250, 299, 301, 900, 1001].map(|at| (at, b'j'));
        let times: Vec<_> = play(faults, &inputs).iter().map(|sent| sent.0).collect();
        assert_eq!(times, [200, 250, 299, 800, 900, 1001]);
    }

    #[test]
    fn loss_strikes_both_ways_and_repeats_with_its_seed() {
        let inputs: Vec<_> = (0..10_000).map(|at| (at, b'a')).collect();
        let faults = |seed| Faults {
            loss: 0.2,
            seed,
            ..Faults::default()
        };
        let sent = play(faults(1), &inputs);
        assert!((6200..6600).contains(&sent.len()), "{}", sent.len());
        assert_eq!(sent, play(faults(1), &inputs));
        assert_ne!(sent, play(faults(2), &inputs));
    }
}
