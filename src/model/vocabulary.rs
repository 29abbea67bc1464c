//! How a model's labels are spelled.

use super::{Dimensions, TransducerSize};
use crate::{Error, Result};

/// SentencePiece's mark for the start of a word.
const WORD_START: char = '▁';
/// What models of single letters put between words.
const SEPARATORS: [&str; 3] = ["|", " ", "<space>"];

#[derive(Clone)]
pub(crate) struct Vocabulary {
    /// For each label.
    pub pieces: Vec<Piece>,
    pub blank: u32,
    /// `None` for CTC.
    pub transducer: Option<TransducerSize>,
}

#[derive(Clone, Default)]
pub(crate) struct Piece {
    pub starts_word: bool,
    /// Empty for the blank, a lone word start, and marks such as `<unk>`.
    pub text: String,
}

impl Vocabulary {
    /// The blank is one of `names`, or comes right after them.
    pub fn new(names: &[impl AsRef<str>], blank: u32) -> Self {
        let parse = |name: &str| {
            let is_between =
                |open, close| name.len() > 2 && name.starts_with(open) && name.ends_with(close);
            let is_silent =
                SEPARATORS.contains(&name) || is_between('<', '>') || is_between('[', ']');
            Piece {
                starts_word: name.starts_with(WORD_START) || SEPARATORS.contains(&name),
                text: if is_silent { String::new() } else { name.replace(WORD_START, "") },
            }
        };
        let mut pieces: Vec<Piece> = names.iter().map(|name| parse(name.as_ref())).collect();
        pieces.resize_with(pieces.len().max(blank as usize + 1), Piece::default);
        pieces[blank as usize] = Piece::default();
        Self { pieces, blank, transducer: None }
    }

    pub(super) fn of_model(names: &[String], size: &Dimensions) -> Self {
        Self { transducer: size.transducer, ..Self::new(names, size.blank()) }
    }

    pub fn is_transducer(&self) -> bool {
        self.transducer.is_some()
    }

    /// An error for a transducer's, which says that `what` need CTC.
    pub fn for_ctc(self, what: &str) -> Result<Self> {
        if self.is_transducer() {
            return Err(Error::Config(format!(
                "{what} need a CTC model; use --model parakeet-ctc"
            )));
        }
        Ok(self)
    }

    pub fn piece(&self, label: u32) -> &Piece {
        &self.pieces[label as usize]
    }
}
