//! The host's side of `kernels/search.cu`: one launch and one copy of results for each step.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use tracing::trace;

use super::compile::Program;
use super::error::OrDevice;
use super::launch::{Kernel, device_struct};
use super::scores::DeviceScores;
use super::spaces::{DevicePhrases, DeviceSpace, Resident, SharedSpaces};
use super::staging::Staging;
use super::{Buffer, Geometry, Gpu, Ptr, Queue};
use crate::Result;
use crate::search::ngrams::MAX_WORD_COST;
use crate::search::{
    Chunk, Counts, Frontier, History, Limits, Link, Outcome, PhraseTrie, Score, SearchLane, Space,
    Then, Token,
};
use crate::support::ragged::Ragged;
use crate::support::units::ChannelId;

/// Threads for each block. Narrow blocks give the best throughput when there are many lanes. When
/// all the lanes run at once, a launch lasts as long as its hardest lane and holds up the encoder
/// meanwhile, so then the blocks are wide.
pub(super) const THREADS: [usize; 2] = [64, 256];
/// The number of threads that a multiprocessor has registers for.
const THREADS_PER_SM: usize = 512;
const SHARED_SLOTS: usize = 1024;
const TOKEN_BYTES: usize = size_of::<Token>();
const CANDIDATE_BYTES: usize = 48;
/// A saved state begins with the numbers of tokens, links and frames, and whether speech was heard.
const SAVED_HEADER_BYTES: usize = size_of::<[u32; 4]>();
/// The workspaces of one search may take the device's memory divided by this. So the searches of stored
/// scores, which need no model, may take half of it together.
const WORKSPACE_SHARE: usize = 8;

pub(super) fn program(threads: usize) -> Program {
    let constants = [
        ("SEARCH_THREADS", threads),
        ("SEARCH_BLOCKS_PER_SM", THREADS_PER_SM / threads),
        ("SHARED_SLOTS", SHARED_SLOTS),
        ("TOKEN_BYTES", TOKEN_BYTES),
        ("CANDIDATE_BYTES", CANDIDATE_BYTES),
        ("SPACE_BYTES", size_of::<DeviceSpace>()),
        ("MAX_WORD_COST", MAX_WORD_COST as usize),
    ];
    Program::new(&["search.cu"], &constants, &[])
}

device_struct! {
    #[derive(Pod, Zeroable)]
    pub(super) struct DeviceLane as SearchLane {
        space: Ptr<DeviceSpace>,
        from: Ptr<u8> as "Frontier*",
        to: Ptr<u8> as "Frontier*",
        first_chunk: u32,
        chunks: u32,
    }
}

device_struct! {
    #[derive(Pod, Zeroable)]
    pub(super) struct DeviceChunk as Chunk {
        phrases: Ptr<DevicePhrases>,
        phrases_before: Ptr<DevicePhrases>,
        first_row: u32,
        end_row: u32,
        peek_end_row: u32,
        then: u32 as "Then",
    }
}

device_struct! {
    /// Where a block's arrays lie in its part of the workspace.
    pub(super) struct Workspace as Workspace {
        bytes: u32,
        tokens_at: [u32; 2],
        candidates_at: u32,
        links_at: u32,
        scratch_at: u32,
    }
}

device_struct! {
    pub(super) struct SearchLaunch as SearchLaunch for search {
        lanes: Ptr<DeviceLane>,
        chunks: Ptr<DeviceChunk>,
        scores: Ptr<Score>,
        score_rows: Ptr<[u32; 2]> as "ScoreRow*",
        workspace: Ptr<u8>,
        records: Ptr<Link>,
        counters: Ptr<u32>,
        counts: Ptr<Counts>,
        lane_count: u32,
        record_capacity: u32,
        layout: Workspace,
    }
}

pub(crate) struct CudaSearch {
    queue: Queue,
    /// One kernel for each block size in [`THREADS`].
    kernels: [Kernel<SearchLaunch>; 2],
    spaces: SharedSpaces,
    phrases: Resident<PhraseTrie>,
    multiprocessors: usize,
    most_workspace_bytes: usize,
    /// The size of the output buffer in links. It grows to the most that a step has needed.
    record_capacity: usize,
    records: Staging,
    /// The saved state of each channel that is in an utterance.
    channels: FxHashMap<ChannelId, DeviceFrontier>,
    /// Unused state buffers, by their size. Every step needs a buffer for each lane, and reusing
    /// one is faster than allocating.
    spare_states: FxHashMap<usize, Vec<Buffer<u8>>>,
}

struct DeviceFrontier {
    state: Buffer<u8>,
    bytes: usize,
    tokens_at: usize,
    /// The phrases that the tokens' keys refer to.
    phrases: Option<Arc<PhraseTrie>>,
}

impl Workspace {
    fn new(limits: &Limits) -> Self {
        let tokens = limits.max_active as usize;
        let candidates = 2 * limits.max_candidates as usize + 2 * THREADS[1];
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
            // The scratch has four numbers for each link, which is also room for a hashmap of up to
            // four slots for each candidate.
            scratch_at: place((4 * links).max(candidates) * size_of::<u32>()),
            bytes: end,
        }
    }
}

impl CudaSearch {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let [narrow, wide] = THREADS.map(|threads| program(threads).load(gpu)?.kernel("search"));
        Ok(Self {
            queue: Queue::urgent(gpu)?,
            kernels: [narrow?, wide?],
            spaces: SharedSpaces::default(),
            phrases: Resident::default(),
            multiprocessors: gpu.multiprocessors()?,
            most_workspace_bytes: gpu.memory()?.1 / WORKSPACE_SHARE,
            record_capacity: 256,
            records: Staging::default(),
            channels: FxHashMap::default(),
            spare_states: FxHashMap::default(),
        })
    }

    /// Makes searches with a queue each, which share their graphs and language models.
    pub fn several(gpu: &Gpu, count: usize) -> Result<Vec<Self>> {
        let spaces = SharedSpaces::default();
        (0..count).map(|_| Ok(Self { spaces: spaces.clone(), ..Self::new(gpu)? })).collect()
    }

    /// Returns the queue on which the scores for this search must be computed.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Returns an outcome for each chunk of each lane, in order. The chunks' rows must lie within
    /// `scores`.
    pub fn advance(&mut self, lanes: &[SearchLane], scores: &DeviceScores) -> Result<Vec<Outcome>> {
        let Some(layout) =
            lanes.iter().map(|lane| lane.space.limits).reduce(widest).as_ref().map(Workspace::new)
        else {
            return Ok(Vec::new());
        };
        let spaces = self.spaces.ptrs(&self.queue, lanes.iter().map(|lane| &lane.space))?;
        self.phrases.evict();
        let (mut device_lanes, mut chunks, mut states) = (Vec::new(), Vec::new(), Vec::new());
        for (lane, space) in lanes.iter().zip(spaces).filter(|(lane, _)| !lane.chunks.is_empty()) {
            let (old, new) = (self.channels.remove(&lane.channel), self.state_after(lane)?);

            let [mut from, to] =
                [&old, &new].map(|it| it.as_ref().map_or(Ptr::NULL, |saved| saved.state.ptr()));
            let mut before = old.as_ref().and_then(|saved| saved.phrases.as_ref());
            // A long file's utterances are searched in parallel. That is not done with partials,
            // because each utterance would then need to save its state in `to`.
            let peeks = lane.chunks.iter().any(|chunk| matches!(chunk.then, Then::Peek { .. }));
            for run in lane.chunks.split_inclusive(|chunk| !peeks && chunk.then == Then::Finish) {
                let (from, first_chunk) = (std::mem::take(&mut from), chunks.len() as u32);
                device_lanes.push(DeviceLane {
                    space,
                    from,
                    to,
                    first_chunk,
                    chunks: run.len() as u32,
                });
                for chunk in run {
                    chunks.push(self.describe(chunk, before)?);
                    before = chunk.phrases.as_ref();
                }
            }
            states.push((lane, old, new));
        }
        // The longest lanes start first, so that none is left to run alone at the end.
        let rows = |lane: &DeviceLane| {
            let own = &chunks[lane.first_chunk as usize..][..lane.chunks as usize];
            own[own.len() - 1].end_row - own[0].first_row
        };
        device_lanes.sort_by_cached_key(|lane| Reverse(rows(lane)));
        let outcomes = self.run(&device_lanes, &chunks, layout, scores)?;

        for (lane, old, mut new) in states {
            if lane.chunks.last().is_some_and(|chunk| chunk.then != Then::Finish) {
                self.channels.extend(new.take().map(|saved| (lane.channel, saved)));
            }
            for DeviceFrontier { state, bytes, .. } in old.into_iter().chain(new) {
                self.spare_states.entry(bytes).or_default().push(state);
            }
        }
        Ok(outcomes)
    }

    /// Copies the shortlists of the lanes' rows to the host.
    pub fn read_scores(
        &self,
        lanes: &[SearchLane],
        scores: &DeviceScores,
    ) -> Result<Ragged<Score>> {
        scores.download(&self.queue, lanes.last().map_or(0, |lane| lane.rows.end))
    }

    pub fn save(&self, channel: ChannelId) -> Result<Frontier> {
        let Some(DeviceFrontier { state, tokens_at, phrases, .. }) = self.channels.get(&channel)
        else {
            return Ok(Frontier::default());
        };
        let [tokens, links, frames, heard_speech] = self.queue.read_at::<[u32; 4]>(state, 0, 1)?[0];
        Ok(Frontier {
            tokens: self.queue.read_at(state, *tokens_at, tokens as usize)?,
            history: History {
                links: self.queue.read_at(state, SAVED_HEADER_BYTES, links as usize)?,
            },
            frames,
            heard_speech: heard_speech != 0,
            phrases: phrases.clone(),
        })
    }

    /// The frontier must fit the space.
    pub fn load(&mut self, channel: ChannelId, space: &Space, frontier: Frontier) -> Result<()> {
        let Frontier { tokens, history: History { links }, frames, heard_speech, phrases } =
            frontier;
        if tokens.is_empty() {
            return Ok(());
        }
        let mut saved = self.room_to_save(space, phrases)?;
        let header = [tokens.len() as u32, links.len() as u32, frames, heard_speech.into()];
        self.queue.write_at(&mut saved.state, 0, &header)?;
        self.queue.write_at(&mut saved.state, SAVED_HEADER_BYTES, &links)?;
        self.queue.write_at(&mut saved.state, saved.tokens_at, &tokens)?;
        self.channels.insert(channel, saved);
        Ok(())
    }

    pub fn close(&mut self, channel: ChannelId) {
        self.channels.remove(&channel);
    }

    /// Returns a buffer for the lane's state after this step, if it will save any.
    fn state_after(&mut self, lane: &SearchLane) -> Result<Option<DeviceFrontier>> {
        if lane.chunks.iter().all(|chunk| chunk.then == Then::Finish) {
            return Ok(None);
        }
        let phrases = lane.chunks.last().and_then(|chunk| chunk.phrases.clone());
        self.room_to_save(&lane.space, phrases).map(Some)
    }

    fn room_to_save(
        &mut self,
        space: &Space,
        phrases: Option<Arc<PhraseTrie>>,
    ) -> Result<DeviceFrontier> {
        let Limits { history, max_active, .. } = space.limits;
        let tokens_at = SAVED_HEADER_BYTES + history as usize / 2 * size_of::<Link>();
        let bytes = tokens_at + max_active as usize * TOKEN_BYTES;
        let spare = self.spare_states.get_mut(&bytes).and_then(Vec::pop);
        let state = spare.map_or_else(|| self.queue.allocate::<u8>(bytes), Ok)?;
        Ok(DeviceFrontier { state, bytes, tokens_at, phrases })
    }

    fn describe(&mut self, chunk: &Chunk, before: Option<&Arc<PhraseTrie>>) -> Result<DeviceChunk> {
        let mut address = |phrases: Option<_>| {
            phrases.map_or(Ok(Ptr::NULL), |phrases| self.phrases.ptr(&self.queue, phrases))
        };
        let (peek_end_row, then) = match chunk.then {
            Then::Wait => (0, 0),
            Then::Peek { end_row } => (end_row as u32, 1),
            Then::Finish => (0, 2),
        };
        Ok(DeviceChunk {
            phrases: address(chunk.phrases.as_ref())?,
            phrases_before: address(before)?,
            first_row: chunk.rows.start as u32,
            end_row: chunk.rows.end as u32,
            peek_end_row,
            then,
        })
    }

    fn run(
        &mut self,
        lanes: &[DeviceLane],
        chunks: &[DeviceChunk],
        layout: Workspace,
        scores: &DeviceScores,
    ) -> Result<Vec<Outcome>> {
        let queue = &self.queue;
        let all_threads = self.multiprocessors * THREADS_PER_SM;
        let variant = usize::from(lanes.len() * THREADS[0] <= all_threads);
        let (kernel, threads) = (&self.kernels[variant], THREADS[variant]);
        let most_blocks =
            (self.most_workspace_bytes / layout.bytes as usize).clamp(1, all_threads / threads);
        let blocks = lanes.len().min(most_blocks);
        let workspace = queue
            .allocate::<u8>(blocks.next_power_of_two().min(most_blocks) * layout.bytes as usize)?;
        let (lane_table, chunk_table) = (queue.upload(lanes)?, queue.upload(chunks)?);
        let counts = queue.scratch::<Counts>(chunks.len())?;
        loop {
            let (records, counters) =
                (queue.allocate::<Link>(self.record_capacity)?, queue.upload(&[0_u32; 2])?);
            let launch = SearchLaunch {
                lanes: lane_table.ptr(),
                chunks: chunk_table.ptr(),
                scores: scores.scores.ptr(),
                score_rows: scores.rows.ptr(),
                workspace: workspace.ptr(),
                records: records.ptr(),
                counters: counters.ptr(),
                counts: counts.ptr(),
                lane_count: lanes.len() as u32,
                record_capacity: self.record_capacity as u32,
                layout,
            };
            let start = Instant::now();
            // SAFETY: the graph was checked when it was made, the workspace and the saved states
            // are sized from the limits that the kernel keeps, and it bounds its own output.
            unsafe { queue.launch(kernel, Geometry::new([blocks, 1, 1], threads), &launch)? };
            queue.mark()?.synchronize().or_device()?;

            let used = queue.download::<u32>(&counters, 2)?[1] as usize;
            trace!("{} lanes gave {used} links in {} µs", lanes.len(), start.elapsed().as_micros());
            if used <= self.record_capacity {
                return Ok(outcomes(
                    queue.download(&counts, chunks.len())?,
                    self.records.download(queue, &records, used)?,
                ));
            }
            self.record_capacity = (2 * used).next_power_of_two();
        }
    }
}

/// Returns limits whose workspace is large enough for both `a` and `b`.
fn widest(a: Limits, b: Limits) -> Limits {
    Limits {
        max_active: a.max_active.max(b.max_active),
        max_candidates: a.max_candidates.max(b.max_candidates),
        history: a.history.max(b.history),
        ..a
    }
}

/// Distributes the runs of links that the lanes appended among the outcomes of their chunks.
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
