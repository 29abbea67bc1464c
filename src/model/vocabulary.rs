//! How a model's labels are spelled.

/// SentencePiece's mark for the start of a word.
const WORD_START: char = '▁';
/// The labels that character models put between words.
const SEPARATORS: [&str; 3] = ["|", " ", "<space>"];
/// A piece such as `<0xC3>` is one byte of a character. Until its word is complete, the byte is
/// represented by the private-use character at this offset plus its value.
const BYTE_MARKS: u32 = 0x10_FF00;

#[derive(Clone, PartialEq)]
pub(crate) struct Vocabulary {
    /// There is one piece for each label.
    pub pieces: Vec<Piece>,
    pub blank: u32,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Piece {
    pub starts_word: bool,
    /// This is empty for the blank, a lone word start, and special tokens such as `<unk>`.
    pub text: String,
}

impl Vocabulary {
    /// The blank is one of `names`, or comes right after them.
    pub fn new(names: &[impl AsRef<str>], blank: u32) -> Self {
        let parse = |name: &str| {
            if let Some(byte) = byte_of(name) {
                return Piece::of_byte(byte);
            }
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
        Self { pieces, blank }
    }

    pub fn piece(&self, label: u32) -> &Piece {
        &self.pieces[label as usize]
    }
}

impl Piece {
    fn of_byte(byte: u8) -> Self {
        let character = match byte {
            0x80.. => char::from_u32(BYTE_MARKS + u32::from(byte)),
            _ => byte.is_ascii_graphic().then_some(byte.into()),
        };
        Self { starts_word: byte.is_ascii_whitespace(), text: character.into_iter().collect() }
    }
}

fn byte_of(name: &str) -> Option<u8> {
    u8::from_str_radix(name.strip_prefix("<0x")?.strip_suffix('>')?, 16).ok()
}

/// Puts together the characters of `text` that pieces have spelled byte by byte.
pub(crate) fn join_bytes(text: &mut String) {
    let byte =
        |character: char| u32::from(character).checked_sub(BYTE_MARKS).map(|byte| byte as u8);
    if text.is_ascii() || !text.contains(|character| byte(character).is_some()) {
        return;
    }
    let bytes = |character: char| {
        byte(character).map_or_else(|| character.to_string().into(), |byte| vec![byte])
    };
    *text = String::from_utf8_lossy(&Vec::from_iter(text.chars().flat_map(bytes))).into();
}
