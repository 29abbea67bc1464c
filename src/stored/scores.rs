//! One utterance's matrix of acoustic scores.

/// Logits or log-probabilities, `[frames, labels]`.
pub(crate) struct StoredScores {
    pub key: String,
    pub(super) labels: usize,
    pub(super) values: Vec<f32>,
}

impl StoredScores {
    pub fn frames(&self) -> usize {
        self.values.len().checked_div(self.labels).unwrap_or(0)
    }

    pub(super) fn check(&self, labels: usize) -> Result<(), String> {
        if self.labels != labels && !self.values.is_empty() {
            return Err(format!(
                "it has {} columns, but there are {labels} labels; give its own with --tokens",
                self.labels
            ));
        }
        if !self.values.len().is_multiple_of(labels) {
            return Err(format!(
                "its {} scores are not frames of {labels} labels",
                self.values.len()
            ));
        }
        let is_usable = |row: &[f32]| {
            let (all_below, any_above) = row.iter().fold((true, false), |(all, any), &score| {
                (all & (score < 1e4), any | (score > -1e4))
            });
            all_below && any_above
        };
        match self.values.chunks_exact(labels).position(|row| !is_usable(row)) {
            Some(frame) => Err(format!(
                "frame {frame} has NaN or infinite scores; store logits or log-probabilities"
            )),
            None => Ok(()),
        }
    }
}
