//! The saved states of the encoder and the decoders, which are the same on every device.

use serde::{Deserialize, Serialize};

use crate::acoustic::{Context, Fill};
use crate::features::Statistics;
use crate::model::Dimensions;
use crate::pipeline::{DecoderState, EncoderState};
use crate::search::transducer::Beam;
use crate::search::{Frontier, Space};

/// A channel's feature statistics, and the frames that its layers look back on.
#[derive(Serialize, Deserialize)]
pub(crate) struct ConformerState {
    pub statistics: Statistics,
    pub context: Context,
}

impl EncoderState for ConformerState {
    fn is_valid(&self, size: &Dimensions, fill: Fill) -> bool {
        self.statistics.is_valid(size.mel_bins, fill.committed_frames)
            && self.context.is_valid(size, fill)
    }
}

impl DecoderState for Frontier {
    fn frontier(&mut self) -> &mut Frontier {
        self
    }

    fn fits(&self, space: &Space) -> bool {
        Frontier::fits(self, space)
    }

    fn is_valid(&self, space: &Space) -> bool {
        Frontier::is_valid(self, space)
    }
}

impl DecoderState for Beam {
    fn frontier(&mut self) -> &mut Frontier {
        &mut self.trail
    }

    /// A beam is kept on the host, where it can have any size.
    fn fits(&self, _: &Space) -> bool {
        true
    }

    fn is_valid(&self, space: &Space) -> bool {
        Beam::is_valid(self, space)
    }
}
