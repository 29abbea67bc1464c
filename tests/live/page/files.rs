//! Files that are opened on the speaker's page.

use std::fs;

use super::browser::Browser;
use super::tab::Tab;
use super::*;
use crate::process::alone;

#[test]
fn a_file_reads_as_on_the_command_line_and_its_words_can_be_heard() {
    let _turn = alone();
    let (Some(browser), Some(mut ffmpeg)) = (Browser::chromium(""), tool("ffmpeg")) else { return };
    let (server, scratch) = (Server::tiny("max_upload_bytes: 2000000"), Scratch::new());
    let tab = Tab::open(&browser, &page_of(&server, ""));
    let talk = scratch.write("talk.wav", wav(&two_sentences(), 1, RATE as u32));
    // No browser decodes this one.
    let broadcast = scratch.path("broadcast.ts");
    run(ffmpeg.args(["-i", &talk, "-c:a", "ac3", &broadcast])).success();
    for (path, name) in [(&broadcast, "broadcast"), (&talk, "talk")] {
        tab.open_file(path);
        tab.wait_until(&format!(
            "$('#takes').value.startsWith('{name}') && $('#status').textContent == 'Done'"
        ));
        for (extension, format) in [("txt", "text"), ("srt", "srt"), ("vtt", "vtt")] {
            let expected = run(&mut tiny(&["transcribe", "--format", format, path])).success();
            assert_eq!(tab.download(name, extension), expected.stdout);
        }
    }
    let record = run(&mut tiny(&["transcribe", "--format", "json", &talk])).success().json();
    let segments = record[0]["segments"].as_array().unwrap();
    let start = segments.last().unwrap()["words"][0]["start"].as_f64().unwrap();
    tab.click("#finals p:last-child [data-word]", 1);
    tab.wait_until("$('#player').played.length > 0");
    let from = tab.evaluate("$('#player').played.start(0)").as_f64().unwrap();
    assert!(start > 1.0 && (start - 0.2 - from).abs() < 0.05, "{start} {from}");

    let mut cut = fs::read(HARBOUR).unwrap();
    cut.truncate(cut.len() / 2);
    for (name, content, id, expected) in [
        ("notes.txt", b"not audio".to_vec(), "problem", "notes.txt cannot be read"),
        ("large.wav", vec![0; 3_000_000], "problem", "over this server's 2 MB"),
        ("cut.flac", cut, "problem", "cut.flac: it is cut short"),
    ] {
        tab.wait_for_text("listen", "Start");
        tab.open_file(&scratch.write(name, content));
        tab.wait_for_text(id, expected);
        assert_eq!(tab.text("problem").lines().count(), 1);
    }

    let _server = tiny_at(&stop(server, "KILL"), "max_uploads: 0");
    tab.open_file(&scratch.write("long.wav", vec![0; 50_000_000]));
    tab.wait_for_text("problem", "The server is full.");
}

#[test]
fn a_dropped_file_shows_its_progress_stop_stops_it_and_silence_is_named() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let (Some(browser), Some(server)) = (Browser::chromium(""), Server::real("device: cpu")) else {
        return;
    };
    let tab = Tab::open(&browser, &page_of(&server, ""));
    tab.open_file(&scratch.write("silent.wav", wav(&[0.0; 5 * RATE], 1, RATE as u32)));
    tab.wait_for_text("status", "no speech was found");
    assert!(!tab.shows("#downloads") && !tab.shows("#takes"));
    tab.audit("speaker-no-speech");

    // The picker's file is dropped on the page instead.
    tab.evaluate(
        "$('#file').onchange = () => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add($('#file').files[0]);
            document.body.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}));
        }, 0",
    );
    let hour = Vec::from_iter(two_sentences().into_iter().cycle().take(3600 * RATE));
    tab.open_file(&scratch.write("hour.wav", wav(&hour, 1, RATE as u32)));
    tab.wait_for_text("finals", "kettle");
    tab.wait_until("$('#progress').value > 0 && $('#progress').value < 0.5");
    assert!(tab.text("progress-text").ends_with(" of 60:00"));
    tab.audit("speaker-file");
    tab.start_or_stop();
    tab.wait_for_text("status", "Stopped");
    server.wait_for_metric("uploads", 0.0);
    assert_eq!((server.metric("audio_seconds_total"), tab.text("problem")), (5.0, String::new()));
    assert!(tab.download("hour", "srt").contains("kettle"));
}
