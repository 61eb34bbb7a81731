//! One web step of a join: makes its request, and reads its reply.

use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use regex::Regex;
use serde_json::Value as Json;

use crate::model::{Failure, Metric, WebRequest, WebResponse};
use crate::profile::{Node, Problem};
use crate::protocol::common::json_body;
use crate::protocol::described::codec::{Encoder, Path, Scope, json_at};
use crate::protocol::described::flow::checks::{Checks, Conditions};
use crate::protocol::described::flow::settings::{Choice, Role, WebSettings};
use crate::protocol::described::stack::WEB_CODEC;
use crate::protocol::described::template::url::{UrlText, in_form};
use crate::protocol::described::template::{Text, Values, Variable, Variables};

struct Listing {
    path: Path,
    filter: Conditions,
    choice: Choice,
}

pub struct WebCall {
    /// Its key in the profile, and its phase in the results.
    pub name: &'static str,
    pub metric: Metric,
    pub only: Option<Role>,
    pattern: Option<Regex>,
    wants_cookies: bool,

    method: String,
    pub url: UrlText,
    headers: Vec<(String, Text)>,
    body: Text,
    fields: Option<Encoder>,
    escape: fn(&mut String, &str),
    listing: Option<Listing>,
    pub checks: Checks,
}

/// The path at which a capture finds the reply's cookies, as a `Cookie` header holds them.
const COOKIES: &str = "$cookies";

fn in_json(text: &mut String, value: &str) {
    let quoted = Json::from(value).to_string();
    text.push_str(&quoted[1..quoted.len() - 1]);
}

impl WebCall {
    pub fn read(
        name: &'static str,
        metric: Metric,
        settings: &WebSettings,
        node: &Node,
        variables: &Variables,
    ) -> Result<Self, Problem> {
        let text = |node: Node, text: &str| {
            Text::parse(text, variables).map_err(|cause| node.problem(cause))
        };
        let body = settings.body.as_ref().map_or("", |body| body.reveal());
        let fields = settings
            .fields
            .as_ref()
            .map(|_| WEB_CODEC.compile(&node.at("fields"), &Scope::new(variables)))
            .transpose()?;
        if fields.is_some() && !body.is_empty() {
            return Err(node
                .at("fields")
                .problem("takes the place of `body`; remove one"));
        }
        let has_body = fields.is_some() || !body.is_empty();
        let mut headers: Vec<(&str, &str)> = settings
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.reveal()))
            .collect();
        let declared = headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let content_type = match declared {
            Some(&(_, value)) => value,
            None if fields.is_some() || body.starts_with(['{', '[']) => "application/json",
            None => "application/x-www-form-urlencoded",
        };
        if declared.is_none() && has_body {
            headers.push(("content-type", content_type));
        }
        let headers = headers
            .into_iter()
            .map(|(name, value)| Ok((name.to_owned(), text(node.at("headers").at(name), value)?)));
        let list = settings.list.as_deref();
        if let (None, Some(key)) = (list, node.get("where").or(node.get("choose"))) {
            return Err(key.problem("needs `list`, the path of the list in the reply"));
        }
        let filter = Conditions::read(&node.at("where"), None, variables)?;
        let usual_method = if has_body { "POST" } else { "GET" };
        let pattern = settings.pattern.as_deref().map(Regex::new).transpose();
        Ok(Self {
            name,
            metric,
            only: settings.only,
            wants_cookies: settings.capture.values().any(|path| path.trim() == COOKIES),
            pattern: pattern.map_err(|cause| node.at("pattern").problem(cause))?,

            method: settings
                .method
                .as_deref()
                .unwrap_or(usual_method)
                .to_uppercase(),
            url: UrlText::read(&node.at("url"), &settings.url, "http", variables)?,
            headers: headers.collect::<Result<_, Problem>>()?,
            body: text(node.at("body"), body)?,
            fields,
            escape: match content_type.to_lowercase() {
                name if name.contains("json") => in_json,
                name if name.contains("urlencoded") => in_form,
                _ => String::push_str,
            },
            listing: list.map(|path| Listing {
                path: Path::new(path),
                filter,
                choice: settings.choose,
            }),
            checks: Checks::read(node, None, variables)?,
        })
    }

    pub fn is_auth(&self) -> bool {
        self.name == "auth"
    }

    fn subject(&self) -> String {
        match self.name {
            "auth" => "the web login's reply".to_owned(),
            "server_list" => "the server list".to_owned(),
            name => format!("the reply to `{name}`"),
        }
    }

    fn document(&self, response: &WebResponse) -> Option<Json> {
        let Some(pattern) = &self.pattern else {
            return json_body(response);
        };
        let text = String::from_utf8_lossy(&response.body);
        let found = pattern.captures(&text)?;
        let groups = pattern.capture_names().flatten();
        Some(
            groups
                .map(|name| (name, found.name(name).map(|it| it.as_str())))
                .collect(),
        )
    }

    pub fn uses(&self, variable: Variable) -> bool {
        let headers = self.headers.iter().map(|(_, text)| text);
        headers
            .chain([&self.url.text, &self.body])
            .any(|text| text.uses(variable))
    }

    pub fn request(
        &self,
        values: &Values,
        private_authority: Option<Arc<str>>,
        timeout: Duration,
    ) -> Result<WebRequest, Failure> {
        let headers = self
            .headers
            .iter()
            .map(|(name, text)| Ok((name.clone(), text.render(values, String::push_str)?)));
        let mut body = self.body.render(values, self.escape)?.into_bytes();
        if let Some(fields) = &self.fields {
            fields.encode(values, &mut body)?;
        }
        Ok(WebRequest {
            method: self.method.clone(),
            headers: headers.collect::<Result<_, Failure>>()?,
            body,
            private_authority,
            ..WebRequest::get(self.url.render(values)?, timeout)
        })
    }

    /// `bot` is the bot's number, by which it takes its turn in a list.
    pub fn read_reply(
        &self,
        response: &WebResponse,
        bot: u64,
        values: &mut Values,
    ) -> Result<(), Failure> {
        let (subject, json) = (&*self.subject(), self.document(response));
        if let Some(refusal) = self.refusal(response.status) {
            let json = json.unwrap_or_default();
            self.checks.named_error(subject, &json, values)?;
            return Err(self.checks.explain(&refusal, &refusal.message, &[], &json));
        }
        let json = json.or((self.wants_cookies && self.pattern.is_none()).then_some(Json::Null));
        let is_unread = self.pattern.is_none() && self.listing.is_none() && !self.checks.reads();
        let mut json = json.or(is_unread.then_some(Json::Null)).ok_or_else(|| {
            let flaw = if self.pattern.is_some() {
                "does not fit the step's `pattern`"
            } else {
                "is not JSON"
            };
            Failure::new("bad_reply", format!("{subject} {flaw}")).with_hint(
                "Check this step's `url`. To read a reply that is not JSON, give it a `pattern`.",
            )
        })?;
        if self.wants_cookies && !response.cookies.is_empty() {
            if !json.is_object() {
                json = Json::Null;
            }
            json[COOKIES] = response.cookies.join("; ").into();
        }
        self.checks.judge(subject, &json, values)?;
        let chosen = match &self.listing {
            Some(listing) => listing.choose(subject, &json, bot, values)?,
            None => &json,
        };
        self.checks.captures.take(subject, chosen, values)
    }

    fn refusal(&self, status: u16) -> Option<Failure> {
        let (kind, hint) = match status {
            200..300 => return None,
            401 | 403 if self.is_auth() => (
                "wrong_password",
                "Check the accounts, and <table>.auth.body.",
            ),
            429 => (
                "rate_limited",
                "Lift the web server's limit for this test, or ramp up more slowly.",
            ),
            500.. => ("web_server_error", "See the web server's log."),
            _ => (
                "web_refused",
                "Check the request's url, method, headers and body.",
            ),
        };
        let message = format!("{} came with HTTP status {status}", self.subject());
        let mut failure = Failure::new(kind, message).with_hint(hint);
        failure.is_final = kind == "wrong_password";
        Some(failure)
    }
}

impl Listing {
    fn choose<'a>(
        &self,
        subject: &str,
        json: &'a Json,
        bot: u64,
        values: &Values,
    ) -> Result<&'a Json, Failure> {
        let entries = match json_at(json, &self.path) {
            Some(Json::Array(entries)) => &entries[..],
            // Go writes an empty list so.
            Some(Json::Null) => &[],
            _ => {
                let failure = Failure::new(
                    "bad_reply",
                    format!("{subject} has no list at {:?}", self.path.to_string()),
                );
                return Err(failure.with_hint("Check this step's `list`."));
            }
        };
        let fitting: Vec<&Json> = entries
            .iter()
            .filter(|entry| self.filter.hold(*entry, values))
            .collect();
        if fitting.is_empty() {
            let lack = if entries.is_empty() {
                "is empty"
            } else {
                "has no entry that fits `where`"
            };
            return Err(Failure::new("no_server", format!("{subject} {lack}"))
                .with_hint("Check that a game server is up and listed."));
        }
        Ok(match self.choice {
            Choice::Spread => fitting[(bot % fitting.len() as u64) as usize],
            Choice::Random => fitting[values.random.borrow_mut().random_range(..fitting.len())],
            Choice::First => fitting[0],
        })
    }
}
