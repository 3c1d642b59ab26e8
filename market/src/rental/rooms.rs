//! Finds room in a group of VMs.

use std::sync::{Arc, Mutex, MutexGuard};

use gloudsim_engine::fleet::{Fleet, Need};
use gloudsim_engine::{Memory, VmId};

use crate::vacancies::Vacancies;

/// The VMs with room, by group and by whether they are rented. Clones share it, since the queue owns the placement.
#[derive(Clone, Default)]
pub(super) struct Rooms(Arc<Mutex<Index>>);

#[derive(Default)]
struct Index {
    vacancies: Vacancies,
    /// Each VM's [`key`].
    keys: Vec<u64>,
}

/// Within a group, rented VMs come first.
fn key(lot: usize, rented: bool) -> u64 {
    2 * lot as u64 + u64::from(!rented)
}

impl Rooms {
    fn index(&self) -> MutexGuard<'_, Index> {
        self.0.lock().expect("no holder panics")
    }

    /// Enters the next VM, or changes a known one.
    pub fn set(&self, vm: VmId, lot: usize, rented: bool) {
        let Index { vacancies, keys } = &mut *self.index();
        keys.resize(keys.len().max(vm.index() + 1), 0);
        keys[vm.index()] = key(lot, rented);
        vacancies.touch(vm);
    }

    pub fn take(&self, vm: VmId, memory: Memory) {
        self.index().vacancies.take(vm, memory);
    }

    pub fn give_back(&self, vm: VmId, memory: Memory) {
        self.index().vacancies.give_back(vm, memory);
    }

    /// The first VM of `lot` with room, among those that are `rented` or those that are not.
    pub fn first(&self, lot: usize, rented: bool, need: &Need, fleet: &Fleet) -> Option<VmId> {
        let Index { vacancies, keys } = &mut *self.index();
        vacancies.refresh(fleet, |vm, _| keys.get(vm.index()).copied());
        vacancies.first(key(lot, rented)..=key(lot, rented), need, fleet).map(|(_, vm)| vm)
    }
}
