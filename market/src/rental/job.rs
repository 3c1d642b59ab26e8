//! One task that goes from plan to plan, on VMs of its own. It asks what [`replay`](crate::sompi::replay) asks, at
//! the same moments, but of the task's real progress. Times are dates in the histories, unless said otherwise.

use std::collections::VecDeque;

use gloudsim_engine::costs::PlaceCosts;
use gloudsim_engine::policy::{AttemptView, Decision, Grant, RunView, TaskView};
use gloudsim_engine::{AttemptId, Rate, Span, Time, VmId};

use super::Rental;
use super::advice::{MARGIN, head_start, share};
use super::estate::{Estate, Terms};
use crate::sompi::{Course, FIRST_REVIEW, Hourly, Machine, Piece, Plan, Planner, Replica, State, WAIT, next_review};
use crate::spot::{Bid, History, Past, UNAVAILABLE};

/// What a job sees and acts on.
pub(super) struct Scene<'a, 'b> {
    pub rental: &'a Rental,
    pub estate: &'a mut Estate,
    pub run: &'a RunView<'b>,
    pub task: &'a TaskView<'b>,
    pub out: &'a mut VecDeque<Decision>,
    /// For each circle group, the forecasts that all jobs share.
    pub forecasts: &'a mut Vec<Hourly>,
}

impl Scene<'_, '_> {
    fn today(&self) -> Time {
        self.rental.calendar.date(self.run.now())
    }

    fn saved(&self) -> f64 {
        share(self.task, self.task.saved())
    }

    fn free_vm(&self, lot: usize) -> Option<VmId> {
        let (fleet, need) = (self.run.fleet(), self.task.need());
        let idle = |vm: &VmId| fleet.vm(*vm).attempts().len() == 0;
        // A VM that was revoked is no longer rented, and holds its attempt until that has stopped.
        let free = |vm: &VmId| self.estate.launch(*vm).is_none() && idle(vm) && fleet.fits(*vm, &need);
        let first = self.estate.rooms.first(lot, false, &need, fleet)?;
        Some(first).filter(idle).or_else(|| self.estate.markets[lot].vms.iter().copied().find(free))
    }
}

/// When a job wants its next step, in the run's time, if nothing happens to its task before.
pub(super) enum Next {
    At(Option<Time>),
    /// It needs a VM of the fallback, and none is free.
    Blocked(Time),
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Working,
    /// It has settled this many checkpoints, and is taking one more. After the `last` of a plan comes a new plan.
    Saving {
        settled: u32,
        last: bool,
    },
    Stopping,
    Vacated,
}

/// An attempt and its VM.
struct Seat {
    attempt: AttemptId,
    vm: VmId,
    /// `None` on demand.
    replica: Option<Replica>,
    eviction: Option<Time>,
    /// When the planner is next asked whether to move; `None` until it is at work on a piece.
    review: Option<Time>,
    stage: Stage,
}

pub(super) struct Job {
    /// The stored course, with this task's times and the plan that it follows now.
    course: Course,
    /// The task's speed on each type, and the position among the lots of each circle group.
    rates: Vec<Rate>,
    lots: Vec<usize>,
    /// Whether the plan has yet to be started.
    unused: bool,
    /// When it was started. A failure that is not the market's clears this, and so brings a new plan.
    began: Option<Time>,
    seats: Vec<Seat>,
    /// The replicas that are still to be placed.
    launches: Vec<Replica>,
}

impl Job {
    pub fn new(rental: &Rental, costs: &PlaceCosts, task: &TaskView<'_>) -> Job {
        let (mut course, calendar) = (rental.course.clone().expect("a job has a course"), rental.calendar);
        let (release, whole) = (calendar.date(task.release()), course.plan.fallback.run_time.as_f64());
        let speed = |machine: &Machine| Rate::from_f64(whole / machine.run_time.as_f64()).max(Rate(1));
        let rates = course.problem.machines.iter().map(speed).collect();
        let Plan { replicas, fallback, .. } = &mut course.plan;
        let planned = replicas.iter_mut().map(|replica| &mut replica.machine).chain([fallback]);
        for machine in planned.chain(&mut course.problem.machines) {
            machine.run_time = calendar.unscaled(speed(machine).time_for(task.length())).max(Span(1));
            machine.checkpoint = calendar.unscaled(rental.checkpoint.unwrap_or(costs.operation.at(task.memory())));
            machine.recovery = calendar.unscaled(costs.restore.at(task.memory()));
        }
        // One margin is for the messages of a move, and one for the early start of a checkpoint on notice.
        let time = course.plan.deadline.since(course.start).saturating_sub(calendar.unscaled(MARGIN + MARGIN));
        course.plan.deadline = release + time;
        let lots = course.problem.groups.iter().filter_map(|group| rental.lot_in(&group.market)).collect();
        let unused = release == course.start;
        Job { course, rates, lots, unused, began: None, seats: Vec::new(), launches: Vec::new() }
    }

    /// Notes that an attempt is over: `foreseen` by the plan, or through a failure of the task or its VM.
    pub fn vacate(&mut self, attempt: AttemptId, foreseen: bool) {
        self.seats.iter_mut().filter(|seat| seat.attempt == attempt).for_each(|seat| seat.stage = Stage::Vacated);
        self.began = self.began.filter(|_| foreseen);
        self.review_replicas();
    }

    /// Has the planner asked at once, since another replica may be in the lead now.
    fn review_replicas(&mut self) {
        let reacts = self.course.method.reacts();
        self.seats
            .iter_mut()
            .filter(|seat| reacts && seat.replica.is_some())
            .for_each(|seat| seat.review = Some(Time::ZERO));
    }

    /// Does the next thing that is due. After any decision it is to be called again.
    pub fn step(&mut self, scene: &mut Scene, ended: bool) -> Next {
        let (now, calendar) = (scene.run.now(), scene.rental.calendar);
        self.end_leases(scene);
        let mut wake = None;
        if scene.out.is_empty() {
            if ended {
                return if self.seats.is_empty() { Next::Done } else { Next::At(None) };
            }
            if self.seats.is_empty() && self.launches.is_empty() {
                return self.start(scene);
            }
            wake = match self.launches.pop() {
                Some(replica) => self.launch(scene, Some(replica)).or(Some(scene.today())),
                None => self.tend(scene),
            };
        }
        Next::At(if scene.out.is_empty() { wake.map(|date| calendar.time(date).max(now)) } else { Some(now) })
    }

    /// Bills the VMs that were left, and has those revoked whose price has passed this job's own bid.
    fn end_leases(&mut self, scene: &mut Scene) {
        let today = scene.today();
        // A VM that was revoked and left may be another task's by now.
        self.seats.retain(|seat| seat.stage != Stage::Vacated || scene.run.fleet().vm(seat.vm).attempts().len() == 0);
        for seat in &mut self.seats {
            if let Some(date) = seat.eviction.take_if(|date| *date <= today)
                && let Some(charge) = scene.estate.evict(scene.rental, seat.vm, date)
            {
                let vm = seat.vm;
                scene.out.extend([Decision::Revoke(vm), Decision::Charge(charge.into()), Decision::Return(vm)]);
            } else if seat.stage == Stage::Vacated {
                let charge = scene.estate.stop(scene.rental, seat.vm, scene.run.now());
                scene.out.extend(charge.map(|charge| Decision::Charge(charge.into())));
            }
        }
        self.seats.retain(|seat| seat.stage != Stage::Vacated);
    }

    /// Puts a question to the planner. To it, a group whose VMs are all busy has an outage.
    fn ask<T>(&self, scene: &mut Scene, question: impl FnOnce(&mut Planner, &[Past]) -> T) -> T {
        let closed = History::new("", vec![(Time::ZERO, UNAVAILABLE)]).expect("it has a price");
        let mut planner = Planner::new(&self.course.problem, self.course.method, self.course.settings);
        let (mut pasts, mut real) = (Vec::new(), Vec::new());
        for (group, &lot) in self.lots.iter().enumerate() {
            let own = self.seats.iter().any(|seat| scene.estate.lot_of(seat.vm) == Some(lot));
            let busy = scene.estate.markets[lot].open && !own && scene.free_vm(lot).is_none();
            pasts.push(if busy { &closed } else { &scene.rental.lots[lot].prices }.until(scene.today()));
            real.extend((!busy).then_some(group));
        }
        // What is forecast of a pretended outage must not be kept.
        scene.forecasts.resize_with(self.lots.len(), Hourly::default);
        planner.swap_forecasts(scene.forecasts, &real);
        let answer = question(&mut planner, &pasts);
        planner.swap_forecasts(scene.forecasts, &real);
        answer
    }

    fn state(&self, scene: &Scene, done: f64, replica: Option<&Replica>) -> State {
        let running = replica.map(|replica| (replica.group, replica.bid));
        State { now: scene.today(), deadline: self.course.plan.deadline, done, running }
    }

    fn replan(&mut self, scene: &mut Scene, running: Option<&Replica>) {
        let state = self.state(scene, scene.saved(), running);
        self.course.plan = self.ask(scene, |planner, pasts| planner.plan(&state, pasts));
        (self.unused, self.began) = (true, None);
    }

    /// For a task that runs nowhere.
    fn start(&mut self, scene: &mut Scene) -> Next {
        let (today, calendar) = (scene.today(), scene.rental.calendar);
        let failed = self.began.is_some_and(|began| !self.course.method.reacts() || began == today);
        if !failed {
            if !self.unused || self.course.plan.wait_until.is_some_and(|until| until <= today) {
                self.replan(scene, None);
            }
            if let Some(until) = self.course.plan.wait_until {
                return Next::At(Some(calendar.time(until)));
            }
            self.begin(scene, None);
        }
        if self.launches.is_empty() && self.launch(scene, None).is_none() {
            self.began = None;
            return Next::Blocked(calendar.time(today + WAIT));
        }
        Next::At(Some(scene.run.now()))
    }

    /// Starts the plan. The replica on the group that is `kept` runs already.
    fn begin(&mut self, scene: &Scene, kept: Option<usize>) {
        let (plan, today, saved) = (&self.course.plan, scene.today(), scene.saved());
        let useful = |replica: &&Replica| {
            Some(replica.group) != kept
                && plan.piece(replica, saved, today + replica.machine.start_up(saved), saved).is_some()
        };
        self.launches = plan.replicas.iter().rev().filter(useful).cloned().collect();
        (self.unused, self.began) = (false, Some(today));
    }

    /// Places a replica, or else the fallback, if it is in bid and a VM is free. Returns the present date if so.
    fn launch(&mut self, scene: &mut Scene, replica: Option<Replica>) -> Option<Time> {
        let (today, fallback) = (scene.today(), scene.rental.fallback.expect("a plan has a fallback"));
        let lot = replica.as_ref().map_or(fallback, |replica| self.lots[replica.group]);
        let prices = &scene.rental.lots[lot].prices;
        let eviction = replica.as_ref().and_then(|replica| prices.eviction(Bid::up_to(replica.bid), today));
        let vm = scene.free_vm(lot).filter(|_| eviction != Some(today))?;
        let machine = replica.as_ref().map_or(&self.course.plan.fallback, |replica| &replica.machine);
        let price = replica.is_none().then_some(machine.on_demand);
        scene.estate.rent(scene.rental, vm, scene.task, Terms { instances: machine.instances, price });
        let rate = self.rates[self.course.problem.machines.iter().position(|listed| listed == machine)?];
        scene.out.push_back(Decision::Place(scene.task.id(), Grant { rate, ..Grant::as_asked(scene.task, vm) }, None));
        let attempt = scene.task.next_attempt();
        self.seats.push(Seat { attempt, vm, replica, eviction, review: None, stage: Stage::Working });
        Some(today)
    }

    /// Orders the checkpoints that are due. Returns when to look again.
    fn tend(&mut self, scene: &mut Scene) -> Option<Time> {
        let (run, today) = (scene.run, scene.today());
        let at_work = |seat: &Seat| run.attempt(seat.attempt).filter(|view| view.has_started() && !view.is_stopping());
        let views: Vec<_> = self.seats.iter().enumerate().filter_map(|(at, seat)| Some((at, at_work(seat)?))).collect();
        let lead = views.iter().max_by_key(|(_, view)| view.work()).map(|&(at, _)| at);
        let mut wake: Vec<_> = self.seats.iter().filter_map(|seat| seat.eviction).collect();
        for (at, view) in views {
            match self.seats[at].stage {
                // A checkpoint that could not be stored is not announced.
                Stage::Saving { settled, .. } if settled == view.checkpoints() => {
                    wake.push(today + FIRST_REVIEW.max(scene.rental.calendar.unscaled(MARGIN)));
                }
                Stage::Saving { last: true, .. } => return self.hand_over(scene, at),
                Stage::Saving { .. } => {
                    self.review_replicas();
                    (self.seats[at].stage, self.seats[at].review) = (Stage::Working, None);
                    wake.push(today);
                }
                Stage::Working => wake.extend(self.work(scene, at, &view, lead == Some(at))),
                Stage::Stopping | Stage::Vacated => {}
            }
        }
        wake.into_iter().min()
    }

    /// Plans again from the checkpoint of the seat `at`, which goes on if the new plan has the same replica.
    fn hand_over(&mut self, scene: &mut Scene, at: usize) -> Option<Time> {
        let old = self.seats[at].replica.clone();
        self.replan(scene, old.as_ref());
        let same = |new: &&Replica| old.as_ref().is_some_and(|old| (old.group, old.bid) == (new.group, new.bid));
        let kept = self.course.plan.replicas.iter().find(same).cloned();
        for other in (0..self.seats.len()).filter(|&other| other != at || kept.is_none()) {
            self.stop(scene, other);
        }
        if let Some(replica) = kept {
            self.begin(scene, Some(replica.group));
            let seat = &mut self.seats[at];
            (seat.replica, seat.stage, seat.review) = (Some(replica), Stage::Working, None);
        }
        Some(scene.today())
    }

    fn stop(&mut self, scene: &mut Scene, at: usize) {
        self.seats[at].stage = Stage::Stopping;
        scene.out.push_back(Decision::Stop(self.seats[at].attempt));
    }

    /// For a seat that is at work. Only the one in the `lead` may call for a move.
    fn work(&mut self, scene: &mut Scene, at: usize, view: &AttemptView<'_>, lead: bool) -> Option<Time> {
        let (today, calendar, plan, seat) = (scene.today(), scene.rental.calendar, &self.course.plan, &self.seats[at]);
        let unsaved = view.grant().rate.time_for(view.work().saturating_sub(view.snapshot()));
        let (from, since) = (share(scene.task, view.snapshot()), today.back(calendar.unscaled(unsaved)));
        let Course { method, settings, .. } = &self.course;
        let (machine, piece, first, next) = match &seat.replica {
            Some(replica) => {
                let early = head_start(calendar, plan.notice, replica.machine.checkpoint);
                let eviction = seat.eviction.map(|eviction| eviction.back(early));
                let Some(piece) = plan.piece_before(eviction, replica, from, since, scene.saved()) else {
                    self.stop(scene, at);
                    return None;
                };
                let next = next_review(&scene.rental.lots[self.lots[replica.group]].prices, today);
                let (first, next) = if method.reacts() { (next.min(since + FIRST_REVIEW), next) } else { NEVER };
                (&replica.machine, piece, first, next)
            }
            None => {
                let (ends, (first, period)) =
                    (since + plan.fallback.run_time.scaled(1.0 - from), plan.reviews(from, *method, settings));
                (&plan.fallback, Piece { to: 1.0, work_ends: ends, ends }, since + first, today + period)
            }
        };
        let (done, mut review) = (share(scene.task, view.work()), seat.review.unwrap_or(first));
        let mut last = (piece.to < 1.0 && today >= piece.work_ends).then_some(piece.to >= plan.to);
        if last.is_none() && today >= review {
            let state = self.state(scene, done, seat.replica.as_ref());
            let worth_asking = lead && today + machine.checkpoint < piece.ends && done > scene.saved();
            let moves = worth_asking && self.ask(scene, |planner, pasts| planner.should_move(&state, pasts, machine));
            (last, review) = (moves.then_some(true), next);
        }
        let seat = &mut self.seats[at];
        seat.review = Some(review);
        if let Some(last) = last {
            seat.stage = Stage::Saving { settled: view.checkpoints(), last };
            scene.out.push_back(Decision::CheckpointNow(seat.attempt));
        }
        Some(if piece.to < 1.0 { review.min(piece.work_ends) } else { review }).filter(|&date| date < Time::UNLIMITED)
    }
}

const NEVER: (Time, Time) = (Time::UNLIMITED, Time::UNLIMITED);
