//! Streams tell speakers apart. To the stand-in, "a" to "h" are one person's words, and "i" to "p" another's.

use super::stand_in::{listening_engine, speaker_engine, with_words};
use crate::support::units::{SAMPLE_RATE, sample_at};
use crate::{Diarisation, Engine, Event, Mode, StreamOptions};

const LABELS: Diarisation = Diarisation {
    speakers: true,
    num_speakers: None,
    min_speakers: None,
    max_speakers: None,
    main_speaker: false,
};

/// Each letter is a word of 0.32 s, and a space is a pause as long.
fn spoken(letters: &str) -> Vec<f32> {
    let words = letters.chars().zip(0..).map(|(letter, at)| (letter, 1.0 + 0.32 * f64::from(at)));
    let words = Vec::from_iter(words.filter(|word| word.0 != ' '));
    let mut samples = with_words(3.0 + 0.32 * letters.len() as f64, &words);
    for (_, start) in words {
        // A tone follows each click, since frames that are far quieter than it would count as silence.
        let tone = samples[sample_at(start) as usize + 2..][..4 * 1280 - 4].iter_mut().zip(0_u16..);
        tone.for_each(|(sample, at)| *sample = 0.5 * (0.4 * f32::from(at)).sin());
    }
    samples
}

fn options(mode: Mode, diarisation: Diarisation) -> StreamOptions {
    StreamOptions { diarisation: Some(diarisation), turns: Some(true), ..StreamOptions::new(mode) }
}

/// Writes turns in brackets and finals with their speakers, and returns when each final came. The stream
/// goes through a snapshot after every so many packets of 0.1 s.
fn play(
    engine: &Engine,
    options: &StreamOptions,
    samples: &[f32],
    between_snapshots: usize,
) -> (String, Vec<f64>) {
    let mut stream = engine.stream_with(options, SAMPLE_RATE).unwrap();
    let (mut outline, mut times) = (String::new(), Vec::new());
    for (packet, count) in samples.chunks(sample_at(0.1) as usize).map(Some).chain([None]).zip(1..)
    {
        match packet {
            Some(samples) => stream.push(samples).unwrap(),
            None => stream.end().unwrap(),
        }
        if count % between_snapshots == 0 {
            stream = engine.restore(&stream.snapshot().unwrap()).unwrap();
        }
        while let Some(event) = stream.wait_next().unwrap() {
            match event {
                Event::TurnStart { .. } => outline.push('('),
                Event::TurnEnd { start, end, .. } => {
                    assert!(start < end);
                    outline.push(')');
                }
                Event::Final(segment) => {
                    assert!(segment.words.iter().all(|word| word.speaker == segment.speaker));
                    outline += &format!(
                        "{}:{}.",
                        segment.speaker.unwrap_or_default(),
                        segment.text.replace(' ', "")
                    );
                    times.push(stream.duration());
                }
                _ => {}
            }
        }
    }
    (outline, times)
}

#[test]
fn a_change_of_speaker_ends_a_segment_and_a_turn_with_or_without_snapshots() {
    let (engine, samples) =
        (speaker_engine("ctc"), spoken("bcdefgjklmnopjklmnopjklmnopbcdefg   jkl"));
    for between_snapshots in [usize::MAX, 7] {
        let (file, _) = play(&engine, &options(Mode::File, LABELS), &samples, between_snapshots);
        assert_eq!(file, "S1:bcdefg.S2:jklmnopjklmnopjklmnop.S1:bcdefg.S2:jkl.");
        let (live, times) =
            play(&engine, &options(Mode::Live, LABELS), &samples, between_snapshots);
        assert_eq!(live, "(S1:bcdefg.)(S2:jklmnopjklmnopjklmnop.)(S1:bcdefg.)(S2:jkl.)");
        // The first final has not waited for a pause, which comes after 11 s.
        assert!(times[0] < 8.0, "{times:?}");
    }
    let one = Diarisation { num_speakers: Some(1), ..Diarisation::default() };
    assert!(!play(&engine, &options(Mode::Live, one), &samples, usize::MAX).0.contains("S2"));
}

#[test]
fn another_talker_adds_no_words_and_holds_no_turn_open() {
    let samples = spoken("bcdefgbcdjklmnopjklmnopjklmnopjklmnopbcdefgjklmnopjklmnop");
    let main = Diarisation { main_speaker: true, ..Diarisation::default() };
    for (model, between_snapshots) in [("ctc", usize::MAX), ("ctc", 7), ("transducer", usize::MAX)]
    {
        let engine = speaker_engine(model);
        let (live, times) = play(&engine, &options(Mode::Live, main), &samples, between_snapshots);
        assert_eq!(live, "(:bcdefgbcd.)(:bcdefg.)", "{model}");
        // The ninth word ends at 3.64 s. An equally loud talker may add 0.48 s to that. Then come the
        // endpoint, 0.4 s for unfinished words, and up to a step and a packet.
        assert!(times[0] < 3.64 + 0.48 + 0.5 + 0.4 + 0.56 + 0.2, "{model}: {times:?}");
        assert_eq!(
            play(&engine, &options(Mode::File, main), &samples, between_snapshots).0,
            ":bcdefgbcd.:bcdefg."
        );
    }
}

#[test]
fn a_model_without_a_table_names_the_script() {
    let opened = listening_engine("ctc", |_, _| false)
        .stream_with(&options(Mode::Live, LABELS), SAMPLE_RATE);
    assert!(opened.unwrap_err().to_string().contains("scripts/fit_voices.py"));
}
