//! Keeps a recording at the rate and the channels that it began with, when a later part has others.

use crate::capture::{CheckedSamples, Resampler};

pub(super) struct RateKeeper {
    rate: u32,
    /// One for each channel, while the audio has another rate.
    resamplers: Vec<Resampler>,
}

impl RateKeeper {
    pub fn new(rate: u32) -> Self {
        Self { rate, resamplers: Vec::new() }
    }

    /// Converts `planes` that have this `rate`. They may come out empty, since a filter holds some back.
    pub fn convert(&mut self, planes: &mut [Vec<f32>], rate: u32) -> Result<(), String> {
        if self.resamplers.first().map_or(self.rate, Resampler::rate) == rate {
            for (resampler, plane) in self.resamplers.iter_mut().zip(planes) {
                let input = std::mem::take(plane);
                let input = CheckedSamples::new(&input)?;
                resampler.push(input, |samples| plane.extend_from_slice(samples));
            }
            return Ok(());
        }
        let mut tails = vec![Vec::new(); planes.len()];
        self.flush(&mut tails);
        if rate != self.rate {
            let resampler = |_| Resampler::between(rate, self.rate);
            self.resamplers = (0..planes.len()).map(resampler).collect::<Result<_, _>>()?;
        }
        self.convert(planes, rate)?;
        planes.iter_mut().zip(tails).for_each(|(plane, tail)| drop(plane.splice(..0, tail)));
        Ok(())
    }

    /// Adds what the filters still hold to the `planes`.
    pub fn flush(&mut self, planes: &mut [Vec<f32>]) {
        for (mut resampler, plane) in self.resamplers.drain(..).zip(planes) {
            resampler.flush(|samples| plane.extend_from_slice(samples));
        }
    }
}

/// Leaves `count` planes. Missing ones are silent, and surplus ones are added to the last.
pub(super) fn fit_channels(planes: &mut Vec<Vec<f32>>, count: usize) {
    for surplus in planes.split_off(count.min(planes.len())) {
        planes[count - 1].iter_mut().zip(surplus).for_each(|(sum, sample)| *sum += sample);
    }
    planes.resize(count, vec![0.0; if planes.len() < count { planes[0].len() } else { 0 }]);
}
