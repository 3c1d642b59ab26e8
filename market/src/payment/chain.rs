//! The dynamic algorithm's arithmetic: the share of a chain's next subtask, and the chain's bill.

use std::collections::btree_map::{BTreeMap, Entry};
use std::iter::repeat_n;

use super::allocate::{Dimension, water_level};

/// The predicted work of the subtasks that a chain has yet to finish.
#[derive(Clone, Debug)]
pub struct Remaining {
    /// How many have each amount of work, by its bits. Those which reach a cap first are at the end.
    counts: BTreeMap<u64, usize>,
    total: f64,
    weight: f64,
}

impl Remaining {
    /// A chain that has not begun.
    pub fn new(mut predicted: Vec<f64>) -> Remaining {
        predicted.sort_by(f64::total_cmp);
        let mut remaining = Remaining { counts: BTreeMap::new(), total: 0.0, weight: 0.0 };
        predicted.into_iter().for_each(|work| remaining.insert(work));
        remaining
    }

    /// Takes out a subtask, named by its predicted work.
    pub fn remove(&mut self, predicted: f64) {
        if let Entry::Occupied(mut count) = self.counts.entry(predicted.to_bits()) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
            self.total -= predicted;
            self.weight -= predicted.sqrt();
        }
    }

    /// Puts in a subtask.
    pub fn insert(&mut self, predicted: f64) {
        *self.counts.entry(predicted.to_bits()).or_default() += 1;
        self.total += predicted;
        self.weight += predicted.sqrt();
    }

    /// The share for the subtask whose work is `predicted`, if all that remains is to take `budget` with no share
    /// above `cap`. Where that cannot be done it is `cap`.
    pub fn share(&self, predicted: f64, budget: f64, cap: f64) -> f64 {
        if self.total >= budget * cap {
            return cap;
        }
        let mut left = self.weight;
        let falling = self.counts.iter().rev().flat_map(|(&bits, &count)| repeat_n(f64::from_bits(bits), count));
        let dimensions = falling.take_while(|&work| work > 0.0).map(|work| {
            let weight = left.max(work.sqrt());
            left -= work.sqrt();
            Dimension { cap_level: cap / work.sqrt(), capped_time: work / cap, weight }
        });
        if predicted > 0.0 { cap.min(water_level(dimensions, budget) * predicted.sqrt()) } else { 0.0 }
    }
}

/// A chain's bill, for a price of 1.
///
/// The user reserves every subtask's share for the chain's whole running time, and pays the mean of their prices. A
/// share is not known until its subtask runs, so the bill is paid in two parts: while a subtask runs it pays for its
/// own share and the earlier ones, and when it ends it pays for its share over the time before it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bill {
    subtasks: f64,
    /// The running time, and the sum of the mean shares, of the subtasks that have ended.
    time: f64,
    shares: f64,
    /// The same of the current subtask, with its share integrated over its time.
    current_time: f64,
    current_use: f64,
}

impl Bill {
    /// The bill of a chain of so many subtasks, before the first.
    pub fn new(subtasks: usize) -> Bill {
        Bill { subtasks: subtasks as f64, ..Bill::default() }
    }

    /// What a unit of time costs while the current subtask holds `share`.
    pub fn price(&self, share: f64) -> f64 {
        (self.shares + share) / self.subtasks
    }

    /// Notes that the current subtask held `share` for `time`.
    pub fn hold(&mut self, share: f64, time: f64) {
        self.current_time += time;
        self.current_use += share * time;
    }

    /// Ends the current subtask, and returns what it owes for the time before it.
    pub fn end_subtask(&mut self) -> f64 {
        let share = if self.current_time > 0.0 { self.current_use / self.current_time } else { 0.0 };
        let owed = self.time * share / self.subtasks;
        let (time, shares) = (self.time + self.current_time, self.shares + share);
        *self = Bill { subtasks: self.subtasks, time, shares, ..Bill::default() };
        owed
    }
}
