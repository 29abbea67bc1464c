//! A transducer's decoder. Its beams are on the host, and only their rounds run on the device.

use crate::Result;
use crate::pipeline::Decoder;
use crate::search::transducer::{Beam, BeamSearch, Task};
use crate::search::{Outcome, SearchLane, Space};
use crate::support::units::ChannelId;

/// A transducer's prediction and joint networks on one device.
pub(super) trait Predictor: Send + 'static {
    /// The encoder's output.
    type Frames: Send + 'static;

    /// Runs all the rounds of each task.
    fn finish(&mut self, tasks: &mut [Task], frames: &Self::Frames) -> Result<()>;
}

pub(super) struct TransducerDecoder<P> {
    predictor: P,
    search: BeamSearch,
}

impl<P> TransducerDecoder<P> {
    pub fn new(predictor: P) -> Self {
        Self { predictor, search: BeamSearch::default() }
    }
}

impl<P: Predictor> Decoder for TransducerDecoder<P> {
    type State = Beam;
    type Input = P::Frames;

    fn advance(&mut self, lanes: &[SearchLane], frames: &P::Frames) -> Result<Vec<Outcome>> {
        self.search.advance(lanes, |tasks| self.predictor.finish(tasks, frames))
    }

    fn save(&mut self, channel: ChannelId) -> Result<Beam> {
        Ok(self.search.save(channel))
    }

    fn load(&mut self, channel: ChannelId, _: &Space, beam: Beam) -> Result<()> {
        self.search.load(channel, beam);
        Ok(())
    }

    fn close(&mut self, channel: ChannelId) {
        self.search.close(channel);
    }
}
