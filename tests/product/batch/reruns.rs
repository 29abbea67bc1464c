//! Kills, full disks, changes and shards.

use std::process::Stdio;
use std::time::{Duration, Instant};

use super::*;

const ALL_FORMATS: &str =
    "inputs: [audio]\noutput: {formats: [text, json, srt, vtt, ctm, lattice]}";

fn archive_of(job: &str, clips: usize) -> Archive {
    let archive = Archive::new(job);
    for seed in 0..clips {
        archive.clip(&format!("audio/{}/{seed}.wav", seed % 3), seed % 30);
    }
    archive
}

fn clean_outputs(archive: &Archive) -> BTreeMap<String, String> {
    archive.tally(&[]);
    let outputs = archive.outputs();
    fs::remove_dir_all(archive.0.path("out")).unwrap();
    outputs
}

#[test]
fn killed_at_twenty_moments_a_job_ends_as_one_clean_run_does() {
    let (archive, mut random) = (archive_of(ALL_FORMATS, 120), fastrand::Rng::with_seed(1));
    let expected = clean_outputs(&archive);
    for _ in 0..20 {
        // By work and not by the clock, so that kills fall among the writes on any machine.
        let enough = archive.outputs().len() + random.usize(..30);
        let mut child = archive.command(&[]).stdout(Stdio::null()).spawn().unwrap();
        let start = Instant::now();
        while archive.outputs().len() < enough && child.try_wait().unwrap().is_none() {
            assert!(start.elapsed() < Duration::from_secs(120));
        }
        child.kill().and(child.wait()).unwrap();
        assert!(archive.outputs().iter().all(|(name, text)| expected[name] == *text));
    }
    assert!(archive.tally(&[])[1] > 0);
    assert_eq!(archive.outputs(), expected);
}

#[test]
fn a_run_stops_when_there_is_no_room_and_the_next_goes_on() {
    let archive = archive_of(ALL_FORMATS, 6);
    let expected = clean_outputs(&archive);
    let (job, mut limited) = (archive.command(&[]), Command::new("sh"));
    // A write past the limit fails part of the way, as it does on a full disk.
    limited.args(["-c", r#"trap "" XFSZ; ulimit -f 2; exec "$@""#, "sh"]);
    run(limited.arg(job.get_program()).args(job.get_args())).failure(1, &["disk is full", "again"]);
    assert!(archive.outputs().iter().all(|(name, text)| expected[name] == *text));
    archive.run(&[]).success();
    assert_eq!(archive.outputs(), expected);
}

#[test]
fn three_shards_equal_one_run() {
    let archive = archive_of(ALL_FORMATS, 8);
    archive.0.write("audio/broken.wav", "not audio");
    let expected = clean_outputs(&archive);

    assert_eq!(archive.tally(&["--shard", "1/3"]), [3, 0, 0]);
    assert_eq!(archive.lines("out/results.1-of-3.jsonl").len(), 3);
    assert!(!archive.outputs().contains_key("results.jsonl"));
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(archive.tally(&["--shard", "0/3"]), [3, 0, 0]));
        scope.spawn(|| assert_eq!(archive.tally(&["--shard", "2/3"]), [2, 0, 1]));
    });
    assert_eq!(archive.outputs(), expected);
    assert_eq!(archive.tally(&[]), [0, 8, 1]);
}

#[test]
fn a_rerun_does_only_what_is_missing_or_has_changed() {
    let job = |more: &str| format!("inputs: [audio]\nphrases: p.txt\n{more}");
    let archive = archive_of(&job("output: {formats: [json]}"), 3);
    archive.0.write("p.txt", "Bad");
    assert_eq!([archive.tally(&[]), archive.tally(&["--threads", "1"])], [[3, 0, 0], [0, 3, 0]]);

    let (before, changed) = (archive.outputs(), archive.0.path("out/audio/1/1.json"));
    fs::remove_file(changed).unwrap();
    assert_eq!((archive.tally(&[]), archive.outputs()), ([0, 3, 0], before));

    archive.clip("audio/0/0.wav", 20);
    let new = archive.clip("audio/new.wav", 4);
    assert_eq!(archive.tally(&[]), [2, 2, 0]);
    archive.0.write("job.yaml", job("output: {formats: [json, srt]}\nendpoint_ms: 500"));
    assert_eq!(archive.tally(&[]), [0, 4, 0]);
    assert!(archive.read("out/audio/new.srt").contains(" --> "));

    archive.0.write("out/audio/new.srt", "edited");
    archive.0.write("job.yaml", job("output: {formats: [lattice]}"));
    assert_eq!(
        (archive.tally(&[]), archive.read("out/audio/new.srt")),
        ([4, 0, 0], "edited".into())
    );

    archive.0.write("job.yaml", job("search: {beam: 9}"));
    assert_eq!(archive.tally(&[]), [4, 0, 0]);
    assert!(archive.outputs().keys().eq(["results.jsonl"]), "outputs of the old settings stay");
    archive.0.write("p.txt", "Dab");
    assert_eq!([archive.tally(&[]), archive.tally(&["--force"])], [[4, 0, 0]; 2]);
    fs::remove_file(new).unwrap();
    assert_eq!((archive.tally(&[]), archive.results().len()), ([0, 3, 0], 3));
}

#[test]
fn a_failure_is_recorded_and_tried_again_and_costs_no_finished_work() {
    let archive = Archive::new("inputs: [a.wav, b.wav]");
    let (path, away) = (archive.clip("a.wav", 0), archive.0.path("away"));
    archive.0.write("b.wav", "");
    archive.run(&[]).failure(1, &["b.wav", "empty"]);
    let failure = &archive.results()[1];
    assert!(failure["error"].as_str().unwrap().contains("empty") && failure.get("text").is_none());

    archive.clip("b.wav", 1);
    fs::rename(&path, &away).unwrap();
    assert_eq!(archive.tally(&[]), [1, 0, 1]);
    fs::rename(&away, &path).unwrap();
    assert_eq!(archive.tally(&[]), [0, 2, 0]);
    assert_eq!(archive.column("error"), ["", ""]);
}

#[test]
fn a_file_that_the_job_did_not_write_is_replaced_only_by_force() {
    let archive = Archive::new("inputs: [a.wav]\noutput: {dir: ., formats: [text]}");
    let path = archive.clip("a.wav", 0);
    archive.0.write("a.txt", "typed by hand");
    archive.run(&[]).failure(2, &["a.txt", "--force"]);
    assert_eq!(archive.read("a.txt"), "typed by hand");
    archive.run(&["--force"]).success();
    assert_eq!(archive.read("a.txt"), transcribed(&path, "text"));

    archive.0.write("report.html", "mine");
    archive.0.write("set.jsonl", r#"{"audio_filepath": "a.wav", "text": "a"}"#);
    archive.0.write("job.yaml", "inputs: set.jsonl\noutput: {dir: .}");
    archive.run(&[]).failure(2, &["report.html", "--force"]);
}

#[test]
fn a_rerun_from_another_folder_finds_the_same_inputs_among_the_outputs() {
    let archive = Archive::new("");
    let path = archive.clip("in/a.wav", 0);
    archive.0.write(
        "job.yaml",
        format!("inputs: ['{path}', 'in/*']\noutput: {{dir: ., formats: json}}"),
    );
    assert_eq!(archive.tally(&[]), [1, 0, 0]);
    let again = run(tiny(&["batch", "../job.yaml"]).current_dir(archive.0.path("in"))).success();
    assert!(again.stdout.starts_with("1 input: 0 transcribed"), "{again:?}");
}

#[test]
fn a_second_run_of_the_same_shard_is_refused() {
    let archive = Archive::new("inputs: [wav.scp]\nallow_commands: true");
    archive.clip("a.wav", 0);
    archive.0.write("wav.scp", "a touch begun; until [ -e go ]; do sleep 0.05; done; cat a.wav |");
    let mut first = archive.command(&[]).stdout(Stdio::null()).spawn().unwrap();
    while !fs::exists(archive.0.path("begun")).unwrap() && first.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let second = archive.run(&[]);
    archive.0.write("go", "");
    assert!(first.wait().unwrap().success());
    second.failure(2, &["another run"]);
}

#[test]
fn moving_a_checkpoint_s_folder_costs_no_work() {
    let archive = Archive::new("inputs: a.wav");
    archive.clip("a.wav", 0);
    crate::seeded::write_checkpoint(archive.0.path("here").as_ref(), crate::seeded::TINY);
    let transcribed_with = |folder: &str| {
        let mut command = sayso();
        command.current_dir(archive.0.path("")).env("SAYSO_CACHE_DIR", "cache");
        command
            .args(["batch", "job.yaml", "--device", "cpu", "--format", "json", "--model", folder]);
        run(&mut command).success().json()[0]["transcribed"].clone()
    };
    assert_eq!(transcribed_with("here"), 1);
    fs::rename(archive.0.path("here"), archive.0.path("there")).unwrap();
    assert_eq!(transcribed_with("there"), 0);
}
