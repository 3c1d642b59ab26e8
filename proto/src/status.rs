//! What a master tells of its run.

use gloudsim_engine::scenario::BackendName;
use gloudsim_engine::scheduler;
use serde::Serialize;

/// The state of a live run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// The run's id.
    pub run: String,
    /// Its back end, once that is chosen.
    pub backend: Option<BackendName>,
    /// What holds the whole run up, if anything.
    pub waiting_for: Option<String>,
    /// The tasks and VMs, once the clock has started.
    #[serde(flatten)]
    pub scheduler: Option<scheduler::Status>,
}
