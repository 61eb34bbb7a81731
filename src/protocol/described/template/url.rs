//! A URL with variables in it.

use url::Url;

use super::text::Text;
use super::variables::{Values, Variables};
use crate::model::Failure;
use crate::profile::{Node, Problem};

pub fn in_form(text: &mut String, value: &str) {
    let encoded: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    // A plus is a space in a form, but not in a path.
    text.push_str(&encoded.replace('+', "%20"));
}

/// A variable may stand for the host, or for a whole URL, and is escaped only past the host.
fn in_url(text: &mut String, value: &str) {
    match text.split_once("://") {
        Some((_, rest)) if rest.contains(['/', '?']) => in_form(text, value),
        _ => text.push_str(value),
    }
}

pub struct UrlText {
    pub text: Text,
    /// Its host, unless a variable gives that.
    pub named_host: Option<String>,
}

impl UrlText {
    /// `scheme` is the one without TLS, such as `http`.
    pub fn read(
        node: &Node,
        url: &str,
        scheme: &str,
        variables: &Variables,
    ) -> Result<Self, Problem> {
        let problem = || {
            node.problem(format!(
                "must be a URL that starts with {scheme}s:// or {scheme}://"
            ))
        };
        let mut named_host = None;
        if !url.starts_with('{') {
            let (written, rest) = url.split_once("://").ok_or_else(problem)?;
            let written = written.to_lowercase();
            if written != scheme && written != format!("{scheme}s") {
                return Err(problem());
            }
            let site = rest.split(['/', '?']).next().unwrap_or_default();
            if !site.contains('{') {
                let url = Url::parse(&format!("{scheme}://{site}")).map_err(|_| problem())?;
                named_host = url.host_str().map(str::to_owned);
            }
        }
        let text = Text::parse(url, variables).map_err(|cause| node.problem(cause))?;
        Ok(Self { text, named_host })
    }

    pub fn render(&self, values: &Values) -> Result<String, Failure> {
        self.text.render(values, in_url)
    }
}
