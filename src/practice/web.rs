//! A small HTTP or HTTPS server on a thread of its own, for the practice servers' web side.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

const MOST_REQUEST_BYTES: usize = 64 << 10;
/// How long a client may take over its TLS handshake, its headers or its body.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Http,
    Https,
}

#[derive(Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Decoded.
    pub query: Vec<(String, String)>,
    /// Only tests of the web client look at these.
    #[cfg(test)]
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn query(&self, name: &str) -> Option<&str> {
        let found = self.query.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.as_str())
    }

    #[cfg(test)]
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = (self.headers.iter()).find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    pub fn json(status: u16, body: &serde_json::Value) -> Self {
        Self::new(status, body.to_string()).with_header("content-type", "application/json")
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }
}

type Handler = Arc<dyn Fn(Request) -> Response + Send + Sync>;

/// It serves until the process ends.
pub struct WebHost {
    address: SocketAddr,
    certificate: Option<String>,
}

impl WebHost {
    /// Port 0 picks a free one. HTTPS gets a new certificate, for the address and `localhost`.
    pub fn start(
        address: SocketAddr,
        scheme: Scheme,
        handler: impl Fn(Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = super::host::listen(address)?;
        let address = listener.local_addr()?;
        let secure = (scheme == Scheme::Https).then(|| self_signed_config(address));
        let (acceptor, certificate) = secure.transpose()?.unzip();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let serving = accept(listener, acceptor, Arc::new(handler));
        let thread = std::thread::Builder::new().name("web".to_owned());
        thread.spawn(move || runtime.block_on(serving))?;
        Ok(Self {
            address,
            certificate,
        })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Such as `https://127.0.0.1:40123`, with no slash at the end.
    pub fn url(&self) -> String {
        let secure = if self.certificate.is_some() { "s" } else { "" };
        format!("http{secure}://{}", self.address)
    }

    /// The PEM text that a client must trust, for HTTPS.
    pub fn certificate(&self) -> Option<&str> {
        self.certificate.as_deref()
    }
}

fn self_signed_config(address: SocketAddr) -> io::Result<(TlsAcceptor, String)> {
    let names = [address.ip().to_string(), "localhost".to_owned()];
    // The default curve, P-384, makes each login several times as dear for both ends.
    let key =
        rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)?;
    let certificate = rcgen::CertificateParams::new(names).and_then(|it| it.self_signed(&key));
    let certificate = certificate.map_err(io::Error::other)?;
    let config = rustls::ServerConfig::builder_with_provider(crate::profile::tls_ciphers())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.into())
        .map_err(io::Error::other)?;
    Ok((Arc::new(config).into(), certificate.pem()))
}

async fn accept(listener: TcpListener, acceptor: Option<TlsAcceptor>, handler: Handler) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of open files: wait for a connection to end.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (acceptor, handler) = (acceptor.clone(), Arc::clone(&handler));
        tokio::spawn(async move {
            let Some(acceptor) = acceptor else {
                return serve_connection(stream, handler).await;
            };
            if let Ok(Ok(stream)) = tokio::time::timeout(TIMEOUT, acceptor.accept(stream)).await {
                serve_connection(stream, handler).await;
            }
        });
    }
}

async fn serve_connection(stream: impl AsyncRead + AsyncWrite + Unpin, handler: Handler) {
    let service = service_fn(|request| {
        let handler = Arc::clone(&handler);
        async move {
            let response = match read(request).await {
                Some(request) => handler(request),
                None => Response::new(400, "the request's body is too large or incomplete"),
            };
            Ok::<_, Infallible>(write(response))
        }
    });
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(TIMEOUT)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

async fn read(request: hyper::Request<Incoming>) -> Option<Request> {
    let (head, body) = request.into_parts();
    let body = tokio::time::timeout(TIMEOUT, Limited::new(body, MOST_REQUEST_BYTES).collect());
    let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    Some(Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: query.into_owned().collect(),
        #[cfg(test)]
        headers: (head.headers.iter())
            .map(|(name, value)| {
                (
                    name.to_string(),
                    value.to_str().unwrap_or_default().to_owned(),
                )
            })
            .collect(),
        body: body.await.ok()?.ok()?.to_bytes().into(),
    })
}

fn write(response: Response) -> hyper::Response<Full<Bytes>> {
    let mut builder = hyper::Response::builder().status(response.status);
    for (name, value) in response.headers {
        builder = builder.header(name, value);
    }
    (builder.body(Full::new(response.body)))
        .unwrap_or_else(|error| write(Response::new(500, error.to_string())))
}
