//! Turns one track's packets into samples, in their order.

use symphonia::core::audio::AudioSpec;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_MP1, CODEC_ID_MP2, CODEC_ID_MP3};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder};
use symphonia::core::errors::Error as MediaError;
use symphonia::core::packet::Packet;

use super::codecs::{self, ReadError, contain_panic};

pub(super) struct PacketDecoder {
    pub parameters: AudioCodecParameters,
    decoder: Box<dyn AudioDecoder>,
}

/// What a packet holds.
pub(super) enum PacketSound {
    /// The samples of each channel.
    Samples(AudioSpec, Vec<Vec<f32>>),
    Empty,
    Damaged,
}

impl PacketDecoder {
    pub fn new(parameters: AudioCodecParameters) -> Result<Self, ReadError> {
        Ok(Self { decoder: codecs::decoder(Some(&parameters))?, parameters })
    }

    pub fn decode(&mut self, packet: &Packet) -> Result<PacketSound, ReadError> {
        contain_panic(|| self.try_decode(packet))?
    }

    fn try_decode(&mut self, packet: &Packet) -> Result<PacketSound, ReadError> {
        match self.decoder.decode(packet).map(drop).or_else(|error| self.retry(packet, error)) {
            Ok(()) => {}
            Err(MediaError::DecodeError(_) | MediaError::IoError(_)) => {
                return Ok(PacketSound::Damaged);
            }
            Err(error) => return Err(error.into()),
        }
        let (audio, mut planes) = (self.decoder.last_decoded(), Vec::new());
        if audio.is_empty() {
            return Ok(PacketSound::Empty);
        }
        audio.copy_to_vecs_planar(&mut planes);
        Ok(PacketSound::Samples(audio.spec().clone(), planes))
    }

    /// An MP3 decoder refuses a frame whose rate or channels are not those of its first.
    fn retry(&mut self, packet: &Packet, error: MediaError) -> Result<(), MediaError> {
        let is_mpeg = [CODEC_ID_MP1, CODEC_ID_MP2, CODEC_ID_MP3].contains(&self.parameters.codec);
        let spec = self.decoder.last_decoded().spec().clone();
        let mut fresh = is_mpeg.then(|| codecs::decoder(Some(&self.parameters)).ok()).flatten();
        let differs = |fresh: &mut Box<dyn AudioDecoder>| {
            fresh.decode(packet).is_ok_and(|audio| *audio.spec() != spec)
        };
        self.decoder = fresh.take_if(differs).ok_or(error)?;
        Ok(())
    }
}
