//! Joins the pieces of a path into words.

use std::ops::Range;

use crate::model::Vocabulary;
use crate::search::{Kind, Link};

#[derive(Debug, PartialEq)]
pub(super) struct Spelled {
    pub text: String,
    /// Within the utterance, from its first piece to the last repeat of its last.
    pub frames: Range<u32>,
    /// The node that its first piece leaves.
    pub from_node: u32,
}

pub(super) fn spell(path: &[Link], vocabulary: &Vocabulary) -> Vec<Spelled> {
    let mut words: Vec<Spelled> = Vec::new();
    for link in path.iter().filter(|link| matches!(link.kind, Kind::PIECE | Kind::REPEAT)) {
        let (piece, is_new) = (vocabulary.piece(link.label.into()), link.kind == Kind::PIECE);
        match words.last_mut() {
            Some(word) if !(is_new && piece.starts_word) => {
                word.text.extend(is_new.then_some(&piece.text[..]));
                word.frames.end = link.frames;
            }
            _ if is_new => words.push(Spelled {
                text: piece.text.clone(),
                frames: link.frames - 1..link.frames,
                from_node: link.from,
            }),
            _ => {}
        }
    }
    words.retain(|word| !word.text.is_empty());
    words
}
