//! A lattice with words on its arcs, for n-best lists and for Kaldi's tools.
//!
//! Where pieces spell the words, a node becomes one state for each unfinished word that reaches it,
//! and a word stands on the arc that begins the next.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::join_bytes;
use crate::resources::{Resources, Words};
use crate::search::{Cost, Lattice, Link, ROOT};

/// The most unfinished words that are kept at one node. More arise only in noise, and are pruned.
const MAX_STATES_PER_NODE: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct WordArc {
    pub from: u32,
    pub to: u32,
    /// It is `None` if the arc consumes no frame.
    pub label: Option<u16>,
    /// An index into [`WordLattice::words`], or 0.
    pub word: u32,
    pub weight: Cost,
    /// The acoustic cost, relative to that of the frame's best label.
    pub acoustic: Cost,
}

/// Arcs are in the order of their sources, and lead to higher states. The first state is the
/// start, and the last is the only final one.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct WordLattice {
    pub arcs: Vec<WordArc>,
    pub states: u32,
    /// The words of the arcs. The first is empty, and stands for no word.
    pub words: Vec<String>,
}

type States = SmallVec<[u32; 4]>;

struct WordState {
    /// The word so far, as an index into the builder's texts.
    spelled: u32,
    cost: i64,
}

struct WordLatticeBuilder<'a> {
    resources: &'a Resources,
    states: Vec<WordState>,
    arcs: Vec<WordArc>,
    texts: Vec<String>,
    numbers: FxHashMap<String, u32>,
    /// Maps a text and a piece's label to the longer text. A graph's output label is paired with 0.
    extensions: FxHashMap<(u32, u32), u32>,
}

impl WordLattice {
    pub(super) fn new(lattice: &Lattice, resources: &Resources) -> Self {
        let (links, own) = (&lattice.links, |link: &Link| i64::from(link.weight + link.acoustic));
        // The tables are indexed by node, and the root has the last slot.
        let slot = |node: u32| (node as usize).min(links.len());
        let mut to_end = vec![i64::MAX / 2; links.len() + 1];
        to_end[slot(lattice.end())] = 0;
        for link in links.iter().rev() {
            to_end[slot(link.from)] =
                to_end[slot(link.from)].min(own(link) + to_end[slot(link.to)]);
        }
        let best = to_end[slot(ROOT)];
        let limit = best + i64::from(resources.space.limits.lattice_beam.max(0));

        let mut builder = WordLatticeBuilder::new(resources);
        builder.states.reserve(links.len());
        builder.arcs.reserve(links.len() + 1);
        let mut states_at = vec![States::new(); links.len() + 1];
        states_at[slot(ROOT)].push(0);
        for link in links {
            let mut sources = std::mem::take(&mut states_at[slot(link.from)]);
            builder.keep_likeliest(&mut sources);
            for &from in &sources {
                let cost = builder.states[from as usize].cost + own(link);
                if cost + to_end[slot(link.to)] <= limit {
                    builder.follow(from, link, cost, &mut states_at[slot(link.to)]);
                }
            }
            states_at[slot(link.from)] = sources;
        }
        builder.finish(&states_at[slot(lattice.end())])
    }
}

impl<'a> WordLatticeBuilder<'a> {
    fn new(resources: &'a Resources) -> Self {
        Self {
            resources,
            states: vec![WordState { spelled: 0, cost: 0 }],
            arcs: Vec::new(),
            texts: vec![String::new()],
            numbers: [(String::new(), 0)].into_iter().collect(),
            extensions: FxHashMap::default(),
        }
    }

    /// The choice does not depend on the order of links, which differs between devices.
    fn keep_likeliest(&self, states: &mut States) {
        if states.len() > MAX_STATES_PER_NODE {
            let own = |&state: &u32| &self.states[state as usize];
            states.sort_unstable_by_key(|it| (own(it).cost, &self.texts[own(it).spelled as usize]));
            states.truncate(MAX_STATES_PER_NODE);
        }
    }

    /// Adds the arc that takes the `link` from a state. `targets` are the states of the node that
    /// the link leads to.
    fn follow(&mut self, from: u32, link: &Link, cost: i64, targets: &mut States) {
        let (resources, before) = (self.resources, self.states[from as usize].spelled);
        let piece = resources.vocabulary.piece(link.label.into());
        let (word, spelled) = match &resources.words {
            Words::Listed(names) if link.output != 0 => {
                (self.extended(0, link.output, &names[link.output as usize]), 0)
            }
            Words::Listed(_) => (0, 0),
            _ if !link.kind.begins_piece() => (0, before),
            _ if piece.starts_word => (before, self.extended(0, link.label.into(), &piece.text)),
            _ => (0, self.extended(before, link.label.into(), &piece.text)),
        };
        let to = targets
            .iter()
            .copied()
            .find(|&state| self.states[state as usize].spelled == spelled)
            .unwrap_or_else(|| {
                targets.push(self.states.len() as u32);
                self.states.push(WordState { spelled, cost });
                self.states.len() as u32 - 1
            });
        self.states[to as usize].cost = cost.min(self.states[to as usize].cost);
        let label = link.kind.consumes_frame().then_some(link.label);
        self.arcs.push(WordArc {
            from,
            to,
            label,
            word,
            weight: link.weight,
            acoustic: link.acoustic,
        });
    }

    fn extended(&mut self, text: u32, label: u32, letters: &str) -> u32 {
        *self.extensions.entry((text, label)).or_insert_with(|| {
            *self.numbers.entry(self.texts[text as usize].clone() + letters).or_insert_with_key(
                |text| {
                    self.texts.push(text.clone());
                    self.texts.len() as u32 - 1
                },
            )
        })
    }

    /// Joins the states at the end, drops those that lead nowhere, and puts the rest in order.
    fn finish(mut self, ends: &[u32]) -> WordLattice {
        let last = self.states.len() as u32;
        let closing = |&from: &u32| WordArc {
            from,
            to: last,
            label: None,
            word: self.states[from as usize].spelled,
            weight: 0,
            acoustic: 0,
        };
        self.arcs.extend(ends.iter().map(closing));

        let mut leads_on = vec![false; last as usize + 1];
        leads_on[last as usize] = true;
        self.arcs
            .iter()
            .rev()
            .for_each(|arc| leads_on[arc.from as usize] |= leads_on[arc.to as usize]);
        self.arcs.retain(|arc| leads_on[arc.to as usize]);

        // All arcs into a state come before any out of it, so states are in order as they are left.
        let (mut numbers, mut states) = (vec![None; last as usize + 1], 0);
        for state in self.arcs.iter().map(|arc| arc.from).chain([last]) {
            if numbers[state as usize].is_none() {
                (numbers[state as usize], states) = (Some(states), states + 1);
            }
        }
        let number = |state: u32| numbers[state as usize];
        let renumbered =
            |arc: &WordArc| Some(WordArc { from: number(arc.from)?, to: number(arc.to)?, ..*arc });
        let mut arcs: Vec<WordArc> = self.arcs.iter().filter_map(renumbered).collect();
        arcs.sort_by_key(|arc| arc.from);
        self.texts.iter_mut().for_each(join_bytes);
        WordLattice { arcs, states, words: self.texts }
    }
}
