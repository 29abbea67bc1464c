//! Mixes several audio channels into one.

/// A pair's phase is judged by about so many of its latest seconds.
const PHASE_SECONDS: f32 = 0.1;
/// A pair is in opposite phase when its difference has this many times the energy of its sum.
const OPPOSED: f32 = 10.0;
/// It is judged again after each group of this many samples. Each place in a group has energies of its
/// own, so that a processor can update them side by side.
const GROUP: usize = 32;
/// Dialogue is in the centre, and music and effects mostly in the others. So it counts this much more.
const CENTRE_WEIGHT: f32 = 4.0;

/// Averages the channels. A stereo pair in opposite phase would cancel, so it is subtracted for as long as
/// that lasts.
pub(crate) struct Downmix {
    decay: f32,
    /// The recent energies of the pair's sum and of its difference.
    energies: Box<[[f32; GROUP]; 2]>,
    /// The place of the next sample in its group.
    place: usize,
    is_opposed: bool,
}

impl Downmix {
    pub fn new(sample_rate: u32) -> Self {
        let decay = (-(GROUP as f32) / (PHASE_SECONDS * sample_rate as f32)).exp();
        Self { decay, energies: Box::default(), place: 0, is_opposed: false }
    }

    /// Leaves one plane, with the mix. Surround sound has the index of its `centre` channel.
    pub fn mix(&mut self, planes: &mut Vec<Vec<f32>>, centre: Option<usize>) {
        match &mut planes[..] {
            [] | [_] => {}
            [left, right] => self.mix_pair(left, right),
            planes => {
                let weight = |index| if Some(index) == centre { CENTRE_WEIGHT } else { 1.0 };
                let gain = 1.0 / (0..planes.len()).map(weight).sum::<f32>();
                for at in 0..planes[0].len() {
                    let weighted = planes.iter().zip(0..).map(|(it, index)| weight(index) * it[at]);
                    planes[0][at] = gain * weighted.sum::<f32>();
                }
            }
        }
        planes.truncate(1);
    }

    /// Leaves the mix in `left`.
    fn mix_pair(&mut self, left: &mut [f32], right: &[f32]) {
        let head = left.len().min(GROUP - self.place);
        self.mix_in_group(self.place, &mut left[..head], &right[..head]);
        let (left_groups, left_rest) = left[head..].as_chunks_mut::<GROUP>();
        let (right_groups, right_rest) = right[head..].as_chunks::<GROUP>();
        for (left, right) in left_groups.iter_mut().zip(right_groups) {
            self.mix_in_group(0, left, right);
        }
        self.mix_in_group(self.place, left_rest, right_rest);
    }

    /// Takes samples from a `place` in their group on. It is inlined so that whole groups get vector code.
    #[inline(always)]
    fn mix_in_group(&mut self, place: usize, left: &mut [f32], right: &[f32]) {
        let (decay, sign) = (self.decay, if self.is_opposed { -1.0 } else { 1.0 });
        // The floor keeps silence from decaying into subnormal numbers, which are slow.
        let decayed = |energy: f32, mix: f32| energy * decay + (mix * mix + 1e-20);
        let (end, [sums, differences]) = (place + left.len(), &mut *self.energies);
        for (at, (left, right)) in (place..end).zip(left.iter_mut().zip(right)) {
            sums[at] = decayed(sums[at], *left + right);
            differences[at] = decayed(differences[at], *left - right);
            *left = 0.5 * (*left + sign * right);
        }
        self.place = end % GROUP;
        if end == GROUP {
            let (sum, difference) = (total(sums), total(differences));
            self.is_opposed = difference > if self.is_opposed { sum } else { OPPOSED * sum };
        }
    }
}

/// Adds four at a time, which is faster than one after another.
fn total(energies: &[f32; GROUP]) -> f32 {
    let add = |sums: [f32; 4], next: &[f32; 4]| std::array::from_fn(|at| sums[at] + next[at]);
    energies.as_chunks().0.iter().fold([0.0; 4], add).iter().sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mix_follows_a_phase_that_changes_whatever_the_packets() {
        let left = Vec::from_iter((0..48_000).map(|at| (at as f32 * 0.1).sin()));
        let sign = |at: usize| if (16_000..32_000).contains(&at) { -1.0 } else { 1.0 };
        let right = Vec::from_iter(left.iter().enumerate().map(|(at, sample)| sign(at) * sample));
        let mixed = |len: usize| {
            let (mut downmix, mut mixed) = (Downmix::new(16_000), Vec::new());
            for (left, right) in left.chunks(len).zip(right.chunks(len)) {
                let mut planes = vec![left.to_vec(), right.to_vec()];
                downmix.mix(&mut planes, None);
                mixed.append(&mut planes[0]);
            }
            mixed
        };
        let whole = mixed(48_000);
        assert_eq!(mixed(7), whole);
        for settled in [0..16_000, 20_000..32_000, 34_000..48_000] {
            assert_eq!(whole[settled.clone()], left[settled]);
        }
    }

    #[test]
    fn the_centre_counts_most_and_no_channel_is_lost() {
        let mut planes =
            Vec::from_iter((0..6).map(|own| (0..6).map(|at| f32::from(at == own)).collect()));
        Downmix::new(48_000).mix(&mut planes, Some(2));
        assert_eq!(planes, [[1.0, 1.0, 4.0, 1.0, 1.0, 1.0].map(|weight| weight / 9.0)]);
    }
}
