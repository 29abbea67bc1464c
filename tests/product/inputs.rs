//! What `sayso transcribe` reads and writes: tracks, ffmpeg's formats, raw samples, folders and files.

use std::fs;
use std::process::Command;

use crate::harness::*;
use crate::timeline::ffmpeg;

fn duration(command: &mut Command) -> (f64, String) {
    let ran = run(command.args(["--format", "json"])).success();
    (ran.json()[0]["duration"].as_f64().unwrap(), ran.stderr)
}

#[test]
fn the_default_track_is_taken_and_others_are_named_and_can_be_chosen() {
    let scratch = Scratch::new();
    let tracks = format!(
        "-t 1 -i {HARBOUR} -t 2 -i {HARBOUR} -t 3 -i {HARBOUR} -map 0 -map 1 -map 2 -ar 48000 -c:a aac \
         -metadata:s:0 language=eng -metadata:s:2 language=ger -disposition:0 0 -disposition:1 default"
    );
    for output in ["@a.mkv", "@a.mp4", "-c:a:1 ac3 @b.mkv"] {
        let Some(path) = ffmpeg(&scratch, &format!("{tracks} {output}")) else { return };
        let with = |arguments: &[&str]| duration(tiny(&["transcribe", &path]).args(arguments));
        let (seconds, note) = with(&[]);
        assert!(
            seconds.round() == 2.0 && note.contains("--track chooses 1 (eng) or 3 (ger)"),
            "{output}: {note}"
        );
        for (track, seconds) in [("1", 1.0), ("DE", 3.0), ("deu", 3.0), ("2", 2.0)] {
            assert_eq!(with(&["--track", track]).0.round(), seconds, "{output}: {track}");
        }
        run(&mut tiny(&["transcribe", &path, "--track", "fr"]))
            .failure(1, &["no audio track fr", "3 (ger)"]);
    }
    let (seconds, note) = duration(tiny(&["transcribe", &scratch.path("b.mkv")]).env("PATH", ""));
    assert!(seconds.round() == 1.0 && note.contains("track 1 (eng) is used"), "{note}");
}

#[test]
fn other_formats_go_through_ffmpeg_and_are_named_without_it() {
    let scratch = Scratch::new();
    for (output, name) in [
        ("-ar 48000 -c:a ac3 @a.mkv", "AC-3"),
        ("-ar 48000 -ac 6 @a.m4a", "surround AAC"),
        ("@a.ts", "MPEG-TS"),
        ("@a.avi", "AVI"),
        ("-ar 22050 @a.flv", "FLV"),
        ("@a.wma", "WMA"),
        ("-ar 8000 -c:a gsm_ms @a.wav", "GSM"),
        ("-ar 8000 @a.gsm", "GSM"),
        ("-ar 16000 @a.g722", "G.722"),
    ] {
        let Some(path) = ffmpeg(&scratch, &format!("-t 3 -i {HARBOUR} {output}")) else { return };
        let (seconds, messages) = duration(&mut tiny(&["transcribe", &path]));
        assert!(
            (seconds - 3.0).abs() < 0.2 && messages.is_empty(),
            "{output}: {seconds} {messages}"
        );
        let ran =
            run(tiny(&["transcribe", &path]).env("PATH", "")).failure(1, &[name, "ffmpeg package"]);
        assert!(!ran.stderr.contains("damaged"));
    }
    let doctor = |command: &mut Command| {
        run(command).stdout.lines().find(|it| it.contains("ffmpeg")).unwrap().to_owned()
    };
    assert!(doctor(&mut tiny(&["doctor"])).starts_with("ok"));
    assert!(doctor(tiny(&["doctor"]).env("PATH", "")).starts_with("missing"));
}

#[test]
fn speech_in_the_centre_is_heard_over_loud_surround_channels() {
    let (Some(engine), scratch) = (real_engine(), Scratch::new()) else { return };
    let mix = "[0][1]amerge,pan=5.1|c0=c1|c1=c1|c2=c0|c3=c1|c4=c1|c5=c1";
    let inputs = format!(
        "-i {KETTLE} -f lavfi -i anoisesrc=r=16000:a=0.1:seed=1 -filter_complex {mix} -ar 48000"
    );
    for output in ["@a.wav", "@a.flac", "-c:a ac3 @a.mkv"] {
        let Some(path) = ffmpeg(&scratch, &format!("{inputs} {output}")) else { return };
        assert_eq!(engine.transcribe_file(path).unwrap().text(), KETTLE_TEXT, "{output}");
    }
}

#[test]
fn raw_samples_are_read_at_their_rate_and_silence_gets_a_warning() {
    let (scratch, samples) = (Scratch::new(), clip(KETTLE));
    let stereo = Vec::from_iter(samples.iter().flat_map(|&sample| [sample; 2]));
    let raw = scratch.write("a.raw", bytemuck::cast_slice(&stereo));
    let mut command = tiny(&[
        "transcribe",
        "-",
        "--sample-rate",
        "16000",
        "--encoding",
        "f32le",
        "--raw-channels",
        "2",
    ]);
    let ran = run(command.stdin(fs::File::open(raw).unwrap())).success();
    assert_eq!(ran.stdout, run(&mut tiny(&["transcribe", KETTLE])).stdout);

    let silence = scratch.write("silence.wav", wav(&[0.0; RATE], 1, 16_000));
    for mode in [&[][..], &["--stream"]] {
        assert!(
            run(tiny(&["transcribe", &silence]).args(mode)).success().stderr.contains("no speech")
        );
    }
}

#[test]
fn a_folder_is_subtitled_into_another_and_nothing_there_is_lost() {
    let (scratch, audio) = (Scratch::new(), fs::read(KETTLE).unwrap());
    ["in/a.flac", "in/deep/b.FLAC", "in/notes.txt"]
        .iter()
        .for_each(|name| _ = scratch.write(name, &audio));
    let (edited, out) = (scratch.write("out/a.srt", "my own"), scratch.path("out"));
    let transcribe = |input: &str, more: &[&str]| {
        run(tiny(&[
            "transcribe",
            &scratch.path(input),
            "--format",
            "srt,txt",
            "--output-dir",
            &out,
        ])
        .args(more))
        .success()
    };
    assert!(transcribe("in", &[]).stdout.is_empty());
    let read = |name: &str| fs::read_to_string(scratch.path(name)).unwrap();
    let printed = |format| run(&mut tiny(&["transcribe", KETTLE, "--format", format])).stdout;
    assert_eq!([read("out/deep/b.srt"), read("out/a.txt")], [printed("srt"), printed("text")]);
    assert!(read(&edited) == "my own" && transcribe("in", &[]).stderr.contains("already: 2"));
    transcribe("in/*.flac", &["--force"]);
    assert_eq!(read(&edited), printed("srt"));

    run(&mut tiny(&["transcribe", KETTLE, "--format", "srt,vtt"])).failure(2, &["--output-dir"]);
    run(&mut tiny(&["transcribe", &scratch.path("in/*.mp3")])).failure(1, &["*.mp3"]);
    run(&mut tiny(&["batch", KETTLE])).failure(2, &["sayso transcribe"]);
}

#[test]
fn named_files_have_the_format_of_their_extension_and_channels_their_own_subtitles() {
    let (scratch, speech) = (Scratch::new(), clip(KETTLE));
    let [vtt, json, text] = ["a.VTT", "a.json", "a.txt"].map(|name| scratch.path(name));
    for mode in [&[][..], &["--stream"]] {
        run(tiny(&["transcribe", KETTLE, "-o", &vtt, "-o", &json]).args(mode)).success();
        assert!(fs::read_to_string(&vtt).unwrap().starts_with("WEBVTT\n\n00:"));
        assert!(fs::read_to_string(&json).unwrap().contains("\"segments\":[{"));
    }
    run(&mut tiny(&["transcribe", KETTLE, "-o", &scratch.path("b.wav")]))
        .failure(2, &["named like audio"]);

    let right_only = Vec::from_iter(speech.iter().flat_map(|&sample| [0.0, sample]));
    let call = scratch.write("call.wav", wav(&right_only, 2, 16_000));
    run(&mut tiny(&["transcribe", &call, "--channels", "agent,caller", "-o", &vtt, "-o", &text]))
        .success();
    let read = |name: &str| fs::read_to_string(scratch.path(name)).unwrap();
    assert!(read("a.txt").starts_with("caller: ") && read("a.caller.VTT").contains("-->"));
    assert_eq!(read("a.agent.VTT"), "WEBVTT\n\n");
}

#[cfg(target_os = "linux")]
#[test]
fn an_output_file_in_shared_memory_is_replaced_like_any_other() {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let path = folder.path().join("a.txt");
    fs::write(&path, "an earlier transcript\n").unwrap();
    run(tiny(&["transcribe", HARBOUR, "-o"]).arg(&path)).success();
    let printed = run(&mut tiny(&["transcribe", HARBOUR])).success().stdout;
    assert_eq!(fs::read_to_string(&path).unwrap(), printed);
}
