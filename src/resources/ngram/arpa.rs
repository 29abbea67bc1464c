//! Reads the ARPA text format.

use std::f32::consts::LN_10;
use std::fmt::Display;
use std::io::{BufRead, Read};

use crate::resources::ResourceError;
use crate::search::ngrams::MAX_WORD_COST;
use crate::search::{Cost, cost};

const HIGHEST_ORDER: usize = 10;
const LONGEST_LINE_BYTES: usize = 1 << 20;
/// This limit keeps the numbers of slots and contexts within 32 bits.
const MAX_NGRAMS: u64 = 1_000_000_000;

pub(super) struct ArpaEntry<'a> {
    pub words: &'a [&'a str],
    pub cost: Cost,
    pub backoff: Cost,
}

/// Gives `take` each n-gram, the shorter ones first.
pub(super) fn read(
    mut text: impl BufRead,
    mut take: impl FnMut(ArpaEntry) -> Result<(), String>,
) -> Result<(), ResourceError> {
    let (mut reader, mut buffer) = (ArpaReader::default(), String::new());
    for line in 1.. {
        buffer.clear();
        let unreadable = |why: &dyn Display| {
            ResourceError::at_line(line, format!("{why}; is it ARPA text in UTF-8, and whole?"))
        };
        match text.by_ref().take(LONGEST_LINE_BYTES as u64).read_line(&mut buffer) {
            Ok(0) => break,
            Ok(LONGEST_LINE_BYTES) => return Err(unreadable(&"the line is 1 MiB or longer")),
            Ok(_) => {}
            Err(error) => return Err(unreadable(&error)),
        }
        if reader
            .line(buffer.trim_ascii(), &mut take)
            .map_err(|problem| ResourceError::at_line(line, problem))?
        {
            return Ok(());
        }
    }
    Err(ResourceError::new(match reader.order {
        None => {
            r"it has no \data\ line, so it is not ARPA; to learn from text, use `sayso lm train`"
                .into()
        }
        Some(order) => format!(r"it ends in the {order}-grams with no \end\ line; copy it again"),
    }))
}

#[derive(Default)]
struct ArpaReader {
    /// The order of the current section. It is 0 in the header, and `None` before that.
    order: Option<usize>,
    /// The number of n-grams that the header declares for each order.
    declared: Vec<u64>,
    found: u64,
}

impl ArpaReader {
    /// Returns whether the model has ended.
    fn line(
        &mut self,
        line: &str,
        take: &mut impl FnMut(ArpaEntry) -> Result<(), String>,
    ) -> Result<bool, String> {
        match self.order {
            _ if line.is_empty() => {}
            None => self.order = line.eq_ignore_ascii_case(r"\data\").then_some(0),
            Some(order) if line.starts_with('\\') => return self.next_section(order, line),
            Some(0) => self.declare(line)?,
            Some(order) => {
                self.found += 1;
                parse_entry(line, order, take)?;
            }
        }
        Ok(false)
    }

    fn declare(&mut self, line: &str) -> Result<(), String> {
        let order = self.declared.len() + 1;
        let compact = line.to_ascii_lowercase().replace(char::is_whitespace, "");
        let count =
            compact.strip_prefix(&format!("ngram{order}=")).and_then(|count| count.parse().ok());
        self.declared.push(count.ok_or_else(|| format!("expected `ngram {order}=COUNT`"))?);
        if order > HIGHEST_ORDER
            || self.declared.iter().fold(0, |sum, &count| count.saturating_add(sum)) > MAX_NGRAMS
        {
            return Err(format!(
                "it is past the limit of order {HIGHEST_ORDER} and {MAX_NGRAMS} n-grams; prune it"
            ));
        }
        Ok(())
    }

    fn next_section(&mut self, order: usize, line: &str) -> Result<bool, String> {
        let (found, declared) = (
            std::mem::take(&mut self.found),
            order.checked_sub(1).map_or(0, |index| self.declared[index]),
        );
        if found != declared {
            return Err(format!("there are {found} {order}-grams, but the header says {declared}"));
        }
        let may_end = order > 0 && self.declared[order..].iter().all(|&count| count == 0);
        if may_end && line.eq_ignore_ascii_case(r"\end\") {
            return Ok(true);
        }
        if order == self.declared.len() {
            return Err(
                if order == 0 { "expected `ngram 1=COUNT`" } else { r"expected `\end\`" }.into()
            );
        }
        let expected = format!(r"\{}-grams:", order + 1);
        self.order = Some(order + 1);
        if line.eq_ignore_ascii_case(&expected) {
            Ok(false)
        } else {
            Err(format!("expected `{expected}`"))
        }
    }
}

fn parse_entry(
    line: &str,
    order: usize,
    take: &mut impl FnMut(ArpaEntry) -> Result<(), String>,
) -> Result<(), String> {
    let (mut fields, mut count) = ([""; HIGHEST_ORDER + 3], 0);
    for (slot, field) in fields.iter_mut().zip(line.split_ascii_whitespace()) {
        (*slot, count) = (field, count + 1);
    }
    if !(order + 1..=order + 2).contains(&count) {
        return Err(format!(
            "expected a log-probability, {order} words, and perhaps a back-off weight"
        ));
    }
    let backoff = if count == order + 2 { parse_cost(fields[order + 1])? } else { 0 };
    match parse_cost(fields[0])? {
        cost @ 0.. => take(ArpaEntry { words: &fields[1..=order], cost, backoff }),
        _ => Err(format!("the log-probability {} is above 0", fields[0])),
    }
}

fn parse_cost(field: &str) -> Result<Cost, String> {
    let log10 = field.parse::<f32>().ok().filter(|value| !value.is_nan());
    let log10 = log10.ok_or_else(|| format!("`{}` is not a number", field.escape_debug()))?;
    Ok(cost(-log10 * LN_10).clamp(-MAX_WORD_COST, MAX_WORD_COST))
}
