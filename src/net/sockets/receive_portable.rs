//! Plain reads, for systems without Linux's receive stamps. An arrival is dated when it is read.
#![cfg_attr(target_os = "linux", allow(dead_code))]

use std::io::{self, Read};

use mio::net::{TcpStream, UdpSocket};

use super::Reading;
use crate::model::Carrier;

pub const STAMPS: bool = false;

pub fn prepare(_: &socket2::Socket, _: Carrier) {}

#[derive(Default)]
pub struct Receiver {}

/// Some pollers report a socket again only after a read has found it empty.
fn unstamped(length: usize) -> Reading {
    Reading {
        length,
        stamp: None,
        drops: None,
        drained: false,
    }
}

impl Receiver {
    pub fn read(&mut self, mut stream: &TcpStream, buffer: &mut [u8]) -> io::Result<Reading> {
        stream.read(buffer).map(unstamped)
    }

    pub fn receive(
        &mut self,
        socket: &UdpSocket,
        _: u32,
        buffer: &mut [u8],
    ) -> io::Result<Reading> {
        socket.recv(buffer).map(unstamped)
    }

    pub fn holds_more(&self) -> bool {
        false
    }

    pub fn forget(&mut self, _: u32) {}
}
