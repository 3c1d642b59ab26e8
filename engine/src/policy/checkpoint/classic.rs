//! Policies that know failure rates beforehand, by priority.

use super::{Advice, CheckpointPolicy, CheckpointView, formulas};
use crate::costs::PlaceCosts;
use crate::policy::{PolicyError, TaskView};
use crate::scenario::MtbfEstimator;
use crate::scheduler::Setup;
use crate::workload::FailureStatistics;
use crate::{Span, Work};

/// What a scenario says of failures: its fixed M, or the statistics of the whole trace.
pub(crate) struct Failures {
    fixed: Option<Span>,
    estimator: MtbfEstimator,
    statistics: FailureStatistics,
}

impl Failures {
    pub fn new(setup: &Setup) -> Failures {
        let settings = &setup.scenario.checkpoint;
        Failures {
            fixed: settings.mtbf_s,
            estimator: settings.mtbf_estimator,
            statistics: setup.prepared.statistics.clone(),
        }
    }

    /// M in seconds, unless no task of this priority ever fails.
    #[inline]
    pub fn mtbf(&self, task: &TaskView<'_>) -> Option<f64> {
        self.fixed.map(Span::as_f64).or_else(|| self.statistics.priority(task.priority()).mtbf_s(self.estimator))
    }

    /// Di's E.
    pub fn expected(&self, task: &TaskView<'_>) -> f64 {
        match self.fixed {
            Some(mtbf) => task.length().as_f64() / mtbf.as_f64(),
            None => self.statistics.priority(task.priority()).failures_per_task(),
        }
    }
}

pub(super) struct Fixed(pub Option<Work>);

impl CheckpointPolicy for Fixed {
    fn plan(&mut self, _: &CheckpointView<'_>) -> Result<Advice, PolicyError> {
        Ok(Advice::every(self.0))
    }

    fn follows_progress(&self) -> bool {
        false
    }
}

/// A formula of C and M.
pub(super) struct Periodic(pub fn(f64, f64) -> f64, pub Failures);

impl CheckpointPolicy for Periodic {
    fn plan(&mut self, view: &CheckpointView<'_>) -> Result<Advice, PolicyError> {
        Ok(Advice::every(
            self.1.mtbf(&view.task).map(|mtbf| view.bounded(view.work_in(self.0(view.cost().as_f64(), mtbf)))),
        ))
    }

    fn follows_progress(&self) -> bool {
        false
    }
}

pub(super) struct Di(pub Failures);

impl CheckpointPolicy for Di {
    fn plan(&mut self, view: &CheckpointView<'_>) -> Result<Advice, PolicyError> {
        let (length, memory, failures) = (view.task.length(), view.task.memory(), self.0.expected(&view.task));
        let time = view.attempt.grant().rate.time_for(length).as_f64();
        let cut = |costs: &PlaceCosts, restore: Span| {
            formulas::di(time, costs.checkpoint.at(memory).as_f64(), restore.as_f64(), failures)
        };
        let shared = cut(view.place, view.restore());
        // To be restored on another VM, a ramdisk checkpoint is first written to the shared store.
        let moved = view.place.operation.at(memory) + view.restore();
        let local = view.ramdisk.map(|costs| cut(costs, moved)).filter(|local| local.waste < shared.waste);
        let count = local.unwrap_or(shared).count as u64;
        // Rounded up, so that no sliver of work is left after the last piece.
        let interval = (count > 1).then(|| view.bounded(Work(length.0.div_ceil(count))));
        Ok(Advice { interval, ramdisk: local.is_some(), review: None })
    }

    fn follows_progress(&self) -> bool {
        false
    }
}
