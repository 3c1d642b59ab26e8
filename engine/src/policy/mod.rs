//! Policies.

use crate::Work;

/// The shortest interval between checkpoints.
pub const MIN_INTERVAL: Work = Work(1_000);
