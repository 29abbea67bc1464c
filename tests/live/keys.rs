//! Named keys, their tokens and limits on every route, and TLS.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tokio_tungstenite::tungstenite;

use crate::certificates::certificate;
use crate::harness::*;
use crate::process::{Process, eventually};
use crate::server::*;

const KEYS: &str = "api_keys: [the-owner-key], keys: {shop: {key: the-shop-key, max_streams: 1, max_uploads: 0}, \
                    staff: {key: the-staff-key}, screen: {key: the-screen-key, watch_only: true}}";
const STREAMS: [&str; 5] = ["/v1/stream", "/v1/listen", "/v2/listen", "/v1/realtime", "/vosk"];
const UPLOADS: [&str; 2] = ["POST /v1/listen", "POST /v1/audio/transcriptions"];
const OPERATIONS: [&str; 4] =
    ["POST /v1/tokens", "POST /v1/auth/grant", "POST /v1/realtime/client_secrets", "GET /metrics"];

/// Returns 101 if the caller gets in. A refusal on the websocket is given as its status.
fn status(server: &Server, route: &str, key: &str) -> u16 {
    let bearer = format!("Bearer {key}");
    let headers = [("Authorization", &bearer[..])];
    if route.contains(' ') {
        return server.request(route, &headers, "").0;
    }
    match server.connect(route, &headers) {
        Ok(mut client) if route.starts_with("/v1/stream") || route.starts_with("/v1/rooms") => {
            match client.next().unwrap()["code"].as_str() {
                None => 101,
                Some("unauthorized") => 401,
                Some("forbidden") => 403,
                Some("key_limit") => 429,
                Some(code) => panic!("{code}"),
            }
        }
        connected => connected.map_or_else(|status| status, |_| 101),
    }
}

#[track_caller]
fn assert_status(server: &Server, routes: &[&str], key: &str, expected: u16) {
    routes.iter().for_each(|route| assert_eq!(status(server, route, key), expected, "{route}"));
}

fn mint(server: &Server, key: &str, request: Value) -> String {
    let headers = [("Authorization", &format!("Bearer {key}")[..])];
    let (_, body) = server.request("POST /v1/tokens", &headers, &request.to_string());
    serde_json::from_str::<Value>(&body).unwrap()["token"].as_str().expect(&body).into()
}

#[test]
fn a_missing_key_and_an_expired_or_changed_token_are_refused_on_every_route() {
    let (server, replica) = (Server::tiny(KEYS), Server::tiny(KEYS));
    let [brief, token] =
        [1, 600].map(|ttl| mint(&server, "the-staff-key", json!({"ttl_seconds": ttl})));
    assert_status(&replica, &STREAMS, &token, 101);
    assert_status(&server, &OPERATIONS, &token, 403);
    assert_status(&server, &OPERATIONS, "the-staff-key", 200);
    for offer in [format!("bearer, {token}"), format!("realtime, openai-insecure-api-key.{token}")]
    {
        server.connect("/v1/realtime", &[("Sec-WebSocket-Protocol", &offer)]).unwrap();
    }
    server.connect(&format!("/vosk?key={token}"), &[]).unwrap();

    eventually(|| (status(&server, "GET /v1/models", &brief) == 401).then_some(()));
    let extended = [token.split_once('.').unwrap().0, brief.split_once('.').unwrap().1].join(".");
    let of_an_open_server = mint(&Server::tiny(""), "", json!({}));
    let others = ["/v1/rooms/hall", "GET /v1/models", "GET /v1/models/a", "POST /v1/subtitles"];
    for key in ["", &brief, &extended, &of_an_open_server] {
        assert_status(&server, &[&STREAMS[..], &UPLOADS, &OPERATIONS, &others].concat(), key, 401);
    }
    assert!(!server.process.stderr.text().contains("ek_"));
}

#[test]
fn a_room_can_be_watched_without_the_right_to_speak() {
    let server = Server::tiny(KEYS);
    let token = mint(&server, "the-staff-key", json!({"watch": "Hall"}));
    for key in [&token[..], "the-screen-key"] {
        assert_status(&server, &["/v1/rooms/hall"], key, 101);
        assert_status(&server, &[&STREAMS[..], &UPLOADS, &OPERATIONS].concat(), key, 403);
    }
    assert_status(&server, &["/v1/rooms/office"], &token, 403);
    assert_status(&server, &["/v1/rooms/hall"], &mint(&server, "the-staff-key", json!({})), 403);
}

#[test]
fn a_key_and_its_tokens_share_their_limits_and_their_usage() {
    let server = Server::tiny(KEYS);
    let token = mint(&server, "the-shop-key", json!({}));
    let headers = [("Authorization", &format!("Bearer {token}")[..])];
    let mut client = server.connect("/v1/stream?encoding=f32le", &headers).unwrap();
    client.next_of("ready");
    assert_status(&server, &[&STREAMS[..], &UPLOADS].concat(), "the-shop-key", 429);
    assert_status(&server, &STREAMS, "the-staff-key", 101);
    client.play(&[0.0; 2 * RATE]);
    client.end();
    let (_, report) =
        server.request("GET /metrics", &[("Authorization", "Bearer the-owner-key")], "");
    for line in [
        r#"sayso_key_audio_seconds_total{key="shop"} 2.0"#,
        r#"sayso_key_audio_seconds_total{key="staff"} 0.0"#,
        r#"sayso_key_streams{key="shop"} 0"#,
        r#"sayso_key_requests_total{key="shop"} 9"#,
    ] {
        assert!(report.lines().any(|own| own == line), "{line} is not in {report}");
    }
    let (_, own) = server.request("GET /metrics", &[("Authorization", "Bearer the-staff-key")], "");
    assert!(own.contains("staff") && !own.contains("shop"), "{own}");
}

#[test]
fn keys_that_cannot_be_told_apart_or_written_in_the_metrics_are_refused() {
    let scratch = Scratch::new();
    for (keys, cause) in [
        ("{a: {key: the-same-key}, b: {key: the-same-key}}", "twice"),
        ("{'a\"}': {key: a-good-key}}", "letters"),
        ("{a: {key: short}}", "8 or more"),
    ] {
        let config = scratch.write("sayso.yaml", format!("serve: {{keys: {keys}}}"));
        run(&mut tiny(&["serve", "--config", &config])).failure(2, &[cause]);
    }
}

#[test]
fn with_a_certificate_pages_and_streams_come_over_tls() {
    let scratch = Scratch::new();
    let [Some([certificate, key]), Some([_, other_key])] =
        ["own", "other"].map(|name| certificate(&scratch, name))
    else {
        return;
    };
    let serve = |certificate: &str, key: &str| {
        tiny(&["serve", "--port", "0", "--tls-certificate", certificate, "--tls-key", key])
    };
    run(&mut serve(&certificate, &other_key)).failure(2, &["other.key", "does not fit"]);
    run(&mut serve(&key, &certificate)).failure(2, &["own.key", "no certificate"]);
    run(&mut tiny(&["serve", "--tls-key", &key])).failure(2, &["tls_certificate"]);

    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(&certificate).unwrap()).unwrap();
    let as_notepad_saves = std::fs::read_to_string(&certificate).unwrap().replace('\n', "\r\n");
    scratch.write("own.crt", format!("\u{feff}{as_notepad_saves}"));
    let server = Process::start(&mut serve(&certificate, &key));
    let address =
        server.stderr.after("listening on https://").split(',').next().unwrap().to_owned();
    assert!(address.starts_with("127.0.0.1:") && !address.ends_with(":8750"));
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());
    let connect = || {
        let tls = ClientConnection::new(config.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        StreamOwned::new(tls, TcpStream::connect(&address).unwrap())
    };
    // A client that never begins its handshake holds up no other.
    let (_silent, mut page, mut start) = (TcpStream::connect(&address), connect(), [0; 12]);
    page.write_all(b"GET / HTTP/1.0\r\n\r\n").and_then(|()| page.read_exact(&mut start)).unwrap();
    assert_eq!(&start, b"HTTP/1.0 200");
    let (mut socket, _) =
        tungstenite::client(format!("wss://{address}/v1/stream"), connect()).unwrap();
    assert!(socket.read().unwrap().to_text().unwrap().contains("ready"));
}
