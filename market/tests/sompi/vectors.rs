//! Values that were computed independently, by summing over every joint outcome.

use gloudsim_engine::Money;
use gloudsim_market::sompi::model::{Odds, OnDemand, Schedule, estimate};
use gloudsim_market::sompi::rules;

/// Work, interval, checkpoint, recovery, the price of all instances, and the chance of each end.
type Group = (usize, usize, f64, f64, f64, &'static [f64]);

const GROUPS: &[Group] = &[
    (4, 2, 0.1, 0.2, 0.4, &[0.05, 0.1, 0.1, 0.15, 0.6]),
    (6, 2, 0.25, 0.5, 0.24, &[0.1, 0.05, 0.05, 0.1, 0.1, 0.1, 0.5]),
    (5, 5, 0.2, 0.3, 0.4, &[0.0, 0.2, 0.1, 0.0, 0.3, 0.4]),
    (4, 2, 0.1, 0.2, 0.4, &[0.0, 0.0, 0.0, 0.0, 1.0]),
    (6, 2, 0.25, 0.5, 0.24, &[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]),
    (4, 2, 0.1, 0.2, 0.4, &[0.25, 0.25, 0.25, 0.25, 0.0]),
    (6, 2, 0.25, 0.5, 0.24, &[0.5, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0]),
];

fn assert_close(ours: &[f64], expected: &[f64]) {
    assert!(ours.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-9 * b), "{ours:?} against {expected:?}");
}

#[test]
fn cost_time_and_misses() {
    // Groups; cost and time as printed; cost, time and the chance of a miss as corrected.
    let cases: [(&[usize], [f64; 5]); 6] = [
        (&[0], [4.388, 4.85, 3.594, 4.385, 0.0]),
        (&[0, 1], [3.828, 6.131, 3.143946666667, 4.915958333333, 0.295]),
        (&[0, 0], [3.805, 4.5205, 3.373, 4.24275, 0.0]),
        (&[0, 1, 2], [4.8208, 6.1514625, 4.10216, 4.7912875, 0.2085]),
        (&[3, 4], [3.3, 6.75, 2.624, 4.1, 0.0]),
        (&[5, 6], [7.613333333333, 6.816666666667, 6.046666666667, 5.908333333333, 0.5]),
    ];
    for (groups, expected) in cases {
        let [printed, corrected] = [true, false].map(|printed| {
            let odds = groups.iter().map(|&group| {
                let (steps, interval, checkpoint, recovery, price, mass) = GROUPS[group];
                let schedule = Schedule { step: 1.0, steps, interval, start_up: 0.0, checkpoint, recovery, price };
                if printed { Odds::as_printed(&schedule, |t| mass[t]) } else { Odds::new(&schedule, |t| mass[t]) }
            });
            let odds: Vec<_> = odds.collect();
            estimate(&odds.iter().collect::<Vec<_>>(), OnDemand { time: 4.0, cost: 8.0 }, 6.0)
        });
        assert_close(&[printed.cost, printed.time, corrected.cost, corrected.time, corrected.miss], &expected);
    }
}

#[test]
fn intervals() {
    // Work, checkpoint, the chances of failing at once and of finishing; the interval as printed and as corrected.
    let cases = [
        (4.0, 0.1, 0.05, 0.6, 0.9176629354822, std::f64::consts::SQRT_2),
        (6.0, 0.25, 0.1, 0.5, 1.825741858351, 2.449489742783),
        (4.0, 0.1, 0.0, 1.0, 0.8944271909999, 4.0),
        (4.0, 0.1, 0.0, 0.99, 0.8944271909999, 4.0),
    ];
    for (work, checkpoint, at_once, finishing, printed, corrected) in cases {
        let ours = [at_once, finishing].map(|other| rules::interval(work, checkpoint, 1.0 - other));
        assert_close(&ours, &[printed, corrected]);
    }
}

#[test]
fn windows() {
    // A job of 40 h on demand and 50 h on the group, with windows of 15 h and a deadline of 60 h.
    let cases = [(0.0, 40.0, [15.0, 18.75, 22.5]), (20.0, 25.0, [15.0, 18.75, 24.0]), (44.0, 10.0, [10.0, 12.5, 16.0])];
    for (elapsed, left, expected) in cases {
        let (work, time) = rules::window(15.0, left, 60.0 - elapsed);
        assert_close(&[work, work * 50.0 / 40.0, time], &expected);
    }
}

#[test]
fn bid_grid() {
    assert_eq!(
        rules::bid_grid(Money::whole(10), 7),
        [0.15625, 0.3125, 0.625, 1.25, 2.5, 5.0, 10.0].map(Money::from_f64)
    );
}
