//! What hosts draw.

use serde::{Deserialize, Serialize};

/// A host's power rises in a straight line from idle to peak with the share of its cores that is in use.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PowerModel {
    /// Watts with no core in use.
    pub idle_w: f64,
    /// Watts with every core in use.
    pub peak_w: f64,
}

impl Default for PowerModel {
    fn default() -> Self {
        Self { idle_w: 100.0, peak_w: 250.0 }
    }
}

impl PowerModel {
    /// The joules of a host that was on for `on_s` seconds, and did what would keep all its cores busy for `busy_s`.
    pub fn joules(&self, on_s: f64, busy_s: f64) -> f64 {
        self.idle_w * on_s + (self.peak_w - self.idle_w) * busy_s
    }

    pub(crate) fn is_valid(&self) -> bool {
        0.0 <= self.idle_w && self.idle_w <= self.peak_w && self.peak_w.is_finite()
    }
}
