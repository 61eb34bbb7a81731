//! The keys of the KCP transport.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arq::{Mode, Tuning};
use super::wrapping::{Aes, Wrapping};
use crate::model::{Catalog, Counter, Failure, Metric};
use crate::profile::{Node, Problem, Secret, Time, check_range};
use crate::protocol::described::template::{Text, Value, Values, Variables};

/// Odd, so that stepping by it meets every `conv` once before any comes again.
const CONV_STRIDE: u32 = 0x9e37_79b9;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum WrappingName {
    Plain,
    KcpGo,
    Kcp2k,
}

/// Give the values that the game's own client uses. Those left out follow from `mode`.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "KcpArq")]
struct ArqSettings {
    /// `fast` is `ikcp_nodelay(1, 10, 2, 1)`; `normal` is `ikcp_nodelay(0, 100, 0, 0)`.
    mode: Mode,
    /// 0 doubles a timeout that ran out; 1 and 2 back off more gently, from a lower least timeout.
    #[schemars(with = "Option<serde_json::Value>")]
    nodelay: Option<String>,
    /// Milliseconds between the flushes that acknowledge and resend.
    interval: Option<u32>,
    /// Resends a segment once this many later ones were acknowledged; 0 never does.
    resend: Option<u8>,
    /// 1 turns congestion control off.
    #[schemars(with = "Option<serde_json::Value>")]
    nc: Option<String>,
    /// The most segments in flight; 32 unless set (kcp2k: 4096).
    send_window: Option<u16>,
    /// The most segments held for the bot; 128 unless set (kcp-go: 32; kcp2k: 4096).
    receive_window: Option<u16>,
    /// The largest datagram in bytes, wrapping included; 1400 unless set (kcp2k: 1200).
    mtu: Option<u16>,
    /// Treats KCP as a stream of bytes, which the header's `length` cuts into messages.
    stream: bool,
    /// The link is dead once a segment has been sent this often; 20 unless set (kcp-go: never; kcp2k: 40).
    dead_link: Option<u16>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// What goes around KCP in each datagram.
    wrapping: WrappingName,
    /// kcp-go's AES key of 16, 24 or 32 bytes: `hex:…`, `base64:…`, plain text, or `env:NAME`.
    aes_key: Option<Secret>,
    /// `random`, a number or a template. Unless set: `{conv}` if the bot has one, else random (kcp2k: 0).
    conv: Option<String>,
    /// KCP's own settings.
    arq: ArqSettings,
    /// A bot gives up on a server that has acknowledged nothing for this long.
    silence_timeout: Time,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            wrapping: WrappingName::Plain,
            aes_key: None,
            conv: None,
            arq: ArqSettings::default(),
            silence_timeout: Time::seconds(10),
        }
    }
}

/// C has these as numbers, and most ports as switches.
fn level(table: &Node, key: &str, written: Option<&str>, most: u8) -> Result<Option<u8>, Problem> {
    let read = |text: &str| {
        let value = Value::from(text);
        let level = value
            .flag()
            .map(u8::from)
            .or_else(|| value.whole()?.try_into().ok());
        level.filter(|&level| level <= most).ok_or_else(|| {
            table
                .at(key)
                .problem(format!("must be 0 to {most}, true or false"))
        })
    };
    written.map(read).transpose()
}

impl ArqSettings {
    fn tuning(&self, node: &Node, wrapping: &Wrapping) -> Result<Tuning, Problem> {
        let usual = Tuning::from(self.mode);
        let usual = match wrapping {
            Wrapping::Plain => usual,
            // Its sessions never look at whether the link is dead.
            Wrapping::KcpGo(_) => Tuning {
                receive_window: 32,
                dead_link: u16::MAX,
                resends_as_kcp_go: true,
                ..usual
            },
            // As Mirror sets it.
            Wrapping::Kcp2k => Tuning {
                mtu: 1200,
                send_window: 4096,
                receive_window: 4096,
                dead_link: 40,
                ..usual
            },
        };
        let mtu = self.mtu.unwrap_or(usual.mtu as u16);
        check_range(node, "mtu", mtu, 100..=65_000)?;
        let no_congestion = level(node, "nc", self.nc.as_deref(), 1)?;
        let tuning = Tuning {
            nodelay: level(node, "nodelay", self.nodelay.as_deref(), 2)?.unwrap_or(usual.nodelay),
            interval_ms: self.interval.unwrap_or(usual.interval_ms),
            resend: self.resend.unwrap_or(usual.resend),
            congestion_control: no_congestion.map_or(usual.congestion_control, |off| off == 0),
            send_window: self.send_window.unwrap_or(usual.send_window),
            receive_window: self.receive_window.unwrap_or(usual.receive_window),
            mtu: usize::from(mtu) - wrapping.overhead_bytes(),
            stream: self.stream,
            dead_link: self.dead_link.unwrap_or(usual.dead_link),
            resends_as_kcp_go: usual.resends_as_kcp_go,
        };
        check_range(node, "interval", tuning.interval_ms, 1..=5000)?;
        check_range(node, "send_window", tuning.send_window, 1..=32_768)?;
        check_range(node, "receive_window", tuning.receive_window, 1..=32_768)?;
        check_range(node, "dead_link", self.dead_link.unwrap_or(2), 2..=10_000)?;
        Ok(tuning)
    }
}

impl Settings {
    fn wrapping(&self, node: &Node) -> Result<Wrapping, Problem> {
        let problem = |cause| node.at("aes_key").problem(cause);
        match (self.wrapping, &self.aes_key) {
            (WrappingName::Plain, None) => Ok(Wrapping::Plain),
            (WrappingName::Kcp2k, None) => Ok(Wrapping::Kcp2k),
            (WrappingName::KcpGo, None) => Ok(Wrapping::KcpGo(None)),
            (WrappingName::KcpGo, Some(key)) => {
                let aes = Value::from(key.reveal())
                    .bytes()
                    .and_then(|key| Aes::new(&key));
                let rule = "must be the 16, 24 or 32 bytes that NewAESBlockCrypt is given, as hex:…, base64:… or plain text";
                aes.map(|aes| Wrapping::KcpGo(Some(aes)))
                    .ok_or_else(|| problem(rule))
            }
            (_, Some(_)) => Err(problem("is only for wrapping = \"kcp-go\"")),
        }
    }

    fn conv(&self, node: &Node, variables: &Variables) -> Result<Option<Text>, Problem> {
        match self.conv.as_deref() {
            None if self.wrapping == WrappingName::Kcp2k => {
                Ok(Some(Text::Constant(Value::Whole(0))))
            }
            None => Ok(Text::parse("{conv}", variables).ok()),
            Some(text) if text.eq_ignore_ascii_case("random") => Ok(None),
            Some(_) => match Text::read(node, variables)? {
                Text::Constant(value) if conv(&value).is_none() => Err(node.problem(
                    "must be `random`, a 32-bit number, or a template such as \"{conv}\"",
                )),
                text => Ok(Some(text)),
            },
        }
    }

    /// `has_lengths` says whether the framing can find its messages in a stream.
    pub fn config(
        &self,
        node: &Node,
        has_lengths: bool,
        variables: &Variables,
        catalog: &mut Catalog,
    ) -> Result<Arc<Config>, Problem> {
        let wrapping = self.wrapping(node)?;
        let tuning = self.arq.tuning(&node.at("arq"), &wrapping)?;
        if tuning.stream && (self.wrapping == WrappingName::Kcp2k || !has_lengths) {
            let rule = "needs a `length` in <table>.header.fields, and cannot go with kcp2k";
            return Err(node.at("arq.stream").problem(rule));
        }
        let times = Time::millis(100)..=Time::seconds(3600);
        check_range(node, "silence_timeout", self.silence_timeout, times)?;
        Ok(Arc::new(Config {
            // kcp-go cuts a long write into messages of one segment each, in any mode.
            is_stream: tuning.stream || (self.wrapping == WrappingName::KcpGo && has_lengths),
            tuning,
            wrapping,
            conv: self.conv(&node.at("conv"), variables)?,
            next_conv: rand::random::<u32>().into(),
            is_conv_optional: self.conv.is_none(),
            silence_timeout: self.silence_timeout.0,
            retransmissions: catalog.counter("retransmissions"),
            duplicates: catalog.counter("duplicates"),
            moves_held: catalog.counter("moves_held"),
            smoothed_rtt: catalog.metric("smoothed_rtt"),
        }))
    }
}

pub struct Config {
    pub(super) tuning: Tuning,
    pub(super) wrapping: Wrapping,
    pub(super) is_stream: bool,
    /// `None` for a random one.
    conv: Option<Text>,
    /// It starts anew with each run, since a server may still hold the last run's sessions.
    next_conv: AtomicU32,
    /// Whether a bot that has no value for `conv` takes a random one.
    is_conv_optional: bool,
    pub(super) silence_timeout: Duration,
    pub(super) retransmissions: Counter,
    pub(super) duplicates: Counter,
    pub(super) moves_held: Counter,
    pub(super) smoothed_rtt: Metric,
}

fn conv(value: &Value) -> Option<u32> {
    // Java and C# servers write the upper half as negative numbers.
    let fits = |whole: &i128| (i128::from(i32::MIN)..=u32::MAX.into()).contains(whole);
    value.whole().filter(fits).map(|whole| whole as u32)
}

impl Config {
    pub(super) fn is_kcp2k(&self) -> bool {
        matches!(self.wrapping, Wrapping::Kcp2k)
    }

    pub(super) fn conv(&self, values: &Values) -> Result<u32, Failure> {
        let given = self.conv.as_ref().map(|text| text.evaluate(values));
        let Some(given) = given.filter(|it| it.is_ok() || !self.is_conv_optional) else {
            return Ok(self
                .next_conv
                .fetch_add(CONV_STRIDE, Ordering::Relaxed)
                .max(1));
        };
        conv(&*given?).ok_or_else(|| {
            Failure::new("bad_value", "the conv is no 32-bit number")
                .with_hint("Check <table>.conv, and what is captured as `conv`.")
        })
    }
}
