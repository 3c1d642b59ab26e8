//! How long each thing takes: a profile, adjusted by the scenario's constants and bandwidths.

use gloudsim_engine::costs::{Costs, Curve, PlaceCosts};
use gloudsim_engine::message::Place;
use gloudsim_engine::scenario::{BackendName, CostSettings, Scenario, ScenarioError, Storage, Store, require};
use gloudsim_engine::{Memory, Span, StoreId};

use crate::{PlaceProfile, Profile};

/// A stretch of an operation: a delay, and then a transfer that takes this long if it has the store to itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stretch {
    pub delay: Span,
    pub transfer: Span,
}

impl Stretch {
    #[inline]
    fn of(total: Span, transfer: Span) -> Stretch {
        Stretch { delay: total.saturating_sub(transfer), transfer: transfer.min(total) }
    }
}

#[derive(Clone, Debug)]
struct StoreModel {
    spec: Store,
    write: Curve,
    read: Curve,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub costs: Costs,
    pub overhead: Curve,
    /// How long a VM's loss goes unnoticed.
    pub detection: Span,
    stores: Vec<StoreModel>,
    exports_are_free: bool,
}

impl Model {
    pub fn new(scenario: &Scenario, profile: &Profile) -> Result<Model, ScenarioError> {
        let (constants, checkpoint) = (&scenario.costs, &scenario.checkpoint);
        if constants.checkpoint_s.is_none() {
            let fix =
                "the cost profile was measured otherwise; run `gloudsim calibrate` with this key and set costs.file";
            require([BackendName::Auto, profile.backend].contains(&checkpoint.backend), "checkpoint.backend", fix)?;
            require(profile.copy_on_write || !checkpoint.copy_on_write, "checkpoint.copy_on_write", fix)?;
            require(profile.incremental || !checkpoint.incremental, "checkpoint.incremental", fix)?;
            require(profile.ramdisk.is_some() || checkpoint.storage != Storage::Ramdisk, "checkpoint.storage", fix)?;
        }
        let default = [Store { name: "shared".into(), ..Store::default() }];
        let specs = if scenario.stores.is_empty() { &default[..] } else { &scenario.stores };
        let (mut stores, mut store_costs) = (Vec::new(), Vec::new());
        for spec in specs {
            let place =
                spec.bandwidth_mib_s.map_or(profile.shared.clone(), |speed| at_bandwidth(&profile.shared, speed));
            let unless = |constant: Option<Span>| constant.map_or(place.transfer.clone(), |_| Curve::default());
            stores.push(StoreModel {
                spec: spec.clone(),
                write: unless(constants.checkpoint_s),
                read: unless(constants.restore_s),
            });
            store_costs.push(with_constants(&place, constants));
        }
        let ramdisk = profile.ramdisk.as_ref().or(constants.checkpoint_s.map(|_| &profile.shared));
        let costs = Costs {
            launch: constants.launch_s.map_or(profile.launch.clone(), Curve::constant),
            stores: store_costs,
            ramdisk: ramdisk.filter(|_| checkpoint.may_use_ramdisk()).map(|place| with_constants(place, constants)),
        };
        let (overhead, detection) = if constants.are_all_constant() {
            Default::default()
        } else {
            (profile.overhead.clone(), scenario.cluster.timeout_s)
        };
        let exports_are_free = constants.are_all_constant();
        Ok(Model { costs, overhead, detection, stores, exports_are_free })
    }

    pub fn store_specs(&self) -> Vec<Store> {
        self.stores.iter().map(|store| store.spec.clone()).collect()
    }

    /// The standstill of a checkpoint, and what follows it until the commit. As much of the transfer as can comes last.
    #[inline]
    pub fn checkpoint(&self, place: Place, memory: Memory) -> (Stretch, Stretch) {
        let costs = self.costs.of(place);
        let cost = costs.checkpoint.at(memory);
        let transfer = self.transfer(place, memory, |store| &store.write);
        let after = Stretch::of(costs.operation.at(memory).saturating_sub(cost), transfer);
        (Stretch::of(cost, transfer - after.transfer), after)
    }

    #[inline]
    pub fn restore(&self, place: Place, memory: Memory) -> Stretch {
        Stretch::of(self.costs.of(place).restore.at(memory), self.transfer(place, memory, |store| &store.read))
    }

    /// Copying a ramdisk checkpoint to a store takes as long as committing one there.
    pub fn export(&self, store: StoreId, memory: Memory) -> Stretch {
        if self.exports_are_free {
            return Stretch::default();
        }
        let place = Place::Store(store);
        Stretch::of(self.costs.of(place).operation.at(memory), self.transfer(place, memory, |store| &store.write))
    }

    #[inline]
    fn transfer(&self, place: Place, memory: Memory, curve: impl Fn(&StoreModel) -> &Curve) -> Span {
        match place {
            Place::Store(store) => curve(&self.stores[store.index()]).at(memory),
            Place::Ramdisk => Span::ZERO,
        }
    }
}

fn with_constants(place: &PlaceProfile, constants: &CostSettings) -> PlaceCosts {
    let or = |constant: Option<Span>, curve: &Curve| constant.map_or(curve.clone(), Curve::constant);
    PlaceCosts {
        checkpoint: or(constants.checkpoint_s, &place.checkpoint),
        operation: or(constants.checkpoint_s, &place.operation),
        restore: or(constants.restore_s, &place.restore),
    }
}

/// `place` with its transfers replaced by ones at `mib_per_s`. The standstill changes as far as the transfer lay in it.
fn at_bandwidth(place: &PlaceProfile, mib_per_s: f64) -> PlaceProfile {
    let measured = place.operation.points().iter().map(|&(size, _)| size);
    let sizes: Vec<Memory> = measured.chain([0, 1 << 12, 1 << 16, 1 << 20].map(Memory::whole)).collect();
    let curve =
        |time: &dyn Fn(Memory) -> Span| Curve::from(sizes.iter().map(|&size| (size, time(size))).collect::<Vec<_>>());
    let transfer = |size: Memory| Span::from_f64(size.as_f64() / mib_per_s);
    let replaced = |curve: &Curve, size| curve.at(size).saturating_sub(place.transfer.at(size)) + transfer(size);
    let standstill = |size| {
        let (cost, old) = (place.checkpoint.at(size), place.transfer.at(size));
        let after = place.operation.at(size).saturating_sub(cost);
        let within = old.saturating_sub(after);
        let share = if old > Span::ZERO { within.as_f64() / old.as_f64() } else { f64::from(after == Span::ZERO) };
        cost.saturating_sub(within) + transfer(size).scaled(share)
    };
    PlaceProfile {
        checkpoint: curve(&standstill),
        operation: curve(&|size| replaced(&place.operation, size)),
        restore: curve(&|size| replaced(&place.restore, size)),
        transfer: curve(&transfer),
    }
}
