//! What an import kept and what it did not.

use gloudsim_engine::TaskId;
use gloudsim_engine::workload::Workload;
use rayon::prelude::*;
use serde::Serialize;

use crate::Format;

/// So many of something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// What was counted, and why.
    pub reason: &'static str,
    /// How many there were.
    pub count: u64,
}

/// The account of an import. Tasks seen are those kept plus those dropped.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ImportReport {
    /// What the files were.
    pub format: Format,
    /// The rows that were read, of all tables.
    pub rows: u64,
    /// The tasks that the files name.
    pub tasks_seen: u64,
    /// Those in the workload.
    pub tasks: u64,
    /// Their jobs.
    pub jobs: u64,
    /// The tasks with at least one failure.
    pub tasks_with_failures: u64,
    /// Their failures.
    pub failures: u64,
    /// The lengths of all tasks, in microseconds.
    pub total_length_us: u128,
    /// The tasks that are not in the workload, by reason.
    pub dropped: Vec<Tally>,
    /// Other things that were met and counted, such as events that were ignored.
    pub counted: Vec<Tally>,
    /// What a user should know about the files.
    pub notes: Vec<String>,
}

impl ImportReport {
    pub(crate) fn new(format: Format) -> ImportReport {
        ImportReport {
            format,
            rows: 0,
            tasks_seen: 0,
            tasks: 0,
            jobs: 0,
            tasks_with_failures: 0,
            failures: 0,
            total_length_us: 0,
            dropped: Vec::new(),
            counted: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub(crate) fn drop_tasks(&mut self, reason: &'static str, count: u64) {
        add(&mut self.dropped, reason, count);
    }

    pub(crate) fn count(&mut self, reason: &'static str, count: u64) {
        add(&mut self.counted, reason, count);
    }

    /// Fills in the totals of what was kept.
    pub(crate) fn close(&mut self, workload: &Workload) {
        self.tasks = workload.tasks().len() as u64;
        self.jobs = workload.job_ids().len() as u64;
        self.failures = workload.failure_count() as u64;
        let of_task = |id| (u64::from(!workload.failures(id).is_empty()), u128::from(workload.task(id).length.0));
        let ids = (0..self.tasks as u32).into_par_iter().with_min_len(1 << 16).map(TaskId);
        (self.tasks_with_failures, self.total_length_us) =
            ids.map(of_task).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        self.tasks_seen = self.tasks + self.dropped.iter().map(|tally| tally.count).sum::<u64>();
        for tallies in [&mut self.dropped, &mut self.counted] {
            tallies.sort_by_key(|tally| (std::cmp::Reverse(tally.count), tally.reason));
        }
    }

    /// A few lines for stderr, for a command that imports on the way to another job: what was dropped, and the notes.
    pub fn warnings(&self) -> Vec<String> {
        let reasons: Vec<_> = self.dropped.iter().map(|tally| format!("{} {}", tally.count, tally.reason)).collect();
        let dropped = (!reasons.is_empty()).then(|| {
            format!("the import kept {} of {} tasks, and dropped: {}", self.tasks, self.tasks_seen, reasons.join("; "))
        });
        dropped.into_iter().chain(self.notes.iter().cloned()).collect()
    }
}

fn add(tallies: &mut Vec<Tally>, reason: &'static str, count: u64) {
    match tallies.iter_mut().find(|tally| tally.reason == reason) {
        Some(tally) => tally.count += count,
        None if count > 0 => tallies.push(Tally { reason, count }),
        None => {}
    }
}
