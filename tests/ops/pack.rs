//! Padded and ragged batches against their definition.

use std::fmt::Debug;

use sayso::ops::{Element, Ragged, f16};

use crate::*;

fn assert_round_trips<T: Element + PartialEq + Debug>(value: impl Fn(u8) -> T) {
    let mut random = fastrand::Rng::with_seed(0);
    for ops in devices() {
        for (rows, longest, width) in [
            (0, 0, 1),
            (3, 0, 2),
            (900, 7, 1),
            (9, 700, 3),
            (30, 99, 1),
            (5, 40, 80),
            (40, 9, 4),
            (7, 5, 2),
        ] {
            let lengths =
                Vec::from_iter((0..rows).map(|row| random.usize(..=longest) * (row % 3).min(1)));
            let row =
                |steps: &usize| Vec::from_iter((0..steps * width).map(|_| value(random.u8(..100))));
            let (ragged, fill) = (Ragged::from_iter(lengths.iter().map(row)), value(101));
            for fixed in [None, Some(longest + 2)] {
                let padded =
                    ops.unpack(&ops.upload_ragged(&ragged).unwrap(), width, fixed, fill).unwrap();
                let length = fixed.or(lengths.iter().copied().max()).unwrap_or(0);
                let filled = |row: usize| {
                    ragged[row].iter().copied().chain(std::iter::repeat(fill)).take(length * width)
                };
                let mask = lengths
                    .iter()
                    .flat_map(|&own| (0..length).map(move |step| u8::from(step < own)));
                assert_eq!(padded.length, length);
                assert!(padded.values.to_vec().unwrap().into_iter().eq((0..rows).flat_map(filled)));
                assert!(padded.mask.to_vec().unwrap().into_iter().eq(mask));
                assert_eq!(
                    ops.pack(&padded.values, &lengths, width).unwrap().to_host().unwrap(),
                    ragged
                );
            }
        }
    }
}

#[test]
fn rows_of_any_type_are_padded_and_packed_again() {
    assert_round_trips(|value| value);
    assert_round_trips(|value| f16::from(value) / f16::from(3_u8));
    assert_round_trips(|value| f32::from(value) / 7.0);
    assert_round_trips(|value| -i64::from(value) << 33);
}

#[test]
fn a_row_that_does_not_fit_is_refused() {
    for ops in devices() {
        let ragged = ops.upload_ragged(&Ragged::from_iter([vec![1], vec![2, 3, 4]])).unwrap();
        assert_refused(ops.unpack(&ragged, 1, Some(2), 0), "row 1: it has 3 steps");
        assert_refused(ops.unpack(&ragged, 2, None, 0), "row 0 is not whole steps of 2");
        assert_refused(ops.pack(ragged.values(), &[1, 3], 1), "padded length is 2");
        assert_refused(ops.pack(ragged.values(), &[1, 1, 1], 1), "not 3 equal rows");
    }
}
