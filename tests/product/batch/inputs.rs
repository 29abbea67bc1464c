//! Folders, globs, manifests and Kaldi's lists.

use serde_json::json;

use super::*;

#[test]
fn folders_and_globs_are_mirrored_and_equal_names_do_not_collide() {
    let archive =
        Archive::new("inputs: [talks, 'calls/**/*.wav', talks/a.wav]\noutput: {formats: text}");
    let names = [
        ("talks/a.wav", "talks/a.wav"),
        ("talks/a.wave", "talks/a.wave"),
        ("talks/été 1/b c.wav", "talks/été 1/b c"),
        ("calls/june/a.WAV", "calls/june/a"),
        ("calls/may/a.wav", "calls/may/a"),
    ];
    let paths =
        Vec::from_iter(names.iter().zip(0..).map(|(name, seed)| archive.clip(name.0, seed)));
    for other in ["talks/notes.txt", "talks/._a.wav", "calls/may/a.mp3"] {
        archive.0.write(other, "not audio");
    }
    assert_eq!(archive.tally(&[]), [5, 0, 0]);
    assert_eq!(archive.column("audio"), names.map(|name| name.0));
    for ((_, name), path) in names.iter().zip(paths) {
        assert_eq!(archive.read(&format!("out/{name}.txt")), transcribed(&path, "text"));
    }
}

#[test]
fn no_input_leads_out_of_the_output_folder() {
    let elsewhere = Archive::new("");
    let path = elsewhere.clip("a.wav", 0);
    let relative = format!("../{}", Vec::from_iter(path.rsplit('/').take(2))[1]);
    let archive = Archive::new(&format!(
        "inputs: ['{path}', '{relative}/a.wav', wav.scp]\noutput: {{formats: text}}"
    ));
    archive.0.write("wav.scp", format!("../../up {path}"));
    assert_eq!(archive.tally(&[]), [3, 0, 0]);
    assert_eq!(archive.outputs().len(), 4);
}

#[test]
fn a_manifest_gives_excerpts_references_and_keys_of_its_own() {
    let archive = Archive::new("inputs: [lists/set.jsonl]");
    let samples = clip(HARBOUR);
    archive.0.write("lists/a.wav", wav(&samples, 1, 16_000));
    let said = |seconds: usize| text_of(&samples[seconds * RATE / 4..][..2 * RATE]);
    // Out of order, repeated, and more at once than one pass takes.
    let starts = [5, 0, 1, 2, 3, 4, 4];
    let line = |start: usize| {
        json!({"audio_filepath": "a.wav", "offset": start as f64 / 4.0, "duration": 2,
               "text": said(start), "speaker": start})
    };
    let mut lines = starts.map(line).to_vec();
    lines.push(json!({"audio_filepath": "a.wav", "offset": 99, "text": "too late"}));
    archive
        .0
        .write("lists/set.jsonl", String::from_iter(lines.iter().map(|line| format!("{line}\n"))));

    let summary =
        archive.run(&["--format", "json"]).failure(1, &["a.wav from 99 s", "starts after"]);
    let accuracy = &summary.json()[0]["accuracy"];
    assert!(accuracy["exact"] == 7 && accuracy["deletions"] == 2, "{accuracy}");
    let (results, predictions) = (archive.results(), archive.lines("out/predictions.jsonl"));
    for ((line, result), prediction) in lines.iter_mut().zip(&results).zip(predictions).take(7) {
        assert!(["offset", "speaker", "text"].iter().all(|&key| result[key] == line[key]));
        assert!(result["duration"] == 2.0 && result["reference"] == line["text"]);
        line["pred_text"] = line["text"].clone();
        assert_eq!(prediction, *line);
    }
    assert_eq!(results[6]["output"], "lists/a-00001000-00003000-2");
}

#[test]
fn an_item_has_its_own_phrases() {
    let archive = Archive::new("inputs: [set.jsonl]");
    archive.clip("a.wav", 0);
    let text = text_of(&speech(0));
    let phrase = text.split(' ').min_by_key(|word| word.len()).unwrap().to_uppercase();
    let lines = [json!([format!("{phrase}:0")]), json!([])]
        .map(|phrases| format!("{}\n", json!({"audio_filepath": "a.wav", "phrases": phrases})));
    archive.0.write("set.jsonl", lines.concat());
    archive.run(&[]).success();
    let texts = archive.column("text");
    assert!(texts[0].contains(&phrase) && texts[1] == text, "{texts:?}");
}

#[test]
fn kaldi_lists_give_segments_and_run_commands_only_if_allowed() {
    let archive = Archive::new("inputs: [data/wav.scp]");
    archive.0.write("my audio/a.wav", wav(&[speech(0), speech(9)].concat(), 1, 16_000));
    let commands = "two touch ran; cat 'my audio/a.wav' |\nbad echo no such tool >&2; exit 3 |\n";
    archive.0.write("data/wav.scp", format!("one my audio/a.wav\n{commands}"));
    archive.0.write("data/segments", "u1 one 0 1\nu2 one 1.0 -1\nu3 two 1 2\nu4 bad 0 1\n");
    archive.run(&[]).failure(2, &["two is a command", "allow_commands"]);
    archive.0.write("job.yaml", "inputs: [data/wav.scp]\nallow_commands: true");
    archive.run(&["--dry-run"]).success();
    assert!(!fs::exists(archive.0.path("ran")).unwrap());

    archive.run(&[]).failure(1, &["u4", "no such tool"]);
    assert_eq!(archive.column("utterance"), ["u1", "u2", "u3", "u4"]);
    assert_eq!(archive.column("text")[..3], [0, 9, 9].map(|seed| text_of(&speech(seed))));

    archive.0.write("data/segments", "u1 one 0 1\n\nu2 three 0 1\n");
    archive.run(&[]).failure(1, &["segments:3", "three is not in wav.scp"]);
}

#[test]
fn files_as_windows_saves_them_give_the_same_results() {
    let outputs = |save: &dyn Fn(&str) -> Vec<u8>| {
        let archive = Archive::new("");
        archive.clip("lists/São Paulo/a b.wav", 0);
        for (name, text) in [
            (
                "job.yaml",
                "inputs:\n- lists/set.jsonl\n- lists/wav.scp\nphrases: p.txt\noutput:\n  formats: [srt]\n",
            ),
            ("lists/set.jsonl", "{\"audio_filepath\": \"São Paulo/a b.wav\", \"text\": \"né\"}\n"),
            ("lists/wav.scp", "a São Paulo/a b.wav\n"),
            ("lists/text", "a né\n"),
            ("p.txt", "Abé\nBad\n"),
        ] {
            archive.0.write(name, save(text));
        }
        assert_eq!(archive.tally(&[]), [2, 0, 0]);
        // Results repeat `audio_filepath` as it is written.
        Vec::from_iter(
            archive.outputs().into_iter().map(|(name, text)| (name, text.replace(r"\\", "/"))),
        )
    };
    let windows = |text: &str| {
        let slash = if text.starts_with('{') { r"\\" } else { r"\" };
        format!(
            "\u{feff}{}",
            text.replace('\n', " \r\n\r\n").replace('/', slash).replace("srt", "SRT")
        )
    };
    let clean = outputs(&|text| text.into());
    assert_eq!(outputs(&|text| windows(text).into()), clean);
    assert_eq!(
        outputs(&|text| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect()),
        clean
    );
}

#[test]
fn a_wrong_job_is_refused_before_anything_is_written() {
    for (job, parts) in [
        ("inputs: [a.wav]\noutput:\n  format: [srt]", ["format", "line 3"]),
        ("inputs: [a.wav]\noutput: {formats: [docx]}", ["docx", "lattice"]),
        ("inputs: [a.wav]\nchannels: [a/b, c]", ["channels", "label"]),
        ("inputs: [a.wav]\nphrases: gone.txt", ["gone.txt", "phrases"]),
        ("inputs: ['*.mp3']", ["job.yaml", "no inputs"]),
    ] {
        let archive = Archive::new(job);
        archive.run(&[]).failure(2, &parts);
        assert!(!fs::exists(archive.0.path("out")).unwrap());
    }
    let refused = Archive::new("inputs: [a.wav]").run(&["--shard", "3/3"]);
    assert!(refused.code == Some(2) && refused.stderr.contains("from 0"));
}

#[test]
fn a_job_overrides_the_shared_configuration() {
    let archive = Archive::new("inputs: [a.wav]\nnbest: 1");
    archive.clip("a.wav", 0);
    archive.0.write("shared/p.txt", "Bad");
    let shared =
        archive.0.write("shared/sayso.yaml", "nbest: 5\nphrases: p.txt\noutput: {formats: vtt}");
    archive.run(&["--config", &shared]).success();
    assert_eq!(archive.results()[0]["segments"][0]["alternatives"].as_array().unwrap().len(), 1);
    assert!(archive.read("out/a.vtt").starts_with("WEBVTT"));
}

#[test]
fn a_short_clip_keeps_its_words_and_name_on_either_side_of_a_long_one() {
    let archive = Archive::new("inputs: ['*.wav']\noutput: {formats: text}");
    let long = archive.0.write("b.wav", wav(&clip(HARBOUR).repeat(5), 1, 16_000));
    let paths = [archive.clip("a.wav", 0), long, archive.clip("c.wav", 9)];
    archive.run(&[]).success();
    let mut expected = String::new();
    for (name, path) in ["a", "b", "c"].iter().zip(&paths) {
        let alone = transcribed(path, "text");
        assert_eq!(archive.read(&format!("out/{name}.txt")), alone);
        expected += &format!("{path}: {alone}");
    }
    assert_eq!(run(tiny(&["transcribe"]).args(&paths)).success().stdout, expected);
}

#[test]
fn a_codec_that_is_not_supported_is_named_and_the_job_goes_on() {
    let Some(mut ffmpeg) = tool("ffmpeg") else { return };
    let archive = Archive::new("inputs: [a.mka, b.wav]");
    let path = archive.0.path("a.mka");
    run(ffmpeg.args(["-i", KETTLE, "-ar", "48000", "-c:a", "ac3", &path])).success();
    archive.clip("b.wav", 0);
    run(archive.command(&[]).env("PATH", "")).failure(1, &["a.mka", "AC-3"]);
    assert_eq!(archive.column("text")[1], text_of(&speech(0)));
}

#[test]
fn a_pipe_a_locked_folder_and_a_name_that_is_too_long_fail_alone() {
    use std::os::unix::fs::PermissionsExt;
    let archive = Archive::new("inputs: [in]\noutput: {formats: [json]}");
    archive.clip("in/a.wav", 0);
    archive.clip(&format!("in/{}.wav", "n".repeat(251)), 1);
    archive.clip("in/locked/b.wav", 2);
    run(Command::new("mkfifo").arg(archive.0.path("in/pipe.wav"))).success();
    let lock =
        |mode| fs::set_permissions(archive.0.path("in/locked"), fs::Permissions::from_mode(mode));
    lock(0).unwrap();
    // Nothing is locked to the superuser.
    let opened = u64::from(fs::read_dir(archive.0.path("in/locked")).is_ok());
    assert_eq!(archive.tally(&[]), [1 + opened, 0, 3 - opened]);
    assert_eq!(archive.tally(&[]), [0, 1 + opened, 3 - opened]);
    lock(0o700).unwrap();
}

#[test]
fn an_input_whose_output_is_renamed_leaves_none_under_the_old_name() {
    let archive = Archive::new("inputs: [in]\noutput: {formats: [text]}");
    archive.clip("in/a.wav", 0);
    let names = || {
        archive.tally(&[]);
        Vec::from_iter(archive.outputs().into_keys())
    };
    assert_eq!(names(), ["in/a.txt", "results.jsonl"]);
    let other = archive.clip("in/a.mp3", 1);
    assert_eq!(names(), ["in/a.mp3.txt", "in/a.wav.txt", "results.jsonl"]);
    fs::remove_file(other).unwrap();
    assert_eq!(names(), ["in/a.mp3.txt", "in/a.txt", "results.jsonl"]);
}

#[test]
fn a_job_takes_a_home_folder_phrases_of_its_own_and_a_manifest_that_is_an_array() {
    let archive =
        Archive::new("inputs: ~/list.json\noutput: {dir: ~/../out}\nphrases: [\"CF:0\", \"EF:0\"]");
    archive.clip("home/a.wav", 0);
    archive.0.write(
        "home/list.json",
        r#"[ {"audio_filepath": "a.wav",
        "offset": "0.25", "duration": "0.5"}, {"audio_filepath": "~/a.wav"} ]"#,
    );
    let batch = || run(archive.command(&[]).env("HOME", archive.0.path("home"))).success();
    batch();
    assert!(archive.results().iter().map(|result| &result["duration"]).eq([0.5, 1.0].iter()));
    let with_phrases = archive.column("text");
    archive.0.write("job.yaml", "inputs: ~/list.json");
    assert!(batch().stdout.contains("2 transcribed"));
    assert_ne!(archive.column("text"), with_phrases);
}

#[test]
fn an_error_in_a_job_names_its_key() {
    for (job, key) in [
        ("channels: both", "channels"),
        ("channels: [a, a]", "channels"),
        ("output: {formats: [srt, mp3]}", "output.formats"),
        ("output: {formats: doc}", "output.formats"),
        ("output: subtitles", "output"),
        ("inputs: {a: b}", "inputs"),
        ("phrases: [{a: b}]", "phrases"),
        ("track: first", "track"),
        ("device: tpu", "device"),
        ("format: doc", "format"),
        ("min_fit: high", "min_fit"),
    ] {
        let archive = Archive::new(job);
        run(sayso().args(["batch", &archive.0.path("job.yaml")]))
            .failure(2, &[&format!("job.yaml: {key}")]);
    }
}
