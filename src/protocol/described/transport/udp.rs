//! Plain UDP as a transport: each message is one datagram, and may be lost.

use super::{Delivery, Inbox, Io, Properties, Reliability, Transport, TransportConfig};
use crate::model::{Address, Carrier, Counter, Failure, Moment};

const MOST_DATAGRAM_BYTES: usize = 65_507;

/// It keeps nothing, so it is its own settings.
pub struct Udp;

impl TransportConfig for Udp {
    fn properties(&self) -> Properties {
        Properties {
            carrier: Carrier::Datagrams,
            is_stream: false,
            has_opening: false,
            reliability: Reliability::Never,
        }
    }

    fn open(&self, _: &Address, _: &mut Io<'_>) -> Result<Box<dyn Transport>, Failure> {
        Ok(Box::new(Self))
    }
}

impl Transport for Udp {
    fn input(
        &mut self,
        datagram: &mut [u8],
        _: Moment,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        io.outbox.count(Counter::PACKETS_RECEIVED, 1);
        inbox.push(datagram)
    }

    fn send(&mut self, message: &[u8], delivery: Delivery, io: &mut Io<'_>) -> Result<(), Failure> {
        if message.len() > MOST_DATAGRAM_BYTES {
            let cause = format!(
                "a message of {} bytes does not fit one datagram",
                message.len()
            );
            return Err(Failure::new("message_too_long", cause).without_retry());
        }
        io.outbox
            .datagram(io.link, |wire| wire.extend_from_slice(message));
        io.count_sent(delivery);
        Ok(())
    }
}
