//! Starts the workers on their threads, and hands on what they send back.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{Collector, Halt, Message, Note, RunConfig, ThreadPools, Worker};
use crate::model::{Interval, Moment};
use crate::net::{Impaired, Sockets, Transport};
use crate::profile::Network;

pub enum SwarmEvent {
    Interval(Box<Interval>),
    /// With the bot's number.
    Note(u64, Moment, Note),
    /// Nothing came in the time given.
    Quiet,
}

pub struct Swarm {
    config: Arc<RunConfig>,
    pub halt: Arc<Halt>,
    /// With the worker's number; `None` is its last word.
    inbox: Receiver<(usize, Option<Message>)>,
    collector: Collector,
    complete: VecDeque<Interval>,
    workers: Vec<JoinHandle<()>>,
}

/// Says a worker's last word also when it panics, so that the others' figures still come through.
struct EndNotifier<F: FnMut(Option<Message>)>(F);

impl<F: FnMut(Option<Message>)> Drop for EndNotifier<F> {
    fn drop(&mut self) {
        (self.0)(None);
    }
}

impl Swarm {
    /// The run starts at `origin`, which may lie ahead.
    pub fn launch(
        config: &Arc<RunConfig>,
        pool: &Arc<ThreadPools>,
        origin: Instant,
        threads: usize,
    ) -> io::Result<Self> {
        let (post, inbox) = channel();
        let mut swarm = Self {
            config: Arc::clone(config),
            halt: Arc::default(),
            inbox,
            collector: Collector::new(threads),
            complete: VecDeque::new(),
            workers: Vec::new(),
        };
        for number in 0..threads {
            let (config, halt, post) = (Arc::clone(config), Arc::clone(&swarm.halt), post.clone());
            let (sockets, mut background) = (Sockets::new(origin)?, pool.task_queue(origin));
            let work = move || {
                let mut end_notifier = EndNotifier(|message| drop(post.send((number, message))));
                let mut post = |message| (end_notifier.0)(Some(message));
                let mut transport = config.wrap(sockets);
                let share = config.shard.part(number, threads);
                let worker =
                    Worker::new(&config, share, &mut *transport, &mut background, &mut post);
                thread::sleep(origin.saturating_duration_since(Instant::now()));
                worker.run(&halt);
            };
            swarm
                .workers
                .push(thread::Builder::new().name("worker".into()).spawn(work)?);
        }
        Ok(swarm)
    }

    /// `None` once every worker has ended.
    pub fn next(&mut self, patience: Duration) -> Option<SwarmEvent> {
        loop {
            if let Some(interval) = self.complete.pop_front() {
                return Some(SwarmEvent::Interval(interval.into()));
            }
            let (worker, slice) = match self.inbox.recv_timeout(patience) {
                Ok((_, Some(Message::Note(bot, moment, note)))) => {
                    return Some(SwarmEvent::Note(bot, moment, note));
                }
                Ok((worker, Some(Message::Slice(slice)))) => (worker, Some(slice)),
                Ok((worker, None)) => (worker, None),
                Err(RecvTimeoutError::Timeout) => return Some(SwarmEvent::Quiet),
                Err(RecvTimeoutError::Disconnected) => return None,
            };
            self.complete
                .extend(self.collector.add(&self.config, worker, slice));
        }
    }

    /// Waits for the workers. False if one of them crashed.
    pub fn join(&mut self) -> bool {
        let crashes = self
            .workers
            .drain(..)
            .filter_map(|worker| worker.join().err());
        crashes.count() == 0
    }
}

impl Drop for Swarm {
    fn drop(&mut self) {
        self.halt.request(Duration::ZERO);
        self.join();
    }
}

impl RunConfig {
    /// Puts the groups' bad networks, if there are any, around a transport.
    pub fn wrap<'a>(&self, transport: impl Transport + 'a) -> Box<dyn Transport + 'a> {
        let networks: Vec<_> = self
            .groups
            .iter()
            .map(|group_config| group_config.network.clone())
            .collect();
        if networks.iter().all(|it| *it == Network::default()) {
            Box::new(transport)
        } else {
            Box::new(Impaired::new(transport, networks))
        }
    }
}
