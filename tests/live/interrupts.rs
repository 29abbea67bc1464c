//! Ctrl-C, while `sayso transcribe --stream` reads a pipe.

use std::io::{self, PipeWriter, Write};

use crate::harness::*;
use crate::process::{Process, alone};
use crate::server::{finals, texts};

/// It has heard a sentence that has not ended yet. The pipe's other end stays open.
fn in_mid_speech() -> Option<(Process, PipeWriter)> {
    let scratch = Scratch::new();
    let config = scratch.write("sayso.yaml", "{endpoint_ms: 10000, format: json}");
    let (reader, mut writer) = io::pipe().unwrap();
    let mut command = real(&["transcribe", "--stream", "--config", &config, "-"])?;
    let process = Process::start(command.stdin(reader));
    let mut audio = wav(&[clip(KETTLE), clip(HARBOUR)].concat(), 1, RATE as u32);
    // As a recorder writes it, which does not know the length.
    audio[40..44].fill(0xff);
    writer.write_all(&audio).unwrap();
    process.stdout.after("seemed");
    Some((process, writer))
}

#[test]
fn the_last_words_come_when_the_recorder_stops_too_even_if_the_signal_comes_twice() {
    let (_turn, Some((mut process, recorder))) = (alone(), in_mid_speech()) else { return };
    process.signal_twice("INT");
    drop(recorder);
    let ran = process.wait();
    assert_eq!(ran.code, None, "the signal must end it: {ran:?}");
    assert_eq!(texts(&finals(ran.json())), [format!("{KETTLE_TEXT} {HARBOUR_TEXT}")]);
}

/// The input's grace outlasts the time in which a second signal counts as a duplicate.
#[test]
fn input_that_goes_on_is_cut_off_and_a_duplicate_signal_loses_no_word() {
    let (_turn, Some((mut process, _recorder))) = (alone(), in_mid_speech()) else { return };
    process.signal_twice("TERM");
    let ran = process.wait();
    assert_eq!(ran.code, None, "the signal must end it: {ran:?}");
    assert!(texts(&finals(ran.json()))[0].starts_with(KETTLE_TEXT));
}
