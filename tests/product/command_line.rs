//! Options, configuration, output and exit codes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn json_has_the_documented_shape() {
    let record =
        run(&mut tiny(&["transcribe", "--format", "json", KETTLE])).success().json().remove(0);
    let (segment, number) = (&record["segments"][0], |value: &Value| value.as_f64().unwrap());
    assert!(record["audio"] == KETTLE && record["text"] == segment["text"]);
    assert!((0.0..=1.0).contains(&number(&segment["confidence"])));
    let words = segment["words"].as_array().unwrap();
    assert!(
        words
            .iter()
            .map(|word| word["word"].as_str().unwrap())
            .eq(segment["text"].as_str().unwrap().split(' '))
    );
    let mut times = vec![0.0, number(&segment["start"])];
    times.extend(words.iter().flat_map(|word| [number(&word["start"]), number(&word["end"])]));
    times.extend([number(&segment["end"]), number(&record["duration"])]);
    assert!(times.is_sorted(), "{record}");
}

#[test]
fn a_pipe_gets_finals_while_the_input_is_open_and_no_control_codes() {
    let mut child = tiny(&["transcribe", "--stream", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let audio = wav(&[clip(KETTLE), vec![0.0; RATE]].concat(), 1, 16_000);
    let mut stdin = child.stdin.take().unwrap();
    // An odd number of bytes at a time, and less than the header promises.
    audio[..audio.len() - 400].chunks(333).for_each(|part| stdin.write_all(part).unwrap());
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    drop(stdin);
    assert!(child.wait().unwrap().success());

    let events =
        run(&mut tiny(&["transcribe", "--stream", "--format", "json", KETTLE])).success().json();
    let (last, partials) = events.split_last().unwrap();
    assert!(last["type"] == "final" && last["text"] == line);
    assert!(partials.iter().all(|event| event["type"] == "partial" && event["stable"].is_u64()));
}

#[test]
fn a_closed_output_is_a_success() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(run(tiny(&["transcribe", KETTLE]).stdout(writer)).success().stderr, "");
}

#[test]
fn ffmpeg_reads_the_subtitles() {
    let scratch = Scratch::new();
    for format in ["srt", "vtt"] {
        let Some(mut ffmpeg) = tool("ffmpeg") else { return };
        let subtitles =
            run(&mut tiny(&["transcribe", "--format", format, HARBOUR])).success().stdout;
        let path = scratch.write(&format!("a.{format}"), &subtitles);
        let again = run(ffmpeg.args(["-i", &path, "-f", "srt", "-"])).success().stdout;
        assert_eq!(
            again.replace('\r', ""),
            run(&mut tiny(&["transcribe", "--format", "srt", HARBOUR])).stdout
        );
    }
    run(&mut tiny(&["transcribe", "--format", "vtt", KETTLE, KETTLE]))
        .failure(2, &["one recording"]);
}

#[test]
fn flags_override_the_file_however_an_editor_saved_it() {
    let scratch = Scratch::new();
    let yaml = format!(
        "\u{feff}# Saved on Windows\r\nmodel: {}\r\n\r\ndevice: CPU\r\nformat: JSON\r\n",
        *TINY_MODEL
    );
    let config = scratch.write("sayso.yaml", yaml);
    let text =
        &run(sayso().args(["transcribe", "--config", &config, KETTLE])).success().json()[0]["text"];
    let overridden =
        run(sayso().args(["transcribe", "--config", &config, "--format", "text", KETTLE]))
            .success();
    assert_eq!(overridden.stdout.trim_end(), text);
}

#[test]
fn a_wrong_setting_is_named() {
    let scratch = Scratch::new();
    for (yaml, parts) in [
        ("device: cpu\nsearch:\n  beem: 3\n", ["beem", "line 3"]),
        ("\nthreads: many\n", ["threads", "line 2"]),
        ("# Café\r\nsearch:\r\n\tbeam: 3\r\n", ["not tabs", "line 3"]),
        ("device: tpu\n", ["tpu", "cuda:N"]),
        ("endpoint_ms: 5\n", ["endpoint_ms", "100 to 10000"]),
        ("search: {beam: .nan}\n", ["search.beam", "NaN"]),
    ] {
        let config = scratch.write("sayso.yaml", yaml);
        run(&mut tiny(&["transcribe", "--config", &config, KETTLE]))
            .failure(2, &[&config, parts[0], parts[1]]);
    }
}

#[test]
fn only_a_log_level_of_off_hides_errors() {
    let with = |level| run(tiny(&["transcribe", "gone.wav"]).env("SAYSO_LOG", level));
    for level in ["", "warning", "hyper=debug", "ERROR", "sayso=error"] {
        with(level).failure(1, &["gone.wav"]);
    }
    assert_eq!(with("off").stderr + &with("sayso=off").stderr, "");
}

#[test]
fn the_example_of_settings_shows_the_defaults() {
    assert_eq!(sayso::Config::from_file("config/defaults.yaml").unwrap(), sayso::Config::default());
}

#[test]
fn the_example_of_a_server_loads_and_asks_for_a_key() {
    run(&mut tiny(&["serve", "--config", "config/server.yaml"])).failure(2, &["SAYSO_API_KEY"]);
    let arguments = ["transcribe", "--grammar", "config/digits.gram", "tests/fixtures/seven.flac"];
    let Some(mut command) = real(&arguments) else { return };
    assert_eq!(run(&mut command).success().stdout, "seven\n");
}

#[test]
fn without_a_gpu_auto_mentions_only_a_card_that_is_there_and_cuda_fails_in_one_line() {
    let on = |device: &str, arguments: &[&str]| {
        run(sayso()
            .env("CUDA_VISIBLE_DEVICES", "")
            .args(["--model", &TINY_MODEL, "--device", device])
            .args(arguments))
    };
    let vendors = std::fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten();
    let has_card = vendors
        .filter_map(|it| std::fs::read(it.path().join("vendor")).ok())
        .any(|id| id == b"0x10de\n");
    let note = on("auto", &["transcribe", KETTLE]).success().stderr;
    assert!(
        if has_card { note.starts_with("using the CPU, as ") } else { note.is_empty() },
        "{note}"
    );
    assert_eq!(on("auto", &["doctor"]).stdout.contains("NVIDIA"), has_card);
    on("cuda", &["transcribe", KETTLE]).failure(2, &["cuda:0 cannot be used", "; "]);
    assert!(on("auto", &["doctor"]).success().stdout.contains("auto uses the CPU"));
    let doctor = on("cuda", &["doctor"]);
    assert!(doctor.code == Some(1) && doctor.stdout.contains("broken"));
    let report = on("cuda", &["doctor", "--format", "json"]).json().remove(0);
    let checks = report["checks"].as_array().unwrap();
    let broken = checks.iter().find(|check| check["verdict"] == "broken").unwrap();
    assert_eq!(broken["subject"], "device");
    assert!(doctor.stdout.contains(broken["message"].as_str().unwrap()));
}

#[test]
fn eval_scores_a_manifest_and_counts_a_failed_file_as_deleted() {
    let scratch = Scratch::new();
    let text = run(&mut tiny(&["transcribe", KETTLE])).success().stdout;
    let (words, samples) = (text.split(' ').count(), clip(KETTLE));
    scratch
        .write("clips/twice.wav", wav(&[&samples[..RATE], &samples, &samples].concat(), 1, 16_000));
    let lines = [
        json!({"audio_filepath": absolute(KETTLE), "text": text.to_uppercase() + "more"}),
        json!({"audio_filepath": "clips/twice.wav", "offset": 1, "duration": samples.len() as f64 / 16e3, "text": text}),
        json!({"audio_filepath": "gone.wav", "text": "two words"}),
    ];
    let manifest = scratch.write(
        "set.jsonl",
        lines.iter().fold("\u{feff}".into(), |all: String, line| format!("{all}{line}\r\n\r\n")),
    );
    let summary = run(&mut tiny(&["eval", "--format", "json", &manifest]))
        .failure(1, &["gone.wav"])
        .json()
        .remove(0);
    let total = 2 * words + 3;
    let expected = json!({"words": total, "substitutions": 0, "deletions": 3, "insertions": 0, "files": 3, "failed": 1});
    assert!(
        expected.as_object().unwrap().iter().all(|(key, value)| summary[key] == *value),
        "{summary}"
    );

    fs::write(&manifest, format!("{}\n{{\"audio\": 1}}\n", lines[0])).unwrap();
    run(&mut tiny(&["eval", &manifest])).failure(1, &["set.jsonl:2", "audio_filepath"]);
}

#[test]
fn bench_reports_what_it_ran() {
    let report = run(&mut tiny(&["bench", "--runs", "1", "--threads", "1", "--format", "json"]))
        .success()
        .json()
        .remove(0);
    assert!(report["device"].as_str().unwrap().starts_with("cpu (1 thread"));
    assert!(report["speed"] == report["slowest"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_narrow_terminal_is_left_with_one_copy() {
    let Some(mut script) = tool("script") else { return };
    let (binary, model) = (env!("CARGO_BIN_EXE_sayso"), &*TINY_MODEL);
    let line = format!(
        "stty cols 20 rows 9; '{binary}' --model '{model}' --device cpu transcribe --stream {HARBOUR}"
    );
    let shown =
        run(script.args(["-qec", &line, "/dev/null"]).stdin(Stdio::null())).success().stdout;
    let (mut screen, mut partials) = (Vec::new(), 0);
    for line in shown.split("\r\n") {
        let mut drafts = Vec::from_iter(line.split("\r\x1b[2K"));
        screen.push(drafts.pop().unwrap());
        assert!(drafts.iter().all(|draft| console::measure_text_width(draft) < 20), "{line:?}");
        partials += drafts.len();
    }
    assert!(partials > 1, "{shown:?}");
    assert_eq!(screen.join("\n"), run(&mut tiny(&["transcribe", "--stream", HARBOUR])).stdout);
}

#[test]
fn a_shell_completes_commands_and_their_options() {
    let Some(mut bash) = tool("bash") else { return };
    let script = run(sayso().args(["completions", "bash"])).success().stdout;
    let ask =
        "COMP_WORDS=(sayso batch --dr); COMP_CWORD=2; _sayso sayso --dr batch; echo $COMPREPLY";
    let scratch = Scratch::new();
    assert_eq!(
        run(bash.arg(scratch.write("ask.sh", script + ask))).success().stdout,
        "--dry-run\n"
    );
}

#[test]
fn markup_in_phrases_and_names_passes_other_programs_parsers() {
    const MARKUP: &str = "<b>é&\"q\"-->";
    let scratch = Scratch::new();
    let plain = run(&mut tiny(&["transcribe", KETTLE])).success().stdout;
    let word = plain.split_whitespace().min_by_key(|word| word.len()).unwrap();
    let phrases = scratch.write("phrases.txt", format!("{MARKUP} = {word}:0"));
    let audio = scratch.write(&format!("{MARKUP}.flac"), fs::read(KETTLE).unwrap());
    let written = |format: &str| {
        let arguments = ["transcribe", "--phrases", &phrases, "--format", format, &audio];
        scratch.write(&format!("a.{format}"), run(&mut tiny(&arguments)).success().stdout)
    };
    let text = fs::read_to_string(written("text")).unwrap();
    assert!(text.contains(MARKUP), "{text}");

    for format in ["srt", "vtt"] {
        let Some(mut ffmpeg) = tool("ffmpeg") else { return };
        let read = run(ffmpeg.args(["-i", &written(format), "-c:s", "text", "-f", "srt", "-"]));
        let read = read.success().stdout.replace('\u{2060}', "");
        assert_eq!(read.matches(MARKUP).count(), text.matches(MARKUP).count(), "{read}");
    }

    let (Some(mut python), Some(mut sctk)) = (tool("python3"), tool("sctk")) else { return };
    let script =
        "import json, sys; it = json.load(open(sys.argv[1])); print(it['audio'], it['text'])";
    let read = run(python.args(["-X", "utf8", "-c", script, &written("json")])).success().stdout;
    assert_eq!(read, format!("{audio} {text}"));

    let stm = scratch.write("a.stm", format!("{MARKUP} 1 s 0 9 <O> {text}"));
    sctk.args(["sclite", "-e", "utf-8", "-r", &stm, "stm", "-h", &written("ctm"), "ctm"]);
    let report = run(sctk.args(["-o", "sum", "stdout"])).success().stdout;
    assert!(
        report.lines().any(|line| line.contains("Sum/Avg") && line.contains("|100.0")),
        "{report}"
    );
}

#[test]
fn each_command_s_help_shows_only_the_options_that_apply_to_it() {
    let cases = [
        ("transcribe", "--speakers --turns --lines --phrases --track --device", "--bind"),
        ("serve", "--bind --readable --model", "--track --format"),
        ("render", "--readable --lines --rename --language", "--model --phrases --speakers"),
        ("align", "--model --line-length", "--nbest --turns"),
        ("lm train", "--order", "--config --readable"),
        ("model pull", "--model --precision", "--threads --lm"),
    ];
    for (command, shown, hidden) in cases {
        let help = Command::new(env!("CARGO_BIN_EXE_sayso"))
            .args(command.split(' '))
            .arg("--help")
            .output()
            .unwrap();
        let help = String::from_utf8(help.stdout).unwrap();
        let lists = |option: &str| {
            help.lines().any(|line| line.trim().split([' ', '[']).next() == Some(option))
        };
        assert!(shown.split(' ').all(lists), "{help}");
        assert!(!hidden.split(' ').any(lists), "{help}");
    }
}

#[test]
fn an_extension_that_names_no_format_gets_a_warning() {
    let scratch = Scratch::new();
    for (name, warns) in [("minutes.docx", true), ("minutes.TXT", false), ("minutes", false)] {
        let ran = run(&mut tiny(&["transcribe", KETTLE, "-o", &scratch.path(name)])).success();
        assert_eq!(ran.stderr.contains("no format with that extension"), warns, "{}", ran.stderr);
    }
}

#[test]
fn an_input_of_the_wrong_kind_and_a_misplaced_key_are_told_where_they_belong() {
    let scratch = Scratch::new();
    for (settings, hint) in [
        ("nbest: 2\nbeam: 10", "`beam` at line 2; it belongs under `search:`"),
        ("max_streams: 10", "it belongs under `serve:`"),
        ("serve:\n  model: parakeet-tdt", "`model` at line 2; it belongs at the top"),
        ("search: {colour: red}", "expected one of"),
    ] {
        let file = scratch.write("settings.yaml", settings);
        run(sayso().args(["transcribe", KETTLE, "--config", &file])).failure(2, &[hint]);
    }
    run(&mut tiny(&["transcribe", KETTLE, "--phrases", "ferry,island"]))
        .failure(2, &["one phrase on each line"]);

    let text = scratch.write("text.txt", "the 9 o'clock ferry => boat\n");
    let ran = run(&mut tiny(&["transcribe", KETTLE, "--phrases", &text])).success();
    assert!(ran.stderr.contains("give those with --replace"), "{}", ran.stderr);
    let ran = run(sayso().args(["lm", "train", &text, "-o", &scratch.path("a.arpa")])).success();
    assert!(ran.stderr.contains("figures such as `9`"), "{}", ran.stderr);
}

#[test]
fn a_window_keeps_the_values_of_the_keys_that_it_leaves_out() {
    let settings = "live_window: {right_frames: 19}\nfile_window: {left_frames: 9}";
    let found = sayso::Config::from_file(Scratch::new().write("a.yaml", settings)).unwrap();
    let mut expected = sayso::Config::default();
    (expected.live_window.right_frames, expected.file_window.left_frames) = (19, 9);
    assert_eq!(
        (found.live_window, found.file_window),
        (expected.live_window, expected.file_window)
    );

    let changed = found.with_settings(serde_json::json!({"live_window": {"chunk_frames": 2}}));
    expected.live_window.chunk_frames = 2;
    assert_eq!(changed.unwrap().live_window, expected.live_window);
}
