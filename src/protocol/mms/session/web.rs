//! The web side: the version check before connecting, and the download of each model that is seen.

use std::time::Duration;

use serde_json::Value;

use super::{LoginState, Message, MmsSession, Outcome};
use crate::model::{Counter, Failure, Moment, Outbox, Output, Ticket, WebRequest, WebResponse};
use crate::protocol::common::{WebStep, json_body};
use crate::protocol::mms::text::ModelId;

/// Every client has this model. A download's ticket is its model, so it is free for the check.
const BUILT_IN_MODEL: ModelId = 0;
const VERSION_CHECK: Ticket = BUILT_IN_MODEL;
const MOST_MODELS: usize = 4096;

/// A bot downloads one model at a time, as the game does.
#[derive(Default)]
pub struct Downloads {
    /// Every model seen, in order; the first `begun` have had their turn.
    models: Vec<ModelId>,
    begun: usize,
    current: Option<Download>,
}

#[derive(Clone, Copy)]
struct Download {
    model: ModelId,
    began: Moment,
    /// When to stop waiting for the access key; `None` once it has come.
    key_due: Option<Moment>,
}

impl Downloads {
    pub fn deadline(&self) -> Option<Moment> {
        self.current?.key_due
    }
}

impl MmsSession {
    fn request(&self, path: &str, timeout: Duration) -> Box<WebRequest> {
        let mms = &self.shared.mms;
        let site = mms.settings.web_url.as_deref().unwrap_or_default();
        Box::new(WebRequest {
            private_authority: mms.authority.clone(),
            ..WebRequest::get(format!("{site}{path}"), timeout)
        })
    }

    pub(super) fn check_version(&mut self, now: Moment, outbox: &mut Outbox) {
        self.step_began = now;
        outbox.push(Output::Reached("version_check"));
        let request = self.request("/releases", self.shared.mms.join_timeout);
        outbox.push(Output::Fetch(VERSION_CHECK, request));
    }

    pub(super) fn fetched(
        &mut self,
        now: Moment,
        ticket: Ticket,
        response: Result<WebResponse, Failure>,
        outbox: &mut Outbox,
    ) -> Outcome {
        let figures = self.shared.mms.figures;
        if ticket == VERSION_CHECK {
            let step = WebStep {
                metric: figures.version_check,
                began: self.step_began,
            };
            let ours = &self.shared.mms.settings.version;
            step.finish(response, outbox, |it| compare_versions(&it, ours))?;
            self.connect(now, outbox);
        } else if let Some(Download { began, .. }) = self.downloads.current.take() {
            let step = WebStep {
                metric: figures.download,
                began,
            };
            match step.finish(response, outbox, check_download) {
                Ok(bytes) => outbox.count(figures.download_bytes, bytes),
                Err(failure) => {
                    let is_ours = failure.kind == Failure::OWN_LIMIT;
                    outbox.count(Counter::PROBES_WITHDRAWN, is_ours.into());
                    outbox.push(Output::Erred(failure));
                }
            }
        }
        Ok(())
    }

    pub(super) fn want_model(&mut self, model: ModelId) {
        let models = &mut self.downloads.models;
        if self.shared.mms.settings.web_url.is_some()
            && model != BUILT_IN_MODEL
            && models.len() < MOST_MODELS
            && !models.contains(&model)
        {
            models.push(model);
        }
    }

    /// Asks for the next model's access key, if the last download is over.
    pub(super) fn begin_download(&mut self, now: Moment, outbox: &mut Outbox) {
        let downloads = &mut self.downloads;
        if let Some(&model) = downloads.models.get(downloads.begun)
            && downloads.current.is_none()
            && self.state == LoginState::Playing
        {
            let key_due = Some(now + self.shared.mms.settings.download_timeout.0);
            downloads.current = Some(Download {
                model,
                began: now,
                key_due,
            });
            downloads.begun += 1;
            self.outbound.queue(Message::Download(model), outbox);
        }
    }

    /// Takes the game server's `ACCESS`.
    pub(super) fn fetch_model(&mut self, now: Moment, data: &[u8], outbox: &mut Outbox) {
        let access: Value = serde_json::from_slice(data).unwrap_or_default();
        let Some(download) = &mut self.downloads.current else {
            return;
        };
        let model = download.model;
        let is_late = (access["model_id"].as_u64()).is_some_and(|other| other != u64::from(model));
        let Some(due) = download.key_due.take_if(|_| !is_late) else {
            return;
        };
        // The key goes into a URL, so nothing but letters and digits is taken.
        let key = access["access_key"].as_str().filter(|key| {
            (1..=64).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_alphanumeric())
        });
        let Some(key) = key else {
            let failure =
                Failure::new("no_access_key", "the game server gave no usable access key")
                    .with_hint("Check that each player's model is in the server's database.");
            return self.fail_download(failure, outbox);
        };
        let mut request = self.request(&format!("/access?accesskey={key}"), due - now);
        request.keep_body = false;
        outbox.push(Output::Fetch(model, request));
    }

    pub(super) fn expire_download(&mut self, now: Moment, outbox: &mut Outbox) {
        if self.downloads.deadline().is_some_and(|due| due <= now) {
            let message = "the game server did not answer a request for a model";
            let failure = Failure::new("no_access_key", message)
                .with_hint("It is overloaded, or its flood guard dropped the request.");
            self.fail_download(failure, outbox);
        }
    }

    fn fail_download(&mut self, failure: Failure, outbox: &mut Outbox) {
        self.lose_download(outbox);
        outbox.push(Output::Erred(failure));
    }

    pub(super) fn lose_download(&mut self, outbox: &mut Outbox) {
        if self.downloads.current.take().is_some() {
            outbox.push(Output::Lost(self.shared.mms.figures.download));
        }
    }

    /// The bot leaves of its own accord, which is not the server's fault.
    pub(super) fn withdraw_download(&mut self, outbox: &mut Outbox) {
        if std::mem::take(&mut self.downloads).current.is_some() {
            outbox.count(Counter::PROBES_WITHDRAWN, 1);
        }
    }
}

fn compare_versions(response: &WebResponse, ours: &str) -> Outcome {
    let releases = json_body(response).unwrap_or_default();
    match (response.status, releases["releases"]["version"].as_str()) {
        (200, Some(theirs)) if theirs == ours => Ok(()),
        (200, Some(theirs)) => {
            let message = format!("the web server names the version {theirs:?}, not {ours:?}");
            let failure = Failure::new("wrong_version", message);
            Err(failure
                .with_hint("Set mms.version to the server's.")
                .without_retry())
        }
        (status, _) => {
            let message = format!("/releases answered with HTTP {status} and no version");
            Err(Failure::new("no_version", message).with_hint("Check mms.web_url, or remove it."))
        }
    }
}

fn check_download(response: WebResponse) -> Result<u64, Failure> {
    match response.status {
        200 => Ok(response.body_bytes),
        status @ 400..500 => {
            let message = format!("the web server refused an access key with HTTP {status}");
            Err(Failure::new("access_refused", message)
                .with_hint("Check that mms.web_url shares its database with the game server."))
        }
        status => {
            let message = format!("a model's download ended with HTTP {status}");
            Err(Failure::new("download_failed", message).with_hint("See the web server's log."))
        }
    }
}
