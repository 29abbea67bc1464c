//! Audio as recorders, encoders and pipes write it.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::Value;

use crate::harness::*;

fn record(path: &str) -> (Value, String) {
    let ran = run(&mut tiny(&["transcribe", "--format", "json", path])).success();
    (ran.json().remove(0), ran.stderr)
}

#[test]
fn every_format_is_read_to_its_length_by_content_from_a_file_or_a_pipe() {
    let (scratch, seconds) = (Scratch::new(), clip(KETTLE).len() as f64 / RATE as f64);
    for (name, options) in [
        ("a.wav", "-ar 96000 -ac 6 -c:a pcm_s24le"),
        ("b.wav", "-ar 8000 -c:a pcm_mulaw"),
        ("a.flac", "-ar 22050"),
        ("a.mp3", "-ar 44100 -ac 2"),
        ("a.ogg", "-c:a libvorbis"),
        ("a.opus", ""),
        ("a.webm", "-live 1"),
        ("a.m4a", "-ar 48000"),
        ("a.aiff", "-ar 11025"),
    ] {
        let Some(mut ffmpeg) = tool("ffmpeg") else { return };
        run(ffmpeg.args(["-i", KETTLE]).args(options.split_whitespace()).arg(scratch.path(name)))
            .success();
        let misnamed = scratch.write("misnamed.txt", fs::read(scratch.path(name)).unwrap());
        let (from_file, warnings) = record(&misnamed);
        assert!(
            (from_file["duration"].as_f64().unwrap() - seconds).abs() < 0.05,
            "{name}: {from_file}"
        );
        assert!(from_file["text"] != "" && warnings.is_empty(), "{name}: {warnings}");

        let mut cat = tool("cat").unwrap().arg(&misnamed).stdout(Stdio::piped()).spawn().unwrap();
        let piped =
            run(tiny(&["transcribe", "--format", "json", "-"]).stdin(cat.stdout.take().unwrap()))
                .success();
        cat.wait().unwrap();
        assert_eq!(piped.json()[0]["segments"], from_file["segments"], "{name}");
    }
}

#[test]
fn a_wav_with_wrong_sizes_is_read_whole_and_a_cut_one_with_a_warning() {
    let (scratch, clean) = (Scratch::new(), wav(&clip(KETTLE), 1, 16_000));
    let (expected, _) = record(&scratch.write("a.wav", &clean));
    let true_size = clean.len() as u32 - 44;
    for size in [0, u32::MAX, 0x7FFF_FFFF, true_size + 36, true_size - 4000] {
        let mut bytes = clean.clone();
        [4, 40].into_iter().for_each(|at| bytes[at..at + 4].copy_from_slice(&size.to_le_bytes()));
        assert_eq!(
            record(&scratch.write("a.wav", bytes)),
            (expected.clone(), String::new()),
            "size {size}"
        );
    }
    let (cut, warning) = record(&scratch.write("a.wav", &clean[..44 + 4 * RATE + 1]));
    assert!(cut["duration"] == 1.0 && warning.contains("a.wav: it is cut short"), "{warning}");
}

#[test]
fn a_bad_input_gets_one_line_and_the_others_go_on() {
    let scratch = Scratch::new();
    let mut gsm = wav(&[0.0; 100], 1, 8000);
    gsm[20] = 0x31;
    fs::create_dir(scratch.path("nothing")).unwrap();
    let alone = run(&mut tiny(&["transcribe", KETTLE])).success().stdout;
    for (path, problem) in [
        (scratch.path("missing.wav"), "check the path"),
        (scratch.path("nothing"), "check the path"),
        (scratch.write("empty.wav", ""), "it is empty"),
        (scratch.write("notes.wav", "Not audio at all.\n".repeat(100)), "not audio"),
        (scratch.write("header.flac", &fs::read(KETTLE).unwrap()[..30]), "damaged"),
        (scratch.write("gsm.wav", gsm), "GSM 6.10"),
        (scratch.write("slow.wav", wav(&[0.1; 100], 1, 100)), "100 Hz"),
        (scratch.write("nan.wav", wav(&[0.1, f32::NAN], 1, 16_000)), "NaN"),
    ] {
        let ran = run(tiny(&["transcribe", KETTLE, &path, KETTLE]).env("PATH", ""))
            .failure(1, &[&path, problem]);
        assert_eq!(ran.stdout, format!("{KETTLE}: {alone}").repeat(2));
        let ran = run(tiny(&["transcribe", "--stream", &path, KETTLE]).env("PATH", ""))
            .failure(1, &[&path, problem]);
        assert!(ran.stdout.starts_with(KETTLE));
    }
}

#[test]
fn corrupt_files_never_crash() {
    let (scratch, rng) = (Scratch::new(), &mut fastrand::Rng::with_seed(0));
    let mut paths = Vec::new();
    for clean in
        [fs::read("tests/fixtures/seven.flac").unwrap(), wav(&clip(KETTLE)[..4000], 2, 8000)]
    {
        for _ in 0..100 {
            let mut bytes = clean[..rng.usize(64..=clean.len())].to_vec();
            let reach = if rng.bool() { 64 } else { bytes.len() };
            (0..3).for_each(|_| bytes[rng.usize(..reach)] = rng.u8(..));
            paths.push(scratch.write(&paths.len().to_string(), bytes));
        }
    }
    let ran = run(tiny(&["transcribe"]).args(&paths).stdin(File::open(KETTLE).unwrap()));
    assert_eq!(ran.code, Some(1), "{}", ran.stderr);
    assert_eq!(ran.stdout.lines().count() + ran.stderr.matches("error: /").count(), paths.len());
}
