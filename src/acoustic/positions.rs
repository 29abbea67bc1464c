//! Relative positions between queries and keys.

use crate::config::WindowConfig;

/// A table with one row for each distance that attention can meet. The row of a query at frame `i`
/// and a key at frame `j` is `zero_row + j - i`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Positions {
    pub zero_row: usize,
    pub rows: usize,
}

impl Positions {
    pub fn covering(windows: &[WindowConfig]) -> Self {
        let most = |reach: fn(&WindowConfig) -> usize| windows.iter().map(reach).max().unwrap_or(0);
        // An utterance's last window can have one frame more than the others, because it also takes
        // the remainder of audio that was too short to fill a window of its own.
        let zero_row = most(|window| window.left_frames + window.frames());
        Self { zero_row, rows: zero_row + most(WindowConfig::frames) + 1 }
    }

    /// Returns the longest window that the table covers, given a left context of `left_frames`.
    pub fn max_frames(&self, left_frames: usize) -> usize {
        self.zero_row.saturating_sub(left_frames).min(self.rows - self.zero_row - 1)
    }

    /// Returns `[rows, width]`, with the sine and cosine of `i - j` at each frequency, interleaved.
    pub fn sinusoids(&self, width: usize) -> Vec<f32> {
        let frequency = |pair: usize| 10_000_f64.powf(-2.0 * pair as f64 / width as f64);
        let frequencies: Vec<f64> = (0..width / 2).map(frequency).collect();
        let mut table = Vec::with_capacity(self.rows * width);
        for row in 0..self.rows {
            let distance = self.zero_row as f64 - row as f64;
            for frequency in &frequencies {
                let (sine, cosine) = (distance * frequency).sin_cos();
                table.extend([sine as f32, cosine as f32]);
            }
        }
        table
    }
}
