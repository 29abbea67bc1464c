//! Tells the main speaker's words from those of a television or a colleague, by voice and by level.
//!
//! The main speaker is the first to speak. Somebody else takes over only for as long as they are far louder on
//! average, so one shout locks nobody out.

use serde::{Deserialize, Serialize};

use super::assignment::{PreviousWord, best_path};
use super::words::{phrases, sum_of};
use super::{VoiceSum, WordVoice};

/// At the usual level, a word is as likely theirs as not if its cosine to the main voice is this share of
/// what their own words have. So more likeness is asked for in a quiet room than in a noisy one.
const EVEN_SHARE: f32 = 0.55;
/// Level makes no difference for words that are up to so many decibels quieter than usual.
const USUAL_RANGE_DB: f32 = 5.0;
/// Each decibel beyond that counts as so much less cosine, up to a limit. So a voice that fits well may be
/// quiet, since the speaker may have moved away.
const COSINE_PER_DB: f32 = 0.04;
const MOST_FOR_LEVEL: f32 = 0.15;
/// Somebody takes over if they are so much louder, in a phrase of at least so many frames.
const TAKEOVER_DB: f32 = 10.0;
const TAKEOVER_FRAMES: f32 = 4.0;
/// A phrase that is at least this similar to a talker is theirs, and adds to what is known of them.
const SAME_TALKER: f32 = 0.65;
/// The first so many frames are taken for one talker's. Later ones must be judged before they are learnt from.
const FIRST_FRAMES: f32 = 10.0;
/// Until so many frames are known of a talker, less likeness is asked for.
const WELL_KNOWN_FRAMES: f32 = 25.0;
/// This is 1 minute of speech, and for the level it is 10 s.
const REMEMBERED_FRAMES: f32 = 750.0;
const LEVEL_FRAMES: f32 = 125.0;

const MAIN: usize = 0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct MainSpeaker {
    /// The earlier talker, and the last who has taken over from them. Each is empty until there is one.
    talkers: [Talker; 2],
    previous: PreviousWord,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Talker {
    voice: VoiceSum,
    level_db: f32,
    /// The sum of the lengths of their words' vectors.
    length: f32,
}

impl MainSpeaker {
    pub fn is_valid(&self) -> bool {
        self.previous.is_none_or(|previous| previous.1 < 2)
    }

    /// Tells for each word whether it is the main speaker's, and learns from the first `settled` of them.
    pub fn judge(&mut self, words: &[WordVoice], settled: usize) -> Vec<bool> {
        // All the phrases are heard first, since the latest may be by somebody who takes over.
        let mut expected = *self;
        for phrase in phrases(words) {
            expected.hear(Talker::of(phrase), expected.main().voice.frames < FIRST_FRAMES);
        }
        let main = expected.main();
        let (voice, even) =
            (main.voice.voice(), EVEN_SHARE * main.own_cosine() * main.familiarity());
        let path = best_path(words, 2, self.previous, |word, scores| {
            let too_quiet = (main.level_db - USUAL_RANGE_DB - word.level_db).max(0.0);
            let for_level = (too_quiet * COSINE_PER_DB).min(MOST_FOR_LEVEL);
            scores[MAIN] += word.weight() * (word.sum.direction().dot(&voice) - even - for_level);
        });
        let mut rest = &words[..settled];
        for run in path[..settled].chunk_by(PartialEq::eq) {
            let own = rest.split_off(..run.len()).unwrap_or_default();
            phrases(own).for_each(|phrase| self.hear(Talker::of(phrase), run[0] == MAIN));
        }
        self.previous =
            settled.checked_sub(1).map(|last| (words[last], path[last])).or(self.previous);
        path.into_iter().map(|state| state == MAIN).collect()
    }

    fn main(&self) -> Talker {
        let [earlier, later] = self.talkers;
        if later.voice.frames > 0.0 && later.level_db >= earlier.level_db + TAKEOVER_DB {
            later
        } else {
            earlier
        }
    }

    /// A phrase adds to the main voice only if it `may_be_main`, so that the voice cannot drift to a colleague's.
    fn hear(&mut self, phrase: Talker, may_be_main: bool) {
        let main = self.main();
        // Speech at a very different level must fit a little known voice as well as any other.
        let fit = |talker: &Talker| {
            let is_as_loud = (phrase.level_db - talker.level_db).abs() < TAKEOVER_DB;
            phrase.voice.similarity(&talker.voice)
                - SAME_TALKER * if is_as_loud { talker.familiarity() } else { 1.0 }
        };
        let known = self.talkers.iter_mut().filter(|talker| talker.voice.frames > 0.0);
        match known.max_by(|a, b| fit(a).total_cmp(&fit(b))) {
            None => self.talkers[0] = phrase,
            Some(talker) if fit(talker) >= 0.0 => {
                if may_be_main || talker.voice != main.voice {
                    talker.add(&phrase);
                }
            }
            Some(_)
                if phrase.voice.frames >= TAKEOVER_FRAMES
                    && phrase.level_db >= main.level_db + TAKEOVER_DB =>
            {
                self.talkers = [main, phrase];
            }
            Some(_) => {}
        }
    }
}

impl Talker {
    /// Its level is the mean of the words' levels, weighted by their lengths.
    fn of(phrase: &[WordVoice]) -> Self {
        let voice = sum_of(phrase);
        Self {
            voice,
            level_db: phrase.iter().map(|word| word.frames() * word.level_db).sum::<f32>()
                / voice.frames.max(1.0),
            length: phrase.iter().map(|word| word.sum.length()).sum(),
        }
    }

    /// Returns the mean cosine of their words with their voice.
    fn own_cosine(&self) -> f32 {
        self.voice.length() / self.length.max(f32::EPSILON)
    }

    /// Returns how well the voice is known, from 0 to 1.
    fn familiarity(&self) -> f32 {
        (self.voice.frames / WELL_KNOWN_FRAMES).min(1.0).sqrt()
    }

    fn add(&mut self, phrase: &Self) {
        let share =
            phrase.voice.frames / (phrase.voice.frames + self.voice.frames.min(LEVEL_FRAMES));
        self.level_db += share * (phrase.level_db - self.level_db);
        self.voice += &phrase.voice;
        self.length =
            (self.length + phrase.length) * (REMEMBERED_FRAMES / self.voice.frames).min(1.0);
        self.voice.limit_to(REMEMBERED_FRAMES);
    }
}
