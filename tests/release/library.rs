//! The items at the root of the crate. Methods are called through function pointers, and fields are
//! read into typed bindings, so that a changed signature does not compile.

use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;

use sayso::{
    Alternative, Config, Device, Engine, Error, Event, Mode, Partial, Result, SearchConfig,
    Segment, Stream, Transcript, WindowConfig, Word,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use crate::assert_implements;
use crate::harness::*;
use crate::patterns::*;

// These are checked when the test is compiled.
const _: fn() = || {
    assert_implements!(
        Config, SearchConfig, WindowConfig, Device, Mode, Error
            => Debug + Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static
    );
    assert_implements!(
        Transcript, Segment, Alternative, Word, Partial, Event
            => Debug + Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static
    );
    assert_implements!(
        Transcript, Segment, Alternative, Word, Partial, Event, SearchConfig, WindowConfig
            => PartialEq + Serialize + DeserializeOwned
    );
    assert_implements!(Config, SearchConfig => Default + PartialEq + DeserializeOwned);
    assert_implements!(SearchConfig => Copy);
    assert_implements!(WindowConfig, Device, Mode => Copy + Eq);
    assert_implements!(Device => FromStr<Err = Error> + Display + DeserializeOwned);
    assert_implements!(Error => std::error::Error);
    assert_implements!(Engine => Clone);
    assert_implements!(Engine, Stream => Debug + Send + Sync + Unpin + 'static);

    let _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;
    let _: fn(Result<u8, String>) -> std::result::Result<u8, String> = |result| result;
    let _: fn() -> ExitCode = sayso::cli::main;
};

fn engine(change: impl FnOnce(&mut Config)) -> Engine {
    let new: fn(&Config) -> Result<Engine> = Engine::new;
    let mut config = tiny_config();
    change(&mut config);
    new(&config).unwrap()
}

/// Also checks that the JSON is read back as the same value.
fn to_json<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> Value {
    let text = serde_json::to_string(value).unwrap();
    assert_eq!(&serde_json::from_str::<T>(&text).unwrap(), value);
    serde_json::from_str(&text).unwrap()
}

#[test]
fn the_fields_of_a_config_have_their_types_and_defaults() {
    let config = Config::default();
    let model: &String = &config.model;
    let (device, devices): (Device, &Vec<Device>) = (config.device, &config.devices);
    assert_eq!((&model[..], device, devices.len()), ("nvidia/parakeet-ctc-0.6b", Device::Auto, 0));
    let counts: [usize; 3] = [config.threads, config.batch_frames, config.nbest];
    let (fp8, endpoint_ms): (bool, u32) = (config.fp8, config.endpoint_ms);
    assert_eq!((counts, fp8, endpoint_ms), ([0; 3], true, 500));
    let language: Option<String> = config.language;
    let files: [Option<PathBuf>; 5] =
        [config.phrases, config.lm, config.grammar, config.graph, config.words];
    assert!(language.is_none() && files.iter().all(Option::is_none));
    assert_eq!(config.search, SearchConfig::default());

    let frames = |window: WindowConfig| -> (usize, usize, usize, Option<usize>) {
        (window.left_frames, window.chunk_frames, window.right_frames, window.commit_frames)
    };
    assert_eq!(frames(config.file_window), (125, 375, 25, None));
    assert_eq!(frames(config.live_window), (125, 7, 25, None));
    assert_matches(
        &to_json(&config.live_window),
        json!({"left_frames": 125, "chunk_frames": 7, "right_frames": 25, "commit_frames": null}),
    );
}

#[test]
fn the_fields_of_a_search_config_have_their_types_and_defaults() {
    let search = SearchConfig::default();
    let beams: [Option<f32>; 3] = [search.beam, search.lattice_beam, search.label_beam];
    let limits: [Option<usize>; 2] = [search.max_active, search.shortlist];
    assert_eq!((beams, limits), ([None; 3], [None; 2]));
    let weights: [f32; 4] =
        [search.phrase_bonus, search.lm_weight, search.word_bonus, search.graph_weight];
    assert_eq!(weights, [1.0, 0.15, 0.8, 0.25]);
    let costs: [f32; 3] =
        [search.unknown_word_cost, search.unknown_letter_cost, search.rejection_cost];
    let reject: bool = search.reject;
    assert_eq!((costs, reject), ([3.0, 0.1, 5.0], true));
    let sampling: (f32, usize, f32, u64) =
        (search.temperature, search.top_k, search.top_p, search.seed);
    assert_eq!(sampling, (0.0, 64, 1.0, 0));

    let serialised = json!({
        "beam": null, "max_active": null, "lattice_beam": null, "shortlist": null,
        "label_beam": null, "phrase_bonus": 1.0, "lm_weight": 0.15, "word_bonus": 0.8,
        "unknown_word_cost": 3.0, "unknown_letter_cost": 0.1, "graph_weight": 0.25, "reject": true,
        "rejection_cost": 5.0, "temperature": 0.0, "top_k": 64, "top_p": 1.0, "seed": 0,
    });
    assert_matches(&to_json(&search), serialised);
}

#[test]
fn a_config_is_read_from_any_kind_of_path_or_deserialised() {
    let scratch = Scratch::new();
    let path = scratch.write("a.yaml", "nbest: 2");
    let from_string: fn(String) -> Result<Config> = Config::from_file;
    let config = from_string(path.clone()).unwrap();
    assert_eq!(config.nbest, 2);
    assert_eq!(Config::from_file(Path::new(&path)).unwrap(), config);
    assert_eq!(from_value::<Config>(json!({"nbest": 2})).unwrap(), config);
}

#[test]
fn a_device_is_parsed_deserialised_and_displayed() {
    let cuda: fn(usize) -> Device = Device::Cuda;
    for (name, device) in [("auto", Device::Auto), ("cpu", Device::Cpu), ("cuda:3", cuda(3))] {
        assert_eq!(name.parse::<Device>().unwrap(), device);
        assert_eq!(from_value::<Device>(json!(name)).unwrap(), device);
        assert_eq!(device.to_string(), name);
    }
    assert_eq!(Device::from_str("CUDA").unwrap(), cuda(0));
}

#[test]
fn each_kind_of_error_has_its_fields_and_its_message() {
    let with = |change: fn(&mut Config)| {
        let mut config = tiny_config();
        change(&mut config);
        Engine::new(&config).unwrap_err()
    };
    let message = |error: &Error| -> String {
        match error.clone() {
            Error::Config { 0: message, .. } | Error::Device { 0: message, .. } => message,
            Error::Input { name, problem, .. } => name + ": " + String::as_str(&problem),
            Error::Model { name, problem, .. } => {
                format!("model {}: {}", String::as_str(&name), String::as_str(&problem))
            }
            other => panic!("{other:?}"),
        }
    };
    let config = with(|config| config.endpoint_ms = 1);
    assert!(matches!(&config, Error::Config { 0: text, .. } if text.contains("endpoint_ms")));
    let model = with(|config| config.model = "./nowhere".into());
    assert!(matches!(&model, Error::Model { name, .. } if name == "./nowhere"));
    let device = with(|config| config.device = Device::Cuda(999));
    assert!(matches!(&device, Error::Device { .. }), "{device:?}");
    let input = engine(|_| ()).transcribe_file("nowhere.wav").unwrap_err();
    assert!(matches!(&input, Error::Input { name, .. } if name == "nowhere.wav"));
    for error in [config, model, device, input] {
        assert_eq!(error.to_string(), message(&error));
    }
}

#[test]
fn a_file_gives_a_transcript_with_segments_words_and_alternatives() {
    let device: fn(&Engine) -> &str = Engine::device;
    let transcribe_file: fn(&Engine, PathBuf) -> Result<Transcript> = Engine::transcribe_file;
    let text: fn(&Transcript) -> String = Transcript::text;
    let engine = engine(|config| config.nbest = 2);
    assert!(device(&engine).starts_with("cpu"), "{engine:?}");
    let transcript = transcribe_file(&engine, HARBOUR.into()).unwrap();
    assert_eq!(engine.clone().transcribe_file(HARBOUR).unwrap(), transcript);

    let (duration, segments): (f64, &Vec<Segment>) = (transcript.duration, &transcript.segments);
    assert!((duration - clip(HARBOUR).len() as f64 / RATE as f64).abs() < 1e-3);
    let [segment] = &segments[..] else { panic!("{segments:?}") };
    let (start, end, confidence): (f64, f64, f32) =
        (segment.start, segment.end, segment.confidence);
    assert!(0.0 <= start && start < end && end <= duration && (0.0..=1.0).contains(&confidence));
    let (own_text, no_match): (&String, bool) = (&segment.text, segment.no_match);
    assert!(*own_text == text(&transcript) && !no_match);

    let (words, all_words): (&Vec<Word>, _) = (&segment.words, transcript.words());
    assert!(all_words.clone().eq(words));
    assert!(all_words.map(|word| String::as_str(&word.word)).eq(own_text.split(' ')));
    let (first_start, last_end, confidence): (f64, f64, f32) =
        (words[0].start, words[words.len() - 1].end, words[0].confidence);
    assert!((first_start, last_end) == (start, end) && (0.0..=1.0).contains(&confidence));

    let alternatives: &Vec<Alternative> = &segment.alternatives;
    let [best, second] = &alternatives[..] else { panic!("{alternatives:?}") };
    let (best_text, best_score): (&String, f32) = (&best.text, best.score);
    assert!(best_text == own_text && second.text != best.text && best_score >= second.score);

    let mut pattern = crate::patterns::segment();
    pattern["alternatives"] = list_of(json!({"text": TEXT, "score": NUMBER}));
    assert_matches(&to_json(&transcript), json!({"duration": duration, "segments": [pattern]}));
}

#[test]
fn speech_outside_a_grammar_is_no_match() {
    let scratch = Scratch::new();
    let engine = engine(|config| config.grammar = Some(scratch.write("a.txt", "a b").into()));
    let segment = engine.transcribe_file(KETTLE).unwrap().segments.remove(0);
    assert!(segment.no_match);
    assert_matches(&to_json(&segment), json!({"no_match": true, "text": "", "words": []}));
}

#[test]
fn a_live_stream_gives_partials_and_then_a_final() {
    let open: fn(&Engine, Mode, u32) -> Result<Stream> = Engine::stream;
    let push: fn(&mut Stream, &[f32]) -> Result<()> = Stream::push;
    let flush: fn(&mut Stream) -> Result<()> = Stream::flush;
    let try_next: fn(&mut Stream) -> Result<Option<Event>> = Stream::try_next;
    let wait_next: fn(&mut Stream) -> Result<Option<Event>> = Stream::wait_next;
    let finish: fn(Stream) -> Result<Transcript> = Stream::finish;
    let as_partial: fn(Partial) -> Event = Event::Partial;
    let as_final: fn(Segment) -> Event = Event::Final;

    let (engine, samples) = (engine(|_| ()), clip(KETTLE));
    let mut stream = open(&engine, Mode::Live, 16_000).unwrap();
    assert_eq!(try_next(&mut stream).unwrap(), None);
    push(&mut stream, &samples).unwrap();
    let events = Vec::from_iter(std::iter::from_fn(|| wait_next(&mut stream).unwrap()));
    let Some(Event::Partial(partial)) = events.last() else { panic!("{events:?}") };
    let (start, end, text, stable): (f64, f64, &String, usize) =
        (partial.start, partial.end, &partial.text, partial.stable);
    assert!(start < end && stable <= text.split(' ').count());
    assert_matches(&to_json(&as_partial(partial.clone())), partial_event());

    flush(&mut stream).unwrap();
    let last = std::iter::from_fn(|| wait_next(&mut stream).unwrap()).last().unwrap();
    assert_eq!(last, as_final(transcribe(&engine, Mode::Live, &samples).segments.remove(0)));
    assert_matches(&to_json(&last), final_event());
    assert_eq!(finish(stream).unwrap().segments, []);
}

#[test]
fn a_stream_takes_phrases_of_any_string_type() {
    let set_phrases: fn(&mut Stream, &[String]) -> Result<()> = Stream::set_phrases;
    let (engine, samples) = (engine(|_| ()), clip(KETTLE));
    let plain = transcribe(&engine, Mode::File, &samples);
    let phrase = plain.words().next().unwrap().word.to_uppercase();
    let mut stream = engine.stream(Mode::File, 16_000).unwrap();
    assert!(matches!(stream.set_phrases(&["a:11"]), Err(Error::Input { .. })));
    set_phrases(&mut stream, std::slice::from_ref(&phrase)).unwrap();
    stream.push(&samples).unwrap();
    assert!(stream.finish().unwrap().words().any(|word| word.word == phrase));
}

#[test]
fn a_stream_goes_on_from_its_snapshot() {
    let snapshot: fn(&mut Stream) -> Result<Vec<u8>> = Stream::snapshot;
    let restore: fn(&Engine, &[u8]) -> Result<Stream> = Engine::restore;
    let (engine, samples) = (engine(|_| ()), clip(KETTLE));
    let mut stream = engine.stream(Mode::Live, 16_000).unwrap();
    stream.push(&samples[..RATE]).unwrap();
    let mut restored = restore(&engine, &snapshot(&mut stream).unwrap()).unwrap();
    restored.push(&samples[RATE..]).unwrap();
    assert_eq!(restored.finish().unwrap(), transcribe(&engine, Mode::Live, &samples));
}
