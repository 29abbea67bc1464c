//! From the lattices that the search settles to partials and finals.

mod confidence;
mod evidence;
mod formatter;
mod nbest;
mod saved;
mod stable;
mod text_stage;
mod transcript;
mod word_lattice;
mod words;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use tracing::{debug, warn};

use crate::model::NoiseText;
use crate::resources::{Phrases, Resources, Words};
use crate::search::{COST_PER_NAT, Counts, Kind, Lattice, Link, Outcome, ROOT};
use crate::support::units::{SAMPLES_PER_FRAME, seconds};
use crate::{Config, Mode};
pub(crate) use evidence::Evidence;
use formatter::WordFormatter;
pub(crate) use saved::{SavedPhraseLists, SavedWriter};
use stable::StablePrefix;
#[cfg(test)]
pub(crate) use text_stage::TextStage;
pub(crate) use text_stage::TextStageFactory;
use text_stage::TextStages;
pub use transcript::{Alternative, Event, Partial, Segment, Transcript, Word};
pub(crate) use word_lattice::WordLattice;
use words::SpelledWord;
pub(crate) use words::joined;

/// This is 30 s. Longer speech is cut between words.
const LONGEST_SEGMENT_FRAMES: u32 = 375;
/// This is 1 s. After this long without a piece, a word has surely ended.
const LONG_PAUSE_FRAMES: u32 = 12;

/// A grammar's threshold for rejection rises by half a nat for each letter, because a longer
/// sentence has more places at which the model can be wrong.
const ALLOWANCE_PER_LETTER: i64 = COST_PER_NAT as i64 / 2;

/// What the writer needs to know of a window.
#[derive(Clone)]
pub(crate) struct Step {
    /// The samples of the stream that it covers.
    pub span: Range<u64>,
    pub is_last: bool,
    /// The phrases that it was searched with.
    pub phrases: Option<Arc<Phrases>>,
}

#[derive(Clone, Copy)]
pub(crate) struct WriterOptions {
    pub samples_per_frame: u64,
    /// Whether a long utterance is cut into several segments.
    pub cuts: bool,
    pub writes_partials: bool,
    pub times_partials: bool,
    pub nbest: usize,
    pub keeps_lattices: bool,
}

/// Turns the search's outcomes for one channel into partials and finals.
pub(crate) struct HypothesisWriter {
    name: String,
    options: WriterOptions,
    formatter: WordFormatter,
    /// The samples of the utterance in progress, as far as it has been searched.
    utterance: Option<Range<u64>>,
    /// The part of the lattice that has settled since the last final.
    lattice: Lattice,
    /// The best path through the lattice, without the blanks that have no output and no cost.
    path: Vec<Link>,
    stable: StablePrefix,
    /// The latest partial that was written, unless it had no words or a final has replaced it.
    shown: Option<Partial>,
    /// These have yet to pass through the text stages.
    events: VecDeque<Event>,
    text_stages: TextStages,
    has_warned: bool,
}

impl WriterOptions {
    pub fn new(config: &Config, mode: Mode) -> Self {
        Self {
            samples_per_frame: SAMPLES_PER_FRAME as u64,
            cuts: true,
            writes_partials: mode == Mode::Live,
            times_partials: false,
            nbest: config.nbest,
            keeps_lattices: config.keeps_lattices,
        }
    }
}

impl HypothesisWriter {
    pub fn new(name: &str, resources: Arc<Resources>, options: WriterOptions) -> Self {
        Self {
            name: name.into(),
            options,
            formatter: WordFormatter::new(resources),
            utterance: None,
            lattice: Lattice::default(),
            path: Vec::new(),
            stable: StablePrefix::default(),
            shown: None,
            events: VecDeque::new(),
            text_stages: TextStages::default(),
            has_warned: false,
        }
    }

    pub fn with_text_stages(self, factories: &[TextStageFactory]) -> Self {
        Self { text_stages: TextStages::new(factories), ..self }
    }

    /// Returns a writer of finals alone, with the same options and no text stages.
    pub fn sibling(&self) -> Self {
        let options = WriterOptions { writes_partials: false, ..self.options };
        Self::new(&self.name, self.formatter.resources.clone(), options)
    }

    pub fn has_event(&self) -> bool {
        !self.events.is_empty() || self.text_stages.has_event()
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.text_stages.next_event(&mut self.events)
    }

    /// Says that no more outcomes will come, so that the text stages hold nothing back.
    pub fn finish(&mut self) {
        self.text_stages.finish(&mut self.events);
    }

    /// Takes the outcome of a window. Returns the sample up to which the utterance has settled
    /// words.
    pub fn take(
        &mut self,
        step: &Step,
        Outcome { settled, tentative, counts, .. }: Outcome,
    ) -> u64 {
        let utterance = self.utterance.get_or_insert(step.span.clone());
        utterance.end = step.span.end;
        let start = utterance.start;
        let first_frame = (step.span.start - utterance.start) / self.options.samples_per_frame;
        self.formatter.use_phrases(first_frame as u32, &step.phrases);
        self.report(counts);
        let settled_from = self.lattice.end();
        if self.lattice.links.is_empty() {
            self.lattice = settled;
        } else {
            self.lattice.append(settled.links);
        }
        self.lattice.extend_with_best_path(settled_from, is_informative, &mut self.path);
        let letters = &self.formatter.resources.space.letters;
        let has_letters =
            |link: &&Link| link.kind > Kind::BLANK && letters[usize::from(link.label)].len > 0;
        let spoken_frames = self.path.iter().rfind(has_letters).map_or(0, |link| link.frames);

        while let Some(node) = self.forced_cut(step.is_last) {
            let before = self.lattice.split_off_before(node);
            self.path.clear();
            before.extend_with_best_path(ROOT, is_informative, &mut self.path);
            self.write_final(&before, Counts { unfinished: 0, ..counts });
            self.forget_path();
            self.lattice.extend_with_best_path(ROOT, is_informative, &mut self.path);
        }
        if step.is_last {
            let rest = std::mem::take(&mut self.lattice);
            self.write_final(&rest, counts);
            self.forget_path();
            // If there was no final after all, an empty partial withdraws the words of the last
            // one.
            self.write_partial(&Lattice::default());
            self.utterance = None;
        } else if self.options.writes_partials {
            self.write_partial(&tentative);
        }
        start + u64::from(spoken_frames) * self.options.samples_per_frame
    }

    fn forget_path(&mut self) {
        self.path.clear();
        self.stable = StablePrefix::default();
    }

    fn report(&mut self, counts: Counts) {
        if counts.crowded_rounds > 0 {
            debug!("{}: search.max_active was reached {} times", self.name, counts.crowded_rounds);
        }
        let wants_alternatives = self.options.nbest > 1 || self.options.keeps_lattices;
        if counts.history_overflows > 0 && !wants_alternatives {
            debug!("{}: the lattice outgrew its room", self.name);
        } else if counts.history_overflows > 0 && !std::mem::replace(&mut self.has_warned, true) {
            warn!(
                "{}: the lattice outgrew its room, so some alternatives are lost; \
                 lower search.lattice_beam or raise search.max_active",
                self.name
            );
        }
        if counts.dead_frames > 0 && !std::mem::replace(&mut self.has_warned, true) {
            warn!(
                "{}: the graph had no arc for some frames; is it for this model's tokenizer?",
                self.name
            );
        }
    }

    /// Returns the node at which to end a segment that has grown too long. It lies in the longest
    /// pause of the segment's second half.
    fn forced_cut(&self, is_last: bool) -> Option<u32> {
        let (first, last) = (self.lattice.links.first()?, self.lattice.links.last()?);
        if !self.options.cuts || last.frames - first.frames < LONGEST_SEGMENT_FRAMES {
            return None;
        }
        let (words, _) = self.formatter.respell(self.formatter.spell(&self.path), 0);
        let (Some(first_word), Some(last_word)) = (words.first(), words.last()) else {
            return Some(last.to);
        };
        let limit = first_word.frames.start + LONGEST_SEGMENT_FRAMES;
        if limit >= if is_last { last_word.frames.end } else { last.frames } {
            return None;
        }
        let gaps = words.windows(2).filter_map(|pair| {
            Some((pair[0].frames.end, pair[1].frames.start, pair[1].from_node?))
        });
        let closing = (last_word.frames.end, last.frames, last.to);
        let gaps = gaps.chain((closing.0 + LONG_PAUSE_FRAMES <= closing.1).then_some(closing));
        let preference = |&(start, end, _): &(u32, u32, u32)| {
            (end + LONGEST_SEGMENT_FRAMES / 2 >= limit, end.saturating_sub(start))
        };
        Some(gaps.filter(|gap| gap.0 <= limit).max_by_key(preference).map_or(last.to, |gap| gap.2))
    }

    /// `self.path` must be the best path of this `lattice`.
    fn write_final(&mut self, lattice: &Lattice, counts: Counts) {
        let segment = if self.rejects(&self.path) || (counts.unfinished > 0 && self.can_reject()) {
            let frames =
                lattice.links.first().zip(lattice.links.last()).filter(|_| counts.heard_speech > 0);
            frames.map(|(first, last)| {
                Segment::no_match(self.time(first.frames.saturating_sub(1)), self.time(last.frames))
            })
        } else {
            self.segment(lattice, &self.path)
                .filter(|_| counts.heard_speech > 0 || !self.can_reject())
        };
        if let Some(segment) = segment {
            self.shown = None;
            self.push(Event::Final(segment));
        }
        self.formatter.forget_before(lattice.links.last().map_or(0, |link| link.frames));
    }

    fn segment(&self, lattice: &Lattice, path: &[Link]) -> Option<Segment> {
        let (resources, mut spelled) = (&self.formatter.resources, self.formatter.spell(path));
        confidence::assign(lattice, &mut spelled, resources);
        let mut segment = Segment::of(self.timed(spelled))?;
        if matches!(resources.words, Words::Open)
            && is_noise(&segment, resources.profile.remedies.noise)
        {
            return None;
        }
        if self.options.nbest > 0 || self.options.keeps_lattices {
            let words = WordLattice::new(lattice, resources);
            segment.alternatives =
                nbest::alternatives(&words, self.options.nbest, &self.formatter, &segment.text);
            segment.lattice = self.options.keeps_lattices.then_some(words);
        }
        Some(segment)
    }

    fn timed(&self, spelled: Vec<SpelledWord>) -> Vec<Word> {
        let word = |SpelledWord { text, frames, confidence, .. }| Word {
            word: text,
            start: self.time(frames.start),
            end: self.time(frames.end),
            confidence,
            unspoken: false,
        };
        self.formatter.respell(spelled, 0).0.into_iter().map(word).collect()
    }

    fn write_partial(&mut self, tentative: &Lattice) {
        let (done, kept, settled_links) = (self.stable.links, self.stable.words, self.path.len());
        tentative.extend_with_best_path(ROOT, is_informative, &mut self.path);
        let spelled = if self.rejects(&self.path) {
            Vec::new()
        } else {
            self.formatter.spell(&self.path[done..])
        };
        // A word is settled once the next has begun, since until then it may gain a piece.
        let begun =
            spelled.iter().take_while(|word| word.last_link_needed < settled_links - done).count();
        let (words, stable) = self
            .formatter
            .respell(spelled, if self.can_reject() { 0 } else { begun.saturating_sub(1) });

        let partial = words.last().map(|last| Partial {
            start: self.time(self.stable.start_frame.unwrap_or(words[0].frames.start)),
            end: self.time(last.frames.end),
            text: self.stable.followed_by(&words),
            stable: kept + stable,
            words: match self.options.times_partials {
                true => self.timed(self.formatter.spell(&self.path)),
                false => Vec::new(),
            },
        });
        self.path.truncate(settled_links);
        self.stable.extend(&words, stable);
        if partial != self.shown {
            let now = self.time(u32::MAX);
            self.shown.clone_from(&partial);
            self.push(Event::Partial(partial.unwrap_or(Partial {
                start: now,
                end: now,
                text: String::new(),
                stable: 0,
                words: Vec::new(),
            })));
        }
    }

    fn can_reject(&self) -> bool {
        matches!(self.formatter.resources.words, Words::Grammar { rejection: Some(_), .. })
    }

    /// Whether the path fits the speech so much worse than the best labels do that it is no match.
    fn rejects(&self, path: &[Link]) -> bool {
        let Words::Grammar { rejection: Some(most), .. } = self.formatter.resources.words else {
            return false;
        };
        let letters = &self.formatter.resources.space.letters;
        let spelled = |link: &Link| {
            if link.kind == Kind::PIECE { letters[usize::from(link.label)].len } else { 0 }
        };
        let excess = |link: &Link| {
            i64::from(link.acoustic) - i64::from(spelled(link)) * ALLOWANCE_PER_LETTER
        };
        path.iter().map(excess).sum::<i64>() > most.into()
    }

    /// Queues an event. It replaces a partial that has not been read yet.
    pub fn push(&mut self, event: Event) {
        if let Some(Event::Partial(_)) = self.events.back() {
            self.events.pop_back();
        }
        self.events.push_back(event);
    }

    /// Returns when a frame of the utterance begins, in seconds. The time is never past the
    /// utterance's end, since its last frame may be short.
    fn time(&self, frame: u32) -> f64 {
        let samples = self.utterance.as_ref().expect("words come from an utterance");
        seconds(samples.end.min(samples.start + u64::from(frame) * self.options.samples_per_frame))
    }
}

/// Whether the segment has a low confidence, and looks like what the model writes for noise.
fn is_noise(segment: &Segment, noise: NoiseText) -> bool {
    const MAX_LETTERS_PER_SECOND: f64 = 24.0;
    let mut letters = segment.text.chars().filter(|letter| letter.is_alphanumeric());
    segment.confidence < 0.5
        && match noise {
            NoiseText::FastSentence => {
                letters.count() as f64 > MAX_LETTERS_PER_SECOND * (segment.end - segment.start)
            }
            NoiseText::Humming => letters.all(|letter| "mh".contains(letter)),
        }
}

/// Whether a link affects the words or the cost of a path. Most do not, since they are blanks that
/// were their frame's best label.
fn is_informative(link: &Link) -> bool {
    link.kind > Kind::BLANK || link.output != 0 || link.acoustic != 0
}

#[cfg(test)]
mod tests;
