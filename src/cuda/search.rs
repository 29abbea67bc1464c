//! The host's side of `kernels/search.cu`: one launch and one copy of results for each step.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::CudaFunction;

use super::compile::Program;
use super::queue::{Address, Buffer, Geometry, Queue};
use super::{Gpu, OrDevice, Scores};
use crate::Result;
use crate::search::{Cost, Counts, Limits, Link, Outcome, SearchLane, Space, Then};
use crate::units::ChannelId;

const THREADS: usize = 128;
const BLOCKS_PER_SM: usize = 4;
const SHARED_SLOTS: usize = 2048;
const TOKEN_BYTES: usize = 16;
const CANDIDATE_BYTES: usize = 40;
const SAVED_HEADER_BYTES: usize = 16;
/// The share of the device's memory that the blocks' workspaces may take.
const WORKSPACE_SHARE: usize = 8;

pub(super) fn program() -> Program {
    let constants = [
        ("SEARCH_THREADS", THREADS),
        ("SEARCH_BLOCKS_PER_SM", BLOCKS_PER_SM),
        ("SHARED_SLOTS", SHARED_SLOTS),
        ("TOKEN_BYTES", TOKEN_BYTES),
        ("CANDIDATE_BYTES", CANDIDATE_BYTES),
        ("LAUNCH_BYTES", size_of::<Launch>()),
    ];
    Program::new(&["search.cu"], &constants, &[])
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DeviceSpace {
    /// Offsets, arcs, final weights and ranks.
    graph: [Address; 4],
    start_state: u32,
    blank: u32,
    topology: u32,
    least_weight: Cost,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DeviceLane {
    from: Address,
    to: Address,
    first_chunk: u32,
    chunks: u32,
}

/// Where a block's arrays lie in its part of the workspace.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Workspace {
    bytes: u32,
    tokens_at: [u32; 2],
    candidates_at: u32,
    links_at: u32,
    scratch_at: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Launch {
    space: DeviceSpace,
    lanes: Address,
    chunks: Address,
    scores: Address,
    score_rows: Address,
    workspace: Address,
    records: Address,
    counters: Address,
    counts: Address,
    limits: Limits,
    lane_count: u32,
    record_capacity: u32,
    layout: Workspace,
    padding: u32,
}

pub(crate) struct Search {
    queue: Queue,
    kernel: CudaFunction,
    space: DeviceSpace,
    _space_buffers: [Buffer; 4],
    limits: Limits,
    layout: Workspace,
    most_blocks: usize,
    /// Grows to the most that a step has needed.
    record_capacity: usize,
    /// Of the channels that are in an utterance.
    channels: HashMap<ChannelId, Buffer>,
}

impl Workspace {
    fn new(limits: &Limits) -> Self {
        let tokens = limits.max_active as usize;
        let candidates = 2 * limits.max_candidates as usize + THREADS;
        let links = (limits.history + limits.max_candidates) as usize;
        let mut end = 0;
        let mut place = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(128) as u32;
            start
        };
        Self {
            tokens_at: [place(tokens * TOKEN_BYTES), place(tokens * TOKEN_BYTES)],
            candidates_at: place(candidates * CANDIDATE_BYTES),
            links_at: place(links * size_of::<Link>()),
            // Four numbers for each link also hold a hashmap of up to four slots for each candidate.
            scratch_at: place((4 * links).max(candidates) * size_of::<u32>()),
            bytes: end,
        }
    }
}

impl Search {
    pub fn new(gpu: &Gpu, space: &Space, limits: Limits) -> Result<Self> {
        let (queue, graph) = (Queue::urgent(gpu)?, &space.graph);
        let buffers = [
            queue.upload(graph.arcs.offsets())?,
            queue.upload(graph.arcs.values())?,
            queue.upload(&graph.final_weights)?,
            queue.upload(&graph.ranks)?,
        ];
        let layout = Workspace::new(&limits);
        let affordable_blocks = gpu.memory()?.1 / WORKSPACE_SHARE / layout.bytes as usize;
        Ok(Self {
            kernel: program().load(gpu)?.kernel("search")?,
            space: DeviceSpace {
                graph: buffers.each_ref().map(|buffer| buffer.address),
                start_state: graph.start,
                blank: space.blank,
                topology: graph.topology as u32,
                least_weight: space.least_weight(),
            },
            _space_buffers: buffers,
            most_blocks: affordable_blocks.clamp(1, gpu.multiprocessors()? * BLOCKS_PER_SM),
            record_capacity: 256,
            channels: HashMap::new(),
            queue,
            limits,
            layout,
        })
    }

    /// Returns an outcome for each chunk of each lane, in order. The chunks' rows must lie within
    /// `scores`.
    pub fn advance(&mut self, lanes: &[SearchLane], scores: &Scores) -> Result<Vec<Outcome>> {
        let saved_bytes = SAVED_HEADER_BYTES
            + self.limits.history as usize / 2 * size_of::<Link>()
            + self.limits.max_active as usize * TOKEN_BYTES;
        let (mut device_lanes, mut chunks, mut new_states) = (Vec::new(), Vec::new(), Vec::new());
        for lane in lanes {
            let saves = lane.chunks.iter().any(|chunk| chunk.then != Then::Finish);
            let state = saves.then(|| self.queue.allocate::<u8>(saved_bytes)).transpose()?;
            device_lanes.push(DeviceLane {
                from: self.channels.get(&lane.channel).map_or(0, |state| state.address),
                to: state.as_ref().map_or(0, |state| state.address),
                first_chunk: chunks.len() as u32,
                chunks: lane.chunks.len() as u32,
            });
            new_states.push(state);
            chunks.extend(lane.chunks.iter().map(|chunk| {
                let (peek_end_row, then) = match chunk.then {
                    Then::Wait => (0, 0),
                    Then::Peek { end_row } => (end_row, 1),
                    Then::Finish => (0, 2),
                };
                [chunk.rows.start, chunk.rows.end, peek_end_row, then].map(|field| field as u32)
            }));
        }
        let outcomes = self.run(&device_lanes, &chunks, scores)?;

        for (lane, state) in lanes.iter().zip(new_states) {
            let finished = lane.chunks.last().is_some_and(|chunk| chunk.then == Then::Finish);
            if lane.closes || finished {
                self.channels.remove(&lane.channel);
            } else if let Some(state) = state {
                self.channels.insert(lane.channel, state);
            }
        }
        Ok(outcomes)
    }

    fn run(
        &mut self,
        lanes: &[DeviceLane],
        chunks: &[[u32; 4]],
        scores: &Scores,
    ) -> Result<Vec<Outcome>> {
        let queue = &self.queue;
        let blocks = lanes.len().min(self.most_blocks);
        let workspace = queue.allocate::<u8>(
            blocks.next_power_of_two().min(self.most_blocks) * self.layout.bytes as usize,
        )?;
        let (lane_table, chunk_table) = (queue.upload(lanes)?, queue.upload(chunks)?);
        let counts = queue.scratch::<Counts>(chunks.len())?;
        loop {
            let (records, counters) =
                (queue.allocate::<Link>(self.record_capacity)?, queue.upload(&[0_u32; 2])?);
            let launch = Launch {
                space: self.space,
                lanes: lane_table.address,
                chunks: chunk_table.address,
                scores: scores.scores.address,
                score_rows: scores.rows.address,
                workspace: workspace.address,
                records: records.address,
                counters: counters.address,
                counts: counts.address,
                limits: self.limits,
                lane_count: lanes.len() as u32,
                record_capacity: self.record_capacity as u32,
                layout: self.layout,
                padding: 0,
            };
            queue.wait_for(&scores.ready)?;
            // SAFETY: the graph was checked when it was made, the workspace and the saved states
            // are sized from the limits that the kernel keeps, and it bounds its own output.
            unsafe {
                queue.launch(
                    &self.kernel,
                    Geometry::new([blocks, 1, 1], THREADS),
                    bytemuck::cast_slice(&[launch]),
                )?
            };
            queue.mark()?.synchronize().or_device()?;

            let used = queue.download::<u32>(&counters, 2)?[1] as usize;
            if used <= self.record_capacity {
                return Ok(outcomes(
                    queue.download(&counts, chunks.len())?,
                    &queue.download(&records, used)?,
                ));
            }
            self.record_capacity = (2 * used).next_power_of_two();
        }
    }
}

/// Sorts the parts that the lanes appended by their chunks.
fn outcomes(counts: Vec<Counts>, mut records: &[Link]) -> Vec<Outcome> {
    let mut outcomes: Vec<_> =
        counts.into_iter().map(|counts| Outcome { counts, ..Outcome::default() }).collect();
    while let [header, rest @ ..] = records {
        let [chunk, is_tentative, len, ..]: [u32; 8] = bytemuck::cast(*header);
        let links;
        (links, records) = rest.split_at(len as usize);
        let outcome = &mut outcomes[chunk as usize];
        let lattice = if is_tentative == 0 { &mut outcome.settled } else { &mut outcome.tentative };
        lattice.append(links.iter().copied());
    }
    outcomes
}
