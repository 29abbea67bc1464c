//! A parsed grammar, and the limit on what it may expand to.

use crate::resources::ResourceError;
use crate::search::Cost;

/// The most states of the automaton, before or after determinisation. That is enough for about
/// 60,000 sentences that share nothing.
pub(super) const MAX_STATES: usize = 2_000_000;

pub(super) struct Rule {
    pub name: String,
    pub is_public: bool,
    pub body: Expansion,
}

pub(super) enum Expansion {
    Words { text: String, line: usize },
    Rule { name: String, line: usize },
    Sequence(Vec<Expansion>),
    Choice(Vec<(Cost, Expansion)>),
    OneOrMore(Box<Expansion>),
}

pub(super) fn too_large() -> ResourceError {
    ResourceError::new(format!(
        "it expands to more than {MAX_STATES} states; simplify it, or use --lm"
    ))
}
