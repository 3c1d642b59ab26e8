//! Drives the scheduler live.
