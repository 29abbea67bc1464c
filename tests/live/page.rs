//! The caption page in a browser.

use serde_json::json;

use crate::browser::Browser;
use crate::harness::*;
use crate::process::alone;
use crate::server::*;

/// Returns the path of a WAV file, with time for the page to connect before the speech.
fn microphone(scratch: &Scratch, speech: &[f32]) -> String {
    scratch.write("microphone.wav", wav(&[&[0.0; RATE], speech].concat(), 1, RATE as u32))
}

#[test]
fn the_microphone_is_captioned_for_its_speaker_viewers_and_an_overlay() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let Some(mut browser) = Browser::start(&microphone(&scratch, &clip(KETTLE))) else { return };
    let Some(server) = Server::real("") else { return };
    let mut speaker = browser.open(&format!("http://{}/", server.address));
    speaker.press("summary");
    speaker.type_in("#phrases", "\n<b>Kettle</b> = kettle\n");
    speaker.type_in("#room", "Main hall");
    let [mut viewer, mut overlay] = ["viewer", "overlay"].map(|kind| {
        browser.open(
            speaker
                .evaluate(&format!("document.getElementById('{kind}-link').href"))
                .as_str()
                .unwrap(),
        )
    });
    viewer.wait_for_text("status", "waiting for the speaker");

    speaker.press("#listen");
    for tab in [&mut speaker, &mut viewer, &mut overlay] {
        tab.wait_for_text("finals", "arrive");
        assert_eq!(tab.finals(), json!([KETTLE_TEXT.replace("kettle", "<b>Kettle</b>")]));
    }
    speaker.press("#listen");
    speaker.wait_for_text("status", "Done");
    let backgrounds = "[document.documentElement, document.body].map((part) => getComputedStyle(part).backgroundColor)";
    assert_eq!(overlay.evaluate(backgrounds), json!(["rgba(0, 0, 0, 0)", "rgba(0, 0, 0, 0)"]));

    let tree = speaker.call("Accessibility.getFullAXTree", json!({}));
    let controls = tree["nodes"].as_array().unwrap().iter().filter(|node| {
        ["button", "textbox", "link"].iter().any(|role| node["role"]["value"] == *role)
    });
    assert!(
        controls.clone().count() >= 10
            && controls.into_iter().all(|node| node["name"]["value"] != "")
    );
    let complaints = [speaker.complaints, viewer.complaints, overlay.complaints].concat();
    assert!(complaints.is_empty(), "{complaints:?}");
}

#[test]
fn a_dropped_file_gives_the_downloads_of_the_command_line_after_the_key() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let Some(mut browser) = Browser::start("") else { return };
    let server = Server::tiny("api_keys: ['a/long+key(1)=']");
    let mut tab = browser.open(&format!("http://{}/", server.address));
    tab.drop_file(&scratch.write("notes.txt", "not audio"));
    tab.wait_for_text("problem", "notes.txt is not audio");

    let talk = scratch.write("talk.wav", wav(&two_sentences(), 1, RATE as u32));
    tab.drop_file(&talk);
    for (asked, key) in [("needs an API key", "mistyped"), ("wrong", "a/long+key(1)=")] {
        tab.wait_until(&format!(
            "document.querySelector('dialog[open]')?.textContent.includes('{asked}')"
        ));
        tab.type_in("#key", key);
        tab.press("#key");
    }
    tab.wait_for_text("status", "Done");
    for (extension, format) in [("txt", "text"), ("srt", "srt"), ("vtt", "vtt")] {
        tab.press(&format!("[value={extension}]"));
        let expected =
            run(&mut tiny(&["transcribe", "--stream", "--format", format, &talk])).success();
        assert_eq!(browser.downloaded(&format!("talk.{extension}")), expected.stdout);
    }
    assert!(tab.complaints.is_empty(), "{:?}", tab.complaints);
}

#[test]
fn the_page_loses_no_word_when_its_server_is_stopped_or_killed() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let Some(mut browser) = Browser::start(&microphone(&scratch, &two_sentences())) else { return };
    let config = format!("serve: {{snapshot_dir: {}}}", scratch.path("snapshots"));
    let Some(mut server) = Server::real(&config) else { return };
    let mut tab = browser.open(&format!("http://{}/", server.address));
    tab.press("#listen");
    for (signal, word) in [("TERM", "please"), ("KILL", "morning")] {
        tab.wait_for_text("captions", word);
        server.process.signal(signal);
        server.process.wait();
        server = Server::start(real(&["serve", "--bind", &server.address]).unwrap(), &config);
    }
    tab.wait_for_text("finals", "delay");
    assert_eq!(tab.finals(), json!([KETTLE_TEXT, HARBOUR_TEXT]));
}

#[test]
fn a_transcript_that_is_not_made_of_finals_is_refused() {
    let (server, headers) = (Server::tiny(""), [("Content-Type", "application/json")]);
    let mut finals = offline(&[KETTLE]);
    let status = |format: &str, segments: &[_]| {
        let body = json!({"format": format, "duration": 4, "segments": segments});
        server.request("POST /v1/subtitles", &headers, &body.to_string()).0
    };
    assert_eq!(
        [status("srt", &finals), status("ctm", &finals), status("srt", &[json!({})])],
        [200, 400, 400]
    );
    finals[0]["words"][0]["word"] = "a\n\nb".into();
    assert_eq!(status("vtt", &finals), 400);
}

#[test]
fn a_viewer_sees_each_speaker_s_label_and_colour() {
    let _turn = alone();
    let Some(mut browser) = Browser::start("") else { return };
    let Some(server) = Server::real("") else { return };
    for query in ["num_speakers=0", "speakers=perhaps"] {
        assert_eq!(server.try_stream(query).1["code"], "bad_request");
    }
    let mut viewer = browser.open(&format!("http://{}/?room=hall", server.address));
    viewer.wait_for_text("status", "waiting for the speaker");
    let mut speaker = server.stream("room=hall&speakers=true");
    speaker.play(&dialogue());
    speaker.say(json!({"type": "end"}));
    viewer.wait_for_text("finals", "S2: then");
    let lines = "[...document.querySelectorAll('#finals b')].map((it) => [it.textContent, getComputedStyle(it).color])";
    let found = viewer.evaluate(lines);
    assert!(found[0][0] == "S1: " && found[0] == found[2] && found[0][1] != found[1][1], "{found}");
}
