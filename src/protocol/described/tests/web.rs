//! The web steps: what they send, and how they choose a server.

use serde_json::json;

use super::*;
use crate::model::{Failure, WebRequest, WebResponse};
use crate::protocol::described::protocols::kcp::built_in::PRACTICE_PUBLIC_KEY;

const URLS: &str =
    "kcp.server_list.url = 'https://{target_host}/list'\nkcp.auth.url = 'https://{target}/login'\n";

fn with_web(
    profile: String,
    web: impl FnMut(WebRequest) -> Result<WebResponse, Failure>,
) -> Results {
    Simulation {
        web: Box::new(web),
        ..Simulation::of(profile)
    }
    .run(&mut Kcp::new(settings()))
}

fn reply(body: impl ToString) -> Result<WebResponse, Failure> {
    Ok(WebResponse {
        status: 200,
        body: body.to_string().into(),
        body_bytes: 0,
        cookies: Vec::new(),
    })
}

#[test]
fn values_are_escaped_to_suit_their_place() {
    let account = "accounts.password = 'a \"b\"&c/+'\nkcp.auth.url = 'https://{target}/in/{password}?p={password}'\n";
    let escaped = "a%20%22b%22%26c%2F%2B";
    for (body, content_type, sent) in [
        (
            r#"{"p": "{password}", "n": {n}}"#,
            "application/json",
            r#"{"p": "a \"b\"&c/+", "n": 0}"#,
        ),
        (
            "p={password}&n={n}",
            "application/x-www-form-urlencoded",
            &format!("p={escaped}&n=0"),
        ),
    ] {
        let mut requests = Vec::new();
        let results = with_web(
            profile(1, 1, &format!("{account}kcp.auth.body = '{body}'")),
            |request| {
                requests.push(request);
                reply("\u{feff}{\"token\": \"guest\"}")
            },
        );
        let [request] = &requests[..] else {
            panic!("one login")
        };
        assert_eq!(
            request.url,
            format!("https://127.0.0.1:7777/in/{escaped}?p={escaped}")
        );
        assert_eq!(
            (&*request.method, &request.body[..]),
            ("POST", sent.as_bytes())
        );
        assert_eq!(
            request.headers,
            [("content-type".to_owned(), content_type.to_owned())]
        );
        assert_eq!(results.total("joins"), 1);
    }
}

#[test]
fn bots_spread_over_the_open_servers_of_the_list() {
    let entry = |zone, open| json!({ "host": "127.0.0.1", "port": "7777", "public_key": PRACTICE_PUBLIC_KEY, "open": open, "zone": zone });
    let more =
        format!("{URLS}kcp.server_list.capture.zone = 'zone'\nkcp.auth.body = 'zone={{zone}}'");
    for (choice, expected) in [("spread", "1313"), ("first", "1111")] {
        let mut zones = String::new();
        let results = with_web(
            profile(
                4,
                1,
                &format!("{more}\nkcp.server_list.choose = '{choice}'"),
            ),
            |request| match request.body.last() {
                None => {
                    reply(json!({ "servers": [entry(1, true), entry(2, false), entry(3, true)] }))
                }
                Some(&zone) => {
                    zones.push(zone.into());
                    reply(json!({ "token": "guest" }))
                }
            },
        );
        assert_eq!((&*zones, results.total("joins")), (expected, 4));
    }
}

#[test]
fn a_list_that_is_of_no_use_says_why() {
    for (list, expected) in [
        (
            "<html>",
            "server_list bad_reply: the server list is not JSON",
        ),
        (
            "{}",
            "server_list bad_reply: the server list has no list at \"servers\"",
        ),
        (
            r#"{"servers": null}"#,
            "server_list no_server: the server list is empty",
        ),
        (
            r#"{"servers": [{"open": false}]}"#,
            "server_list no_server: the server list has no entry that fits `where`",
        ),
        (
            r#"{"servers": [{"open": true}]}"#,
            "server_list bad_reply: the server list has no usable host",
        ),
        (
            r#"{"servers": [{"open": true, "host": "127.0.0.1", "port": 70000, "public_key": ""}]}"#,
            "auth bad_address: `port` is not 1 to 65535",
        ),
    ] {
        let results = with_web(profile(1, 1, URLS), |request| {
            reply(if request.body.is_empty() {
                list
            } else {
                r#"{"token": "guest"}"#
            })
        });
        assert_eq!(errors(&results), [expected]);
    }
}

#[test]
fn a_web_server_that_does_not_answer_loses_its_steps() {
    let results = with_web(profile(3, 1, &format!("{URLS}load.rejoin = false")), |_| {
        Err(Failure::new("web_timeout", "no reply"))
    });
    assert_eq!(
        ["request_server_list", "auth", "request_auth"].map(|metric| counts(&results, metric)),
        [(0, 3), (0, 3), (0, 0)]
    );
}

#[test]
fn the_cookies_of_one_reply_can_go_with_the_next_request() {
    let steps =
        "[[kcp.web]]\nname = 'sign_in'\nurl = 'https://{target}/in'\ncapture.jar = '$cookies'
        [[kcp.web]]\nname = 'enter'\nurl = 'https://{target}/enter'\nheaders.Cookie = '{jar}'";
    let mut sent = Vec::new();
    let results = with_web(profile(1, 1, steps), |request| {
        sent.push(
            request
                .headers
                .into_iter()
                .find(|(name, _)| name.eq_ignore_ascii_case("cookie"))
                .map(|it| it.1),
        );
        reply("<p>Welcome</p>").map(|it| WebResponse {
            cookies: vec!["a=1".into(), "b=2".into()],
            ..it
        })
    });
    assert_eq!(errors(&results), [""; 0]);
    assert_eq!(sent, [None, Some("a=1; b=2".to_owned())]);
}
