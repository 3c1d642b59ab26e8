//! Means and quantiles, in memory that does not grow with a run.

use serde::{Deserialize, Serialize};

/// Quantiles by nearest rank: each is the WPR of a task, to the six decimals of the table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Quantiles {
    pub min: f64,
    pub p1: f64,
    pub p5: f64,
    pub p25: f64,
    pub p50: f64,
    pub p75: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

/// A running mean.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mean {
    sum: f64,
    pub(crate) count: u64,
}

impl Mean {
    #[inline]
    pub(crate) fn add(&mut self, value: Option<f64>) {
        if let Some(value) = value {
            self.sum += value;
            self.count += 1;
        }
    }

    pub(crate) fn get(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

/// A ratio as the tables hold it.
#[inline]
pub(crate) fn millionths(ratio: f64) -> u64 {
    (ratio * 1e6 + 0.5) as u64
}

/// How many tasks have each WPR, to six decimals, which gives exact quantiles.
#[derive(Clone, Debug, Default)]
pub(crate) struct WprCounts {
    counts: Vec<u32>,
    /// WPRs that are not counted yet. The counts do not fit the cache, and in one loop their misses overlap.
    /// A run that never fills this does without the 4 MB of counts.
    pending: Vec<u32>,
}

impl WprCounts {
    #[inline]
    pub(crate) fn add(&mut self, wpr: f64) {
        self.pending.push(millionths(wpr).min(1_000_000) as u32);
        if self.pending.len() == 1 << 16 {
            self.counts.resize(1_000_001, 0);
            self.pending.drain(..).for_each(|wpr| self.counts[wpr as usize] += 1);
        }
    }

    /// Each WPR that occurs, in order, with the number of tasks at or below it.
    pub(crate) fn cumulative(&self) -> Vec<(f64, u64)> {
        let counted = (0..).zip(self.counts.iter().copied()).filter(|&(_, count)| count > 0);
        let mut all: Vec<(u32, u32)> = counted.chain(self.pending.iter().map(|&wpr| (wpr, 1))).collect();
        // The stable sort is quick on what is nearly in order.
        all.sort();
        let mut tasks = 0;
        let point = |same: &[(u32, u32)]| {
            tasks += same.iter().map(|&(_, count)| u64::from(count)).sum::<u64>();
            (f64::from(same[0].0) / 1e6, tasks)
        };
        all.chunk_by(|a, b| a.0 == b.0).map(point).collect()
    }

    pub(crate) fn quantiles(&self) -> Option<Quantiles> {
        let points = self.cumulative();
        let tasks = points.last()?.1;
        let at = |percent: u64| points[points.partition_point(|point| point.1 * 100 < percent * tasks)].0;
        let [min, p1, p5, p25, p50, p75, p95, p99, max] = [0, 1, 5, 25, 50, 75, 95, 99, 100].map(at);
        Some(Quantiles { min, p1, p5, p25, p50, p75, p95, p99, max })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_those_of_the_sorted_values() {
        let mut wprs: Vec<_> = (0..100_000u32).map(|task| f64::from(task * 7919 % 3001 * 333) / 1e6).collect();
        let mut counts = WprCounts::default();
        wprs.iter().for_each(|&wpr| counts.add(wpr));
        wprs.sort_by(f64::total_cmp);
        let Quantiles { min, p5, p50, p99, max, .. } = counts.quantiles().unwrap();
        assert_eq!([min, p5, p50, p99, max], [0, 4999, 49_999, 98_999, 99_999].map(|rank| wprs[rank]));
    }
}
