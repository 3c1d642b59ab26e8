//! An event of a task, in the terms that both years share.

use gloudsim_engine::units::MAX_UNITS;
use gloudsim_engine::workload::FailureKind;

use crate::table::{Notation, Plain, Value};

/// The time that stands for "after the trace's window".
pub(super) const AFTER_WINDOW: u64 = i64::MAX as u64;

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Submit,
    Schedule,
    Evict,
    Fail,
    Finish,
    Kill,
    Lost,
    /// Anything that neither starts nor ends an attempt.
    Update,
    /// Any event of a set of reserved resources, which is no task.
    Alloc,
}

impl Step {
    /// Every step. The first eight are in the order of their codes in 2011.
    pub(super) const ALL: [Step; 9] = {
        use Step::*;
        [Submit, Schedule, Evict, Fail, Finish, Kill, Lost, Update, Alloc]
    };

    pub(super) fn failure(self) -> Option<FailureKind> {
        match self {
            Step::Evict => Some(FailureKind::Evict),
            Step::Fail => Some(FailureKind::Fail),
            Step::Kill => Some(FailureKind::Kill),
            Step::Lost => Some(FailureKind::Lost),
            _ => None,
        }
    }
}

/// A row of `task_events` or `instance_events`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub(super) time: u64,
    pub(super) job: u64,
    pub(super) task: u32,
    pub(super) priority: u16,
    pub(super) step: Step,
    /// The requests, as shares of the largest machine. NaN where the row has none.
    pub(super) cpu: f64,
    pub(super) memory: f64,
}

/// Finds the events that are there twice, among events that are sorted by task and time.
#[derive(Default)]
pub(super) struct Repeats {
    /// The job, task and time of the last event, and a bit for each step that the task took then.
    instant: (u64, u32, u64),
    steps: u16,
    count: u64,
    example: Option<Event>,
}

impl Repeats {
    pub(super) fn is_one(&mut self, event: &Event) -> bool {
        let (instant, step) = ((event.job, event.task, event.time), 1 << event.step as u16);
        if std::mem::replace(&mut self.instant, instant) != instant {
            self.steps = 0;
        }
        // Several events of the trace may share these steps, or the times that stand for before and after it.
        let may_repeat = matches!(event.step, Step::Update | Step::Alloc) || matches!(event.time, 0 | AFTER_WINDOW);
        let is_one = self.steps & step != 0 && !may_repeat;
        self.steps |= step;
        if is_one {
            self.count += 1;
            self.example.get_or_insert(*event);
        }
        is_one
    }

    pub(super) fn remark(&self) -> Option<String> {
        let (count, Event { job, task, time, .. }) = (self.count, self.example?);
        Some(format!("{count} events are there twice, such as one of job {job}, task {task} at time {time}"))
    }
}

/// A time in microseconds.
pub(super) struct Micros(pub(super) u64);

impl Micros {
    #[inline]
    pub(super) fn new(time: u64) -> Result<Micros, String> {
        if time <= MAX_UNITS * 1_000_000 || time == AFTER_WINDOW {
            return Ok(Micros(time));
        }
        Err(format!("expected microseconds, for at most {MAX_UNITS} s, or 2^63-1 for after the trace"))
    }
}

impl Value for Micros {
    #[inline(always)]
    fn plain(field: Plain<'_>, _: &Notation) -> Option<Micros> {
        Micros::new(field.integer()?).ok()
    }

    #[inline]
    fn read(text: &[u8], notation: &Notation) -> Result<Micros, String> {
        Micros::new(u64::read(text, notation)?)
    }
}

/// An amount of CPU or memory as a share of the largest machine. Measured CPU can pass 1.
pub(super) struct Share(pub(super) f64);

impl Share {
    #[inline(always)]
    pub(super) fn new(share: f64) -> Result<Share, &'static str> {
        if (0.0..=1000.0).contains(&share) {
            return Ok(Share(share));
        }
        Err("expected a share of the largest machine, such as 0.05")
    }
}

impl Value for Share {
    #[inline(always)]
    fn plain(field: Plain<'_>, notation: &Notation) -> Option<Share> {
        Share::new(notation.plain(field)?).ok()
    }

    #[inline(always)]
    fn read(text: &[u8], notation: &Notation) -> Result<Share, String> {
        Ok(Share::new(notation.signed(text)?)?)
    }
}

/// A task's priority.
pub(super) struct Priority(pub(super) u16);

impl Priority {
    #[inline]
    pub(super) fn new(priority: u64) -> Result<Priority, String> {
        priority.try_into().map(Priority).map_err(|_| format!("expected a priority of at most {}", u16::MAX))
    }
}

impl Value for Priority {
    #[inline(always)]
    fn plain(field: Plain<'_>, _: &Notation) -> Option<Priority> {
        Priority::new(field.integer()?).ok()
    }

    #[inline]
    fn read(text: &[u8], notation: &Notation) -> Result<Priority, String> {
        Priority::new(u64::read(text, notation)?)
    }
}
