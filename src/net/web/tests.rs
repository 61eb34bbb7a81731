//! Requests go only to hosts that these tests start. Refused addresses meet the checks alone.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use super::*;
use crate::practice::web::{Request, Response, Scheme, WebHost};

fn host(scheme: Scheme) -> WebHost {
    let handler = |request: Request| match request.path.as_str() {
        "/echo" => {
            let (token, key) = (request.header("X-Token"), request.query("key"));
            let body = String::from_utf8_lossy(&request.body);
            Response::new(201, format!("{} {token:?} {key:?} {body}", request.method))
                .with_header("set-cookie", "a=1; Path=/")
                .with_header("set-cookie", "b=2")
        }
        "/large" => Response::new(200, vec![7; (MOST_KEPT_MEBIBYTES << 20) + 1]),
        "/to" => Response::new(302, "").with_header("location", request.query("url").unwrap()),
        _ => Response::new(302, "").with_header("location", "/loop"),
    };
    WebHost::start(([127, 0, 0, 1], 0).into(), scheme, handler).unwrap()
}

fn get(host: &WebHost, path: &str) -> WebRequest {
    let mut request = WebRequest::get(format!("{}{path}", host.url()), Duration::from_secs(30));
    request.private_authority = host.certificate().map(Into::into);
    request
}

async fn fetch(request: WebRequest) -> Result<WebResponse, Failure> {
    Web::new(Guard::default()).fetch(request).await
}

async fn kind(request: WebRequest) -> &'static str {
    let failure = fetch(request).await.unwrap_err();
    assert!(!format!("{failure:?}").contains("hunter2"), "{failure:?}");
    assert!(!failure.hint.is_empty());
    failure.kind
}

#[tokio::test]
async fn a_request_arrives_whole_by_address_or_name() {
    for (scheme, name) in [(Scheme::Http, "127.0.0.1"), (Scheme::Https, "localhost")] {
        let host = host(scheme);
        let mut request = get(&host, "/echo?key=a%20b");
        request.url = request.url.replace("127.0.0.1", name);
        request.method = "POST".to_owned();
        request.headers = vec![("x-token".to_owned(), "t".to_owned())];
        request.body = b"body".to_vec();
        let response = fetch(request).await.unwrap();
        assert_eq!(response.status, 201);
        assert_eq!(response.cookies, ["a=1", "b=2"]);
        assert_eq!(response.body, br#"POST Some("t") Some("a b") body"#);
    }
}

#[tokio::test]
async fn a_certificate_needs_its_own_authority() {
    let (server, other) = (host(Scheme::Https), host(Scheme::Https));
    for authority in [None, other.certificate()] {
        let mut request = get(&server, "/echo?key=hunter2");
        request.private_authority = authority.map(Into::into);
        assert_eq!(kind(request).await, "web_certificate");
    }
}

#[tokio::test]
async fn only_a_download_may_be_large() {
    let host = host(Scheme::Http);
    let mut request = get(&host, "/large?key=hunter2");
    assert_eq!(kind(request.clone()).await, "web_too_large");
    request.keep_body = false;
    let response = fetch(request).await.unwrap();
    assert_eq!((response.body.len(), response.body_bytes), (0, 4_194_305));
}

#[tokio::test]
async fn redirects_are_followed_within_bounds() {
    let (secure, plain) = (host(Scheme::Https), host(Scheme::Http));
    let response = fetch(get(&secure, "/to?url=/echo")).await.unwrap();
    assert_eq!(response.status, 201);
    assert_eq!(kind(get(&plain, "/loop?hunter2")).await, "web_redirect");
    let downgrade = format!("/to?url={}/echo?hunter2", plain.url());
    assert_eq!(kind(get(&secure, &downgrade)).await, "web_redirect");
}

#[tokio::test]
async fn each_cause_has_its_own_kind_and_hides_the_request() {
    let plain = host(Scheme::Http);
    let mut request = get(&plain, "/echo?key=hunter2");
    request.headers = vec![("x-token".to_owned(), "hunter2\n".to_owned())];
    assert_eq!(kind(request).await, "web_bad_request");

    let mut request = get(&plain, "/echo?key=hunter2");
    request.url = request.url.replace("http:", "https:");
    assert_eq!(kind(request).await, "web_tls");

    let at = |address: SocketAddr, millis| {
        let url = format!("http://user:hunter2@{address}/?hunter2");
        WebRequest::get(url, Duration::from_millis(millis))
    };
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let request = at(silent.local_addr().unwrap(), 100);
    assert_eq!(kind(request).await, "web_timeout");

    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let request = at(not_listening.local_addr().unwrap(), 30_000);
    assert_eq!(kind(request).await, "web_unreachable");
}

#[test]
fn every_spelling_of_an_address_meets_the_guard() {
    let check = |url| check_url(&Guard::default(), &Url::parse(url).unwrap()).map_err(|f| f.kind);
    for url in [
        "http://203.0.113.5/",
        "https://0xcb007105/",
        "http://[2001:db8::1]/",
        "http://[::ffff:203.0.113.5]/",
    ] {
        assert_eq!(check(url), Err("refused_address"), "{url}");
    }
    assert_eq!(check("file:///a"), Err("web_bad_request"));
    assert_eq!(check("http://10.0.0.5/"), Ok(()));
}

#[test]
fn a_name_leads_only_to_its_allowed_addresses() {
    let [public, private] = ["203.0.113.5:0", "10.0.0.5:0"].map(|text| text.parse().unwrap());
    let allowed = |found| {
        Guard::default()
            .allowed("a.test", found)
            .map_err(|f| f.kind)
    };
    assert_eq!(allowed(vec![public, private]), Ok(vec![private]));
    assert_eq!(allowed(vec![public]), Err("refused_address"));
}

/// A server that answers one request with `head`, and then with `rest` until the client leaves.
fn raw_host(head: Vec<u8>, rest: &'static [u8]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || -> io::Result<()> {
        let (mut stream, _) = listener.accept()?;
        let _ = stream.read(&mut [0; 4096])?;
        stream.set_nodelay(true)?;
        head.chunks(1).try_for_each(|byte| stream.write_all(byte))?;
        while !rest.is_empty() {
            stream.write_all(rest)?;
        }
        Ok(())
    });
    url
}

#[tokio::test]
async fn a_reply_without_end_or_of_a_huge_claim_is_given_up() {
    const FILLER: &[u8] = &[b'x'; 1 << 16];
    const HUGE: &str = "content-length: 9000000000000000000\r\n\r\n";
    for (head, rest, keep_body, expected) in [
        ("\r\n", FILLER, true, "web_too_large"),
        ("\r\n", FILLER, false, "web_timeout"),
        (HUGE, FILLER, true, "web_too_large"),
        (HUGE, &[], true, "web_broken"),
        ("x-endless: ", FILLER, true, "web_broken"),
    ] {
        let url = raw_host(format!("HTTP/1.1 200 OK\r\n{head}").into(), rest);
        let mut request = WebRequest::get(url, Duration::from_secs(if keep_body { 60 } else { 1 }));
        request.keep_body = keep_body;
        assert_eq!(kind(request).await, expected, "{head}");
    }
}

/// Any dependency could turn on the web client's decompression, for the whole build.
#[tokio::test]
async fn a_compressed_body_is_never_inflated() {
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    bomb.write_all(&vec![0; 8 << 20]).unwrap();
    let bomb = bomb.finish().unwrap();
    let head = b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\n";
    let url = raw_host([head, &bomb[..]].concat(), &[]);
    let response = fetch(WebRequest::get(url, Duration::from_secs(60))).await;
    assert_eq!(response.unwrap().body, bomb);
}

#[tokio::test]
async fn credentials_follow_no_redirect_to_another_host() {
    let host = host(Scheme::Http);
    let elsewhere = host.url().replace("127.0.0.1", "localhost");
    let mut request = get(&host, &format!("/to?url={elsewhere}/echo"));
    assert_eq!(fetch(request.clone()).await.unwrap().status, 201);
    request.headers = vec![("x-token".to_owned(), "hunter2".to_owned())];
    assert_eq!(kind(request).await, "web_redirect");
}

#[test]
fn credentials_follow_no_redirect_to_another_port_or_scheme() {
    let first = [Url::parse("http://a.test/login").unwrap()];
    let follows = |next, has_credentials| {
        let next = Url::parse(next).unwrap();
        check_redirect(&Guard::default(), &first, &next, has_credentials).is_ok()
    };
    assert!(follows("http://A.test:80/v2/login", true));
    for next in ["http://a.test:81/", "https://a.test:80/", "https://a.test/"] {
        assert!(follows(next, false) && !follows(next, true), "{next}");
    }
}
