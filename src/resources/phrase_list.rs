//! Phrases that are prepared once, for any number of streams.

use std::fmt::{self, Debug};
use std::sync::Arc;

use super::{Phrase, Phrases, Resources};
use crate::{Error, Result};

/// Words and phrases to listen for, spelled for one set of [`Resources`]. Clones share the work.
///
/// ```
/// # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
/// # let engine = sayso::Engine::new(&config)?;
/// let mut options = sayso::StreamOptions::new(sayso::Mode::Live);
/// options.phrases = Some(sayso::PhraseList::new(engine.resources(), &["Milo", "Flamenco:2"])?);
/// let stream = engine.stream_with(&options, 16_000)?;
/// # Ok::<(), sayso::Error>(())
/// ```
#[derive(Clone)]
pub struct PhraseList {
    resources: Arc<Resources>,
    phrases: Option<Arc<Phrases>>,
    warnings: Vec<String>,
}

impl PhraseList {
    /// Each of the `phrases` is like a line of a phrases file. They count beside the phrases of the
    /// resources' own configuration. Thousands of them take some milliseconds.
    ///
    /// # Errors
    /// [`Error::Input`] for more than 20,000 phrases, one of over 200 bytes, or a weight that is not
    /// from 0 to 10. [`Error::Config`] if the resources have a graph.
    pub fn new(resources: &Arc<Resources>, phrases: &[impl AsRef<str>]) -> Result<Self> {
        Self::from_source(resources, "the phrases", phrases)
    }

    /// Like [`Self::new`], but errors name the `source` of the phrases.
    pub(crate) fn from_source(
        resources: &Arc<Resources>,
        source: &str,
        phrases: &[impl AsRef<str>],
    ) -> Result<Self> {
        let (parsed, mut warnings) = (Phrase::parse_all(source, phrases)?, Vec::new());
        let phrases = resources.with_phrases_warning(source, parsed, |text| warnings.push(text))?;
        Ok(Self { resources: resources.clone(), phrases, warnings })
    }

    /// Says which phrases were left out because the model cannot spell them.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Returns the phrases for a stream that has these `resources`.
    pub(crate) fn for_resources(&self, resources: &Arc<Resources>) -> Result<Option<Arc<Phrases>>> {
        if !Arc::ptr_eq(&self.resources, resources) {
            let problem =
                "the phrase list is for other resources; make it with those of the stream";
            return Err(Error::Config(problem.into()));
        }
        Ok(self.phrases.clone())
    }
}

impl Debug for PhraseList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PhraseList").field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
