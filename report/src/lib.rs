//! The run folder: tables, summary and plots.
//!
//! A driver hands the scheduler's records to a [`RunFolder`], or to a [`Summariser`] where no files are wanted.

pub mod chart;
mod error;
mod folder;
mod summary;
mod table;

pub use error::Error;
pub use folder::{Clock, FORMAT_VERSION, RunFolder, RunInfo};
pub use summary::{Quantiles, Summariser, Summary, TimeTotals};
pub use table::csv_line;
