//! The VMs, processes and stores that the scheduler's commands act on.

use std::collections::VecDeque;

use gloudsim_engine::lifecycle::{Action, Input, Lifecycle};
use gloudsim_engine::message::{Change, Command, Dispatch, Fault, Place, Progress, Report};
use gloudsim_engine::policy::PolicyError;
use gloudsim_engine::scheduler::{Event, Output, Scheduler, Setup};
use gloudsim_engine::{AttemptId, Memory, Span, StoreId, Time, VmId};
use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;

use crate::agenda::Agenda;
use crate::machines::{Availability, Machines};
use crate::model::{Model, Stretch};
use crate::process::{Goal, Operation, Process, Step};
use crate::sharing::Sharing;

type Outcome = Result<(), PolicyError>;

const HOST_DOWN: &str = "the store's host is down";

pub struct World<'a> {
    setup: &'a Setup,
    model: &'a Model,
    machines: &'a Machines,
    availability: Availability<'a>,
    /// For each VM, when it went down, unless it is up.
    down_since: Vec<Option<Time>>,
    /// VMs whose loss is yet to be noticed, with when they went down.
    unnoticed: VecDeque<(Time, VmId)>,
    /// Once nothing runs and nothing is to arrive, the VMs that have not been up since.
    awaited: Option<FxHashSet<usize>>,
    /// For each store, the VMs of its host.
    store_vms: Vec<Vec<VmId>>,
    processes: Slab<Process>,
    keys: FxHashMap<AttemptId, usize>,
    /// The keys of the processes that are exports.
    exports: Vec<usize>,
    agenda: Agenda,
    stores: Vec<Sharing>,
    transfers: Agenda,
    /// Whether the scheduler has heard something since it last scheduled.
    news: bool,
    actions: Vec<Action>,
    commands: Vec<(VmId, Command)>,
}

impl<'a> World<'a> {
    pub fn new(
        setup: &'a Setup,
        model: &'a Model,
        machines: &'a Machines,
        scheduler: &mut Scheduler,
        out: &mut Output,
    ) -> Result<World<'a>, PolicyError> {
        let specs = machines.specs();
        for spec in specs {
            scheduler.handle(Time::ZERO, Event::VmDeclared(spec.clone().into()), out)?;
        }
        let on_host = |host: &Option<String>| {
            (0..).map(VmId).zip(specs).filter(|(_, spec)| Some(&spec.host) == host.as_ref()).map(|(vm, _)| vm).collect()
        };
        Ok(World {
            setup,
            model,
            machines,
            availability: Availability::new(machines, &setup.scenario.cluster.failures, setup.scenario.seed),
            down_since: vec![Some(Time::ZERO); specs.len()],
            unnoticed: VecDeque::new(),
            awaited: None,
            store_vms: setup.stores.iter().map(|store| on_host(&store.host)).collect(),
            processes: Slab::new(),
            keys: FxHashMap::default(),
            exports: Vec::new(),
            agenda: Agenda::default(),
            stores: vec![Sharing::default(); setup.stores.len()],
            transfers: Agenda::default(),
            news: false,
            actions: Vec::new(),
            commands: Vec::new(),
        })
    }

    /// When something next happens that can move the run on.
    #[inline]
    pub fn next(&mut self, now: Time, scheduler: &Scheduler) -> Option<Time> {
        if self.news {
            return Some(now);
        }
        let never = Time(u64::MAX);
        let next = (self.agenda.next().unwrap_or(never))
            .min(self.transfers.next().unwrap_or(never))
            .min(self.unnoticed.front().map_or(never, |&(since, _)| since + self.model.detection));
        // Machines can go on failing for ever, which helps no task that every one of them has passed over.
        let matters = next != never || scheduler.poll_timeout().is_some() || self.awaits_a_vm();
        Some(next.min(self.availability.next().filter(|_| matters).unwrap_or(never))).filter(|&next| next != never)
    }

    fn awaits_a_vm(&mut self) -> bool {
        self.availability.has_changes()
            || !self.awaited.get_or_insert_with(|| self.availability.under_repair().collect()).is_empty()
    }

    /// Plays all that is due at `now`: transfers first, since a checkpoint commits before a failure strikes.
    #[inline]
    pub fn play(&mut self, now: Time, scheduler: &mut Scheduler, out: &mut Output) -> Outcome {
        loop {
            if let Some(store) = self.transfers.pop_due(now) {
                let done = self.stores[store].pop_done(now);
                self.transfers.set(store, self.stores[store].next());
                done.map_or(Ok(()), |key| self.complete(now, key, scheduler, out))?;
            } else if let Some(key) = self.agenda.pop_due(now) {
                self.wake(now, key, scheduler, out)?;
            } else {
                break;
            }
            self.obey(now, scheduler, out)?;
        }
        if self.availability.next().is_some_and(|next| next <= now) || !self.unnoticed.is_empty() {
            self.play_machines(now, scheduler, out)?;
        }
        self.news = false;
        Ok(())
    }

    /// Carries out the scheduler's commands.
    #[inline]
    pub fn obey(&mut self, now: Time, scheduler: &mut Scheduler, out: &mut Output) -> Outcome {
        while !out.commands.is_empty() {
            let mut commands = std::mem::replace(&mut out.commands, std::mem::take(&mut self.commands));
            for (vm, command) in commands.drain(..) {
                match command {
                    _ if self.down_since[vm.index()].is_some() => {}
                    Command::Start(dispatch) => self.start(now, vm, &dispatch),
                    Command::Order(attempt, order) => {
                        if let Some(&key) = self.keys.get(&attempt) {
                            self.input(now, key, Input::Order(order), scheduler, out)?;
                        }
                    }
                    Command::Export(checkpoint, store) => {
                        let memory = self.setup.prepared.workload.task(checkpoint.id.attempt.task).memory;
                        let stretch = self.model.export(store, memory);
                        let operation = Operation::new(now, Goal::Export(checkpoint.id), Place::Store(store), stretch);
                        let key = self.spawn(vm, memory, None, operation);
                        self.exports.push(key);
                    }
                    Command::Delete(..) => {}
                }
            }
            self.commands = commands;
        }
        Ok(())
    }

    /// Sends a heartbeat for every attempt.
    pub fn report_all(&mut self, now: Time, scheduler: &mut Scheduler, out: &mut Output) -> Outcome {
        for (_, process) in &self.processes {
            if let Some(lifecycle) = &process.lifecycle {
                scheduler.handle(
                    now,
                    Event::Report { vm: process.vm, at: now, report: lifecycle.heartbeat(now) },
                    out,
                )?;
            }
        }
        Ok(())
    }

    #[inline]
    fn start(&mut self, now: Time, vm: VmId, dispatch: &Dispatch) {
        let (memory, arrives) = (dispatch.memory, now + self.model.overhead.at(dispatch.memory));
        let operation = match dispatch.restore {
            Some(from) => Operation::new(arrives, Goal::Restore, from.place, self.model.restore(from.place, memory)),
            None => {
                let stretch = Stretch { delay: self.model.costs.launch.at(memory), transfer: Span::ZERO };
                Operation::new(arrives, Goal::Launch, Place::Ramdisk, stretch)
            }
        };
        let key = self.spawn(vm, memory, Some(Lifecycle::new(arrives, dispatch)), operation);
        self.keys.insert(dispatch.attempt, key);
        self.awaited = None;
    }

    #[inline]
    fn spawn(&mut self, vm: VmId, memory: Memory, lifecycle: Option<Lifecycle>, operation: Operation) -> usize {
        let key =
            self.processes.insert(Process { vm, memory, lifecycle, operation: Some(operation), last_checkpoint: None });
        self.agenda.set(key, operation.wakes());
        key
    }

    #[inline]
    fn remove(&mut self, now: Time, key: usize) {
        self.agenda.set(key, None);
        let process = self.processes.remove(key);
        if let Some(Operation { place: Place::Store(store), step: Step::Transfer(flow), .. }) = process.operation {
            self.stores[store.index()].cancel(now, flow);
            self.transfers.set(store.index(), self.stores[store.index()].next());
        }
        match process.lifecycle {
            Some(lifecycle) => _ = self.keys.remove(&lifecycle.attempt()),
            None => self.exports.retain(|&other| other != key),
        }
    }

    #[inline]
    fn wake(&mut self, now: Time, key: usize, scheduler: &mut Scheduler, out: &mut Output) -> Outcome {
        let process = &mut self.processes[key];
        if let Some(operation) = &mut process.operation
            && let Step::Delay(until, transfer) = operation.step
            && until <= now
        {
            let (Place::Store(store), Span(1..)) = (operation.place, transfer) else {
                return self.complete(now, key, scheduler, out);
            };
            operation.step = Step::Transfer(self.stores[store.index()].begin(now, transfer, key));
            self.transfers.set(store.index(), self.stores[store.index()].next());
            self.agenda.set(key, process.wakes());
            return Ok(());
        }
        let timer = process.lifecycle.as_ref().and_then(Lifecycle::poll_timeout).is_some_and(|due| due <= now);
        self.input(now, key, if timer { Input::Timer } else { Input::Finished }, scheduler, out)
    }

    /// A process's operation is done.
    #[inline]
    fn complete(&mut self, now: Time, key: usize, scheduler: &mut Scheduler, out: &mut Output) -> Outcome {
        let Operation { goal, place, .. } = self.processes[key].operation.take().expect("an operation was under way");
        let error = matches!(place, Place::Store(store) if self.is_down(store)).then(|| HOST_DOWN.to_owned());
        let input = match (goal, error) {
            (Goal::Restore, Some(reason)) => Input::Faulted(Fault::Restore, reason),
            (Goal::Launch | Goal::Restore, _) => Input::Started,
            (Goal::Snapshot(after), _) if after != Stretch::default() => {
                self.processes[key].operation = Some(Operation::new(now, Goal::Commit, place, after));
                Input::Resumed(None)
            }
            (Goal::Snapshot(_) | Goal::Commit, None) => Input::Committed([0; 32]),
            (Goal::Snapshot(_) | Goal::Commit, Some(reason)) => Input::CheckpointFailed(reason),
            (Goal::Export(id), error) => {
                let (vm, Place::Store(store)) = (self.processes[key].vm, place) else {
                    unreachable!("exports go to stores")
                };
                self.remove(now, key);
                let change = Change::Exported { number: id.number, store, error };
                let report = Report { attempt: id.attempt, progress: Progress::default(), change };
                return scheduler.handle(now, Event::Report { vm, at: now, report }, out);
            }
        };
        self.input(now, key, input, scheduler, out)
    }

    #[inline]
    fn is_down(&self, store: StoreId) -> bool {
        let vms = &self.store_vms[store.index()];
        !vms.is_empty() && vms.iter().all(|vm| self.down_since[vm.index()].is_some())
    }

    #[inline]
    fn input(&mut self, now: Time, key: usize, input: Input, scheduler: &mut Scheduler, out: &mut Output) -> Outcome {
        let process = &mut self.processes[key];
        let lifecycle = process.lifecycle.as_mut().expect("only attempts take inputs");
        lifecycle.handle(now, input, &mut self.actions);
        let ended = lifecycle.has_ended();
        for action in self.actions.drain(..) {
            match action {
                Action::Checkpoint(_, place) => {
                    let work = lifecycle.heartbeat(now).progress.work;
                    let last = process.last_checkpoint.replace((place, work)).filter(|last| last.0 == place);
                    let (standstill, after) =
                        self.model.checkpoint(place, process.memory, last.map(|last| work - last.1));
                    process.operation = Some(Operation::new(now, Goal::Snapshot(after), place, standstill));
                }
                Action::Report(report) => {
                    self.news = true;
                    scheduler.handle(now, Event::Report { vm: process.vm, at: now, report }, out)?;
                }
                Action::Discard(..) | Action::SetRate(..) | Action::Kill(_) => {}
            }
        }
        if ended {
            self.remove(now, key);
        } else {
            self.agenda.set(key, process.wakes());
        }
        Ok(())
    }

    fn play_machines(&mut self, now: Time, scheduler: &mut Scheduler, out: &mut Output) -> Outcome {
        let due = self.availability.next().is_some_and(|next| next <= now);
        for (index, up) in if due { self.availability.advance(now) } else { Vec::new() } {
            let vm = VmId(index as u32);
            if !up {
                self.power_off(now, vm, scheduler, out)?;
                continue;
            }
            // A VM that comes back has lost all that it held, whether or not anyone had noticed.
            scheduler.handle(now, Event::VmLost(vm), out)?;
            self.obey(now, scheduler, out)?;
            self.down_since[index] = None;
            self.awaited.iter_mut().for_each(|awaited| _ = awaited.remove(&index));
            let spec = self.machines.specs()[index].clone().into();
            scheduler.handle(now, Event::VmJoined { spec, attempts: Vec::new() }, out)?;
        }
        while let Some((since, vm)) = self.unnoticed.pop_front_if(|(since, _)| *since + self.model.detection <= now) {
            if self.down_since[vm.index()] == Some(since) {
                scheduler.handle(now, Event::VmLost(vm), out)?;
            }
        }
        self.obey(now, scheduler, out)
    }

    fn power_off(&mut self, now: Time, vm: VmId, scheduler: &mut Scheduler, out: &mut Output) -> Outcome {
        let attempts =
            scheduler.view().fleet().vm(vm).attempts().filter_map(|attempt| self.keys.get(&attempt).copied());
        let exports = self.exports.iter().copied().filter(|&key| self.processes[key].vm == vm);
        for key in attempts.chain(exports).collect::<Vec<_>>() {
            if let Some(lifecycle) = &self.processes[key].lifecycle {
                scheduler.handle(now, Event::Report { vm, at: now, report: lifecycle.heartbeat(now) }, out)?;
            }
            self.remove(now, key);
        }
        self.down_since[vm.index()] = Some(now);
        self.unnoticed.push_back((now, vm));
        scheduler.handle(now, Event::VmSilent(vm), out)
    }
}
