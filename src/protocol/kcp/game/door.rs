//! What a bot needs to reach a game server and to trust it: address, `conv` and public key.

use std::sync::atomic::{AtomicU32, Ordering};

use snow::params::NoiseParams;

use crate::model::{Address, Failure};
use crate::profile::{Node, Problem, check_range};
use crate::protocol::kcp::messages::{Text, Value, Values, Variables, decode_key};
use crate::protocol::kcp::settings::{Settings, WrappingName};
use crate::protocol::kcp::wire::channel::{self, Key};

/// Odd, so that stepping by it meets every `conv` once before any comes again.
const CONV_STRIDE: u32 = 0x9e37_79b9;

enum Conv {
    /// The variable `conv`, for a bot that has one.
    Usual,
    Random,
    Given(Text),
}

pub struct Protection {
    pub params: NoiseParams,
    pub command: u32,
    pub kind: u32,
    server_key: Text,
}

pub struct Door {
    conv: Conv,
    /// It starts anew with each run, since a server may still hold the last run's sessions.
    next_conv: AtomicU32,
    pub protection: Option<Protection>,
}

fn conv(value: &Value) -> Option<u32> {
    // Java and C# servers write the upper half as negative numbers.
    let fits = |whole: &i128| (i128::from(i32::MIN)..=u32::MAX.into()).contains(whole);
    value.whole().filter(fits).map(|whole| whole as u32)
}

impl Door {
    pub fn read(
        settings: &Settings,
        node: &Node,
        variables: &Variables,
        most_command: u32,
    ) -> Result<Self, Problem> {
        let written = node.at("conv");
        let conv = match settings.conv.as_deref() {
            None if settings.wrapping == WrappingName::Kcp2k => {
                Conv::Given(Text::literal(Value::Whole(0)))
            }
            None => Conv::Usual,
            Some(text) if text.eq_ignore_ascii_case("random") => Conv::Random,
            Some(_) => match Text::read(&written, variables)? {
                text if text.constant().is_some_and(|value| conv(&value).is_none()) => {
                    return Err(written.problem(
                        "must be `random`, a 32-bit number, or a template such as \"{conv}\"",
                    ));
                }
                text => Conv::Given(text),
            },
        };
        Ok(Self {
            conv,
            next_conv: rand::random::<u32>().into(),
            protection: Protection::read(settings, node, variables, most_command)?,
        })
    }

    pub fn conv(&self, values: &Values) -> Result<u32, Failure> {
        let given = match &self.conv {
            Conv::Usual => values.named("conv"),
            Conv::Random => None,
            Conv::Given(text) => Some(text.evaluate(values)?.into_owned()),
        };
        let Some(given) = given else {
            return Ok(self
                .next_conv
                .fetch_add(CONV_STRIDE, Ordering::Relaxed)
                .max(1));
        };
        conv(&given).ok_or_else(|| {
            Failure::new("bad_value", "the conv is no 32-bit number")
                .with_hint("Check kcp.conv, and what is captured as `conv`.")
        })
    }
}

/// The variables `host` and `port` where the bot has them, and otherwise the target's.
pub fn address(values: &Values, target: &Address) -> Result<Address, Failure> {
    let port = values.named("port").map(|port| {
        port.whole()
            .and_then(|port| port.try_into().ok())
            .filter(|&port| port != 0)
    });
    let port = port
        .unwrap_or(Some(target.port))
        .ok_or_else(|| bad_address("`port` is not 1 to 65535".to_owned()))?;
    match values.named("host") {
        Some(host) => Address::parse(&host.to_string(), port)
            .map_err(|cause| bad_address(values.redact(cause))),
        None => Ok(Address::new(&target.host, port)),
    }
}

pub fn bad_address(cause: String) -> Failure {
    Failure::new("bad_address", cause).with_hint("Check what is captured for the server's address.")
}

impl Protection {
    fn read(
        settings: &Settings,
        node: &Node,
        variables: &Variables,
        most_command: u32,
    ) -> Result<Option<Self>, Problem> {
        let name = match settings.channel.to_lowercase().as_str() {
            "none" => return Ok(None),
            "noise" => channel::DEFAULT_PROTOCOL,
            _ => &settings.channel,
        };
        let params = channel::protocol(name).map_err(|cause| node.at("channel").problem(cause))?;
        check_range(
            node,
            "exchange_command",
            settings.exchange_command,
            0..=most_command,
        )?;
        let written = node.at("server_key");
        let server_key = match settings.server_key {
            Some(_) => Text::read(&written, variables)?,
            None => Text::parse("{server_key}", variables).map_err(|_| {
                written.problem("Noise needs the server's public key; give it here, capture it as `server_key`, or set kcp.channel = \"none\"")
            })?,
        };
        if server_key
            .constant()
            .is_some_and(|key| decode_key(&key).is_none())
        {
            return Err(written.problem("must be 32 bytes, as hex or Base64"));
        }
        let (command, kind) = (settings.exchange_command, settings.header.request_kind);
        Ok(Some(Self {
            params,
            command,
            kind,
            server_key,
        }))
    }

    pub fn server_key(&self, values: &Values) -> Result<Key, Failure> {
        decode_key(&*self.server_key.evaluate(values)?).ok_or_else(|| {
            Failure::new(
                "bad_value",
                "the server's public key is not 32 bytes of hex or Base64",
            )
            .with_hint("Check what is captured as `server_key`.")
        })
    }
}
