//! The library's interface to the search alone.

use std::fmt::{self, Debug};
use std::sync::Arc;

use super::{Labels, StoredDecoder, StoredScores, StoredUtterance};
use crate::{Config, Error, Mode, PhraseList, Resources, Result, TextOptions, Transcript};

/// Decodes the scores of any CTC model, with a language model, phrases, a grammar or a graph. It loads no network.
///
/// ```
/// use sayso::{Config, CtcDecoder, Labels};
///
/// let labels = Labels::new(&["<blank>", " ", "a", "t"], None)?;
/// let mut decoder = CtcDecoder::new(&Config::default(), &labels, 20)?;
/// let frames = [[0.0, 0.0, 9.0, 0.0], [9.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 9.0]];
/// assert_eq!(decoder.decode(vec![frames.concat()], None)?[0].text(), "at");
/// # Ok::<(), sayso::Error>(())
/// ```
pub struct CtcDecoder {
    decoder: StoredDecoder,
    text: TextOptions,
}

impl Debug for CtcDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CtcDecoder").field("device", &self.decoder.device()).finish_non_exhaustive()
    }
}

impl CtcDecoder {
    /// Of the `config` it takes the device, the text options, and what
    /// [`Engine::load_resources`](crate::Engine::load_resources) does. `frame_ms` is the length of the
    /// model's frames, from which words get their times.
    ///
    /// # Errors
    /// [`Error::Config`] or [`Error::Device`].
    pub fn new(config: &Config, labels: &Labels, frame_ms: u16) -> Result<Self> {
        config.validate()?;
        if !(1..=1000).contains(&frame_ms) {
            return Err(Error::Config("frame_ms must be from 1 to 1000".into()));
        }
        let decoder = StoredDecoder::for_labels(config, labels.0.clone(), frame_ms, Mode::File)?;
        Ok(Self { decoder, text: config.text.clone() })
    }

    /// The resources that a [`PhraseList`] for this decoder is made with.
    pub fn resources(&self) -> &Arc<Resources> {
        self.decoder.resources()
    }

    /// Returns a transcript for each utterance, which is `[frames, labels]` of logits or
    /// log-probabilities. A GPU searches them all at once.
    ///
    /// # Errors
    /// [`Error::Input`] for an utterance that is not whole frames or has NaN, [`Error::Config`] if the
    /// `phrases` are for other resources, and [`Error::Device`].
    pub fn decode(
        &mut self,
        utterances: Vec<Vec<f32>>,
        phrases: Option<&PhraseList>,
    ) -> Result<Vec<Transcript>> {
        let (decoder, resources) = (&self.decoder, self.resources());
        let phrases =
            phrases.map_or(Ok(resources.phrases.clone()), |list| list.for_resources(resources))?;
        let checked = |(index, values)| {
            let (key, labels) = (format!("utterance {index}"), resources.vocabulary.pieces.len());
            let scores = StoredScores { key, labels, values };
            scores.check(labels).map_err(|problem| Error::input(&scores.key, problem))?;
            Ok(scores)
        };
        let all: Vec<_> = utterances.into_iter().enumerate().map(checked).collect::<Result<_>>()?;
        let mut transcripts = Vec::new();
        for group in all.chunks(decoder.lanes()) {
            let utterance = |scores| StoredUtterance { scores, phrases: phrases.clone() };
            let group = Vec::from_iter(group.iter().map(utterance));
            let decoded = decoder.run(&decoder.plan(&group, group.len())?)?;
            transcripts.extend(decoded.iter().map(|it| it.rewritten(&self.text)));
        }
        Ok(transcripts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use crate::testing::skip;

    #[test]
    fn searches_that_run_side_by_side_on_a_gpu_give_each_utterance_its_own_text() {
        let labels = Labels::new(&["<blank>", "a", "b", "c"], None).unwrap();
        let config = Config { device: Device::Cuda(0), ..Config::default() };
        let mut decoder = match CtcDecoder::new(&config, &labels, 20) {
            Ok(decoder) => decoder,
            Err(why) => return skip("GPU", &why),
        };
        let rng = &mut fastrand::Rng::with_seed(0);
        let text = |_| String::from_iter((0..rng.usize(1..12)).map(|_| rng.char('a'..='c')));
        let texts = Vec::from_iter((0..decoder.decoder.lanes() + 100).map(text));
        // Each letter has one frame, and a blank after it.
        let frame = |best: u8| (0..4).map(move |label| if label == best { 20.0 } else { 0.0 });
        let scores = |text: &String| {
            text.bytes().flat_map(|letter| [letter - b'a' + 1, 0]).flat_map(frame).collect()
        };
        let decoded = decoder.decode(texts.iter().map(scores).collect(), None).unwrap();
        assert!(decoded.iter().map(Transcript::text).eq(texts));
    }
}
