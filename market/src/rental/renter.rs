//! The allocator of a run on rented VMs.

use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};

use gloudsim_engine::fleet::Fleet;
use gloudsim_engine::policy::{
    Allocator, Decision, Exit, Grant, Observation, PolicyError, Queued, RunView, TaskView, placement_policy,
    queue_policy,
};
use gloudsim_engine::record::Charge;
use gloudsim_engine::scheduler::Setup;
use gloudsim_engine::{AttemptId, Cpu, Memory, Rate, Span, TaskId, Time, VmId};
use rustc_hash::FxHashMap;

use super::Rental;
use super::advice::{Advice, Adviser};
use super::agenda::Agenda;
use super::estate::{Estate, Terms};
use super::follower::Follower;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Timer {
    Checkpoint(AttemptId),
    Ask(AttemptId),
    Leave(TaskId),
}

/// Runs a workload on a [`Rental`].
pub struct Renter {
    rental: Rental,
    queue: Queued,
    estate: Estate,
    adviser: Adviser,
    decisions: VecDeque<Decision>,
    /// With a plan, this decides in place of the queue and the adviser.
    follower: Option<Follower>,
    agenda: Agenda<Timer>,
    /// Attempts that were told to take a checkpoint, with how many they had taken before.
    checkpointing: FxHashMap<AttemptId, u32>,
    /// The tasks that have turned to the fallback, and those of them that wait for it, in order of release.
    left: BTreeSet<TaskId>,
    waiting: BTreeSet<(Time, TaskId)>,
    /// A task that was just placed, and may get more replicas.
    copying: Option<TaskId>,
    /// VMs that may have no task left.
    vacated: Vec<VmId>,
    /// The last VMs that were found large enough for a task, outside the fallback and in it.
    large_enough: [Cell<usize>; 2],
}

impl Renter {
    /// Stands in front of the queue and placement that the scenario names.
    pub fn new(rental: Rental, setup: &Setup) -> Result<Renter, PolicyError> {
        Ok(Renter {
            queue: Queued::new(queue_policy(setup)?, placement_policy(setup)?),
            estate: Estate::new(&rental),
            adviser: Adviser::new(&rental, setup.costs.stores[0].clone()),
            follower: rental.course.is_some().then(|| Follower::new(setup.costs.stores[0].clone())),
            rental,
            decisions: VecDeque::new(),
            agenda: Agenda::default(),
            checkpointing: FxHashMap::default(),
            left: BTreeSet::new(),
            waiting: BTreeSet::new(),
            copying: None,
            vacated: Vec::new(),
            large_enough: Default::default(),
        })
    }

    fn is_spot(&self, lot: usize) -> bool {
        self.rental.lots[lot].bid.is_some()
    }

    /// Asks when an attempt on a spot VM should take its next checkpoint, unless it is taking one.
    fn ask(&mut self, id: AttemptId, run: &RunView<'_>) {
        let Some(attempt) = run.attempt(id).filter(|attempt| attempt.has_started() && !attempt.is_stopping()) else {
            return;
        };
        let Some(lot) = self.estate.lot_of(attempt.grant().vm).filter(|&lot| self.is_spot(lot)) else { return };
        if self.checkpointing.get(&id) != Some(&attempt.checkpoints()) {
            let Advice { checkpoint, ask } =
                self.adviser.advise(&self.rental, &self.estate, lot, &run.task(id.task), &attempt);
            self.agenda.set(Timer::Checkpoint(id), checkpoint);
            self.agenda.set(Timer::Ask(id), ask.map(|ask| ask.max(run.now() + Span(1))));
        }
    }

    fn fire(&mut self, timer: Timer, run: &RunView<'_>) {
        match timer {
            Timer::Ask(attempt) => self.ask(attempt, run),
            Timer::Checkpoint(attempt) => {
                self.checkpointing.extend(run.attempt(attempt).map(|view| (attempt, view.checkpoints())));
                self.decisions.push_back(Decision::CheckpointNow(attempt));
            }
            Timer::Leave(task) => {
                let task = run.task(task);
                // A task on a VM that cannot be taken away has nothing to flee from.
                let safe = |vm| self.estate.lot_of(vm).is_none_or(|lot| !self.is_spot(lot));
                if !task.running().any(|attempt| safe(attempt.grant().vm)) {
                    self.leave(&task);
                }
            }
        }
    }

    fn leave(&mut self, task: &TaskView<'_>) {
        if task.running().next().is_none() {
            self.queue.withdraw(task.id());
        }
        self.agenda.set(Timer::Leave(task.id()), None);
        self.left.insert(task.id());
        self.waiting.insert((task.release(), task.id()));
    }

    /// A VM of `lot` with room, a rented one if it can be.
    fn room_in(&self, lot: usize, task: &TaskView<'_>, fleet: &Fleet) -> Option<VmId> {
        [true, false].into_iter().find_map(|rented| self.estate.rooms.first(lot, rented, &task.need(), fleet))
    }

    fn place(&mut self, task: &TaskView<'_>, vm: VmId) -> Decision {
        self.estate.rent(&self.rental, vm, task, Terms::PLAIN);
        let rate = self.estate.lot_of(vm).map_or(Rate::FULL, |lot| self.rental.lots[lot].speed);
        Decision::Place(task.id(), Grant { rate, ..Grant::as_asked(task, vm) }, None)
    }

    fn place_replica(&mut self, run: &RunView<'_>) -> Option<Decision> {
        let task = run.task(self.copying.take()?);
        let taken: Vec<_> = task.running().map(|attempt| self.estate.lot_of(attempt.grant().vm)).collect();
        let wanted = taken.len() < self.rental.replicas;
        let mut others =
            (0..self.rental.lots.len()).filter(|&lot| wanted && self.is_spot(lot) && !taken.contains(&Some(lot)));
        let vm = others.find_map(|lot| self.room_in(lot, &task, run.fleet()))?;
        self.copying = Some(task.id());
        Some(self.place(&task, vm))
    }

    fn place_on_fallback(&mut self, run: &RunView<'_>) -> Option<Decision> {
        let task = run.task(self.waiting.first()?.1);
        let vm = self.room_in(self.rental.fallback?, &task, run.fleet())?;
        self.waiting.pop_first();
        self.decisions.extend(task.running().map(|attempt| Decision::Stop(attempt.id())));
        Some(self.place(&task, vm))
    }
}

impl Allocator for Renter {
    /// With a fallback, a task must fit both there and elsewhere, since it may have to run in either.
    fn admits(&self, task: &TaskView<'_>, fleet: &Fleet) -> bool {
        let need = task.need();
        let Some(fallback) = self.rental.fallback else { return fleet.could_hold(&need) };
        let fits = |on_fallback: bool| {
            let holds = |&vm: &usize| {
                let spec = fleet.vm(VmId(vm as u32)).spec();
                (spec.group == self.rental.lots[fallback].name) == on_fallback
                    && spec.memory.unwrap_or(Memory::UNLIMITED) >= need.memory
                    && spec.cores.unwrap_or(Cpu::UNLIMITED) >= need.cpu
            };
            let last = &self.large_enough[usize::from(on_fallback)];
            (last.get()..fleet.vms().len()).chain(0..last.get()).find(holds).map(|vm| last.set(vm)).is_some()
        };
        fits(true) && (self.follower.is_some() || fits(false))
    }

    fn observe(&mut self, task: &TaskView<'_>, what: Observation) -> Result<(), PolicyError> {
        if let Observation::Vacated(_, vm, _) = what {
            self.estate.rooms.give_back(vm, task.need().memory);
        }
        if let Some(follower) = &mut self.follower {
            follower.observe(&self.rental, task, what);
            return Ok(());
        }
        let id = task.id();
        match what {
            Observation::Queued if self.left.contains(&id) => {
                self.waiting.insert((task.release(), id));
                return Ok(());
            }
            Observation::Queued => self.agenda.set(Timer::Leave(id), self.adviser.leave_at(&self.rental, task)),
            Observation::Started(attempt, _) | Observation::Committed(attempt, _) => {
                self.agenda.set(Timer::Checkpoint(attempt), None);
                self.agenda.set(Timer::Ask(attempt), Some(task.now()));
                if !self.left.contains(&id) {
                    self.agenda.set(Timer::Leave(id), self.adviser.leave_at(&self.rental, task));
                }
            }
            Observation::Vacated(attempt, vm, exit) => {
                self.agenda.set(Timer::Checkpoint(attempt), None);
                self.agenda.set(Timer::Ask(attempt), None);
                self.checkpointing.remove(&attempt);
                self.vacated.push(vm);
                if exit == Exit::Revoked && !self.rental.wait && task.running().next().is_none() {
                    self.left.insert(id);
                }
            }
            Observation::Ended(_) => {
                self.agenda.set(Timer::Leave(id), None);
                self.left.remove(&id);
                self.waiting.remove(&(task.release(), id));
            }
        }
        self.queue.observe(task, what)
    }

    fn decide(&mut self, run: &RunView<'_>) -> Result<Option<Decision>, PolicyError> {
        let (now, fleet) = (run.now(), run.fleet());
        let changed = self.estate.advance(&self.rental, now, fleet, &mut self.decisions)?;
        if let Some(follower) = &mut self.follower {
            follower.decide(&self.rental, &mut self.estate, run, &mut self.decisions);
            return Ok(self.decisions.pop_front());
        }
        for lot in changed {
            for vm in self.estate.markets[lot].vms.clone() {
                fleet.vm(vm).attempts().for_each(|attempt| self.agenda.set(Timer::Ask(attempt), Some(now)));
            }
        }
        // Revocations come first, so that nothing is decided for a VM that is gone.
        while self.decisions.is_empty()
            && let Some(timer) = self.agenda.pop_due(now)
        {
            self.fire(timer, run);
        }
        if let Some(decision) = self.decisions.pop_front().or_else(|| self.place_replica(run)) {
            return Ok(Some(decision));
        }
        let closed = |lot| !self.is_spot(lot) || !self.estate.markets[lot].open;
        if !self.rental.wait && (0..self.rental.lots.len()).all(closed) {
            while let Some(task) = self.queue.first_waiting() {
                self.leave(&run.task(task));
            }
        }
        if let Some(decision) = self.place_on_fallback(run) {
            return Ok(Some(decision));
        }
        match self.queue.decide(run)? {
            Some(Decision::Place(task, grant, _)) => {
                self.copying = Some(task);
                return Ok(Some(self.place(&run.task(task), grant.vm)));
            }
            Some(other) => return Ok(Some(other)),
            None => {}
        }
        while let Some(vm) = self.vacated.pop() {
            if fleet.vm(vm).attempts().len() == 0
                && let Some(charge) = self.estate.stop(&self.rental, vm, now)
            {
                return Ok(Some(Decision::Charge(charge.into())));
            }
        }
        Ok(None)
    }

    fn poll_timeout(&self) -> Option<Time> {
        let planned = self.follower.as_ref().and_then(Follower::poll_timeout);
        [self.agenda.next(), planned, self.estate.next(&self.rental)].into_iter().flatten().min()
    }

    fn first_waiting(&self) -> Option<TaskId> {
        let planned = self.follower.as_ref().and_then(Follower::first_waiting);
        planned.or(self.waiting.first().map(|&(_, task)| task)).or(self.queue.first_waiting())
    }

    fn close(&mut self, run: &RunView<'_>) -> Vec<Charge> {
        self.estate.stop_all(&self.rental, run.now())
    }
}
