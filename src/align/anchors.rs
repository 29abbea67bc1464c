//! Cuts a long alignment into short ones, where text and speech plainly agree.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::script::{Script, Spellings, WordKind};
use crate::hypothesis::Evidence;
use crate::support::edits::{self, Edit};

/// This many words in a row seldom agree by chance.
const RUN_WORDS: usize = 4;
/// The most frames times letters in one stretch. That is about four minutes of speech without an
/// anchor.
const MAX_CELLS: usize = 1 << 22;

pub(super) struct Stretch {
    pub frames: Range<usize>,
    pub words: Range<usize>,
}

/// A word's letters, and its index in the script or its first frame.
type PlacedWord = (Vec<char>, usize);

/// Returns consecutive stretches that cover all frames and words.
pub(super) fn stretches(
    script: &Script,
    evidence: &Evidence,
    spellings: &Spellings,
) -> Vec<Stretch> {
    let spelled = script.words.iter().zip(0..).filter(|(word, _)| word.kind == WordKind::Spelled);
    let written =
        Vec::from_iter(spelled.map(|(word, at)| (script.letters[word.letters.clone()].into(), at)));
    let mut cuts = agreements(&written, &said_words(evidence, spellings));
    cuts.push((script.words.len(), evidence.frames.len()));

    let (mut stretches, mut from) = (Vec::new(), (0, 0));
    for to in cuts {
        add_in_parts(&mut stretches, script, Stretch { words: from.0..to.0, frames: from.1..to.1 });
        from = to;
    }
    stretches
}

fn said_words(evidence: &Evidence, spellings: &Spellings) -> Vec<PlacedWord> {
    let mut words: Vec<PlacedWord> = Vec::new();
    for (frame, label) in (0..evidence.frames.len()).filter_map(|at| Some((at, evidence.said(at)?)))
    {
        let letters = &spellings.letters[label as usize];
        match words.last_mut() {
            Some(word) if !spellings.vocabulary.piece(label).starts_word => word.0.extend(letters),
            _ => words.push((letters.into(), frame)),
        }
    }
    words
}

/// Returns the word index and the frame at the middle of each run of words that the text and the
/// speech have in common, in order.
fn agreements(written: &[PlacedWord], said: &[PlacedWord]) -> Vec<(usize, usize)> {
    fn runs(words: &[PlacedWord]) -> impl Iterator<Item = ([&[char]; RUN_WORDS], usize)> {
        let runs = words.windows(RUN_WORDS);
        runs.map(|run| (std::array::from_fn(|at| &run[at].0[..]), run[RUN_WORDS / 2].1))
    }
    // Runs that only the text or only the speech has are left out, so that a missing chapter costs
    // no edits.
    let [(ours, our_places), (theirs, their_places)]: [(Vec<_>, Vec<_>); 2] =
        [(written, said), (said, written)].map(|(own, other)| {
            let other: FxHashSet<_> = runs(other).map(|run| run.0).collect();
            runs(own).filter(|run| other.contains(&run.0)).unzip()
        });
    let (mut our_places, mut their_places) = (our_places.into_iter(), their_places.into_iter());
    let places = |edit| match edit {
        Edit::Same(_) => our_places.next().zip(their_places.next()),
        Edit::Substituted(..) => our_places.next().and(their_places.next()).and(None),
        Edit::Deleted(_) => our_places.next().and(None),
        Edit::Inserted(_) => their_places.next().and(None),
    };
    edits::between(&ours, &theirs).into_iter().filter_map(places).collect()
}

/// Halves a stretch until its parts are small enough. Next to nothing agrees in so large a stretch,
/// so it matters little where it is cut.
fn add_in_parts(stretches: &mut Vec<Stretch>, script: &Script, Stretch { frames, words }: Stretch) {
    let letters: usize = script.words[words.clone()].iter().map(|word| word.letters.len()).sum();
    if (frames.len() + 1) * (letters + 1) <= MAX_CELLS || frames.len() + words.len() <= 2 {
        return stretches.push(Stretch { frames, words });
    }
    let (frame, word) = (frames.start.midpoint(frames.end), words.start.midpoint(words.end));
    add_in_parts(
        stretches,
        script,
        Stretch { frames: frames.start..frame, words: words.start..word },
    );
    add_in_parts(stretches, script, Stretch { frames: frame..frames.end, words: word..words.end });
}
