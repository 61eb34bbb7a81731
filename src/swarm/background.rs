//! Slow work that must not delay a tick: RSA, web requests and name look-ups, on threads of their own.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use crate::model::{
    Address, Computed, Failure, Job, Link, Moment, Ticket, WebRequest, WebResponse,
};
use crate::net::{Candidates, Directory, Guard, Web};

const HEARTBEAT: Duration = Duration::from_millis(10);

/// Which session a task is for: a worker's slot, and the attempt of the bot in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sender {
    pub slot: u32,
    pub attempt: u32,
}

pub enum Task {
    Compute(Job),
    Fetch(Ticket, Box<WebRequest>),
    Resolve(Link, Address),
}

pub enum Outcome {
    Computed(Computed),
    Fetched(Ticket, Result<WebResponse, Failure>),
    Resolved(Link, Address, Result<Arc<Candidates>, Failure>),
}

pub struct Done {
    pub sender: Sender,
    pub submitted: Moment,
    pub finished: Moment,
    /// How long the web threads were too busy to look, while this task was with them.
    pub lag: Duration,
    pub outcome: Outcome,
}

pub trait BackgroundTasks {
    /// The addresses of a name that was looked up before.
    fn known(&self, address: &Address) -> Option<Arc<Candidates>>;
    fn start(&mut self, sender: Sender, now: Moment, task: Task);
    fn take(&mut self) -> Option<Done>;
    fn is_idle(&self) -> bool;
}

/// The threads that all workers share.
pub struct ThreadPools {
    /// Only `drop` takes them.
    runtimes: Option<[Runtime; 2]>,
    directory: Arc<Directory>,
    web: Web,
    lag_nanos: Arc<AtomicU64>,
    heartbeat: Once,
}

impl ThreadPools {
    pub fn new(guard: Guard) -> io::Result<Self> {
        let runtime = |name: &str, niceness: i32| {
            let mut builder = Builder::new_multi_thread();
            builder
                .thread_name(name)
                .on_thread_start(move || yield_to_workers(niceness));
            builder.enable_all().build()
        };
        Ok(Self {
            runtimes: Some([runtime("web", 5)?, runtime("compute", 10)?]),
            directory: Arc::new(Directory::new(guard.clone())),
            web: Web::new(guard),
            lag_nanos: Arc::default(),
            heartbeat: Once::new(),
        })
    }

    fn runtimes(&self) -> &[Runtime; 2] {
        self.runtimes.as_ref().expect("the pool is alive")
    }

    /// The runtime for waiting on the network.
    pub fn runtime(&self) -> &Runtime {
        &self.runtimes()[0]
    }

    pub fn web(&self) -> &Web {
        &self.web
    }

    pub fn resolve(&self, address: &Address) -> Result<Arc<Candidates>, Failure> {
        self.runtime().block_on(self.directory.find(address))
    }

    /// One worker's way in. `origin` is the start of the run.
    pub(super) fn task_queue(self: &Arc<Self>, origin: Instant) -> impl BackgroundTasks + use<> {
        let (post, inbox) = mpsc::channel();
        TaskQueue {
            pool: Arc::clone(self),
            origin,
            post,
            inbox,
            pending: 0,
        }
    }

    /// Measures how late the web threads wake, since that would pass for the web server's latency.
    fn watch_lag(&self) {
        let lag_nanos = Arc::clone(&self.lag_nanos);
        self.runtime().spawn(async move {
            loop {
                let due = Instant::now() + HEARTBEAT;
                tokio::time::sleep(HEARTBEAT).await;
                if due.elapsed() > HEARTBEAT {
                    lag_nanos.fetch_add(due.elapsed().as_nanos() as u64, Ordering::Relaxed);
                }
            }
        });
    }
}

impl Drop for ThreadPools {
    /// A name look-up cannot be cancelled, and must not hold up the end of the command.
    fn drop(&mut self) {
        self.runtimes
            .take()
            .into_iter()
            .flatten()
            .for_each(Runtime::shutdown_background);
    }
}

/// Lowers the priority of the calling thread.
pub fn yield_to_workers(niceness: i32) {
    // Only Linux gives each thread a priority of its own.
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes and returns plain numbers.
    let _ = unsafe { libc::nice(niceness) };
    #[cfg(not(target_os = "linux"))]
    let _ = niceness;
}

struct TaskQueue {
    pool: Arc<ThreadPools>,
    origin: Instant,
    post: mpsc::Sender<Done>,
    inbox: mpsc::Receiver<Done>,
    pending: usize,
}

impl BackgroundTasks for TaskQueue {
    fn known(&self, address: &Address) -> Option<Arc<Candidates>> {
        self.pool.directory.known(address)
    }

    fn start(&mut self, sender: Sender, submitted: Moment, task: Task) {
        self.pending += 1;
        let (pool, post, origin) = (&self.pool, self.post.clone(), self.origin);
        let lag_nanos = Arc::clone(&pool.lag_nanos);
        let lag_before = lag_nanos.load(Ordering::Relaxed);
        let deliver = move |outcome| {
            // A worker that has ended wants nothing more.
            let _ = post.send(Done {
                sender,
                submitted,
                finished: Moment::START + origin.elapsed(),
                lag: Duration::from_nanos(lag_nanos.load(Ordering::Relaxed) - lag_before),
                outcome,
            });
        };
        let [web_threads, compute_threads] = pool.runtimes();
        match task {
            Task::Compute(job) => {
                compute_threads.spawn(async move { deliver(Outcome::Computed(job())) })
            }
            Task::Fetch(ticket, request) => {
                pool.heartbeat.call_once(|| pool.watch_lag());
                let web = pool.web.clone();
                web_threads.spawn(async move {
                    deliver(Outcome::Fetched(ticket, web.fetch(*request).await))
                })
            }
            Task::Resolve(link, address) => {
                let directory = Arc::clone(&pool.directory);
                web_threads.spawn(async move {
                    let found = directory.find(&address).await;
                    deliver(Outcome::Resolved(link, address, found));
                })
            }
        };
    }

    fn take(&mut self) -> Option<Done> {
        let done = (self.pending > 0).then(|| self.inbox.try_recv().ok())??;
        self.pending -= 1;
        Some(done)
    }

    fn is_idle(&self) -> bool {
        self.pending == 0
    }
}
