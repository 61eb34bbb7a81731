//! TLS over TCP. The handshake's arithmetic runs off the worker, so a join storm makes no tick late.

use std::io::{BufRead, Write};
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

use super::{Delivery, Inbox, Io, Properties, Transport, TransportConfig};
use crate::model::{Address, Computed, Counter, Failure, Moment, Output, job};
use crate::profile::{Node, Problem, read_authority, tls_client};

pub struct TlsConfig(Arc<ClientConfig>);

impl TlsConfig {
    /// `node` is the protocol's table.
    pub fn read(node: &Node, alpn: Option<&str>) -> Result<Self, Problem> {
        let written = node
            .get("authority")
            .map(Node::read::<String>)
            .transpose()?;
        let authority = read_authority(node, written.as_deref())?;
        let of_system = rustls_native_certs::load_native_certs().certs;
        let mut config = tls_client(of_system, authority.as_deref());
        config.alpn_protocols.extend(alpn.map(Vec::from));
        Ok(Self(Arc::new(config)))
    }
}

impl TransportConfig for TlsConfig {
    fn properties(&self) -> Properties {
        Properties::STREAM
    }

    fn open(&self, address: &Address, io: &mut Io<'_>) -> Result<Box<dyn Transport>, Failure> {
        let name = ServerName::try_from(address.host.clone()).map_err(|_| {
            Failure::new(
                "bad_address",
                format!("{} is no name for TLS", address.host),
            )
        })?;
        let config = Arc::clone(&self.0);
        compute(io, move || {
            Ok((
                ClientConnection::new(config, name).map_err(failed)?,
                Vec::new(),
            ))
        });
        Ok(Box::new(Tls {
            connection: None,
            waiting: Inbox::new(true),
        }))
    }
}

/// The connection, and what it has decrypted meanwhile.
type Outcome = Result<(ClientConnection, Vec<u8>), Failure>;

fn compute(io: &mut Io<'_>, work: impl FnOnce() -> Outcome + Send + 'static) {
    io.outbox.push(Output::Compute(job(work)));
}

fn broken(error: impl std::fmt::Display) -> Failure {
    Failure::new("tls", format!("TLS failed: {error}"))
}

fn failed(error: rustls::Error) -> Failure {
    let failure = broken(&error);
    match error {
        rustls::Error::InvalidCertificate(_) => failure
            .with_hint("Connect by the name in the certificate. For a private one, give its authority as <table>.authority.")
            .without_retry(),
        _ => failure.with_hint("Check that this port speaks TLS."),
    }
}

/// Hands what `bytes` hold to `read`.
fn decrypt(
    connection: &mut ClientConnection,
    mut bytes: &[u8],
    mut read: impl FnMut(&[u8]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    // It reads nothing more once the server has said that it closes.
    while !bytes.is_empty() && connection.read_tls(&mut bytes).map_err(broken)? > 0 {
        connection.process_new_packets().map_err(failed)?;
        let mut reader = connection.reader();
        while let Ok(piece @ [_, ..]) = reader.fill_buf() {
            let length = piece.len();
            read(piece)?;
            reader.consume(length);
        }
    }
    Ok(())
}

struct Tls {
    /// `None` while a job has it.
    connection: Option<ClientConnection>,
    /// What came during the handshake, and has not been given to a job yet.
    waiting: Inbox,
}

impl Tls {
    fn continue_handshake(&mut self, io: &mut Io<'_>) {
        if let Some(bytes) = self.waiting.front().map(<[u8]>::to_vec)
            && let Some(mut connection) = self.connection.take()
        {
            self.waiting.discard(bytes.len());
            compute(io, move || {
                let mut plain = Vec::new();
                decrypt(&mut connection, &bytes, |piece| {
                    plain.extend_from_slice(piece);
                    Ok(())
                })?;
                Ok((connection, plain))
            });
        }
    }
}

impl Transport for Tls {
    fn input(
        &mut self,
        bytes: &mut [u8],
        _: Moment,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        io.outbox.count(Counter::PACKETS_RECEIVED, 1);
        if let Some(connection) = self.connection.as_mut().filter(|it| !it.is_handshaking()) {
            return decrypt(connection, bytes, |piece| inbox.push(piece));
        }
        self.waiting.push(bytes)?;
        self.continue_handshake(io);
        Ok(())
    }

    fn computed(
        &mut self,
        result: Computed,
        inbox: &mut Inbox,
        io: &mut Io<'_>,
    ) -> Result<(), Failure> {
        let (connection, plain) = (*result.downcast::<Outcome>().expect("it is the job's"))?;
        let connection = self.connection.insert(connection);
        inbox.push(&plain)?;
        if connection.is_handshaking() {
            self.flush(io)?;
            self.continue_handshake(io);
            return Ok(());
        }
        // The transport's own limit bounds a message.
        connection.set_buffer_limit(None);
        let waiting = std::mem::take(&mut self.waiting);
        decrypt(connection, waiting.front().unwrap_or_default(), |piece| {
            inbox.push(piece)
        })
    }

    fn send(&mut self, message: &[u8], delivery: Delivery, io: &mut Io<'_>) -> Result<(), Failure> {
        let connection = self.connection.as_mut().expect("it is open");
        let written = connection.writer().write_all(message);
        io.count_sent(delivery);
        written.map_err(broken)
    }

    fn is_open(&self) -> bool {
        self.connection
            .as_ref()
            .is_some_and(|it| !it.is_handshaking())
    }

    fn flush(&mut self, io: &mut Io<'_>) -> Result<(), Failure> {
        while let Some(connection) = self.connection.as_mut().filter(|it| it.wants_write()) {
            io.outbox
                .write(io.link, |wire| _ = connection.write_tls(wire));
        }
        Ok(())
    }

    fn close(&mut self, io: &mut Io<'_>) {
        self.connection
            .iter_mut()
            .for_each(|it| it.send_close_notify());
        let _ = self.flush(io);
    }
}
