//! An HTML page of the commonest confusions, and of the items with the most errors.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use html_escape::encode_text as escape;

use super::wer::Errors;
use crate::support::edits::Edit;

const MAX_ITEMS: usize = 1000;
const MAX_CONFUSIONS: usize = 25;
/// The number of correct words that are shown on each side of an error.
const CONTEXT_WORDS: usize = 12;
/// The most words of one item that are shown.
const MAX_WORDS: usize = 2000;

#[derive(Default)]
pub(super) struct HtmlReport {
    /// How often each reference word was recognised as each other word. The first is empty for an
    /// insertion, and the second for a deletion.
    confusions: HashMap<(String, String), usize>,
    /// Each item's HTML, ordered by most errors first and then by its index in the set.
    items: BTreeMap<(Reverse<usize>, usize), String>,
    items_with_errors: usize,
}

impl HtmlReport {
    pub fn add(&mut self, index: usize, title: &str, errors: Errors, edits: &[Edit<&String>]) {
        if errors.total() == 0 {
            return;
        }
        for edit in edits {
            let (expected, found): (&str, &str) = match *edit {
                Edit::Same(_) => continue,
                Edit::Substituted(expected, found) => (expected, found),
                Edit::Deleted(expected) => (expected, ""),
                Edit::Inserted(found) => ("", found),
            };
            *self.confusions.entry((expected.into(), found.into())).or_default() += 1;
        }
        let (title, words) = (escape(title), differences(edits));
        let html =
            format!("<article><h3>{title}</h3><small>{errors}</small><p>{words}</article>\n");
        self.items.insert((Reverse(errors.total()), index), html);
        self.items_with_errors += 1;
        if self.items.len() > MAX_ITEMS {
            self.items.pop_last();
        }
    }

    /// Returns the page, with the plain text `summary` at its top.
    pub fn html(&self, summary: &str) -> String {
        let mut confusions: Vec<_> = self.confusions.iter().collect();
        confusions.sort_by_key(|&(words, count)| (Reverse(count), words));
        let table = |(caption, has_words): (&str, [bool; 2])| {
            let of_kind = confusions.iter().filter(|((expected, found), _)| {
                [expected, found].map(|word| !word.is_empty()) == has_words
            });
            let rows = of_kind.take(MAX_CONFUSIONS).map(|((expected, found), count)| {
                let words = [marked("del", expected), marked("ins", found)].join(" ");
                format!("<tr><td>{words}<td>{count}\n")
            });
            format!("<table><caption>{caption}</caption>\n{}</table>\n", String::from_iter(rows))
        };
        let kinds = [
            ("Substituted", [true, true]),
            ("Deleted", [true, false]),
            ("Inserted", [false, true]),
        ];
        format!(
            include_str!("report.html"),
            style = include_str!("report.css"),
            summary = summary.trim_end().replace('\n', "<br>"),
            tables = kinds.map(table).concat(),
            shown = self.items.len(),
            with_errors = self.items_with_errors,
            items = String::from_iter(self.items.values().map(String::as_str)),
        )
    }
}

fn differences(edits: &[Edit<&String>]) -> String {
    let is_near_error = |at: usize| {
        let near = at.saturating_sub(CONTEXT_WORDS)..edits.len().min(at + CONTEXT_WORDS + 1);
        edits[near].iter().any(|edit| !matches!(edit, Edit::Same(_)))
    };
    let (mut words, mut next) = (Vec::new(), 0);
    for at in (0..edits.len()).filter(|&at| is_near_error(at)).take(MAX_WORDS) {
        words.extend((at > next).then(|| "…".into()));
        words.push(match edits[at] {
            Edit::Same(word) => escape(word).into(),
            Edit::Substituted(expected, found) => marked("del", expected) + &marked("ins", found),
            Edit::Deleted(word) => marked("del", word),
            Edit::Inserted(word) => marked("ins", word),
        });
        next = at + 1;
    }
    words.extend((next < edits.len()).then(|| "…".into()));
    words.join(" ")
}

fn marked(tag: &str, word: &str) -> String {
    if word.is_empty() { String::new() } else { format!("<{tag}>{}</{tag}>", escape(word)) }
}
