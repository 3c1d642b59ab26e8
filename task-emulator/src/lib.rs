//! The process that stands for a task: its executable, and the [`protocol`] between it and its agent.
//!
//! The program is in `program/`. It has one thread and no C library, so it starts fast, holds a few pages beside the
//! task's memory, and is simple to dump.

pub mod protocol;

/// The name under which a task shows in `ps`.
pub const NAME: &str = "gloudsim-task";

/// Whether there is a program for this processor. If not, the executables are empty.
pub const AVAILABLE: bool = !STATIC.is_empty();

/// The executable.
pub const STATIC: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/static"));

/// The same program, started by the dynamic loader, for a checkpointer that preloads a library.
pub const DYNAMIC: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/dynamic"));
