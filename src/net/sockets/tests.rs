//! Real sockets on loopback.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, UdpSocket};

use super::*;
use crate::model::{Carrier, Link};
use crate::net::read_buffer;

fn route(to: SocketAddr, carrier: Carrier) -> Route {
    let owner = Owner {
        slot: 7,
        link: Link(1),
    };
    Route {
        owner,
        carrier,
        to,
        from: None,
        group: 0,
        seed: 0,
    }
}

fn open(to: SocketAddr, carrier: Carrier) -> (Sockets, Socket) {
    let mut sockets = Sockets::new(Instant::now()).unwrap();
    let socket = sockets.open(route(to, carrier));
    (sockets, socket)
}

/// The next event, and the bytes that it brought.
fn next(sockets: &mut Sockets) -> (Event, Vec<u8>) {
    let (mut buffer, limit) = (read_buffer(), sockets.now() + Duration::from_secs(30));
    loop {
        if let Some(event) = sockets.next(&mut buffer) {
            return match event.kind {
                EventKind::Received(length) => (event, buffer[..length].to_vec()),
                _ => (event, Vec::new()),
            };
        }
        assert!(sockets.now() < limit, "nothing happened");
        sockets.wait(limit);
    }
}

fn connected() -> (Sockets, Socket, std::net::TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (mut sockets, socket) = open(listener.local_addr().unwrap(), Carrier::Stream);
    assert!(matches!(next(&mut sockets).0.kind, EventKind::Connected));
    (sockets, socket, listener.accept().unwrap().0)
}

fn failure(sockets: &mut Sockets) -> &'static str {
    match next(sockets).0.kind {
        EventKind::Failed(failure) => failure.kind,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_servers_last_words_come_before_its_close() {
    let (mut sockets, _, mut server) = connected();
    server.write_all(b"kicked").unwrap();
    drop(server);
    assert_eq!(next(&mut sockets).1, b"kicked");
    assert_eq!(failure(&mut sockets), "closed");
}

#[test]
fn a_reset_is_told_from_a_close() {
    let (mut sockets, _, server) = connected();
    let server = socket2::Socket::from(server);
    server.set_linger(Some(Duration::ZERO)).unwrap();
    drop(server);
    assert_eq!(failure(&mut sockets), "reset");
}

#[test]
fn what_this_machine_runs_out_of_is_not_the_servers_fault() {
    let to = "127.0.0.1:1".parse().unwrap();
    let kind = |code| failure::explain(&io::Error::from_raw_os_error(code), to).kind;
    let ours = [libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOMEM];
    assert_eq!(ours.map(kind), ["generator_limit"; 4]);
    assert_eq!(kind(libc::EPROTO), "socket_error");
}

#[test]
fn a_server_that_never_reads_fills_a_bounded_backlog() {
    let (mut sockets, socket, _server) = connected();
    (0..1024).for_each(|_| sockets.send(socket, &[0; 1 << 16]));
    assert_eq!(failure(&mut sockets), "not_reading");
}

fn all_that_arrives(mut sockets: Sockets, mut server: std::net::TcpStream) -> Vec<u8> {
    let reader = std::thread::spawn(move || {
        let mut received = Vec::new();
        server.read_to_end(&mut received).map(|_| received)
    });
    while !sockets.is_drained() {
        sockets.wait(sockets.now() + MILLISECOND * 10);
        assert!(sockets.next(&mut read_buffer()).is_none());
    }
    reader.join().unwrap().unwrap()
}

#[test]
fn a_backlog_goes_out_whole_and_in_order_after_a_close_with_and_without_a_batch() {
    for has_batch in [true, false] {
        let (mut sockets, socket, server) = connected();
        sockets.batch.take_if(|_| !has_batch);
        let mut sent = Vec::new();
        while sockets.slot(socket.0).unwrap().backlog.len() < 50_000 {
            let number = sent.len() / 7_000;
            let block = [number as u8; 7_000];
            match number % 5 {
                0 => sockets.send(socket, &block),
                _ => sockets.send_soon(socket, &block),
            }
            sent.extend(block);
        }
        sockets.close(socket);
        assert!(all_that_arrives(sockets, server) == sent);
    }
}

#[test]
fn a_flush_sends_for_more_sockets_than_a_batch_holds_and_a_close_loses_nothing() {
    let (mut sockets, pairs) = many_connected();
    for (socket, _) in &pairs {
        sockets.send_soon(*socket, &[socket.0 as u8]);
    }
    sockets.close(pairs[68].0);
    sockets.send_soon(pairs[69].0, b"!");
    sockets.flush();
    for (socket, server) in &pairs {
        assert_eq!(first_byte(server), socket.0 as u8);
    }
    assert_eq!(first_byte(&pairs[69].1), b'!');
}

fn first_byte(mut server: &std::net::TcpStream) -> u8 {
    let mut byte = [0];
    server.set_read_timeout(Some(LINGER * 10)).unwrap();
    server.read_exact(&mut byte).unwrap();
    byte[0]
}

#[test]
fn a_stamp_from_before_a_poll_that_found_nothing_is_not_believed() {
    let (mut sockets, socket, mut server) = connected();
    std::thread::sleep(MILLISECOND * 100);
    sockets.wait(Moment::START);
    let quiet_at = sockets.clocks.0;
    server.write_all(b"a").unwrap();
    next(&mut sockets);
    for age in [MILLISECOND * 80, Duration::from_secs(3600)] {
        let stamp = Some(sockets.clocks.1 - (sockets.clocks.0 - quiet_at) - age);
        let reading = Reading {
            length: 1,
            stamp,
            drops: None,
            drained: true,
        };
        assert!(sockets.received_event(socket.0, &reading).unwrap().arrived >= quiet_at);
    }
}

#[test]
fn an_allowance_bounds_what_is_read() {
    let (mut sockets, socket, mut server) = connected();
    sockets.allow(socket, 2);
    server.write_all(b"abcde").unwrap();
    assert_eq!(next(&mut sockets).1, b"ab");
    sockets.wait(Moment::START);
    assert!(sockets.next(&mut read_buffer()).is_none());
    sockets.allow(socket, 9);
    assert_eq!(next(&mut sockets).1, b"cde");
}

#[cfg(target_os = "linux")]
#[test]
fn datagrams_keep_their_order_and_their_time_of_arrival_and_drops_are_told() {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    let (mut sockets, socket) = open(server.local_addr().unwrap(), Carrier::Datagrams);
    next(&mut sockets);
    sockets.send(socket, b"hello");
    server
        .connect(server.recv_from(&mut [0; 9]).unwrap().1)
        .unwrap();
    // The kernel switches its stamps on a moment after the first socket asks for them.
    std::thread::sleep(MILLISECOND * 200);
    (0..20_000u32).for_each(|number| drop(server.send(&number.to_le_bytes().repeat(256))));
    let (sent_by, mut received) = (sockets.now(), 0u32);
    std::thread::sleep(MILLISECOND * 200);
    let dropped = loop {
        let (event, bytes) = next(&mut sockets);
        match event.kind {
            EventKind::Overflowed(count) => break count,
            _ if bytes == b"late" => continue,
            _ => assert_eq!(bytes[..4], received.to_le_bytes()),
        }
        assert!(event.arrived < sent_by + MILLISECOND * 150);
        received += 1;
        // A drop is told with the next datagram that gets in.
        if received == 50 {
            server.send(b"late").unwrap();
        }
    };
    assert_eq!(received + dropped, 20_000);
}

#[cfg(target_os = "linux")]
#[test]
fn the_portable_reads_give_the_same_bytes() {
    let (mut sockets, socket, mut server) = connected();
    server.write_all(b"abc").unwrap();
    sockets.wait(sockets.now() + Duration::from_secs(30));
    let Some(Endpoint::Stream(stream)) = &sockets.slot(socket.0).unwrap().endpoint else {
        panic!()
    };
    let (mut receiver, mut buffer) = (receive_portable::Receiver::default(), [0; 9]);
    let reading = receiver.read(stream, &mut buffer).unwrap();
    assert_eq!(
        (&buffer[..reading.length], reading.drained),
        (&b"abc"[..], false)
    );
    let again = receiver.read(stream, &mut buffer).err().unwrap();
    assert_eq!(again.kind(), ErrorKind::WouldBlock);
}

fn many_connected() -> (Sockets, Vec<(Socket, std::net::TcpStream)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut sockets = Sockets::new(Instant::now()).unwrap();
    let mut connect = |_| {
        let socket = sockets.open(route(listener.local_addr().unwrap(), Carrier::Stream));
        next(&mut sockets);
        (socket, listener.accept().unwrap().0)
    };
    let pairs: Vec<_> = (0..70).map(&mut connect).collect();
    (sockets, pairs)
}

#[test]
fn reads_of_many_sockets_keep_each_streams_bytes_apart_and_whole_and_dated() {
    let (mut sockets, mut pairs) = many_connected();
    let content = |socket: Socket| vec![socket.0 as u8; 1 + socket.0 as usize * 600];
    // The kernel switches its stamps on a moment after the first socket asks for them.
    std::thread::sleep(MILLISECOND * 200);
    for (socket, server) in &mut pairs {
        server.write_all(&content(*socket)).unwrap();
    }
    let sent_by = sockets.now();
    std::thread::sleep(MILLISECOND * 200);
    let mut received = vec![Vec::new(); pairs.len()];
    let (first, bytes) = next(&mut sockets);
    received[first.socket.0 as usize] = bytes;
    let (gone, _) = pairs.remove(first.socket.0 as usize + 1);
    sockets.close(gone);
    while pairs
        .iter()
        .any(|&(it, _)| received[it.0 as usize].len() < content(it).len())
    {
        let (event, bytes) = next(&mut sockets);
        assert!(event.socket != gone);
        let is_first = received[event.socket.0 as usize].is_empty();
        assert!(!(receive::STAMPS && is_first) || event.arrived < sent_by + MILLISECOND * 150);
        received[event.socket.0 as usize].extend(bytes);
    }
    assert!(
        pairs
            .iter()
            .all(|&(it, _)| received[it.0 as usize] == content(it))
    );
}

#[test]
fn datagrams_read_in_a_batch_all_come_and_in_order() {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut sockets = Sockets::new(Instant::now()).unwrap();
    let counts: Vec<u8> = (0..40).map(|number| 1 + number % 5).collect();
    let senders = counts.iter().map(|_| {
        let socket = sockets.open(route(server.local_addr().unwrap(), Carrier::Datagrams));
        next(&mut sockets);
        sockets.send(socket, b"hello");
        server.recv_from(&mut [0; 9]).unwrap().1
    });
    for (sender, &count) in Vec::from_iter(senders).into_iter().zip(&counts) {
        (0..count).for_each(|number| _ = server.send_to(&[number], sender).unwrap());
    }
    let mut received = vec![0; counts.len()];
    while received != counts {
        let (event, bytes) = next(&mut sockets);
        let count = &mut received[event.socket.0 as usize];
        assert_eq!(bytes, [*count]);
        *count += 1;
    }
}
