//! What stands in for a task's process, or for the copying of a checkpoint: something that takes time.

use gloudsim_engine::lifecycle::Lifecycle;
use gloudsim_engine::message::Place;
use gloudsim_engine::{CheckpointId, Memory, Span, Time, VmId, Work};

use crate::model::Stretch;
use crate::sharing::Flow;

/// What an operation is for.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    Launch,
    Restore,
    /// The standstill of a checkpoint, which this stretch follows.
    Snapshot(Stretch),
    Commit,
    Export(CheckpointId),
}

/// How far an operation has come.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// It waits until then, and has a transfer of this length to follow.
    Delay(Time, Span),
    Transfer(Flow),
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub goal: Goal,
    pub place: Place,
    pub step: Step,
}

impl Operation {
    #[inline]
    pub fn new(now: Time, goal: Goal, place: Place, stretch: Stretch) -> Operation {
        Operation { goal, place, step: Step::Delay(now + stretch.delay, stretch.transfer) }
    }

    #[inline]
    pub fn wakes(&self) -> Option<Time> {
        match self.step {
            Step::Delay(until, _) => Some(until),
            Step::Transfer(_) => None,
        }
    }
}

#[derive(Debug)]
pub struct Process {
    pub vm: VmId,
    pub memory: Memory,
    /// An export has none.
    pub lifecycle: Option<Lifecycle>,
    pub operation: Option<Operation>,
    /// Where its last checkpoint went, and with how much work.
    pub last_checkpoint: Option<(Place, Work)>,
}

impl Process {
    /// When something next happens to it, apart from the end of a transfer.
    #[inline]
    pub fn wakes(&self) -> Option<Time> {
        let never = Time(u64::MAX);
        let own = self.lifecycle.as_ref().map_or(never, |lifecycle| {
            lifecycle.poll_timeout().unwrap_or(never).min(lifecycle.work_ends().unwrap_or(never))
        });
        Some(self.operation.and_then(|operation| operation.wakes()).unwrap_or(never).min(own))
            .filter(|&time| time != never)
    }
}
