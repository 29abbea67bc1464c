//! The files that options name, among pipes, links and slips of the hand.

use std::process::{Command, Stdio};
use std::{fs, io};

use serde_json::json;

use crate::harness::*;

fn manifest(scratch: &Scratch) -> String {
    let item = json!({"audio_filepath": absolute(KETTLE), "text": KETTLE_TEXT});
    scratch.write("set.jsonl", item.to_string())
}

#[test]
fn an_output_never_replaces_an_input_or_a_recording() {
    let scratch = Scratch::new();
    let (audio, text) = (scratch.write("a.WAV", "audio"), scratch.write("text.txt", "some words"));
    let (same_text, manifest) = (scratch.path("./text.txt"), manifest(&scratch));
    let contents = || [&audio, &text, &manifest].map(|path| fs::read(path).unwrap());
    let before = contents();
    for (arguments, cause) in [
        (&["transcribe", "--lattices", &audio, KETTLE][..], "named like audio"),
        (&["transcribe", "--lattices", "-", KETTLE], "standard output"),
        (&["decode", "--lattices", &text, &text], "also an input"),
        (&["lm", "train", &text, "-o", &same_text], "also an input"),
        (&["lm", "compile", &text, "-o", &text], "also an input"),
        (&["eval", &manifest, "--report", &manifest], "also an input"),
    ] {
        run(&mut tiny(arguments)).failure(2, &[cause]);
    }
    assert_eq!(contents(), before);
}

#[test]
fn files_are_finished_when_the_reader_of_the_output_has_gone() {
    let scratch = Scratch::new();
    let (lattices, report) = (scratch.path("a.lat"), scratch.path("report.html"));
    for arguments in [
        &["transcribe", KETTLE, HARBOUR, "--lattices", &lattices][..],
        &["eval", &manifest(&scratch), "--report", &report],
    ] {
        let (_, unread) = io::pipe().unwrap();
        run(tiny(arguments).stdout(unread)).success();
    }
    let read = |path: &str| fs::read_to_string(path).unwrap();
    assert!(read(&lattices).contains("harbour-") && read(&report).contains("kettle"));
    assert!(read(&format!("{lattices}.words.txt")).starts_with("<eps>"));
}

#[test]
fn a_language_model_is_read_from_a_pipe() {
    let scratch = Scratch::new();
    let arpa = trained_lm(&scratch, "a bad cafe\na faded leaf");
    let mut cat = Command::new("cat").arg(&arpa).stdout(Stdio::piped()).spawn().unwrap();
    let with = |lm: &str| tiny(&["transcribe", KETTLE, "--lm", lm]);
    let piped = run(with("/dev/stdin").stdin(cat.stdout.take().unwrap())).success();
    cat.wait().unwrap();
    assert_eq!(piped.stdout, run(&mut with(&arpa)).success().stdout);
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_and_a_pipe_is_not_replaced() {
    let scratch = Scratch::new();
    let (text, old) = (scratch.write("text.txt", "some words"), scratch.write("old.arpa", ""));
    let (link, pipe) = (scratch.path("link.arpa"), scratch.path("pipe"));
    std::os::unix::fs::symlink(&old, &link).unwrap();
    run(sayso().args(["lm", "train", &text, "-o", &link])).success();
    assert!(fs::read_to_string(old).unwrap().contains("words"));
    run(Command::new("mkfifo").arg(&pipe)).success();
    run(sayso().args(["lm", "train", &text, "-o", &pipe])).failure(1, &["not a plain file"]);
}

#[test]
fn text_in_another_encoding_is_refused_with_its_line() {
    let scratch = Scratch::new();
    let text = scratch.write("text.txt", b"one\ncaf\xe9\n");
    run(sayso().args(["lm", "train", &text, "-o", &scratch.path("a.arpa")]))
        .failure(1, &["text.txt", "line 2", "UTF-8"]);
}

#[test]
fn inputs_that_share_an_id_are_warned_of() {
    let scratch = Scratch::new();
    let twin = scratch.write("kettle.flac", fs::read(HARBOUR).unwrap());
    let ran = run(&mut tiny(&["transcribe", "--format", "ctm", KETTLE, &twin])).success();
    assert!(ran.stderr.contains("the id kettle"), "{ran:?}");
}
