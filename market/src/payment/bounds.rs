//! What a wrong prediction of the work costs, and the bounds on that.

use serde::Serialize;

use super::allocate::check_list;
use super::{Allocation, AllocationError, Choice, Demand, Node};

/// The range of predicted work over true work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Margin {
    /// The least ratio.
    pub alpha: f64,
    /// The greatest ratio.
    pub beta: f64,
}

impl Margin {
    /// The paper's bound on the payment extension ratio where no rate is capped.
    pub fn paper_bound(self) -> f64 {
        (self.beta / self.alpha).sqrt()
    }

    /// The least such bound, by Kantorovich's inequality.
    pub fn tight_bound(self) -> f64 {
        (self.alpha.sqrt() + self.beta.sqrt()).powi(2) / (4.0 * (self.alpha * self.beta).sqrt())
    }

    /// The margin of a prediction: `alpha` and `beta` where they are given, and else the narrowest that holds it.
    pub fn of(
        work: &[f64],
        predicted: &[f64],
        alpha: Option<f64>,
        beta: Option<f64>,
    ) -> Result<Margin, AllocationError> {
        check_list("work", work, work.len())?;
        check_list("predicted", predicted, work.len())?;
        let bad = |name, value, expected| Err(AllocationError::Value { name, value, expected });
        let pairs = || predicted.iter().zip(work);
        if let Some((&value, _)) = pairs().find(|&(&predicted, &work)| (predicted == 0.0) != (work == 0.0)) {
            return bad("predicted", value, "0 where there is no work, and more than 0 elsewhere");
        }
        let ratios = || pairs().filter(|&(_, &work)| work > 0.0).map(|(predicted, work)| predicted / work);
        let (least, most) = (ratios().reduce(f64::min).unwrap_or(1.0), ratios().reduce(f64::max).unwrap_or(1.0));
        let (alpha, beta) = (alpha.unwrap_or(least), beta.unwrap_or(most));
        if !(alpha > 0.0 && alpha <= least * (1.0 + 1e-9)) {
            bad("alpha", alpha, "more than 0, and at most the least ratio of predicted to true work")
        } else if !(beta.is_finite() && beta >= most * (1.0 - 1e-9)) {
            bad("beta", beta, "at least the greatest ratio of predicted to true work")
        } else {
            Ok(Margin { alpha, beta })
        }
    }
}

/// How an allocation made for predicted work compares with the ideal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Extension {
    /// The prediction's margin.
    #[serde(flatten)]
    pub margin: Margin,
    /// The least payment for the true work on the chosen node, were no rate capped.
    pub ideal_payment: f64,
    /// The payment extension ratio: the payment over the ideal one. A task that ideally pays nothing has none.
    pub per: Option<f64>,
    /// [`Margin::paper_bound`], if no rate is capped.
    pub paper_bound: Option<f64>,
    /// [`Margin::tight_bound`], if no rate is capped.
    pub tight_bound: Option<f64>,
    /// The paper's bound on the payment itself, which allows for capped rates. There is none if the capped dimensions
    /// could take all the time.
    pub payment_bound: Option<f64>,
}

impl Demand<'_> {
    /// Allocates for `predicted` work and the tuned deadline, `alpha` times the real one, and then runs the true work.
    /// The choice's allocation has the true time and payment; its `payments` are the predicted ones that chose the
    /// node.
    pub fn mispredicted(
        &self,
        predicted: &[f64],
        margin: Margin,
        nodes: &[Node],
    ) -> Result<(Choice, Extension), AllocationError> {
        self.check()?;
        let plan = Demand { work: predicted, deadline: margin.alpha * self.deadline, theta: self.theta };
        let choice = plan.cheapest(nodes).map_err(|error| match error {
            AllocationError::TooTight { earliest, .. } => {
                AllocationError::TooTight { deadline: self.deadline, earliest: earliest / margin.alpha }
            }
            other => other,
        })?;
        let node = &nodes[choice.node];
        let allocation = self.at(choice.allocation.rates, &node.price);
        let ideal_payment = self.ideal_payment(&node.price);
        let bounded = (0..self.work.len()).all(|k| !self.is_capped(k, &allocation, node));
        let extension = Extension {
            margin,
            ideal_payment,
            per: (ideal_payment > 0.0).then(|| allocation.payment / ideal_payment),
            paper_bound: bounded.then(|| margin.paper_bound()),
            tight_bound: bounded.then(|| margin.tight_bound()),
            payment_bound: self.payment_bound(&allocation, node, margin, plan.deadline),
        };
        Ok((Choice { allocation, ..choice }, extension))
    }

    fn is_capped(&self, k: usize, allocation: &Allocation, node: &Node) -> bool {
        self.work[k] > 0.0 && allocation.rates[k] >= node.available[k]
    }

    /// The paper's Theorem 2, for an allocation that was planned to take `deadline`.
    fn payment_bound(&self, allocation: &Allocation, node: &Node, margin: Margin, deadline: f64) -> Option<f64> {
        let (mut capped_time, mut capped_price, mut weight) = (0.0, 0.0, 0.0);
        for (k, &work) in self.work.iter().enumerate() {
            if self.is_capped(k, allocation, node) {
                capped_time += self.theta * work / node.available[k];
                capped_price += node.price[k] * node.available[k];
            } else {
                weight += (work * node.price[k]).sqrt();
            }
        }
        let spare = deadline / margin.beta - capped_time;
        let mean_time = deadline / self.work.len() as f64;
        // What the true work would pay with the same rates capped and the others filling the deadline.
        let reference = mean_time * (capped_price + self.theta * weight * weight / (deadline - capped_time));
        (spare > 0.0 && deadline > capped_time)
            .then(|| (deadline / spare * reference + capped_price * mean_time) / margin.alpha)
    }
}

/// Jain's fairness index: 1 if all values are equal, down to 1/n if one has everything. No values have none.
pub fn jain_index(values: &[f64]) -> Option<f64> {
    let (sum, squares) = values.iter().fold((0.0, 0.0), |(sum, squares), value| (sum + value, squares + value * value));
    (squares > 0.0).then(|| (sum * sum / (values.len() as f64 * squares)).min(1.0))
}
