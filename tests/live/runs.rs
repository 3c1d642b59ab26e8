//! Local runs in which nothing goes wrong but the workload's own failures.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::common::{self, fail, number, succeed};
use crate::processes::{children, until, until_gone};
use crate::testbed::{ENDLESS, Testbed, files};

#[test]
fn the_demo_kills_and_restores_real_tasks() {
    let bed = Testbed::new("");
    let printed = common::json(&mut bed.command("demo --out OUT"));
    let results = bed.results();
    assert_eq!(printed, results.summary);
    let stored = fs::read_to_string(bed.out.join("scenario.toml")).unwrap();
    assert!(stored.contains(&format!("backend = {}", printed["backend"])), "{stored}");
    assert_eq!((&printed["finished"], &printed["failures"]), (&16.into(), &10.into()));
    // How many tasks have a checkpoint when they are killed depends on the machine's speed.
    let (mut saved, mut restores) = (BTreeSet::new(), 0);
    for event in &results.events {
        let task = (&event["job"], &event["task"]);
        match event["event"].as_str() {
            "checkpoint" => drop(saved.insert(task)),
            "failure" | "extra-failure" if saved.contains(&task) => restores += 1,
            _ => {}
        }
    }
    assert_eq!(results.events("restored").len(), restores);
}

#[test]
fn a_cost_file_gives_a_live_run_the_intervals_of_its_twin() {
    let bed = Testbed::new("1,1.5,1,");
    let costs = "format = 1\ndescription = ''\nbackend = 'native'\nlaunch = [[0, 0]]\noverhead = []
        shared = { checkpoint = [[0, 0.5]], operation = [[0, 0.5]], restore = [[0, 1]] }";
    fs::write(bed.path("c.toml"), costs).unwrap();
    let keys = "--set costs.file=c.toml --set checkpoint.policy=young --set checkpoint.mtbf_s=1";
    let twin = common::json(&mut bed.command(&format!("sim scenario.toml --out twin {keys}")));
    assert!(bed.run(&format!("{keys} --set checkpoint.backend=criu")).ends(2).contains("checkpoint.backend"));
    assert!(!bed.run(keys).ends(0).contains("measuring"));
    assert_eq!((&bed.results().summary["checkpoints"], &twin["checkpoints"]), (&1.into(), &1.into()));
    assert!(bed.results().summary["cost_profile"].as_str().unwrap().ends_with("c.toml"));
    let sweep = format!("sweep scenario.toml --live --seeds 1 --vary task.tick_ms=20,50 --out sweep {keys}");
    assert!(bed.start(&sweep).ends(0).contains("Run 2 of 2"));
}

#[test]
fn a_slice_of_the_real_trace_finishes_and_every_failure_strikes() {
    let Some(part) = common::data("google-2011/task_events/part-00001-of-00500.csv.gz") else { return };
    let bed = Testbed::new("");
    let settings = "min_failures=1 max_length_s=1000 time_scale=0.005 max_memory_mib=2 arrivals=fixed \
                    arrival_interval_s=0.05 tasks=20";
    let settings: String = settings.split_whitespace().map(|it| format!(" --set workload.{it}")).collect();
    bed.spawn(bed.command(&format!("run --out OUT --set cluster.timeout_s=60 {settings} --workload")).arg(part))
        .ends(0);
    let results = bed.results();
    assert!(!results.tasks.is_empty());
    assert!(results.tasks.iter().all(|row| row["state"] == "finished" && number(row, "failures") >= 1.0));
    assert!(results.tasks.iter().all(|row| number(row, "attempts") == number(row, "failures") + 1.0));
}

#[test]
fn youngs_interval_uses_a_cost_that_was_measured() {
    let bed = Testbed::new("small,2,1,1.5:kill\nlarge,2,20,\n");
    assert!(bed.run("--set checkpoint.policy=young").ends(0).contains("measuring"));
    let results = bed.results();
    assert_eq!((results.column("state"), results.faults()), (vec!["finished"; 2], vec![]));
    let manifest: serde_json::Value =
        serde_json::from_slice(&fs::read(bed.out.join("manifest.json")).unwrap()).unwrap();
    let points = manifest["costs"]["stores"][0]["checkpoint"].as_array().unwrap();
    assert_eq!((&points[0][0], &points.last().unwrap()[0]), (&1.0.into(), &20.0.into()));
    assert!(points.iter().all(|point| point[1].as_f64() > Some(0.0)));
    assert_eq!(manifest["machines"][1]["name"], "vm-2");
}

#[test]
fn ctrl_c_gives_results_and_leaves_nothing_behind() {
    let bed = Testbed::new(&format!("{ENDLESS}e,1,64,\n"));
    fs::create_dir(bed.path("store")).unwrap();
    let run = bed.run("--set stores=[{name='own',path='store'}]");
    bed.vms_are(&[("up", 2), ("up", 2)]);
    let status = succeed(&mut bed.command("status OUT"));
    assert!(status.contains("job e: it needs 64.0 MiB") && status.contains("2 VMs are short of memory"), "{status}");
    until("checkpoints", || (files(&bed.path("store")).len() >= 4).then_some(()));
    let agents = run.has_children(2);
    let tasks: Vec<_> = agents.iter().flat_map(|&agent| children(agent)).collect();
    run.interrupt();
    until_gone(&[agents, tasks].concat());
    let results = bed.results();
    assert_eq!((&results.summary["ending"], results.faults()), (&"interrupted".into(), vec![]));
    assert_eq!(results.column("state"), ["unfinished"; 5]);
    assert_eq!(fs::read_dir(bed.path("store")).unwrap().count(), 0);
    assert!(fail(&mut bed.command("resume OUT"), 2).contains("its run is over"));
}

#[test]
fn the_deadline_credits_a_task_with_its_last_checkpoint() {
    let bed = Testbed::new("long,600,1,\n");
    bed.run("--set deadline_s=2.5").ends(0);
    let results = bed.results();
    assert_eq!((&results.summary["ending"], number(&results.tasks[0], "wall_s")), (&"deadline".into(), 2.5));
    let saved = results.events("checkpoint").last().map_or(0.0, |event| number(event, "work_s"));
    assert_eq!(number(&results.tasks[0], "productive_s"), saved);
}

#[test]
fn a_run_with_nothing_that_can_run_ends() {
    for (tasks, states) in [("", vec![]), ("huge,1,65,\n", vec!["rejected"])] {
        let bed = Testbed::new(tasks);
        bed.run("").ends(0);
        assert_eq!(bed.results().column("state"), states);
    }
}

#[test]
fn a_back_end_or_store_that_does_not_work_is_an_error_that_leaves_nothing() {
    let bed = Testbed::new(ENDLESS);
    let said = bed.run("--set checkpoint.backend=criu --set checkpoint.criu=./absent").ends(1);
    assert!(said.contains("the criu back end does not work on vm-1") && said.contains("absent"), "{said}");
    let said = bed.run("--set stores=[{name='far',path='unmounted'}] --set checkpoint.policy=di").ends(1);
    assert!(said.contains("vm-1 cannot use the store far") && !said.contains("measuring"), "{said}");
    assert!(!bed.out.exists());
}

#[test]
fn a_run_folder_from_which_no_program_may_run_is_named_as_the_cause() {
    let mut bed = Testbed::new(ENDLESS);
    let script = "mkdir disk; mount -t tmpfs -o noexec none disk";
    let Some(mounts) = bed.namespace(Command::new("unshare").args(["--map-root-user", "--mount"]), script) else {
        return;
    };
    bed.out = format!("/proc/{}/cwd/disk/out", mounts.pid()).into();
    assert!(bed.run("").ends(1).contains("is mounted noexec"));
}

#[test]
fn an_idle_run_says_what_it_waits_for() {
    let bed = Testbed::new("a,0,1,\nb,0,1,\n");
    let run = bed.run("--set workload.arrivals=fixed --set workload.arrival_interval_s=3600");
    bed.status("the wait", |status| status["waiting_for"] == "a task to arrive: none is due before 3600.0 s");
    run.interrupt();
}

#[test]
fn force_spares_what_is_not_a_result() {
    let bed = Testbed::new("a,0,1,\n");
    fs::create_dir_all(bed.out.join("state")).unwrap();
    fs::write(bed.out.join("state/thesis.tex"), "").unwrap();
    assert!(bed.run("").ends(2).contains("--force"));
    assert!(bed.run("--force").ends(2).contains("files that no master made"));
    fs::rename(bed.out.join("state"), bed.out.join("mine")).unwrap();
    bed.run("--force").ends(0);
    assert_eq!(bed.results().column("state"), ["finished"]);
    assert!(bed.out.join("mine/thesis.tex").exists());
}
