//! How the model's pieces are spelled.

/// SentencePiece's mark for the start of a word.
const WORD_START: char = '▁';

pub(crate) struct Vocabulary {
    pieces: Vec<Piece>,
}

pub(crate) struct Piece {
    pub starts_word: bool,
    /// Empty for a lone word start, and for marks such as `<unk>`.
    pub text: String,
}

impl Vocabulary {
    pub fn new(pieces: &[String]) -> Self {
        let parse = |piece: &String| {
            let is_mark = piece.len() > 2 && piece.starts_with('<') && piece.ends_with('>');
            Piece {
                starts_word: piece.starts_with(WORD_START),
                text: if is_mark { String::new() } else { piece.replace(WORD_START, "") },
            }
        };
        Self { pieces: pieces.iter().map(parse).collect() }
    }

    pub fn piece(&self, label: u32) -> &Piece {
        &self.pieces[label as usize]
    }
}
