//! Rows of different lengths, stored end to end.

use std::ops::{Index, Range};

/// Row `i` is `values[offsets[i]..offsets[i + 1]]`. Rows may be empty.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ragged<T> {
    values: Vec<T>,
    offsets: Vec<u32>,
}

impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self { values: Vec::new(), offsets: vec![0] }
    }
}

impl<T> Ragged<T> {
    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.values.extend(row);
        let end =
            u32::try_from(self.values.len()).expect("batches and graphs are below 2^32 items");
        self.offsets.push(end);
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where row `row` lies in [`Self::values`].
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }
}

impl<T> Index<usize> for Ragged<T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        &self.values[self.range(row)]
    }
}

impl<T, Row: IntoIterator<Item = T>> FromIterator<Row> for Ragged<T> {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let mut ragged = Self::default();
        rows.into_iter().for_each(|row| ragged.push(row));
        ragged
    }
}
