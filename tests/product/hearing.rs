//! Both real models in the conditions of a real room: noise, music, lone words and unfinished sentences.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use sayso::{Config, Device, Engine, Event, Mode, StreamOptions, Transcript};

use crate::harness::*;

const MODES: [Mode; 2] = [Mode::File, Mode::Live];
const SEVEN: &str = "tests/fixtures/seven.flac";

fn transducer_with(change: impl FnOnce(&mut Config)) -> Option<Engine> {
    let mut config = Config::default();
    config.model = real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3")?;
    change(&mut config);
    Some(Engine::new(&config).unwrap())
}

fn transducer() -> Option<&'static Engine> {
    static ENGINE: LazyLock<Option<Engine>> = LazyLock::new(|| transducer_with(|_| ()));
    ENGINE.as_ref()
}

fn engines() -> impl Iterator<Item = &'static Engine> {
    real_engine().into_iter().chain(transducer())
}

/// Returns the words in lower case without punctuation.
fn plain(transcript: &Transcript) -> String {
    transcript.text().to_lowercase().replace(['.', ',', '?', '!'], "")
}

/// Adds plucked notes, four to a second.
fn over_music(samples: &[f32], level: f32) -> Vec<f32> {
    let note = |at: usize| {
        let (pitch, time) =
            ([262.0, 330.0, 392.0, 523.0, 294.0][at / 4000 % 5], (at % 4000) as f32 / RATE as f32);
        level
            * (-14.0 * time).exp()
            * ((TAU * pitch * time).sin() + 0.5 * (3.0 * TAU * pitch * time).sin())
    };
    samples.iter().enumerate().map(|(at, sample)| sample + note(at)).collect()
}

/// Returns each event with the seconds of audio that the stream had been given.
fn play(engine: &Engine, options: &StreamOptions, samples: &[f32]) -> Vec<(f64, Event)> {
    let (mut stream, mut events) = (engine.stream_with(options, RATE as u32).unwrap(), Vec::new());
    for packet in samples.chunks(320) {
        stream.push(packet).unwrap();
        while let Some(event) = stream.wait_next().unwrap() {
            events.push((stream.duration(), event));
        }
    }
    events
}

#[test]
fn steady_noise_does_not_chop_a_sentence() {
    let (mut random, pause) = (fastrand::Rng::with_seed(0), vec![0.0; RATE]);
    let clean = [&pause[..], &clip(KETTLE), &pause].concat();
    let noisy = Vec::from_iter(clean.iter().map(|sample| sample + 0.2 * (random.f32() - 0.5)));
    for (engine, mode) in engines().flat_map(|engine| MODES.map(|mode| (engine, mode))) {
        let transcript = transcribe(engine, mode, &noisy);
        assert!(
            transcript.segments.len() == 1 && plain(&transcript) == KETTLE_TEXT,
            "{transcript:?}"
        );
    }
}

#[test]
fn over_music_the_final_follows_the_speech_and_the_music_has_no_words() {
    let speech = clip(KETTLE);
    let audio =
        over_music(&[vec![0.0; 3 * RATE], speech.clone(), vec![0.0; 4 * RATE]].concat(), 0.05);
    let end = 3.0 + speech.len() as f64 / RATE as f64;
    for engine in engines() {
        let mut events = play(engine, &StreamOptions::new(Mode::Live), &audio);
        events.retain(|(_, event)| matches!(event, Event::Final(_)));
        let [(now, Event::Final(segment))] = &events[..] else { panic!("{events:?}") };
        assert!(segment.words.len() == 9 && now - end < 1.0, "{events:?}");
        assert_eq!(plain(&transcribe(engine, Mode::File, &audio)), KETTLE_TEXT);
    }
}

#[test]
fn a_grammar_s_commands_are_told_apart_over_music() {
    let (Some(mut config), scratch) = (real_config(), Scratch::new()) else { return };
    config.grammar = Some(scratch.write("commands.txt", format!("seven\n{KETTLE_TEXT}\n")).into());
    let (engine, pause) = (Engine::new(&config).unwrap(), vec![0.0; RATE]);
    let audio =
        over_music(&[clip(KETTLE), pause.clone(), clip(SEVEN), pause, clip(KETTLE)].concat(), 0.03);
    for mode in MODES {
        let segments = transcribe(&engine, mode, &audio).segments;
        assert!(
            segments.iter().map(|it| &it.text).eq([KETTLE_TEXT, "seven", KETTLE_TEXT]),
            "{segments:?}"
        );
    }
}

#[test]
fn speech_that_a_grammar_rejects_keeps_its_start_after_a_command() {
    let (Some(mut config), scratch) = (real_config(), Scratch::new()) else { return };
    config.grammar = Some(scratch.write("commands.txt", "seven\nnine\n").into());
    let engine = Engine::new(&config).unwrap();
    for pause in [8, 10, 12].map(|tenths| tenths * RATE / 10) {
        let before = [clip(SEVEN), vec![0.0; pause]].concat();
        let audio = over_music(&[&before[..], &clip(KETTLE), &[0.0; 2 * RATE]].concat(), 0.01);
        let segments = transcribe(&engine, Mode::Live, &audio).segments;
        let [command, rejected] = &segments[..] else { panic!("{segments:?}") };
        assert!(command.text == "seven" && rejected.no_match, "{segments:?}");
        assert!(rejected.start < before.len() as f64 / RATE as f64 + 0.2, "{segments:?}");
    }
}

#[test]
fn a_word_after_a_sentence_and_lone_words_are_heard() {
    let seven_after = |pause: usize| [vec![0.0; pause], clip(SEVEN)].concat();
    let audio =
        [clip(KETTLE), seven_after(RATE / 5), seven_after(2 * RATE), seven_after(RATE)].concat();
    for (engine, mode) in engines().flat_map(|engine| MODES.map(|mode| (engine, mode))) {
        assert_eq!(
            plain(&transcribe(engine, mode, &audio)),
            format!("{KETTLE_TEXT} seven seven seven"),
            "{mode:?}"
        );
    }
}

#[test]
fn a_transducer_that_starts_in_mid_sentence_loses_no_run_of_words_and_never_goes_blank() {
    let Some(engine) = transducer() else { return };
    let speech = clip(HARBOUR);
    let whole = transcribe(engine, Mode::File, &speech);
    for start in (1..9).map(|halves| halves * RATE / 2) {
        let events = play(
            engine,
            &StreamOptions::new(Mode::Live),
            &[&speech[start..], &[0.0; RATE]].concat(),
        );
        let mut words = 0;
        for (_, event) in &events {
            match event {
                Event::Final(segment) => words += segment.words.len(),
                Event::Partial(partial) => {
                    assert!(!partial.text.is_empty() || partial.end < 1.5, "{events:?}")
                }
                _ => {}
            }
        }
        let spoken = whole.words().filter(|word| word.start * RATE as f64 > start as f64).count();
        assert!(words + 2 >= spoken, "from {start}: {events:?}");
    }
}

#[test]
fn a_pause_after_a_word_such_as_before_keeps_the_turn_open() {
    let Some(words) = real_engine().map(|engine| engine.transcribe_file(KETTLE).unwrap()) else {
        return;
    };
    let guests = words.words().find(|word| word.word == "guests").unwrap();
    let (speech, cut) = (clip(KETTLE), (guests.start * RATE as f64) as usize);
    let audio = [&speech[..cut], &[0.0; RATE], &speech[cut..], &[0.0; 3 * RATE]].concat();
    let mut options = StreamOptions::new(Mode::Live);
    options.turns = Some(true);
    let audio = over_music(&audio, 0.01);
    for engine in engines() {
        let mut events = play(engine, &options, &audio);
        events.retain(|(_, event)| !matches!(event, Event::Partial(_)));
        let [
            (_, Event::TurnStart { .. }),
            (_, Event::Final(_)),
            (_, Event::Final(second)),
            (_, Event::TurnEnd { .. }),
        ] = &events[..]
        else {
            panic!("{events:?}")
        };
        assert!(second.text.to_lowercase().starts_with("guests"), "{events:?}");
    }
}

#[test]
fn a_transducer_that_falls_silent_after_each_half_of_a_sentence_repeats_and_adds_nothing() {
    let Some(engine) = transducer() else { return };
    let transcript = transcribe(engine, Mode::Live, &clip("tests/fixtures/kettle_paused.flac"));
    assert_eq!(plain(&transcript), KETTLE_TEXT);
}

#[test]
fn a_transducer_s_sentence_goes_on_after_a_pause_at_any_word() {
    let Some(engine) = transducer() else { return };
    let (speech, pause) = (clip(KETTLE), [0.0; RATE]);
    for word in transcribe(engine, Mode::File, &speech).words().skip(2).step_by(2) {
        let start = (word.start * RATE as f64) as usize;
        let power = |at: &usize| speech[at - 80..at + 80].iter().map(|it| it * it).sum::<f32>();
        let quietest = (start - RATE / 10..start).min_by(|a, b| power(a).total_cmp(&power(b)));
        let (before, after) = speech.split_at(quietest.unwrap());
        let audio = over_music(&[before, &pause, after, &pause].concat(), 0.01);
        let text = plain(&transcribe(engine, Mode::Live, &audio));
        // A word's time is rough, so the pause may fall within one, which is then heard on both sides.
        let mut words = Vec::from_iter(text.split(' '));
        words.dedup();
        assert!(
            words.join(" ") == KETTLE_TEXT && text.split(' ').count() <= 10,
            "{word:?}: {text}"
        );
    }
}

#[test]
fn a_transducer_keeps_a_doubtful_last_word_after_a_pause_and_after_a_restore() {
    // The word's confidence is near a limit, so this needs the CPU's exact results.
    let Some(engine) = transducer_with(|config| config.device = Device::Cpu) else { return };
    let (speech, pause) = (clip(KETTLE), [0.0; RATE]);
    // The first pass keeps the word of the first cut. That of the second is heard only with the pause left out.
    for cut in [35_614, 35_200] {
        let (before, arrive) = speech.split_at(cut);
        let audio = over_music(&[before, &pause, arrive, &pause].concat(), 0.012);
        assert_eq!(plain(&transcribe(&engine, Mode::Live, &audio)), KETTLE_TEXT);

        let (first, rest) = audio.split_at(before.len() + RATE);
        let mut stream = engine.stream(Mode::Live, RATE as u32).unwrap();
        stream.push(first).unwrap();
        while stream.wait_next().unwrap().is_some() {}
        let mut restored = engine.restore(&stream.snapshot().unwrap()).unwrap();
        restored.push(rest).unwrap();
        assert_eq!(plain(&restored.finish().unwrap()), "arrive");
    }
}

#[test]
fn segments_below_a_confidence_are_left_out() {
    let Some(engine) = real_engine() else { return };
    let audio = [clip(KETTLE), vec![0.0; RATE], clip(HARBOUR)].concat();
    let all = transcribe(engine, Mode::File, &audio).segments;
    let [low, high] = [f32::min, f32::max].map(|pick| pick(all[0].confidence, all[1].confidence));
    let mut options = StreamOptions::new(Mode::File);
    options.min_confidence = Some(low.midpoint(high));
    let mut stream = engine.stream_with(&options, RATE as u32).unwrap();
    stream.push(&audio).unwrap();
    assert!(stream.finish().unwrap().segments.iter().map(|it| it.confidence).eq([high]));
}

#[test]
fn a_short_phrase_with_a_large_weight_adds_no_words() {
    let Some(engine) = transducer() else { return };
    let mut stream = engine.stream(Mode::File, RATE as u32).unwrap();
    stream.set_phrases(&["no:2", "one:2"]).unwrap();
    stream.push(&over_music(&[clip(SEVEN), vec![0.0; 2 * RATE]].concat(), 0.01)).unwrap();
    assert_eq!(stream.finish().unwrap().words().count(), 1);
}

#[test]
fn a_transducer_s_segments_have_their_language() {
    let Some(engine) = transducer() else { return };
    let audio = [clip(KETTLE), vec![0.0; RATE], clip(SEVEN)].concat();
    let segments = transcribe(engine, Mode::File, &audio).segments;
    assert!(segments.iter().map(|it| it.language.as_deref()).eq([Some("en"); 2]), "{segments:?}");
    let dutch = transducer_with(|config| config.language = Some("nl-BE".into())).unwrap();
    assert_eq!(
        transcribe(&dutch, Mode::File, &clip(KETTLE)).segments[0].language.as_deref(),
        Some("nl")
    );
}
