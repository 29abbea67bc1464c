//! Graphs, language models and phrases on the device. The twins are in `kernels/space.cuh` and
//! `kernels/words.cuh`.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, Weak};

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use rustc_hash::FxHashMap;

use super::launch::device_struct;
use super::{Buffer, Ptr, Queue};
use crate::Result;
use crate::search::ngrams::{Backoff, Ngram, NgramWeights, Prefix};
use crate::search::prefixes::Letters;
use crate::search::{Base, Cost, Limits, PhraseNode, PhraseTrie, Space, graph};

/// The size of the widest load that a kernel makes.
const ALIGNMENT: usize = 16;

/// The device's copies of values that are still in use on the host. Each is made when it is first
/// needed.
pub(super) struct Resident<T: ToDevice>(FxHashMap<usize, ResidentCopy<T>>);

struct ResidentCopy<T: ToDevice> {
    /// This keeps any other value from taking the original's address, which is the copy's key.
    original: Weak<T>,
    root: Ptr<T::Twin>,
    _buffers: DeviceCopy,
}

/// The buffers of one value.
#[derive(Default)]
pub(super) struct DeviceCopy(Vec<Buffer<u8>>);

pub(super) trait ToDevice {
    /// The struct that represents the value in the kernels.
    type Twin;

    fn upload(&self, queue: &Queue, copy: &mut DeviceCopy) -> Result<Ptr<Self::Twin>>;
}

impl<T: ToDevice> Default for Resident<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: ToDevice> Resident<T> {
    pub fn ptr(&mut self, queue: &Queue, value: &Arc<T>) -> Result<Ptr<T::Twin>> {
        Ok(match self.0.entry(Arc::as_ptr(value).addr()) {
            Entry::Occupied(entry) => entry.get().root,
            Entry::Vacant(entry) => {
                let (original, mut buffers) = (Arc::downgrade(value), DeviceCopy::default());
                let root = value.upload(queue, &mut buffers)?;
                entry.insert(ResidentCopy { original, root, _buffers: buffers }).root
            }
        })
    }

    pub fn evict(&mut self) {
        self.0.retain(|_, copy| copy.original.strong_count() > 0);
    }
}

/// Copies that several queues use. A graph may take gigabytes, so searches that run side by side share it.
#[derive(Clone, Default)]
pub(super) struct SharedSpaces(Arc<Mutex<Resident<Space>>>);

impl SharedSpaces {
    /// Returns the address of each of the `spaces`, and frees the copies that nobody uses any more.
    pub fn ptrs<'a>(
        &self,
        queue: &Queue,
        spaces: impl Iterator<Item = &'a Arc<Space>>,
    ) -> Result<Vec<Ptr<DeviceSpace>>> {
        let mut resident = self.0.lock().expect("no holder panics");
        resident.evict();
        let known = resident.0.len();
        let ptrs = spaces.map(|space| resident.ptr(queue, space)).collect();
        if resident.0.len() > known {
            // Other queues do not wait for this one's uploads.
            queue.synchronize()?;
        }
        ptrs
    }
}

impl DeviceCopy {
    fn add<T: Pod>(&mut self, queue: &Queue, values: &[T]) -> Result<Ptr<T>> {
        Ok(self.keep(queue.upload(values)?))
    }

    fn keep<T>(&mut self, buffer: Buffer<T>) -> Ptr<T> {
        let ptr = buffer.ptr();
        self.0.push(buffer.into_bytes());
        ptr
    }
}

device_struct! {
    #[derive(Default, Pod, Zeroable)]
    pub(super) struct DeviceGraph as Graph {
        offsets: Ptr<u32>,
        arcs: Ptr<graph::Arc>,
        final_weights: Ptr<Cost>,
        ranks: Ptr<u32>,
        start: u32,
        topology: u32 as "Topology",
    }
}

device_struct! {
    #[derive(Default, Pod, Zeroable)]
    pub(super) struct DeviceNgrams as Ngrams {
        hashes: Ptr<u64>,
        prefixes: Ptr<Prefix>,
        ngrams: Ptr<Ngram>,
        backoffs: Ptr<Backoff>,
        hash_slots: u32,
        ngram_slots: u32,
        scale: i32,
        word_bonus: Cost,
        unknown_word: Cost,
        unknown_letter: Cost,
    }
}

device_struct! {
    /// Either `graph` or `model` is all zeros.
    #[derive(Default, Pod, Zeroable)]
    pub(super) struct DeviceSpace as Space {
        graph: DeviceGraph,
        model: DeviceNgrams,
        letters: Ptr<Letters>,
        limits: Limits,
        blank: u32,
        least_weight: Cost,
        has_epsilons: u32,
    }
}

device_struct! {
    #[derive(Pod, Zeroable)]
    pub(super) struct DevicePhrases as Phrases {
        hashes: Ptr<u64>,
        nodes: Ptr<PhraseNode>,
        slots: u32,
        least_weight: Cost,
    }
}

impl ToDevice for Space {
    type Twin = DeviceSpace;

    fn upload(&self, queue: &Queue, copy: &mut DeviceCopy) -> Result<Ptr<DeviceSpace>> {
        let mut space = DeviceSpace {
            letters: copy.add(queue, &self.letters)?,
            limits: self.limits,
            blank: self.blank(),
            least_weight: self.least_weight(),
            ..DeviceSpace::default()
        };
        match &self.base {
            Base::Graph(graph) => {
                space.has_epsilons = graph.ranks.iter().any(|&rank| rank > 0).into();
                space.graph = DeviceGraph {
                    offsets: copy.add(queue, graph.arcs.offsets())?,
                    arcs: copy.add(queue, graph.arcs.values())?,
                    final_weights: copy.add(queue, &graph.final_weights)?,
                    ranks: copy.add(queue, &graph.ranks)?,
                    start: graph.start,
                    topology: graph.topology as u32,
                };
            }
            Base::Ngrams(model) => {
                let NgramWeights { scale, word_bonus, unknown_word, unknown_letter } =
                    model.weights;
                space.model = DeviceNgrams {
                    hashes: copy.add(queue, &model.tables.hashes)?,
                    prefixes: copy.add(queue, &model.tables.prefixes)?,
                    ngrams: copy.add(queue, &model.tables.ngrams)?,
                    backoffs: copy.add(queue, &model.tables.backoffs)?,
                    hash_slots: model.tables.hashes.len() as u32,
                    ngram_slots: model.tables.ngrams.len() as u32,
                    scale,
                    word_bonus,
                    unknown_word,
                    unknown_letter,
                };
            }
        }
        copy.add(queue, &[space])
    }
}

impl ToDevice for PhraseTrie {
    type Twin = DevicePhrases;

    fn upload(&self, queue: &Queue, copy: &mut DeviceCopy) -> Result<Ptr<DevicePhrases>> {
        // Each stream may bring its own phrases, so a trie takes only one buffer and one copy. The
        // root struct comes first.
        let [hashes, nodes]: [&[u8]; 2] = [cast_slice(&self.hashes), cast_slice(&self.nodes)];
        let hashes_at = size_of::<DevicePhrases>().next_multiple_of(ALIGNMENT);
        let nodes_at = (hashes_at + hashes.len()).next_multiple_of(ALIGNMENT);
        let mut buffer = queue.scratch::<u8>(nodes_at + nodes.len())?;
        let root = DevicePhrases {
            hashes: buffer.ptr().offset(hashes_at).cast(),
            nodes: buffer.ptr().offset(nodes_at).cast(),
            slots: self.hashes.len() as u32,
            least_weight: self.least_weight,
        };
        let mut bytes = Vec::with_capacity(nodes_at + nodes.len());
        for (at, part) in [(0, bytes_of(&root)), (hashes_at, hashes), (nodes_at, nodes)] {
            bytes.resize(at, 0);
            bytes.extend_from_slice(part);
        }
        queue.write_at(&mut buffer, 0, &bytes)?;
        Ok(copy.keep(buffer).cast())
    }
}
