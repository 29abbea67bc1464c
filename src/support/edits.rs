//! The fewest edits that turn one sequence of words into another.
//!
//! Myers' bit-vector algorithm takes 64 words of the reference at a step. Only every `BAND`th column
//! is kept, and the way back computes the others again, so hours of speech align in megabytes.
//! Ties are broken as jiwer breaks them, so that each kind of error has the same count.

use std::hash::Hash;

use rustc_hash::FxHashMap;

const BAND: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Edit<T> {
    Same(T),
    /// The reference's word, and then the hypothesis's.
    Substituted(T, T),
    Deleted(T),
    Inserted(T),
}

/// The distances from each prefix of the reference to one prefix of the hypothesis, as the places
/// where one more word of the reference adds an edit, and where it saves one.
#[derive(Clone)]
struct Column {
    adds: Vec<u64>,
    saves: Vec<u64>,
}

pub(crate) fn between<'a, T: Eq + Hash>(
    reference: &'a [T],
    hypothesis: &'a [T],
) -> Vec<Edit<&'a T>> {
    let is_same = |(a, b): &(&T, &T)| a == b;
    let head = reference.iter().zip(hypothesis).take_while(is_same).count();
    let (expected, found) = (&reference[head..], &hypothesis[head..]);
    let tail = expected.iter().rev().zip(found.iter().rev()).take_while(is_same).count();
    let (expected, same_tail) = expected.split_at(expected.len() - tail);

    let same = |words: &'a [T]| words.iter().map(Edit::Same);
    let middle = trace_back(expected, &found[..found.len() - tail]).into_iter().rev();
    same(&reference[..head]).chain(middle).chain(same(same_tail)).collect()
}

/// Returns the edits in reverse order.
fn trace_back<'a, T: Eq + Hash>(reference: &'a [T], hypothesis: &'a [T]) -> Vec<Edit<&'a T>> {
    let mut places = FxHashMap::<&T, Vec<usize>>::default();
    reference.iter().zip(0..).for_each(|(word, at)| places.entry(word).or_default().push(at));
    let columns = |first: Column, words: &[T]| {
        let mut columns = vec![first];
        for word in words {
            let matches = places.get(word).map_or(&[][..], Vec::as_slice);
            columns.push(columns[columns.len() - 1].next(matches));
        }
        columns
    };

    let blocks = reference.len().div_ceil(64);
    let mut kept = vec![Column { adds: vec![u64::MAX; blocks], saves: vec![0; blocks] }];
    for band in hypothesis.chunks_exact(BAND) {
        kept.extend(columns(kept[kept.len() - 1].clone(), band).pop());
    }

    let (mut edits, mut row) = (Vec::new(), reference.len());
    let has = |bits: &[u64], row: usize| bits[(row - 1) / 64] >> ((row - 1) % 64) & 1 == 1;
    for (band, first) in hypothesis.chunks(BAND).zip(kept).rev() {
        for (found, pair) in band.iter().zip(columns(first, band).windows(2)).rev() {
            while row > 0 && has(&pair[1].adds, row) {
                row -= 1;
                edits.push(Edit::Deleted(&reference[row]));
            }
            if row == 0 || has(&pair[0].saves, row) {
                edits.push(Edit::Inserted(found));
                continue;
            }
            row -= 1;
            let expected = &reference[row];
            edits.push(if expected == found {
                Edit::Same(found)
            } else {
                Edit::Substituted(expected, found)
            });
        }
    }
    edits.extend(reference[..row].iter().rev().map(Edit::Deleted));
    edits
}

impl Column {
    /// Returns the column for one more word of the hypothesis. The reference has that word at the
    /// indices `matches`.
    fn next(&self, matches: &[usize]) -> Self {
        let mut next = Self { adds: vec![0; self.adds.len()], saves: self.saves.clone() };
        matches.iter().for_each(|at| next.adds[at / 64] |= 1 << (at % 64));
        // Whether the distance grows or shrinks from this column to the next, above the block.
        let (mut grows_above, mut shrinks_above) = (1, 0);
        for (block, &adds) in self.adds.iter().enumerate() {
            let (equal, saves) = (next.adds[block] | shrinks_above, self.saves[block]);
            let as_diagonal = ((equal & adds).wrapping_add(adds) ^ adds) | equal | saves;
            let (grows, shrinks) = (saves | !(as_diagonal | adds), as_diagonal & adds);
            let (grew, shrank) = (grows << 1 | grows_above, shrinks << 1 | shrinks_above);
            (grows_above, shrinks_above) = (grows >> 63, shrinks >> 63);
            next.adds[block] = shrank | !(as_diagonal | grew);
            next.saves[block] = grew & as_diagonal;
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn distance(reference: &[String], hypothesis: &[String]) -> usize {
        let mut row: Vec<usize> = (0..=hypothesis.len()).collect();
        for expected in reference {
            let mut next = vec![row[0] + 1];
            for (at, found) in hypothesis.iter().enumerate() {
                let diagonal = row[at] + usize::from(expected != found);
                next.push(diagonal.min(row[at + 1] + 1).min(next[at] + 1));
            }
            row = next;
        }
        row[hypothesis.len()]
    }

    #[test]
    fn the_edits_are_the_fewest_and_lead_from_one_text_to_the_other() {
        let mut random = fastrand::Rng::with_seed(5);
        for longest in [0, 1, 3, 63, 64, 65, 200, BAND, 3 * BAND].repeat(12) {
            let vocabulary = random.u32(2..30);
            let mut text = || -> Vec<String> {
                let len = if random.bool() { longest } else { random.usize(..=longest) };
                (0..len).map(|_| random.u32(..vocabulary).to_string()).collect()
            };
            let (reference, hypothesis) = (text(), text());
            let (mut expected, mut found, mut errors) = (Vec::new(), Vec::new(), 0);
            for edit in between(&reference, &hypothesis) {
                let (a, b) = match edit {
                    Edit::Same(word) => (Some(word), Some(word)),
                    Edit::Substituted(a, b) => (Some(a), Some(b)),
                    Edit::Deleted(word) => (Some(word), None),
                    Edit::Inserted(word) => (None, Some(word)),
                };
                errors += usize::from(a != b);
                expected.extend(a.cloned());
                found.extend(b.cloned());
            }
            assert!(expected == reference && found == hypothesis);
            assert_eq!(errors, distance(&reference, &hypothesis));
        }
    }
}
