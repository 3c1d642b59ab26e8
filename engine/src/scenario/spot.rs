//! The `spot` table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{ClusterSettings, ScenarioError, positive, require};
use crate::Span;

/// How rented groups of VMs are used and billed. Its times are the run's; the price histories follow
/// `workload.time_scale`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpotSettings {
    /// The time in the price histories at which the run's clock starts.
    pub start: Option<String>,
    /// The provider's rules.
    pub billing: Option<String>,
    /// The spot policy that takes checkpoints on spot VMs, beside those of `checkpoint.policy`.
    pub policy: Option<String>,
    /// How much history that policy learns from.
    pub window_days: f64,
    /// What it takes a checkpoint to need until its commit, in place of the measured time.
    pub checkpoint_s: Option<Span>,
    /// In how many spot groups each task runs at once.
    pub replicas: u32,
    /// The group that a task turns to when spot will not do. Nothing else runs there.
    pub fallback: Option<String>,
    /// Whether a task that has no spot VM waits for one. If not, it turns to the fallback at once.
    pub wait: bool,
    /// A task turns to the fallback in time to finish this long after its release.
    pub finish_within_s: Option<Span>,
    /// A plan of `gloudsim spot plan --json`, which then decides where tasks run and when they checkpoint.
    pub plan: Option<PathBuf>,
}

impl Default for SpotSettings {
    fn default() -> Self {
        Self {
            start: None,
            billing: None,
            policy: None,
            window_days: 112.0,
            checkpoint_s: None,
            replicas: 1,
            fallback: None,
            wait: true,
            finish_within_s: None,
            plan: None,
        }
    }
}

impl SpotSettings {
    pub(super) fn validate(&self, cluster: &ClusterSettings) -> Result<(), ScenarioError> {
        let markets = cluster.groups.iter().filter(|group| group.prices.is_some()).count();
        let used = cluster.is_rented();
        require(
            used || *self == SpotSettings::default(),
            "spot",
            "no group of cluster.groups has prices or price_usd",
        )?;
        require(
            markets == 0 || self.start.is_some(),
            "spot.start",
            "expected the date in the price history to begin at",
        )?;
        require(positive(self.window_days), "spot.window_days", "expected a number above 0")?;
        let replicas = (1..=markets.max(1)).contains(&(self.replicas as usize));
        require(replicas, "spot.replicas", "expected from 1 to the number of groups that have prices")?;
        for group in &cluster.groups {
            let (spot, planned) = (group.prices.is_some(), self.plan.is_some());
            require(
                !spot || planned || group.bid_usd.is_some(),
                "cluster.groups.bid_usd",
                "a group with prices needs a bid",
            )?;
            let spot_keys = group.bid_usd.is_some() || group.market.is_some() || group.interval_s.is_some();
            require(
                spot || !spot_keys,
                "cluster.groups.prices",
                "bid_usd, market and interval_s need a price history",
            )?;
            require(group.interval_s != Some(Span::ZERO), "cluster.groups.interval_s", "expected more than 0")?;
        }
        if self.plan.is_some() {
            self.leaves_all_to_the_plan(cluster)?;
        }
        let Some(name) = &self.fallback else {
            let needed = !self.wait || self.finish_within_s.is_some() || self.plan.is_some();
            return require(!needed, "spot.fallback", "plan, finish_within_s and wait = false need a group to turn to");
        };
        let found = cluster.groups.iter().any(|group| group.name == *name && group.prices.is_none());
        require(found, "spot.fallback", "expected the name of a group that has no price history")
    }

    /// Refuses the keys that a plan would override.
    fn leaves_all_to_the_plan(&self, cluster: &ClusterSettings) -> Result<(), ScenarioError> {
        let unset = self.policy.is_none() && self.replicas == 1 && self.wait && self.finish_within_s.is_none();
        require(unset, "spot.plan", "it replaces policy, replicas, wait and finish_within_s; leave those out")?;
        for group in &cluster.groups {
            let (spot, name) = (group.prices.is_some(), &group.name);
            let unset = group.bid_usd.is_none() && group.interval_s.is_none() && group.speed.is_none();
            let problem = format!("it sets the bids, intervals, speeds and on-demand price; leave those out of {name}");
            require(unset && (spot || group.price_usd.is_none()), "spot.plan", &problem)?;
            let used = spot || self.fallback.as_ref().is_none_or(|fallback| fallback == name);
            require(used, "spot.plan", &format!("it cannot use {name}, which has no prices and is not the fallback"))?;
        }
        Ok(())
    }
}
