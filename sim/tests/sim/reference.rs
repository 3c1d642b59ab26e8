//! The engine against a plain loop over the model's rules.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::harness::{free, run};

#[derive(Clone, Copy, Debug)]
struct Costs {
    launch: u64,
    checkpoint: u64,
    restore: u64,
}

/// One task, second by second. Returns its wall time, checkpoints, standstill and lost work.
fn plain_loop(length: u64, failures: &[u64], interval: u64, costs: Costs) -> [u64; 4] {
    let (mut wall, mut uptime, mut saved, mut checkpoints, mut standstill, mut lost) = (0, 0, 0, 0, 0, 0);
    let mut failures = failures.iter().peekable();
    loop {
        wall += if saved > 0 { costs.restore } else { costs.launch };
        let (mut work, mut standing) = (saved, None);
        loop {
            if standing.is_none() && work == saved + interval && work < length {
                standing = Some(costs.checkpoint);
            }
            if standing == Some(0) {
                (standing, saved, checkpoints) = (None, work, checkpoints + 1);
            }
            if failures.next_if(|&&offset| offset == uptime).is_some() {
                lost += work - saved;
                break;
            }
            if work == length {
                return [wall, checkpoints, standstill, lost];
            }
            match &mut standing {
                Some(left) => (*left, standstill) = (*left - 1, standstill + 1),
                None => work += 1,
            }
            (wall, uptime) = (wall + 1, uptime + 1);
        }
    }
}

/// Small whole numbers, so that things often fall on one instant.
fn tasks() -> impl Strategy<Value = Vec<(u64, Vec<u64>)>> {
    let task = (0..40u64).prop_flat_map(|length| (Just(length), prop::collection::vec(0..=length, 0..5)));
    prop::collection::vec(
        task.prop_map(|(length, mut failures)| {
            (length, {
                failures.sort_unstable();
                failures
            })
        }),
        1..6,
    )
}

fn costs() -> impl Strategy<Value = Costs> {
    (0..3u64, 0..4u64, 0..6u64).prop_map(|(launch, checkpoint, restore)| Costs { launch, checkpoint, restore })
}

fn simulate(tasks: &[(u64, Vec<u64>)], costs: Costs, policy: &str) -> crate::harness::Run {
    let line = |(at, (length, failures)): (usize, &(u64, Vec<u64>))| {
        let offsets: Vec<_> = failures.iter().map(u64::to_string).collect();
        format!("{length} at={at} {}{};", if offsets.is_empty() { "" } else { "fail=" }, offsets.join(","))
    };
    let Costs { launch, checkpoint, restore } = costs;
    let settings =
        format!("costs = {{ launch_s = {launch}, checkpoint_s = {checkpoint}, restore_s = {restore} }}; {policy}");
    run(free(&settings), &tasks.iter().enumerate().map(line).collect::<String>())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_task_takes_what_a_plain_loop_says(tasks in tasks(), costs in costs(), interval in 1..15u64) {
        let run = simulate(&tasks, costs, &format!("checkpoint.policy = 'fixed'; checkpoint.interval_s = {interval}"));
        for (record, (length, failures)) in run.tasks().iter().zip(&tasks) {
            let times = record.times;
            let got = [times.wall().as_f64(), record.tally.checkpoints.into(), times.checkpoint.as_f64(), times.lost.as_f64()];
            prop_assert_eq!(got, plain_loop(*length, failures, interval, costs).map(|number| number as f64));
            prop_assert_eq!((times.productive.as_f64(), record.tally.failures as usize), (*length as f64, failures.len()));
        }
    }

    #[test]
    fn no_interval_beats_the_oracle(tasks in tasks(), costs in costs()) {
        let run = simulate(&tasks, costs, "checkpoint.policy = 'oracle'");
        for (record, (length, failures)) in run.tasks().iter().zip(&tasks) {
            let best = (1..=40).map(|interval| plain_loop(*length, failures, interval, costs)[0]).min().unwrap();
            prop_assert!(record.times.wall().as_f64() <= best as f64 + 1e-5, "{record:?} against {best}");
        }
    }
}
