//! A provider's reputation.

use std::collections::VecDeque;

use super::Level;

/// How many scores are kept.
const WINDOW: usize = 20;

/// The scores of a provider's latest allocations.
#[derive(Clone, Debug, Default)]
pub struct Reputation {
    /// In hundredths, so that a mean which should equal a user's minimum does.
    scores: VecDeque<u8>,
    sum: u32,
}

impl Reputation {
    /// Awards the score of an allocation at this level.
    pub fn award(&mut self, level: Level) {
        if self.scores.len() == WINDOW {
            self.sum -= self.scores.pop_front().map_or(0, u32::from);
        }
        let score = [100, 98, 95, 93][level as usize];
        self.scores.push_back(score);
        self.sum += u32::from(score);
    }

    /// The mean score, and 1 before the first.
    pub fn value(&self) -> f64 {
        if self.scores.is_empty() { 1.0 } else { f64::from(self.sum) / (100 * self.scores.len()) as f64 }
    }
}
