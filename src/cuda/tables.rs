//! Describes a batch to the kernels. The twin is `kernels/batch.cuh`.

use bytemuck::{Pod, Zeroable, cast_slice};

use super::launch::device_struct;
use super::{Ptr, StateLayout};
use crate::acoustic::{FrameSource, Layout, Lookback};
use crate::batch::Batch;
use crate::model::Dimensions;

/// The frames that one block of attention takes.
pub(super) const QUERY_TILE: usize = 64;

device_struct! {
    #[derive(Pod, Zeroable)]
    pub(super) struct DeviceWindow as Window {
        first_sample: u32,
        first_hop: u32,
        hops: u32,
        committed_end_hop: u32,
        first_quarter: u32,
        lead_frames: u32,
        starts_afresh: u32,
        first_row: u32,
        frames: u32,
        padding: u32,
    }
}

device_struct! {
    #[derive(Pod, Zeroable)]
    pub(super) struct Part as Part {
        first_frame: u32,
        first_row: u32,
        frames: u32,
        first_key: u32,
        past_keys: u32,
        first_tap: u32,
        past_taps: u32,
        is_open: u32,
    }
}

device_struct! {
    #[derive(Pod, Zeroable)]
    pub(super) struct DeviceEncoderLane as Lane {
        statistics: Ptr<f64>,
        first_window: u32,
        windows: u32,
    }
}

/// The sizes on which the layers' launches depend.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub rows: usize,
    /// Windows are cut into parts of up to [`QUERY_TILE`] frames, and this is the number of parts.
    pub parts: usize,
}

/// A batch's tables on the host. The layers' tables come first, and are padded to `shape`, so that
/// their offsets depend only on the shape.
pub(super) struct Tables {
    parts: Vec<Part>,
    key_slots: Vec<Ptr<u8>>,
    tap_slots: Vec<Ptr<u8>>,
    tap_sources: Vec<u64>,
    key_sources: Vec<u64>,
    windows: Vec<DeviceWindow>,
    lanes: Vec<DeviceEncoderLane>,
    pub shape: Shape,
    pub totals: Extent,
    /// The extent of the longest window.
    pub longest: Extent,
}

/// The addresses of a batch's [`Tables`] and samples on the device.
pub(super) struct TablePointers {
    pub parts: Ptr<Part>,
    pub keys: Ring,
    pub taps: Ring,
    pub windows: Ptr<DeviceWindow>,
    pub lanes: Ptr<DeviceEncoderLane>,
    pub samples: Ptr<f32>,
}

/// A [`Lookback`] on the device.
pub(super) struct Ring {
    pub sources: Ptr<u64>,
    /// For each row, where it is saved, or null.
    pub slots: Ptr<Ptr<u8>>,
}

/// A length of audio at each resolution.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub hops: usize,
    /// Time steps after two of subsampling's three convolutions, each of which covers four hops.
    pub quarters: usize,
    pub frames: usize,
}

impl Tables {
    /// `states` has the address of the saved state of each lane that reads or writes one.
    pub fn new(
        batch: &Batch,
        layout: &Layout,
        size: &Dimensions,
        states: &[Option<Ptr<u8>>],
        pad: impl FnOnce(Shape) -> Shape,
    ) -> Self {
        let (state, (windows, totals, longest)) = (StateLayout::new(size), describe_windows(batch));
        let in_state =
            |lane: usize, byte| states[lane].expect("a lane with slots has a state").offset(byte);
        let mut parts = describe_parts(layout);
        let shape = pad(Shape { rows: layout.rows, parts: parts.len() });
        let (key_sources, key_slots) =
            resolve(&layout.keys, layout, shape, |lane, slot| in_state(lane, state.key(slot)));
        let (mut tap_sources, tap_slots) =
            resolve(&layout.taps, layout, shape, |lane, slot| in_state(lane, state.tap(slot)));
        parts.resize(shape.parts, Part::zeroed());
        tap_sources.resize(shape.parts * size.conv_reach(), 0);
        let lanes = describe_lanes(batch, state, states);
        Self {
            parts,
            windows,
            key_slots,
            tap_slots,
            tap_sources,
            key_sources,
            lanes,
            shape,
            totals,
            longest,
        }
    }

    pub fn window_count(&self) -> usize {
        self.windows.len()
    }

    pub fn lane_count(&self) -> usize {
        self.lanes.len()
    }

    /// Each table's entries are multiples of 8 bytes long, which keeps all of them aligned.
    pub fn bytes(&self) -> [&[u8]; 7] {
        [
            cast_slice(&self.parts),
            cast_slice(&self.key_slots),
            cast_slice(&self.tap_slots),
            cast_slice(&self.tap_sources),
            cast_slice(&self.key_sources),
            cast_slice(&self.windows),
            cast_slice(&self.lanes),
        ]
    }

    /// The length of the tables that the layers read, which come first.
    pub fn layer_bytes(&self) -> usize {
        self.start_of(5)
    }

    /// Returns where the tables are if [`Self::bytes`] lie end to end from `start`, with the
    /// samples after them.
    pub fn pointers(&self, start: Ptr<u8>) -> TablePointers {
        let at = |table: usize| start.offset(self.start_of(table));
        TablePointers {
            parts: at(0).cast(),
            keys: Ring { slots: at(1).cast(), sources: at(4).cast() },
            taps: Ring { slots: at(2).cast(), sources: at(3).cast() },
            windows: at(5).cast(),
            lanes: at(6).cast(),
            samples: at(7).cast(),
        }
    }

    fn start_of(&self, table: usize) -> usize {
        self.bytes()[..table].iter().map(|bytes| bytes.len()).sum()
    }
}

/// The parts with the most keys come first, so that no slow block is left running alone at the end.
fn describe_parts(layout: &Layout) -> Vec<Part> {
    let mut parts = Vec::new();
    for (index, window) in layout.windows.iter().enumerate() {
        let (keys, taps) = (layout.keys.sources.range(index), layout.taps.sources.range(index));
        parts.extend((0..window.rows.len()).step_by(QUERY_TILE).map(|first_frame| Part {
            first_frame: first_frame as u32,
            first_row: window.rows.start as u32,
            frames: window.rows.len() as u32,
            first_key: keys.start as u32,
            past_keys: keys.len() as u32,
            first_tap: taps.start as u32,
            past_taps: taps.len() as u32,
            is_open: window.is_open.into(),
        }));
    }
    parts.sort_by_key(|part| std::cmp::Reverse(part.past_keys + part.frames));
    parts
}

/// Also returns the windows' total extent and their longest.
fn describe_windows(batch: &Batch) -> (Vec<DeviceWindow>, Extent, Extent) {
    let (mut samples, mut totals, mut longest) = (0, Extent::default(), Extent::default());
    let mut windows = Vec::new();
    for signal in batch.windows().map(|window| &window.signal) {
        let own = Extent {
            hops: signal.hops(),
            quarters: signal.hops().div_ceil(4),
            frames: signal.frames(),
        };
        windows.push(DeviceWindow {
            first_sample: samples as u32,
            first_hop: totals.hops as u32,
            hops: own.hops as u32,
            committed_end_hop: signal.committed_end_hop() as u32,
            first_quarter: totals.quarters as u32,
            lead_frames: signal.lead_frames as u32,
            starts_afresh: signal.starts_afresh.into(),
            first_row: totals.frames as u32,
            frames: own.frames as u32,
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

fn describe_lanes(
    batch: &Batch,
    state: StateLayout,
    states: &[Option<Ptr<u8>>],
) -> Vec<DeviceEncoderLane> {
    let mut windows = 0;
    let lanes = batch.lanes.iter().zip(states).map(|(lane, buffer)| {
        let first_window = windows;
        windows += lane.windows.len() as u32;
        DeviceEncoderLane {
            statistics: buffer
                .map_or(Ptr::NULL, |it| it.offset(state.statistics(lane.left_frames)).cast()),
            first_window,
            windows: windows - first_window,
        }
    });
    lanes.collect()
}

/// Returns the kernels' table of `Source`s, and the address at which each row is saved. `address`
/// gives the address of a lane's slot.
fn resolve(
    lookback: &Lookback,
    layout: &Layout,
    shape: Shape,
    address: impl Fn(usize, usize) -> Ptr<u8>,
) -> (Vec<u64>, Vec<Ptr<u8>>) {
    let (mut sources, mut slots) = (Vec::new(), vec![Ptr::NULL; shape.rows]);
    for (index, window) in layout.windows.iter().enumerate() {
        sources.extend(lookback.sources[index].iter().map(|source| match *source {
            FrameSource::Row(row) => 2 * row as u64 + 1,
            FrameSource::Slot(slot) => address(window.lane, slot).address(),
        }));
    }
    for lane in 0..lookback.saves.rows() {
        lookback.saves[lane].iter().for_each(|save| slots[save.row] = address(lane, save.slot));
    }
    (sources, slots)
}
