//! The workload of the paper's experiment, and the figures that it reports. What the paper calls a task is a job here,
//! and its subtasks are the job's tasks.

use gloudsim_engine::record::{Record, TaskState};
use gloudsim_engine::workload::{JobName, NewTask, Workload, WorkloadBuilder};
use gloudsim_engine::{Cpu, Money, Time, Work, random};
use rand::Rng;
use serde::Serialize;

use super::jain_index;

/// The seconds that the paper's shortest and longest subtasks take on one core.
const LENGTHS: [f64; 2] = [1.0, 1206.0];

/// The PER below which the paper finds 95% of its tasks.
pub const NEAR_IDEAL: f64 = 1.15;

/// How subtasks' lengths are spread over their range, which is all that the paper gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// Evenly.
    Uniform,
    /// Evenly in their logarithm.
    LogUniform,
}

/// So many chains of 3 to 15 tasks, all submitted at once.
pub fn workload(chains: u32, spread: Spread, seed: u64) -> Workload {
    let mut rng = random::stream(seed, &format!("{chains} chains"));
    let mut builder = WorkloadBuilder::default();
    let [least, most] = LENGTHS;
    for chain in 0..chains {
        // Names differ from case to case, since deadlines and predictions are drawn by name.
        let job = JobName::Number(u64::from(chains) << 32 | u64::from(chain));
        for number in 0..rng.random_range(3..=15u64) {
            let length = Work::from_f64(match spread {
                Spread::Uniform => least + (most - least) * rng.random::<f64>(),
                Spread::LogUniform => least * (most / least).powf(rng.random()),
            });
            let before = number.checked_sub(1);
            let task = NewTask { number, length, cpu: Cpu::whole(1), after: before.as_slice(), ..NewTask::default() };
            builder.push(&job, task).expect("the task has no failures");
        }
    }
    builder.finish().expect("a chain has no cycle")
}

/// What a job paid, and when it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JobOutcome {
    /// What its tasks paid.
    pub payment: Money,
    /// What they would have paid with exact predictions and no limit on cores.
    pub least_payment: Money,
    /// Its deadline.
    pub deadline: Time,
    /// When its last task ended.
    pub end: Time,
    /// How many of its tasks did not finish.
    pub unfinished: u32,
}

impl JobOutcome {
    /// The outcome of each job of a run.
    pub fn of_run(workload: &Workload, records: &[Record]) -> Vec<JobOutcome> {
        let mut jobs = vec![JobOutcome::default(); workload.job_ids().len()];
        for record in records {
            match record {
                Record::Deal(deal) => {
                    let job = &mut jobs[workload.task(deal.task).job.index()];
                    job.payment += deal.payment;
                    job.least_payment += deal.terms.least_payment.unwrap_or_default();
                    job.deadline = job.deadline.max(deal.terms.deadline.unwrap_or_default());
                }
                Record::Task(task) => {
                    let job = &mut jobs[workload.task(task.task).job.index()];
                    job.end = job.end.max(task.end);
                    job.unfinished += u32::from(task.state != TaskState::Finished);
                }
                _ => {}
            }
        }
        jobs
    }

    /// Its payment extension ratio, if it finished.
    pub fn per(&self) -> Option<f64> {
        (self.unfinished == 0 && self.least_payment > Money::ZERO)
            .then(|| self.payment.as_f64() / self.least_payment.as_f64())
    }
}

/// The figures of some runs. Those of the PER are `None` if no job finished.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figures {
    /// The jobs that finished.
    pub finished: usize,
    /// The jobs that did not.
    pub unfinished: usize,
    /// The mean PER.
    pub mean_per: Option<f64>,
    /// The PER that 95% of the jobs do not exceed.
    pub p95_per: Option<f64>,
    /// The greatest PER.
    pub max_per: Option<f64>,
    /// The share of the jobs whose PER is below [`NEAR_IDEAL`].
    pub near_ideal: Option<f64>,
    /// The share of the jobs that finished after their deadline.
    pub late: Option<f64>,
    /// The mean over the runs of Jain's index of the PER.
    pub fairness: Option<f64>,
    /// The least such index of a run.
    pub least_fairness: Option<f64>,
}

impl Figures {
    /// The figures of these runs together.
    pub fn of(runs: &[&[JobOutcome]]) -> Figures {
        let ratios = |jobs: &[JobOutcome]| jobs.iter().filter_map(JobOutcome::per).collect::<Vec<f64>>();
        let indices: Vec<f64> = runs.iter().filter_map(|jobs| jain_index(&ratios(jobs))).collect();
        let jobs = runs.concat();
        let mut all = ratios(&jobs);
        all.sort_unstable_by(f64::total_cmp);
        let mean = |sum: f64, count: usize| (count > 0).then(|| sum / count as f64);
        let late = jobs.iter().filter(|job| job.per().is_some() && job.end > job.deadline);
        Figures {
            finished: all.len(),
            unfinished: jobs.len() - all.len(),
            mean_per: mean(all.iter().sum(), all.len()),
            p95_per: all.get((all.len() * 95).div_ceil(100).saturating_sub(1)).copied(),
            max_per: all.last().copied(),
            near_ideal: mean(all.partition_point(|&per| per < NEAR_IDEAL) as f64, all.len()),
            late: mean(late.count() as f64, all.len()),
            fairness: mean(indices.iter().sum(), indices.len()),
            least_fairness: indices.into_iter().reduce(f64::min),
        }
    }
}
