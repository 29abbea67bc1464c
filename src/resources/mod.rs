//! Decoding resources. This module reads phrases, language models, grammars and graphs, and builds
//! the spaces that the search runs in.

mod error;
mod grammar;
mod language;
pub(crate) mod ngram;
mod openfst;
mod pasted;
mod phrase_list;
mod phrases;
mod respelling;
mod spelling;
mod transducer;

use std::fmt::{self, Debug};
use std::sync::{Arc, OnceLock};

use tracing::warn;

use crate::model::{Decoding, Language, Profile, Vocabulary};
use crate::search::ngrams::{NgramWeights, Ngrams};
use crate::search::prefixes::Letters;
use crate::search::{Base, Cost, Graph, Limits, Shortlist, Space, cost};
use crate::{Config, Error, Result, SearchConfig};
use error::ResourceError;
pub use phrase_list::PhraseList;
pub(crate) use phrases::{Form, LONGEST_PHRASE_BYTES, Phrase, Phrases};
pub(crate) use respelling::Respellings;
use spelling::Alphabet;
pub(crate) use spelling::{fold, is_punctuation};

/// Decoding resources: a language model, grammar or graph, the configured phrases, and the settings
/// of the search, made ready for one model.
///
/// An engine has those of its [`Config`]. [`Engine::load_resources`](crate::Engine::load_resources)
/// loads others, which a stream can [choose](crate::StreamOptions::resources).
pub struct Resources {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) profile: Profile,
    pub(crate) space: Arc<Space>,
    pub(crate) words: Words,
    /// The phrases of the configuration, which every stream starts with.
    pub(crate) phrases: Option<Arc<Phrases>>,
    /// The language of the configuration.
    pub(crate) language: Option<&'static Language>,
    alphabet: Alphabet,
    phrase_bonus: f32,
    checksum: OnceLock<u32>,
}

/// Where the words of a result come from.
pub(crate) enum Words {
    /// The pieces spell them.
    Open,
    Grammar {
        respellings: Respellings,
        /// The highest acoustic cost at which a path still matches, before the allowance for its
        /// letters is added. It is `None` if nothing is rejected.
        rejection: Option<Cost>,
    },
    /// They are the output labels of a graph. This holds each label's word.
    Listed(Vec<String>),
}

/// The defaults of the settings that depend on what is searched.
struct SearchDefaults {
    beam: f32,
    max_active: usize,
    shortlist: usize,
    label_beam: f32,
}

const OPEN_DEFAULTS: SearchDefaults =
    SearchDefaults { beam: 16.0, max_active: 64, shortlist: 16, label_beam: 12.0 };
/// A grammar needs wide beams, because only a path that ends in a final state counts, and it may be
/// far from the best on the way.
const GRAMMAR_DEFAULTS: SearchDefaults =
    SearchDefaults { beam: 24.0, max_active: 256, shortlist: 128, label_beam: 18.0 };
/// These are for a grammar that rejects nothing, however badly its nearest sentence fits.
const FORCED_GRAMMAR_DEFAULTS: SearchDefaults =
    SearchDefaults { beam: 60.0, max_active: 512, shortlist: 128, label_beam: 40.0 };
/// A graph needs long shortlists, because a word that it lacks must be decoded as another word,
/// from labels that fit badly.
const GRAPH_DEFAULTS: SearchDefaults =
    SearchDefaults { beam: 12.0, max_active: 2000, shortlist: 256, label_beam: 16.0 };
const LATTICE_BEAM: f32 = 8.0;
/// N-best lists use a wider beam, since clear speech has few alternatives within [`LATTICE_BEAM`].
const NBEST_LATTICE_BEAM: f32 = 14.0;

/// This many links hold the alternatives of several seconds of unclear speech.
const LARGE_HISTORY_LINKS: u32 = 1 << 17;

impl Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resources").finish_non_exhaustive()
    }
}

impl Resources {
    /// Makes resources for the scores of any CTC model that has this vocabulary.
    pub(crate) fn for_ctc(config: &Config, vocabulary: Vocabulary) -> Result<Self> {
        let profile = Profile::new(&vocabulary, Decoding::Ctc);
        Self::new(config, vocabulary, profile)
    }

    pub(crate) fn new(config: &Config, vocabulary: Vocabulary, profile: Profile) -> Result<Self> {
        let (search, alphabet) = (&config.search, Alphabet::of(&vocabulary));
        transducer::check(config, profile.decoding)?;
        let (base, words, defaults) = match config {
            Config { lm: Some(path), .. } => {
                let model = Ngrams { tables: ngram::open(path)?, weights: ngram_weights(search) };
                (Base::Ngrams(model), Words::Open, OPEN_DEFAULTS)
            }
            Config { grammar: Some(path), .. } => {
                let (graph, respellings) = grammar::read(path, &vocabulary, &alphabet)?;
                let defaults =
                    if search.reject { GRAMMAR_DEFAULTS } else { FORCED_GRAMMAR_DEFAULTS };
                let rejection = search.reject.then(|| cost(search.rejection_cost));
                (Base::Graph(graph), Words::Grammar { respellings, rejection }, defaults)
            }
            Config { graph: Some(path), .. } => {
                let (graph, names) =
                    openfst::read(path, config.words.as_deref(), &vocabulary, search.graph_weight)?;
                (Base::Graph(graph), Words::Listed(names), GRAPH_DEFAULTS)
            }
            _ => (
                Base::Graph(Graph::open_loop(vocabulary.pieces.len() as u32)),
                Words::Open,
                OPEN_DEFAULTS,
            ),
        };
        let mut space = space(config, base, defaults, &vocabulary);
        let language =
            config.language.as_ref().map(|tag| language::find(tag, &profile)).transpose()?;
        if let Some(language) = language {
            let own = language::usable_labels(language, &vocabulary);
            space.shortlist.usable.iter_mut().zip(own).for_each(|(usable, own)| *usable &= own);
        }
        if let Decoding::Transducer(size) = profile.decoding {
            transducer::adapt(&mut space, config, &vocabulary, size);
        }
        let space = Arc::new(space);
        let phrase_bonus = search.phrase_bonus * profile.phrase_bonus_scale;
        let mut resources = Self {
            vocabulary,
            profile,
            space,
            words,
            phrases: None,
            language,
            alphabet,
            phrase_bonus,
            checksum: OnceLock::new(),
        };
        if let Some(path) = &config.phrases {
            resources.phrases =
                resources.with_phrases(&path.display().to_string(), phrases::read(path)?)?;
        }
        let inline = Phrase::parse_all("phrases", &config.inline_phrases);
        let inline = inline.map_err(|error| Error::Config(error.to_string()))?;
        resources.phrases = resources.with_phrases("phrases", inline)?;
        Ok(resources)
    }

    /// Returns the configuration's phrases together with `more`. Warnings and errors name `source`
    /// as the origin of those.
    pub(crate) fn with_phrases(
        &self,
        source: &str,
        more: Vec<Phrase>,
    ) -> Result<Option<Arc<Phrases>>> {
        self.with_phrases_warning(source, more, |warning| warn!("{source}: {warning}"))
    }

    /// Like [`Self::with_phrases`], but the warnings go to `warn`.
    pub(crate) fn with_phrases_warning(
        &self,
        source: &str,
        more: Vec<Phrase>,
        warn: impl FnMut(String),
    ) -> Result<Option<Arc<Phrases>>> {
        if more.is_empty() {
            return Ok(self.phrases.clone());
        }
        if matches!(self.words, Words::Listed(_)) {
            return Err(Error::Config(format!(
                "{source}: phrases cannot be added to a graph; use --lm instead"
            )));
        }
        let (more, warnings) = phrases::spell(more, &self.alphabet);
        warnings.into_iter().for_each(warn);
        let own = self.phrases.iter().flat_map(|phrases| phrases.forms.iter().cloned());
        Ok(Some(self.list(own.chain(more).collect())))
    }

    /// Returns the usual short answers of a `language` as phrases, each with this `bonus` in nats.
    pub(crate) fn answers(&self, language: &Language, bonus: f32) -> Arc<Phrases> {
        let phrase = |word: &str| Phrase {
            written: word.into(),
            sounds_like: None,
            weight: bonus / phrases::bonus_letters(word),
        };
        let (forms, _) =
            phrases::spell(language.short_answers().map(phrase).collect(), &self.alphabet);
        Arc::new(Phrases::new(forms, 1.0, self.space.limits.beam / 2))
    }

    /// Rebuilds a phrase list from its forms in a snapshot. Returns `None` if any is invalid.
    pub(crate) fn restore_phrases(&self, forms: Vec<Form>) -> Option<Arc<Phrases>> {
        let own = self.phrases.clone().filter(|own| own.forms == forms);
        own.or_else(|| forms.iter().all(Form::is_valid).then(|| self.list(forms)))
    }

    pub(crate) fn has_grammar(&self) -> bool {
        matches!(self.words, Words::Grammar { .. })
    }

    /// Returns the checksum of the language model, grammar or graph.
    pub(crate) fn checksum(&self) -> u32 {
        *self.checksum.get_or_init(|| self.space.base.checksum())
    }

    fn list(&self, forms: Vec<Form>) -> Arc<Phrases> {
        Arc::new(Phrases::new(forms, self.phrase_bonus, self.space.limits.beam / 2))
    }
}

fn space(config: &Config, base: Base, defaults: SearchDefaults, vocabulary: &Vocabulary) -> Space {
    let search = &config.search;
    let mut usable = vec![matches!(base, Base::Ngrams(_)); vocabulary.pieces.len()];
    if let Base::Graph(graph) = &base {
        graph.labels().for_each(|label| usable[label as usize] = true);
    }
    let wants_alternatives = config.nbest > 1 || config.keeps_lattices;
    let lattice_beam = if config.nbest > 1 { NBEST_LATTICE_BEAM } else { LATTICE_BEAM };
    Space {
        base,
        letters: vocabulary
            .pieces
            .iter()
            .map(|piece| Letters::new(&fold(&piece.text), piece.starts_word))
            .collect(),
        shortlist: Shortlist {
            blank: vocabulary.blank,
            len: search.shortlist.unwrap_or(defaults.shortlist).min(usable.len()),
            beam: search.label_beam.unwrap_or(defaults.label_beam),
            usable,
        },
        limits: Limits::new(
            search.beam.unwrap_or(defaults.beam),
            search.lattice_beam.unwrap_or(lattice_beam),
            search.max_active.unwrap_or(defaults.max_active) as u32,
        )
        .with_history_of_at_least(if wants_alternatives { LARGE_HISTORY_LINKS } else { 0 }),
        transducer: None,
    }
}

fn ngram_weights(search: &SearchConfig) -> NgramWeights {
    NgramWeights {
        scale: (search.lm_weight * 256.0).round() as i32,
        word_bonus: cost(search.word_bonus),
        unknown_word: cost(search.unknown_word_cost),
        unknown_letter: cost(search.unknown_letter_cost),
    }
}

#[cfg(test)]
mod tests;
#[cfg(test)]
pub(crate) mod toy;
