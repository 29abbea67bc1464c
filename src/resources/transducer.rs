//! What the settings mean for a transducer, and which of them suit only one kind of model.

use crate::model::{Decoding, TransducerSize, Vocabulary};
use crate::search::Space;
use crate::search::transducer::{
    BEAM_TOP_K, LabelSampling, MAX_HYPOTHESES, MAX_TOP_K, TransducerSettings,
};
use crate::{Config, Error, Result};

/// The default beams are small, because each hypothesis costs a run of the prediction and joint
/// networks.
const HYPOTHESES_WITH_LM_OR_NBEST: usize = 4;
const HYPOTHESES_WITH_PHRASES: usize = 8;

pub(super) fn check(config: &Config, decoding: Decoding) -> Result<()> {
    let (search, samples) = (&config.search, config.search.temperature > 0.0);
    let needs_ctc = [
        ("a grammar", config.grammar.is_some()),
        ("a graph", config.graph.is_some()),
        ("a lattice", config.keeps_lattices),
    ];
    let problem = match needs_ctc.iter().find(|option| option.1) {
        _ if decoding == Decoding::Ctc && samples => {
            "sampling needs a transducer; use --model parakeet-tdt".into()
        }
        _ if decoding == Decoding::Ctc => return Ok(()),
        Some((what, _)) => format!("{what} needs a CTC model; use --model parakeet-ctc"),
        None if search.max_active.is_some_and(|count| count > MAX_HYPOTHESES) => {
            format!(
                "a transducer's beam size (search.max_active) must be from 1 to {MAX_HYPOTHESES}"
            )
        }
        None if samples
            && (config.lm.is_some() || config.nbest > 1 || search.max_active > Some(1)) =>
        {
            "sampling follows one hypothesis, so it takes no beam, n-best list or language model"
                .into()
        }
        None => return Ok(()),
    };
    Err(Error::Config(problem))
}

pub(super) fn adapt(
    space: &mut Space,
    config: &Config,
    vocabulary: &Vocabulary,
    size: TransducerSize,
) {
    let search = &config.search;
    let plain =
        if config.lm.is_some() || config.nbest > 1 { HYPOTHESES_WITH_LM_OR_NBEST } else { 1 };
    let (widths, top_k) = match search.max_active {
        _ if search.temperature > 0.0 => ([1; 2], search.top_k.min(MAX_TOP_K)),
        Some(count) => ([count; 2], space.shortlist.len.min(BEAM_TOP_K)),
        None => ([plain, HYPOTHESES_WITH_PHRASES], space.shortlist.len.min(BEAM_TOP_K)),
    };
    space.shortlist.len = top_k.min(space.letters.len());
    let sampling =
        LabelSampling { seed: search.seed, temperature: search.temperature, top_p: search.top_p };
    let comma = vocabulary.pieces.iter().position(|piece| piece.text == "," && !piece.starts_word);
    space.transducer =
        Some(TransducerSettings { widths, sampling, size, comma: comma.map(|label| label as u32) });
}
