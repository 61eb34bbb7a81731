//! `--live`: serves the run's page and its figures on loopback, from a thread of low priority.
//!
//! That thread reads the intervals back from the result folder. So it shows nothing that the folder
//! does not hold, and however far it falls behind, the run only has to count.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::Sink;
use crate::model::{Address, Interval};
use crate::report::LiveReport;
use crate::scenario::Scenario;
use crate::store::{Error, Reader};
use crate::swarm::{Halt, Partition, yield_to_workers};

/// A new connection past these ends the oldest, so readers cannot use up the bots' open files.
const MOST_CONNECTIONS: usize = 16;
const NICENESS: i32 = 10;
/// An answer is reused for this many times as long as it took to make, which bounds the CPU.
const REUSE_FACTOR: u32 = 5;
const TEXT: &str = "text/plain; charset=utf-8";

#[derive(Clone, Copy)]
enum View {
    Page,
    Metrics,
}

enum Message {
    IntervalStored,
    Wanted(View, oneshot::Sender<Bytes>),
    Stop,
}

/// Put it after the sink that stores the intervals. Dropping it closes the port.
pub struct LiveServer {
    post: UnboundedSender<Message>,
    /// Only `drop` takes it.
    thread: Option<JoinHandle<()>>,
}

impl LiveServer {
    /// Claims the port, so that a clash shows before anything is sent.
    pub fn listen(port: u16) -> io::Result<TcpListener> {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
    }

    /// `folder` must hold the run's manifest and logs by now.
    pub fn start(
        listener: TcpListener,
        folder: &Path,
        scenario: &Scenario,
        share: Partition,
    ) -> io::Result<Self> {
        let reader = Reader::open(folder).map_err(|error| io::Error::other(error.to_string()))?;
        let mut manifest = reader.manifest.clone();
        manifest.gauges.clone_from(&scenario.names.gauges);
        let bots = share.of(scenario.plan.bots()).count() as u64;
        let report = LiveReport::new(manifest, scenario.plan.end().since_start(), bots);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let (post, inbox) = unbounded_channel();
        runtime.spawn(accept(listener, post.clone()));
        let work = move || {
            yield_to_workers(NICENESS);
            runtime.block_on(follow(reader, report, inbox));
        };
        let thread = std::thread::Builder::new()
            .name("live".into())
            .spawn(work)?;
        Ok(Self {
            post,
            thread: Some(thread),
        })
    }
}

impl Sink for LiveServer {
    fn accept(&mut self, _: &Interval, _: &Halt) -> Result<(), Error> {
        let _ = self.post.send(Message::IntervalStored);
        Ok(())
    }
}

impl Drop for LiveServer {
    fn drop(&mut self) {
        let _ = self.post.send(Message::Stop);
        // The next run of a series wants the port.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn follow(mut reader: Reader, mut report: LiveReport, mut inbox: UnboundedReceiver<Message>) {
    // For each view: the last one made, of how many intervals, and until when it is good even so.
    let mut made: [Option<(Bytes, u64, Instant)>; 2] = Default::default();
    let mut intervals = 0;
    loop {
        match inbox.recv().await {
            Some(Message::IntervalStored) => match reader.read() {
                Ok(Some(interval)) => {
                    report.add(&interval);
                    intervals += 1;
                }
                // Better no page than one that has stopped without saying so.
                _ => return,
            },
            Some(Message::Wanted(view, reply)) => {
                let (last, began) = (&mut made[view as usize], Instant::now());
                last.take_if(|(_, of, good_until)| *of < intervals && *good_until <= began);
                let (bytes, ..) = last.get_or_insert_with(|| {
                    let text = match view {
                        View::Page => report.page(),
                        View::Metrics => report.metrics(),
                    };
                    (
                        text.into(),
                        intervals,
                        began + began.elapsed() * REUSE_FACTOR,
                    )
                });
                let _ = reply.send(bytes.clone());
            }
            Some(Message::Stop) | None => return,
        }
    }
}

async fn accept(listener: tokio::net::TcpListener, post: UnboundedSender<Message>) {
    let mut connections = VecDeque::<tokio::task::JoinHandle<_>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of open files.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        connections.retain(|it| !it.is_finished());
        if connections.len() >= MOST_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
            let _ = oldest.await;
        }
        let post = post.clone();
        let service = service_fn(move |request| answer(request, post.clone()));
        connections.push_back(tokio::spawn(
            http1::Builder::new().serve_connection(TokioIo::new(stream), service),
        ));
    }
}

/// A web site can point a name of its own at loopback, but cannot make a browser send one of these.
/// Any port will do, since a tunnel may change it.
fn is_loopback(host: &str) -> bool {
    Address::parse(host, 80).is_ok_and(|it| ["localhost", "127.0.0.1", "::1"].contains(&&*it.host))
}

async fn answer(
    request: Request<Incoming>,
    post: UnboundedSender<Message>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let host = request
        .headers()
        .get("host")
        .and_then(|it| it.to_str().ok());
    let wanted = match request.uri().path() {
        _ if !host.is_some_and(is_loopback) => Err((403, "Ask for localhost or 127.0.0.1.\n")),
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            Err((405, "This page is read-only.\n"))
        }
        "/" => Ok((View::Page, "text/html; charset=utf-8")),
        "/metrics" => Ok((View::Metrics, "text/plain; version=0.0.4; charset=utf-8")),
        _ => Err((404, "There are / and /metrics.\n")),
    };
    let (status, kind, body) = match wanted {
        Ok((view, kind)) => {
            let (reply, replied) = oneshot::channel();
            let _ = post.send(Message::Wanted(view, reply));
            replied
                .await
                .map_or((503, TEXT, "The run has ended.\n".into()), |body| {
                    (200, kind, body)
                })
        }
        Err((status, text)) => (status, TEXT, text.into()),
    };
    let response = Response::builder()
        .status(status)
        .header("content-type", kind)
        .header("cache-control", "no-store")
        .header("x-content-type-options", "nosniff")
        .header("allow", "GET, HEAD");
    Ok(response
        .body(Full::new(body))
        .expect("the headers are valid"))
}
