//! Measures of the audio around the model's words. They only decide whether a gap is worth encoding
//! again, and where a word's sound begins or ends. All samples here are pre-emphasised.

use crate::support::units::SAMPLES_PER_FRAME;

/// No word is shorter than this, with the gaps around it.
const MIN_FRAMES: usize = 5;
/// This is 1.5 s. So long a gap may hold a speaker who is far quieter than the one beside it.
const LONG_GAP_FRAMES: usize = 19;
/// The frames of speech that its level is taken from.
pub(crate) const LEVEL_FRAMES: usize = 12;
/// A word's sound has ended within so many frames of its last piece.
pub(crate) const WORD_TAIL_FRAMES: usize = 6;
/// A frame is loud if it has this share of the power of speech at its peak, which is 10 dB less.
const LOUD_SHARE: f32 = 0.1;

/// Returns the power of the loudest frame.
pub(crate) fn peak_power(samples: &[f32]) -> f32 {
    frame_powers(samples).fold(0.0, f32::max)
}

/// Whether the samples rise and fall by 6 dB, and come within 15 dB of speech that has this
/// `speech_power` at its peak. A breath and a steady background do not.
pub(crate) fn could_be_speech(samples: &[f32], speech_power: impl FnOnce() -> f32) -> bool {
    match samples.len() / SAMPLES_PER_FRAME {
        ..MIN_FRAMES => false,
        LONG_GAP_FRAMES.. => rises(samples, 4.0, 0.0),
        _ => rises(samples, 4.0, 0.03 * speech_power()),
    }
}

/// The same with 13 dB and 7 dB, which most music and noise do not reach either.
pub(crate) fn is_like_speech(samples: &[f32], speech_power: f32) -> bool {
    rises(samples, 20.0, 0.2 * speech_power)
}

/// Returns the number of samples before the first frame that is within 3 dB of the quietest, or 25 dB
/// below the loudest. After a word's last piece, that is where its sound has died away.
pub(crate) fn quiet_offset(samples: &[f32]) -> u64 {
    let (least, most) = power_range(samples);
    let is_quiet = |power: f32| power <= (2.0 * least).max(0.003 * most);
    (frame_powers(samples).position(is_quiet).unwrap_or(0) * SAMPLES_PER_FRAME) as u64
}

/// Returns the number of samples before the first frame that is loud beside `speech_power`, if one is.
pub(crate) fn loud_offset(samples: &[f32], speech_power: f32) -> Option<u64> {
    let frames = frame_powers(samples).position(|power| power >= LOUD_SHARE * speech_power)?;
    Some((frames * SAMPLES_PER_FRAME) as u64)
}

/// Returns the number of samples up to the end of the last such frame.
pub(crate) fn loud_length(samples: &[f32], speech_power: f32) -> u64 {
    let loud =
        frame_powers(samples).zip(1..).filter(|(power, _)| *power >= LOUD_SHARE * speech_power);
    loud.last().map_or(0, |(_, frames)| frames * SAMPLES_PER_FRAME as u64)
}

/// Whether the loudest frame has more than `power`, and more than the quietest by this `factor`.
fn rises(samples: &[f32], factor: f32, power: f32) -> bool {
    let (least, most) = power_range(samples);
    most > (factor * least).max(power)
}

fn power_range(samples: &[f32]) -> (f32, f32) {
    frame_powers(samples)
        .fold((f32::INFINITY, 0.0), |(least, most), it| (least.min(it), it.max(most)))
}

/// The pre-emphasis is undone above 250 Hz, since it makes a breath as loud as a vowel.
fn frame_powers(samples: &[f32]) -> impl Iterator<Item = f32> {
    samples.chunks_exact(SAMPLES_PER_FRAME).map(|frame| {
        let restore = |last: &mut f32, sample: &f32| {
            *last = sample + 0.9 * *last;
            Some(*last * *last)
        };
        frame.iter().scan(0.0, restore).sum()
    })
}
