//! `check` names what it meets when that is no Minecraft Java server.

use std::net::{SocketAddr, UdpSocket};

use socket2::{Domain, Socket, Type};

use crate::support::Folder;

#[test]
fn a_bedrock_server_is_named() {
    // A TCP socket that does not listen keeps the port ours, and refuses connections.
    let (_held, socket, address) = std::iter::repeat_with(|| {
        let held = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
        held.bind(&any_port.into()).unwrap();
        let address = held.local_addr().unwrap().as_socket().unwrap();
        UdpSocket::bind(address).map(|socket| (held, socket, address))
    })
    .find_map(Result::ok)
    .unwrap();
    std::thread::spawn(move || {
        let mut ping = [0; 64];
        let (length, client) = socket.recv_from(&mut ping).unwrap();
        assert_eq!((ping[0], length), (1, 33));
        // RakNet's unconnected pong: the ping's time, the server's id, the ping's magic, a name.
        let pong = [&[0x1c], &ping[1..9], &[7; 8], &ping[9..25], b"\0\x04MCPE"].concat();
        socket.send_to(&pong, client).unwrap();
    });
    let finished = Folder::new().execute(&format!("check steady --target {address}"));
    finished.exits(3).says("Bedrock is out of scope");
}
