//! Which samples the engine accepts.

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
