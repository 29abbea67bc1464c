//! Many streams, slow ones, and more than there is time for.

use std::thread::{self, sleep};
use std::time::Duration;

use serde_json::json;

use crate::harness::*;
use crate::process::{alone, eventually};
use crate::server::*;

#[test]
fn channels_return_to_zero_after_thousands_of_connections() {
    let (_turn, server, speech) = (alone(), Server::tiny("max_streams: 2000"), clip(KETTLE));
    for index in 0..2000 {
        let mut client = server.stream("");
        client.play(&speech[..RATE]);
        if index % 2 == 0 {
            client.end();
        }
    }
    assert_eq!(server.metric("streams_opened_total"), 2000.0);
    server.wait_for_metric("streams", 0.0);
    server.wait_for_metric("channels", 0.0);
}

#[test]
fn a_client_that_never_reads_holds_up_nobody_and_is_ended() {
    let (_turn, server) = (alone(), Server::tiny(""));
    let (mut deaf, expected) = (server.stream(""), offline(&[HARBOUR]));
    // Each of these is answered with a warning, which fills the network far sooner than finals do.
    let command = json!({"type": "configure", "phrases": vec!["9".repeat(200); 100]});
    eventually(|| {
        (0..50).for_each(|_| deaf.say(command.clone()));
        let mut other = server.stream("");
        other.play(&clip(HARBOUR));
        assert_eq!(other.end(), expected);
        (server.metric(r#"errors_total{code="slow_reader"}"#) > 0.0).then_some(())
    });
    server.wait_for_metric("streams", 0.0);
}

#[test]
fn a_server_that_was_stalled_catches_up() {
    let (server, samples) = (Server::tiny(""), two_sentences());
    let mut client = server.stream("");
    client.play(&samples[..RATE]);
    server.process.signal("STOP");
    client.play(&samples[RATE..2 * RATE]);
    sleep(Duration::from_secs(2));
    server.process.signal("CONT");
    client.play(&samples[2 * RATE..]);
    server.wait_for_metric("audio_seconds_total", samples.len() as f64 / RATE as f64);
    let (found, expected) = (client.end(), offline_samples(&samples));
    assert_eq!(found.len(), 2);
    for (found, expected) in found.iter().zip(&expected) {
        let apart = |key: &str| found[key].as_f64().unwrap() - expected[key].as_f64().unwrap();
        assert!(apart("start").abs() < 0.5 && apart("end").abs() < 0.5, "{found} {expected}");
    }
}

#[test]
fn overload_is_reported_and_refuses_new_streams_but_loses_no_word() {
    let _turn = alone();
    let Some(server) = Server::real("{device: cpu, threads: 1, serve: {max_delay_ms: 1500}}")
    else {
        return;
    };
    let (speech, mut clients) = (clip(HARBOUR), [(); 28].map(|()| server.stream("")));
    thread::scope(|scope| {
        scope.spawn(|| {
            eventually(|| (server.try_stream("").1["code"] == "overloaded").then_some(()))
        });
        for packet in speech.chunks(RATE / 10) {
            clients.iter_mut().for_each(|client| client.play(packet));
            sleep(Duration::from_millis(100));
        }
        clients.iter_mut().for_each(|client| client.say(json!({"type": "end"})));
        for client in &mut clients {
            scope.spawn(|| {
                let events = client.rest();
                assert!(events.iter().any(|event| event["type"] == "overload"));
                assert_eq!(texts(&finals(events)), [HARBOUR_TEXT]);
            });
        }
    });
    eventually(|| (server.try_stream("").1["type"] == "ready").then_some(()));
}

#[test]
fn streams_are_shared_out_over_devices_with_the_same_finals() {
    let mut command = sayso();
    command.args(["--model", &TINY_MODEL]);
    let server = Server::start(command, "{devices: [cpu, cpu], threads: 1}");
    let mut clients = [(); 4].map(|()| server.stream(""));
    clients.iter_mut().for_each(|client| client.play(&clip(HARBOUR)));
    assert_eq!(clients.map(|mut client| client.end()), [(); 4].map(|()| offline(&[HARBOUR])));
    assert_eq!(server.metric("max_streams"), 64.0);
}

#[test]
fn the_load_generator_reports_delays_errors_and_refusals() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let item =
        json!({"audio_filepath": absolute(KETTLE), "text": KETTLE_TEXT.replace("kettle", "oven")});
    let manifest = scratch.write("set.jsonl", item.to_string());
    let arguments = ["bench", "streams", &manifest, "--seconds", "6", "--format", "json"];
    let Some(mut command) = real(&arguments) else { return };
    let report = run(&mut command).success().json().remove(0);
    assert!(report["words"] == 9 && report["substitutions"] == 1, "{report}");
    assert!(
        ["word_delay", "final_delay"].iter().all(|delay| report[delay]["p50"].is_number()),
        "{report}"
    );

    let server = Server::tiny("max_streams: 1");
    let url = format!("ws://{}/v1/stream", server.address);
    let ran =
        run(sayso().args(["bench", "streams", "--url", &url, "--streams", "2", "--seconds", "2"]));
    assert!(ran.code == Some(1) && ran.stdout.contains("failed: overloaded"), "{ran:?}");
}
