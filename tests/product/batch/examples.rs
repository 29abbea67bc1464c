//! The jobs in `config/`.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn example(name: &str) -> String {
    fs::read_to_string(format!("config/{name}")).unwrap()
}

#[test]
fn the_smallest_job_subtitles_the_sample() {
    let archive = Archive::new("");
    archive.0.write(HARBOUR, fs::read(HARBOUR).unwrap());
    run(&mut tiny(&["batch", &archive.0.write("config/job.yaml", example("job.yaml"))])).success();
    assert_eq!(archive.read("config/out/samples/harbour.srt"), transcribed(HARBOUR, "srt"));
}

#[test]
fn the_job_for_calls_labels_both_sides() {
    let archive = Archive::new(&example("calls.yaml"));
    archive.0.write("calls/may/a.wav", stereo(&speech(0), &speech(9)));
    archive.run(&[]).success();
    let text = archive.read("transcripts/calls/may/a.txt");
    assert!(text.contains("agent: ") && text.contains("customer: "), "{text}");
}

/// Runs `command` for each index, where `sayso` has the tiny model and takes the CPU for a GPU.
fn assert_shards_finish_a_job(indices: std::ops::Range<u64>, command: impl Fn(u64) -> Command) {
    let archive = Archive::new("inputs: ['*.wav']");
    (0..10).for_each(|seed| drop(archive.clip(&format!("{seed}.wav"), seed)));
    let (binary, model) = (env!("CARGO_BIN_EXE_sayso"), &*TINY_MODEL);
    let script = format!("#!/bin/bash\nexec '{binary}' --model '{model}' \"${{@/#cuda/cpu}}\"\n");
    let wrapper = archive.0.write("bin/sayso", script);
    fs::set_permissions(wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    for index in indices {
        assert!(!archive.outputs().contains_key("results.jsonl"));
        let path = format!("{}:/usr/bin:/bin", archive.0.path("bin"));
        run(command(index).current_dir(archive.0.path("")).env("PATH", path)).success();
    }
    assert_eq!(archive.results().len(), 10);
}

#[test]
fn the_pods_of_the_kubernetes_job_finish_it() {
    let job: Value = serde_yaml::from_str(&example("kubernetes-batch.yaml")).unwrap();
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    let pull = &job["spec"]["template"]["spec"]["initContainers"][0]["command"];
    let (folder, words) = (Scratch::new(), pull.as_array().unwrap().iter().skip(1));
    folder.write("job.yaml", format!("model: {}", folder.path("")));
    crate::seeded::write_checkpoint(folder.path("").as_ref(), crate::seeded::TINY);
    let mut pull = sayso();
    pull.args(words.map(|word| word.as_str().unwrap()))
        .env("SAYSO_CACHE_DIR", folder.path("cache"));
    let converted = run(pull.current_dir(folder.path(""))).success().stdout;
    assert!(converted.contains("bf16"), "{converted}");

    let variable = format!("$({})", container["env"][0]["name"].as_str().unwrap());
    assert_shards_finish_a_job(0..job["spec"]["completions"].as_u64().unwrap(), |index| {
        let words = container["command"].as_array().unwrap().iter();
        let mut command = Command::new("env");
        command
            .args(words.map(|word| word.as_str().unwrap().replace(&variable, &index.to_string())));
        command
    });
}

#[test]
fn the_tasks_of_the_slurm_array_finish_it() {
    let script = example("slurm.sh");
    let last = script.lines().find_map(|line| line.strip_prefix("#SBATCH --array=0-")).unwrap();
    assert_shards_finish_a_job(0..last.parse::<u64>().unwrap() + 1, |index| {
        let mut command = Command::new("sh");
        command.args(["-c", &script, "slurm.sh", "job.yaml"]);
        command.env("SLURM_ARRAY_TASK_ID", index.to_string());
        command.env("SLURM_GPUS_ON_NODE", (index % 2).to_string());
        command
    });
}
