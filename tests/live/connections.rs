//! What the connection loop decides for every protocol: pauses, stalls, slots and stopping.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;
use crate::process::{PATIENCE, eventually};
use crate::server::{Server, offline_samples, texts};

struct WyomingClient(BufReader<TcpStream>);

impl WyomingClient {
    fn connect(server: &Server) -> Self {
        let connection = TcpStream::connect(server.wyoming_address()).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(connection))
    }

    fn send(&mut self, kind: &str, payload: &[u8]) {
        let data = json!({"rate": RATE, "width": 2, "channels": 1});
        let header = json!({"type": kind, "data": data, "payload_length": payload.len()});
        self.0.get_mut().write_all(&[format!("{header}\n").as_bytes(), payload].concat()).unwrap();
    }

    /// Ends the request, and returns its text.
    fn stop(&mut self) -> String {
        self.send("audio-stop", &[]);
        let header: Value =
            serde_json::from_str(&(&mut self.0).lines().next().unwrap().unwrap()).unwrap();
        assert_eq!(header["type"], "transcript");
        let data = (&mut self.0).take(header["data_length"].as_u64().unwrap());
        serde_json::from_reader::<_, Value>(data).unwrap()["text"].as_str().unwrap().into()
    }
}

/// The project's clips have 16 bits, so nothing is lost.
fn pcm(samples: &[f32]) -> Vec<u8> {
    samples.iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes()).collect()
}

fn as_a_file(samples: &[f32]) -> String {
    let scratch = Scratch::new();
    let audio = scratch.write("a.wav", wav(samples, 1, RATE as u32));
    run(&mut tiny(&["transcribe", &audio])).success().stdout.trim_end().into()
}

#[test]
fn a_wyoming_client_that_pauses_before_its_stop_makes_the_server_refuse_nobody() {
    let server = Server::tiny("wyoming_bind: '127.0.0.1:0', max_delay_ms: 2000");
    let (mut client, speech) =
        (WyomingClient::connect(&server), [clip(KETTLE), vec![0.0; RATE]].concat());
    client.send("audio-chunk", &pcm(&speech));
    // The result is read while the client is silent, and not only with its next message.
    server.wait_for_metric("finals_total", 1.0);
    // The audio counts as spoken in real time, so this is its length and more than the delay allowed.
    std::thread::sleep(Duration::from_secs(7));
    assert_eq!(client.stop(), as_a_file(&speech));
    server.stream("");
    assert_eq!(server.metric("overloads_total"), 0.0);
}

#[test]
fn a_stopping_server_lets_a_wyoming_request_end_and_closes_a_connection_that_has_none() {
    let server = Server::tiny("wyoming_bind: '127.0.0.1:0'");
    let [mut speaking, mut idle] = [(); 2].map(|()| WyomingClient::connect(&server));
    let speech = clip(KETTLE);
    assert_eq!(idle.stop(), "");
    speaking.send("audio-chunk", &pcm(&speech[..RATE]));
    server.wait_for_metric("streams", 1.0);
    server.process.signal("TERM");
    assert_eq!(idle.0.read(&mut [0]).unwrap(), 0);
    speaking.send("audio-chunk", &pcm(&speech[RATE..]));
    assert_eq!(speaking.stop(), as_a_file(&speech));
    assert_eq!(speaking.0.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_stopping_server_reads_on_until_a_deepgram_client_has_answered_its_ping() {
    let (server, speech) = (Server::tiny(""), clip(KETTLE));
    let mut client = server
        .connect("/v1/listen?encoding=linear32&sample_rate=16000&punctuate=true", &[])
        .unwrap();
    client.play(&speech[..RATE]);
    server.process.signal("TERM");
    eventually(|| (server.request("GET /readyz", &[], "").0 == 503).then_some(()));
    // The client has not read yet, so it sends this before its answer.
    client.play(&speech[RATE..]);
    let mut events = client.rest();
    assert_eq!(events.pop().unwrap()["variant"], "shutting_down");
    let said = events
        .iter()
        .filter_map(|event| event["channel"]["alternatives"][0]["transcript"].as_str());
    assert_eq!(
        Vec::from_iter(said.filter(|text| !text.is_empty())),
        texts(&offline_samples(&speech))
    );
}

#[test]
fn a_client_that_closes_straight_after_its_last_message_still_gets_its_words() {
    let (server, speech) = (Server::tiny(""), clip(KETTLE));
    let mut client = server.connect("/vosk", &[]).unwrap();
    client.send(r#"{"config": {"sample_rate": 16000}}"#);
    client.send(pcm(&speech));
    client.send(r#"{"eof": 1}"#);
    client.0.close(None).unwrap();
    let mut said = Vec::new();
    while let Ok(message) = client.0.read() {
        let event: Value = serde_json::from_slice(&message.into_data()).unwrap_or_default();
        said.extend(event["text"].as_str().map(String::from));
    }
    assert_eq!(said.join(" "), texts(&offline_samples(&speech)).join(" "));
}

#[test]
fn a_vosk_client_keeps_its_slot_when_it_changes_its_settings() {
    let server = Server::tiny("max_streams: 1");
    let mut client = server.connect("/vosk", &[]).unwrap();
    client.send(vec![0; 320]);
    client.send(r#"{"config": {"sample_rate": 16000}}"#);
    client.send(r#"{"reset": 1}"#);
    // These answer the audio and the reset.
    assert!(client.next().is_some() && client.next().is_some());
    assert_eq!(server.connect("/vosk", &[]).err(), Some(503));
}

#[test]
fn a_burst_of_wyoming_pings_gets_as_many_pongs() {
    let server = Server::tiny("wyoming_bind: '127.0.0.1:0'");
    let mut client = WyomingClient::connect(&server);
    client.0.get_mut().write_all("{\"type\": \"ping\"}\n".repeat(500).as_bytes()).unwrap();
    let lines = (&mut client.0).lines().take(500).map(Result::unwrap);
    assert_eq!(lines.filter(|line| line.contains(r#""pong""#)).count(), 500);
}
