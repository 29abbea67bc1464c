//! The TDT model: a tiny seeded one for the plumbing, and the real one on the best device.

use std::sync::LazyLock;

use sayso::{Config, Device, Engine, Mode};

use crate::harness::*;
use crate::seeded::{Shape, TINY, write_checkpoint};
use crate::snapshots::relay;
use crate::streams::assert_that_streams_leave_no_trace_on_a_gpu;

const BREAKFAST: &str = "tests/fixtures/breakfast.flac";
/// The sentences of `KETTLE` and `BREAKFAST` as they were written, and as transformers gives them.
const WRITTEN: [&str; 2] = [
    "Please put the kettle on before the guests arrive.",
    "The children finished breakfast quickly, although the kitchen was almost dark.",
];

static TINY_TRANSDUCER: LazyLock<String> = LazyLock::new(|| {
    let (checkpoint, folder) =
        (Scratch::new(), format!("{}/tiny-tdt", env!("CARGO_TARGET_TMPDIR")));
    write_checkpoint(checkpoint.path("").as_ref(), Shape { is_transducer: true, ..TINY });
    run(sayso().args(["model", "convert", &checkpoint.path(""), &folder])).success();
    folder
});

fn engine(change: impl FnOnce(&mut Config)) -> Option<Engine> {
    let mut config = Config::default();
    config.model = real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3")?;
    change(&mut config);
    Some(Engine::new(&config).unwrap())
}

#[test]
fn text_has_capitals_and_punctuation_in_both_modes_and_with_a_beam() {
    let samples = [clip(KETTLE), vec![0.0; RATE], clip(BREAKFAST)].concat();
    for (mode, beam_size) in [(Mode::File, 1), (Mode::Live, 1), (Mode::File, 4)] {
        let Some(engine) = engine(|config| config.search.max_active = Some(beam_size)) else {
            return;
        };
        let transcript = transcribe(&engine, mode, &samples);
        assert!(transcript.segments.iter().map(|it| &it.text).eq(WRITTEN), "{transcript:?}");
        assert!(transcript.words().flat_map(|word| [word.start, word.end]).is_sorted());
    }
}

#[test]
fn phrases_keep_the_model_s_punctuation_and_alternatives_differ() {
    let Some(engine) = engine(|config| config.nbest = 3) else { return };
    let mut stream = engine.stream(Mode::File, 16_000).unwrap();
    stream.set_phrases(&["Finished Breakfast:3", "QUICKLY", "the"]).unwrap();
    stream.push(&clip(BREAKFAST)).unwrap();
    let segment = stream.finish().unwrap().segments.remove(0);
    assert_eq!(
        segment.text,
        "The children Finished Breakfast QUICKLY, although the kitchen was almost dark."
    );
    let alternatives = &segment.alternatives;
    assert!(
        alternatives.len() == 3
            && alternatives.is_sorted_by(|a, b| a.score >= b.score && a.text != b.text)
    );
}

#[test]
fn a_language_keeps_the_text_in_its_script() {
    let Some(engine) = engine(|config| config.language = Some("uk-UA".into())) else { return };
    let text = transcribe(&engine, Mode::File, &clip(HARBOUR)).text();
    assert!(!text.contains(|letter: char| letter.is_ascii_alphabetic()), "{text}");
    let mut config = Config::default();
    config.language = Some("ja".into());
    assert!(engine.load_resources(&config).unwrap_err().to_string().contains("one of bg, cs"));
}

#[test]
fn sampling_follows_its_seed() {
    let sampled = |temperature, seed| {
        let engine =
            engine(|config| (config.search.temperature, config.search.seed) = (temperature, seed))?;
        Some([(); 2].map(|()| transcribe(&engine, Mode::File, &clip(KETTLE)).text()))
    };
    let Some([hot, again]) = sampled(5.0, 1) else { return };
    assert!(hot == again && hot != sampled(5.0, 2).unwrap()[0]);
    assert_eq!(sampled(0.1, 1).unwrap()[0], WRITTEN[0]);
}

#[test]
fn noise_gives_no_words() {
    let Some(engine) = engine(|_| ()) else { return };
    let mut random = fastrand::Rng::with_seed(0);
    let burst = |at: usize| (random.f32() - 0.5) * if at / RATE % 3 == 1 { 0.2 } else { 0.002 };
    assert_eq!(
        transcribe(&engine, Mode::File, &Vec::from_iter((0..12 * RATE).map(burst))).text(),
        ""
    );
}

#[test]
fn restoring_a_beam_at_every_step_changes_nothing() {
    let mut config = tiny_config();
    (config.model, config.nbest) = (TINY_TRANSDUCER.clone(), 3);
    let (engine, samples) = (Engine::new(&config).unwrap(), clip(HARBOUR).repeat(3));
    let expected = relay(&[&engine], Mode::Live, 16_000, &samples, 9000);
    assert!(!expected.is_empty());
    assert_eq!(relay(&[&engine, &engine], Mode::Live, 16_000, &samples, 9000), expected);
}

#[test]
fn on_a_gpu_a_beam_is_the_same_in_the_memory_that_others_have_left() {
    let mut config = tiny_config();
    (config.model, config.nbest) = (TINY_TRANSDUCER.clone(), 3);
    assert_that_streams_leave_no_trace_on_a_gpu(config);
}

#[test]
fn a_stream_moves_between_a_gpu_and_the_cpu_with_its_beam() {
    if sayso::ops::Ops::new(Device::Cuda(0))
        .inspect_err(|why| crate::skip::skip("GPU", why))
        .is_err()
    {
        return;
    }
    let on = |device| engine(|config| (config.device, config.nbest) = (device, 2));
    let Some((gpu, cpu)) = on(Device::Cuda(0)).zip(on(Device::Cpu)) else { return };
    let finals = relay(&[&gpu, &cpu, &gpu], Mode::Live, 16_000, &clip(BREAKFAST), 9000);
    assert_eq!(finals[0].text, WRITTEN[1]);
}

#[test]
fn an_option_that_a_model_cannot_serve_is_a_clear_error() {
    let scratch = Scratch::new();
    let text = scratch.write("a.txt", "a b");
    for (arguments, cause) in [
        (["transcribe", KETTLE, "--grammar", &text], "grammar needs a CTC model"),
        (["transcribe", KETTLE, "--lattices", &scratch.path("a.lat")], "lattice needs a CTC model"),
        (["transcribe", KETTLE, "--beam-size", "17"], "from 1 to 16"),
        // Its vocabulary is English, whatever its network is.
        (["transcribe", KETTLE, "--language", "de"], "no choice of languages"),
        (["align", KETTLE, &text, "--threads=1"], "alignments need a CTC model"),
    ] {
        run(sayso().args(["--model", &TINY_TRANSDUCER, "--device", "cpu"]).args(arguments))
            .failure(2, &[cause]);
    }
    let config = scratch.write("a.yaml", "search: {temperature: 1}");
    for option in [["--language", "de"], ["--config", &config]] {
        run(tiny(&["transcribe", KETTLE]).args(option)).failure(2, &["--model parakeet-tdt"]);
    }
}

#[test]
fn a_beam_with_phrases_that_are_not_spoken_gives_the_greedy_text() {
    let phrases = ["Kubernetes", "please hold the line", "morning star", "guesthouse", "severance"];
    let with = |max_active| engine(|config| config.search.max_active = max_active);
    let Some((greedy, wide)) = with(Some(1)).zip(with(None)) else { return };
    for samples in [clip(KETTLE), clip("tests/fixtures/seven.flac")] {
        let mut stream = wide.stream(Mode::File, 16_000).unwrap();
        stream.set_phrases(&phrases).unwrap();
        stream.push(&samples).unwrap();
        let expected = transcribe(&greedy, Mode::File, &samples).text();
        assert!(!expected.is_empty());
        assert_eq!(stream.finish().unwrap().text(), expected);
    }
}

#[test]
fn a_word_that_is_said_three_times_is_written_three_times() {
    for beam_size in [1, 4] {
        let Some(engine) = engine(|config| config.search.max_active = Some(beam_size)) else {
            return;
        };
        let samples = clip("tests/fixtures/seven.flac").repeat(3);
        let text = transcribe(&engine, Mode::File, &samples).text().to_lowercase();
        assert_eq!(text.matches("seven").count() + text.matches('7').count(), 3, "{text}");
    }
}
