//! The rounds on the CPU. The CUDA twin is `choose` in `kernels/transducer_beam.cuh`.

use super::settings::{LabelSampling, TransducerSettings};
use super::task::{BeamMove, Hypothesis, NO_LABEL, NONE, Task, WINNER};
use crate::search::prefixes::Letters;
use crate::search::space::{Key, SpaceView};
use crate::search::{Shortlist, Space, cost};
use crate::support::random::scramble;

/// The input to the prediction and joint networks for one hypothesis.
pub(crate) struct Query<'a> {
    /// The prediction network's state, which is first advanced by `label` if there is one.
    pub state: &'a mut [f32],
    pub label: Option<u32>,
    /// The row of the encoder's output.
    pub row: usize,
}

/// Runs each task to its end. `network` returns a row for each query, which holds the labels'
/// logits, the durations' logits, and any padding.
pub(crate) fn run_on_cpu(tasks: &mut [Task], mut network: impl FnMut(&mut [Query]) -> Vec<f32>) {
    loop {
        let mut queries = Vec::new();
        for task in tasks.iter_mut() {
            let Some((frame, row)) = task.next_frame().zip(task.next_row()) else { continue };
            let own = task
                .hypotheses
                .iter_mut()
                .zip(task.states.chunks_mut(task.space.transducer_settings().size.state_len()));
            for (hypothesis, state) in own.filter(|it| it.0.due_frame == frame) {
                let label = std::mem::replace(&mut hypothesis.pending, NONE);
                queries.push(Query { state, label: (label != NONE).then_some(label), row });
            }
        }
        if queries.is_empty() {
            return;
        }
        let logits = network(&mut queries);
        let mut rows = logits.chunks(logits.len() / queries.len());
        for task in tasks.iter_mut() {
            if let Some(frame) = task.next_frame() {
                let candidates = task.expand(frame, &mut rows);
                task.choose(candidates);
            }
        }
    }
}

impl Task {
    fn expand<'a>(
        &self,
        frame: u32,
        logits: &mut impl Iterator<Item = &'a [f32]>,
    ) -> Vec<(Hypothesis, BeamMove)> {
        let (space, mut candidates) = (&*self.space, Vec::new());
        let (view, TransducerSettings { sampling, size, .. }) =
            (SpaceView { space, phrases: self.phrases.as_deref() }, space.transducer_settings());
        for (&from, source) in self.hypotheses.iter().zip(0..) {
            let wait = BeamMove {
                frame,
                weight: 0,
                acoustic: 0,
                slack: WINNER,
                label: NO_LABEL,
                source,
                target: 0,
            };
            if from.due_frame > frame {
                candidates.push((from, wait));
                continue;
            }
            let (labels, durations) =
                logits.next().expect("it was asked").split_at(space.letters.len());
            let is_longer =
                |best: usize, own: usize| if durations[own] > durations[best] { own } else { best };
            let duration = (0..size.durations).fold(0, is_longer) as u32;
            let mut top = top_labels(&space.shortlist, labels);
            if sampling.temperature > 0.0 {
                top = vec![top[sampling.draw(&top, &from)]];
            }
            if self.phrases.is_some() {
                let best = top[0].1;
                top.retain(|&(_, label)| !changes_word_count(space, best, label));
            }
            for (score, label) in top {
                let (mut next, mut step) =
                    (from, BeamMove { acoustic: cost(-score), label: label as u16, ..wait });
                let mut stays = false;
                if label != space.blank() {
                    view.consume(Key { label: space.blank(), ..from.key }, label, |taken| {
                        next.key = Key { label: from.key.label << 16 | label, ..taken.key };
                        (next.pending, step.weight) = (label, taken.weight);
                    });
                    stays = duration == 0 && from.symbols + 1 < size.most_symbols as u32;
                }
                next.cost += step.weight + step.acoustic;
                (next.due_frame, next.symbols) =
                    if stays { (frame, from.symbols + 1) } else { (frame + duration.max(1), 0) };
                candidates.push((next, step));
            }
        }
        candidates
    }

    fn choose(&mut self, mut candidates: Vec<(Hypothesis, BeamMove)>) {
        let size = self.space.transducer_settings().size;
        candidates.sort_by_key(|candidate| candidate.0.cost);
        let (best, limits) = (candidates[0].0.cost, self.space.limits);
        let (mut winners, mut losers, mut states) =
            (Vec::<Hypothesis>::new(), Vec::new(), Vec::new());
        for (mut next, step) in
            candidates.into_iter().take_while(|it| it.0.cost <= best + limits.beam)
        {
            next.cost -= best;
            match winners.iter().position(|it| (it.key, it.due_frame) == (next.key, next.due_frame))
            {
                Some(target) => {
                    let slack = next.cost - winners[target].cost;
                    if slack <= limits.lattice_beam && losers.len() + 1 < self.width {
                        losers.push(BeamMove { slack, target: target as u8, ..step });
                    }
                }
                None if winners.len() < self.width => {
                    self.moves.push(BeamMove { target: winners.len() as u8, ..step });
                    states.extend(
                        self.states
                            .chunks(size.state_len())
                            .nth(step.source.into())
                            .into_iter()
                            .flatten(),
                    );
                    winners.push(next);
                }
                None => {}
            }
        }
        self.moves.extend(losers);
        (self.hypotheses, self.states) = (winners, states);
    }
}

/// Whether taking `label` in place of the `best` one adds a word or drops one.
///
/// A phrase's bonus may pay for another word, but not for that. Once a word has been added, the
/// prediction network goes on with it cheaply, and would repeat a short phrase through any silence.
fn changes_word_count(space: &Space, best: u32, label: u32) -> bool {
    let (best, own) = (&space.letters[best as usize], &space.letters[label as usize]);
    let is_silent = |letters: &Letters| letters.len == 0 && letters.starts_word == 0;
    (is_silent(best) && own.starts_word != 0) || (is_silent(own) && best.starts_word != 0)
}

/// Returns the likeliest usable labels with their log-probabilities, best first.
fn top_labels(shortlist: &Shortlist, logits: &[f32]) -> Vec<(f32, u32)> {
    let usable = logits.iter().zip(&shortlist.usable).zip(0..).filter(|it| *it.0.1);
    let usable = usable.map(|((&logit, _), label)| (logit, label));
    let best = usable.clone().map(|entry| entry.0).fold(f32::NEG_INFINITY, f32::max);
    // A label more than 25 nats below the best adds nothing to a sum in f32.
    let mut top = Vec::from_iter(usable.filter(|entry| entry.0 >= best - shortlist.beam.max(25.0)));
    let log_total = top.iter().map(|entry| (entry.0 - best).exp()).sum::<f32>().ln();
    top.retain(|entry| entry.0 >= best - shortlist.beam);
    top.sort_by(|a, b| b.0.total_cmp(&a.0));
    top.truncate(shortlist.len);
    top.iter_mut().for_each(|entry| entry.0 = entry.0 - best - log_total);
    // The list is empty only if the logits are NaN.
    if top.is_empty() { vec![(0.0, shortlist.blank)] } else { top }
}

impl LabelSampling {
    /// Returns the index of the sampled label. The random number depends on the position in the
    /// utterance, and not on the batch.
    fn draw(&self, top: &[(f32, u32)], from: &Hypothesis) -> usize {
        let mut mass = 0.0;
        let add = |entry: &(f32, u32)| {
            mass += ((entry.0 - top[0].0) / self.temperature).exp();
            mass
        };
        let sums = Vec::from_iter(top.iter().map(add));
        let last = sums.partition_point(|&sum| sum < self.top_p * mass);
        let place = u64::from(from.due_frame) << 40
            ^ u64::from(from.symbols) << 32
            ^ u64::from(from.key.label);
        let share = (scramble(scramble(self.seed) ^ place) >> 40) as f32 / (1 << 24) as f32;
        sums.partition_point(|&sum| sum < share * sums[last])
    }
}
