//! One order for the labels of a row. The CUDA twin is `kernels/rank.cuh`.

/// Returns the best `k` of `scores` with their indices, best first. Ties go to the lower index, and
/// NaN ranks above every number.
pub(super) fn best(scores: impl Iterator<Item = f32>, k: usize) -> Vec<(f32, u32)> {
    // Adding zero turns -0 into 0.
    let plain = |score: f32| if score.is_nan() { f32::NAN.abs() } else { score + 0.0 };
    let mut ranked: Vec<(f32, u32)> = scores.map(plain).zip(0..).collect();
    let order = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if k < ranked.len() {
        ranked.select_nth_unstable_by(k, order);
        ranked.truncate(k);
    }
    ranked.sort_unstable_by(order);
    ranked
}
