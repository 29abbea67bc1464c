//! The text options, from the command line and the library, and `sayso render`.

use std::fs;
use std::process::Command;

use sayso::{Config, Event, Mode, Redaction, StreamOptions, TextOptions, Transcript};
use serde_json::{Value, json};

use crate::harness::*;

const PAYMENT: &str = "tests/fixtures/payment.flac";
const CARD: &str = "4532 1851 7283 9365";

fn both_models() -> impl Iterator<Item = String> {
    let transducer = real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3");
    real_config().map(|config| config.model).into_iter().chain(transducer)
}

fn render(input: &str, arguments: &[&str]) -> Command {
    let mut command = sayso();
    command.args(["render", input, "--model", "./nowhere"]).args(arguments);
    command
}

/// A result in which each word takes half a second. Each segment is a channel's label and a text.
fn stored(segments: &[(Option<&str>, f64, &str)]) -> String {
    let segment = |&(channel, start, text): &(Option<&str>, f64, &str)| {
        let time = |index: usize| start + 0.5 * index as f64;
        let word = |(at, word)| json!({"word": word, "start": time(at), "end": time(at + 1), "confidence": 0.9});
        let words = Vec::from_iter(text.split(' ').enumerate().map(word));
        json!({"channel": channel, "start": start, "end": time(words.len()), "text": text, "confidence": 0.9, "words": words, "alternatives": []})
    };
    let mut channels = Vec::from_iter(segments.iter().filter_map(|segment| segment.0));
    channels.sort_unstable();
    channels.dedup();
    let segments = Vec::from_iter(segments.iter().map(segment));
    json!({"audio": "call.wav", "duration": 60, "text": "", "channels": channels, "segments": segments}).to_string()
}

#[test]
fn both_models_write_one_style_live_and_for_files_and_render_gives_the_same() {
    let scratch = Scratch::new();
    let audio = scratch.write(
        "a.wav",
        wav(&[clip(PAYMENT), vec![0.0; 4 * RATE], card_number()].concat(), 1, RATE as u32),
    );
    for (model, mode) in
        both_models().flat_map(|model| [&[][..], &["--stream"]].map(|mode| (model.clone(), mode)))
    {
        // Two runs are compared, and only the CPU's confidences repeat to the last digit.
        let transcribe = |more: &[&str]| {
            run(sayso()
                .args(["transcribe", &audio, "--model", &model, "--format", "json"])
                .args(["--device", "cpu"])
                .args(mode)
                .args(more))
            .success()
        };
        let (plain, readable) =
            (scratch.write("plain.json", transcribe(&[]).stdout), transcribe(&["--readable"]));
        let rendered = run(&mut render(&plain, &["--readable", "--format", "json"]))
            .success()
            .json()
            .remove(0);
        let text = rendered["text"].as_str().unwrap().replace(',', "");
        assert!(
            text.starts_with("Dr. Patel paid $135 at 9:30 on Monday.\n\nMy card number is")
                && text.contains(CARD),
            "{text}"
        );

        let direct = scratch.write("readable.json", readable.stdout);
        let again = |more: &[&str]| {
            run(render(&direct, more).args(["--format", "json"])).success().json().remove(0)
        };
        assert_eq!(again(&[])["segments"], rendered["segments"], "{model} {mode:?}");
        let original = run(&mut render(&plain, &["--format", "json"])).success().json().remove(0);
        assert_eq!(again(&["--from-spoken"])["text"], original["text"]);
    }
}

#[test]
fn a_card_number_with_a_pause_is_in_no_event_and_no_alternative() {
    let scratch = Scratch::new();
    let audio = scratch.write("a.wav", wav(&card_number(), 1, RATE as u32));
    for model in both_models() {
        let arguments = [
            "transcribe",
            &audio,
            "--model",
            &model,
            "--redact",
            "Card",
            "--stream",
            "--nbest",
            "5",
            "--format",
            "json",
        ];
        let ran = run(sayso().args(arguments).env("SAYSO_LOG", "sayso=trace")).success();
        assert!(
            !has_spoken_digits(&ran.stdout)
                && ran.stdout.contains("is [card]")
                && ran.stdout.contains("kettle"),
            "{ran:?}"
        );
        assert!(!ran.stderr.contains("eight"), "{ran:?}");
    }
    run(&mut tiny(&["transcribe", &audio, "--redact", "card", "--lattices", &scratch.path("lat")]))
        .failure(2, &["lattice", "redact"]);
    for kinds in ["names", ""] {
        run(&mut tiny(&["transcribe", &audio, "--redact", kinds]))
            .failure(2, &["cannot be redacted", "card"]);
    }
}

#[test]
fn a_held_number_survives_a_snapshot_and_comes_out_in_the_silence_after_it() {
    let Some(engine) = real_engine() else { return };
    let (mut options, mut text) = (StreamOptions::new(Mode::Live), TextOptions::default());
    text.numerals = Some(true);
    options.text = Some(text);
    let mut stream = engine.stream_with(&options, RATE as u32).unwrap();
    stream.push(&[clip("tests/fixtures/card/first.flac"), vec![0.0; 2 * RATE]].concat()).unwrap();
    while let Some(event) = stream.wait_next().unwrap() {
        assert!(matches!(event, Event::Partial(_)), "{event:?}");
    }
    let mut stream = engine.restore(&stream.snapshot().unwrap()).unwrap();
    stream.push(&[clip("tests/fixtures/card/second.flac"), vec![0.0; 5 * RATE]].concat()).unwrap();
    let last = std::iter::from_fn(|| stream.wait_next().unwrap()).last();
    assert!(
        matches!(&last, Some(Event::Final(segment)) if segment.text.ends_with(CARD)),
        "{last:?}"
    );
}

#[test]
fn readable_takes_the_transducer_unless_a_model_is_named_or_the_work_needs_ctc() {
    let scratch = Scratch::new();
    let model = |yaml: &str| Config::from_file(scratch.write("a.yaml", yaml)).unwrap().model;
    assert_eq!(model("readable: true"), Config::readable().model);
    for yaml in
        ["model: nvidia/parakeet-ctc-0.6b", "grammar: a.gram", "output: {formats: [lattice]}"]
    {
        assert_eq!(model(&format!("readable: true\n{yaml}")), Config::default().model);
    }
    // With an empty cache and no network, the error names the model that was chosen.
    let (named, lattices) =
        (scratch.write("named.yaml", "model: nvidia/parakeet-ctc-0.6b"), scratch.path("lat"));
    for (more, expected) in
        [(&[][..], "tdt"), (&["--config", &named], "ctc"), (&["--lattices", &lattices], "ctc")]
    {
        let mut command = sayso();
        command
            .envs(
                ["SAYSO_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE"]
                    .map(|name| (name, scratch.path("cache"))),
            )
            .env("HF_HUB_OFFLINE", "1");
        run(command.args(["transcribe", KETTLE, "--readable"]).args(more))
            .failure(2, &[&format!("parakeet-{expected}")]);
    }
}

#[test]
fn options_come_from_yaml_and_flags_override_them() {
    let scratch = Scratch::new();
    scratch.write("rules.txt", "\u{feff}post gress => Postgres\r\n\r\n");
    let text = scratch
        .write("a.txt", "\u{feff}um post gress has twelve users\r\n\r\ncall 555-0199 | damn\r\n");
    for replace in ["rules.txt", "{Post Gress: Postgres}"] {
        let config = scratch.write(
            "a.yaml",
            format!("readable: true\nsentences: false\nredact: [Phones]\nreplace: {replace}"),
        );
        assert_eq!(Config::from_file(&config).unwrap().text.redact, [Redaction::Phone]);
        let with =
            |more: &[&str]| run(render(&text, &["--config", &config]).args(more)).success().stdout;
        assert_eq!(with(&[]), "Postgres has 12 users\n\ncall [phone] | damn\n");
        assert_eq!(
            with(&["--numerals=false", "--redact", "profanity"]),
            "Postgres has twelve users\n\ncall [phone] | ****\n"
        );
    }
    run(&mut render(&text, &["--replace", &text])).failure(2, &[&text, "line 1", "=>"]);
    run(&mut render(&text, &["--format", "srt"])).failure(2, &["no times"]);
    run(&mut render(&text, &["--lines", "0"])).failure(2, &["lines", "1 to 4"]);
    run(&mut render(&scratch.write("bad.json", "{\"audio\": 1"), &[]))
        .failure(1, &["bad.json", "result 1"]);
}

#[test]
fn a_call_s_turns_are_in_the_order_spoken_in_every_format() {
    let scratch = Scratch::new();
    let (caller, agent) = (Some("caller"), Some("agent"));
    let input = scratch.write(
        "call.json",
        stored(&[
            (agent, 0.0, "Your number?"),
            (caller, 2.0, "It is five five five"),
            (caller, 5.5, "zero one nine nine."),
            (caller, 8.5, "Um, that's all."),
            (agent, 11.0, "Thanks."),
        ]),
    );
    let with = |more: &[&str]| run(render(&input, &["--readable"]).args(more)).success().stdout;
    assert_eq!(
        with(&[]),
        "agent: Your number?\n\ncaller: It is 555-0199. That's all.\n\nagent: Thanks.\n"
    );
    assert!(
        with(&["--format", "md", "--timestamps"])
            .ends_with("That's all.\n\n[00:00:11] **agent:** Thanks.\n")
    );
    assert_eq!(
        with(&["--format", "tsv"]).lines().nth(2),
        Some("2.000\t7.500\tcaller\tIt is 555-0199.")
    );
    with(&["-o", &scratch.path("call.srt"), "--line-length", "12", "--lines", "1"]);
    let subtitles = fs::read_to_string(scratch.path("call.caller.srt")).unwrap();
    assert!(
        subtitles.contains("\n555-0199.\n\n")
            && subtitles.lines().all(|line| line.len() <= 12 || line.contains("-->")),
        "{subtitles}"
    );
}

#[test]
fn the_library_rewrites_a_stored_transcript() {
    let plain: Transcript =
        serde_json::from_str(&stored(&[(None, 0.0, "um we paid twelve dollars")])).unwrap();
    let readable = plain.rewritten(&Config::readable().text);
    assert_eq!(
        (readable.text(), readable.as_spoken().text()),
        ("We paid $12.".into(), plain.text())
    );
    let word: Value = serde_json::to_value(&readable.segments[0].words[2]).unwrap();
    assert!(
        word["start"] == 1.5 && word["end"] == 2.5 && word["spoken"][1]["word"] == "dollars",
        "{word}"
    );
}

#[test]
fn eval_can_count_no_errors_for_style() {
    let scratch = Scratch::new();
    let line = json!({"audio_filepath": absolute(PAYMENT), "text": "Dr. Patel paid $135 at 9:30 on Monday."});
    let manifest = scratch.write("a.jsonl", line.to_string());
    let Some(mut eval) = real(&["eval", &manifest, "--format", "json"]) else { return };
    assert!(run(&mut eval).success().json()[0]["wer"].as_f64() > Some(0.5));
    assert_eq!(run(eval.arg("--normalise")).success().json()[0]["wer"], 0.0);
}

#[test]
fn only_a_terminal_that_gets_the_default_is_told_of_readable() {
    let (Some(_), Some(_), None) =
        (real_config(), tool("script"), std::env::var_os("SAYSO_TEST_MODEL"))
    else {
        return;
    };
    let in_terminal = |more: &str| {
        let command = format!("{} transcribe {KETTLE} {more}", env!("CARGO_BIN_EXE_sayso"));
        run(tool("script").unwrap().args(["-qec", &command, "/dev/null"]))
            .success()
            .stdout
            .matches("--readable")
            .count()
    };
    assert_eq!(
        ["", "--model parakeet-ctc", "--format json", "| cat"].map(in_terminal),
        [1, 0, 0, 0]
    );
}
