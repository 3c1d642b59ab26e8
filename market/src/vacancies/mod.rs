//! An index of the VMs that have room, in an order that an allocator chooses.

mod treap;

use std::ops::RangeInclusive;

use gloudsim_engine::fleet::{Fleet, Need, Vm};
use gloudsim_engine::{Memory, VmId};

use treap::{End, Search, Treap};

/// The open VMs in order of a key, and then of their ids. Its allocator tells it of every grant.
#[derive(Default)]
pub(crate) struct Vacancies {
    treap: Treap,
    /// The memory of each VM's attempts. Ramdisk checkpoints and the sensor can leave less, and change unannounced, so
    /// a search asks the fleet too.
    granted: Vec<Memory>,
    stale: Vec<VmId>,
    /// The fleet's revision, unless something has happened that the allocator did not tell of.
    revision: u64,
}

impl Vacancies {
    fn granted(&mut self, vm: VmId) -> &mut Memory {
        self.granted.resize(self.granted.len().max(vm.index() + 1), Memory::ZERO);
        &mut self.granted[vm.index()]
    }

    /// Notes that an attempt was placed.
    pub fn take(&mut self, vm: VmId, memory: Memory) {
        *self.granted(vm) += memory;
        self.touch(vm);
    }

    /// Notes that an attempt is over.
    pub fn give_back(&mut self, vm: VmId, memory: Memory) {
        *self.granted(vm) -= memory;
        self.touch(vm);
    }

    /// Notes that an attempt gets another share, which counts as a revision of the fleet.
    pub fn regrant(&mut self, vm: VmId) {
        self.revision += 1;
        self.touch(vm);
    }

    /// Notes that a VM is new, or that its key may have changed.
    pub fn touch(&mut self, vm: VmId) {
        // An allocator may seldom search.
        if self.stale.len() == self.stale.capacity() {
            self.stale.sort_unstable();
            self.stale.dedup();
            self.stale.reserve(self.stale.len());
        }
        self.stale.push(vm);
    }

    /// Brings it up to date, as must be done before a search. A VM without a `key` is left out.
    pub fn refresh(&mut self, fleet: &Fleet, key: impl Fn(VmId, &Vm) -> Option<u64>) {
        if std::mem::replace(&mut self.revision, fleet.revision()) != self.revision {
            self.stale = fleet.vms().map(|(id, _)| id).collect();
        }
        while let Some(id) = self.stale.pop() {
            let vm = fleet.vm(id);
            let memory = vm.spec().memory.unwrap_or(Memory::UNLIMITED).saturating_sub(*self.granted(id));
            self.treap.set(id.0, key(id, vm).filter(|_| vm.is_open()), (memory, vm.free_cpu()));
        }
    }

    /// The first VM among `keys` that fits `need`, and its key.
    pub fn first(&self, keys: RangeInclusive<u64>, need: &Need, fleet: &Fleet) -> Option<(u64, VmId)> {
        self.find(End::First, keys, need, fleet)
    }

    /// The last VM that fits `need`, and its key.
    pub fn last(&self, need: &Need, fleet: &Fleet) -> Option<(u64, VmId)> {
        self.find(End::Last, 0..=u64::MAX, need, fleet)
    }

    fn find(&self, end: End, keys: RangeInclusive<u64>, need: &Need, fleet: &Fleet) -> Option<(u64, VmId)> {
        let search = Search { end, keys, need: (need.memory, need.cpu), accepts: |id| fleet.fits(VmId(id), need) };
        self.treap.find(&search).map(|(key, id)| (key, VmId(id)))
    }
}
