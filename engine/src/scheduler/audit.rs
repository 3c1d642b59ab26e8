//! The scheduler checks its own books.

use super::Scheduler;
use super::table::Standing;
use crate::fleet::Liveness;
use crate::{Cpu, Memory};

impl Scheduler {
    /// Checks that tasks, VMs and counts agree, and that no VM is overbooked. It looks at every task, so it is for tests.
    ///
    /// # Panics
    /// If they do not.
    pub fn audit(&self) {
        let mut booked = vec![(Memory::ZERO, Cpu::ZERO, 0); self.fleet.vms().len()];
        for (key, attempt) in &self.table.attempts {
            assert_eq!(self.table.find(attempt.id), Some(key), "an attempt belongs to its task");
            let vm = self.fleet.vm(attempt.grant.vm);
            assert_eq!(vm.attempts[attempt.seat as usize], attempt.id, "an attempt has its seat");
            assert_ne!(vm.liveness, Liveness::Down, "a lost VM runs nothing");
            let (memory, cpu, attempts) = &mut booked[attempt.grant.vm.index()];
            *memory += attempt.grant.memory + attempt.ramdisk_booked;
            *cpu += attempt.grant.cpu;
            *attempts += 1;
        }
        for saved in self.table.all_saved() {
            assert_eq!(saved.on_ramdisk(), saved.booked > Memory::ZERO, "a checkpoint books memory only on a ramdisk");
            assert_eq!(saved.on_ramdisk(), self.fleet.vm(saved.vm).ramdisk.contains(&saved.checkpoint.id));
            booked[saved.vm.index()].0 += saved.booked;
        }
        for ((_, vm), sum) in self.fleet.vms().zip(booked) {
            assert_eq!((vm.booked, vm.booked_cpu, vm.attempts.len()), sum, "the ledger of {} adds up", vm.spec.name);
            assert!(vm.booked <= vm.memory && vm.booked_cpu <= vm.cores, "{} is overbooked", vm.spec.name);
        }
        if self.over {
            return;
        }
        let (mut queued, mut running, mut ended) = (0, 0, 0);
        for task in self.workload.task_ids() {
            match self.table.get(task) {
                Some(live) if live.ended => ended += 1,
                Some(live) if live.attempt.is_some() => running += 1,
                Some(_) => queued += 1,
                None => ended += u32::from(self.table.standing(task) == Standing::Ended),
            }
        }
        let counts = self.counts();
        assert_eq!((counts.queued, counts.running, counts.ended), (queued, running, ended), "the counts add up");
    }
}
