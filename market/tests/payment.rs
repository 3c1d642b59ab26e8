//! Minimum-payment allocation against worked cases, a numerical search and its bounds.

use gloudsim_market::payment::{AllocationError, Demand, Margin, Node, Remaining, jain_index};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn node(available: &[f64], price: &[f64]) -> Node {
    Node { available: available.to_vec(), price: price.to_vec() }
}

#[track_caller]
fn close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-9 * b.abs()), "{found:?} is not {expected:?}");
}

#[test]
fn worked_allocations() {
    let check = |work: &[f64], price: &[f64], available: &[f64], deadline, theta, rates: &[f64], payment| {
        let found = Demand { work, deadline, theta }.cheapest(&[node(available, price)]).unwrap().allocation;
        close(&found.rates, rates);
        close(&[found.time, found.payment], &[deadline, payment]);
    };
    let (work, price, available) = (&[10., 10., 20.], &[1., 1., 2.], &[5., 10., 2.]);
    check(work, price, available, 30., 1., &[4. / 3.; 3], 53.33333333333);
    check(work, price, &[50.; 3], 15., 1., &[8. / 3.; 3], 53.33333333333);
    check(work, price, available, 15., 1., &[4., 4., 2.], 60.);
    check(&[16., 9., 4.], &[1.; 3], &[2., 3.5, 10.], 12., 1., &[2., 3.5, 2.8], 33.2);
    check(&[100., 40., 10.], &[2., 0.5, 1.], &[6., 20., 4.], 15., 0.7, &[6., 17.68421052632, 4.], 124.2105263158);
    check(work, price, available, 13., 1., available, 82.33333333333);
    check(&[10., 0., 20.], price, &[5., 10., 5.], 10., 1., &[3., 0., 3.], 30.);
    check(work, &[1., 0., 2.], &[5., 10., 5.], 10., 1., &[10. / 3., 10., 10. / 3.], 33.33333333333);
    check(&[12.], &[3.], &[10.], 4., 1., &[3.], 36.);
}

#[test]
fn an_impossible_deadline_names_the_earliest() {
    let solve = |work: &[f64], available: &[f64], deadline| {
        Demand { work, deadline, theta: 1. }.cheapest(&[node(available, &vec![1.; work.len()])]).unwrap_err()
    };
    assert_eq!(
        solve(&[10., 10., 20.], &[5., 10., 2.], 12.),
        AllocationError::TooTight { deadline: 12., earliest: 13. }
    );
    assert_eq!(solve(&[100., 1.], &[5., 100.], 10.), AllocationError::TooTight { deadline: 10., earliest: 20.01 });
    assert_eq!(solve(&[1., 1.], &[5., 0.], 10.), AllocationError::Unavailable);
}

#[test]
fn the_cheapest_feasible_node_is_chosen() {
    let nodes = [node(&[1.; 3], &[0.1; 3]), node(&[5., 10., 2.], &[1., 1., 2.]), node(&[9.; 3], &[1., 1., 2.1])];
    let demand = Demand { work: &[10., 10., 20.], deadline: 15., theta: 1. };
    let choice = demand.cheapest(&nodes).unwrap();
    assert_eq!((choice.node, choice.payments[0]), (2, None));
    close(&[choice.payments[1].unwrap(), choice.allocation.payment], &[60., 54.65853537589]);
    assert_eq!(demand.cheapest(&[nodes[1].clone(), nodes[1].clone()]).unwrap().node, 0);
}

#[test]
fn worked_prediction_errors() {
    let check =
        |work: &[f64], predicted: &[f64], price: &[f64], [alpha, beta, deadline]: [f64; 3], expected: &[f64]| {
            let margin = Margin::of(work, predicted, Some(alpha), Some(beta)).unwrap();
            let nodes = [node(&vec![1e9; work.len()], price)];
            let (choice, e) = Demand { work, deadline, theta: 1. }.mispredicted(predicted, margin, &nodes).unwrap();
            let mut found = choice.allocation.rates;
            found.extend([choice.allocation.time, choice.allocation.payment, e.ideal_payment]);
            found.extend([e.per, e.paper_bound, e.tight_bound].map(Option::unwrap));
            close(&found, expected);
        };
    check(&[4., 4.], &[2., 8.], &[1., 1.], [0.5, 2., 10.], &[1.2, 2.4, 5., 9., 8., 1.125, 2., 1.125]);
    let (work, price, rate, ideal) = (&[10., 10., 20.], &[1., 1., 2.], 4. / 3., 160. / 3.);
    let expected = [rate, rate, rate, 30., ideal, ideal, 1., 1.195228609334, 1.007972158967];
    check(work, &[7., 7., 14.], price, [0.7, 1., 30.], &expected);
    let rates = [1.566588186695, 2.051145413815, 1.872431019783];
    let rest = [21.93992459592, 53.84493105783, ideal, 1.009592457334, 1.309307341416, 1.01826748931];
    check(work, &[7., 12., 20.], price, [0.7, 1.2, 30.], &[&rates[..], &rest].concat());
}

/// The rates of the dynamic algorithm where nothing else runs.
fn dynamic(work: &[f64], predicted: &[f64], alpha: f64, deadline: f64, cap: f64) -> Vec<f64> {
    let (mut remaining, mut elapsed) = (Remaining::new(predicted.to_vec()), 0.);
    let step = |(work, &predicted): (&f64, &f64)| {
        let rate = remaining.share(predicted, alpha * (deadline - elapsed), cap);
        remaining.remove(predicted);
        elapsed += work / rate;
        rate
    };
    work.iter().zip(predicted).map(step).collect()
}

#[test]
fn worked_chains() {
    let check =
        |work: &[f64], predicted: &[f64], [alpha, deadline, cap]: [f64; 3], rates: &[f64], payment: f64, per| {
            let (demand, price) = (Demand { work, deadline, theta: 1. }, vec![1.; work.len()]);
            let found = demand.at(dynamic(work, predicted, alpha, deadline, cap), &price);
            close(&found.rates, rates);
            close(
                &[found.time, found.payment, found.payment / demand.ideal_payment(&price)],
                &[deadline, payment, per],
            );
        };
    check(&[100., 4.], &[70., 2.8], [0.7, 20., 100.], &[6., 1.2], 72., 1.);
    let rates = [2.343409874283, 5.365587282392, 4.92400656855];
    check(&[10., 40., 90.], &[8., 44., 63.], [0.7, 30., 100.], &rates, 126.3300372523, 1.052750310435);
    check(&[4., 100.], &[4., 100.], [1., 12., 9.], &[4.5, 9.], 81., 1.125);
}

#[test]
fn fairness() {
    assert_eq!(jain_index(&[1.5; 4]), Some(1.));
    assert_eq!(jain_index(&[1., 0., 0., 0.]), Some(0.25));
    assert_eq!(jain_index(&[]), None);
}

/// The least payment that a search finds, knowing only the formula: it moves one rate, or two against each other, by
/// ever smaller steps.
fn search(demand: Demand<'_>, node: &Node) -> f64 {
    let mut best = demand.at(node.available.clone(), &node.price);
    let size = demand.work.len();
    for step in (0..120).map(|round| 0.5 * 0.9f64.powi(round)) {
        for (a, b, change) in (0..size * size * 2).map(|i| (i % size, i / size % size, [step, -step][i / size / size]))
        {
            let mut rates = best.rates.clone();
            rates[a] = (rates[a] * (1. + change)).min(node.available[a]);
            let spare = demand.work[b] / rates[b] + (demand.deadline - demand.time(&rates)) / demand.theta;
            if a != b && spare > 0. {
                rates[b] = (demand.work[b] / spare).min(node.available[b]);
            }
            let tried = demand.at(rates, &node.price);
            if tried.time <= demand.deadline * (1. + 1e-12) && tried.payment < best.payment {
                best = tried;
            }
        }
    }
    best.payment
}

/// The work, a node, and the ratio of predicted to true work.
fn problem() -> impl Strategy<Value = (Vec<f64>, Node, Vec<f64>)> {
    (1..6usize).prop_flat_map(|size| {
        let node = (vec(0.5..20., size), vec(0.1..5., size)).prop_map(|(available, price)| Node { available, price });
        (vec(0.1..100., size), node, vec(0.4..2.5, size))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn it_is_feasible_and_no_dearer_than_a_search((work, node, _) in problem(), theta in 0.3..=1., slack in 1.0..4.) {
        let earliest = Demand { work: &work, deadline: 1., theta }.time(&node.available);
        let demand = Demand { work: &work, deadline: earliest * slack, theta };
        let found = demand.cheapest(std::slice::from_ref(&node)).unwrap().allocation;
        prop_assert!(found.time <= demand.deadline * (1. + 1e-9));
        prop_assert!(found.rates.iter().zip(&node.available).all(|(rate, most)| 0. < *rate && rate <= most));
        prop_assert!(found.payment >= demand.ideal_payment(&node.price) * (1. - 1e-9));
        let searched = search(demand, &node);
        prop_assert!(found.payment <= searched * (1. + 1e-9));
        prop_assert!(searched <= found.payment * 1.01, "the search is too weak to show anything");
    }

    #[test]
    fn the_bounds_hold((work, node, errors) in problem(), theta in 0.3..=1., slack in 1.0..12.) {
        let predicted: Vec<f64> = work.iter().zip(errors).map(|(work, error)| work * error).collect();
        let margin = Margin::of(&work, &predicted, None, None).unwrap();
        let earliest = Demand { work: &predicted, deadline: 1., theta }.time(&node.available) / margin.alpha;
        let demand = Demand { work: &work, deadline: earliest * slack, theta };
        let ample = Node { available: vec![1e12; work.len()], ..node.clone() };
        for (node, is_ample) in [(node, false), (ample, true)] {
            let (choice, found) = demand.mispredicted(&predicted, margin, &[node]).unwrap();
            let (per, within) = (found.per.unwrap(), 1. + 1e-9);
            prop_assert!(choice.allocation.time <= demand.deadline * within && per * within >= 1.);
            prop_assert!(!is_ample || (found.tight_bound.is_some() && found.payment_bound.is_some()));
            prop_assert!(found.payment_bound.is_none_or(|bound| choice.allocation.payment <= bound * within));
            if let (Some(tight), Some(paper)) = (found.tight_bound, found.paper_bound) {
                prop_assert!(per <= tight * within && tight <= paper * within);
            }
        }
    }

    #[test]
    fn a_chain_with_ample_capacity_meets_its_deadline((work, _, errors) in problem(), deadline in 1.0..100.) {
        let predicted: Vec<f64> = work.iter().zip(errors).map(|(work, error)| work * error).collect();
        let rates = dynamic(&work, &predicted, 0.4, deadline, 1e12);
        let time = Demand { work: &work, deadline, theta: 1. }.time(&rates);
        prop_assert!(time <= deadline * (1. + 1e-9));
    }

    #[test]
    fn a_chain_that_is_predicted_exactly_follows_the_static_optimum((work, _, _) in problem(), slack in 1.0..3.) {
        let deadline = work.iter().sum::<f64>() / 8. * slack;
        let nodes = [node(&vec![8.; work.len()], &vec![1.; work.len()])];
        let best = Demand { work: &work, deadline, theta: 1. }.cheapest(&nodes).unwrap().allocation;
        close(&dynamic(&work, &work, 1., deadline, 8.), &best.rates);
    }
}
