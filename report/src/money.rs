//! What tasks paid, under a scheduler that sets prices.

use gloudsim_engine::record::{Deal, TaskRecord, TaskState};

/// The payment extension ratio: what a finished task paid, over the least that it could have.
pub(crate) fn per(deal: &Deal, task: &TaskRecord) -> Option<f64> {
    let least = deal.terms.least_payment.filter(|least| least.0 > 0 && task.state == TaskState::Finished)?;
    Some(deal.payment.0 as f64 / least.0 as f64)
}

/// Whether a task with a deadline failed to finish by it.
pub(crate) fn missed_deadline(deal: &Deal, task: &TaskRecord) -> Option<bool> {
    deal.terms.deadline.map(|deadline| task.state != TaskState::Finished || task.end > deadline)
}
