//! The policy that learns failure rates as the run goes.

use super::{Advice, CheckpointPolicy, CheckpointView, formulas};
use crate::policy::{Exit, Observation, PolicyError, TaskView};
use crate::scheduler::Setup;

/// Young's interval for the failure rate seen so far.
#[derive(Default)]
pub(super) struct Adaptive {
    failures: f64,
    uptime: f64,
}

impl Adaptive {
    pub fn new(_: &Setup) -> Adaptive {
        Adaptive::default()
    }
}

impl CheckpointPolicy for Adaptive {
    fn plan(&mut self, view: &CheckpointView<'_>) -> Result<Advice, PolicyError> {
        let mtbf = (self.failures > 0.0).then(|| self.uptime / self.failures);
        Ok(Advice::every(mtbf.map(|mtbf| view.work_in(formulas::young(view.cost().as_f64(), mtbf)))))
    }

    fn observe(&mut self, task: &TaskView<'_>, what: Observation) -> bool {
        match what {
            Observation::Vacated(_, _, Exit::Struck) => self.failures += 1.0,
            Observation::Ended(_) => self.uptime += task.uptime().as_f64(),
            _ => {}
        }
        false
    }
}
