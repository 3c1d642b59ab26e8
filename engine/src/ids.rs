//! Identifiers.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// The id as a position in a slice.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index!(
    /// A task's position in its workload, which is sorted by job and task.
    TaskId
);
index!(
    /// A job's position in its workload.
    JobId
);
index!(
    /// A VM, in the order in which VMs first joined.
    VmId
);
index!(
    /// A shared store's position in the run's list of stores.
    StoreId
);

/// One stay of a task on a VM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    /// The task.
    pub task: TaskId,
    /// How often the master had restarted. It keeps ids unique when a journal has lost its tail.
    pub epoch: u32,
    /// Counts the task's attempts from 1.
    pub number: u32,
}

/// One checkpoint. No id is used twice in a run, so its text can name a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CheckpointId {
    /// The attempt that took it.
    pub attempt: AttemptId,
    /// Counts the checkpoints that the attempt began, from 1.
    pub number: u32,
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}-e{}-a{}", self.task.0, self.epoch, self.number)
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-c{}", self.attempt, self.number)
    }
}
