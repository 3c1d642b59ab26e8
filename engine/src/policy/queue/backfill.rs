//! The reservation of EASY backfilling.

use crate::fleet::Need;
use crate::policy::{RunView, TaskView};
use crate::{Cpu, Memory, Rate, Time, VmId};

/// Where and when a blocked head is expected to start. Estimates take a task's remaining work as its remaining time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reservation {
    pub vm: VmId,
    start: Time,
    /// What the head will leave free there.
    spare: (Memory, Cpu),
}

impl Reservation {
    /// The earliest on any VM.
    pub fn earliest(need: &Need, run: &RunView<'_>) -> Option<Reservation> {
        run.fleet().vms().filter_map(|(vm, _)| Self::on(vm, need, run)).min_by_key(|reservation| reservation.start)
    }

    /// The earliest on the VM `id`.
    pub fn on(id: VmId, need: &Need, run: &RunView<'_>) -> Option<Reservation> {
        let vm = Some(run.fleet().vm(id)).filter(|vm| vm.is_open())?;
        let attempts = vm.attempts().filter_map(|attempt| run.attempt(attempt));
        let mut ends: Vec<_> =
            attempts.map(|attempt| (attempt.expected_end(), attempt.memory_held(), attempt.grant().cpu)).collect();
        ends.sort_by_key(|&(end, ..)| end);
        let (mut start, mut memory, mut cpu) = (run.now(), vm.free_memory(), vm.free_cpu());
        for (end, its_memory, its_cpu) in ends {
            if memory >= need.memory && cpu >= need.cpu && end > start {
                break;
            }
            (start, memory, cpu) = (end, memory + its_memory, cpu + its_cpu);
        }
        let enough = memory >= need.memory && cpu >= need.cpu;
        enough.then(|| Reservation { vm: id, start, spare: (memory - need.memory, cpu - need.cpu) })
    }

    /// Whether `task` can run on the reserved VM without delaying the head.
    pub fn allows(&self, task: &TaskView<'_>) -> bool {
        let need = task.need();
        let end = task.now() + Rate::FULL.time_for(task.length() - task.saved());
        end <= self.start || (need.memory <= self.spare.0 && need.cpu <= self.spare.1)
    }
}
