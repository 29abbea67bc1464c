//! Vosk's protocol, and the server's keys, limits and metrics in all the other services' protocols.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::harness::*;
use crate::process::alone;
use crate::server::{Client, Server};

const RAW: &str = "/v1/listen?encoding=linear32&sample_rate=16000";

/// Waits for one reply to each frame, as Vosk's own client does, and returns the finals.
fn speak_vosk(client: &mut Client, pcm: &[u8], frame_bytes: usize) -> Vec<Value> {
    let mut replies = Vec::new();
    for frame in pcm.chunks(frame_bytes) {
        client.send(frame);
        replies.push(client.0.read().unwrap().into_text().unwrap());
    }
    assert!(replies.iter().any(|reply| reply.starts_with(r#"{"partial" : ""#)));
    let mut replies: Vec<Value> =
        replies.iter().map(|reply| serde_json::from_str(reply).unwrap()).collect();
    client.send(r#"{"eof" : 1}"#);
    replies.extend(<[Value; 1]>::try_from(client.rest()).unwrap());
    replies.into_iter().filter(|reply| reply.get("partial").is_none()).collect()
}

#[test]
fn vosk_gets_one_reply_for_each_frame_with_and_without_a_configuration() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let (Some(server), Some(_)) = (Server::real(""), tool("ffmpeg")) else { return };
    let audio = scratch.write("a.wav", wav(&two_sentences(), 1, RATE as u32));
    let pcm = |rate| {
        let arguments = ["-i", &audio, "-ar", rate, "-f", "s16le", "-"];
        tool("ffmpeg").unwrap().args(arguments).output().unwrap().stdout
    };
    let expected = run(&mut real(&["transcribe", "--format", "json", &audio]).unwrap()).json();
    let words = |results: &[Value], key| -> Vec<Value> {
        results.iter().filter_map(|it| it.get::<&str>(key)?.as_array().cloned()).flatten().collect()
    };
    let expected = words(expected[0]["segments"].as_array().unwrap(), "words");
    let assert_right = |found: Vec<Value>| {
        assert_eq!(found.len(), expected.len(), "{found:?}");
        for (found, expected) in found.iter().zip(&expected) {
            let apart = |key: &str| found[key].as_f64().unwrap() - expected[key].as_f64().unwrap();
            assert_eq!(found["word"].as_str().unwrap().to_lowercase(), expected["word"]);
            assert!(apart("start").abs() < 0.2 && apart("end").abs() < 0.2, "{found} {expected}");
        }
    };

    // The client fails unless its subprotocol is echoed.
    let mut asterisk = server.connect("/vosk", &[("Sec-WebSocket-Protocol", "ws")]).unwrap();
    assert_right(words(&speak_vosk(&mut asterisk, &pcm("8000"), 3200), "result"));

    let mut freeswitch = server.connect("/vosk?sample_rate=16000", &[]).unwrap();
    assert_right(words(&speak_vosk(&mut freeswitch, &pcm("16000"), 3200), "result"));

    let mut jigasi = server.connect("/vosk", &[]).unwrap();
    jigasi.send(r#"{"config" : {"sample_rate" : 48000.0, "phrase_list" : ["Kettle", "[unk]"]}}"#);
    let finals = speak_vosk(&mut jigasi, &pcm("48000"), 1920);
    assert!(finals[0]["text"].as_str().unwrap().contains("Kettle"));
    assert_right(words(&finals, "result"));

    let mut client = server.connect("/vosk", &[]).unwrap();
    client.say(json!({"config": {"max_alternatives": 3, "phrase_list": ["partial = kettle"]}}));
    client.send(&pcm("8000")[..clip(KETTLE).len()]);
    client.next().unwrap();
    client.say(json!({"reset": 1}));
    let reply = client.0.read().unwrap().into_text().unwrap();
    assert!(!reply.contains(r#""partial""#), "FreeSWITCH would take {reply} for a partial");
    let reply: Value = serde_json::from_str(&reply).unwrap();
    assert_eq!(reply["alternatives"][0]["text"], KETTLE_TEXT.replace("kettle", "partial"));
    assert_eq!(reply["alternatives"][0]["result"][3]["word"], "partial");
}

#[test]
fn keys_and_origins_hold_in_every_protocol() {
    let server = Server::tiny("api_keys: [the-right-key]");
    for path in ["/vosk", "/vosk?key=the-wrong-key", RAW] {
        assert_eq!(server.connect(path, &[]).err(), Some(401));
    }
    server.connect("/vosk?key=the-right-key", &[]).unwrap();
    server.connect(RAW, &[("Authorization", "token the-right-key")]).unwrap();
    server.connect(RAW, &[("Sec-WebSocket-Protocol", "token, the-right-key")]).unwrap();
    let foreign = [("Authorization", "Token the-right-key"), ("Origin", "https://example.com")];
    assert_eq!(server.connect("/vosk?key=the-right-key", &foreign).err(), Some(403));
    for (request, field) in [
        ("POST /v1/listen", "err_msg"),
        ("POST /v1/audio/transcriptions", "error"),
        ("GET /v1/models", "error"),
    ] {
        let (status, body) = server.request(request, &[], "");
        assert!(status == 401 && body.contains(&format!("\"{field}\"")), "{body}");
        assert_eq!(server.request(request, &foreign, "").0, 403);
    }
    assert!(!server.process.stderr.text().contains("-key"));
    run(&mut tiny(&["serve", "--bind", "127.0.0.1:0", "--wyoming-bind", "0.0.0.0:0"]))
        .failure(2, &["--wyoming-allow-remote"]);
}

#[test]
fn limits_and_metrics_hold_in_every_protocol() {
    let limits = "max_streams: 1, max_uploads: 1, max_phrases: 1, max_message_bytes: 2000";
    let server = Server::tiny(&format!("{limits}, wyoming_bind: '127.0.0.1:0'"));
    let wyoming = |events: &str| {
        let (mut connection, mut answer) =
            (TcpStream::connect(server.wyoming_address()).unwrap(), String::new());
        connection.write_all(events.as_bytes()).unwrap();
        connection.read_to_string(&mut answer).map(|_| answer).unwrap()
    };
    let first = server.connect("/vosk", &[]).unwrap();
    for path in ["/vosk", RAW, "/v1/listen"] {
        assert_eq!(server.connect(path, &[]).err(), Some(503));
    }
    let chunk = json!({"type": "audio-chunk", "data": {"rate": 16000, "width": 2, "channels": 1}});
    assert!(wyoming(&format!("{chunk}\n")).contains("overloaded"));
    assert!(wyoming("{\"type\": \"a\", \"payload_length\": 2001}\n").contains("too_large"));
    assert!(wyoming("POST / HTTP/1.1\r\n").contains("bad_message"));
    drop(first);

    for (query, status) in [
        ("&keyterm=a&keyterm=b", 413),
        ("&redact=pii", 400),
        ("&diarize=True", 400),
        ("&language=de", 400),
        ("&channels=0", 400),
        ("&channels=2&multichannel=true", 503),
    ] {
        server.wait_for_metric("streams", 0.0);
        assert_eq!(server.connect(&format!("{RAW}{query}"), &[]).err(), Some(status), "{query}");
    }
    for (path, message, variant) in [
        (RAW, Message::binary(vec![0; 2001]), "too_large"),
        (RAW, Message::text("{"), "bad_message"),
        (RAW, Message::binary(vec![255; 8]), "bad_audio"),
        (
            "/v1/listen?diarize=false&brand_new=1",
            Message::binary(&b"RIFF0000WAVEdata\0\0\0\0"[..]),
            "bad_audio",
        ),
    ] {
        server.wait_for_metric("streams", 0.0);
        let mut client = server.connect(path, &[]).unwrap();
        client.send(message);
        assert_eq!(client.rest().last().unwrap()["variant"], variant);
    }

    let mut slow = TcpStream::connect(&server.address).unwrap();
    slow.write_all(b"POST /v1/listen HTTP/1.0\r\nContent-Length: 9\r\n\r\n").unwrap();
    server.wait_for_metric("uploads", 1.0);
    assert_eq!(server.request("POST /v1/audio/transcriptions", &[], "").0, 503);
    drop(slow);
    server.wait_for_metric("uploads", 0.0);
    let (status, body) =
        server.request("POST /v1/listen?encoding=mulaw&sample_rate=8000", &[], &"~".repeat(8000));
    assert!(status == 200 && body.contains(r#""duration":1.0"#), "{body}");
    assert_eq!(server.metric("audio_seconds_total"), 1.0);
    assert_eq!(server.metric(r#"requests_total{protocol="vosk"}"#), 2.0);
    assert_eq!(server.metric(r#"errors_total{code="overloaded"}"#), 6.0);
}

#[test]
fn a_silent_vosk_client_stays_while_it_answers_pings() {
    let server = Server::tiny("idle_timeout_ms: 1000");
    let (mut alive, _gone) = (server.connect("/vosk", &[]).unwrap(), server.connect("/vosk", &[]));
    (0..3).for_each(|_| assert!(alive.0.read().unwrap().is_ping()));
    alive.send(vec![0; 320]);
    assert_eq!(alive.next().unwrap(), json!({"partial": ""}));
    assert_eq!(server.metric(r#"errors_total{code="idle"}"#), 1.0);
}

#[test]
fn a_final_comes_when_audio_stops_and_when_the_server_does() {
    let mut server = Server::tiny("");
    let mut paused = server.connect(RAW, &[]).unwrap();
    paused.play(&clip(KETTLE));
    assert_eq!(paused.next_of("Results")["speech_final"], true);

    let mut speaking = server.connect(&format!("{RAW}&interim_results=true"), &[]).unwrap();
    speaking.play(&clip(KETTLE));
    speaking.next_of("Results");
    server.process.signal("TERM");
    let events = speaking.rest();
    assert!(events.iter().any(|event| event["is_final"] == true), "{events:?}");
    assert_eq!(events.last().unwrap()["variant"], "shutting_down");
    paused.rest();
    server.process.wait().success();
}

#[test]
fn a_refusal_that_leaves_its_upload_unread_says_that_the_connection_closes() {
    let server = Server::tiny("");
    for path in ["/v1/listen?redact=pii", "/v1/audio/transcriptions"] {
        let (mut socket, mut response) =
            (TcpStream::connect(&server.address).unwrap(), String::new());
        let host = &server.address;
        write!(socket, "POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 99999\r\n\r\n")
            .unwrap();
        socket.read_to_string(&mut response).unwrap();
        assert!(response.starts_with("HTTP/1.1 400"), "{response}");
        assert!(response.contains("\r\nconnection: close\r\n"), "{response}");
    }
}

#[test]
fn flux_keeps_the_keywords_of_its_query_when_it_is_configured() {
    let _turn = crate::process::alone();
    let Some(server) = Server::real("") else { return };
    let path = "/v2/listen?encoding=linear32&sample_rate=16000&keywords=Kettle";
    let mut client = server.connect(path, &[]).unwrap();
    client.say(json!({"type": "Configure", "keyterms": ["Guests"]}));
    client.play(&[clip(KETTLE), vec![0.0; 2 * RATE]].concat());
    client.say(json!({"type": "CloseStream"}));
    let said = json!(client.rest()).to_string();
    assert!(said.contains("the Kettle on before the Guests arrive"), "{said}");
}
