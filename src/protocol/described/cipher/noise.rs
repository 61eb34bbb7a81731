//! A Noise key exchange, and the cipher that comes of it.

use std::sync::Arc;

use snow::params::{DHChoice, NoiseParams};
use snow::{Builder, HandshakeState, TransportState};

use super::{Cipher, Event, Exchange, Next, Step};
use crate::model::{Failure, job};
use crate::protocol::described::template::{Text, Values};

/// With NX the server shows its key, so a wrong one is told apart from a server that is silent.
pub const DEFAULT_PROTOCOL: &str = "Noise_NX_25519_ChaChaPoly_SHA256";
/// The command of the exchange's messages, unless the profile says otherwise.
pub const DEFAULT_COMMAND: u32 = 1;
/// The two-way patterns in which the server proves who it is and needs no key of ours in advance.
const PATTERNS: [&str; 6] = ["NX", "NK", "XX", "XK", "IX", "IK"];
const TAG_BYTES: usize = 16;
/// Two keys and their tags, with room to spare.
const MOST_STEP_BYTES: usize = 256;

pub type Key = [u8; 32];

pub fn protocol(name: &str) -> Result<NoiseParams, String> {
    let params = name.parse::<NoiseParams>().ok().filter(|params| {
        PATTERNS.contains(&params.handshake.pattern.as_str())
            && params.handshake.modifiers.list.is_empty()
            && params.dh == DHChoice::Curve25519
    });
    params.ok_or_else(|| {
        format!(
            "write `noise`, `none`, or a name like {DEFAULT_PROTOCOL} whose pattern is one of {}",
            PATTERNS.join(", ")
        )
    })
}

pub struct Handshake {
    state: HandshakeState,
    /// The key that the other side must prove to have.
    pinned: Option<Key>,
}

/// What follows from one message of the other side.
pub struct Outcome {
    pub answer: Option<Vec<u8>>,
    pub progress: Progress,
}

pub enum Progress {
    Continues(Box<Handshake>),
    Done(Box<Keys>),
}

fn failed(error: snow::Error) -> Failure {
    Failure::new("key_exchange", format!("the key exchange failed: {error}"))
        .with_hint("Check <table>.channel and <table>.server_key against the server's settings.")
}

impl Handshake {
    /// The client's first step.
    pub fn initiate(params: &NoiseParams, server_key: Key) -> Result<Outcome, Failure> {
        let pattern = params.handshake.pattern;
        let mut builder = Builder::new(params.clone());
        let own;
        if pattern.needs_local_static_key(true) {
            own = builder.generate_keypair().map_err(failed)?;
            builder = builder.local_private_key(&own.private).map_err(failed)?;
        }
        if pattern.need_known_remote_pubkey(true) {
            builder = builder.remote_public_key(&server_key).map_err(failed)?;
        }
        let state = builder.build_initiator().map_err(failed)?;
        let pinned = Some(server_key);
        Box::new(Self { state, pinned }).speak()
    }

    /// The server's side, before the client's first message.
    pub fn await_client(params: &NoiseParams, private_key: &[u8]) -> Result<Box<Self>, Failure> {
        let builder = Builder::new(params.clone()).local_private_key(private_key);
        let state = builder.and_then(Builder::build_responder).map_err(failed)?;
        let pinned = None;
        Ok(Box::new(Self { state, pinned }))
    }

    pub fn advance(mut self: Box<Self>, message: &[u8]) -> Result<Outcome, Failure> {
        let mut payload = vec![0; message.len()];
        self.state
            .read_message(message, &mut payload)
            .map_err(failed)?;
        if let Some(pinned) = self.pinned
            && self.state.get_remote_static() != Some(&pinned)
        {
            let cause = "the server's public key is not the one expected";
            let hint =
                "Check <table>.server_key, or the key in the server list. No token was sent.";
            let failure = Failure::new("wrong_server_key", cause).with_hint(hint);
            return Err(failure.without_retry());
        }
        self.speak()
    }

    fn speak(mut self: Box<Self>) -> Result<Outcome, Failure> {
        let mut answer = None;
        if !self.state.is_handshake_finished() {
            let mut message = [0; MOST_STEP_BYTES];
            let length = self
                .state
                .write_message(&[], &mut message)
                .map_err(failed)?;
            answer = Some(message[..length].to_vec());
        }
        let progress = if self.state.is_handshake_finished() {
            let transport = self.state.into_transport_mode().map_err(failed)?;
            Progress::Done(Box::new(Keys(transport)))
        } else {
            Progress::Continues(self)
        };
        Ok(Outcome { answer, progress })
    }
}

/// The client's side.
pub struct Noise {
    params: NoiseParams,
    server_key: Arc<Text>,
    awaiting: Option<Box<Handshake>>,
}

impl Noise {
    pub fn new(params: NoiseParams, server_key: Arc<Text>) -> Self {
        Self {
            params,
            server_key,
            awaiting: None,
        }
    }
}

/// The curve's arithmetic takes as long as a dozen ticks' sends, so it runs elsewhere.
fn compute(work: impl FnOnce() -> Result<Outcome, Failure> + Send + 'static) -> Step {
    Step {
        send: None,
        next: Next::Compute(job(work)),
    }
}

impl Exchange for Noise {
    fn advance(&mut self, event: Event<'_>, values: &Values) -> Result<Step, Failure> {
        match event {
            Event::Start => {
                let key = self.server_key.evaluate(values)?.key().ok_or_else(|| {
                    let cause = "the server's public key is not 32 bytes of hex or Base64";
                    Failure::new("bad_value", cause)
                        .with_hint("Check what is captured as `server_key`.")
                })?;
                let params = self.params.clone();
                Ok(compute(move || Handshake::initiate(&params, key)))
            }
            Event::Resumed => unreachable!("it has no deadline"),
            Event::Message(_, payload) => {
                let handshake = self.awaiting.take().expect("a message was asked for");
                let payload = payload.to_vec();
                Ok(compute(move || handshake.advance(&payload)))
            }
            Event::Computed(outcome) => {
                let outcome = outcome.downcast::<Result<Outcome, Failure>>();
                let Outcome { answer, progress } = (*outcome.expect("it is the job's"))?;
                let next = match progress {
                    Progress::Continues(handshake) => {
                        self.awaiting = Some(handshake);
                        Next::Message
                    }
                    Progress::Done(keys) => Next::Done(Some(keys)),
                };
                Ok(Step { send: answer, next })
            }
        }
    }
}

pub struct Keys(TransportState);

impl Cipher for Keys {
    fn overhead_bytes(&self) -> usize {
        TAG_BYTES
    }

    fn seal(
        &mut self,
        associated: &[u8],
        payload: &[u8],
        sealed: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let start = sealed.len();
        sealed.resize(start + payload.len() + TAG_BYTES, 0);
        let written =
            (self.0).write_message_with_additional_data(associated, payload, &mut sealed[start..]);
        written.map(drop).map_err(|_| {
            let cause = "a message is over Noise's limit of 65,519 bytes";
            Failure::new("message_too_long", cause).without_retry()
        })
    }

    fn open(
        &mut self,
        associated: &[u8],
        sealed: &[u8],
        payload: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let start = payload.len();
        payload.resize(start + sealed.len().saturating_sub(TAG_BYTES), 0);
        let read =
            (self.0).read_message_with_additional_data(associated, sealed, &mut payload[start..]);
        read.map(drop).map_err(|_| {
            Failure::new("bad_ciphertext", "a message does not decrypt")
                .with_hint("Check <table>.header.authenticated: is the header the associated data?")
        })
    }
}
