//! The server or the network fails while somebody speaks.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::browser::Browser;
use super::relay::{Network, Relay};
use super::tab::Tab;
use super::*;
use crate::process::{alone, eventually};

/// One sentence of ten seconds.
const MEETING: &str = "tests/fixtures/meeting.flac";

#[test]
fn a_stop_at_any_second_of_a_sentence_changes_no_word() {
    let (_turn, scratch, speech) = (alone(), Scratch::new(), clip(MEETING));
    let Some(model) = real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3") else {
        return;
    };
    let Some(browser) = Browser::chromium(&microphone(&scratch, &speech)) else { return };
    let start = |address: &str| {
        let mut command = sayso();
        command.args(["--model", &model, "serve", "--bind", address]);
        Server::start(command, "")
    };
    let mut server = start("127.0.0.1:0");
    let [speaker, viewer] =
        ["", "?room=hall"].map(|query| Tab::open(&browser, &page_of(&server, query)));
    speaker.press("summary");
    speaker.type_in("#room", "hall");
    let mut runs = Vec::new();
    // The first run is unbroken, and the speech begins after a second.
    for second in 0..=speech.len() / RATE + 1 {
        viewer.wait_for_text("status", "Waiting");
        let seen = viewer.finals().len();
        speaker.start_or_stop();
        speaker.wait_for_text("status", "Listening");
        if second > 0 {
            sleep(Duration::from_millis(1000 * second as u64 + 200));
            server = start(&stop(server, "TERM"));
        }
        speaker.wait_for_text("finals", "buttons");
        speaker.start_or_stop();
        speaker.wait_for_text("status", "Done");
        viewer.wait_until(&format!(
            "$('#finals').children.length >= {}",
            seen + speaker.finals().len()
        ));
        assert_eq!(viewer.finals()[seen..], speaker.finals(), "at {second} s");
        runs.push(plain_words(&speaker.finals()));
    }
    assert_eq!(runs[0].split(' ').count(), 31, "{runs:#?}");
    assert!(runs.iter().all(|run| *run == runs[0]), "{runs:#?}");
}

#[test]
fn no_word_is_lost_when_a_server_that_saves_its_streams_is_stopped_or_killed() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let Some(browser) = Browser::chromium(&microphone(&scratch, &two_sentences())) else { return };
    let config = format!("serve: {{snapshot_dir: {}}}", scratch.path("snapshots"));
    let Some(mut server) = Server::real(&config) else { return };
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.start_or_stop();
    for (signal, word) in [("TERM", "please"), ("KILL", "morning")] {
        tab.wait_for_text("captions", word);
        server = Server::start(real(&["serve", "--bind", &stop(server, signal)]).unwrap(), &config);
    }
    tab.wait_for_text("finals", "delay");
    assert_eq!(tab.finals(), [KETTLE_TEXT, HARBOUR_TEXT]);
}

#[test]
fn viewers_get_no_sentence_twice_after_an_outage_that_the_speaker_s_stream_does_not_survive() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let Some(browser) = Browser::chromium(&microphone(&scratch, &two_sentences())) else { return };
    let Some(server) = Server::real("serve: {max_streams: 1}") else { return };
    let relay = Relay::to(&server.address);
    let speaker = Tab::open(&browser, &format!("http://{}/", relay.address));
    let viewer = Tab::open(&browser, &page_of(&server, "?room=hall"));
    speaker.press("summary");
    speaker.type_in("#room", "hall");
    speaker.start_or_stop();
    speaker.wait_for_text("captions", "please");
    // The room gets a final that the speaker does not, and half of the next sentence.
    relay.set(Network::OneWay);
    viewer.wait_for_text("captions", "morning");
    relay.set(Network::Cut);
    // A newcomer ends the stream that waits to be resumed, as a minute without its client would.
    eventually(|| {
        let (mut newcomer, first) = server.try_stream("");
        (first["type"] == "ready").then(|| newcomer.end())
    });
    relay.set(Network::Up);
    for tab in [speaker, viewer] {
        tab.wait_for_text("finals", "delay");
        assert_eq!(tab.finals(), [KETTLE_TEXT, HARBOUR_TEXT]);
    }
}

#[test]
fn after_two_minutes_without_a_server_the_words_are_there_and_the_audio_can_be_saved() {
    let (turn, scratch) = (alone(), Scratch::new());
    let Some(browser) = Browser::chromium(&microphone(&scratch, &two_sentences())) else { return };
    let Some(server) = Server::real("") else { return };
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.start_or_stop();
    tab.wait_for_text("partial", "morning ferry");
    let address = stop(server, "KILL");
    tab.wait_for_text("status", "The audio is kept");
    let words = tab.text("partial");
    tab.audit("speaker-outage");
    drop(turn);
    sleep(Duration::from_secs(125));
    assert!(tab.is_microphone_open() && tab.text("partial") == words);

    tab.start_or_stop();
    tab.wait_for_text("status", "Stopped");
    assert!(!tab.is_microphone_open());
    assert_eq!(tab.download("Microphone", "txt"), format!("{KETTLE_TEXT}\n{words}\n"));
    tab.audit("speaker-leftover");
    tab.press("#save-audio");
    let saved = scratch.write("saved.wav", browser.downloaded("Microphone.wav"));
    assert_eq!(
        run(&mut real(&["transcribe", &saved]).unwrap()).success().stdout.trim(),
        HARBOUR_TEXT
    );

    let _turn = alone();
    let _server = Server::start(real(&["serve", "--bind", &address]).unwrap(), "");
    tab.reload();
    assert_eq!(tab.text("partial"), words);
    tab.press("#transcribe-rest");
    tab.wait_for_text("status", "Done");
    assert_eq!(tab.finals(), [KETTLE_TEXT, HARBOUR_TEXT]);
    assert!(!tab.shows("#leftover") && tab.text("partial").is_empty());
}

#[test]
fn leaving_during_an_outage_keeps_the_audio_and_a_new_stream_gives_nobody_another_s_name() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let speech =
        [clip(KETTLE), vec![0.0; 4 * RATE], clip("tests/fixtures/john/garden.flac")].concat();
    let Some(browser) = Browser::chromium(&microphone(&scratch, &speech)) else { return };
    let Some(server) = Server::real("speakers: true") else { return };
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.press("summary");
    tab.type_in("#room", "hall");
    tab.start_or_stop();
    tab.wait_for_text("finals", "S1: ");
    let address = stop(server, "KILL");
    tab.click("#finals b", 1);
    tab.keys("Linda\n");
    tab.wait_for_text("problem", "Viewers will get the correction later");
    tab.wait_until("/0:[1-5]/.test($('#leftover-length').textContent)");
    tab.leave();

    let server = Server::start(real(&["serve", "--bind", &address]).unwrap(), "");
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.wait_for_text("problem", "the room no longer holds that line");
    tab.press("#transcribe-rest");
    tab.wait_for_text("status", "Done");
    let garden = "S2: i will do that when i have finished working in the garden";
    assert_eq!(tab.finals(), [&format!("Linda: {KETTLE_TEXT}"), garden]);
}

#[test]
fn a_frozen_server_and_a_silent_network_are_noticed() {
    let _turn = alone();
    let Some(browser) = Browser::chromium("") else { return };
    let server = Server::tiny("");
    let relay = Relay::to(&server.address);
    let speaker = Tab::open(&browser, &page_of(&server, ""));
    let viewer = Tab::open(&browser, &format!("http://{}/?room=hall", relay.address));
    speaker.press("summary");
    speaker.type_in("#room", "hall");
    speaker.start_or_stop();
    viewer.wait_for_text("status", "Live");

    let start = Instant::now();
    relay.set(Network::Silent);
    viewer.wait_for_text("status", "cannot be reached");
    println!("a silent network was noticed after {:.1?}", start.elapsed());
    assert_eq!(speaker.text("status"), "Listening");
    relay.set(Network::Up);
    viewer.wait_for_text("status", "Live");

    let start = Instant::now();
    server.process.signal("STOP");
    for tab in [&speaker, &viewer] {
        tab.wait_for_text("status", "cannot be reached");
    }
    println!("a frozen server was noticed after {:.1?}", start.elapsed());
    server.process.signal("CONT");
    speaker.wait_for_text("status", "Listening");
    viewer.wait_for_text("status", "Live");

    server.process.signal("STOP");
    speaker.start_or_stop();
    speaker.wait_for_text("leftover", "has not been transcribed");
    assert!(!speaker.is_microphone_open());
}
