//! Whole simulations.

use std::fs;

use crate::common::{data, fail, gloudsim, json, number, rows, succeed};
use crate::folder;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

#[test]
fn constant_costs_give_the_times_worked_out_by_hand() {
    let dir = folder(&[(
        "s.toml",
        "checkpoint = { policy = 'fixed', interval_s = 10 }\ncosts = { launch_s = 0.5, checkpoint_s = 1, restore_s = 2 }",
    )]);
    let summary = json(&mut gloudsim(dir.path(), "sim s.toml --workload w.csv --out out"));
    assert_eq!((summary["finished"].as_u64(), summary["cost_profile"].as_str()), (Some(3), Some("constants")));
    let first = &rows(dir.path().join("out/tasks.csv"))[0];
    let columns =
        ["wall_s", "startup_s", "productive_s", "checkpoint_s", "lost_s", "overhead_s", "attempts", "checkpoints"];
    assert_eq!(columns.map(|column| number(first, column)), [45.5, 4.5, 30.0, 2.0, 9.0, 0.0, 3.0, 2.0]);
}

#[test]
fn one_seed_gives_the_same_bytes_and_another_does_not() {
    let scenario = "stores = [{ name = 'a' }, { name = 'b' }]
        workload = { arrivals = 'poisson', arrival_interval_s = 5, max_memory_mib = 200 }
        cluster = { vms = 6, memory_mib = 2000, failures = { vm_mtbf_s = 20000 } }
        scheduler = { queue = 'easy', placement = 'random' }
        checkpoint = { policy = 'adaptive', store_choice = 'random' }
        costs.profile = 'paper-blcr'
        output.events = true";
    let dir = folder(&[("s.toml", scenario)]);
    succeed(&mut gloudsim(dir.path(), "trace synth --tasks 500 --out synth.csv"));
    let tables = |out: &str, seed: u32| {
        succeed(&mut gloudsim(dir.path(), &format!("sim s.toml --workload synth.csv --out {out} --set seed={seed}")));
        ["tasks.csv", "jobs.csv", "events.csv", "timeline.csv", "summary.json"]
            .map(|name| fs::read(dir.path().join(out).join(name)).unwrap())
    };
    let first = tables("a", 1);
    assert!(first == tables("b", 1));
    assert!(first[0] != tables("c", 2)[0]);
}

#[test]
fn a_folder_that_holds_something_is_kept_unless_forced() {
    let dir = folder(&[("out/notes.txt", "mine")]);
    assert!(fail(&mut gloudsim(dir.path(), "sim --workload w.csv --out out"), 2).contains("--force"));
    succeed(&mut gloudsim(dir.path(), "sim --workload w.csv --out out --force"));
    assert_eq!(fs::read_to_string(dir.path().join("out/notes.txt")).unwrap(), "mine");
}

#[test]
fn the_example_scripts_run() {
    let dir = folder(&[]);
    let mut command = gloudsim(
        dir.path(),
        "sim --workload w.csv --out out --set checkpoint.policy=script --set scheduler.queue=script",
    );
    command.args([
        "--set",
        "scheduler.placement=script",
        "--set",
        &format!("scheduler.script={EXAMPLES}/scheduler.rhai"),
    ]);
    let summary = json(command.args(["--set", &format!("checkpoint.script={EXAMPLES}/checkpoint.rhai")]));
    assert!(summary["finished"] == 3 && summary["checkpoints"].as_u64() > Some(3), "{summary}");
}

#[test]
fn the_papers_scenarios_and_the_traces_machines_run_on_the_real_trace() {
    let Some(trace) = data("google-2011") else { return };
    let dir = folder(&[]);
    succeed(
        gloudsim(dir.path(), "trace import --out part.csv").arg(trace.join("task_events/part-00001-of-00500.csv.gz")),
    );
    for (name, tasks) in [("figure-8-1000", Some(1000)), ("figure-8-2000", Some(2000)), ("figure-9", None)] {
        let mut command = gloudsim(dir.path(), &format!("sim --workload part.csv --out {name}"));
        let summary = json(command.arg(format!("{EXAMPLES}/paper/{name}.toml")));
        assert!(summary["vms"] == 112 && summary["finished"] == summary["tasks"], "{summary}");
        assert!(tasks.is_none_or(|tasks| summary["tasks"] == tasks), "{summary}");
    }
    let mut command = gloudsim(dir.path(), "sim --workload part.csv --out machines --set workload.tasks=500 --set");
    let summary = json(command.arg(format!("cluster.machine_events={}", trace.join("machine_events").display())));
    assert_eq!((summary["vms"].as_u64(), summary["finished"].as_u64()), (Some(12_583), Some(500)));
}

#[test]
fn backfilling_reserves_the_vm_that_is_free_first_at_its_own_speed() {
    let scenario = "scheduler = { queue = 'easy', placement = 'first-fit' }\ncheckpoint.policy = 'none'
        costs = { launch_s = 0, checkpoint_s = 1, restore_s = 2 }
        cluster.groups = [{ name = 'a', vms = 1, memory_mib = 100, price_usd = 1 },
            { name = 'b', vms = 1, memory_mib = 100, price_usd = 1, speed = 3 }]";
    let tasks = "job,submit_s,length_s,memory_mib\n1,0,50,60\n2,0,90,60\n3,1,10,100\n4,2,200,30";
    let dir = folder(&[("s.toml", scenario), ("four.csv", tasks)]);
    let summary = json(&mut gloudsim(dir.path(), "sim s.toml --workload four.csv --out out"));
    assert_eq!(summary["time_split"]["queue_s"], 29.0);
}
