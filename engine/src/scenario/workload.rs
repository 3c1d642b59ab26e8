//! The `workload` table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{ScenarioError, positive, require};
use crate::{Memory, Span, Work};

/// Which tasks run, and when they arrive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkloadSettings {
    /// A workload file, a raw trace file or a folder of them.
    pub path: Option<PathBuf>,
    /// Keeps tasks at least this long, before scaling.
    pub min_length_s: Work,
    /// Keeps tasks at most this long, before scaling.
    pub max_length_s: Option<Work>,
    /// Keeps tasks with at least so many failures.
    pub min_failures: u32,
    /// Keeps tasks of these priorities.
    pub priorities: Option<Vec<u32>>,
    /// By job, a job is kept if all its tasks suit the limits on length and priority, and together have enough failures.
    pub filter_unit: Unit,
    /// Draws so many jobs.
    pub jobs: Option<u64>,
    /// Draws whole jobs up to so many tasks, passing over those that would exceed it.
    pub tasks: Option<u64>,
    /// Lets a job be drawn again. Its copies are named `job#2` and so on.
    pub with_replacement: bool,
    /// The shape of jobs that have no dependencies.
    pub job_shape: JobShape,
    /// Multiplies the workload's lengths, offsets and arrivals. Times in the scenario are not scaled.
    pub time_scale: f64,
    /// Caps each task's memory.
    pub max_memory_mib: Option<Memory>,
    /// When tasks are submitted.
    pub arrivals: Arrivals,
    /// The gap, or mean gap, between fixed or Poisson arrivals.
    pub arrival_interval_s: Option<Span>,
    /// How many are kept unended under closed arrivals.
    pub parallelism: Option<u32>,
    /// What arrives, unless arrivals are the trace's.
    pub arrival_unit: Unit,
}

/// Single tasks or whole jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// Each task by itself.
    Task,
    /// A job's tasks together.
    Job,
}

/// How a job's tasks depend on each other where the trace does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobShape {
    /// Not at all.
    Bag,
    /// Each waits for the one before it.
    Chain,
}

/// When tasks are submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Arrivals {
    /// As in the trace, with the first at time 0.
    Trace,
    /// At equal gaps.
    Fixed,
    /// At exponential gaps.
    Poisson,
    /// Whenever another ends.
    Closed,
}

impl Default for WorkloadSettings {
    fn default() -> Self {
        Self {
            path: None,
            min_length_s: Work::ZERO,
            max_length_s: None,
            min_failures: 0,
            priorities: None,
            filter_unit: Unit::Task,
            jobs: None,
            tasks: None,
            with_replacement: false,
            job_shape: JobShape::Bag,
            time_scale: 1.0,
            max_memory_mib: None,
            arrivals: Arrivals::Trace,
            arrival_interval_s: None,
            parallelism: None,
            arrival_unit: Unit::Job,
        }
    }
}

impl WorkloadSettings {
    pub(super) fn validate(&self) -> Result<(), ScenarioError> {
        require(positive(self.time_scale), "workload.time_scale", "expected a number above 0")?;
        require(self.jobs.is_none() || self.tasks.is_none(), "workload.tasks", "set this or workload.jobs, not both")?;
        require(
            self.max_length_s.is_none_or(|most| most >= self.min_length_s),
            "workload.max_length_s",
            "expected at least workload.min_length_s",
        )?;
        let spaced = matches!(self.arrivals, Arrivals::Fixed | Arrivals::Poisson);
        require(
            !spaced || self.arrival_interval_s.is_some(),
            "workload.arrival_interval_s",
            "fixed and poisson arrivals need this gap, in seconds",
        )?;
        require(
            self.arrivals != Arrivals::Closed || self.parallelism.is_some_and(|count| count > 0),
            "workload.parallelism",
            "closed arrivals need this, at 1 or more",
        )
    }
}
