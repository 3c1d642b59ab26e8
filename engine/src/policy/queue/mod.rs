//! Which task goes next, and the allocator that joins a queue to a placement.

mod backfill;
mod line;
mod preempt;

use backfill::{Ends, Reservation};
use line::{Line, Ticket};
use preempt::Preemption;

use super::script::ScriptedQueue;
use super::{Allocator, Decision, Grant, Observation, PlacementPolicy, PolicyError, RunView, TaskView};
use crate::fleet::Need;
use crate::scenario::QueueName;
use crate::scheduler::Setup;
use crate::{Cpu, Memory, TaskId, VmId};

/// Orders the waiting tasks.
pub trait QueuePolicy: Send {
    /// A task's rank, asked each time that it joins the queue. Lower goes first; ties go by release, job and task.
    fn rank(&mut self, task: &TaskView<'_>) -> Result<i64, PolicyError>;

    /// What happens when the first task fits no VM.
    fn when_blocked(&self) -> WhenBlocked {
        WhenBlocked::Wait
    }

    /// Whether a rank depends on how far other, running tasks have come. See [`Allocator::follows_progress`].
    fn follows_progress(&self) -> bool {
        true
    }
}

/// What happens when the first task fits no VM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenBlocked {
    /// All wait.
    Wait,
    /// Tasks of lower priority are stopped, if that makes room for it. They lose their unsaved work.
    Preempt,
    /// It gets a reservation, and up to so many tasks behind it may start if they do not delay that.
    Backfill(u32),
}

/// The queue that a scenario names.
pub fn queue_policy(setup: &Setup) -> Result<Box<dyn QueuePolicy>, PolicyError> {
    let settings = &setup.scenario.scheduler;
    Ok(match settings.queue {
        QueueName::Fcfs => Box::new(Ranked(|_| 0, WhenBlocked::Wait)),
        QueueName::Priority => Box::new(Ranked(|task| -i64::from(task.priority()), WhenBlocked::Preempt)),
        QueueName::ShortestFirst => Box::new(Ranked(|task| (task.length() - task.saved()).0 as i64, WhenBlocked::Wait)),
        QueueName::Easy => Box::new(Ranked(|_| 0, WhenBlocked::Backfill(settings.backfill_depth))),
        QueueName::Script => Box::new(ScriptedQueue::new(setup)?),
    })
}

struct Ranked(fn(&TaskView<'_>) -> i64, WhenBlocked);

impl QueuePolicy for Ranked {
    fn rank(&mut self, task: &TaskView<'_>) -> Result<i64, PolicyError> {
        Ok(self.0(task))
    }

    fn when_blocked(&self) -> WhenBlocked {
        self.1
    }

    fn follows_progress(&self) -> bool {
        false
    }
}

/// The allocator that serves tasks in a queue's order, where a placement puts them.
pub struct Queued {
    queue: Box<dyn QueuePolicy>,
    placement: Box<dyn PlacementPolicy>,
    when_blocked: WhenBlocked,
    line: Line,
    preemption: Preemption,
    ends: Ends,
    /// The blocked head and its VM. It keeps that VM while it can, so that later tasks cannot push it back.
    reserved: Option<(TaskId, VmId)>,
}

impl Queued {
    /// Joins a queue to a placement.
    pub fn new(queue: Box<dyn QueuePolicy>, placement: Box<dyn PlacementPolicy>) -> Queued {
        let when_blocked = queue.when_blocked();
        Queued {
            queue,
            placement,
            when_blocked,
            line: Line::default(),
            preemption: Preemption::default(),
            ends: Ends::default(),
            reserved: None,
        }
    }

    /// Takes a task out of the queue, if it is there.
    pub fn withdraw(&mut self, task: TaskId) {
        self.line.withdraw(task);
    }

    #[inline(always)]
    fn serve(&mut self, ticket: Ticket, vm: VmId, run: &RunView<'_>) -> Decision {
        let task = &run.task(ticket.task);
        self.line.remove(ticket);
        match self.when_blocked {
            WhenBlocked::Wait => {}
            WhenBlocked::Preempt => self.preemption.placed(task, vm),
            WhenBlocked::Backfill(_) => self.ends.placed(task, run),
        }
        Decision::Place(ticket.task, Grant::as_asked(task, vm), None)
    }

    fn backfill(
        &mut self,
        head: &TaskView<'_>,
        depth: u32,
        run: &RunView<'_>,
    ) -> Result<Option<Decision>, PolicyError> {
        let mut reservation = None;
        let mut found = None;
        // The tasks of a job come in a row and are alike, so one search answers for them all.
        let mut unfit = Need::new(Memory::UNLIMITED, Cpu::UNLIMITED);
        for ticket in self.line.iter().skip(1).take(depth as usize) {
            let task = run.task(ticket.task);
            let mut need = task.need();
            if need.memory >= unfit.memory && need.cpu >= unfit.cpu {
                continue;
            } else if run.fleet().first_fit(&need).is_none() {
                unfit = need;
                continue;
            }
            let reservation = *reservation.get_or_insert_with(|| {
                let kept = self.reserved.filter(|&(task, _)| task == head.id());
                let kept = kept.and_then(|(_, vm)| Reservation::on(vm, &head.need(), run));
                kept.or_else(|| self.ends.earliest(&head.need(), run))
            });
            self.reserved = reservation.map(|reservation| (head.id(), reservation.vm));
            need.except =
                reservation.filter(|reservation| !reservation.allows(&task)).map(|reservation| reservation.vm);
            if let Some(vm) = self.placement.place(&task, &need, run.fleet())? {
                found = Some((ticket, vm));
                break;
            }
        }
        Ok(found.map(|(ticket, vm)| self.serve(ticket, vm, run)))
    }
}

impl Allocator for Queued {
    fn observe(&mut self, task: &TaskView<'_>, what: Observation) -> Result<(), PolicyError> {
        match what {
            Observation::Queued => {
                let rank = self.queue.rank(task)?;
                self.line.insert(Ticket { rank, release: task.release(), task: task.id() });
            }
            Observation::Vacated(attempt, vm, _) if self.when_blocked == WhenBlocked::Preempt => {
                self.preemption.vacated(task, attempt, vm);
            }
            _ => {}
        }
        Ok(())
    }

    fn decide(&mut self, run: &RunView<'_>) -> Result<Option<Decision>, PolicyError> {
        let Some(ticket) = self.line.first() else { return Ok(None) };
        self.line.preview().inspect(|tasks| run.expect(tasks));
        let head = run.task(ticket.task);
        if let Some(vm) = self.placement.place(&head, &head.need(), run.fleet())? {
            self.reserved = None;
            return Ok(Some(self.serve(ticket, vm, run)));
        }
        match self.when_blocked {
            WhenBlocked::Wait => Ok(None),
            WhenBlocked::Preempt => Ok(self.preemption.next(&head, run).map(Decision::Stop)),
            WhenBlocked::Backfill(depth) => self.backfill(&head, depth, run),
        }
    }

    fn follows_progress(&self) -> bool {
        self.when_blocked != WhenBlocked::Wait || self.queue.follows_progress() || self.placement.follows_progress()
    }

    fn first_waiting(&self) -> Option<TaskId> {
        self.line.first().map(|ticket| ticket.task)
    }
}
