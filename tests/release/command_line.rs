//! Every command, flag, environment variable and exit code, and the JSON that the commands print.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::harness::*;
use crate::patterns::*;
use crate::process::Process;
use crate::seeded::{TINY, write_checkpoint};
use crate::server::Server;

/// A folder to run commands in. It has a clip, `a.flac`, and the stored scores of a model of letters,
/// `scores.ark`, which say "A CAT" by a small margin over "A CUT".
struct Folder(Scratch);

impl Folder {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("a.flac", fs::read(KETTLE).unwrap());
        scratch.write("tokens.txt", "<blk> 0\n| 1\nA 2\nC 3\nT 4\nU 5\n");
        scratch.write(
            "scores.ark",
            "a [\n0 -9 -9 -9 -9 -9\n-9 -9 0 -9 -9 -9\n-9 0 -9 -9 -9 -9\n-9 -9 -9 0 -9 -9\n\
             -9 -9 0 -9 -9 -0.5\n-9 -9 -9 -9 0 -9 ]\n",
        );
        Self(scratch)
    }

    /// The environment has only the folders of the two caches.
    fn command(&self, arguments: &str) -> Command {
        let mut command = sayso();
        command.current_dir(self.0.path("")).env_clear();
        command.env("SAYSO_CACHE_DIR", self.0.path("cache")).env("HF_HOME", self.0.path("hub"));
        command.args(arguments.split_whitespace());
        command
    }

    fn tiny_command(&self, arguments: &str) -> Command {
        let mut command = self.command(arguments);
        command.args(["--model", &TINY_MODEL, "--device", "cpu"]);
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        run(&mut self.command(arguments))
    }

    fn tiny(&self, arguments: &str) -> Ran {
        run(&mut self.tiny_command(arguments))
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Vec<Value> {
        self.tiny(&format!("{arguments} --format json")).success().json()
    }

    #[track_caller]
    fn decode(&self, options: &str) -> String {
        self.tiny(&format!("decode scores.ark --tokens tokens.txt {options}")).success().stdout
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path(name)).unwrap()
    }

    #[track_caller]
    fn read_json(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn has(&self, name: &str) -> bool {
        Path::new(&self.0.path(name)).exists()
    }

    /// Returns what the tiny model makes of the clip.
    fn text(&self) -> String {
        self.tiny("transcribe a.flac").success().stdout.trim().into()
    }
}

fn percentiles() -> Value {
    json!({"p50": NUMBER, "p90": NUMBER, "p99": NUMBER})
}

fn speed_report() -> Value {
    json!({
        "device": TEXT, "speed": NUMBER, "slowest": NUMBER, "fastest": NUMBER,
        "load_seconds": NUMBER,
    })
}

#[test]
fn the_help_lists_each_command_and_the_version_is_printed() {
    let folder = Folder::new();
    let commands =
        "transcribe listen serve batch eval align decode lm bench model doctor completions help";
    for arguments in ["--help", "-h", "help"] {
        let help = folder.run(arguments).success().stdout;
        for command in commands.split(' ') {
            assert!(help.contains(&format!("\n  {command} ")), "{command} is not in {help}");
        }
    }
    for arguments in ["--version", "-V"] {
        let expected = format!("sayso {}\n", env!("CARGO_PKG_VERSION"));
        assert_eq!(folder.run(arguments).success().stdout, expected);
    }
}

#[test]
fn the_exit_code_is_1_for_a_bad_input_and_2_for_wrong_usage() {
    let folder = Folder::new();
    folder.tiny("transcribe nowhere.wav").failure(1, &["nowhere.wav"]);
    folder.run("transcribe a.flac --device cpu --model ./nowhere").failure(2, &["./nowhere"]);
    assert_eq!(folder.run("transcribe a.flac --no-such-flag").code, Some(2));
}

#[test]
fn completions_are_written_for_each_shell() {
    for (shell, mark) in [
        ("bash", "complete -F"),
        ("elvish", "edit:completion"),
        ("fish", "complete -c sayso"),
        ("powershell", "Register-ArgumentCompleter"),
        ("zsh", "#compdef sayso"),
    ] {
        let script = run(sayso().args(["completions", shell])).success().stdout;
        assert!(script.contains(mark) && script.contains("transcribe"), "{shell}");
    }
}

#[test]
fn transcribe_prints_each_format() {
    let folder = Folder::new();
    let text = folder.text();
    let print = |format| folder.tiny(&format!("transcribe a.flac --format {format}")).success();
    assert_eq!(print("text").stdout, format!("{text}\n"));
    assert_matches(
        &print("json").json()[0],
        json!({"audio": "a.flac", "duration": NUMBER, "text": text, "segments": [segment()]}),
    );
    assert!(print("srt").stdout.starts_with("1\n00:00:0"));
    assert!(print("vtt").stdout.starts_with("WEBVTT\n"));
    let ctm = print("ctm").stdout;
    assert!(ctm.starts_with("a 1 "));
    assert!(ctm.lines().map(|line| line.split(' ').nth(4).unwrap()).eq(text.split(' ')));

    folder.0.write("a.yaml", "format: ctm");
    assert_eq!(folder.tiny("transcribe a.flac --config a.yaml").success().stdout, ctm);
}

#[test]
fn transcribe_takes_several_files_standard_input_live_windows_and_lattices() {
    let folder = Folder::new();
    let mut command = folder.tiny_command("transcribe a.flac -");
    let both = run(command.stdin(fs::File::open(KETTLE).unwrap())).success().stdout;
    assert_eq!(both, format!("a.flac: {0}\n-: {0}\n", folder.text()));

    let events = folder.json("transcribe a.flac --stream");
    assert_any_matches(&events, partial_event());
    assert_matches(events.last().unwrap(), final_event());
    let labelled = folder.json("transcribe a.flac a.flac --stream");
    assert_matches(&json!(labelled), list_of(json!({"audio": "a.flac"})));

    folder.tiny("transcribe a.flac --lattices a.lat").success();
    assert!(folder.read("a.lat").starts_with('a'));
    assert!(folder.read("a.lat.words.txt").starts_with("<eps> 0\n"));
}

#[test]
fn the_common_flags_reach_their_settings_from_before_or_after_the_command() {
    let folder = Folder::new();
    for (flag, setting) in [
        ("--config nowhere.yaml", "nowhere.yaml"),
        ("--threads 1025", "threads is 1025"),
        ("--beam-size 50001", "search.max_active is 50001"),
        ("--nbest 101", "nbest is 101"),
        ("--language de", "--model parakeet-tdt"),
    ] {
        folder.tiny(&format!("{flag} transcribe a.flac")).failure(2, &[setting]);
        folder.tiny(&format!("transcribe a.flac {flag}")).failure(2, &[setting]);
    }
    let accepted = folder.tiny("transcribe a.flac --threads 1 --language en --beam-size 64");
    assert_eq!(accepted.success().stdout.trim(), folder.text());
}

#[test]
fn decode_takes_its_flags_and_the_flags_of_the_vocabulary() {
    let folder = Folder::new();
    assert_eq!(folder.decode(""), "a A CAT\n");
    assert_eq!(folder.decode("--stream"), "a A CAT\n");
    assert_eq!(folder.decode("--blank 4"), "a A CA\n");
    assert!(folder.decode("--format ctm").starts_with("a 1 0.080 0.080 A "));
    assert!(folder.decode("--format ctm --frame-ms 20").starts_with("a 1 0.020 0.020 A "));
    folder.decode("--lattices a.lat");
    assert!(folder.read("a.lat.words.txt").contains("CUT"));

    let alternatives = [json!({"text": "A CAT", "score": NUMBER}), json!({"text": "A CUT"})];
    assert_matches(
        &folder.json("decode scores.ark --tokens tokens.txt --nbest 2")[0],
        json!({"audio": "a", "text": "A CAT", "segments": [{"alternatives": alternatives}]}),
    );
    folder.0.write("phrases.txt", "Cut\n");
    assert_eq!(folder.decode("--phrases phrases.txt"), "a A Cut\n");
    folder.0.write("grammar.txt", "a cut\n");
    assert_eq!(folder.decode("--grammar grammar.txt"), "a a cut\n");
}

#[test]
fn a_graph_is_searched_with_the_words_that_are_given() {
    // This is an OpenFst vector graph of one state, with a loop for each label. Only C has a word.
    let arcs = Vec::from_iter((1..=6).flat_map(|input| [input, u32::from(input == 4), 0, 0]));
    let graph: [&[u8]; 7] = [
        &2_125_659_606_i32.to_le_bytes(),
        b"\x06\0\0\0vector\x08\0\0\0standard",
        bytemuck::cast_slice(&[2_i32, 0]),
        bytemuck::cast_slice(&[0_i64, 0, 1, 6]),
        &0.0_f32.to_le_bytes(),
        &6_i64.to_le_bytes(),
        bytemuck::cast_slice(&arcs),
    ];
    let folder = Folder::new();
    folder.0.write("graph.fst", graph.concat());
    folder.0.write("words.txt", "<eps> 0\ncat 1\n");
    folder.0.write("other.txt", "<eps> 0\nkitten 1\n");
    assert_eq!(folder.decode("--graph graph.fst"), "a cat\n");
    assert_eq!(folder.decode("--graph graph.fst --words other.txt"), "a kitten\n");
}

#[test]
fn a_language_model_is_trained_compiled_and_used() {
    let folder = Folder::new();
    folder.0.write("text.txt", "A cut. A cut!\na cut\n");
    folder.run("lm train text.txt --output 3.arpa").success();
    folder.run("lm train text.txt text.txt -o 2.arpa --order 2").success();
    assert!(folder.read("3.arpa").contains("\\3-grams:"));
    assert!(folder.read("2.arpa").contains("\\2-grams:") && !folder.read("2.arpa").contains("\\3"));
    folder.run("lm compile 3.arpa --output 3.lm").success();
    folder.run("lm compile 2.arpa -o 2.lm").success();
    for name in ["3.arpa", "3.lm", "2.lm"] {
        assert_eq!(folder.decode(&format!("--lm {name}")), "a A CUT\n");
    }
}

#[test]
fn eval_scores_audio_and_stored_scores() {
    let folder = Folder::new();
    let line = json!({"audio_filepath": "a.flac", "text": folder.text()});
    folder.0.write("audio.jsonl", line.to_string());
    let summary = &folder.json("eval audio.jsonl --report report.html")[0];
    assert_matches(summary, json!({"wer": 0.0, "files": 1, "exact": 1}));
    assert!(folder.read("report.html").contains("<html"));

    let live = folder.json("transcribe a.flac --stream").pop().unwrap();
    let line = json!({"audio_filepath": "a.flac", "text": live["text"]});
    folder.0.write("live.jsonl", line.to_string());
    assert_eq!(folder.json("eval live.jsonl --stream")[0]["exact"], 1);

    let mut line = json!({"audio_filepath": "a.flac", "text": "a cut", "rare_words": ["cut"]});
    folder.0.write("scores.jsonl", line.to_string());
    let stored =
        "eval scores.jsonl --scores scores.ark --tokens tokens.txt --blank 0 --frame-ms 20";
    let expected = json!({
        "wer": 0.5, "words": 2, "substitutions": 1, "deletions": 0, "insertions": 0, "files": 1,
        "exact": 0, "rejected": 0, "failed": 0, "rare_words": 1, "missed_rare_words": 1,
    });
    assert_matches(&folder.json(stored)[0], expected);
    line["phrases"] = json!(["cut"]);
    folder.0.write("scores.jsonl", line.to_string());
    assert_eq!(folder.json(stored)[0]["wer"], 0.0);
}

#[test]
fn align_times_a_text_and_marks_where_it_differs_from_the_audio() {
    let folder = Folder::new();
    let text = folder.text();
    folder.0.write("a.txt", &text);
    let expected = json!({
        "audio": "a.flac", "duration": NUMBER, "text": text, "fit": NUMBER, "extra_speech": [],
        "segments": list_of(json!({"words": list_of(word())})),
    });
    assert_matches(&folder.json("align a.flac a.txt")[0], expected);

    folder.0.write("b.txt", "pppp oooo nnnn mmmm llll");
    let aligned = &folder.json("align a.flac b.txt")[0];
    let words = aligned["segments"][0]["words"].as_array().unwrap();
    assert_any_matches(words, json!({"unspoken": true}));

    // The text is only the first of the words that the model finds in a longer clip.
    folder.0.write("a.flac", fs::read(HARBOUR).unwrap());
    folder.0.write("c.txt", folder.text().split(' ').next().unwrap());
    let extra_speech = list_of(json!({"start": NUMBER, "end": NUMBER, "text": TEXT}));
    assert_matches(&folder.json("align a.flac c.txt")[0], json!({"extra_speech": extra_speech}));
}

#[test]
fn batch_plans_runs_skips_and_repeats_a_job() {
    let folder = Folder::new();
    folder.0.write(
        "job.yaml",
        "inputs: a.flac\noutput: {dir: done, formats: [text, json, srt, vtt, ctm, lattice]}",
    );
    let plan = |action| json!([{"action": action, "audio": "a.flac", "output": "a"}]);
    assert_matches(&json!(folder.json("batch job.yaml --dry-run")), plan("transcribe"));
    assert!(!folder.has("done"));

    let expected = json!({
        "inputs": 1, "transcribed": 1, "skipped": 0, "failed": 0, "audio_seconds": NUMBER,
        "seconds": NUMBER, "results": "done/results.jsonl", "complete": true, "suspect": 0,
    });
    assert_matches(&folder.json("batch job.yaml")[0], expected.clone());
    for extension in ["txt", "json", "srt", "vtt", "ctm", "lat", "lat.words.txt"] {
        assert!(!folder.read(&format!("done/a.{extension}")).is_empty());
    }
    let record = json!({
        "audio": "a.flac", "output": "a", "duration": NUMBER, "text": folder.text(),
        "segments": [segment()],
    });
    assert_matches(&json!(folder.read_json("done/results.jsonl")), json!([record]));

    assert_matches(&json!(folder.json("batch job.yaml --dry-run")), plan("skip"));
    fs::remove_file(folder.0.path("done/a.srt")).unwrap();
    assert_matches(&json!(folder.json("batch job.yaml --dry-run")), plan("write"));
    assert_matches(&folder.json("batch job.yaml")[0], json!({"transcribed": 0, "skipped": 1}));
    assert_matches(&folder.json("batch job.yaml --force")[0], expected);
}

#[test]
fn batch_takes_shards_manifests_and_min_fit() {
    let folder = Folder::new();
    let excerpt = json!({
        "audio_filepath": "a.flac", "offset": 0.5, "duration": 2.0, "text": "pppp", "own": 7,
    });
    folder.0.write("a.jsonl", format!("{excerpt}\n{}", json!({"audio_filepath": "nowhere.wav"})));
    folder.0.write("job.yaml", "inputs: [a.jsonl]");
    assert_matches(
        &folder.json("batch job.yaml --shard 0/2")[0],
        json!({"inputs": 1, "complete": false, "results": "out/results.0-of-2.jsonl"}),
    );
    let last = folder.tiny("batch job.yaml --shard 1/2 --format json");
    assert_eq!(last.code, Some(1));
    let summary = json!({
        "failed": 1, "complete": true, "suspect": 1, "report": "out/report.html",
        "accuracy": {"wer": NUMBER, "words": 1},
    });
    assert_matches(&last.json()[0], summary);
    let record = json!({
        "offset": 0.5, "duration": 2.0, "reference": "pppp", "fit": NUMBER, "suspect": true,
        "own": 7,
    });
    let failure = json!({"audio": "nowhere.wav", "error": TEXT});
    assert_matches(&json!(folder.read_json("out/results.jsonl")), json!([record, failure]));
    assert_matches(&folder.read_json("out/predictions.jsonl")[0], json!({"pred_text": TEXT}));

    folder.0.write("job.yaml", "inputs: [a.jsonl]\nmin_fit: 0");
    assert_eq!(folder.tiny("batch job.yaml --format json").json()[0]["suspect"], 0);
}

#[test]
fn batch_labels_channels_runs_commands_only_when_allowed_and_keeps_warnings() {
    let folder = Folder::new();
    let stereo = Vec::from_iter(clip(KETTLE).into_iter().flat_map(|sample| [sample, 0.0]));
    let stereo = wav(&stereo, 2, RATE as u32);
    folder.0.write("stereo.wav", &stereo);
    folder.0.write("cut.wav", &stereo[..stereo.len() / 2]);
    folder.0.write("wav.scp", "call cat stereo.wav |\n");
    let job = "inputs: [wav.scp, cut.wav]\nchannels: [agent, customer]\n";
    let batch = |settings: &str| {
        folder.0.write("job.yaml", [job, settings].concat());
        run(folder.tiny_command("batch job.yaml").env("PATH", std::env::var_os("PATH").unwrap()))
    };
    let refused = batch("");
    assert!(refused.code != Some(0) && refused.stderr.contains("allow_commands"), "{refused:?}");
    batch("allow_commands: true").success();
    let call = json!({
        "utterance": "call", "channels": ["agent", "customer"],
        "segments": [{"channel": "agent", "text": TEXT}],
    });
    let cut = json!({"warnings": list_of(json!(TEXT))});
    assert_matches(&json!(folder.read_json("out/results.jsonl")), json!([call, cut]));
}

#[test]
fn bench_times_the_engine() {
    let report = &Folder::new().json("bench a.flac --stream --runs 1 --threads 1")[0];
    assert_matches(report, speed_report());
    assert_eq!(report["slowest"], report["fastest"]);
}

#[test]
fn bench_times_the_search_alone() {
    let labels = "--tokens tokens.txt --blank 0 --frame-ms 20";
    let arguments = format!("bench --scores scores.ark --lanes 2 --runs 1 {labels}");
    assert_matches(&Folder::new().json(&arguments)[0], speed_report());
}

#[test]
fn bench_times_the_steps_of_a_stream() {
    assert_matches(&Folder::new().json("bench step a.flac --threads 1")[0], percentiles());
}

#[test]
fn bench_times_the_operations() {
    // The later shapes take long on a CPU, so only the first line is read.
    let folder = Folder::new();
    let bench = Process::start(&mut folder.tiny_command("bench ops --format json"));
    let first = serde_json::from_str(&format!("{{{}", bench.stdout.after("{"))).unwrap();
    assert_matches(
        &first,
        json!({"operation": "ctc_loss", "shape": list_of(json!(NUMBER)), "microseconds": NUMBER}),
    );
}

#[test]
fn bench_plays_streams_to_a_server_with_the_key_from_the_environment() {
    let (folder, key) = (Folder::new(), "a-key-for-tests");
    let mut serve = tiny(&[]);
    serve.env("SAYSO_API_KEY", key);
    let server = Server::start(serve, "");
    let arguments = format!(
        "bench streams a.flac --url ws://{}/v1/stream --streams 2 --seconds 1 --packet-ms 100 \
         --format json",
        server.address
    );
    let report = &run(folder.command(&arguments).env("SAYSO_API_KEY", key)).success().json()[0];
    let expected = json!({
        "streams": 2, "audio_seconds": NUMBER, "wer": null, "scored_clips": 0, "words": 0,
        "substitutions": 0, "deletions": 0, "insertions": 0, "overloads": NUMBER, "failures": {},
    });
    assert_matches(report, expected);
    // So short a run may have no delay of some kind.
    for name in ["step_delay", "word_delay", "late_word_delay", "final_delay"] {
        let delay = report.get(name).unwrap_or_else(|| panic!("{name} is not in {report}"));
        assert!(delay.is_null() || matches(delay, &percentiles()), "{report}");
    }
    let refused = folder.run(&arguments);
    assert!(refused.code == Some(1) && refused.stdout.contains("unauthorized"), "{refused:?}");
}

#[test]
fn serve_needs_permission_to_listen_beyond_this_machine() {
    // The address is checked before the model is looked for, so none of these serves anything.
    let folder = Folder::new();
    let serve = |options: &str| folder.run(&format!("serve --model ./nowhere {options}"));
    for (addresses, flag, key) in [
        ("--bind 0.0.0.0:0", "--allow-unauthenticated", "allow_unauthenticated"),
        (
            "--bind 127.0.0.1:0 --wyoming-bind 0.0.0.0:0",
            "--wyoming-allow-remote",
            "wyoming_allow_remote",
        ),
    ] {
        serve(addresses).failure(2, &["other machines could connect", flag]);
        serve(&format!("{addresses} {flag}")).failure(2, &["./nowhere"]);
        folder.0.write("a.yaml", format!("serve: {{{key}: true}}"));
        serve(&format!("{addresses} --config a.yaml")).failure(2, &["./nowhere"]);
    }
    folder.0.write("a.yaml", "serve: {bind: no-port}");
    serve("--config a.yaml").failure(2, &["cannot listen on no-port"]);
}

#[test]
#[cfg(all(feature = "mic", target_os = "linux"))]
fn listen_lists_and_chooses_inputs_and_creates_its_files() {
    // ALSA's null device stands in for a microphone.
    let folder = Folder::new();
    let devices = "pcm.default { type null hint.description \"Silent microphone\" }\n";
    let devices = folder.0.write("alsa.conf", devices);
    let listen = |options: &str| {
        let mut command = folder.tiny_command(&format!("listen {options}"));
        command.env("ALSA_CONFIG_PATH", &devices);
        command
    };
    assert_any_matches(
        &run(&mut listen("--list --format json")).success().json(),
        json!({"id": "default", "name": "Silent microphone", "is_default": true}),
    );
    run(&mut listen("--input nothing")).failure(2, &["no input is called `nothing`"]);

    let _listener = Process::start(&mut listen("--input silent --transcript a.txt --record a.wav"));
    let is_wav = |bytes: Vec<u8>| bytes.starts_with(b"RIFF");
    crate::process::eventually(|| fs::read(folder.0.path("a.wav")).is_ok_and(is_wav).then_some(()));
    assert!(folder.has("a.txt"));
}

#[test]
#[cfg(not(feature = "mic"))]
fn listen_says_that_the_build_has_no_microphone() {
    for options in ["", "--list", "--input silent --transcript a.txt --record a.wav"] {
        Folder::new().run(&format!("listen {options}")).failure(2, &["no microphone"]);
    }
}

#[test]
fn models_are_listed_and_known_by_their_short_names() {
    let folder = Folder::new();
    let listed = folder.json("model list");
    for (short_name, name) in [
        ("parakeet-ctc", "nvidia/parakeet-ctc-0.6b"),
        ("parakeet-tdt", "nvidia/parakeet-tdt-0.6b-v3"),
    ] {
        let entry = json!({
            "name": name, "short_name": short_name, "revision": TEXT, "weights_sha256": TEXT,
            "licence": TEXT, "publisher": TEXT, "description": TEXT, "ready": [],
        });
        assert_any_matches(&listed, entry);
        let report = folder.run(&format!("doctor --device cpu --format json --model {short_name}"));
        let check = json!({"subject": "model", "verdict": "missing"});
        assert_any_matches(report.success().json()[0]["checks"].as_array().unwrap(), check);
    }
}

#[test]
fn a_checkpoint_is_pulled_into_the_cache_and_converted_to_each_precision() {
    let folder = Folder::new();
    write_checkpoint(folder.0.path("checkpoint").as_ref(), TINY);
    let pulled = folder.json("model pull checkpoint").remove(0);
    let path = pulled["path"].as_str().unwrap();
    assert!(path.starts_with(&folder.0.path("cache")), "{path}");
    let whole = fs::read(path).unwrap();
    fs::write(path, "damaged").unwrap();
    folder.run("model pull --force --model checkpoint --device cpu").success();
    assert!(fs::read(path).unwrap() == whole);

    for (arguments, precision) in [
        ("checkpoint out", "int8"),
        ("checkpoint out --precision bf16", "bf16"),
        ("checkpoint out --precision f32", "f32"),
        ("out --model checkpoint --precision int8", "int8"),
    ] {
        let converted = folder.run(&format!("model convert {arguments} --format json")).success();
        assert_matches(&converted.json()[0], json!({"path": "out"}));
        let report = folder.run("doctor --model out --device cpu").success().stdout;
        assert!(report.contains(&format!("out in {precision}")), "{report}");
    }
}

#[test]
fn the_hub_s_address_token_and_cache_come_from_the_environment() {
    let (folder, hub) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, files) = (hub.local_addr().unwrap(), folder.0.path("checkpoint"));
    write_checkpoint(files.as_ref(), TINY);
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut socket in hub.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let name = request[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
            let body = fs::read(format!("{files}/{name}")).unwrap();
            let (len, commit) = (body.len(), "a".repeat(40));
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {len}\r\nETag: \"{len}\"\r\n\
                 X-Repo-Commit: {commit}\r\nConnection: close\r\n\r\n"
            );
            let sent = if request[0].starts_with("HEAD") { 0 } else { len };
            sender.send(request.join("\n")).ok();
            socket.write_all(&[head.as_bytes(), &body[..sent]].concat()).ok();
        }
    });
    let mut pull = folder.command("model pull test/tiny --device cpu");
    run(pull.env("HF_ENDPOINT", format!("http://{address}")).env("HF_TOKEN", "a-token")).success();
    let request = requests.try_recv().unwrap();
    assert!(request.contains("/test/tiny/") && request.contains("Bearer a-token"), "{request}");
    assert!(folder.has("hub/hub/models--test--tiny"));
}

#[test]
fn doctor_gives_a_verdict_on_each_subject() {
    let folder = Folder::new();
    let report = folder.json("doctor").remove(0);
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    let checks = report["checks"].as_array().unwrap();
    for subject in ["cpu", "cuda", "device", "model"] {
        assert_any_matches(checks, json!({"subject": subject, "verdict": TEXT, "message": TEXT}));
    }
    let cache = json!({"subject": "cache", "verdict": "ok", "message": folder.0.path("cache")});
    assert_any_matches(checks, cache);

    let broken = folder.run("doctor --device cuda:999 --format json");
    assert_eq!(broken.code, Some(1));
    let device = json!({"subject": "device", "verdict": "broken"});
    assert_any_matches(broken.json()[0]["checks"].as_array().unwrap(), device);
}

#[test]
#[cfg(target_os = "linux")]
fn the_cache_is_in_the_user_s_cache_folder_by_default() {
    let folder = Folder::new();
    let mut doctor = folder.tiny_command("doctor");
    doctor.env_remove("SAYSO_CACHE_DIR").env("XDG_CACHE_HOME", folder.0.path("user"));
    let report = run(&mut doctor).success().stdout;
    assert!(report.contains(&folder.0.path("user/sayso")), "{report}");
}

#[test]
fn sayso_isa_chooses_the_instructions() {
    let folder = Folder::new();
    let text = folder.text();
    let with = |isa| run(folder.tiny_command("transcribe a.flac").env("SAYSO_ISA", isa));
    with("nonsense").failure(2, &["SAYSO_ISA is nonsense"]);
    let mut names = vec!["portable"];
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        let has_avx512 =
            has!("avx512vnni") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
        names.extend((has!("avx2") && has!("fma")).then_some("avx2"));
        names.extend(has_avx512.then_some("avx512-vnni"));
    }
    #[cfg(target_arch = "aarch64")]
    names.extend(std::arch::is_aarch64_feature_detected!("dotprod").then_some("neon"));
    for name in names {
        assert_eq!(with(name).success().stdout.trim(), text, "{name}");
    }
}

#[test]
fn sayso_log_takes_a_level_or_a_filter() {
    let folder = Folder::new();
    write_checkpoint(folder.0.path("checkpoint").as_ref(), TINY);
    let messages = |filter| {
        let mut command = folder.command("model convert checkpoint out");
        run(command.env("SAYSO_LOG", filter)).success().stderr
    };
    assert!(messages("sayso=debug").contains("converting"));
    assert_eq!([messages("error"), messages("sayso=warn")], ["", ""]);
}
