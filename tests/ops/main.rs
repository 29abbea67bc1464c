//! `sayso::ops`, with each test on the CPU and on a GPU.

mod ctc;
mod pack;
mod selection;
#[path = "../support/skip.rs"]
mod skip;

use std::fmt::Debug;
use std::sync::LazyLock;

use sayso::ops::Ops;
use sayso::{Device, Error};
use serde::de::DeserializeOwned;

/// The CPU comes first.
fn devices() -> Vec<Ops> {
    static GPU: LazyLock<sayso::Result<Ops>> = LazyLock::new(|| Ops::new(Device::Cuda(0)));
    let gpu = GPU.clone().inspect_err(|why| skip::skip("GPU", why));
    [Ops::new(Device::Cpu), gpu].into_iter().flatten().collect()
}

/// From PyTorch.
fn reference<T: DeserializeOwned>(pointer: &str) -> T {
    let all: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/ops_reference.json")).unwrap();
    T::deserialize(all.pointer(pointer).unwrap()).unwrap()
}

/// As `tests/oracle/ops_reference.py` makes it.
fn sequence(mut seed: u64, below: usize) -> impl Iterator<Item = u32> {
    std::iter::repeat_with(move || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((seed >> 33) % below as u64) as u32
    })
}

fn logits_of(seed: u64, count: usize) -> Vec<f32> {
    sequence(seed, 1 << 20).take(count).map(|value| value as f32 / 131_072.0 - 4.0).collect()
}

#[track_caller]
fn assert_close<A: Into<f64> + Copy, B: Into<f64> + Copy>(
    found: &[A],
    expected: &[B],
    relative: f64,
) {
    assert_eq!(found.len(), expected.len());
    let pairs = found.iter().zip(expected).map(|(&a, &b)| (a.into(), b.into()));
    let error: f64 = pairs.clone().filter(|(a, b)| a != b).map(|(a, b)| (a - b).powi(2)).sum();
    let norm: f64 = pairs.filter(|(_, b)| b.is_finite()).map(|(_, b)| b * b).sum();
    assert!(error.sqrt() <= relative * norm.sqrt(), "the error is {}", (error / norm).sqrt());
}

#[track_caller]
fn assert_refused<T: Debug>(result: sayso::Result<T>, requirement: &str) {
    match result {
        Err(error @ Error::Input { .. }) => {
            assert!(error.to_string().contains(requirement), "{error}")
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_array_of_another_device_is_refused() {
    let [cpu, gpu] = &devices()[..] else { return };
    for (maker, user) in [(cpu, gpu), (gpu, cpu)] {
        assert_refused(user.top_k(&maker.upload(&[0.0_f32]).unwrap(), 1, 1), "another Ops");
    }
}

#[test]
fn borrowed_values_on_the_default_stream_give_what_owned_ones_do() {
    for ops in devices() {
        let values = logits_of(1, 64);
        let mut owned = ops.upload(&values).unwrap();
        let expected = ops.top_k(&owned, 8, 3).unwrap().labels.to_vec().unwrap();
        let address = owned.as_mut_ptr();
        // SAFETY: the default stream lives for ever, and the values outlive what borrows them.
        unsafe {
            let other = ops.on_stream(std::ptr::null_mut());
            let borrowed = other.borrow(address, 64).unwrap();
            assert_eq!(borrowed.to_vec().unwrap(), values);
            assert_eq!(other.top_k(&borrowed, 8, 3).unwrap().labels.to_vec().unwrap(), expected);
            assert_refused(other.borrow(address.wrapping_byte_add(1), 8), "copy it first");
        }
    }
}
