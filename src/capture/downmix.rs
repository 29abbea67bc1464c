//! Mixes several audio channels into one.

/// Averages the channels. A stereo pair that is wired in opposite phase would cancel, so it is
/// subtracted instead.
#[derive(Default)]
pub(crate) struct Downmix {
    /// The energies of the pair's sum and of its difference so far.
    in_phase: f64,
    opposed: f64,
}

impl Downmix {
    /// Writes the mix into the first plane.
    pub fn mix(&mut self, planes: &mut [Vec<f32>]) {
        let gain = 1.0 / planes.len() as f32;
        let mut sign = 1.0;
        if let [left, right] = planes {
            for (left, right) in left.iter().zip(right.iter()) {
                self.in_phase += f64::from(left + right).powi(2);
                self.opposed += f64::from(left - right).powi(2);
            }
            if self.opposed > 10.0 * self.in_phase {
                sign = -1.0;
            }
        }
        let [mono, others @ ..] = planes else { return };
        for plane in others {
            mono.iter_mut().zip(plane).for_each(|(sum, sample)| *sum += sign * *sample);
        }
        mono.iter_mut().for_each(|sum| *sum *= gain);
    }
}
