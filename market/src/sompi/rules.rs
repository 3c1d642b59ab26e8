//! The closed formulas of SOMPI. Times are in any one unit.

use gloudsim_engine::Money;

/// The checkpoint interval of Di et al. for `work` that fails with chance `failure`; all the work if it cannot fail.
pub fn interval(work: f64, checkpoint: f64, failure: f64) -> f64 {
    if failure > 0.0 { work.min((2.0 * checkpoint * work / failure).sqrt()) } else { work }
}

/// The paper's logarithmic bids, rising to the highest past price.
pub fn bid_grid(highest: Money, levels: i32) -> Vec<Money> {
    (1..=levels).map(|level| highest.scaled(2.0_f64.powi(level - levels))).collect()
}

/// The work of the next window, and its share of the time that is left. A window is an amount of work on the
/// on-demand type, not of wall time.
pub fn window(size: f64, work_left: f64, time_left: f64) -> (f64, f64) {
    let work = size.min(work_left);
    (work, time_left * work / work_left)
}
