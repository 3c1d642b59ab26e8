//! The policy that sees the coming failures.

use std::sync::Arc;

use super::{Advice, CheckpointPolicy, CheckpointView, MIN_INTERVAL};
use crate::policy::PolicyError;
use crate::workload::Workload;
use crate::{Span, Work};

/// How many failures ahead it weighs, so that a task in a crash loop does not take quadratic time.
const HORIZON: usize = 1000;

/// Commits one checkpoint just as each failure strikes.
///
/// Uptime passes whether a task works or stands still, so such a checkpoint costs nothing. What can outweigh it is
/// that every later failure then needs a restore, where a launch may be quicker.
pub(super) struct Oracle(pub Arc<Workload>);

impl CheckpointPolicy for Oracle {
    fn plan(&mut self, view: &CheckpointView<'_>) -> Result<Advice, PolicyError> {
        let (task, memory) = (&view.task, view.task.memory());
        let coming = &self.0.failures(task.id())[view.attempt.failures() as usize..];
        let lead = view.place.operation.at(memory).max(view.cost());
        // The time that the attempt before each coming failure can work and still commit.
        let save = |index: usize| {
            let begins = index.checked_sub(1).map_or(view.attempt.uptime_at_start(), |last| coming[last].offset);
            coming[index].offset.saturating_sub(begins + lead)
        };
        if coming.is_empty() || view.attempt.checkpoints() > 0 {
            return Ok(Advice::default());
        }
        // No checkpoint is taken at the very end of a task.
        let interval =
            view.attempt.grant().rate.work_in(save(0)).min((task.length() - task.saved()).saturating_sub(Work(1)));

        // Until something is saved: begin now only if that gains more than beginning at any later failure, or never.
        let dearer = i128::from(view.restore().0) - i128::from(view.costs.launch.at(memory).0);
        let begins_now = || {
            let (mut gain, mut best_later) = (0, 0);
            for index in (0..coming.len().min(HORIZON)).rev() {
                gain += i128::from(save(index).0) - dearer;
                if index > 0 && save(index) > Span::ZERO {
                    best_later = best_later.max(gain);
                }
            }
            gain > best_later
        };
        let worthwhile = interval >= MIN_INTERVAL && (task.saved() > Work::ZERO || dearer <= 0 || begins_now());
        Ok(Advice::every(worthwhile.then_some(interval)))
    }
}
