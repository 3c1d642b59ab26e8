//! Puts a run's policies together.

use gloudsim_engine::policy::Policies;
use gloudsim_engine::scheduler::Setup;

use crate::exit::bad_input;

/// The policies that a scenario names, the markets' included.
pub fn policies(setup: &Setup) -> anyhow::Result<Policies> {
    Policies::from_setup(setup).map_err(bad_input)
}
