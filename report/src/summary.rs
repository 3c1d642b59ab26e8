//! The figures that sum a run up.

use std::collections::BTreeMap;
use std::fmt;

use gloudsim_engine::record::Ending;
use serde::{Deserialize, Serialize};

use crate::{Clock, Quantiles};

/// The content of `summary.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// All tasks.
    pub tasks: u64,
    /// Those that did all their work.
    pub finished: u64,
    /// Those that the deadline or an interrupt cut off.
    pub unfinished: u64,
    /// Those that fit no VM, or waited for a task that could not finish.
    pub rejected: u64,
    /// Those that met too many failures that were not in the workload.
    pub abandoned: u64,
    /// Those that were rejected or never released. They are in no mean or quantile.
    pub tasks_without_wpr: u64,
    /// Those that met a failure of either sort.
    pub failed_tasks: u64,
    /// The mean WPR of the tasks that have one.
    pub mean_wpr: Option<f64>,
    /// The mean WPR with queueing left out, of the tasks that ever had a VM.
    pub mean_wpr_without_queue: Option<f64>,
    /// The mean WPR of the tasks that met a failure.
    pub mean_wpr_of_failed: Option<f64>,
    /// Quantiles of the tasks' WPRs.
    pub wpr_quantiles: Option<Quantiles>,
    /// Where the tasks' wall time went.
    pub time_split: TimeTotals,
    /// When the run ended.
    pub makespan_s: f64,
    /// The most tasks that had a VM at once.
    pub peak_running: u32,
    /// The VMs that ever joined.
    pub vms: u32,
    /// Attempts placed.
    pub attempts: u64,
    /// Failures of the workload that struck.
    pub failures: u64,
    /// Failures that were not in the workload.
    pub extra_failures: u64,
    /// Attempts that the scheduler stopped.
    pub preemptions: u64,
    /// Checkpoints committed.
    pub checkpoints: u64,
    /// What tasks paid, under a scheduler that sets prices.
    pub payment_usd: Option<f64>,
    /// The mean payment extension ratio (PER) of the finished jobs that have one.
    pub mean_per: Option<f64>,
    /// The greatest PER.
    pub max_per: Option<f64>,
    /// Jain's index of the PERs.
    pub fairness: Option<f64>,
    /// Under a scheduler that sets deadlines, the jobs that did not finish by theirs.
    pub late_jobs: Option<u64>,
    /// The bill for rented VMs.
    pub bill_usd: Option<f64>,
    /// The energy that the hosts used, if every VM declared its cores.
    pub energy_kwh: Option<f64>,
    /// Whether the run was live.
    pub clock: Clock,
    /// What took the checkpoints.
    pub backend: String,
    /// In virtual time, where the costs came from.
    pub cost_profile: Option<String>,
    /// Why the run ended.
    pub ending: Ending,
    /// Whether anything went wrong that the workload did not hold.
    pub disturbed: bool,
    /// How often each kind of fault happened, of those that did.
    pub faults: BTreeMap<String, u64>,
    /// For how long the master was down.
    pub master_downtime_s: f64,
}

/// Seconds, summed over all tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeTotals {
    /// The sum of the others.
    pub wall_s: f64,
    /// Waiting for a VM.
    pub queue_s: f64,
    /// Launching and restoring.
    pub startup_s: f64,
    /// Doing work that was kept.
    pub productive_s: f64,
    /// Standing still for checkpoints.
    pub checkpoint_s: f64,
    /// Doing work that was rolled back.
    pub lost_s: f64,
    /// What remains.
    pub overhead_s: f64,
}

impl TimeTotals {
    /// The parts of the wall time by name, in percent. The first is the productive part.
    pub(crate) fn percentages(&self) -> [(&'static str, f64); 6] {
        [
            ("productive", self.productive_s),
            ("queue", self.queue_s),
            ("start-up", self.startup_s),
            ("checkpoint", self.checkpoint_s),
            ("lost", self.lost_s),
            ("overhead", self.overhead_s),
        ]
        .map(|(name, seconds)| (name, 100.0 * seconds / self.wall_s))
    }
}

/// Each part's percentage.
impl fmt::Display for TimeTotals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.percentages().map(|(name, percent)| format!("{percent:.2}% {name}")).join(", "))
    }
}

/// `label` and its count, for each count above zero.
fn counted<'a>(counts: impl IntoIterator<Item = (u64, &'a str)>) -> impl Iterator<Item = String> {
    counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, label)| format!("{count} {label}"))
}

/// The [`counted`] labels, to carry a list on.
fn more_counts<'a>(counts: impl IntoIterator<Item = (u64, &'a str)>) -> String {
    counted(counts).map(|text| format!(", {text}")).collect()
}

impl Summary {
    /// How many tasks ended in each state, in words.
    pub(crate) fn states(&self) -> String {
        let others = [(self.unfinished, "unfinished"), (self.rejected, "rejected"), (self.abandoned, "abandoned")];
        format!("{} of {} finished{}", self.finished, self.tasks, more_counts(others))
    }

    /// What a reader must know before trusting the figures: an early end, and faults.
    pub fn warnings(&self) -> Vec<String> {
        let early = match self.ending {
            Ending::Complete => None,
            Ending::Deadline => Some("Cut off by the deadline."),
            Ending::Interrupted => Some("Interrupted before the end."),
            Ending::Stalled => Some("Stalled: tasks were waiting for VMs that never came back."),
        };
        let mut faults: Vec<_> = counted(self.faults.iter().map(|(kind, &count)| (count, kind.as_str()))).collect();
        if self.master_downtime_s > 0.0 {
            faults.push(format!("master down for {:.1} s", self.master_downtime_s));
        }
        let disturbed =
            self.disturbed.then(|| format!("DISTURBED by faults outside the workload: {}.", faults.join(", ")));
        early.map(String::from).into_iter().chain(disturbed).collect()
    }

    /// The clock, the back end and the cost profile, in words.
    pub fn setting(&self) -> String {
        let clock = match self.clock {
            Clock::Live => "live",
            Clock::Virtual => "virtual time",
        };
        let profile = self.cost_profile.as_ref().map(|name| format!(", costs: {name}")).unwrap_or_default();
        format!("{clock}, back end: {}{profile}", self.backend)
    }
}

/// The closing summary of a run.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Tasks      {}", self.states())?;
        let Summary { makespan_s, vms, peak_running, failures, checkpoints, attempts, .. } = self;
        writeln!(
            f,
            "Run        {makespan_s:.1} s on {vms} VMs, up to {peak_running} tasks at once ({})",
            self.setting()
        )?;
        let rare = more_counts([(self.preemptions, "preemptions")]);
        writeln!(f, "Events     {attempts} attempts, {failures} failures, {checkpoints} checkpoints{rare}")?;
        if let (Some(mean), Some(Quantiles { min, p5, p50, .. })) = (self.mean_wpr, self.wpr_quantiles) {
            write!(f, "Mean WPR   {mean:.4}")?;
            if let Some(mean) = self.mean_wpr_without_queue {
                write!(f, ", {mean:.4} without queueing")?;
            }
            if let Some(mean) = self.mean_wpr_of_failed {
                write!(f, ", {mean:.4} for the {} that failed", self.failed_tasks)?;
            }
            counted([(self.tasks_without_wpr, "have none")]).try_for_each(|text| write!(f, "; {text}"))?;
            writeln!(f, "\nWPR        median {p50:.4}, 5th percentile {p5:.4}, least {min:.4}")?;
        }
        if self.time_split.wall_s > 0.0 {
            writeln!(f, "Wall time  {}", self.time_split)?;
        }
        if let Some(payment) = self.payment_usd {
            let per = self.mean_per.map(|per| format!(", mean PER {per:.4}")).unwrap_or_default();
            let late = self.late_jobs.map(|count| format!(", {count} jobs late")).unwrap_or_default();
            writeln!(f, "Payments   ${payment}{per}{late}")?;
        }
        self.bill_usd.iter().try_for_each(|bill| writeln!(f, "Bill       ${bill}"))?;
        self.energy_kwh.iter().try_for_each(|energy| writeln!(f, "Energy     {energy:.4} kWh"))?;
        self.warnings().iter().try_for_each(|warning| writeln!(f, "{warning}"))
    }
}
