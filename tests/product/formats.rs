//! What an earlier version has stored must open whole. A fixture is never made again: a new version
//! of a format gets a new one.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use sayso::{Config, Engine, Mode, Segment, Stream};

use crate::harness::*;
use crate::seeded::{Shape, TINY, write_checkpoint};

const CTC: Shape = Shape { layers: 1, mel_bins: 16, ..TINY };
const TRANSDUCER: Shape = Shape { is_transducer: true, ..CTC };

fn convert(shape: Shape, precision: &str, folder: &str) {
    let checkpoint = Scratch::new();
    write_checkpoint(checkpoint.path("").as_ref(), shape);
    run(sayso().args(["model", "convert", &checkpoint.path(""), folder, "--precision", precision]))
        .success();
}

fn config(name: &str) -> Config {
    Config::from_file(format!("{FORMATS}/{name}.yaml")).unwrap()
}

fn text_with(config: &Config) -> String {
    let text = Engine::new(config).unwrap().transcribe_file(KETTLE).unwrap().text();
    assert!(!text.is_empty());
    text
}

#[test]
fn a_compiled_language_model_of_version_1_is_as_its_arpa_file() {
    let (arpa, mut config) = (format!("{FORMATS}/words.arpa"), config("ctc"));
    let compile =
        |path: &str| drop(run(sayso().args(["lm", "compile", &arpa, "-o", path])).success());
    config.search.lm_weight = 2.0;
    let texts = [Some(fixture("words-1.lm", compile)), Some(arpa), None].map(|lm| {
        config.lm = lm.map(Into::into);
        text_with(&config)
    });
    assert!(texts[0] == texts[1] && texts[0] != texts[2], "{texts:?}");
}

#[test]
fn converted_models_of_version_1_are_as_their_checkpoints() {
    for (name, shape, precision) in [("ctc", CTC, "int8"), ("transducer", TRANSDUCER, "bf16")] {
        fixture(&format!("{name}-1"), |folder| convert(shape, precision, folder));
        let (stored, mut fresh, folder) = (config(name), config(name), Scratch::new());
        convert(shape, precision, &folder.path(""));
        fresh.model = folder.path("");
        assert_eq!(text_with(&stored), text_with(&fresh));
    }
}

#[test]
fn snapshots_of_each_version_go_on_as_their_streams_do() {
    let speech = two_sentences();
    // The last column has the segments that the release of version 1 gives for the unbroken stream. Its
    // windows commit other frames than today's, so a segment is that of the one or of the other.
    for (name, model, rate, cut, released) in [
        (
            "speaking",
            "ctc",
            22_050,
            6 * RATE,
            "lele lel ele pel|pe plelel pm pe pme le le lkele lkem lm le ce l c le ce",
        ),
        (
            "idle",
            "ctc",
            16_000,
            clip(KETTLE).len() + RATE - 1,
            "e p ce lmelel ce cpe le pege|e pmk ce lm c le ce l ce k pelehme c l pe cm pl c lmeme lle c le pm kk le peme",
        ),
        (
            "transducer",
            "transducer",
            16_000,
            RATE,
            "m m m m mo m m m m m mc m m a m m c m mc m m|m m m m a m m m mc m m a mco m m m m a m m m m m m m m m c m m m m mc m m m m m m m m mc",
        ),
    ] {
        let engine = Engine::new(&config(model)).unwrap();
        let mut unbroken = engine.stream(Mode::Live, rate).unwrap();
        unbroken
            .set_phrases(&["Cab:3", "Fed Elf"])
            .and_then(|()| unbroken.push(&speech[..cut]))
            .unwrap();
        let save = |path: &str| fs::write(path, unbroken.snapshot().unwrap()).unwrap();
        let latest = fixture(&format!("{name}-2.snapshot"), save);
        let finish = |mut stream: Stream| {
            let transcript = stream.push(&speech[cut..]).and_then(|()| stream.finish()).unwrap();
            assert_eq!(transcript.segments.len(), 2);
            transcript
        };
        let resume = |path: &str| finish(engine.restore(&fs::read(path).unwrap()).unwrap());
        let unbroken = finish(unbroken);
        assert_eq!(resume(&latest), unbroken, "{name}");
        let segments = resume(&format!("{FORMATS}/{name}-1.snapshot")).segments;
        for ((found, today), released) in
            segments.iter().zip(&unbroken.segments).zip(released.split('|'))
        {
            assert!(
                [released, &today.text].contains(&&found.text[..]),
                "{name}: {}\n{}",
                found.text,
                today.text
            );
            let times =
                |it: &Segment| Vec::from_iter(it.words.iter().map(|word| (word.start, word.end)));
            assert!(found.text != today.text || times(found) == times(today), "{name}: {found:?}");
        }
    }
}

#[test]
fn the_records_of_version_1_spare_a_job_its_work() {
    let archive = Scratch::new();
    let audio = archive.write("kettle.flac", fs::read(KETTLE).unwrap());
    File::open(audio).unwrap().set_modified(UNIX_EPOCH + Duration::new(1 << 30, 0)).unwrap();
    let batch = |out: &str| {
        let job =
            archive.write("job.yaml", format!("{{inputs: kettle.flac, output: {{dir: '{out}'}}}}"));
        let config = format!("{FORMATS}/ctc.yaml");
        run(sayso().args(["batch", &job, "--config", &config, "--format", "json"])).success().json()
    };
    let stored = fixture("job-1", |out| drop(batch(&format!("{}/{out}", absolute(".")))));
    run(tool("cp").unwrap().args(["-r", &stored, &archive.path("out")])).success();
    fs::remove_file(archive.path("out/results.jsonl")).unwrap();

    let summary = batch("out").remove(0);
    assert!(summary["skipped"] == 1 && summary["transcribed"] == 0, "{summary}");
    let [old, new] =
        [stored, archive.path("out")].map(|out| fs::read(out + "/results.jsonl").unwrap());
    let [old, new] =
        [old, new].map(|line| serde_json::from_slice::<serde_json::Value>(&line).unwrap());
    assert!(old.as_object().unwrap().iter().all(|(key, value)| new[key] == *value), "{new}");
}
