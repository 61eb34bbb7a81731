//! TCP as a transport: a stream, which the framing cuts into messages.

use super::{Delivery, Inbox, Io, Properties, Reliability, Transport, TransportConfig};
use crate::model::{Address, Carrier, Counter, Failure, Moment};

/// It keeps nothing, so it is its own settings.
pub struct Tcp;

impl TransportConfig for Tcp {
    fn properties(&self) -> Properties {
        Properties {
            carrier: Carrier::Stream,
            is_stream: true,
            has_opening: true,
            reliability: Reliability::Always,
        }
    }

    fn open(&self, _: &Address, _: &mut Io<'_>) -> Result<Box<dyn Transport>, Failure> {
        Ok(Box::new(Self))
    }
}

impl Transport for Tcp {
    fn input(
        &mut self,
        bytes: &mut [u8],
        _: Moment,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        io.outbox.count(Counter::PACKETS_RECEIVED, 1);
        inbox.push(bytes)
    }

    fn send(&mut self, message: &[u8], delivery: Delivery, io: &mut Io<'_>) -> Result<(), Failure> {
        io.outbox
            .write(io.link, |wire| wire.extend_from_slice(message));
        io.count_sent(delivery);
        Ok(())
    }
}
