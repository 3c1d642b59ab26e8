//! Policies in Rhai.

use crate::harness::{Run, free, try_run, workload};

fn scripted(settings: &str, script: &str, tasks: &str) -> Result<Run, String> {
    let scenario = free(&format!("checkpoint.script = 'x'; scheduler.script = 'x'; {settings}"));
    try_run(scenario, workload(tasks), script, None).map_err(|error| error.to_string())
}

#[test]
fn a_script_sets_intervals_and_can_remember() {
    let script =
        "fn interval(task, costs) { this.calls = (this.calls ?? 0) + 1; if this.calls <= 3 { this.calls * 2 } }";
    let run = scripted("checkpoint.policy = 'script'", script, "100 fail=50").unwrap();
    assert_eq!((run.tasks()[0].tally.checkpoints, run.split(0)[4]), (3, 38.0));
}

#[test]
fn a_script_orders_the_queue_and_scores_vms() {
    let script = "fn rank(task) { -task.length_s / 1e9 } fn score(task, vm) { if vm.index != 3 { vm.index } }";
    let settings = "scheduler.queue = 'script'; scheduler.placement = 'script'; cluster.memory_mib = 1";
    let run = scripted(settings, script, "1 mem=1; 2 mem=1; 4 mem=1; 3 mem=1").unwrap();
    assert_eq!((run.ends(), run.vms()), (vec![3.0, 2.0, 4.0, 3.0], vec![2, 1, 0, 0]));
}

#[test]
fn a_faulty_script_is_an_error_that_names_it() {
    for (script, message) in [
        ("fn interval(task, costs) { loop {} }", "policy.rhai: in `interval`: Too many operations"),
        ("fn interval(task, costs) { \"5\" }", "returned a string"),
        ("fn interval(task, costs) { 0 }", "expected seconds above 0"),
        ("fn interval(task, costs) { task.next_failure_s }", "next_failure_s"),
        ("fn interval(task) { 1 }", "expected a function `fn interval(task, costs)`"),
        ("\nfn interval(task, costs) {", "line 2"),
    ] {
        let error = scripted("checkpoint.policy = 'script'", script, "5").unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_task_that_every_vm_refuses_stalls_the_run_though_machines_go_on_failing() {
    let settings = "scheduler.placement = 'script'; cluster = { vms = 100, failures.vm_mtbf_s = 100 }";
    let run = scripted(settings, "fn score(task, vm) { () }", "5").unwrap();
    assert_eq!(run.ending(), gloudsim_engine::record::Ending::Stalled);
}
