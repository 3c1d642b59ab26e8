//! The static allocation: the rates, and the node, that finish a task by its deadline for the least payment.

use serde::Serialize;

/// A deadline counts as met within this share of it, so that rounding cannot refuse an exact fit.
const TOLERANCE: f64 = 1e-12;

/// The range of a problem's numbers other than 0. Within it no product or quotient leaves a float's range.
const RANGE: std::ops::RangeInclusive<f64> = 1e-30..=1e30;

/// What a task needs.
#[derive(Clone, Copy, Debug)]
pub struct Demand<'a> {
    /// Its work in each dimension, such as CPU, disk and network.
    pub work: &'a [f64],
    /// The time within which it must end.
    pub deadline: f64,
    /// The share of the dimensions' times that does not overlap: 1 if they run one after another.
    pub theta: f64,
}

/// What a node offers in each dimension.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The greatest rate.
    pub available: Vec<f64>,
    /// The price of a unit of rate for a unit of time.
    pub price: Vec<f64>,
}

/// Rates for a task, and what they come to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Allocation {
    /// The rate in each dimension.
    pub rates: Vec<f64>,
    /// The task's running time.
    pub time: f64,
    /// That time, times the mean price of the rates.
    pub payment: f64,
}

/// The cheapest of several nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// Its position among them.
    pub node: usize,
    /// The allocation on it.
    pub allocation: Allocation,
    /// The least payment on each node, or `None` where the deadline cannot be met.
    pub payments: Vec<Option<f64>>,
}

/// Why there is no allocation.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum AllocationError {
    #[error("a deadline of {deadline} cannot be met; the earliest that can is {earliest}")]
    TooTight { deadline: f64, earliest: f64 },
    #[error("no deadline can be met: every node has nothing available in a dimension that has work")]
    Unavailable,
    #[error("{name} has {found} numbers; expected {expected}, one for each number of work")]
    Dimensions { name: &'static str, found: usize, expected: usize },
    #[error("{name} holds {value}; expected {expected}")]
    Value { name: &'static str, value: f64, expected: &'static str },
    #[error("{0} is empty; expected at least one")]
    Empty(&'static str),
}

/// Checks that a list has `expected` usable numbers.
pub(super) fn check_list(name: &'static str, list: &[f64], expected: usize) -> Result<(), AllocationError> {
    if list.len() != expected {
        return Err(AllocationError::Dimensions { name, found: list.len(), expected });
    }
    let expected = "0, or a number from 1e-30 to 1e30";
    let bad = list.iter().find(|&&value| value != 0.0 && !RANGE.contains(&value));
    bad.map_or(Ok(()), |&value| Err(AllocationError::Value { name, value, expected }))
}

impl Node {
    /// Checks that it describes so many dimensions.
    pub fn check(&self, dimensions: usize) -> Result<(), AllocationError> {
        check_list("available", &self.available, dimensions)?;
        check_list("price", &self.price, dimensions)
    }
}

impl Demand<'_> {
    pub(super) fn check(&self) -> Result<(), AllocationError> {
        let bad = |name, value, expected| Err(AllocationError::Value { name, value, expected });
        if self.work.is_empty() {
            Err(AllocationError::Empty("work"))
        } else if !RANGE.contains(&self.deadline) {
            bad("deadline", self.deadline, "a number from 1e-30 to 1e30")
        } else if !(RANGE.contains(&self.theta) && self.theta <= 1.0) {
            bad("theta", self.theta, "a number above 0 and at most 1")
        } else {
            check_list("work", self.work, self.work.len())
        }
    }

    /// The running time at these rates.
    pub fn time(&self, rates: &[f64]) -> f64 {
        let times = self.work.iter().zip(rates).filter(|&(&work, _)| work > 0.0).map(|(work, rate)| work / rate);
        self.theta * times.fold(0.0, |sum, time| sum + time)
    }

    /// What these rates come to at these prices.
    pub fn at(&self, rates: Vec<f64>, price: &[f64]) -> Allocation {
        let time = self.time(&rates);
        let reserved: f64 = rates.iter().zip(price).map(|(rate, price)| rate * price).sum();
        Allocation { time, payment: time * reserved / rates.len() as f64, rates }
    }

    /// The least payment where no rate is limited. It is the same for every deadline.
    pub fn ideal_payment(&self, price: &[f64]) -> f64 {
        let weight: f64 = self.work.iter().zip(price).map(|(work, price)| (work * price).sqrt()).sum();
        self.theta * weight * weight / self.work.len() as f64
    }

    /// The cheapest rates on `node`, or `None` if it cannot meet the deadline. Of equally cheap ones these are the
    /// slowest.
    fn allocate(&self, node: &Node) -> Option<Allocation> {
        let Node { available, price } = node;
        if self.time(available) > self.deadline * (1.0 + TOLERANCE) {
            return None;
        }
        let cap_level = |k: usize| available[k] * (price[k] / self.work[k]).sqrt();
        let mut order: Vec<usize> = (0..self.work.len()).filter(|&k| self.work[k] > 0.0).collect();
        order.sort_by(|&a, &b| cap_level(b).total_cmp(&cap_level(a)));
        let mut weight = 0.0;
        let dimension = |&k: &usize| {
            weight += (self.work[k] * price[k]).sqrt();
            Dimension { cap_level: cap_level(k), capped_time: self.work[k] / available[k], weight }
        };
        let dimensions: Vec<Dimension> = order.iter().map(dimension).collect();
        let level = water_level(dimensions.into_iter().rev(), self.deadline / self.theta);
        let mut rates = vec![0.0; self.work.len()];
        for k in order {
            rates[k] = if cap_level(k) <= level { available[k] } else { available[k] * (level / cap_level(k)) };
        }
        Some(self.at(rates, price))
    }

    /// Min-Payment-OPT: the node on which the task is cheapest. A tie goes to the first.
    pub fn cheapest(&self, nodes: &[Node]) -> Result<Choice, AllocationError> {
        self.check()?;
        nodes.iter().try_for_each(|node| node.check(self.work.len()))?;
        let allocations: Vec<Option<Allocation>> = nodes.iter().map(|node| self.allocate(node)).collect();
        let payments = allocations.iter().map(|found| found.as_ref().map(|found| found.payment)).collect();
        let feasible = allocations.into_iter().enumerate().filter_map(|(node, found)| Some((node, found?)));
        let cheaper = |new: &Allocation, best: &Allocation| new.payment < best.payment * (1.0 - TOLERANCE);
        match feasible.reduce(|best, new| if cheaper(&new.1, &best.1) { new } else { best }) {
            Some((node, allocation)) => Ok(Choice { node, allocation, payments }),
            None => Err(match nodes.iter().map(|node| self.time(&node.available)).reduce(f64::min) {
                None => AllocationError::Empty("the list of nodes"),
                Some(f64::INFINITY) => AllocationError::Unavailable,
                Some(earliest) => AllocationError::TooTight { deadline: self.deadline, earliest },
            }),
        }
    }
}

/// A dimension, as [`water_level`] takes it.
pub(super) struct Dimension {
    /// The level at which its rate reaches its cap.
    pub cap_level: f64,
    /// Its time at the cap.
    pub capped_time: f64,
    /// The sum of `sqrt(work × price)` over it and the dimensions after it.
    pub weight: f64,
}

/// The level λ at which the rates `min(cap, λ sqrt(work / price))` take `budget` in all, or infinity if every rate is
/// at its cap. `dimensions` come in rising order of `cap_level`.
pub(super) fn water_level(dimensions: impl Iterator<Item = Dimension>, mut budget: f64) -> f64 {
    for dimension in dimensions {
        if budget <= 0.0 {
            break;
        }
        let level = dimension.weight / budget;
        if level < dimension.cap_level {
            return level;
        }
        budget -= dimension.capped_time;
    }
    f64::INFINITY
}
