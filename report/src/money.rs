//! What jobs paid, under a scheduler that sets prices. Ratios are a job's, since a chain's least payment does not
//! divide among its tasks.

use std::collections::HashMap;
use std::sync::Arc;

use gloudsim_engine::record::{Deal, TaskRecord, TaskState};
use gloudsim_engine::scenario::{PricedScheduler, Scenario};
use gloudsim_engine::workload::Workload;
use gloudsim_engine::{JobId, Money, Time};

use crate::statistics::Mean;

/// The deals of one job's tasks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Account {
    pub(crate) payment: Option<Money>,
    pub(crate) least_payment: Option<Money>,
    pub(crate) deadline: Option<Time>,
    past_a_deadline: bool,
    unfinished: bool,
}

impl Account {
    #[inline]
    pub(crate) fn add(&mut self, task: &TaskRecord, deal: Option<&Deal>) {
        self.unfinished |= task.state != TaskState::Finished;
        let Some(Deal { terms, payment, .. }) = deal else { return };
        *self.payment.get_or_insert_default() += *payment;
        if let Some(least) = terms.least_payment {
            *self.least_payment.get_or_insert_default() += least;
        }
        self.deadline = self.deadline.max(terms.deadline);
        self.past_a_deadline |= terms.deadline.is_some_and(|deadline| task.end > deadline);
    }

    /// The payment extension ratio of a job that finished: what it paid, over the least that it could have.
    pub(crate) fn per(&self) -> Option<f64> {
        let least = self.least_payment.filter(|least| least.0 > 0 && !self.unfinished)?;
        Some(self.payment?.0 as f64 / least.0 as f64)
    }

    /// Where the scheduler sets `deadlines`: whether the job did not finish, or any of its tasks ended after its own.
    pub(crate) fn late(&self, deadlines: bool) -> Option<bool> {
        deadlines.then_some(self.past_a_deadline || self.unfinished)
    }
}

/// Whether every job has a deadline. One that never got a share has no deal to say so, and is late all the same.
pub(crate) fn sets_deadlines(scenario: &Scenario) -> bool {
    scenario.pricing.scheduler == PricedScheduler::MinPayment
}

/// Totals over the jobs of a run.
#[derive(Clone, Debug)]
pub(crate) struct Books {
    workload: Arc<Workload>,
    deadlines: bool,
    /// The deal of the task whose record comes next.
    pub(crate) deal: Option<Deal>,
    /// The jobs of which some tasks have ended, and how many.
    open: HashMap<JobId, (usize, Account)>,
    pub(crate) payment: Money,
    pub(crate) per: Mean,
    per_squared: Mean,
    pub(crate) max_per: Option<f64>,
    pub(crate) late_jobs: Option<u64>,
}

impl Books {
    pub(crate) fn new(workload: Arc<Workload>, scenario: &Scenario) -> Books {
        let (deal, open, payment, per, per_squared, max_per, late_jobs) = Default::default();
        Books {
            workload,
            deadlines: sets_deadlines(scenario),
            deal,
            open,
            payment,
            per,
            per_squared,
            max_per,
            late_jobs,
        }
    }

    pub(crate) fn add(&mut self, task: &TaskRecord) {
        let job = self.workload.task(task.task).job;
        let (ended, mut account) = self.open.remove(&job).unwrap_or_default();
        account.add(task, self.deal.take().as_ref());
        if ended + 1 < self.workload.job_tasks(job).len() {
            self.open.insert(job, (ended + 1, account));
            return;
        }
        self.payment += account.payment.unwrap_or_default();
        self.per.add(account.per());
        self.per_squared.add(account.per().map(|per| per * per));
        self.max_per = self.max_per.into_iter().chain(account.per()).reduce(f64::max);
        if let Some(late) = account.late(self.deadlines) {
            *self.late_jobs.get_or_insert_default() += u64::from(late);
        }
    }

    /// Jain's index of the jobs' PERs.
    pub(crate) fn fairness(&self) -> Option<f64> {
        Some(self.per.get()?.powi(2) / self.per_squared.get().filter(|&squares| squares > 0.0)?)
    }
}
