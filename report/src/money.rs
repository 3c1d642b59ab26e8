//! What jobs paid, under a scheduler that sets prices. Ratios are a job's, since a chain's least payment does not
//! divide among its tasks.

use std::sync::Arc;

use gloudsim_engine::record::{Deal, Record, TaskRecord, TaskState};
use gloudsim_engine::scenario::{PricedScheduler, Scenario};
use gloudsim_engine::workload::Workload;
use gloudsim_engine::{JobId, Money, Time};
use rustc_hash::FxHashMap;

use crate::statistics::Mean;

/// The deals of one job's tasks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    /// What they paid, if any got a share.
    pub payment: Option<Money>,
    /// The least that they could have paid.
    pub least_payment: Option<Money>,
    /// The last of their deadlines.
    pub deadline: Option<Time>,
    /// When the last of them that was released ended.
    pub finish: Option<Time>,
    past_a_deadline: bool,
    unfinished: bool,
}

impl Account {
    #[inline]
    pub(crate) fn add(&mut self, task: &TaskRecord, deal: Option<&Deal>) {
        self.unfinished |= task.state != TaskState::Finished;
        self.finish = self.finish.max(task.release.and(Some(task.end)));
        let Some(Deal { terms, payment, .. }) = deal else { return };
        *self.payment.get_or_insert_default() += *payment;
        if let Some(least) = terms.least_payment {
            *self.least_payment.get_or_insert_default() += least;
        }
        self.deadline = self.deadline.max(terms.deadline);
        self.past_a_deadline |= terms.deadline.is_some_and(|deadline| task.end > deadline);
    }

    /// The payment extension ratio of a job that finished: what it paid, over the least that it could have.
    pub fn per(&self) -> Option<f64> {
        let least = self.least_payment.filter(|least| least.0 > 0 && !self.unfinished)?;
        Some(self.payment?.0 as f64 / least.0 as f64)
    }

    /// Whether the job did not finish, or any of its tasks ended after its own deadline.
    pub fn is_late(&self) -> bool {
        self.past_a_deadline || self.unfinished
    }
}

/// Keeps the account of each job while a run's records come.
#[derive(Clone, Debug)]
pub struct Accounts {
    workload: Arc<Workload>,
    /// The deal of the task whose record comes next.
    deal: Option<Deal>,
    /// The jobs of which some tasks have ended, and how many.
    open: FxHashMap<JobId, (usize, Account)>,
}

impl Accounts {
    /// For a run of `workload`.
    pub fn new(workload: Arc<Workload>) -> Accounts {
        Accounts { workload, deal: None, open: FxHashMap::default() }
    }

    /// Takes the next record. If that ends a job, gives the job and its account.
    pub fn add(&mut self, record: &Record) -> Option<(JobId, Account)> {
        if let Record::Deal(deal) = record {
            self.deal = Some(**deal);
        }
        let Record::Task(task) = record else { return None };
        let job = self.workload.task(task.task).job;
        let (ended, mut account) = self.open.remove(&job).unwrap_or_default();
        account.add(task, self.deal.take().as_ref());
        if ended + 1 < self.workload.job_tasks(job).len() {
            self.open.insert(job, (ended + 1, account));
            return None;
        }
        Some((job, account))
    }
}

/// Whether every job has a deadline. One that never got a share has no deal to say so, and is late all the same.
pub(crate) fn sets_deadlines(scenario: &Scenario) -> bool {
    scenario.pricing.scheduler == PricedScheduler::MinPayment
}

/// Totals over the jobs of a run.
#[derive(Clone, Debug)]
pub(crate) struct Books {
    accounts: Accounts,
    deadlines: bool,
    pub(crate) payment: Money,
    pub(crate) per: Mean,
    per_squared: Mean,
    pub(crate) max_per: Option<f64>,
    pub(crate) late_jobs: Option<u64>,
}

impl Books {
    pub(crate) fn new(workload: Arc<Workload>, scenario: &Scenario) -> Books {
        let (payment, per, per_squared, max_per, late_jobs) = Default::default();
        let (accounts, deadlines) = (Accounts::new(workload), sets_deadlines(scenario));
        Books { accounts, deadlines, payment, per, per_squared, max_per, late_jobs }
    }

    pub(crate) fn add(&mut self, record: &Record) {
        let Some((_, account)) = self.accounts.add(record) else { return };
        self.payment += account.payment.unwrap_or_default();
        self.per.add(account.per());
        self.per_squared.add(account.per().map(|per| per * per));
        self.max_per = self.max_per.into_iter().chain(account.per()).reduce(f64::max);
        if self.deadlines {
            *self.late_jobs.get_or_insert_default() += u64::from(account.is_late());
        }
    }

    /// Jain's index of the jobs' PERs.
    pub(crate) fn fairness(&self) -> Option<f64> {
        Some(self.per.get()?.powi(2) / self.per_squared.get().filter(|&squares| squares > 0.0)?)
    }
}
