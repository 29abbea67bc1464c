//! Who may connect, and what the log keeps to itself.

use std::net::TcpListener;

use serde_json::json;

use crate::harness::*;
use crate::server::*;

const KEY: &str = "a/long+key(1)=";

#[test]
fn an_address_that_is_open_to_others_or_taken_is_refused() {
    run(&mut tiny(&["serve", "--bind", "0.0.0.0:0"]))
        .failure(2, &["SAYSO_API_KEY", "--allow-unauthenticated"]);
    run(tiny(&["serve"]).env("SAYSO_API_KEY", "")).failure(2, &["API key"]);
    run(&mut tiny(&["serve", "--bind", "8750"])).failure(2, &["HOST:PORT"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    run(&mut tiny(&["serve", "--bind", &address])).failure(2, &[&address, "in use"]);
}

#[test]
fn a_key_is_needed_for_all_but_the_page_and_the_probes() {
    let (server, bearer) = (Server::tiny(&format!("api_keys: ['{KEY}']")), format!("Bearer {KEY}"));
    for path in ["/v1/stream", "/v1/rooms/hall"] {
        let first = |headers: Headers| server.connect(path, headers).unwrap().next().unwrap();
        assert_eq!(first(&[])["code"], "unauthorized");
        assert_eq!(
            first(&[("authorization", &bearer[..bearer.len() - 1])])["code"],
            "unauthorized"
        );
        assert_eq!(first(&[("authorization", &bearer)])["type"], "ready");
        assert_eq!(
            first(&[("sec-websocket-protocol", "token, a%2Flong%2Bkey%281%29%3D")])["type"],
            "ready"
        );
    }
    let paths = ["GET /", "GET /healthz", "GET /readyz", "GET /metrics", "POST /v1/subtitles"];
    assert_eq!(paths.map(|path| server.request(path, &[], "").0), [200, 200, 200, 401, 401]);
    assert_eq!(server.request("GET /metrics", &[("Authorization", &bearer)], "").0, 200);

    let public = Server::tiny(&format!("api_keys: ['{KEY}'], public_rooms: true"));
    assert_eq!(public.connect("/v1/rooms/hall", &[]).unwrap().next().unwrap()["type"], "ready");
    assert_eq!(public.try_stream("room=hall").1["code"], "unauthorized");
}

#[test]
fn pages_of_other_sites_cannot_connect_unless_they_are_listed() {
    let server = Server::tiny("allowed_origins: ['https://Listed.example/']");
    let own = format!("http://{}", server.address);
    for path in ["/v1/stream", "/v1/rooms/hall"] {
        let status = |headers: Headers| server.connect(path, headers).err();
        for origin in
            ["https://other.example", "null", "http://127.0.0.1:1", "http://listed.example"]
        {
            assert_eq!(status(&[("origin", origin)]), Some(403), "{origin}");
        }
        assert_eq!(
            status(&[("origin", "http://other.example"), ("host", "other.example")]),
            Some(403)
        );
        assert_eq!(
            [&own, "https://listed.example"].map(|origin| status(&[("origin", origin)])),
            [None; 2]
        );
    }
}

#[test]
fn the_log_names_streams_but_holds_no_key_token_phrase_or_word() {
    let mut command = tiny(&[]);
    command.env("SAYSO_API_KEY", KEY);
    let mut server = Server::start(command, "");
    let (path, bearer) = ("/v1/stream?encoding=f32le&resumable=true", format!("Bearer {KEY}"));
    let mut client = server.connect(path, &[("authorization", &bearer)]).unwrap();
    let ready = client.next_of("ready");
    client.say(json!({"type": "configure", "phrases": ["Hidden++"]}));
    client.play(&clip(HARBOUR));
    let finals = client.end();
    server.process.signal("TERM");
    let log = server.process.wait().success().stderr;
    assert!(log.contains("stream id=0: closed"), "{log}");
    assert!(texts(&finals)[0].len() > 5, "a shorter text could be in the log by chance");
    for secret in [KEY, ready["token"].as_str().unwrap(), "Hidden", texts(&finals)[0]] {
        assert!(!log.contains(secret), "{log}");
    }
}
