//! How long each thing takes: a profile, adjusted by the scenario's constants and bandwidths.

use gloudsim_engine::costs::{Costs, Curve, PlaceCosts};
use gloudsim_engine::message::Place;
use gloudsim_engine::scenario::{BackendName, CostSettings, Scenario, ScenarioError, Storage, Store, require};
use gloudsim_engine::{Memory, Span, StoreId, Work};

use crate::{PlaceProfile, Profile, Unchanged};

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
pub struct Model {
    pub costs: Costs,
    pub overhead: Curve,
    /// How long a VM's loss goes unnoticed.
    pub detection: Span,
    stores: Vec<(Store, PlaceProfile)>,
    ramdisk: PlaceProfile,
    /// With incremental checkpoints, their least costs and the task's dirty rate.
    incremental: Option<(Unchanged, f64)>,
    exports_are_free: bool,
}

impl Model {
    pub fn new(scenario: &Scenario, profile: &Profile) -> Result<Model, ScenarioError> {
        let (constants, checkpoint) = (&scenario.costs, &scenario.checkpoint);
        let modelled = constants.checkpoint_s.is_none();
        if modelled {
            let fix =
                "the cost profile was measured otherwise; run `gloudsim calibrate` with this key and set costs.file";
            require([BackendName::Auto, profile.backend].contains(&checkpoint.backend), "checkpoint.backend", fix)?;
            require(profile.copy_on_write == checkpoint.copy_on_write, "checkpoint.copy_on_write", fix)?;
            require(profile.unchanged.is_some() || !checkpoint.incremental, "checkpoint.incremental", fix)?;
            require(profile.ramdisk.is_some() || checkpoint.storage != Storage::Ramdisk, "checkpoint.storage", fix)?;
        }
        let default = [Store { name: "shared".into(), ..Store::default() }];
        // A built-in profile is of one small machine. To have a whole trace queue for its disk, which the user never
        // described, would swamp what they came to study.
        let crowded = !scenario.stores.is_empty() || constants.file.is_some();
        let store = |spec: &Store| {
            let mut place =
                spec.bandwidth_mib_s.map_or(profile.shared.clone(), |speed| at_bandwidth(&profile.shared, speed));
            if !crowded {
                (place.checkpoint_shared, place.operation_shared, place.restore_shared) = Default::default();
            }
            (spec.clone(), with_constants(place, constants))
        };
        let stores: Vec<_> =
            if scenario.stores.is_empty() { &default[..] } else { &scenario.stores }.iter().map(store).collect();
        let ramdisk = with_constants(profile.ramdisk.clone().unwrap_or(profile.shared.clone()), constants);
        let has_ramdisk = checkpoint.may_use_ramdisk() && (profile.ramdisk.is_some() || !modelled);
        let costs_of = |place: &PlaceProfile| {
            let PlaceProfile { checkpoint, operation, restore, .. } = place.clone();
            PlaceCosts { checkpoint, operation, restore }
        };
        let ideal = constants.are_all_constant();
        let unchanged = profile.unchanged.clone().filter(|_| modelled && checkpoint.incremental);
        Ok(Model {
            costs: Costs {
                launch: constants.launch_s.map_or(profile.launch.clone(), Curve::constant),
                stores: stores.iter().map(|(_, place)| costs_of(place)).collect(),
                ramdisk: has_ramdisk.then(|| costs_of(&ramdisk)),
            },
            overhead: if ideal { Curve::default() } else { profile.overhead.clone() },
            detection: if ideal { Span::ZERO } else { scenario.cluster.timeout_s },
            stores,
            ramdisk,
            incremental: unchanged.map(|unchanged| (unchanged, scenario.task.dirty_rate)),
            exports_are_free: ideal,
        })
    }

    pub fn store_specs(&self) -> Vec<Store> {
        self.stores.iter().map(|(spec, _)| spec.clone()).collect()
    }

    #[inline]
    fn place(&self, place: Place) -> &PlaceProfile {
        match place {
            Place::Store(store) => &self.stores[store.index()].1,
            Place::Ramdisk => &self.ramdisk,
        }
    }

    #[inline]
    pub fn launch(&self, memory: Memory) -> Stretch {
        Stretch { delay: self.costs.launch.at(memory), transfer: Span::ZERO }
    }

    /// Whether a checkpoint's cost depends on the one before.
    #[inline]
    pub fn is_incremental(&self) -> bool {
        self.incremental.is_some()
    }

    /// The standstill of a checkpoint, and what follows it until the commit. `since` is the work since the attempt's last
    /// checkpoint, if that is in the same place.
    pub fn checkpoint(&self, place: Place, memory: Memory, since: Option<Work>) -> (Stretch, Stretch) {
        let costs = self.place(place);
        let (mut cost, mut cost_shared) = (costs.checkpoint.at(memory), costs.checkpoint_shared.at(memory));
        let (mut operation, mut shared) = (costs.operation.at(memory), costs.operation_shared.at(memory));
        if let (Some((unchanged, dirty_rate)), Some(work), Place::Store(_)) = (&self.incremental, since, place) {
            let dirty = (dirty_rate * work.as_f64()).min(1.0);
            let between = |least: &Curve, whole: Span| least.at(memory).scaled(1.0 - dirty) + whole.scaled(dirty);
            (cost, operation) = (between(&unchanged.checkpoint, cost), between(&unchanged.operation, operation));
            (cost_shared, shared) = (cost_shared.scaled(dirty), shared.scaled(dirty));
        }
        let standstill = Stretch::of(cost, cost_shared);
        (standstill, Stretch::of(operation.saturating_sub(cost), shared.saturating_sub(standstill.transfer)))
    }

    #[inline]
    pub fn restore(&self, place: Place, memory: Memory) -> Stretch {
        Stretch::of(self.place(place).restore.at(memory), self.place(place).restore_shared.at(memory))
    }

    /// Copying a ramdisk checkpoint to a store takes as long as committing one there.
    pub fn export(&self, store: StoreId, memory: Memory) -> Stretch {
        let costs = self.place(Place::Store(store));
        let copy = Stretch::of(costs.operation.at(memory), costs.operation_shared.at(memory));
        if self.exports_are_free { Stretch::default() } else { copy }
    }
}

/// A constant is the whole cost, however many share the store.
fn with_constants(mut place: PlaceProfile, constants: &CostSettings) -> PlaceProfile {
    if let Some(cost) = constants.checkpoint_s {
        (place.checkpoint, place.operation) = (Curve::constant(cost), Curve::constant(cost));
        (place.checkpoint_shared, place.operation_shared) = Default::default();
    }
    if let Some(cost) = constants.restore_s {
        (place.restore, place.restore_shared) = (Curve::constant(cost), Curve::default());
    }
    place
}

/// `place` with its shared parts replaced by transfers at `mib_per_s`. The task stands still for as large a share of the
/// transfer as it did of the whole operation.
fn at_bandwidth(place: &PlaceProfile, mib_per_s: f64) -> PlaceProfile {
    let measured = place.operation.points().iter().map(|&(size, _)| size);
    let sizes: Vec<Memory> = measured.chain([0, 1 << 12, 1 << 16, 1 << 20].map(Memory::whole)).collect();
    let curve =
        |time: &dyn Fn(Memory) -> Span| Curve::from(sizes.iter().map(|&size| (size, time(size))).collect::<Vec<_>>());
    let transfer = curve(&|size| Span::from_f64(size.as_f64() / mib_per_s));
    let frozen_share = |size| (place.checkpoint.at(size).as_f64() / place.operation.at(size).as_f64()).min(1.0);
    let frozen = curve(&|size| transfer.at(size).scaled(frozen_share(size)));
    let replaced = |whole: &Curve, old: &Curve, new: &Curve| {
        curve(&|size| whole.at(size).saturating_sub(old.at(size)) + new.at(size))
    };
    PlaceProfile {
        checkpoint: replaced(&place.checkpoint, &place.checkpoint_shared, &frozen),
        operation: replaced(&place.operation, &place.operation_shared, &transfer),
        restore: replaced(&place.restore, &place.restore_shared, &transfer),
        checkpoint_shared: frozen,
        operation_shared: transfer.clone(),
        restore_shared: transfer,
    }
}
