//! TCP as a transport: a stream, which the framing cuts into messages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tls::TlsConfig;
use super::{Delivery, Inbox, Io, Properties, Transport, TransportConfig};
use crate::model::{Address, Counter, Failure, Moment};

use crate::profile::{Node, Problem};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Settings {
    /// Connects over TLS. The certificate is verified, against `authority` too.
    #[serde(default)]
    pub tls: bool,
}

impl Settings {
    pub fn config(&self, node: &Node) -> Result<Box<dyn TransportConfig>, Problem> {
        Ok(if self.tls {
            Box::new(TlsConfig::read(node, None)?)
        } else {
            Box::new(Tcp)
        })
    }
}

/// It keeps nothing, so it is its own settings.
pub struct Tcp;

impl TransportConfig for Tcp {
    fn properties(&self) -> Properties {
        Properties::STREAM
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
