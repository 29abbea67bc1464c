//! Honest clients that send too fast, too slowly or not at all, and a machine that runs out of things.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::harness::*;
use crate::process::{alone, eventually};
use crate::server::*;

const RAW_UPLOAD: &str = "POST /v1/listen?encoding=linear32&sample_rate=16000 HTTP/1.0";

/// Ten minutes, which the real model needs minutes for on a CPU.
fn long_talk() -> Vec<f32> {
    [two_sentences(), vec![0.0; RATE]].concat().repeat(55)
}

fn begin_upload(server: &Server, samples: &[f32]) -> TcpStream {
    let (mut connection, bytes) =
        (TcpStream::connect(&server.address).unwrap(), bytemuck::cast_slice(samples));
    write!(connection, "{RAW_UPLOAD}\r\nContent-Length: {}\r\n\r\n", size_of_val(samples)).unwrap();
    connection.write_all(bytes).unwrap();
    connection
}

fn response(mut connection: TcpStream) -> String {
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn senders_far_ahead_have_their_pings_answered_delay_nobody_and_are_told_where_a_stop_has_left_them()
 {
    let (_turn, talk) = (alone(), long_talk());
    let Some(mut server) = Server::real("{device: cpu, serve: {shutdown_timeout_ms: 8000}}") else {
        return;
    };
    let (mut senders, mut events) = ([(); 8].map(|()| server.stream("")), vec![Vec::new(); 8]);
    for (sender, events) in senders.iter_mut().zip(&mut events) {
        sender.play(&talk[..talk.len() / 4]);
        sender.send(Message::Ping(Default::default()));
        while let Message::Text(text) = sender.0.read().unwrap() {
            events.push(serde_json::from_str::<Value>(&text).unwrap());
        }
    }
    let [left, unfinished] = [(); 2].map(|()| begin_upload(&server, &talk));
    assert!(response(begin_upload(&server, &clip(KETTLE))).contains(KETTLE_TEXT));
    let mut speaker = server.stream("");
    for packet in clip(KETTLE).chunks(RATE / 10) {
        speaker.play(packet);
        std::thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(texts(&speaker.end()), [KETTLE_TEXT]);
    drop(left);
    server.wait_for_metric("uploads", 1.0);

    server.process.signal("TERM");
    for (sender, mut events) in senders.iter_mut().zip(events) {
        events.extend(sender.rest());
        let error = events.pop().unwrap();
        let last_end = finals(events).last().map_or(json!(0.0), |last| last["end"].clone());
        assert_eq!(
            (&error["code"], &error["transcribed_until"]),
            (&json!("shutting_down"), &last_end)
        );
    }
    assert!(response(unfinished).starts_with("HTTP/1.0 503"));
    server.process.wait().success();
}

#[test]
fn a_stop_finishes_all_that_a_sender_has_sent_if_there_is_time() {
    // A sender gets only the time that other programs leave, so the timeout is one that cannot run out.
    let (server, talk) = (Server::tiny("shutdown_timeout_ms: 86400000"), long_talk());
    let mut client = server.stream("");
    client.play(&talk);
    server.process.signal("TERM");
    let mut events = client.rest();
    let until = events.pop().unwrap()["transcribed_until"].as_f64().unwrap();
    assert!((until - talk.len() as f64 / RATE as f64).abs() < 0.01, "{until}");
    assert_eq!(finals(events), offline_samples(&talk));
}

#[test]
fn a_sender_that_pings_and_closes_after_its_last_message_gets_its_pong_and_all_its_words() {
    let (server, talk) = (Server::tiny(""), long_talk());
    let mut client = server
        .connect("/v1/listen?encoding=linear32&sample_rate=16000&punctuate=true", &[])
        .unwrap();
    client.play(&talk);
    client.say(json!({"type": "CloseStream"}));
    client.send(Message::Ping(Default::default()));
    client.0.close(None).unwrap();
    let messages = Vec::from_iter(std::iter::from_fn(|| client.0.read().ok()));
    let text = |message: &Message| {
        let event: Value = serde_json::from_str(message.to_text().ok()?).ok()?;
        Some(event["channel"]["alternatives"][0]["transcript"].as_str()?.to_owned())
    };
    let said = Vec::from_iter(messages.iter().filter_map(text).filter(|text| !text.is_empty()));
    assert_eq!(said, texts(&offline_samples(&talk)));
    assert!(messages.iter().any(Message::is_pong));
}

#[test]
fn a_stop_in_mid_speech_leaves_the_cut_word_to_the_next_server() {
    let (_turn, speech) = (alone(), clip(KETTLE));
    let (Some(mut stopping), Some(next)) = (Server::real(""), Server::real("")) else { return };
    // These fall within "kettle", "before", "guests" and "arrive".
    let cuts =
        [1.1, 1.6, 2.1, 2.55].into_iter().flat_map(|seconds| [(seconds, true), (seconds, false)]);
    let clients = Vec::from_iter(cuts.map(|(seconds, is_resumable)| {
        let mut client = stopping.stream(&format!("endpoint_ms=10000&resumable={is_resumable}"));
        client.play(&speech[..(seconds * RATE as f64) as usize]);
        (client, seconds, is_resumable)
    }));
    stopping.process.signal("TERM");
    // Each goes on sending, but too little to move its cut.
    let keep_sending = |(mut client, seconds, is_resumable): (Client, f64, bool)| {
        let (mut events, mut at) = (Vec::<Value>::new(), (seconds * RATE as f64) as usize);
        client.0.get_ref().set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        while events.last().is_none_or(|event| event["type"] != "error") {
            client.play(&speech[at..at + 1]);
            at += 1;
            events.extend(
                client
                    .0
                    .read()
                    .ok()
                    .and_then(|it| serde_json::from_slice::<Value>(&it.into_data()).ok()),
            );
        }
        (events, seconds, is_resumable)
    };
    let results = std::thread::scope(|scope| {
        let threads =
            Vec::from_iter(clients.into_iter().map(|own| scope.spawn(move || keep_sending(own))));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    for (mut events, seconds, is_resumable) in results {
        let until = events.pop().unwrap()["transcribed_until"].as_f64().unwrap();
        if !is_resumable {
            // It may not send its audio again, so it gets all the words that it can.
            let text = texts(&finals(events)).join(" ");
            assert!(
                KETTLE_TEXT.starts_with(&format!("{text} ")) && until > seconds - 1.0,
                "{until}: {text}"
            );
            continue;
        }
        let mut client = next.stream("");
        client.play(&speech[(until * RATE as f64) as usize..]);
        let both = [finals(events), client.end()].concat();
        assert_eq!(texts(&both).join(" "), KETTLE_TEXT, "{until}");
    }
    stopping.process.wait().success();
}

#[test]
fn a_sender_is_only_slowed_without_a_temporary_folder_and_an_upload_is_refused() {
    let (mut command, scratch, talk) = (tiny(&[]), Scratch::new(), long_talk());
    command.env("TMPDIR", scratch.path("missing"));
    let server = Server::start(command, "");
    let mut client = server.stream("");
    client.play(&talk);
    assert_eq!(client.end(), offline_samples(&talk));
    assert_eq!(server.request("POST /v1/listen", &[], "").0, 500);
    server.process.stderr.after("an upload cannot be stored");
}

#[test]
fn an_upload_that_trickles_loses_its_slot() {
    let server = Server::tiny("idle_timeout_ms: 1000");
    let mut slow = TcpStream::connect(&server.address).unwrap();
    write!(slow, "{RAW_UPLOAD}\r\nContent-Length: 999999\r\n\r\n").unwrap();
    eventually(|| {
        slow.write_all(&[0]).ok();
        (server.metric(r#"errors_total{code="idle"}"#) == 1.0).then_some(())
    });
    server.wait_for_metric("uploads", 0.0);
}

#[test]
fn streams_that_nobody_resumes_make_room_from_the_oldest_on() {
    let server = Server::tiny("max_streams: 2");
    let tokens = ["a", "b"].map(|room| {
        let mut viewer = server.connect(&format!("/v1/rooms/{room}"), &[]).unwrap();
        viewer.next_of("speaker");
        let (_, ready) = server.try_stream(&format!("resumable=true&room={room}"));
        while viewer.next_of("speaker")["present"] == true {}
        ready["token"].as_str().unwrap().to_owned()
    });
    // A request that is refused anyway takes nobody's place.
    for path in ["/v2/listen?eot_threshold=7", "/v1/listen?language=ja", "/vosk?sample_rate=1"] {
        assert_eq!(server.connect(path, &[]).err(), Some(400));
    }
    assert_eq!(server.metric("streams"), 2.0);
    let _newcomer = server.stream("");
    assert_eq!(server.try_stream(&format!("resume={}", tokens[0])).1["code"], "cannot_resume");
    let _resumed = server.stream(&format!("resume={}", tokens[1]));
    assert_eq!(server.try_stream("").1["code"], "overloaded");
}

#[test]
fn a_viewer_stays_only_while_it_answers_pings() {
    let server = Server::tiny("idle_timeout_ms: 1000");
    let [mut alive, _gone] = [(); 2].map(|()| server.connect("/v1/rooms/hall", &[]).unwrap());
    (0..7).for_each(|_| assert!(!alive.0.read().unwrap().is_close()));
    assert_eq!(server.metric(r#"errors_total{code="idle"}"#), 1.0);
    assert_eq!(server.metric("viewers"), 1.0);
}

#[cfg(unix)]
#[test]
fn running_out_of_files_is_logged_and_passes() {
    let (own, mut limited) = (tiny(&[]), Command::new("sh"));
    limited
        .args(["-c", r#"ulimit -n 40 && exec "$0" "$@""#])
        .arg(own.get_program())
        .args(own.get_args());
    let server = Server::start(limited, "");
    let connections = [(); 50].map(|()| TcpStream::connect(&server.address).unwrap());
    server.process.stderr.after("connections cannot be accepted");
    drop(connections);
    server.stream("");
}
