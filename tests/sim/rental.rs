//! Workloads on spot and on-demand groups.

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{data, fail, gloudsim, json, number, rows, succeed};
use crate::folder;

/// Below a bid of 0.2 but from 02:30 to 04:00.
const EAST: &str =
    "time,price\n2010-01-01 00:00:00,0.1\n2010-01-01 02:30:00,0.5\n2010-01-01 04:00:00,0.1\n2010-01-09 00:00:00,0.1\n";
/// Below it but from 03:10 to 20:00.
const WEST: &str =
    "time,price\n2010-01-01 00:00:00,0.1\n2010-01-01 03:10:00,0.5\n2010-01-01 20:00:00,0.1\n2010-01-09 00:00:00,0.1\n";

const SPOT: &str = "{ name = 'east', vms = 1, prices = 'east.csv', bid_usd = 0.2 }";
const ALL: &str =
    "{ name = 'east', vms = 1, prices = 'east.csv', bid_usd = 0.2 }, { name = 'sure', vms = 1, price_usd = 1 },
    { name = 'west', vms = 1, prices = 'west.csv', bid_usd = 0.2 }";

/// A task of five hours.
fn setting(groups: &str, spot: &str) -> TempDir {
    let scenario = format!(
        "workload.path = 'job.csv'\ncluster.groups = [{groups}]\ncheckpoint.backend = 'native'
         costs = {{ launch_s = 0, checkpoint_s = 120, restore_s = 600 }}\n[spot]\nstart = 2010-01-01\n{}",
        spot.replace(';', "\n")
    );
    folder(&[
        ("s.toml", &scenario),
        ("east.csv", EAST),
        ("west.csv", WEST),
        ("job.csv", "job,length_s,memory_mib\n1,18000,1"),
    ])
}

fn minutes_and_dollars(summary: &Value) -> (f64, f64) {
    (summary["makespan_s"].as_f64().unwrap() / 60.0, summary["bill_usd"].as_f64().unwrap())
}

fn simulate(groups: &str, spot: &str) -> (f64, f64) {
    minutes_and_dollars(&json(&mut gloudsim(setting(groups, spot).path(), "sim s.toml --out out")))
}

#[test]
fn an_eviction_loses_unsaved_work_and_its_partial_hour_is_free() {
    assert_eq!(simulate(SPOT, ""), (540.0, 0.7));
    // OPT saves 148 minutes. The other 152 follow a restore of 10 at 04:00.
    assert_eq!(simulate(SPOT, "policy = 'opt'"), (402.0, 0.5));
    // HOUR saves 116, and checkpoints three times more.
    assert_eq!(simulate(SPOT, "policy = 'hour'"), (440.0, 0.6));
}

#[test]
fn a_task_turns_to_the_fallback_when_its_last_replica_is_revoked() {
    // West saves 174 minutes by 03:00. From 03:10, a restore and the other 126 take three hours on demand.
    assert_eq!(
        simulate(ALL, "policy = 'hour'; replicas = 2; fallback = 'sure'; wait = false"),
        (326.0, 0.2 + 0.3 + 3.0)
    );
}

#[test]
fn a_task_leaves_spot_in_time_for_its_deadline() {
    let groups = format!("{SPOT}, {{ name = 'sure', vms = 1, price_usd = 1 }}");
    let (tight, dear) = simulate(&groups, "policy = 'hour'; fallback = 'sure'; finish_within_s = 24000");
    assert!((399.0..=400.0).contains(&tight) && dear > 4.0, "{tight} {dear}");
    assert_eq!(simulate(&groups, "policy = 'hour'; fallback = 'sure'; finish_within_s = 90000"), (440.0, 0.6));
}

#[test]
fn the_testbed_agrees_with_the_spot_command_on_real_prices() {
    let Some(prices) = data("spot-2010/us-west-1.linux.c1.medium.csv") else { return };
    let dir = setting(&format!("{{ name = 'a', vms = 1, prices = '{}', bid_usd = 0.081 }}", prices.display()), "");
    std::fs::write(dir.path().join("job.csv"), "job,length_s\n1,60000").unwrap();
    for policy in ["opt", "hour", "edge", "young", "a", "planned"] {
        let replay = format!(
            "spot simulate --bid 0.081 --policy {policy} --work-min 1000 --from 2010-08-01 --to 2010-08-02 --starts 1"
        );
        let replayed = &json(gloudsim(dir.path(), &replay).arg("--prices").arg(&prices))[0];
        let sim = format!("sim s.toml --out {policy} --set spot.start=2010-08-01 --set spot.policy={policy}");
        let (minutes, dollars) = minutes_and_dollars(&json(&mut gloudsim(dir.path(), &sim)));
        // The replay charges a restart even where nothing was saved, and a launch here is free.
        assert!(
            (minutes - replayed["mean_time_min"].as_f64().unwrap()).abs() < 0.01,
            "{policy}: {minutes} against {replayed}"
        );
        assert_eq!(replayed["mean_cost_usd"], dollars, "{policy}");
    }
}

#[test]
fn a_live_run_is_revoked_restored_and_billed() {
    let dir = setting(SPOT, "policy = 'hour'");
    let summary = json(&mut gloudsim(dir.path(), "run s.toml --out out --set workload.time_scale=0.0005"));
    assert!(summary["finished"] == 1 && summary["preemptions"] == 1 && summary["disturbed"] == false, "{summary}");
    let bill = rows(dir.path().join("out/bill.csv"));
    assert_eq!(bill.iter().map(|row| number(row, "revoked")).collect::<Vec<_>>(), [1.0, 0.0]);
    assert_eq!(number(&bill[0], "to_s"), 4.5);
}

#[test]
fn a_plan_is_carried_out_within_its_deadline() {
    let machine = |name: &str, run_s: u32| {
        format!(
            r#""type": "{name}", "instances": 2, "on_demand_usd": 1, "run_s": {run_s}, "checkpoint_s": 120, "recovery_s": 600"#
        )
    };
    let plan = format!(
        r#"{{ "plan": {{ "format": 1, "from": 0, "to": 1, "wait_until_unix_s": null, "fallback": {{ {} }},
        "replicas": [{{ "group": 0, "market": "west", {}, "bid_usd": 0.1, "interval_s": 3600 }}],
        "deadline_unix_s": 1262340000, "leave_in_time": true, "notice_s": 0,
        "expected_cost_usd": 0, "expected_time_s": 0, "overrun_chance": 0 }} }}"#,
        machine("big", 18_000),
        machine("small", 36_000),
    );
    let dir = setting(ALL, "plan = 'plan.json'; fallback = 'sure'");
    std::fs::write(dir.path().join("plan.json"), plan).unwrap();
    // At half speed, three hours on west save 90 minutes. From 03:10, a restore and the other 210 take four on demand.
    assert_eq!(minutes_and_dollars(&json(&mut gloudsim(dir.path(), "sim s.toml --out out"))), (410.0, 0.6 + 8.0));
}

#[test]
fn a_run_must_lie_within_its_price_history() {
    let dir = setting(SPOT, "");
    assert!(
        fail(&mut gloudsim(dir.path(), "sim s.toml --out a --set spot.start=2011-01-01"), 2).contains("east runs from")
    );
    let late = "sim s.toml --out b --force --set spot.start=2010-01-08T23:00:00";
    assert!(fail(&mut gloudsim(dir.path(), late), 2).contains("the price history east ends"));
    succeed(&mut gloudsim(dir.path(), &format!("{late} --set deadline_s=3000")));
}
