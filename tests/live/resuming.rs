//! A stream that loses its connection or its server loses and repeats no word.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;
use crate::process::eventually;
use crate::server::*;

fn open(server: &Server) -> (Client, String) {
    let (client, ready) = server.try_stream("resumable=true");
    (client, ready["token"].as_str().unwrap().into())
}

/// Also returns the bytes that the server has.
#[track_caller]
fn resume(server: &Server, token: &str, finals: usize) -> (Client, usize) {
    let (client, ready) = server.try_stream(&format!("resume={token}&finals={finals}"));
    (client, ready["received_bytes"].as_u64().unwrap_or_else(|| panic!("{ready}")) as usize)
}

fn refusal(server: &Server, token: &str, finals: usize) -> Value {
    server.try_stream(&format!("resume={token}&finals={finals}")).1["code"].take()
}

fn sharing(folder: &Scratch, more: &str) -> Server {
    Server::tiny(&format!("snapshot_dir: {}, {more}", folder.path("")))
}

fn files(folder: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(folder.path("")).unwrap();
    entries.map(|entry| entry.unwrap().path().to_str().unwrap().into()).collect()
}

#[test]
fn connections_that_drop_at_any_byte_change_no_final() {
    let (folder, samples) = (Scratch::new(), two_sentences().repeat(2));
    let (bytes, expected): (&[u8], _) = (bytemuck::cast_slice(&samples), offline_samples(&samples));
    for server in [Server::tiny(""), sharing(&folder, "")] {
        let (rng, (mut client, token)) = (&mut fastrand::Rng::with_seed(0), open(&server));
        let (mut received, mut unnoticed) = (0, Vec::new());
        while received < bytes.len() {
            let end = bytes.len().min(received + rng.usize(..100_000));
            client.send(&bytes[received..end]);
            // Half of them break without the server hearing of it.
            unnoticed.extend(rng.bool().then_some(client));
            (client, received) = resume(&server, &token, 0);
        }
        assert_eq!(client.end(), expected);
        server.wait_for_metric("streams", 0.0);
        assert_eq!(refusal(&server, &token, 0), "cannot_resume");
    }
}

#[test]
fn only_the_finals_that_the_client_lacks_come_again() {
    let (server, samples) = (Server::tiny(""), [two_sentences(), vec![0.0; RATE]].concat());
    let (mut client, token) = open(&server);
    client.play(&samples);
    server.wait_for_metric("finals_total", 2.0);
    let first = client.next_of("final");
    drop(client);
    assert_eq!([refusal(&server, &token, 3), refusal(&server, "0123", 0)], ["cannot_resume"; 2]);
    let rest = resume(&server, &token, 1).0.end();
    assert_eq!([vec![first], rest].concat(), offline_samples(&samples));
}

#[test]
fn on_sigterm_another_replica_takes_up_the_stream() {
    let (folder, samples) = (Scratch::new(), two_sentences());
    let (mut old, new) = (sharing(&folder, ""), sharing(&folder, ""));
    let (mut client, token) = open(&old);
    client.play(&samples[..7 * RATE]);
    old.wait_for_metric("finals_total", 1.0);
    old.process.signal("TERM");
    old.process.stderr.after("stopping");
    assert_eq!(refusal(&old, &token, 0), "suspended");
    let mut finals = client.fail("suspended");
    old.process.wait().success();
    assert!(files(&folder).len() == 1 && !files(&folder)[0].contains(&token));

    let (mut client, received) = resume(&new, &token, finals.len());
    client.play(&samples[received / 4..]);
    finals.extend(client.end());
    assert_eq!(finals, offline_samples(&samples));
    assert!(files(&folder).is_empty());
}

#[test]
fn a_stream_without_partials_has_none_once_it_is_taken_up() {
    // With a grammar the engine still makes partials, to find the endpoints.
    let (folder, scratch) = (Scratch::new(), Scratch::new());
    let grammar = scratch.write("a.gram", "#JSGF V1.0; grammar a; public <a> = (a | b | c | e)+;");
    let serve = format!("snapshot_dir: {}, grammars: {{letters: {grammar}}}", folder.path(""));
    let server =
        Server::start(tiny(&[]), &format!("search: {{reject: false}}\nserve: {{{serve}}}"));
    let has_partials = |(partials, suspensions): (bool, f64)| {
        let query = format!("resumable=true&grammar=letters&partials={partials}");
        let ready = server.try_stream(&query).1;
        server.wait_for_metric("suspensions_total", suspensions);
        let mut client = resume(&server, ready["token"].as_str().unwrap(), 0).0;
        client.play(&two_sentences());
        client.say(json!({"type": "end"}));
        client.rest().iter().any(|event| event["type"] == "partial")
    };
    assert_eq!([(true, 1.0), (false, 2.0)].map(has_partials), [true, false]);
}

#[test]
fn a_stream_that_nobody_resumes_expires_and_other_files_stay() {
    let folder = Scratch::new();
    let notes = folder.write("notes.txt", "");
    for server in
        [Server::tiny("resume_timeout_ms: 300"), sharing(&folder, "resume_timeout_ms: 300")]
    {
        let (mut client, token) = open(&server);
        client.play(&clip(KETTLE));
        drop(client);
        server.wait_for_metric("streams", 0.0);
        eventually(|| (files(&folder) == [&notes[..]]).then_some(()));
        assert_eq!(refusal(&server, &token, 0), "cannot_resume");
    }
}

#[test]
fn a_damaged_snapshot_is_refused_and_kept() {
    let folder = Scratch::new();
    let server = sharing(&folder, "");
    let token = open(&server).1;
    server.wait_for_metric("suspensions_total", 1.0);
    let (path, whole) = (&files(&folder)[0], fs::read(&files(&folder)[0]).unwrap());
    fs::write(path, &whole[..whole.len() / 2]).unwrap();
    assert_eq!(refusal(&server, &token, 0), "cannot_resume");
    assert_eq!(files(&folder), [&path[..]]);
}

#[test]
fn a_saved_stream_of_version_1_is_taken_up() {
    // The SHA-256 of the token `a`.
    const NAME: &str =
        "sayso-stream-ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb";
    let (folder, samples, config) =
        (Scratch::new(), two_sentences(), format!("{FORMATS}/ctc.yaml"));
    let mut command = sayso();
    command.args([
        "--model",
        &format!("{FORMATS}/ctc-1"),
        "--lm",
        &format!("{FORMATS}/words-1.lm"),
    ]);
    let config = fs::read_to_string(config).unwrap()
        + &format!("serve: {{snapshot_dir: {}}}", folder.path(""));
    let server = Server::start(command, &config);
    let stored = fixture("session-1.snapshot", |path| {
        let mut client = open(&server).0;
        client.play(&samples[..6 * RATE]);
        server.wait_for_metric("audio_seconds_total", 6.0);
        client.next_of("final");
        drop(client);
        server.wait_for_metric("suspensions_total", 1.0);
        fs::copy(&files(&folder)[0], path).unwrap();
    });
    folder.write(NAME, fs::read(stored).unwrap());

    let (mut resumed, received) = resume(&server, "a", 0);
    assert_eq!(received, size_of::<f32>() * 6 * RATE);
    resumed.play(&samples[6 * RATE..]);
    // The release of version 1 gives these words for the unbroken stream. It cuts other windows, and this
    // random model then hears "pef lehme" for its "pelehme".
    let finals = resumed.end();
    let [first, second] = texts(&finals)[..] else { panic!("{finals:?}") };
    assert_eq!(first, "e p ce lmelel ce cpe le pege");
    let with = |word| {
        format!("e pmk ce lm c le ce l ce k {word} c l pe cm pl c lmeme lle c le pm kk le peme")
    };
    assert!(second == with("pelehme") || second == with("pef lehme"), "{second}");
}

#[test]
fn an_unknown_token_needs_no_place_on_a_full_server() {
    let folder = Scratch::new();
    let server = Server::tiny(&format!("max_streams: 1, snapshot_dir: '{}'", folder.path("")));
    let _speaker = server.stream("");
    assert_eq!(server.try_stream("resume=0123").1["code"], "cannot_resume");
}
