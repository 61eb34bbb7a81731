//! Systems without io_uring have no batch, and make one system call for each send.

use std::io;

use super::open::Endpoint;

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
}
