//! The process that stands for a task.
