//! GloudSim's engine: every decision of a run, made once for live and virtual time alike.
//!
//! The [`Lifecycle`](lifecycle::Lifecycle) of an attempt and the scheduler are state machines. Each takes an event and
//! the time, and returns commands. Neither knows of sockets, files, processes or the clock.

pub mod costs;
mod ids;
pub mod lifecycle;
pub mod message;
pub mod outbox;
pub mod policy;
pub mod random;
pub mod record;
pub mod scenario;
pub mod units;
pub mod workload;

pub use ids::{AttemptId, CheckpointId, JobId, StoreId, TaskId, VmId};
pub use units::{Cpu, Memory, Money, Rate, Span, Time, Work};
