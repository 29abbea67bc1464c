//! Row-wise arithmetic, written so that the compiler turns it into vector instructions.

use crate::model::NORM_EPSILON;

/// Reductions keep this many partial results, whatever the width of the machine's vectors.
const LANES: usize = 16;

/// Applies `map` to each value, and folds the results with `combine`. `start` must be the identity
/// of `combine`.
#[inline(always)]
fn reduce(
    values: &[f32],
    start: f32,
    map: impl Fn(f32) -> f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    // Four vectors are summed at a time, so that no instruction waits for the one before.
    let (blocks, rest) = values.as_chunks::<{ 4 * LANES }>();
    let mut wide = [start; 4 * LANES];
    for block in blocks {
        for lane in 0..4 * LANES {
            wide[lane] = combine(wide[lane], map(block[lane]));
        }
    }
    // Without `black_box`, the compiler splits the vectors into scalars to suit the last loop.
    let (wide, (chunks, rest)) = (std::hint::black_box(wide), rest.as_chunks::<LANES>());
    let mut lanes = [start; LANES];
    for chunk in wide.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], chunk[lane]);
        }
    }
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], map(chunk[lane]));
        }
    }
    let mut result = start;
    for lane in std::hint::black_box(lanes) {
        result = combine(result, lane);
    }
    for &value in rest {
        result = combine(result, map(value));
    }
    result
}

#[inline(always)]
pub(super) fn map(values: &mut [f32], function: impl Fn(f32) -> f32) {
    for value in values {
        *value = function(*value);
    }
}

#[inline(always)]
pub(super) fn sum(values: &[f32], map: impl Fn(f32) -> f32) -> f32 {
    reduce(values, 0.0, map, |a, b| a + b)
}

/// Unlike `f32::max`, this is one instruction, because it does not look for NaN.
#[inline(always)]
pub(super) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub(super) fn largest(values: &[f32], map: impl Fn(f32) -> f32) -> f32 {
    reduce(values, f32::NEG_INFINITY, map, larger)
}

/// Adding this to a number below 2^22 leaves the nearest integer in the low bits of the sum.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// Approximates `e^x` with a relative error below 1e-6. The argument is clamped, so that products
/// of the result never become subnormal numbers, which are slow.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    let x = -larger(-larger(x, -50.0), -50.0);
    let rounded = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let r = (rounded - ROUNDER).mul_add(-std::f32::consts::LN_2, x);
    let mut series = 1.0 / 720.0_f32;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(r, coefficient);
    }
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

#[inline(always)]
pub(super) fn gated(value: f32, gate: f32) -> f32 {
    value / (1.0 + exp(-gate))
}

#[inline(always)]
pub(super) fn silu(x: f32) -> f32 {
    gated(x, x)
}

#[inline(always)]
pub(super) fn layer_norm(row: &[f32], gain: &[f32], bias: &[f32], out: &mut [f32]) {
    let len = row.len() as f32;
    let mean = sum(row, |x| x) / len;
    let scale = (sum(row, |x| (x - mean) * (x - mean)) / len + NORM_EPSILON).sqrt().recip();
    for (((out, x), gain), bias) in out.iter_mut().zip(row).zip(gain).zip(bias) {
        *out = ((x - mean) * scale).mul_add(*gain, *bias);
    }
}

/// `sum += a * b`, element by element.
#[inline(always)]
pub(super) fn accumulate(sum: &mut [f32], a: &[f32], b: &[f32]) {
    for ((sum, a), b) in sum.iter_mut().zip(a).zip(b) {
        *sum = a.mul_add(*b, *sum);
    }
}
