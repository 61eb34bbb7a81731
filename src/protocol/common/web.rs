//! One timed web request, from its start to its reply.

use serde_json::Value as Json;

use crate::model::{Failure, Metric, Moment, Outbox, WebResponse, decode};

#[derive(Clone, Copy)]
pub struct WebStep {
    pub metric: Metric,
    pub began: Moment,
}

impl WebStep {
    /// Times the step if `read` takes its reply. If none came, or one of no use, the step is lost.
    pub fn finish<T>(
        self,
        response: Result<WebResponse, Failure>,
        outbox: &mut Outbox,
        read: impl FnOnce(WebResponse) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let outcome = response.and_then(read);
        match &outcome {
            Ok(_) => outbox.measure(self.metric, self.began),
            Err(failure) => outbox.lose(self.metric, failure),
        }
        outcome
    }
}

/// Some web frameworks write a byte order mark first.
pub fn json_body(response: &WebResponse) -> Option<Json> {
    serde_json::from_str(&decode(&response.body)).ok()
}
