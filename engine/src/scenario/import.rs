//! The `import` table.

use serde::{Deserialize, Serialize};

use super::{ScenarioError, require};
use crate::{Cpu, Memory};

/// How a raw trace becomes a workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImportSettings {
    /// The format, where content and name leave doubt.
    pub format: Option<String>,
    /// Which attempts make a task's length.
    pub length: LengthRule,
    /// The memory that a trace's 1.0 stands for.
    pub machine_memory_mib: Memory,
    /// The cores that a trace's 1.0 stands for.
    pub machine_cores: Cpu,
}

/// Which attempts make a task's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LengthRule {
    /// All of them, as in the original GloudSim.
    Sum,
    /// The one that finished.
    Last,
}

impl Default for ImportSettings {
    fn default() -> Self {
        Self {
            format: None,
            length: LengthRule::Sum,
            machine_memory_mib: Memory::whole(32_000),
            machine_cores: Cpu::whole(8),
        }
    }
}

impl ImportSettings {
    /// Checks the ranges of values.
    pub fn validate(&self) -> Result<(), ScenarioError> {
        require(self.machine_memory_mib > Memory::ZERO, "import.machine_memory_mib", "expected more than 0")?;
        require(self.machine_cores > Cpu::ZERO, "import.machine_cores", "expected more than 0")
    }
}
