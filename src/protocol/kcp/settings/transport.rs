//! The keys for everything below the payload, and the `Stack` that they make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::profile::{Node, Problem, Time, check_range};
use crate::protocol::kcp::messages::Value;
use crate::protocol::kcp::wire::arq::{Mode, Tuning};
use crate::protocol::kcp::wire::header::{self, ByteOrder, Coverage, Layout, Role};
use crate::protocol::kcp::wire::{Aes, Stack, Wrapping};

/// kcp2k reads no more than this of a datagram, unless its server is set to.
const KCP2K_MTU: u16 = 1200;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WrappingName {
    Plain,
    KcpGo,
    Kcp2k,
}

/// Give the values that the game's own client uses. Those left out follow from `mode`.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "KcpArq")]
pub struct ArqSettings {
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
    /// The most segments in flight; 32 unless set.
    send_window: Option<u16>,
    /// The most segments held for the bot; 128 unless set.
    receive_window: Option<u16>,
    /// The largest datagram in bytes, wrapping included; 1400 unless set (kcp2k: 1200).
    mtu: Option<u16>,
    /// Treats KCP as a stream of bytes, which the header's `length` cuts into messages.
    stream: bool,
    /// The link is dead once a segment has been sent this often; 20 unless set.
    dead_link: Option<u16>,
}

/// The layout of the game's header.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "KcpHeader")]
pub struct HeaderSettings {
    /// `NAME:BYTES` in order, of `length`, `kind`, `sequence`, `rpc`, `command`, `crc32`, `zero`
    /// or a fixed number such as `0xCAFE`.
    fields: Vec<String>,
    /// The byte order of every field.
    byte_order: ByteOrder,
    /// What `length` counts: the whole message, all that follows the field, or the payload.
    length_covers: Coverage,
    /// What `crc32` covers, in the same terms. It takes itself as zero.
    checksum_covers: Coverage,
    /// Whether Noise takes the header as the associated data of each payload.
    authenticated: bool,
    /// The `kind` of a message that has no reply.
    pub notice_kind: u32,
    /// The `kind` of a request.
    pub request_kind: u32,
    /// The `kind` of a reply.
    pub reply_kind: u32,
}

impl Default for HeaderSettings {
    fn default() -> Self {
        let layout = Layout::default();
        Self {
            fields: header::DEFAULT_FIELDS.map(str::to_owned).to_vec(),
            byte_order: layout.order,
            length_covers: layout.length_covers,
            checksum_covers: layout.checksum_covers,
            authenticated: layout.is_authenticated,
            notice_kind: header::NOTICE,
            request_kind: header::REQUEST,
            reply_kind: header::REPLY,
        }
    }
}

impl HeaderSettings {
    fn layout(&self, node: &Node) -> Result<Layout, Problem> {
        let mut layout =
            Layout::parse(&self.fields).map_err(|cause| node.at("fields").problem(cause))?;
        layout.order = self.byte_order;
        layout.length_covers = self.length_covers;
        layout.checksum_covers = self.checksum_covers;
        layout.is_authenticated = self.authenticated;
        let kinds = [
            ("notice_kind", self.notice_kind),
            ("request_kind", self.request_kind),
            ("reply_kind", self.reply_kind),
        ];
        for (key, kind) in kinds
            .into_iter()
            .filter(|_| layout.place(Role::Kind).is_some())
        {
            check_range(node, key, kind, 0..=layout.most(Role::Kind))?;
        }
        Ok(layout)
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
        let mtu = self.mtu.unwrap_or(match wrapping {
            Wrapping::Kcp2k => KCP2K_MTU,
            _ => usual.mtu as u16,
        });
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
        };
        check_range(node, "interval", tuning.interval_ms, 1..=5000)?;
        check_range(node, "send_window", tuning.send_window, 1..=32_768)?;
        check_range(node, "receive_window", tuning.receive_window, 1..=32_768)?;
        check_range(node, "dead_link", tuning.dead_link, 2..=10_000)?;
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

    pub fn stack(&self, node: &Node) -> Result<Stack, Problem> {
        let wrapping = self.wrapping(node)?;
        let stack = Stack {
            tuning: self.arq.tuning(&node.at("arq"), &wrapping)?,
            layout: self.header.layout(&node.at("header"))?,
            wrapping,
        };
        if stack.tuning.stream && (stack.is_kcp2k() || stack.layout.place(Role::Length).is_none()) {
            let rule = "needs a `length` in kcp.header.fields, and cannot go with kcp2k";
            return Err(node.at("arq.stream").problem(rule));
        }
        let times = Time::millis(100)..=Time::seconds(3600);
        check_range(node, "silence_timeout", self.silence_timeout, times.clone())?;
        check_range(node, "heartbeat_interval", self.heartbeat_interval, times)?;
        Ok(stack)
    }
}
