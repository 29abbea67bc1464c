//! Which samples the engine accepts, and how many it takes at once.

/// After this many seconds a recording counts as long, and gets more threads than one.
pub(crate) const LONG_RECORDING_SECONDS: u64 = 60;
/// A long recording passes from stage to stage in blocks of up to this many samples.
pub(crate) const LONG_BLOCK_SAMPLES: usize = 1 << 19;

/// Floating-point audio is sometimes scaled like 16-bit integers, which is harmless. Far beyond
/// that, its power would overflow.
const LOUDEST_SAMPLE: f32 = 1e5;

/// Refuses samples that would make every later feature of the channel NaN.
pub(crate) fn check(samples: &[f32]) -> Result<(), &'static str> {
    if samples.iter().fold(true, |all, sample| all & (sample.abs() <= LOUDEST_SAMPLE)) {
        return Ok(());
    }
    Err(
        "it holds samples that are NaN, infinite or far beyond full scale; export it as 16-bit audio",
    )
}
