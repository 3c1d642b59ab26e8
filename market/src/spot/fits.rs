//! Models fitted to the past at set times.

use std::collections::BTreeMap;

use gloudsim_engine::{Span, Time};

/// How many periods' models are kept.
const KEPT: usize = 256;

/// A model for each period of the clock, fitted to what was known at the period's start. It therefore does not depend
/// on who first asks for it, or when, and runs that overlap in time can share it.
#[derive(Debug)]
pub struct Fits<T> {
    period: Span,
    models: BTreeMap<Time, T>,
}

impl<T> Fits<T> {
    /// No models yet.
    pub fn every(period: Span) -> Self {
        Fits { period, models: BTreeMap::new() }
    }

    /// The start of the period that holds `now`.
    pub fn start(&self, now: Time) -> Time {
        Time(now.0 - now.0 % self.period.0)
    }

    /// The model for the period that holds `now`. If there is none, `fit` makes it, given the period's start.
    pub fn get(&mut self, now: Time, fit: impl FnOnce(Time) -> T) -> &mut T {
        let start = self.start(now);
        if self.models.len() >= KEPT && !self.models.contains_key(&start) {
            self.models.pop_first();
        }
        self.models.entry(start).or_insert_with(|| fit(start))
    }
}
