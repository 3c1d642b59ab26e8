//! How often the tasks of each priority fail.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Workload;
use crate::scenario::MtbfEstimator;

/// The failures of one priority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PriorityStatistics {
    /// The priority.
    pub priority: u32,
    /// Its tasks.
    pub tasks: u64,
    /// Those with at least one failure.
    pub failed_tasks: u64,
    /// Their failures.
    pub failures: u64,
    /// The lengths of all its tasks, in seconds.
    pub running_s: f64,
    /// The lengths of the attempts that failed, in seconds.
    pub failed_attempts_s: f64,
}

impl PriorityStatistics {
    /// The mean time between failures in seconds, if there were any.
    pub fn mtbf_s(&self, estimator: MtbfEstimator) -> Option<f64> {
        let time = match estimator {
            MtbfEstimator::Exposure => self.running_s,
            MtbfEstimator::Paper => self.failed_attempts_s,
        };
        (self.failures > 0).then(|| time / self.failures as f64)
    }

    /// The mean number of failures of a task: Di's E.
    pub fn failures_per_task(&self) -> f64 {
        self.failures as f64 / self.tasks.max(1) as f64
    }
}

/// [`PriorityStatistics`] for each priority that a workload has, lowest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FailureStatistics(pub Vec<PriorityStatistics>);

impl FailureStatistics {
    /// Counts over the whole of `workload`, with times multiplied by `time_scale`.
    pub fn of(workload: &Workload, time_scale: f64) -> FailureStatistics {
        let mut sums = BTreeMap::<u32, (PriorityStatistics, u128, u128)>::new();
        for (id, task) in workload.task_ids().zip(workload.tasks()) {
            let (counts, running, failed) = sums.entry(task.priority).or_default();
            counts.tasks += 1;
            *running += u128::from(task.length.0);
            if let failures @ [.., last] = workload.failures(id) {
                counts.failed_tasks += 1;
                counts.failures += failures.len() as u64;
                *failed += u128::from(last.offset.0);
            }
        }
        let seconds = |micros: u128| micros as f64 / 1e6 * time_scale;
        let row = |(priority, (counts, running, failed))| PriorityStatistics {
            priority,
            running_s: seconds(running),
            failed_attempts_s: seconds(failed),
            ..counts
        };
        FailureStatistics(sums.into_iter().map(row).collect())
    }

    /// The statistics of one priority; all zero if no task has it.
    #[inline]
    pub fn priority(&self, priority: u32) -> PriorityStatistics {
        self.0.binary_search_by_key(&priority, |row| row.priority).map(|at| self.0[at]).unwrap_or_default()
    }
}
