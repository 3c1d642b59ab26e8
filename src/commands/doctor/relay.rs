//! The doctor's policy: each task takes a checkpoint on one VM, is stopped, and is restored on another.

use std::collections::VecDeque;

use gloudsim_engine::fleet::Fleet;
use gloudsim_engine::policy::{Allocator, Decision, Grant, Observation, PolicyError, RunView, TaskView};
use gloudsim_engine::{TaskId, VmId};

/// Takes each step when the last is done, so it is as quick as the cluster and no slow one fails it.
#[derive(Default)]
pub struct Relay {
    waiting: Vec<TaskId>,
    orders: VecDeque<Decision>,
}

impl Allocator for Relay {
    fn observe(&mut self, task: &TaskView<'_>, what: Observation) -> Result<(), PolicyError> {
        match (what, task.attempts()) {
            (Observation::Queued, 0 | 1) => self.waiting.push(task.id()),
            (Observation::Started(attempt, _), 1) => self.orders.push_back(Decision::CheckpointNow(attempt)),
            (Observation::Committed(attempt, _), 1) => self.orders.push_back(Decision::Stop(attempt)),
            _ => {}
        }
        Ok(())
    }

    fn decide(&mut self, run: &RunView<'_>) -> Result<Option<Decision>, PolicyError> {
        let placeable = self.waiting.iter().enumerate().find_map(|(index, &id)| {
            let task = run.task(id);
            let first = VmId((id.index() % run.fleet().vms().len()) as u32);
            let vm = if task.attempts() == 0 { first } else { partner(first, run.fleet()) };
            run.fleet().fits(vm, &task.need()).then(|| (index, Decision::Place(id, Grant::as_asked(&task, vm), None)))
        });
        let Some((index, placement)) = placeable else { return Ok(self.orders.pop_front()) };
        self.waiting.swap_remove(index);
        Ok(Some(placement))
    }
}

/// The VM that restores what `vm` saved: the next on another host, or failing that the next.
fn partner(vm: VmId, fleet: &Fleet) -> VmId {
    let mut later = fleet.vms().cycle().skip(vm.index() + 1).take(fleet.vms().len()).peekable();
    let next = later.peek().map_or(vm, |&(id, _)| id);
    later.find(|(_, other)| other.spec().host != fleet.vm(vm).spec().host).map_or(next, |(id, _)| id)
}
