//! The `pricing` table.

use serde::{Deserialize, Serialize};

use super::{ScenarioError, SchedulerSettings, positive, require};
use crate::{Cpu, Memory, Money};

/// A scheduler that sets prices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PricingSettings {
    /// Which one.
    pub scheduler: PricedScheduler,
    /// For `faircloud`, and for `gloudsim auction`.
    pub auction: AuctionSettings,
    /// For `min-payment`.
    pub payment: PaymentSettings,
}

/// The schedulers that set prices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PricedScheduler {
    /// Tasks get what they ask for, and pay nothing.
    #[default]
    None,
    /// Tasks bid for VMs in the FairCloud auction.
    Faircloud,
    /// Each chain of tasks gets the shares that meet its deadline for the least payment.
    MinPayment,
}

/// The auction. Prices are for a VM of type 0, the smallest, for an hour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuctionSettings {
    /// Whether a provider always gets its ask for the share that it gives. The paper's rule has no such floor.
    pub floor: bool,
    /// The discounts for degraded service.
    pub compensation: Compensation,
    /// The cores of a VM of type 0.
    pub smallest_cores: Cpu,
    /// The memory of a VM of type 0.
    pub smallest_memory_mib: Memory,
    /// The range from which each job's price is drawn.
    pub bids: [Money; 2],
    /// The range from which each machine's ask is drawn.
    pub asks: [Money; 2],
    /// The weights of demanding, restricted and relaxed users.
    pub profiles: [f64; 3],
    /// The share of users who accept a conversion.
    pub converting: f64,
    /// The share of users who ask for `min_reputation`.
    pub selective: f64,
    /// The least reputation that those users accept.
    pub min_reputation: f64,
    /// The price of the on-demand baseline. Unset, it is the highest ask.
    pub list_price: Option<Money>,
    /// What providers pay for a kilowatt-hour.
    pub electricity_price: Money,
}

/// For each profile, the factor on the price of demanding, restricted, relaxed and converted service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compensation {
    /// For a demanding user.
    pub demanding: [f64; 4],
    /// For a restricted user.
    pub restricted: [f64; 4],
    /// For a relaxed user.
    pub relaxed: [f64; 4],
}

/// Minimum-payment allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PaymentSettings {
    /// The price of a core for an hour.
    pub price: Money,
    /// The range from which each task's predicted work over its true work is drawn.
    pub prediction: [f64; 2],
    /// The share of the time left that a plan may use. Unset, it is the low end of `prediction`, which covers any error.
    pub alpha: Option<f64>,
    /// The range from which a chain's deadline is drawn, as a multiple of its predicted length.
    pub deadline: [f64; 2],
    /// A task that wants this many cores or more waits while no VM has this many free.
    pub min_cores: Cpu,
    /// The most cores that a task can use.
    pub max_cores: Cpu,
    /// The cores that the VMs of one host share. Unset, each VM has its own.
    pub host_cores: Option<Cpu>,
    /// The most tasks on a VM at once.
    pub tasks_per_vm: Option<u32>,
    /// Whether a task that got less than it wanted gets more as cores are released.
    pub top_up: bool,
    /// Whether released cores go to those tasks before the tasks that wait.
    pub top_up_first: bool,
}

impl Default for AuctionSettings {
    fn default() -> Self {
        Self {
            floor: true,
            compensation: Compensation::default(),
            smallest_cores: Cpu(250_000),
            smallest_memory_mib: Memory::whole(1024),
            bids: [Money(25_000), Money(60_000)],
            asks: [Money(20_000), Money(40_000)],
            profiles: [1.0; 3],
            converting: 0.5,
            selective: 0.1,
            min_reputation: 0.97,
            list_price: None,
            electricity_price: Money(100_000),
        }
    }
}

impl Default for Compensation {
    fn default() -> Self {
        Self { demanding: [1.0, 0.8, 0.7, 0.6], restricted: [1.0, 0.9, 0.8, 0.7], relaxed: [1.0, 1.0, 0.9, 0.8] }
    }
}

impl Default for PaymentSettings {
    fn default() -> Self {
        Self {
            price: Money::whole(1),
            prediction: [0.7, 1.3],
            alpha: None,
            deadline: [0.125, 1.0],
            min_cores: Cpu(100_000),
            max_cores: Cpu::whole(8),
            host_cores: None,
            tasks_per_vm: None,
            top_up: true,
            top_up_first: false,
        }
    }
}

impl PricingSettings {
    /// Whether the scheduler sets prices.
    pub fn is_on(&self) -> bool {
        self.scheduler != PricedScheduler::None
    }

    pub(super) fn validate(&self, scheduler: &SchedulerSettings) -> Result<(), ScenarioError> {
        let usual = SchedulerSettings::default();
        let alone = !self.is_on() || (scheduler.queue, scheduler.placement) == (usual.queue, usual.placement);
        require(alone, "pricing.scheduler", "it replaces scheduler.queue and scheduler.placement; leave those out")?;
        self.auction.validate()?;
        self.payment.validate()
    }
}

impl AuctionSettings {
    fn validate(&self) -> Result<(), ScenarioError> {
        let check = |holds, key: &str, problem| require(holds, &format!("pricing.auction.{key}"), problem);
        let share = |number: &f64| (0.0..=1.0).contains(number);
        let Compensation { demanding, restricted, relaxed } = &self.compensation;
        let mut factors = [demanding, restricted, relaxed].into_iter().flatten();
        check(factors.all(share), "compensation", "expected factors from 0 to 1")?;
        check(self.smallest_cores >= Cpu(1_000), "smallest_cores", "expected 0.001 or more")?;
        check(self.smallest_memory_mib >= Memory(1_000), "smallest_memory_mib", "expected 0.001 or more")?;
        let most = Money::whole(5_000);
        for (key, [low, high]) in [("bids", self.bids), ("asks", self.asks)] {
            check(low <= high && high <= most, key, "expected [low, high], at most 5000")?;
        }
        check(self.list_price.is_none_or(|price| price <= most), "list_price", "expected at most 5000")?;
        let weights = self.profiles.iter().all(|&weight| weight >= 0.0) && positive(self.profiles.iter().sum());
        check(weights, "profiles", "expected three weights that are not negative, and not all 0")?;
        [("converting", self.converting), ("selective", self.selective), ("min_reputation", self.min_reputation)]
            .into_iter()
            .try_for_each(|(key, number)| check(share(&number), key, "expected a number from 0 to 1"))
    }
}

impl PaymentSettings {
    fn validate(&self) -> Result<(), ScenarioError> {
        let check = |holds, key: &str, problem| require(holds, &format!("pricing.payment.{key}"), problem);
        for (key, [low, high]) in [("prediction", self.prediction), ("deadline", self.deadline)] {
            check(0.001 <= low && low <= high && high <= 1000.0, key, "expected [low, high], from 0.001 to 1000")?;
        }
        check((Money(1)..=Money::whole(100_000)).contains(&self.price), "price", "expected 0.000001 to 100000")?;
        check(self.alpha.is_none_or(positive), "alpha", "expected a number above 0")?;
        check(self.min_cores >= Cpu(1_000), "min_cores", "expected 0.001 or more")?;
        check(self.max_cores >= self.min_cores, "max_cores", "expected at least min_cores")?;
        check(
            self.host_cores.is_none_or(|cores| cores >= self.min_cores),
            "host_cores",
            "expected at least min_cores",
        )?;
        check(self.tasks_per_vm != Some(0), "tasks_per_vm", "expected 1 or more")
    }
}
