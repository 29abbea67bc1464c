//! Every key of a YAML file, with its default and its range. The tests of the command line and of
//! the routes show the effects of most keys that have no public field.

use std::path::PathBuf;

use sayso::{Config, Device, Error, Result};
use serde_json::json;

use crate::harness::Scratch;
use crate::patterns::assert_matches;

/// Each key, its default, and another value that it takes.
const KEYS: &[(&str, &str, &str)] = &[
    ("model", "nvidia/parakeet-ctc-0.6b", "parakeet-tdt"),
    ("device", "auto", "cpu"),
    ("devices", "[]", "[cpu, 'cuda:1']"),
    ("format", "text", "json"),
    ("threads", "0", "3"),
    ("batch_frames", "0", "3"),
    ("fp8", "true", "false"),
    ("endpoint_ms", "500", "300"),
    (
        "file_window",
        "{left_frames: 125, chunk_frames: 375, right_frames: 25}",
        "{left_frames: 1, chunk_frames: 2, right_frames: 3, commit_frames: 4}",
    ),
    (
        "live_window",
        "{left_frames: 125, chunk_frames: 7, right_frames: 25}",
        "{left_frames: 1, chunk_frames: 2, right_frames: 3, commit_frames: 4}",
    ),
    ("extra_partials", "true", "false"),
    ("language", "null", "de"),
    ("phrases", "null", "/a"),
    ("lm", "null", "/a"),
    ("grammar", "null", "/a"),
    ("graph", "null", "/a"),
    // This key is allowed only together with a graph.
    ("words", "null", "/a, graph: /a"),
    ("nbest", "0", "3"),
    ("search.beam", "null", "3"),
    ("search.max_active", "null", "3"),
    ("search.shortlist", "null", "3"),
    ("search.label_beam", "null", "3"),
    ("search.lattice_beam", "null", "3"),
    ("search.phrase_bonus", "1.0", "2"),
    ("search.lm_weight", "0.15", "2"),
    ("search.word_bonus", "0.8", "2"),
    ("search.unknown_word_cost", "3.0", "2"),
    ("search.unknown_letter_cost", "0.1", "2"),
    ("search.graph_weight", "0.25", "2"),
    ("search.reject", "true", "false"),
    ("search.rejection_cost", "5.0", "2"),
    ("search.temperature", "0.0", "2"),
    ("search.top_k", "64", "3"),
    ("search.top_p", "1.0", "0.5"),
    ("search.seed", "0", "3"),
    ("inputs", "[]", "[a.wav]"),
    ("output.dir", "out", "elsewhere"),
    ("output.formats", "[]", "[srt]"),
    ("channels", "mix", "split"),
    ("allow_commands", "false", "true"),
    ("min_fit", "0.6", "0.5"),
    ("serve.bind", "'127.0.0.1:8750'", "'127.0.0.1:0'"),
    ("serve.wyoming_bind", "null", "'127.0.0.1:0'"),
    ("serve.wyoming_allow_remote", "false", "true"),
    ("serve.api_keys", "[]", "[a-key-for-tests]"),
    ("serve.allow_unauthenticated", "false", "true"),
    ("serve.allowed_origins", "[]", "['https://example.com']"),
    ("serve.public_rooms", "false", "true"),
    ("serve.grammars", "{}", "{orders: /a}"),
    ("serve.lms", "{}", "{orders: /a}"),
    ("serve.snapshot_dir", "null", "/a"),
    ("serve.resume_timeout_ms", "60000", "1024"),
    ("serve.max_streams", "0", "1024"),
    ("serve.max_viewers", "10000", "1024"),
    ("serve.max_message_bytes", "1048576", "1024"),
    ("serve.max_uploads", "32", "1024"),
    ("serve.max_upload_bytes", "500000000", "1024"),
    ("serve.max_phrases", "2000", "1024"),
    ("serve.max_delay_ms", "3000", "1024"),
    ("serve.idle_timeout_ms", "60000", "1024"),
    ("serve.park_after_ms", "20000", "1024"),
    ("serve.shutdown_timeout_ms", "25000", "1024"),
];

/// Each key that has a range, with its lowest and its highest value.
const RANGES: &[(&str, &str, &str)] = &[
    ("threads", "0", "1024"),
    ("batch_frames", "0", "65536"),
    ("endpoint_ms", "100", "10000"),
    ("nbest", "0", "100"),
    ("min_fit", "0", "1"),
    ("search.beam", "0.1", "1000"),
    ("search.max_active", "1", "50000"),
    ("search.shortlist", "1", "2048"),
    ("search.label_beam", "0.1", "1000"),
    ("search.lattice_beam", "0", "1000"),
    ("search.phrase_bonus", "0", "10"),
    ("search.lm_weight", "0", "10"),
    ("search.word_bonus", "-100", "100"),
    ("search.unknown_word_cost", "0", "1000"),
    ("search.unknown_letter_cost", "0", "100"),
    ("search.graph_weight", "0", "100"),
    ("search.rejection_cost", "0", "1000"),
    ("search.temperature", "0", "100"),
    ("search.top_k", "1", "64"),
    ("search.top_p", "0.01", "1"),
    ("serve.resume_timeout_ms", "100", "86400000"),
    ("serve.max_streams", "0", "1000000"),
    ("serve.max_viewers", "0", "1000000"),
    ("serve.max_message_bytes", "1024", "67108864"),
    ("serve.max_uploads", "0", "1024"),
    ("serve.max_upload_bytes", "1024", "1099511627776"),
    ("serve.max_phrases", "0", "20000"),
    ("serve.max_delay_ms", "100", "86400000"),
    ("serve.idle_timeout_ms", "100", "86400000"),
    ("serve.park_after_ms", "100", "86400000"),
    ("serve.shutdown_timeout_ms", "100", "86400000"),
];

/// Reads a file that sets only `key`, in which a dot separates a section from its key.
fn read(key: &str, value: &str) -> Result<Config> {
    let yaml = key.rsplit('.').fold(value.into(), |inner, name| format!("{{{name}: {inner}}}"));
    Config::from_file(Scratch::new().write("a.yaml", yaml))
}

#[track_caller]
fn with(key: &str, value: &str) -> Config {
    read(key, value).unwrap()
}

#[test]
fn each_key_has_its_default() {
    for (key, default, _) in KEYS {
        assert_eq!(with(key, default), Config::default(), "{key}");
    }
}

#[test]
fn each_key_changes_a_setting_of_its_own() {
    let mut seen = vec![Config::default()];
    for (key, _, other) in KEYS {
        let config = with(key, other);
        assert!(!seen.contains(&config), "{key}");
        seen.push(config);
    }
}

#[test]
fn each_range_is_accepted_and_a_value_far_beyond_it_is_named() {
    for (key, lowest, highest) in RANGES {
        assert_ne!(with(key, lowest), with(key, highest), "{key}");
        let error = read(key, &format!("{highest}00000")).unwrap_err();
        assert!(matches!(&error, Error::Config { 0: text, .. } if text.contains(key)), "{error}");
    }
}

#[test]
fn each_key_of_a_window_sets_its_field_over_its_whole_range() {
    for [left, chunk, right, commit] in [[1, 1, 1, 1], [1, 2, 3, 4], [500, 750, 250, 250]] {
        let window = json!({
            "left_frames": left, "chunk_frames": chunk, "right_frames": right,
            "commit_frames": commit,
        });
        let file = with("file_window", &window.to_string()).file_window;
        let live = with("live_window", &window.to_string()).live_window;
        assert_eq!(file, live);
        assert_eq!((live.left_frames, live.chunk_frames), (left, chunk));
        assert_eq!((live.right_frames, live.commit_frames), (right, Some(commit)));
        assert_matches(&json!(live), window);
    }
}

#[test]
fn each_public_field_is_set_by_the_key_of_its_name() {
    let path = || Some(PathBuf::from("/a"));
    assert_eq!(with("model", "parakeet-tdt").model, "parakeet-tdt");
    assert_eq!(with("device", "cuda").device, Device::Cuda(0));
    assert_eq!(with("devices", "[cpu, 'cuda:1']").devices, [Device::Cpu, Device::Cuda(1)]);
    assert_eq!(with("threads", "3").threads, 3);
    assert_eq!(with("batch_frames", "3").batch_frames, 3);
    assert!(!with("fp8", "false").fp8);
    assert_eq!(with("endpoint_ms", "300").endpoint_ms, 300);
    assert_eq!(with("language", "de").language.unwrap(), "de");
    assert_eq!(with("phrases", "/a").phrases, path());
    assert_eq!(with("lm", "/a").lm, path());
    assert_eq!(with("grammar", "/a").grammar, path());
    assert_eq!(with("graph", "/a").graph, path());
    assert_eq!(with("words", "/a, graph: /b").words, path());
    assert_eq!(with("nbest", "3").nbest, 3);

    assert_eq!(with("search.beam", "3").search.beam, Some(3.0));
    assert_eq!(with("search.max_active", "3").search.max_active, Some(3));
    assert_eq!(with("search.shortlist", "3").search.shortlist, Some(3));
    assert_eq!(with("search.label_beam", "3").search.label_beam, Some(3.0));
    assert_eq!(with("search.lattice_beam", "3").search.lattice_beam, Some(3.0));
    assert_eq!(with("search.phrase_bonus", "2").search.phrase_bonus, 2.0);
    assert_eq!(with("search.lm_weight", "2").search.lm_weight, 2.0);
    assert_eq!(with("search.word_bonus", "2").search.word_bonus, 2.0);
    assert_eq!(with("search.unknown_word_cost", "2").search.unknown_word_cost, 2.0);
    assert_eq!(with("search.unknown_letter_cost", "2").search.unknown_letter_cost, 2.0);
    assert_eq!(with("search.graph_weight", "2").search.graph_weight, 2.0);
    assert!(!with("search.reject", "false").search.reject);
    assert_eq!(with("search.rejection_cost", "2").search.rejection_cost, 2.0);
    assert_eq!(with("search.temperature", "2").search.temperature, 2.0);
    assert_eq!(with("search.top_k", "3").search.top_k, 3);
    assert_eq!(with("search.top_p", "0.5").search.top_p, 0.5);
    assert_eq!(with("search.seed", "3").search.seed, 3);
}

#[test]
fn each_named_value_is_distinct_and_each_other_spelling_is_the_same() {
    for (key, values) in [
        ("format", &["text", "json", "srt", "vtt", "ctm"][..]),
        ("output.formats", &["text", "json", "srt", "vtt", "ctm", "lattice"]),
        ("channels", &["mix", "split", "[agent, customer]"]),
    ] {
        let configs = Vec::from_iter(values.iter().map(|value| with(key, value)));
        for (index, config) in configs.iter().enumerate() {
            assert!(!configs[..index].contains(config), "{key}: {}", values[index]);
        }
    }
    for (key, spelling, usual) in [
        ("format", "JSON", "json"),
        ("device", "CPU", "cpu"),
        ("channels", "Split", "split"),
        ("inputs", "a.wav", "[a.wav]"),
        ("inputs", "2024", "['2024']"),
        ("inputs", "null", "[]"),
        ("output.formats", "SRT", "[srt]"),
        ("output.formats", "[txt, lattices]", "[text, lattice]"),
    ] {
        assert_eq!(with(key, spelling), with(key, usual));
    }
}

#[test]
fn an_unknown_key_is_an_error_in_every_section() {
    for section in ["", "search.", "serve.", "output.", "file_window.", "live_window."] {
        let error = read(&format!("{section}no_such_key"), "1").unwrap_err();
        assert!(error.to_string().contains("no_such_key"), "{error}");
    }
}
