//! Systems without io_uring have no batch, and make one system call for each send or read.

use std::io;

use super::Reading;
use super::open::Endpoint;
use crate::net::ReadBuffer;

pub enum Batch {}

impl Batch {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn add(&mut self, _: u32, _: &Endpoint, _: &[u8]) -> bool {
        match *self {}
    }

    pub fn is_empty(&self) -> bool {
        match *self {}
    }

    pub fn submit(&mut self, _: impl FnMut(u32, &[u8], Option<io::Result<usize>>)) {}

    pub fn read<'a>(&mut self, _: impl Iterator<Item = (u32, &'a Endpoint)>) {}

    pub fn holds_read_of(&self, _: u32) -> bool {
        match *self {}
    }

    pub fn holds_reads(&self) -> bool {
        match *self {}
    }

    pub fn take_read(&mut self, _: u32, _: &mut ReadBuffer) -> Option<io::Result<Reading>> {
        match *self {}
    }

    pub fn forget(&mut self, _: u32) {}
}
