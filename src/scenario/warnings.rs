//! What is odd about a profile, though it can run.

use super::Scenario;
use crate::profile::Time;
use crate::profile::thresholds::{Figure, Threshold};

impl Scenario {
    /// What the user should know before the run.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.accounts.warnings();
        let of_protocols = self
            .groups
            .iter()
            .flat_map(|group| group.protocol.warnings());
        let of_loss = self.groups.iter().filter(|group| {
            group.settings.network.loss.0 > 0.0 && !group.protocol.uses_datagrams()
        });
        let of_loss = of_loss.map(|_| format!("network.loss does nothing, since {} runs over TCP; use network.jitter for its effect", self.entry.name));
        let of_limits = self
            .thresholds
            .rules
            .iter()
            .filter_map(|rule| self.unreachable_limit(rule));
        for warning in of_protocols.chain(of_loss).chain(of_limits) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings
    }

    /// `action.p99 = 150` is 150 seconds, and so a gate that no slow answer fails.
    fn unreachable_limit(&self, rule: &Threshold) -> Option<String> {
        let Figure::Latency(metric, _) = &rule.figure else {
            return None;
        };
        let timeout = match metric.name() {
            "ping" | "action" | "relay" | "tick" => self
                .groups
                .iter()
                .map(|group| group.settings.probes.timeout.0)
                .max()?,
            "auth" | "connect" | "handshake" | "join" => self.profile.settings.load.join_timeout.0,
            _ => return None,
        };
        let timeout_ms = timeout.as_secs_f64() * 1e3;
        (rule.limit > timeout_ms && rule.holds(timeout_ms)).then(|| {
            format!("the limit in {rule} is past the timeout of {}; a bare number is seconds, so write 150ms for milliseconds", Time(timeout))
        })
    }
}
