//! The `pricing` table.

use serde::{Deserialize, Serialize};

use super::ScenarioError;

/// A scheduler that sets prices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PricingSettings {}

impl PricingSettings {
    pub(super) fn validate(&self) -> Result<(), ScenarioError> {
        Ok(())
    }
}
