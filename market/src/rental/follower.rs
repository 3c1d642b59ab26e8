//! Carries out SOMPI plans in a run: each task is one [`Job`].

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use gloudsim_engine::costs::PlaceCosts;
use gloudsim_engine::policy::{Decision, Exit, Observation, RunView, TaskView};
use gloudsim_engine::{TaskId, Time};

use super::Rental;
use super::agenda::Agenda;
use super::estate::Estate;
use super::job::{Job, Next, Scene};
use crate::sompi::Hourly;

pub(super) struct Follower {
    costs: PlaceCosts,
    jobs: BTreeMap<TaskId, Job>,
    agenda: Agenda<TaskId>,
    /// The tasks that wait for a VM of the fallback, in order of release. Only the first is woken.
    blocked: BTreeSet<(Time, TaskId)>,
    /// Tasks that have ended, and may still hold VMs.
    ended: BTreeSet<TaskId>,
    forecasts: Vec<Hourly>,
}

impl Follower {
    pub fn new(costs: PlaceCosts) -> Follower {
        let (blocked, ended, forecasts) = Default::default();
        Follower { costs, jobs: BTreeMap::new(), agenda: Agenda::default(), blocked, ended, forecasts }
    }

    pub fn observe(&mut self, rental: &Rental, task: &TaskView<'_>, what: Observation) {
        let id = task.id();
        match what {
            Observation::Queued => _ = self.jobs.entry(id).or_insert_with(|| Job::new(rental, &self.costs, task)),
            Observation::Started(..) | Observation::Committed(..) => {}
            Observation::Vacated(attempt, _, exit) => {
                self.jobs
                    .entry(id)
                    .and_modify(|job| job.vacate(attempt, matches!(exit, Exit::Revoked | Exit::Stopped)));
                self.wake_blocked(task.now());
            }
            Observation::Ended(_) => _ = self.ended.insert(id),
        }
        self.agenda.set(id, Some(task.now()));
    }

    fn wake_blocked(&mut self, now: Time) {
        if let Some(task) = self.first_waiting() {
            self.agenda.set(task, Some(now));
        }
    }

    /// Attends to the jobs that are due, until one of them decides something.
    pub fn decide(&mut self, rental: &Rental, estate: &mut Estate, run: &RunView<'_>, out: &mut VecDeque<Decision>) {
        while out.is_empty()
            && let Some(id) = self.agenda.pop_due(run.now())
        {
            let Some(job) = self.jobs.get_mut(&id) else {
                self.ended.remove(&id);
                continue;
            };
            let task = run.task(id);
            let mut scene = Scene { rental, estate, run, task: &task, out, forecasts: &mut self.forecasts };
            let next = job.step(&mut scene, self.ended.contains(&id));
            let place = (task.release(), id);
            if matches!(next, Next::Blocked(_)) {
                self.blocked.insert(place);
            } else if self.blocked.remove(&place) {
                self.wake_blocked(run.now());
            }
            match next {
                Next::At(time) => self.agenda.set(id, time),
                Next::Blocked(retry) => self.agenda.set(id, (self.first_waiting() == Some(id)).then_some(retry)),
                Next::Done => {
                    self.jobs.remove(&id);
                    self.ended.remove(&id);
                    self.wake_blocked(run.now());
                }
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.agenda.next()
    }

    pub fn first_waiting(&self) -> Option<TaskId> {
        self.blocked.first().map(|&(_, task)| task)
    }
}
