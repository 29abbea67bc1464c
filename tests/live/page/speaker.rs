//! The speaker's controls, and what the page keeps.

use serde_json::json;

use super::browser::Browser;
use super::tab::{ENTER, RIGHT, Tab};
use super::*;
use crate::process::alone;

#[test]
fn transcripts_and_settings_survive_a_reload_until_they_are_deleted() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let Some(browser) = Browser::chromium(&microphone(&scratch, &two_sentences())) else { return };
    let Some(server) = Server::real("") else { return };
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.audit("speaker-new");
    tab.press("#larger");
    tab.press("summary");
    tab.type_in("#phrases", "Siobhan");
    tab.type_in("#room", "Main hall");
    tab.open_file(&absolute(HARBOUR));
    tab.wait_for_text("status", "Done");
    let settings =
        "[$('#phrases').value, $('#room').value, getComputedStyle($('#captions')).fontSize]";
    let chosen = tab.evaluate(settings);
    tab.reload();
    assert_eq!((browser.prompts("beforeunload"), tab.evaluate(settings)), (0, chosen.clone()));

    tab.start_or_stop();
    tab.wait_for_text("partial", "island");
    tab.reload();
    assert_eq!((browser.prompts("beforeunload"), tab.finals()), (1, vec![KETTLE_TEXT.into()]));
    assert!(tab.text("partial").starts_with("the morning ferry"), "{}", tab.text("partial"));
    tab.audit("speaker-reloaded");
    tab.press("#delete");
    tab.wait_for_text("finals", "delay");
    tab.reload();
    assert_eq!(
        (tab.evaluate("$('#takes').length"), tab.finals()),
        (json!(1), vec![HARBOUR_TEXT.into()])
    );

    tab.press("summary");
    tab.press("#delete-all");
    std::thread::sleep(std::time::Duration::from_secs(1));
    tab.reload();
    assert_eq!(
        tab.evaluate("[localStorage.length, $('#takes').length, $('#room').value]"),
        json!([0, 0, ""])
    );
}

#[test]
fn names_apply_as_they_are_typed_and_a_bad_line_ends_no_recording() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let speech = [clip(KETTLE), vec![0.0; RATE]].concat().repeat(30);
    let Some(browser) = Browser::chromium(&microphone(&scratch, &speech)) else { return };
    let Some(server) = Server::real("") else { return };
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.start_or_stop();
    tab.wait_for_text("finals", "kettle");
    tab.audit("speaker-listening");
    tab.press("summary");
    tab.type_in("#phrases", &format!("{}\nAnna:99\nKETTLE = kettle", "Anna Maria ".repeat(20)));
    tab.wait_for_text("finals", "KETTLE");
    let notes = tab.text("phrase-notes");
    assert!(
        notes.contains("Line 1 is left out") && notes.contains("Line 2 is left out"),
        "{notes}"
    );
    assert_eq!(
        (tab.text("status"), server.metric("streams_opened_total")),
        ("Listening".into(), 1.0)
    );

    tab.click("#listen", 2);
    tab.wait_for_text("status", "Done");
    assert_eq!((tab.text("listen"), tab.is_microphone_open()), ("Start microphone".into(), false));
}

#[test]
fn a_start_that_fails_says_why_and_leaves_the_microphone_closed() {
    let _turn = alone();
    let Some(browser) = Browser::chromium("") else { return };
    let server = Server::tiny("max_streams: 1");
    let tab = Tab::open(&browser, &page_of(&server, ""));
    let fails_with = |problem| {
        tab.start_or_stop();
        tab.wait_for_text("problem", problem);
        assert_eq!(
            (tab.text("problem"), tab.text("listen")),
            (problem.into(), "Start microphone".into())
        );
        assert!(!tab.is_microphone_open() && !tab.shows("#takes"));
    };
    let _other = server.stream("room=hall");
    fails_with("The server is full.");
    tab.press("summary");
    tab.type_in("#room", "Hall");
    tab.wait_for_text("room-notes", "Somebody else is speaking");
    fails_with("Somebody else is speaking in this room.");
    let address = stop(server, "KILL");
    fails_with("The server cannot be reached.");
    tab.audit("speaker-refused");

    let _server = tiny_at(&address, "");
    tab.start_or_stop();
    tab.wait_for_text("status", "Listening");
    assert!(!tab.text("problem").contains("server"));
}

#[test]
fn a_wrong_or_missing_key_is_explained_and_can_be_given_later() {
    let _turn = alone();
    let Some(browser) = Browser::chromium("") else { return };
    let server = Server::tiny("api_keys: ['fifty:50%']");
    let asked = |tab: &Tab, text| tab.wait_for_text("key-label", text);
    let speaker = Tab::open(&browser, &page_of(&server, ""));
    speaker.start_or_stop();
    asked(&speaker, "needs an API key");
    speaker.audit("key");
    speaker.type_in("#key", "schlüssel€\n");
    asked(&speaker, "wrong");
    speaker.press("#no-key");
    speaker.wait_for_text("problem", "This server needs an API key. Ask whoever runs it");
    assert!(!speaker.is_microphone_open());
    speaker.press("#dismiss");
    assert_eq!(speaker.text("problem"), "");

    let viewer = Tab::open(&browser, &page_of(&server, "?room=hall#key=50%"));
    asked(&viewer, "wrong");
    viewer.press("#no-key");
    viewer.wait_for_text("problem", "needs an API key");
    viewer.audit("viewer-without-key");
    viewer.press("#enter-key");
    viewer.type_in("#key", "fifty:50%\n");
    viewer.wait_for_text("status", "Waiting for the speaker");
    assert_eq!(viewer.text("problem"), "");
    Tab::open(&browser, &page_of(&server, "?room=hall#key=fifty:50%"))
        .wait_for_text("status", "Waiting");
}

#[test]
fn the_model_language_and_speakers_are_chosen_and_names_reach_viewers_and_downloads() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let Some(model) = real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3") else {
        return;
    };
    let Some(browser) = Browser::chromium(&microphone(&scratch, &dialogue())) else { return };
    let server = Server::tiny(&format!("models: ['{model}']"));
    let (speaker, viewer) = (
        Tab::open(&browser, &page_of(&server, "")),
        Tab::open(&browser, &page_of(&server, "?room=hall")),
    );
    speaker.press("summary");
    speaker.focus("#model");
    assert!(!speaker.shows("#language") && !speaker.shows("#speakers"));
    speaker.choose("#model", model.rsplit('/').next().unwrap());
    speaker.choose("#language", "English");
    speaker.focus("#speakers");
    speaker.keys(" ");
    speaker.type_in("#room", "hall");
    speaker.start_or_stop();
    speaker.wait_for_text("finals", "today");
    let labels = "[...document.querySelectorAll('#finals b')].map((it) => it.textContent + getComputedStyle(it).color)";
    let seen_by_viewer = || {
        viewer.wait_for_text("finals", "today");
        viewer.evaluate(labels)
    };
    let found = seen_by_viewer();
    assert!(found[0] == found[2] && found[0].as_str().unwrap().starts_with("S1: "), "{found}");
    assert_ne!(found[0].as_str().unwrap()[4..], found[1].as_str().unwrap()[4..]);
    speaker.audit("speaker-settings");

    speaker.press("summary");
    speaker.focus("#captions");
    speaker.keys(&[RIGHT, ENTER].concat());
    speaker.audit("speaker-correcting");
    speaker.type_in("#speaker-name", "John <i>\n");
    viewer.wait_for_text("finals", "John <i>: I will");
    speaker.click("#finals b", 1);
    speaker.keys("Linda\n");
    viewer.wait_for_text("finals", "Linda: Please");
    assert_eq!(seen_by_viewer(), speaker.evaluate(labels));
    speaker.audit("speaker-named");
    for theme in ["Light", "Contrast", "Dark"] {
        viewer.choose("#theme", theme);
        viewer.audit(&format!("viewer-{}", theme.to_lowercase()));
    }
    for cues in [speaker.download("Microphone", "vtt"), viewer.download("hall", "vtt")] {
        assert!(cues.contains("<v Linda>") && cues.contains("<v John &lt;i&gt;>"), "{cues}");
    }
    let json = server.request("GET /v1/rooms/hall/transcript?format=json", &[], "").1;
    assert!(json.contains(r#""language":"en""#) && !json.contains("S1"), "{json}");
}

#[test]
fn another_microphone_can_be_chosen() {
    let _turn = alone();
    let Some(browser) = Browser::chromium("") else { return };
    let server = Server::tiny("");
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.press("summary");
    tab.choose("#source", "Fake Audio Input 2");
    tab.reload();
    tab.start_or_stop();
    tab.wait_for_text("status", "Listening");
    assert_eq!(tab.evaluate("seen.media[0].getTracks()[0].label"), "Fake Audio Input 2");
}

#[test]
fn a_tab_s_sound_is_captioned() {
    let _turn = alone();
    let flags = ["--auto-select-tab-capture-source-by-title=Player"];
    let (Some(browser), Some(server)) = (Browser::chromium_with(&flags, None), Server::real(""))
    else {
        return;
    };
    let scratch = Scratch::new();
    let page = format!(
        "<title>Player</title><audio src='file://{}'></audio>",
        microphone(&scratch, &clip(KETTLE))
    );
    let player = Tab::open(&browser, &format!("file://{}", scratch.write("player.html", page)));
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.press("summary");
    tab.choose("#source", "A tab");
    tab.start_or_stop();
    tab.wait_for_text("status", "Listening");
    player.evaluate("$('audio').play()");
    tab.wait_for_text("finals", "guests arrive");
}
