//! Trace readers, the workload file, the synthetic generator and statistics.
//!
//! [`load`] tells what the user's files are and makes a workload of them; [`save`] writes one. Every text file is read
//! through [`table`], so all readers take files in the same forms.

mod alibaba;
mod error;
mod failures;
pub mod fetch;
mod file;
mod google;
mod input;
mod kind;
mod load;
mod output;
mod parts;
mod pipeline;
pub mod prices;
mod report;
mod source;
pub mod statistics;
mod survey;
mod swf;
pub mod synth;
pub mod table;

pub use error::TraceError;
pub use file::{FileForm, save};
pub use google::machines::{Machines, machines};
pub use kind::Format;
pub use load::{Loaded, load, load_watched};
pub use report::{ImportReport, Tally};
