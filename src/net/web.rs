//! Makes a session's web requests, each on a connection of its own and only where the guard allows.

use std::collections::HashMap;
use std::error::Error;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, Url};

use url::Host;

use super::{Guard, shortage};
use crate::model::{Failure, WebRequest, WebResponse, lock};
use crate::profile::tls_client;

const MOST_REDIRECTS: usize = 10;
/// A list of ten thousand servers is about a quarter of this.
const MOST_KEPT_MEBIBYTES: usize = 4;

/// The private authority, and whether a request has a body or headers, where credentials go.
type ClientKind = (Option<Arc<str>>, bool);

#[derive(Clone)]
pub struct Web {
    guard: Arc<Guard>,
    /// By private authority. Each is made on first use, because it loads the system's certificates.
    clients: Arc<Mutex<HashMap<ClientKind, Client>>>,
}

impl Web {
    pub fn new(guard: Guard) -> Self {
        Self {
            guard: Arc::new(guard),
            clients: Arc::default(),
        }
    }

    /// Any HTTP status is a response. A failure names the host, and nothing else of the request.
    pub async fn fetch(&self, request: WebRequest) -> Result<WebResponse, Failure> {
        let url = Url::parse(request.url.trim())
            .map_err(|error| bad_request(format!("a URL cannot be read: {error}")))?;
        check_url(&self.guard, &url)?;
        let site = url.origin().ascii_serialization();
        let has_authority = request.private_authority.is_some();
        let explain = |error| explain(&site, has_authority, error);
        let method = Method::from_bytes(request.method.as_bytes())
            .map_err(|_| bad_request(format!("{:?} is not an HTTP method", request.method)))?;
        let has_credentials =
            !request.body.is_empty() || (request.headers.iter()).any(|(name, _)| name != "accept");
        let client = self.client((request.private_authority, has_credentials))?;
        let mut builder = client.request(method, url).timeout(request.timeout);
        for (name, value) in request.headers {
            builder = builder.header(name, value);
        }
        if !request.body.is_empty() {
            builder = builder.body(request.body);
        }
        let mut incoming = builder.send().await.map_err(explain)?;
        let cookies = incoming.headers().get_all("set-cookie").iter();
        let cookies =
            cookies.filter_map(|it| Some(it.to_str().ok()?.split(';').next()?.trim().to_owned()));
        let mut response = WebResponse {
            cookies: cookies.collect(),
            status: incoming.status().as_u16(),
            ..WebResponse::default()
        };
        while let Some(chunk) = incoming.chunk().await.map_err(explain)? {
            response.body_bytes += chunk.len() as u64;
            if !request.keep_body {
                continue;
            }
            if response.body.len() + chunk.len() > MOST_KEPT_MEBIBYTES << 20 {
                let message = format!("{site} answered with over {MOST_KEPT_MEBIBYTES} MiB");
                return Err(Failure::new("web_too_large", message)
                    .with_hint("Check that the URL is that of the API, not of a download."));
            }
            response.body.extend_from_slice(&chunk);
        }
        Ok(response)
    }

    fn client(&self, kind: ClientKind) -> Result<Client, Failure> {
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&kind) {
            return Ok(client.clone());
        }
        let ((authority, has_credentials), guard) = (kind, Arc::clone(&self.guard));
        let client = Client::builder()
            .tls_backend_preconfigured(tls(authority.as_deref())?)
            .dns_resolver(GuardedResolver(Arc::clone(&self.guard)))
            .redirect(Policy::custom(move |attempt| {
                match check_redirect(&guard, attempt.previous(), attempt.url(), has_credentials) {
                    Ok(()) => attempt.follow(),
                    Err(failure) => attempt.error(WrappedFailure(failure)),
                }
            }))
            .user_agent(concat!("tickswarm/", env!("CARGO_PKG_VERSION")))
            .no_proxy()
            .referer(false)
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(0)
            .build()
            .map_err(|error| bad_request(format!("no web client could be made: {error}")))?;
        clients.insert((authority, has_credentials), client.clone());
        Ok(client)
    }
}

fn tls(authority: Option<&str>) -> Result<rustls::ClientConfig, Failure> {
    let of_system = rustls_native_certs::load_native_certs();
    // A client is kept, and so must not be made without them for the lack of a file.
    if !of_system.errors.is_empty() {
        shortage::check()?;
    }
    let mut config = tls_client(of_system.certs, authority);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// An IP literal is never looked up, so it has to meet the guard here.
fn check_url(guard: &Guard, url: &Url) -> Result<(), Failure> {
    let address = match (url.scheme(), url.host()) {
        ("http" | "https", Some(Host::Domain(_))) => return Ok(()),
        ("http" | "https", Some(Host::Ipv4(address))) => IpAddr::from(address),
        ("http" | "https", Some(Host::Ipv6(address))) => IpAddr::from(address),
        _ => return Err(bad_request("a URL must start with http:// or https://")),
    };
    guard.check(&address.to_string(), address)
}

fn check_redirect(
    guard: &Guard,
    previous: &[Url],
    next: &Url,
    has_credentials: bool,
) -> Result<(), Failure> {
    let was_secure = previous.iter().any(|url| url.scheme() == "https");
    let problem = if previous.len() > MOST_REDIRECTS {
        format!("more than {MOST_REDIRECTS} redirects in a row")
    } else if was_secure && next.scheme() != "https" {
        "a redirect from HTTPS to an unprotected URL".to_owned()
    } else if has_credentials && previous.iter().any(|url| url.origin() != next.origin()) {
        let site = next.origin().ascii_serialization();
        format!("a redirect would take the request's body and headers to {site}")
    } else {
        return check_url(guard, next);
    };
    Err(Failure::new("web_redirect", problem).with_hint("Put the final URL in the profile."))
}

struct GuardedResolver(Arc<Guard>);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = Arc::clone(&self.0);
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            let addresses = guard
                .allowed(name.as_str(), found)
                .map_err(WrappedFailure)?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// One of our failures, on its way through the web client's errors.
#[derive(Debug)]
struct WrappedFailure(Failure);

impl fmt::Display for WrappedFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Error for WrappedFailure {}

fn bad_request(message: impl Into<String>) -> Failure {
    Failure::new("web_bad_request", message)
        .with_hint("Check the request in the profile, and the values that are filled into it.")
        .without_retry()
}

fn explain(site: &str, has_authority: bool, error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let causes: Vec<_> = std::iter::successors(Some(&error as &dyn Error), |&cause| {
        // An I/O error's `source` skips the error that it wraps.
        match cause.downcast_ref().and_then(io::Error::get_ref) {
            Some(inner) => Some(inner as &dyn Error),
            None => cause.source(),
        }
    })
    .collect();
    if let Some(WrappedFailure(failure)) = causes.iter().find_map(|cause| cause.downcast_ref()) {
        return failure.clone();
    }
    let root = causes[causes.len() - 1];
    if error.is_builder() {
        return bad_request(format!("a request to {site} cannot be made: {root}"));
    }
    let lack = root.downcast_ref().and_then(shortage::from_error);
    if let Some(failure) = lack.or_else(|| error.is_dns().then(shortage::check)?.err()) {
        return failure;
    }
    let system_error = root.downcast_ref().and_then(io::Error::raw_os_error);
    let (kind, hint) = match root.downcast_ref::<rustls::Error>() {
        Some(rustls::Error::InvalidCertificate(_)) if has_authority => (
            "web_certificate",
            "The certificate must be current, name this host, and come from the profile's authority.",
        ),
        Some(rustls::Error::InvalidCertificate(_)) => (
            "web_certificate",
            "The certificate must be current and name this host. If a private authority signed it, \
             give that authority's certificate in the profile.",
        ),
        Some(_) => (
            "web_tls",
            "Check that this port speaks HTTPS, with TLS 1.2 or 1.3.",
        ),
        None if system_error == Some(libc::EADDRNOTAVAIL) && !error.is_dns() => (
            Failure::OWN_LIMIT,
            "This machine has no local port left. Widen net.ipv4.ip_local_port_range.",
        ),
        None if error.is_timeout() => ("web_timeout", "The web server is overloaded or cut off."),
        None if error.is_dns() => ("web_unknown_host", "Check the host name in the URL."),
        None if error.is_connect() => (
            "web_unreachable",
            "Check that the web server runs, and the URL's host and port.",
        ),
        None => (
            "web_broken",
            "The web server broke off or does not speak HTTP/1.1; see its log, and check http or https.",
        ),
    };
    Failure::new(kind, format!("{site}: {root}")).with_hint(hint)
}

#[cfg(test)]
mod tests;
