//! Trace readers, the workload file, the synthetic generator and statistics.

pub mod prices;
