//! Graphs, language models and phrases on the device. The twins are in `kernels/space.cuh` and
//! `kernels/words.cuh`.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Weak};

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use rustc_hash::FxHashMap;

use super::queue::{Address, Buffer, Queue};
use crate::Result;
use crate::search::ngrams::NgramWeights;
use crate::search::{Base, Cost, Limits, PhraseTrie, Space};

/// Of the widest load that a kernel makes.
const ALIGNMENT: usize = 16;

/// The copies of values that are still in use on the host. Each is made when it is first needed.
pub(super) struct Resident<T>(FxHashMap<usize, (Weak<T>, Buffers)>);

/// The buffers of one value. The last begins with what describes the others.
#[derive(Default)]
pub(super) struct Buffers(Vec<Buffer>);

pub(super) trait Upload {
    fn upload(&self, queue: &Queue, copy: &mut Buffers) -> Result<Address>;
}

impl<T> Default for Resident<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Upload> Resident<T> {
    pub fn address(&mut self, queue: &Queue, value: &Arc<T>) -> Result<Address> {
        // The weak reference keeps any other value from taking this place in memory.
        let (_, copy) = match self.0.entry(Arc::as_ptr(value).addr()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((Arc::downgrade(value), Buffers::default())),
        };
        copy.0.last().map(|root| root.address).map_or_else(|| value.upload(queue, copy), Ok)
    }

    pub fn evict(&mut self) {
        self.0.retain(|_, (value, _)| value.strong_count() > 0);
    }
}

impl Buffers {
    fn add<T: Pod>(&mut self, queue: &Queue, values: &[T]) -> Result<Address> {
        Ok(self.keep(queue.upload(values)?))
    }

    fn keep(&mut self, buffer: Buffer) -> Address {
        let address = buffer.address;
        self.0.push(buffer);
        address
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct DeviceGraph {
    offsets: Address,
    arcs: Address,
    final_weights: Address,
    ranks: Address,
    start: u32,
    topology: u32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct DeviceNgrams {
    hashes: Address,
    prefixes: Address,
    ngrams: Address,
    backoffs: Address,
    hash_slots: u32,
    ngram_slots: u32,
    weights: NgramWeights,
}

/// Either `graph` or `model` is all zeros.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DeviceSpace {
    graph: DeviceGraph,
    model: DeviceNgrams,
    letters: Address,
    limits: Limits,
    blank: u32,
    least_weight: Cost,
    has_epsilons: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DevicePhrases {
    hashes: Address,
    nodes: Address,
    slots: u32,
    least_weight: Cost,
}

impl Upload for Space {
    fn upload(&self, queue: &Queue, copy: &mut Buffers) -> Result<Address> {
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
                space.model = DeviceNgrams {
                    hashes: copy.add(queue, &model.tables.hashes)?,
                    prefixes: copy.add(queue, &model.tables.prefixes)?,
                    ngrams: copy.add(queue, &model.tables.ngrams)?,
                    backoffs: copy.add(queue, &model.tables.backoffs)?,
                    hash_slots: model.tables.hashes.len() as u32,
                    ngram_slots: model.tables.ngrams.len() as u32,
                    weights: model.weights,
                };
            }
        }
        copy.add(queue, &[space])
    }
}

impl Upload for PhraseTrie {
    fn upload(&self, queue: &Queue, copy: &mut Buffers) -> Result<Address> {
        // Each stream may bring its own, so it takes one buffer and one copy, with the root first.
        let [hashes, nodes]: [&[u8]; 2] = [cast_slice(&self.hashes), cast_slice(&self.nodes)];
        let hashes_at = size_of::<DevicePhrases>().next_multiple_of(ALIGNMENT);
        let nodes_at = (hashes_at + hashes.len()).next_multiple_of(ALIGNMENT);
        let mut buffer = queue.scratch::<u8>(nodes_at + nodes.len())?;
        let root = DevicePhrases {
            hashes: buffer.address + hashes_at as u64,
            nodes: buffer.address + nodes_at as u64,
            slots: self.hashes.len() as u32,
            least_weight: self.least_weight,
        };
        let mut bytes = Vec::with_capacity(nodes_at + nodes.len());
        for (at, part) in [(0, bytes_of(&root)), (hashes_at, hashes), (nodes_at, nodes)] {
            bytes.resize(at, 0);
            bytes.extend_from_slice(part);
        }
        queue.write(&mut buffer, 0, &bytes)?;
        Ok(copy.keep(buffer))
    }
}
