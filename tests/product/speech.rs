//! The real model on speech: nothing is lost, and nothing is invented.

use std::f32::consts::TAU;

use sayso::Mode;

use crate::harness::*;

const MODES: [Mode; 2] = [Mode::File, Mode::Live];

fn hiss(len: usize, level: f32) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..len).map(|_| level * (rng.f32() + rng.f32() - 1.0)).collect()
}

fn mixed(speech: &[f32], noise: &[f32]) -> Vec<f32> {
    speech.iter().zip(noise).map(|(speech, noise)| speech + noise).collect()
}

#[test]
fn the_sample_is_transcribed() {
    let Some(engine) = real_engine() else { return };
    assert_eq!(engine.transcribe_file(HARBOUR).unwrap().text(), HARBOUR_TEXT);
    assert_eq!(transcribe(engine, Mode::Live, &clip(HARBOUR)).text(), HARBOUR_TEXT);
}

#[test]
fn zeros_around_a_clip_only_move_its_times_and_noise_keeps_its_words() {
    let Some(engine) = real_engine() else { return };
    let speech = clip(KETTLE);
    let plain = transcribe(engine, Mode::File, &speech);
    for (step, mode) in (0..12).zip(MODES.into_iter().cycle()) {
        let (before, after) = (step * 7271, 5 * RATE - step * 7271);
        let padded = [vec![0.0; before], speech.clone(), vec![0.0; after]].concat();
        let found = transcribe(engine, Mode::File, &padded);
        assert_eq!(found.text(), KETTLE_TEXT);
        let lead_in = before as f64 / RATE as f64;
        assert!(
            found
                .words()
                .zip(plain.words())
                .all(|(a, b)| (a.start - lead_in - b.start).abs() < 0.002)
        );
        assert_eq!(
            transcribe(engine, mode, &mixed(&padded, &hiss(padded.len(), 0.004))).text(),
            KETTLE_TEXT
        );
    }
}

#[test]
fn quiet_speech_and_speech_in_one_channel_are_transcribed() {
    let Some(engine) = real_engine() else { return };
    let (scratch, speech) = (Scratch::new(), clip(KETTLE));
    let quiet: Vec<f32> = speech.iter().map(|sample| (sample * 460.0).round() / 32_768.0).collect();
    MODES
        .into_iter()
        .for_each(|mode| assert_eq!(transcribe(engine, mode, &quiet).text(), KETTLE_TEXT));
    let after_loud = transcribe(
        engine,
        Mode::File,
        &[&speech, &vec![0.0; RATE], &quiet].map(Vec::clone).concat(),
    );
    assert_eq!(after_loud.text(), [KETTLE_TEXT; 2].join(" "));
    for gains in [[0.0, 1.0], [1.0, -1.0]] {
        let stereo: Vec<f32> =
            speech.iter().flat_map(|sample| gains.map(|gain| gain * sample)).collect();
        assert_eq!(
            engine.transcribe_file(scratch.write("a.wav", wav(&stereo, 2, 16_000))).unwrap().text(),
            KETTLE_TEXT
        );
    }
}

#[test]
fn the_last_word_is_there_at_each_offset_within_a_chunk() {
    let Some(engine) = real_engine() else { return };
    let speech = clip(KETTLE);
    let end = speech.iter().rposition(|sample| sample.abs() > 0.01).unwrap();
    for start in (0..7).map(|frame| frame * 1300) {
        let text = transcribe(engine, Mode::Live, &speech[start..=end]).text();
        assert!(text.ends_with("guests arrive"), "{text}");
    }
}

#[test]
fn one_word_between_long_pauses_appears() {
    let Some(engine) = real_engine() else { return };
    let pause = vec![0.0; 10 * RATE];
    let audio = [&pause[..], &clip("tests/fixtures/seven.flac"), &pause].concat();
    for mode in MODES {
        let transcript = transcribe(engine, mode, &mixed(&audio, &hiss(audio.len(), 0.002)));
        assert!(
            transcript.text() == "seven" && (10.0..10.5).contains(&transcript.segments[0].start),
            "{transcript:?}"
        );
    }
}

#[test]
fn speech_without_a_pause_is_cut_with_nothing_lost_or_doubled() {
    let Some(engine) = real_engine() else { return };
    let audio = [clip(KETTLE), clip(HARBOUR)].concat().repeat(8);
    for mode in MODES {
        let transcript = transcribe(engine, mode, &audio);
        assert_eq!(transcript.text(), [[KETTLE_TEXT, HARBOUR_TEXT]; 8].concat().join(" "));
        assert!(transcript.segments.iter().all(|segment| segment.end - segment.start <= 30.001));
    }
}

#[test]
fn a_minute_of_zeros_hiss_hum_or_offset_has_no_words() {
    let (Some(engine), Some(mut config)) = (real_engine(), real_config()) else { return };
    let scratch = Scratch::new();
    config.lm = Some(trained_lm(&scratch, HARBOUR_TEXT).into());
    config.phrases = Some(scratch.write("phrases.txt", "a:3\nthank you:3\n").into());
    let primed = sayso::Engine::new(&config).unwrap();
    let len = 60 * RATE;
    let hum = (0..len)
        .map(|i| {
            [1.0, 3.0, 5.0]
                .map(|n| 0.1 / n * (TAU * n * (i % 320) as f32 / 320.0).sin())
                .iter()
                .sum()
        })
        .collect();
    for audio in [vec![0.0; len], hiss(len, 0.001), hiss(len, 0.5), hum, vec![0.25; len]] {
        for (engine, mode) in
            [engine, &primed].into_iter().flat_map(|engine| MODES.map(|mode| (engine, mode)))
        {
            assert_eq!(transcribe(engine, mode, &audio).segments, []);
        }
    }
}

#[test]
fn a_few_samples_give_no_words_and_leave_their_neighbours_alone() {
    let (scratch, speech) = (Scratch::new(), clip(KETTLE));
    let Some(mut command) = real(&["transcribe", "--format", "json", KETTLE]) else { return };
    for len in [0, 1, 159, 160, 399, 1279] {
        command.arg(scratch.write(&format!("{len}.wav"), wav(&speech[..len], 1, 16_000)));
    }
    let records = run(command.arg(HARBOUR)).success().json();
    let texts = Vec::from_iter(records.iter().map(|record| record["text"].as_str().unwrap()));
    assert_eq!(texts, [KETTLE_TEXT, "", "", "", "", "", "", HARBOUR_TEXT]);
}

#[test]
fn a_flush_gives_the_last_word_at_each_offset_within_a_chunk() {
    let Some(engine) = real_engine() else { return };
    let speech = clip(KETTLE);
    let end = speech.iter().rposition(|sample| sample.abs() > 0.01).unwrap();
    for start in (0..7).map(|frame| frame * 1300) {
        let mut stream = engine.stream(Mode::Live, 16_000).unwrap();
        stream.push(&speech[start..=end]).and_then(|()| stream.flush()).unwrap();
        let last = std::iter::from_fn(|| stream.wait_next().unwrap()).last();
        assert!(
            matches!(&last, Some(sayso::Event::Final(it)) if it.text.ends_with("guests arrive")),
            "{last:?}"
        );
    }
}
