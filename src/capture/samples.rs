//! Which samples the engine accepts, and how many it takes at once.

/// After this many seconds a recording counts as long, and gets more threads than one.
pub(crate) const LONG_RECORDING_SECONDS: u64 = 60;
/// A long recording passes from stage to stage in blocks of up to this many samples.
pub(crate) const LONG_BLOCK_SAMPLES: usize = 1 << 19;

/// Floating-point audio is sometimes scaled like 16-bit integers, which is harmless. Far beyond
/// that, its power would overflow.
const LOUDEST_SAMPLE: f32 = 1e5;

/// Samples that are neither NaN nor far beyond full scale. Others would make a resampler panic, or
/// make every later feature of the channel NaN.
#[derive(Clone, Copy)]
pub(crate) struct CheckedSamples<'a>(&'a [f32]);

impl<'a> CheckedSamples<'a> {
    pub const MOST_ZEROS: usize = 4096;

    pub fn new(samples: &'a [f32]) -> Result<Self, &'static str> {
        if samples.iter().fold(true, |all, sample| all & (sample.abs() <= LOUDEST_SAMPLE)) {
            return Ok(Self(samples));
        }
        Err("it holds samples that are NaN, infinite or far beyond full scale; \
             export it as 16-bit audio")
    }

    /// Returns `count` zeros, but no more than [`Self::MOST_ZEROS`].
    pub fn zeros(count: usize) -> Self {
        Self(&[0.0; Self::MOST_ZEROS]).take(count)
    }

    pub fn as_slice(self) -> &'a [f32] {
        self.0
    }

    /// Splits off the first `count` samples, or all if there are fewer.
    pub fn take(&mut self, count: usize) -> Self {
        let first;
        (first, self.0) = self.0.split_at(count.min(self.0.len()));
        Self(first)
    }
}
