//! Who speaks, with the real models, from the command line and the library.

use std::fs;

use sayso::{AudioFile, Config, Engine, Mode, StreamOptions};
use serde_json::{Value, json};

use crate::harness::*;

/// Writes each segment's speaker and its first word.
fn outline<'a>(segments: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let line = |segment: &Value| {
        let words = segment["words"].as_array().unwrap();
        assert!(words.iter().all(|word| word["speaker"] == segment["speaker"]));
        let first = words[0]["word"].as_str().unwrap().to_lowercase();
        format!("{} {}", segment["speaker"].as_str().unwrap(), first.trim_end_matches(','))
    };
    segments.into_iter().map(line).collect()
}

fn transducer() -> Option<String> {
    real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3")
}

#[test]
fn turns_without_pauses_get_their_speakers_and_keep_their_words() {
    let scratch = Scratch::new();
    let audio = scratch.write("talk.wav", wav(&dialogue(), 1, RATE as u32));
    for model in real_config().map(|config| config.model).into_iter().chain(transducer()) {
        let transcribe = |more: &[&str]| {
            run(sayso()
                .args(["transcribe", &audio, "--model", &model, "--format", "json"])
                .args(more))
            .success()
            .json()
        };
        let (plain, file) = (transcribe(&[]).remove(0), transcribe(&["--speakers"]).remove(0));
        assert_eq!(file["text"], plain["text"]);
        assert!(!plain.to_string().contains("speaker"));
        let expected = ["S1 please", "S2 i", "S1 the", "S2 then"];
        assert_eq!(outline(file["segments"].as_array().unwrap()), expected, "{model}");
        assert_eq!(
            (&file["speakers"][0]["words"], &file["speakers"][1]["speaker"]),
            (&json!(20), &json!("S2"))
        );
        let live = transcribe(&["--speakers", "--stream"]);
        assert_eq!(
            outline(live.iter().filter(|event| event["type"] == "final")),
            expected,
            "{model}"
        );
    }
}

#[test]
fn known_voices_are_named_and_channels_keep_their_speakers_apart() {
    let (Some(model), scratch) = (transducer(), Scratch::new()) else { return };
    scratch.write("voices/Zoë Lee.FLAC", fs::read(HARBOUR).unwrap());
    scratch.write("voices/notes.txt", "");
    let (left, mut right) =
        (dialogue(), [vec![0.0; RATE], clip("tests/fixtures/john/garden.flac")].concat());
    right.resize(left.len(), 0.0);
    let both = Vec::from_iter(left.iter().zip(right).flat_map(|(&left, right)| [left, right]));
    let audio = scratch.write("call.wav", wav(&both, 2, RATE as u32));
    let mut command = sayso();
    command.args([
        "transcribe",
        &audio,
        "--model",
        &model,
        "--channels",
        "room,phone",
        "--voices",
        &scratch.path("voices"),
    ]);
    let text = run(&mut command).success().stdout;
    let labels = Vec::from_iter(text.split("\n\n").map(|turn| turn.split_once(':').unwrap().0));
    assert_eq!(
        labels,
        ["room Zoë Lee", "phone S2", "room S1", "room Zoë Lee", "room S1"],
        "{text}"
    );

    scratch.write("voices/Nobody.wav", wav(&[0.0; RATE], 1, RATE as u32));
    run(&mut command).failure(2, &["Nobody.wav", "too little speech"]);
}

#[test]
fn a_stream_has_its_own_voices_and_can_keep_to_one() {
    let Some(model) = transducer() else { return };
    let mut config = Config::default();
    config.model = model;
    let engine = Engine::new(&config).unwrap();
    let learn = |name| engine.learn_voice(name, AudioFile::open(HARBOUR).unwrap());
    assert!(learn("S1").is_err() && learn("two\nlines").is_err());
    let mut options = StreamOptions::new(Mode::Live);
    (config.diarisation.speakers, config.diarisation.main_speaker) = (true, true);
    (options.diarisation, options.voices) =
        (Some(config.diarisation), Some(vec![learn("Linda").unwrap()]));
    let mut stream = engine.stream_with(&options, RATE as u32).unwrap();
    stream.push(&dialogue()).unwrap();
    let transcript = stream.finish().unwrap();
    let [only] = &transcript.speakers()[..] else { panic!("{transcript:?}") };
    assert_eq!((&only.speaker[..], only.words), ("Linda", 20), "{}", transcript.text());
}

#[test]
fn eval_scores_speakers_against_turns() {
    let (Some(model), scratch) = (transducer(), Scratch::new()) else { return };
    scratch.write("talk.wav", wav(&dialogue(), 1, RATE as u32));
    let turns = json!([{"start": 0, "end": 60, "speaker": 7}]);
    let manifest = scratch
        .write("set.jsonl", json!({"audio_filepath": "talk.wav", "turns": turns}).to_string());
    let mut command = sayso();
    command.args(["eval", &manifest, "--model", &model, "--format", "json"]);
    run(&mut command).failure(1, &["--speakers"]);
    let found = run(command.arg("--speakers")).success().json().remove(0)["speakers"].take();
    assert_eq!(
        [&found["scored_words"], &found["wrong_words"], &found["right_counts"]],
        [43, 20, 0]
    );
}

#[test]
fn render_renames_speakers_and_their_names_stay_text() {
    let scratch = Scratch::new();
    let segment = |(start, speaker, text): (f64, &str, &str)| {
        let word = json!({"word": text, "start": start, "end": start + 1.0, "confidence": 1, "speaker": speaker});
        json!({"start": start, "end": start + 1.0, "text": text, "confidence": 1, "speaker": speaker, "words": [word], "alternatives": []})
    };
    let segments = [(0.0, "S1", "Ready?"), (1.0, "S2", "Yes."), (2.0, "S3", "Go.")].map(segment);
    let stored = scratch.write(
        "a.json",
        json!({"audio": "a b.wav", "duration": 3, "text": "", "segments": segments}).to_string(),
    );
    let render = |more: &[&str]| {
        run(sayso()
            .args(["render", &stored, "--rename", "s1=<A&B> *C*", "--rename", "S3=S2"])
            .args(more))
    };
    for (format, part) in [
        ("text", "<A&B> *C*: Ready?\n\nS2: Yes. Go.\n"),
        ("md", "**\\<A\\&B\\> \\*C\\*:** Ready?\n\n**S2:** Yes. Go.\n"),
        (
            "vtt",
            "01.000\n<v &lt;A&amp;B&gt; *C*>Ready?\n\n00:00:01.000 --> 00:00:03.000\n<v S2>Yes. Go.\n",
        ),
        (
            "srt",
            "01,000\n<\u{2060}A&B> *C*: Ready?\n\n2\n00:00:01,000 --> 00:00:03,000\nS2: Yes. Go.\n",
        ),
        ("tsv", "start\tend\tspeaker\ttext\n0.000\t1.000\t<A&B> *C*\tReady?\n"),
        ("rttm", "SPEAKER a_b 1 0.000 1.000 <NA> <NA> <A&B>_*C* <NA> <NA>\nSPEAKER a_b 1 1.000"),
        ("json", r#"{"speaker":"S2","seconds":2.0,"words":2}]"#),
    ] {
        let found = render(&["--format", format]).success().stdout;
        assert!(found.contains(part), "{found}");
    }
    render(&["--rename", "S9=Anna"]).failure(2, &["no speaker S9", "S1, S2, S3"]);
    assert!(render(&["--rename", "S2="]).stderr.contains("name must be one line"));
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let scratch = Scratch::new();
    for (options, part) in [
        (&["--speakers"][..], "scripts/fit_voices.py"),
        (&["--format", "rttm"], "scripts/fit_voices.py"),
        (&["--num-speakers", "21"], "num_speakers"),
        (&["--min-speakers", "3", "--max-speakers", "2"], "min_speakers"),
        (&["--voices", &scratch.path("")], "no recordings"),
        (&["--voice-projection", KETTLE], "not a table"),
        (&["--voice-projection", "models/parakeet-tdt.voices.safetensors"], "another size"),
        (&["--speakers", "--lattices", &scratch.path("a.lat")], "lattice"),
    ] {
        run(tiny(&["transcribe", KETTLE]).args(options)).failure(2, &[part]);
    }
}
