//! The policy that sees the coming failures.

use std::sync::Arc;

use super::{Advice, CheckpointPolicy, CheckpointView, MIN_INTERVAL};
use crate::policy::PolicyError;
use crate::workload::Workload;
use crate::{Span, Work};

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
        let mut uptime = view.attempt.uptime_at_start();
        // The time that each of the attempts to come can work and still commit.
        let saves: Vec<Span> = coming
            .iter()
            .map(|failure| failure.offset.saturating_sub(std::mem::replace(&mut uptime, failure.offset) + lead))
            .collect();
        let Some(&first) = saves.first().filter(|_| view.attempt.checkpoints() == 0) else {
            return Ok(Advice::default());
        };

        // Until something is saved: begin now only if that gains more than beginning at any later failure, or never.
        let dearer = view.restore().0 as i128 - view.costs.launch.at(memory).0 as i128;
        let (mut gain, mut best_later) = (0, 0);
        for (index, save) in saves.iter().enumerate().rev() {
            gain += save.0 as i128 - dearer;
            if index > 0 && *save > Span::ZERO {
                best_later = best_later.max(gain);
            }
        }
        let worthwhile = task.saved() > Work::ZERO || gain > best_later;
        // No checkpoint is taken at the very end of a task.
        let interval =
            view.attempt.grant().rate.work_in(first).min((task.length() - task.saved()).saturating_sub(Work(1)));
        Ok(Advice::every((worthwhile && interval >= MIN_INTERVAL).then_some(interval)))
    }
}
