//! The rounds on the CPU. The CUDA twin is `choose` in `kernels/transducer.cu`.

use super::settings::{LabelSampling, Rules};
use super::task::{BeamMove, Hypothesis, NONE, SLEEPS, Task, WINS};
use crate::search::space::{Key, View};
use crate::search::{Shortlist, cost};
use crate::support::random::scramble;

/// What the network is asked for one hypothesis.
pub(crate) struct Query<'a> {
    /// It first takes in `label`, if there is one.
    pub state: &'a mut [f32],
    pub label: Option<u32>,
    /// Of the encoder's output.
    pub row: usize,
}

/// `network` gives the logits of each query: the labels', the durations', and any padding.
pub(crate) fn run_on_cpu(tasks: &mut [Task], mut network: impl FnMut(&mut [Query]) -> Vec<f32>) {
    loop {
        let mut queries = Vec::new();
        for task in tasks.iter_mut() {
            let Some((frame, row)) = task.next_frame().zip(task.next_row()) else { continue };
            let own = task
                .hypotheses
                .iter_mut()
                .zip(task.states.chunks_mut(task.space.rules().size.state_len()));
            for (hypothesis, state) in own.filter(|it| it.0.wake == frame) {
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
        let (view, Rules { sampling, size, .. }) =
            (View { space, phrases: self.phrases.as_deref() }, space.rules());
        for (&from, source) in self.hypotheses.iter().zip(0..) {
            let sleep = BeamMove {
                frame,
                weight: 0,
                acoustic: 0,
                slack: WINS,
                label: SLEEPS,
                source,
                target: 0,
            };
            if from.wake > frame {
                candidates.push((from, sleep));
                continue;
            }
            let (labels, durations) =
                logits.next().expect("it was asked").split_at(space.letters.len());
            let is_longer =
                |best: usize, own: usize| if durations[own] > durations[best] { own } else { best };
            let duration = (0..size.durations).fold(0, is_longer) as u32;
            let mut offers = offers(&space.shortlist, labels);
            if sampling.temperature > 0.0 {
                offers = vec![offers[sampling.draw(&offers, &from)]];
            }
            for (score, label) in offers {
                let (mut next, mut step) =
                    (from, BeamMove { acoustic: cost(-score), label: label as u16, ..sleep });
                let mut stays = false;
                if label != space.blank() {
                    view.consume(Key { label: space.blank(), ..from.key }, label, |taken| {
                        next.key = Key { label: from.key.label << 16 | label, ..taken.key };
                        (next.pending, step.weight) = (label, taken.weight);
                    });
                    stays = duration == 0 && from.symbols + 1 < size.most_symbols as u32;
                }
                next.cost += step.weight + step.acoustic;
                (next.wake, next.symbols) =
                    if stays { (frame, from.symbols + 1) } else { (frame + duration.max(1), 0) };
                candidates.push((next, step));
            }
        }
        candidates
    }

    fn choose(&mut self, mut candidates: Vec<(Hypothesis, BeamMove)>) {
        let size = self.space.rules().size;
        candidates.sort_by_key(|candidate| candidate.0.cost);
        let (best, limits) = (candidates[0].0.cost, self.space.limits);
        let (mut winners, mut losers, mut states) =
            (Vec::<Hypothesis>::new(), Vec::new(), Vec::new());
        for (mut next, step) in
            candidates.into_iter().take_while(|it| it.0.cost <= best + limits.beam)
        {
            next.cost -= best;
            match winners.iter().position(|it| (it.key, it.wake) == (next.key, next.wake)) {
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

/// The likeliest usable labels with their log-probabilities, best first.
fn offers(shortlist: &Shortlist, logits: &[f32]) -> Vec<(f32, u32)> {
    let usable = logits.iter().zip(&shortlist.usable).zip(0..).filter(|it| *it.0.1);
    let usable = usable.map(|((&logit, _), label)| (logit, label));
    let best = usable.clone().map(|offer| offer.0).fold(f32::NEG_INFINITY, f32::max);
    // What lies further below adds nothing to a sum of f32.
    let mut offers =
        Vec::from_iter(usable.filter(|offer| offer.0 >= best - shortlist.beam.max(25.0)));
    let log_total = offers.iter().map(|offer| (offer.0 - best).exp()).sum::<f32>().ln();
    offers.retain(|offer| offer.0 >= best - shortlist.beam);
    offers.sort_by(|a, b| b.0.total_cmp(&a.0));
    offers.truncate(shortlist.len);
    offers.iter_mut().for_each(|offer| offer.0 = offer.0 - best - log_total);
    // Only NaN leaves none.
    if offers.is_empty() { vec![(0.0, shortlist.blank)] } else { offers }
}

impl LabelSampling {
    /// It depends on the place in the utterance, and not on the batch.
    fn draw(&self, offers: &[(f32, u32)], from: &Hypothesis) -> usize {
        let mut mass = 0.0;
        let add = |offer: &(f32, u32)| {
            mass += ((offer.0 - offers[0].0) / self.temperature).exp();
            mass
        };
        let sums = Vec::from_iter(offers.iter().map(add));
        let last = sums.partition_point(|&sum| sum < self.top_p * mass);
        let place =
            u64::from(from.wake) << 40 ^ u64::from(from.symbols) << 32 ^ u64::from(from.key.label);
        let share = (scramble(scramble(self.seed) ^ place) >> 40) as f32 / (1 << 24) as f32;
        sums.partition_point(|&sum| sum < share * sums[last])
    }
}
