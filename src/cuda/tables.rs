//! Describes a batch to the kernels, and uploads it in one copy. The twin is `kernels/batch.cuh`.

use bytemuck::{Pod, Zeroable, cast_slice};

use super::queue::{Address, Buffer, Queue, Staging};
use super::state::StateLayout;
use crate::Result;
use crate::acoustic::{Layout, Lookback, Source};
use crate::batch::Batch;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Window {
    first_sample: u32,
    first_hop: u32,
    hops: u32,
    committed_end_hop: u32,
    first_quarter: u32,
    lead_frames: u32,
    starts_afresh: u32,
    first_row: u32,
    frames: u32,
    first_key: u32,
    past_keys: u32,
    first_tap: u32,
    past_taps: u32,
    padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Lane {
    statistics: Address,
    first_window: u32,
    windows: u32,
}

/// A [`Lookback`] on the device.
pub(super) struct Ring {
    pub sources: Address,
    pub saves: Address,
    pub save_count: usize,
}

pub(super) struct Tables {
    _buffer: Buffer,
    pub windows: Address,
    pub lanes: Address,
    pub keys: Ring,
    pub taps: Ring,
    pub samples: Address,
    pub totals: Extent,
    /// The most that one window has.
    pub longest: Extent,
    pub window_count: usize,
    pub lane_count: usize,
}

/// A length of audio at each resolution.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub hops: usize,
    pub quarters: usize,
    pub frames: usize,
}

impl Tables {
    /// `states` has each lane's state, or 0 for a lane that neither reads nor saves any.
    pub fn upload(
        queue: &Queue,
        staging: &mut Staging,
        batch: &Batch,
        layout: &Layout,
        state: StateLayout,
        states: &[Address],
    ) -> Result<Self> {
        let (windows, totals, longest) = describe_windows(batch, layout);
        let lanes = describe_lanes(batch, state, states);
        let (key_sources, key_saves) =
            resolve(&layout.keys, layout, |lane, slot| states[lane] + state.key(slot) as u64);
        let (tap_sources, tap_saves) =
            resolve(&layout.taps, layout, |lane, slot| states[lane] + state.tap(slot) as u64);

        // Each table's entries are multiples of 8 bytes long, which keeps all of them aligned.
        let tables: [&[u8]; 6] = [
            cast_slice(&windows),
            cast_slice(&lanes),
            cast_slice(&key_sources),
            cast_slice(&key_saves),
            cast_slice(&tap_sources),
            cast_slice(&tap_saves),
        ];
        let samples = batch.windows().map(|window| cast_slice(&window.signal.samples));
        let buffer =
            staging.upload(queue, &tables.into_iter().chain(samples).collect::<Vec<_>>())?;
        let at = |table: usize| {
            buffer.address + tables[..table].iter().map(|bytes| bytes.len() as u64).sum::<u64>()
        };
        Ok(Self {
            windows: at(0),
            lanes: at(1),
            keys: Ring { sources: at(2), saves: at(3), save_count: key_saves.len() },
            taps: Ring { sources: at(4), saves: at(5), save_count: tap_saves.len() },
            samples: at(6),
            totals,
            longest,
            window_count: windows.len(),
            lane_count: lanes.len(),
            _buffer: buffer,
        })
    }
}

/// Also returns the windows' total extent and their longest.
fn describe_windows(batch: &Batch, layout: &Layout) -> (Vec<Window>, Extent, Extent) {
    let (mut samples, mut totals, mut longest) = (0, Extent::default(), Extent::default());
    let mut windows = Vec::new();
    for (index, signal) in batch.windows().map(|window| &window.signal).enumerate() {
        let own = Extent {
            hops: signal.hops(),
            quarters: signal.hops().div_ceil(4),
            frames: signal.frames(),
        };
        let (keys, taps) = (layout.keys.sources.range(index), layout.taps.sources.range(index));
        windows.push(Window {
            first_sample: samples as u32,
            first_hop: totals.hops as u32,
            hops: own.hops as u32,
            committed_end_hop: signal.committed_end_hop() as u32,
            first_quarter: totals.quarters as u32,
            lead_frames: signal.lead_frames as u32,
            starts_afresh: signal.starts_afresh.into(),
            first_row: totals.frames as u32,
            frames: own.frames as u32,
            first_key: keys.start as u32,
            past_keys: keys.len() as u32,
            first_tap: taps.start as u32,
            past_taps: taps.len() as u32,
            padding: 0,
        });
        samples += signal.samples.len();
        totals = totals.combine(own, |a, b| a + b);
        longest = longest.combine(own, usize::max);
    }
    (windows, totals, longest)
}

impl Extent {
    fn combine(self, other: Self, with: fn(usize, usize) -> usize) -> Self {
        Self {
            hops: with(self.hops, other.hops),
            quarters: with(self.quarters, other.quarters),
            frames: with(self.frames, other.frames),
        }
    }
}

fn describe_lanes(batch: &Batch, state: StateLayout, states: &[Address]) -> Vec<Lane> {
    let mut windows = 0;
    let lanes = batch.lanes.iter().zip(states).map(|(lane, &address)| {
        let first_window = windows;
        windows += lane.windows.len() as u32;
        Lane {
            statistics: if address == 0 {
                0
            } else {
                address + state.statistics(lane.left_frames) as u64
            },
            first_window,
            windows: windows - first_window,
        }
    });
    lanes.collect()
}

/// The kernels' `Source`s and `Save`s, given the address of a lane's slot.
fn resolve(
    lookback: &Lookback,
    layout: &Layout,
    address: impl Fn(usize, usize) -> Address,
) -> (Vec<u64>, Vec<[u64; 2]>) {
    let (mut sources, mut saves) = (Vec::new(), Vec::new());
    for (index, window) in layout.windows.iter().enumerate() {
        sources.extend(lookback.sources[index].iter().map(|source| match *source {
            Source::Row(row) => 2 * row as u64 + 1,
            Source::Slot(slot) => address(window.lane, slot),
        }));
    }
    for lane in 0..lookback.saves.rows() {
        saves.extend(
            lookback.saves[lane].iter().map(|save| [address(lane, save.slot), save.row as u64]),
        );
    }
    (sources, saves)
}
