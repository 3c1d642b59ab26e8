//! Finds room in a group of VMs.

use std::cell::RefCell;

use gloudsim_engine::fleet::{Fleet, Need};
use gloudsim_engine::{Memory, VmId};

use crate::vacancies::Vacancies;

/// The VMs with room, by group and by whether they are rented.
#[derive(Default)]
pub(super) struct Rooms {
    /// A search first brings it up to date.
    vacancies: RefCell<Vacancies>,
    /// Each VM's [`key`].
    keys: Vec<u64>,
}

/// Within a group, rented VMs come first.
fn key(lot: usize, rented: bool) -> u64 {
    2 * lot as u64 + u64::from(!rented)
}

impl Rooms {
    /// Enters the next VM, or changes a known one.
    pub fn set(&mut self, vm: VmId, lot: usize, rented: bool) {
        self.keys.resize(self.keys.len().max(vm.index() + 1), 0);
        self.keys[vm.index()] = key(lot, rented);
        self.vacancies.get_mut().touch(vm);
    }

    pub fn take(&mut self, vm: VmId, memory: Memory) {
        self.vacancies.get_mut().take(vm, memory);
    }

    pub fn give_back(&mut self, vm: VmId, memory: Memory) {
        self.vacancies.get_mut().give_back(vm, memory);
    }

    /// The first VM of `lot` with room, among those that are `rented` or those that are not.
    pub fn first(&self, lot: usize, rented: bool, need: &Need, fleet: &Fleet) -> Option<VmId> {
        let mut vacancies = self.vacancies.borrow_mut();
        vacancies.refresh(fleet, |vm, _| self.keys.get(vm.index()).copied());
        vacancies.first(key(lot, rented)..=key(lot, rented), need, fleet).map(|(_, vm)| vm)
    }
}
