//! Viewers follow one speaker, and the room holds the talk.

use std::time::Instant;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::*;
use crate::process::{alone, eventually};
use crate::server::*;
use crate::talks::*;

fn view(server: &Server, room: &str) -> Client {
    server.connect(&format!("/v1/rooms/{room}"), &[]).unwrap()
}

#[test]
fn viewers_get_the_finals_of_their_room_whenever_they_come() {
    let mut server = Server::tiny("");
    let mut early = ["hall", "HALL", "cellar"].map(|room| view(&server, room));
    early.iter_mut().for_each(|viewer| assert_eq!(viewer.next_of("speaker")["present"], false));
    let mut speaker = server.stream("room=Hall");
    speaker.play(&two_sentences());
    server.wait_for_metric("finals_total", 1.0);
    let mut late = view(&server, "hall");
    assert_eq!(late.next_of("speaker"), json!({"type": "speaker", "present": true}));

    server.process.signal("TERM");
    let expected = speaker.fail("shutting_down");
    assert_eq!((expected.len(), late.fail("shutting_down")), (2, expected.clone()));
    assert_eq!(
        early.map(|mut viewer| viewer.fail("shutting_down")),
        [expected.clone(), expected, vec![]]
    );
    server.process.wait().success();
}

#[test]
fn a_room_has_one_speaker_at_a_time() {
    let server = Server::tiny("max_viewers: 1");
    let (mut speaker, mut viewer) = (server.stream("room=hall"), view(&server, "hall"));
    assert_eq!(viewer.next_of("speaker")["present"], true);
    assert_eq!(server.try_stream("room=hall").1["code"], "room_taken");
    view(&server, "hall").fail("overloaded");
    speaker.end();
    assert_eq!(viewer.next_of("speaker")["present"], false);
    server.stream("room=hall").play(&clip(KETTLE));
    assert_eq!(viewer.next_of("speaker")["present"], true);
    drop(viewer);
    server.wait_for_metric("viewers", 0.0);
}

/// Returns the numbered messages that a viewer gets, up to the one with the `last` number.
fn read_until(viewer: &mut Client, last: usize) -> Vec<Value> {
    let mut messages = Vec::<Value>::new();
    while messages.last().is_none_or(|message| message["number"] != last) {
        messages.extend(Some(viewer.next().unwrap()).filter(|it| it["number"].is_u64()));
    }
    messages
}

fn numbers(messages: &[Value]) -> Vec<u64> {
    messages.iter().map(|message| message["number"].as_u64().unwrap()).collect()
}

fn speak(server: &Server, query: &str, samples: &[f32]) -> Vec<Value> {
    let mut speaker = server.stream(query);
    speaker.play(samples);
    speaker.end()
}

fn transcript(server: &Server, room: &str, format: &str) -> String {
    let path = format!("GET /v1/rooms/{room}/transcript?format={format}");
    let (status, body) = server.request(&path, &[], "");
    assert_eq!(status, 200, "{body}");
    body
}

fn segments(server: &Server, room: &str) -> Vec<Value> {
    let record: Value = serde_json::from_str(&transcript(server, room, "json")).unwrap();
    record["segments"].as_array().unwrap().clone()
}

fn correct(server: &Server, correction: Value) -> (u16, String) {
    server.request("POST /v1/rooms/hall/corrections", &[], &correction.to_string())
}

fn one_word(recording: &str, start: f64, word: &str) -> Value {
    let words = [json!({"word": word, "start": 0, "end": 1e9, "confidence": 1})];
    json!({"recording": recording, "start": start, "words": words})
}

#[test]
fn a_viewer_gets_what_it_lacks_once_and_in_order() {
    let folder = Scratch::new();
    let server = Server::tiny(&store_talk(&folder, 31));
    let mut newcomer = view(&server, "hall?history=false");
    newcomer.next_of("speaker");
    speak(&server, "room=hall", &clip(KETTLE));
    assert_eq!(numbers(&read_until(&mut newcomer, 32)), [32]);
    for (query, first) in [
        ("", 1),
        ("after=29", 30),
        ("talk=stored&after=29", 30),
        ("talk=another&after=29", 1),
        ("after=99", 1),
    ] {
        let messages = read_until(&mut view(&server, &format!("hall?{query}")), 32);
        assert_eq!(numbers(&messages), Vec::from_iter(first..=32), "{query}");
    }
    view(&server, "hall?after=many").fail("bad_request");
    view(&server, "hall?heartbeat=true").next_of("heartbeat");
}

#[test]
fn the_transcript_is_that_of_the_command_line_in_every_format() {
    let (server, scratch, samples) = (Server::tiny(""), Scratch::new(), two_sentences());
    assert_eq!(transcript(&server, "hall", "text").trim(), "");
    speak(&server, "room=hall", &samples);
    let stored = scratch.write("hall.json", transcript(&server, "Hall", "JSON"));
    let said = segments(&server, "hall");
    assert_eq!(texts(&said), texts(&offline_samples(&samples)));
    for format in ["text", "srt", "vtt", "ctm", "markdown", "tsv", "rttm"] {
        let expected = run(sayso().args(["render", &stored, "--format", format])).success();
        assert_eq!(transcript(&server, "hall", format), expected.stdout, "{format}");
    }
    assert_eq!(server.request("GET /v1/rooms/hall/transcript?format=doc", &[], "").0, 400);

    // A second recording comes after the first.
    speak(&server, "room=hall", &samples);
    let time = |segment: &Value, name: &str| segment[name].as_f64().unwrap();
    let expected = time(&said[1], "end") + time(&said[0], "start");
    assert!((time(&segments(&server, "hall")[2]["words"][0], "start") - expected).abs() < 0.002);
}

#[test]
fn a_talk_outlasts_a_kill_and_other_replicas_follow_it() {
    let folder = Scratch::new();
    let shared = format!("snapshot_dir: {}", folder.path(""));
    let [first, second] = [(); 2].map(|()| Server::tiny(&shared));
    let mut elsewhere = view(&second, "hall");
    let mut said = speak(&first, "room=hall", &two_sentences());
    drop(first);
    said.extend(speak(&Server::tiny(&shared), "room=hall", &clip(KETTLE)));
    assert_eq!(numbers(&said), [1, 2, 3]);
    assert_eq!(read_until(&mut elsewhere, 3), said);

    let third = Server::tiny(&shared);
    let mut elsewhere = eventually(|| {
        let mut viewer = view(&second, "hall");
        (viewer.next_of("speaker")["present"] == false).then_some(viewer)
    });
    let _speaker = third.stream("room=hall");
    assert_eq!(elsewhere.next_of("speaker")["present"], true);
    assert_eq!(third.request("DELETE /v1/rooms/hall/transcript", &[], "").0, 204);
    elsewhere.next_of("cleared");
    assert!(segments(&second, "hall").is_empty());
}

#[test]
fn a_stored_talk_of_version_1_opens_also_after_a_broken_line() {
    let folder = Scratch::new();
    let (setting, file) = (store_talk(&folder, 2), folder.path(&format!("snapshots/{HALL_FILE}")));
    let stored = fixture("room-1.talk", |path| {
        let server = Server::tiny(&setting);
        correct(&server, one_word(RECORDING, 6.0, "Goodbye."));
        correct(&server, json!({"recording": RECORDING, "speaker": "S1", "name": "Ana"}));
        fs::copy(&file, path).unwrap();
    });
    fs::write(&file, fs::read_to_string(stored).unwrap() + "\n{\"type\":\"fin").unwrap();
    assert_eq!(numbers(&speak(&Server::tiny(&setting), "room=hall", &clip(KETTLE))), [5]);
    let said = segments(&Server::tiny(&setting), "hall");
    assert_eq!((&texts(&said)[..2], said.len()), (&[&sentence(1), "Goodbye."][..], 3));

    // A later version's file is left as it is, and the room still works.
    fs::write(&file, "sayso-room 2 later").unwrap();
    let server = Server::tiny(&setting);
    speak(&server, "room=hall", &clip(KETTLE));
    server.process.stderr.after("later version");
    assert_eq!(segments(&server, "hall").len(), 1);
    assert_eq!(fs::read_to_string(&file).unwrap(), "sayso-room 2 later");
}

#[test]
fn a_talk_expires_after_its_speaker_and_its_file_goes_too() {
    let folder = Scratch::new();
    for setting in [String::new(), format!("snapshot_dir: {}", folder.path(""))] {
        let server = Server::tiny(&format!("room_lifetime_ms: 3000, {setting}"));
        let mut viewer = view(&server, "hall");
        viewer.next_of("speaker");
        for room in ["room=cellar", "room=hall"] {
            speak(&server, room, &clip(KETTLE));
        }
        viewer.next_of("cleared");
        eventually(|| fs::read_dir(folder.path("")).unwrap().next().is_none().then_some(()));
        assert!(segments(&server, "hall").is_empty() && segments(&server, "cellar").is_empty());
    }
}

#[test]
fn beyond_its_size_a_room_drops_its_oldest_finals_but_no_name() {
    let folder = Scratch::new();
    let setting = store_talk(&folder, 3) + ", max_room_bytes: 5000";
    let [first, second] = [(); 2].map(|()| Server::tiny(&setting));
    correct(&first, json!({"recording": RECORDING, "speaker": "S1", "name": "Ana"}));
    let mut last = 0;
    for server in [&first, &second].repeat(20) {
        last = numbers(&speak(server, "room=hall", &clip(KETTLE)))[0] as usize;
    }
    let kept = read_until(&mut view(&first, "hall"), 44);
    assert_eq!((last, &kept[0]["name"]), (44, &json!("Ana")));
    assert!(kept.iter().map(|message| message.to_string().len()).sum::<usize>() <= 5000);
    assert_eq!(numbers(&kept[1..]), Vec::from_iter(46 - kept.len() as u64..=44));
    assert!(fs::read(folder.path(&format!("snapshots/{HALL_FILE}"))).unwrap().len() <= 10_000);
}

#[test]
fn only_the_speaker_corrects_and_late_viewers_never_see_the_mistake() {
    let folder = Scratch::new();
    let server = Server::tiny(&store_talk(&folder, 2));
    let mut early = view(&server, "hall");
    let public_id = read_until(&mut early, 2)[0]["recording"].as_str().unwrap().to_owned();
    let found = |is_found: bool| (200, json!({"found": is_found}).to_string());
    assert_eq!(correct(&server, one_word(&public_id, 6.0, "x")), found(false));
    assert_eq!(correct(&server, one_word(RECORDING, 7.0, "x")), found(false));
    for wrong in [
        one_word(RECORDING, 6.0, "a\n\nb"),
        json!({"recording": RECORDING, "speaker": "S1", "name": "a\nb"}),
        json!({"recording": RECORDING}),
    ] {
        assert_eq!(correct(&server, wrong).0, 400);
    }
    assert_eq!(correct(&server, one_word(RECORDING, 6.0, "<b>&")), found(true));
    let change = early.next_of("correction");
    assert_eq!(
        json!([change["number"], change["replaces"], change["text"]]),
        json!([3, 2, "<b>&"])
    );
    let late = read_until(&mut view(&server, "hall"), 3);
    assert_eq!(texts(&late), [&sentence(1), "<b>&", "<b>&"]);
    let cues = transcript(&server, "hall", "vtt");
    assert!(cues.contains("00:06.000 --> ") && cues.contains("&lt;b&gt;&amp;"), "{cues}");
    assert_eq!(correct(&server, one_word(RECORDING, 6.0, "25\u{202f}000")), found(true));
}

#[test]
fn a_room_s_talk_needs_the_same_key_as_watching_it_and_changing_it_needs_more() {
    let keys = "api_keys: [operator], keys: {screen: {key: watching, watch_only: true}}";
    let statuses = |server: &Server, key: &str| {
        let (header, body) = (format!("Bearer {key}"), one_word("a", 0.0, "a").to_string());
        [("GET", "transcript"), ("POST", "corrections"), ("DELETE", "transcript")].map(
            |(how, what)| {
                let path = format!("{how} /v1/rooms/hall/{what}");
                let body = if how == "POST" { &body[..] } else { "" };
                server.request(&path, &[("Authorization", &header)], body).0
            },
        )
    };
    let server = Server::tiny(keys);
    assert_eq!(statuses(&server, "operator"), [200, 200, 204]);
    assert_eq!(statuses(&server, "watching"), [200, 403, 403]);
    assert_eq!(statuses(&server, "mistyped"), [401; 3]);
    let public = Server::tiny(&format!("{keys}, public_rooms: true"));
    assert_eq!(statuses(&public, "mistyped"), [200, 401, 401]);
}

#[test]
fn a_recording_goes_on_in_another_stream_after_the_finals_that_only_the_room_has_had() {
    let (server, samples) = (Server::tiny("resume_timeout_ms: 100"), two_sentences());
    let mut viewer = view(&server, "hall");
    let mut lost = server.stream("room=hall&recording=secret&resumable=true&endpoint_ms=800");
    lost.play(&samples[..7 * RATE]);
    let first = viewer.next_of("final");
    drop(lost);
    server.wait_for_metric("streams", 0.0);

    let (mut again, ready) = server.try_stream("room=hall&recording=secret&offset=0");
    let offset = ready["offset"].as_f64().unwrap();
    assert!((offset - first["end"].as_f64().unwrap() - 0.2).abs() < 0.001, "{ready}");
    let rest = &samples[(offset * RATE as f64).round() as usize..];
    again.play(rest);
    let said = again.end();
    assert_eq!(said, [first, viewer.next_of("final")]);
    let alone = offline_samples(rest).remove(0);
    let delay = said[1]["end"].as_f64().unwrap() - alone["end"].as_f64().unwrap();
    assert!(said[1]["text"] == alone["text"] && (delay - offset).abs() < 0.001, "{delay}");
    assert_eq!(segments(&server, "hall").len(), 2);

    // The speaker does not have to wait until their lost connection is noticed.
    let _lost = server.stream("room=hall&recording=secret&offset=20");
    assert_eq!(server.try_stream("room=hall&recording=other").1["code"], "room_taken");
    server.stream("room=hall&recording=secret&offset=20");
    assert_eq!(server.try_stream("offset=-1").1["code"], "bad_request");
}

#[test]
fn a_stream_that_is_saved_and_resumed_stays_one_recording() {
    let (folder, samples) = (Scratch::new(), two_sentences());
    let server = Server::tiny(&format!("snapshot_dir: {}", folder.path("")));
    let (mut lost, ready) = server.try_stream("room=hall&resumable=true");
    lost.play(&samples[..6 * RATE]);
    lost.next_of("final");
    drop(lost);
    server.wait_for_metric("suspensions_total", 1.0);
    let token = ready["token"].as_str().unwrap();
    let (mut resumed, ready) = server.try_stream(&format!("resume={token}&finals=1"));
    resumed.play(&samples[ready["received_bytes"].as_u64().unwrap() as usize / 4..]);
    assert_eq!(resumed.end()[0]["end"], segments(&server, "hall")[1]["end"]);
}

#[test]
fn a_replica_that_keeps_a_room_s_lock_does_not_stop_its_captions() {
    let folder = Scratch::new();
    let server = Server::tiny(&store_talk(&folder, 2));
    let mut viewer = view(&server, "hall");
    read_until(&mut viewer, 2);
    let frozen = fs::File::open(folder.path(&format!("snapshots/{HALL_FILE}"))).unwrap();
    frozen.lock().unwrap();
    assert_eq!(speak(&server, "room=hall", &clip(KETTLE)), read_until(&mut viewer, 3));
    server.process.stderr.after("only in memory");
}

/// All connect at once to a server that has just started, and each lacks up to `most` finals.
fn catch_up(viewers: usize, most: usize) {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let (_turn, folder) = (alone(), Scratch::new());
    let server = Server::tiny(&store_talk(&folder, THREE_HOURS));
    let start = Instant::now();
    let come_back = || {
        let afters = (0..viewers / 20).map(|index| THREE_HOURS - 1 - index * 19 % most);
        let connect = |after| (after, view(&server, &format!("hall?talk=stored&after={after}")));
        let mut connected = Vec::from_iter(afters.map(connect));
        for (after, viewer) in &mut connected {
            let expected = Vec::from_iter(*after as u64 + 1..=THREE_HOURS as u64);
            assert_eq!(numbers(&read_until(viewer, THREE_HOURS)), expected);
        }
        connected
    };
    let _all = thread::scope(|scope| {
        let threads = [(); 20].map(|()| scope.spawn(come_back));
        threads.map(|thread| thread.join().unwrap())
    });
    println!("{viewers} viewers that lacked up to {most} finals: {:.1?}", start.elapsed());
    assert_eq!(server.metric("viewers"), viewers as f64);
}

#[test]
fn two_thousand_viewers_that_come_back_at_once_all_catch_up() {
    catch_up(2000, 20);
}

#[test]
fn a_viewer_that_reads_slowly_gets_all_of_a_long_talk() {
    let folder = Scratch::new();
    let server = Server::tiny(&store_talk(&folder, 4 * THREE_HOURS));
    let mut slow = view(&server, "hall");
    speak(&server, "room=hall", &clip(KETTLE));
    let last = 4 * THREE_HOURS + 1;
    assert_eq!(numbers(&read_until(&mut slow, last)), Vec::from_iter(1..=last as u64));
}

#[test]
#[ignore = "a benchmark: run it with --ignored --nocapture"]
fn time_viewers_catching_up() {
    catch_up(2000, 20);
    catch_up(2000, THREE_HOURS);
}
