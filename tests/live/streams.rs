//! `/v1/stream`: the same finals as from a file, and faults that stay with their own stream.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::*;
use crate::process::PATIENCE;
use crate::server::*;

#[test]
fn finals_are_those_of_the_command_line_however_the_bytes_are_cut() {
    let (server, samples) = (Server::tiny(""), two_sentences());
    let expected = offline_samples(&samples);
    let pcm = samples.iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes());
    let pcm: Vec<u8> = pcm.collect();
    assert_eq!(expected.len(), 2);
    for len in [7, 320, 4097, pcm.len()] {
        let mut client = server.connect("/v1/stream", &[]).unwrap();
        let ready = json!({"type": "ready", "model": "tiny", "sample_rate": 16000, "encoding": "s16le", "received_bytes": 0, "offset": 0.0});
        assert_eq!(client.next(), Some(ready));
        pcm.chunks(len).for_each(|packet| client.send(packet));
        assert_eq!(client.end(), expected);
    }
}

#[test]
fn each_encoding_is_read_as_ffmpeg_reads_it() {
    let (server, scratch) = (Server::tiny(""), Scratch::new());
    let (raw, wave) = (scratch.path("raw"), scratch.path("a.wav"));
    for (encoding, rate) in
        [("mulaw", "8000"), ("alaw", "8000"), ("s16le", "44100"), ("f32le", "48000")]
    {
        for arguments in [
            &["-i", HARBOUR, "-f", encoding, "-ar", rate, &raw][..],
            &["-f", encoding, "-ar", rate, "-i", &raw, "-c:a", "pcm_f32le", &wave],
        ] {
            let Some(mut ffmpeg) = tool("ffmpeg") else { return };
            run(ffmpeg.arg("-y").args(arguments)).success();
        }
        let mut client = server.stream(&format!("encoding={encoding}&sample_rate={rate}"));
        fs::read(&raw).unwrap().chunks(9999).for_each(|packet| client.send(packet));
        assert_eq!(client.end(), offline(&[&wave]), "{encoding}");
    }
}

#[test]
fn a_final_comes_after_silence_a_flush_or_no_more_packets() {
    let (server, speech) = (Server::tiny(""), clip(KETTLE));
    let expected = offline(&[KETTLE]).remove(0);
    for ending in ["silence", "flush", "nothing"] {
        let mut client = server.stream("");
        client.play(&speech);
        match ending {
            "silence" => client.play(&[0.0; RATE]),
            "flush" => client.say(json!({"type": "flush"})),
            _ => _ = client.next_of("partial"),
        }
        assert_eq!(client.next_of("final"), expected, "{ending}");
        assert!(client.end().is_empty());
    }
}

#[test]
#[ignore = "a benchmark: run it with --ignored --nocapture"]
fn time_the_final_after_the_last_packet() {
    const PACKET_MS: usize = 80;
    let Some(server) = Server::real("endpoint_ms: 500") else { return };
    let (speech, packet_len) = (clip(KETTLE), RATE * PACKET_MS / 1000);
    let mut delays = [(); 9].map(|()| {
        let mut client = server.stream("");
        for packet in speech.chunks_exact(packet_len) {
            sleep(Duration::from_millis(PACKET_MS as u64));
            client.play(packet);
        }
        let last_sent = Instant::now();
        client.next_of("final");
        last_sent.elapsed().as_millis()
    });
    delays.sort();
    println!("finals came after {delays:?} ms, and were due after {} ms", 500 + PACKET_MS);
}

#[test]
fn a_stream_has_its_own_phrases_and_the_grammar_or_model_that_it_names() {
    let scratch = Scratch::new();
    let (grammar, lm) = (scratch.write("a.txt", "a bad cab\n"), trained_lm(&scratch, "a bad cab"));
    let server = Server::tiny(&format!("grammars: {{cabs: {grammar}}}, lms: {{town: {lm}}}"));
    let phrases = ["CF", "Cab:9", "C++"];
    let list = scratch.write("phrases.txt", phrases.join("\n"));
    let mut clients = ["", "grammar=cabs", "lm=town", ""].map(|query| server.stream(query));
    clients[0].say(json!({"type": "configure", "phrases": phrases}));
    assert!(clients[0].next_of("warning")["message"].as_str().unwrap().contains("C++"));
    clients.iter_mut().for_each(|client| client.play(&clip(HARBOUR)));
    let options = [["--phrases", &list], ["--grammar", &grammar], ["--lm", &lm], ["--nbest", "0"]];
    let found = clients.map(|mut client| client.end());
    assert_eq!(found, options.map(|[flag, value]| offline(&[flag, value, HARBOUR])));
    assert!(found[..3].iter().all(|finals| *finals != found[3]));
}

#[test]
fn a_stream_has_its_own_turns_and_can_change_its_endpoint() {
    let Some(server) = Server::real("") else { return };
    let mut client = server.stream("turns=true&endpoint_ms=3000&min_confidence=0.5");
    client.play(&[two_sentences(), vec![0.0; 4 * RATE]].concat());
    client.say(json!({"type": "configure", "endpoint_ms": 500, "turn_patience": 0}));
    client.play(&two_sentences());
    client.say(json!({"type": "end"}));
    let kinds = Vec::from_iter(
        client.rest().iter().map(|event| event["type"].to_string().replace('"', "")),
    );
    let kinds = Vec::from_iter(
        kinds.into_iter().filter(|kind| kind == "final" || kind.starts_with("turn")),
    );
    assert_eq!(kinds, ["turn_start", "final", "turn_end"].repeat(3));

    let mut client = server.stream("");
    client.say(json!({"type": "configure", "turn_patience": 7}));
    assert!(client.fail("bad_message").is_empty());
}

#[test]
fn a_wrong_query_is_refused_with_its_cause() {
    let server = Server::tiny("");
    for (query, cause) in [
        ("encoding=mp3", "mulaw"),
        ("sample_rate=0", "8000"),
        ("endpoint_ms=5", "100 to 10000"),
        ("sample_rate=fast", "sample_rate"),
        ("samplerate=8000", "sample_rate"),
        ("grammar=tests/fixtures/best_labels.jsonl", "no grammar"),
        ("lm=a&grammar=b", "give one"),
        ("room=a/b", "letters"),
    ] {
        let (mut client, error) = server.try_stream(query);
        assert!(
            error["code"] == "bad_request" && error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
        assert_eq!(client.next(), None);
    }
    server.wait_for_metric("streams", 0.0);
}

#[test]
fn a_bad_message_ends_only_its_own_stream_and_after_its_words() {
    let (server, speech) =
        (Server::tiny("max_message_bytes: 300000, max_phrases: 2"), clip(KETTLE));
    let (mut bystander, expected) = (server.stream(""), offline(&[KETTLE]));
    bystander.play(&speech[..RATE]);
    let configure =
        |phrases: &[&str]| json!({"type": "configure", "phrases": phrases}).to_string().into();
    for (message, code) in [
        (r#"{"type": "en"#.into(), "bad_message"),
        (r#"{"type": "stop"}"#.into(), "bad_message"),
        (configure(&["a:99"]), "bad_message"),
        (configure(&["a", "b", "c"]), "too_large"),
        (vec![0; 300_001].into(), "too_large"),
        (f32::NAN.to_le_bytes().to_vec().into(), "bad_audio"),
    ] {
        let mut client = server.stream("");
        client.play(&speech);
        client.0.send(message).unwrap();
        assert_eq!(client.fail(code), expected);
    }
    bystander.play(&speech[RATE..]);
    assert_eq!(bystander.end(), expected);
    assert_eq!(server.metric(r#"errors_total{code="too_large"}"#), 2.0);
}

#[test]
fn streams_are_limited_in_number_and_idle_time() {
    let full = Server::tiny("max_streams: 2");
    let [mut first, _second] = [(); 2].map(|()| full.stream(""));
    assert_eq!(full.try_stream("").1["code"], "overloaded");
    first.end();
    full.stream("");
    Server::tiny("idle_timeout_ms: 1000").stream("").fail("idle");
}

#[test]
fn a_connection_that_never_finishes_its_request_is_closed() {
    let server = Server::tiny("idle_timeout_ms: 200");
    let headers = "HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n";
    for start in ["", "GET / HTTP/1.1\r\n", &format!("POST /v1/subtitles {headers}")] {
        let mut connection = TcpStream::connect(&server.address).unwrap();
        connection
            .set_read_timeout(Some(PATIENCE))
            .and(connection.write_all(start.as_bytes()))
            .unwrap();
        assert!(connection.read_to_end(&mut Vec::new()).is_ok(), "{start}");
    }
}

#[test]
fn on_sigterm_the_server_stops_being_ready_and_delivers_the_last_finals() {
    let mut server = Server::tiny("");
    let mut client = server.stream("");
    assert_eq!(server.request("GET /readyz", &[], "").0, 200);
    client.play(&two_sentences());
    server.process.signal("TERM");
    server.process.stderr.after("stopping");
    assert_eq!(
        ["GET /readyz", "GET /healthz"].map(|path| server.request(path, &[], "").0),
        [503, 200]
    );
    assert_eq!(server.try_stream("").1["code"], "shutting_down");
    assert_eq!(client.fail("shutting_down"), offline_samples(&two_sentences()));
    server.process.wait().success();
}
