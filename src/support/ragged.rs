//! Rows of different lengths, stored end to end.

use std::marker::PhantomData;
use std::ops::{Index, Range};

/// Rows of different lengths, stored end to end: row `i` is the values from `offsets[i]` up to
/// `offsets[i + 1]`. Rows may be empty, and there are fewer than 2³² values.
///
/// The values are in a `Vec`, or in an [`Array`](crate::ops::Array) on a device. The offsets are
/// always on the host.
///
/// ```
/// let labels = sayso::ops::Ragged::from_iter([vec![3, 1], vec![], vec![2]]);
/// assert_eq!((labels.offsets(), &labels[2]), (&[0, 2, 2, 3][..], &[2][..]));
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Ragged<T, Values = Vec<T>> {
    values: Values,
    offsets: Vec<u32>,
    element: PhantomData<T>,
}

impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self::from_parts(Vec::new(), vec![0])
    }
}

impl<T> Ragged<T> {
    pub(crate) fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.values.extend(row);
        let end = u32::try_from(self.values.len()).expect("there are fewer than 2^32 values");
        self.offsets.push(end);
    }
}

impl<T, Values> Ragged<T, Values> {
    /// The offsets must rise from 0 to the number of values.
    pub(crate) fn from_parts(values: Values, offsets: Vec<u32>) -> Self {
        Self { values, offsets, element: PhantomData }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where a row lies in [`Self::values`].
    pub(crate) fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// All the rows' values, end to end.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// Gives up its [values](Self::values).
    pub fn into_values(self) -> Values {
        self.values
    }

    /// Where each row begins, and then where the last ends.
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
