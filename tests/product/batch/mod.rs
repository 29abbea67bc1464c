//! `sayso batch`

mod examples;
mod inputs;
mod outputs;
mod reruns;
mod styles;

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::harness::*;

/// A folder with a job in it.
struct Archive(Scratch);

impl Archive {
    fn new(job: &str) -> Self {
        let archive = Self(Scratch::new());
        archive.0.write("job.yaml", job);
        archive
    }

    /// Writes a second of speech, which differs with `seed`.
    fn clip(&self, name: &str, seed: usize) -> String {
        self.0.write(name, wav(&speech(seed), 1, 16_000))
    }

    /// It does not run in the job's folder.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = tiny(&["batch", &self.0.path("job.yaml")]);
        command.args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    /// How many inputs a run transcribes, finds done, and fails.
    #[track_caller]
    fn tally(&self, arguments: &[&str]) -> [u64; 3] {
        let ran = run(self.command(arguments).args(["--format", "json"]));
        let summary = ran.json().pop().unwrap_or_else(|| panic!("{ran:?}"));
        assert_eq!(ran.code, Some(i32::from(summary["failed"] != 0)), "{ran:?}");
        ["transcribed", "skipped", "failed"].map(|key| summary[key].as_u64().unwrap())
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    fn lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn results(&self) -> Vec<Value> {
        self.lines("out/results.jsonl")
    }

    /// One field of each result, or nothing where it lacks it.
    fn column(&self, key: &str) -> Vec<String> {
        self.results()
            .iter()
            .map(|result| result[key].as_str().unwrap_or_default().into())
            .collect()
    }

    /// The files that a user sees in `out`, with their text.
    fn outputs(&self) -> BTreeMap<String, String> {
        let root = self.0.path("out/");
        let entries = walkdir::WalkDir::new(&root).into_iter();
        let entries = entries.filter_entry(|entry| entry.file_name() != ".sayso").flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        let file = |entry: walkdir::DirEntry| {
            let name = entry.path().to_str().unwrap()[root.len()..].to_owned();
            // A job that is running may have removed it.
            Some((name, fs::read_to_string(entry.path()).ok()?))
        };
        files.filter_map(file).collect()
    }
}

fn speech(seed: usize) -> Vec<f32> {
    clip(HARBOUR)[4000 + 1500 * seed..][..RATE].to_vec()
}

/// What `transcribe` prints.
fn transcribed(path: &str, format: &str) -> String {
    run(&mut tiny(&["transcribe", "--format", format, path])).success().stdout
}

fn text_of(samples: &[f32]) -> String {
    let scratch = Scratch::new();
    let text = transcribed(&scratch.write("a.wav", wav(samples, 1, 16_000)), "text");
    assert!(text.len() > 1);
    text.trim_end().into()
}

fn stereo(left: &[f32], right: &[f32]) -> Vec<u8> {
    wav(
        &Vec::from_iter(left.iter().zip(right).flat_map(|(&left, &right)| [left, right])),
        2,
        16_000,
    )
}
