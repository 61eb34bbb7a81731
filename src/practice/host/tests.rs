//! The host on real loopback sockets, with a service that does what its peer says.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::streams::MOST_BACKLOG_BYTES;
use super::*;

const TIMEOUT: Duration = Duration::from_secs(30);

struct ScriptedService {
    log: Sender<String>,
    later: Option<(Moment, Peer)>,
}

impl Service for ScriptedService {
    fn handle(&mut self, now: Moment, event: Event<'_>, replies: &mut Replies) {
        let mut send = |peer, length| replies.send(peer, |wire| wire.resize(length, 7));
        match event {
            Event::Opened(peer) => drop(self.log.send(format!("opened {peer}"))),
            Event::Closed(peer) => drop(self.log.send(format!("closed {peer}"))),
            Event::Received(peer, wish) if wish == b"flood" => send(peer, 2 * MOST_BACKLOG_BYTES),
            Event::Received(peer, wish) if wish == b"much" => {
                send(peer, MOST_BACKLOG_BYTES / 2);
                replies.push(Reply::Close(peer));
            }
            Event::Received(peer, wish) if wish == b"later" => {
                self.later = Some((now + Duration::from_millis(20), peer));
            }
            Event::Received(peer, _) => {
                send(peer, 3);
                replies.push(Reply::Close(peer));
            }
            Event::Timeout => {
                let (_, peer) = self.later.take().unwrap();
                replies.push(Reply::Work(Duration::from_millis(30)));
                replies.send(peer, |wire| wire.push(1));
            }
        }
    }

    fn deadline(&self) -> Option<Moment> {
        self.later.map(|(due, _)| due)
    }
}

fn start(carrier: Carrier) -> (SocketAddr, Receiver<String>) {
    let host = Host::bind(carrier, 0).unwrap();
    let address = (Ipv4Addr::LOCALHOST, host.port()).into();
    let (log, lines) = channel();
    std::thread::spawn(move || host.run(ScriptedService { log, later: None }));
    (address, lines)
}

fn ask(address: SocketAddr, wish: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream.write_all(wish).unwrap();
    stream
}

#[test]
fn a_close_waits_for_the_backlog() {
    let (address, _log) = start(Carrier::Stream);
    let length = ask(address, b"much").read_to_end(&mut Vec::new());
    assert_eq!(length.unwrap(), MOST_BACKLOG_BYTES / 2);
}

#[test]
fn a_peer_that_does_not_read_is_dropped() {
    let (address, log) = start(Carrier::Stream);
    let _stream = ask(address, b"flood");
    assert_eq!(log.recv_timeout(TIMEOUT).unwrap(), "opened 0");
    assert_eq!(log.recv_timeout(TIMEOUT).unwrap(), "closed 0");
}

#[test]
fn deadlines_and_work_hold_a_reply_back_and_a_hang_up_is_reported() {
    let (address, log) = start(Carrier::Stream);
    let asked = Instant::now();
    ask(address, b"later").read_exact(&mut [0]).unwrap();
    assert!(asked.elapsed() >= Duration::from_millis(50));
    assert_eq!(log.recv_timeout(TIMEOUT).unwrap(), "opened 0");
    assert_eq!(log.recv_timeout(TIMEOUT).unwrap(), "closed 0");
}

#[test]
fn a_forgotten_datagram_peer_comes_back_as_a_new_one() {
    let (address, log) = start(Carrier::Datagrams);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    for expected in ["opened 0", "opened 1"] {
        socket.send_to(b"hello", address).unwrap();
        assert_eq!(socket.recv(&mut [0; 9]).unwrap(), 3);
        assert_eq!(log.recv_timeout(TIMEOUT).unwrap(), expected);
    }
}
