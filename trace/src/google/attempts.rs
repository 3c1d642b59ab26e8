//! The import rule: follows each task from event to event, in 48 bytes a task.

use gloudsim_engine::scenario::{ImportSettings, LengthRule};
use gloudsim_engine::workload::{Failure, FailureKind, JobName, MAX_TASKS, NewTask, Workload, WorkloadBuilder};
use gloudsim_engine::{Cpu, Memory, Span, Time, Work};
use rustc_hash::FxHashMap;

use super::event::{AFTER_WINDOW, Event, Step};
use crate::{ImportReport, TraceError};

/// The events whose tasks are fetched from memory together.
const LOOKAHEAD: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Pending,
    Running,
    /// Not running, after a step that may be its last.
    Ended(FailureKind),
    Finished,
    /// Its first event was at time 0.
    Early,
    /// Its first event was no submission.
    Unsubmitted,
    Alloc,
}

struct Task {
    submit: u64,
    /// The time of its last event, or of its finish.
    last: u64,
    /// How long it has run up to `last`.
    length: u64,
    cpu: f64,
    memory: f64,
    index: u32,
    priority: u16,
    phase: Phase,
}

#[derive(Default)]
struct Job {
    id: u64,
    /// In order of first appearance, which is mostly that of their indices.
    tasks: Vec<Task>,
    /// The position of each task that is not at its index.
    displaced: FxHashMap<u32, u32>,
    /// The task's index, and the failure.
    failures: Vec<(u32, FailureKind, Span)>,
    /// For each task, the microseconds for which its usage is known. Empty until there are some.
    measured: Vec<f64>,
}

impl Job {
    #[inline]
    fn position(&self, index: u32) -> Option<usize> {
        match self.tasks.get(index as usize) {
            Some(task) if task.index == index => Some(index as usize),
            _ => self.displaced.get(&index).map(|&position| position as usize),
        }
    }
}

/// A row of `task_usage`.
pub(super) struct Usage {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) job: u64,
    pub(super) task: u32,
    pub(super) cpu: f64,
    pub(super) memory: f64,
}

/// Every task that the events so far have named.
pub(super) struct Tasks {
    settings: ImportSettings,
    jobs: Vec<Job>,
    positions: FxHashMap<u64, usize>,
    seen: usize,
    finished: usize,
    events: u64,
    after_finish: u64,
    after_window: u64,
    while_pending: u64,
    /// Whether an attempt failed at the instant of its start, as one does where that instant's events are there twice.
    pub(super) failed_at_once: bool,
    /// The tasks whose usage is known.
    pub(super) measured: u64,
}

impl Tasks {
    pub(super) fn new(settings: &ImportSettings) -> Tasks {
        Tasks {
            settings: settings.clone(),
            jobs: Vec::new(),
            positions: FxHashMap::default(),
            seen: 0,
            finished: 0,
            events: 0,
            after_finish: 0,
            after_window: 0,
            while_pending: 0,
            failed_at_once: false,
            measured: 0,
        }
    }

    /// Takes the next events. Returns false, and is then of no use, if one is earlier than its task's last.
    pub(super) fn apply(&mut self, events: &[Event]) -> Result<bool, TraceError> {
        // Nearly every task is far from the last in memory. A first pass asks for them, so that many come at once.
        let mut jobs = [0; LOOKAHEAD];
        for events in events.chunks(LOOKAHEAD) {
            for (job, event) in jobs.iter_mut().zip(events) {
                *job = match self.positions.get(&event.job) {
                    Some(&job) => job,
                    None => self.add_job(event.job),
                };
                prefetch(self.jobs[*job].tasks.as_ptr().wrapping_add(event.task as usize));
            }
            if !jobs.iter().zip(events).all(|(&job, event)| self.step(job, event)) {
                return Ok(false);
            }
        }
        self.events += events.len() as u64;
        if self.seen > MAX_TASKS {
            return Err(TraceError::Request(format!("the trace has more than {MAX_TASKS} tasks; import fewer parts")));
        }
        Ok(true)
    }

    #[cold]
    fn add_job(&mut self, id: u64) -> usize {
        self.positions.insert(id, self.jobs.len());
        self.jobs.push(Job { id, ..Job::default() });
        self.jobs.len() - 1
    }

    #[inline]
    fn step(&mut self, job: usize, event: &Event) -> bool {
        let job = &mut self.jobs[job];
        let &Event { time, task: index, priority, step, cpu, memory, .. } = event;
        self.after_window += u64::from(time == AFTER_WINDOW);
        let Some(position) = job.position(index) else {
            let phase = match step {
                Step::Alloc => Phase::Alloc,
                _ if time == 0 => Phase::Early,
                Step::Submit => Phase::Pending,
                _ => Phase::Unsubmitted,
            };
            if job.tasks.len() != index as usize {
                job.displaced.insert(index, job.tasks.len() as u32);
            }
            if job.tasks.len() == job.tasks.capacity() {
                // Doubling would waste hundreds of megabytes on a month of tasks.
                job.tasks.reserve_exact((job.tasks.len() / 4).max(job.tasks.len().clamp(1, 16)));
            }
            job.tasks.push(Task { submit: time, last: time, length: 0, cpu, memory, index, priority, phase });
            self.seen += 1;
            return true;
        };
        let task = &mut job.tasks[position];
        if time < task.last {
            return false;
        }
        match task.phase {
            _ if time == AFTER_WINDOW => return true,
            Phase::Early | Phase::Unsubmitted | Phase::Alloc => return true,
            Phase::Finished => {
                self.after_finish += 1;
                return true;
            }
            Phase::Running => task.length += time - task.last,
            Phase::Pending | Phase::Ended(_) => {}
        }
        let previous = std::mem::replace(&mut task.last, time);
        if task.cpu.is_nan() {
            task.cpu = cpu;
        }
        if task.memory.is_nan() {
            task.memory = memory;
        }
        let running = task.phase == Phase::Running;
        match (step, step.failure()) {
            (Step::Schedule, _) => task.phase = Phase::Running,
            (Step::Submit, _) if !running => task.phase = Phase::Pending,
            (Step::Finish, _) if running => {
                task.phase = Phase::Finished;
                self.finished += 1;
            }
            (Step::Finish, _) => self.while_pending += 1,
            (_, Some(kind)) => {
                task.phase = Phase::Ended(kind);
                self.failed_at_once |= running && time == previous;
                match self.settings.length {
                    _ if !running => self.while_pending += 1,
                    LengthRule::Sum => job.failures.push((index, kind, Span(task.length))),
                    LengthRule::Last => job.failures.push((index, kind, Span(std::mem::take(&mut task.length)))),
                }
            }
            _ => {}
        }
        true
    }

    /// Adds a row of usage to the mean of its task, weighted by the time that it shares with the task's life.
    pub(super) fn measure(&mut self, usage: &Usage) {
        let Some(job) = self.positions.get(&usage.job).map(|&job| &mut self.jobs[job]) else { return };
        let Some(position) = job.position(usage.task) else { return };
        let count = job.tasks.len();
        let task = &mut job.tasks[position];
        let weight = usage.end.min(task.last).saturating_sub(usage.start.max(task.submit)) as f64;
        // A row of zeros is a measurement that failed.
        if task.phase != Phase::Finished || weight == 0.0 || (usage.cpu == 0.0 && usage.memory == 0.0) {
            return;
        }
        job.measured.resize(count, 0.0);
        if job.measured[position] == 0.0 {
            (task.cpu, task.memory) = (usage.cpu, usage.memory);
            self.measured += 1;
        }
        job.measured[position] += weight;
        let share = weight / job.measured[position];
        task.cpu += (usage.cpu - task.cpu) * share;
        task.memory += (usage.memory - task.memory) * share;
    }

    /// The tasks whose rows of usage cover far more time than they lived.
    pub(super) fn measured_twice(&self) -> u64 {
        let measured = self.jobs.iter().flat_map(|job| job.tasks.iter().zip(&job.measured));
        measured.filter(|&(task, &time)| time > 1.5 * (task.last - task.submit) as f64).count() as u64
    }

    /// The share of tasks whose submission is not among the events.
    pub(super) fn unsubmitted_share(&self) -> f64 {
        let tasks = self.jobs.iter().flat_map(|job| &job.tasks);
        tasks.filter(|task| task.phase == Phase::Unsubmitted).count() as f64 / self.seen.max(1) as f64
    }

    /// Whether a task of this job is kept.
    pub(super) fn keeps_job(&self, id: u64) -> bool {
        self.positions
            .get(&id)
            .is_some_and(|&job| self.jobs[job].tasks.iter().any(|task| task.phase == Phase::Finished))
    }

    /// Makes a workload of the tasks that finished, and accounts for the rest.
    pub(super) fn finish(mut self, report: &mut ImportReport) -> Result<Workload, TraceError> {
        report.rows += self.events;
        report.count("events after their task's finish, ignored", self.after_finish);
        report.count("events after the trace's window, ignored", self.after_window);
        report.count("ends of a task that was not running, which close no attempt", self.while_pending);
        self.jobs.sort_unstable_by_key(|job| job.id);
        let mut builder = WorkloadBuilder::with_capacity(self.finished);
        let mut failures = Vec::new();
        for mut job in self.jobs {
            job.tasks.sort_unstable_by_key(|task| task.index);
            job.failures.sort_by_key(|&(index, ..)| index);
            let mut of_job = &job.failures[..];
            for tasks in job.tasks.chunk_by(|a, b| a.phase == b.phase) {
                if let Some(reason) = reason_to_drop(tasks[0].phase) {
                    report.drop_tasks(reason, tasks.len() as u64);
                    continue;
                }
                for task in tasks {
                    failures.clear();
                    while let Some(&(index, kind, offset)) = of_job.first().filter(|failure| failure.0 <= task.index) {
                        failures.extend((index == task.index).then_some(Failure { offset, kind }));
                        of_job = &of_job[1..];
                    }
                    if self.settings.length == LengthRule::Last {
                        keep_within_last_attempt(task.length, &mut failures, report);
                    }
                    if task.cpu.is_nan() || task.memory.is_nan() {
                        report.count("kept tasks without a request for CPU or memory, which is taken as 0", 1);
                    }
                    builder.push(&JobName::Number(job.id), new_task(task, &failures, &self.settings))?;
                }
            }
        }
        Ok(builder.finish()?)
    }
}

/// Asks for the cache lines of a task that may not exist.
#[inline(always)]
fn prefetch(task: *const Task) {
    #[cfg(target_arch = "x86_64")]
    for offset in [0, size_of::<Task>() - 1] {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it faults at no address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(task.cast::<i8>().wrapping_add(offset)) };
    }
}

/// Turns the lengths of failed attempts into running totals, and leaves out those past the task's length.
fn keep_within_last_attempt(length: u64, failures: &mut Vec<Failure>, report: &mut ImportReport) {
    let (mut total, all) = (Span::ZERO, failures.len());
    failures.retain_mut(|failure| {
        total += failure.offset;
        failure.offset = total;
        total.0 <= length
    });
    report.count("failures past the length of the last attempt, left out", (all - failures.len()) as u64);
}

fn new_task<'a>(task: &Task, failures: &'a [Failure], settings: &ImportSettings) -> NewTask<'a> {
    // NaN becomes 0.
    NewTask {
        number: task.index.into(),
        submit: Time(task.submit),
        length: Work(task.length),
        memory: Memory::from_f64(task.memory * settings.machine_memory_mib.as_f64()),
        cpu: Cpu::from_f64(task.cpu * settings.machine_cores.as_f64()),
        priority: task.priority.into(),
        failures,
        after: &[],
    }
}

fn reason_to_drop(phase: Phase) -> Option<&'static str> {
    Some(match phase {
        Phase::Finished => return None,
        Phase::Early => "submitted before the trace began",
        Phase::Unsubmitted => "first seen after their submission",
        Phase::Alloc => "reservations of an alloc set",
        Phase::Pending => "still waiting at the end",
        Phase::Running => "still running at the end",
        Phase::Ended(FailureKind::Kill) => "killed and not run again",
        Phase::Ended(FailureKind::Fail) => "failed and not run again",
        Phase::Ended(FailureKind::Evict) => "evicted and not run again",
        Phase::Ended(FailureKind::Lost) => "lost and not run again",
    })
}
