//! Making room by stopping tasks of lower priority.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::policy::{RunView, TaskView};
use crate::{AttemptId, Cpu, Memory, Time, VmId};

/// The order in which attempts are given up: lowest priority first, then the newest task, which has least to lose.
type Victim = (u32, Reverse<Time>, AttemptId);

#[derive(Debug, Default)]
pub(super) struct Preemption {
    running: BTreeSet<Victim>,
    /// Chosen, and not yet ordered to stop.
    chosen: Vec<AttemptId>,
    /// Chosen, and not yet gone. No more are chosen meanwhile.
    leaving: Vec<AttemptId>,
}

fn victim(task: &TaskView<'_>, attempt: AttemptId) -> Victim {
    (task.priority(), Reverse(task.release()), attempt)
}

impl Preemption {
    pub fn placed(&mut self, task: &TaskView<'_>) {
        self.running.insert(victim(task, task.next_attempt()));
    }

    pub fn vacated(&mut self, task: &TaskView<'_>, attempt: AttemptId) {
        self.running.remove(&victim(task, attempt));
        self.leaving.retain(|&other| other != attempt);
    }

    /// The next attempt to stop so that `head` fits.
    pub fn next(&mut self, head: &TaskView<'_>, run: &RunView<'_>) -> Option<AttemptId> {
        if self.leaving.is_empty() {
            self.chosen = self.choose(head, run).unwrap_or_default();
            self.leaving.clone_from(&self.chosen);
        }
        self.chosen.pop()
    }

    /// Goes through the victims in order until those on one VM are enough, and spares any of them that it then can.
    fn choose(&self, head: &TaskView<'_>, run: &RunView<'_>) -> Option<Vec<AttemptId>> {
        let need = head.need();
        let mut freed = FxHashMap::<VmId, (Memory, Cpu)>::default();
        let lower = self.running.iter().take_while(|victim| victim.0 < head.priority());
        let grants = lower.filter_map(|&(_, _, id)| Some((id, run.attempt(id)?.grant())));
        let (seen, vm) = grants.clone().enumerate().find_map(|(seen, (_, grant))| {
            let vm = run.fleet().vm(grant.vm);
            let (memory, cpu) = freed.entry(grant.vm).or_insert((vm.free_memory(), vm.free_cpu()));
            *memory += grant.memory;
            *cpu += grant.cpu;
            (vm.is_open() && *memory >= need.memory && *cpu >= need.cpu).then_some((seen, grant.vm))
        })?;
        let (mut memory, mut cpu) = freed[&vm];
        let on_vm: Vec<_> = grants.take(seen + 1).filter(|(_, grant)| grant.vm == vm).collect();
        let needed = on_vm.into_iter().rev().filter(|(_, grant)| {
            let spared = memory - grant.memory >= need.memory && cpu - grant.cpu >= need.cpu;
            if spared {
                (memory, cpu) = (memory - grant.memory, cpu - grant.cpu);
            }
            !spared
        });
        Some(needed.map(|(id, _)| id).collect())
    }
}
