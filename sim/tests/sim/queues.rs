//! Queues and placements.

use crate::harness::{free, run};

const ONE_VM: &str = "cluster.vms = 1; cluster.memory_mib = 10";

#[test]
fn a_head_that_does_not_fit_blocks_the_rest() {
    assert_eq!(run(free(ONE_VM), "10 mem=6; 10 mem=6; 1 mem=1 at=1").ends(), [10.0, 20.0, 11.0]);
}

#[test]
fn a_task_keeps_its_place_after_a_failure() {
    let run = run(free(ONE_VM), "10 mem=10 fail=4; 1 mem=10 at=1");
    assert_eq!(run.ends(), [14.0, 15.0]);
    assert_eq!(run.split(1), [13.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_task_that_is_not_released_blocks_nobody() {
    let run = run(free(ONE_VM), "10 mem=1; 5 mem=9 after=0; 1 mem=9 at=1");
    assert_eq!(run.ends(), [10.0, 15.0, 2.0]);
    assert_eq!(run.tasks()[1].wpr(), Some(1.0));
}

#[test]
fn a_task_too_large_is_rejected_with_all_that_wait_for_it() {
    let run = run(free(ONE_VM), "1 mem=11; 1 after=0 at=5; 1 after=1; 1 mem=10");
    assert_eq!(run.states(), ["rejected", "rejected", "rejected", "finished"]);
    assert_eq!(run.tasks().iter().map(|task| task.wpr()).collect::<Vec<_>>(), [None, None, None, Some(1.0)]);
}

#[test]
fn cpu_limits_placement_only_where_cores_are_set() {
    assert_eq!(run(free(ONE_VM), "5 cpu=1; 5 cpu=1").ends(), [5.0, 5.0]);
    assert_eq!(run(free(&format!("{ONE_VM}; cluster.cores = 1.5")), "5 cpu=1; 5 cpu=1").ends(), [5.0, 10.0]);
}

#[test]
fn shortest_first_goes_by_the_work_left() {
    let scenario = free(&format!("{ONE_VM}; scheduler.queue = 'shortest-first'"));
    assert_eq!(run(scenario, "5 mem=10; 9 mem=10 at=1; 2 mem=10 at=2").ends(), [5.0, 16.0, 7.0]);
}

#[test]
fn priority_stops_only_the_lower_tasks_that_it_must() {
    let scenario = free(&format!("{ONE_VM}; scheduler.queue = 'priority'"));
    let run = run(scenario, "10 mem=1 pri=0; 10 mem=5 pri=1; 10 mem=4 pri=5; 2 mem=5 pri=5 at=3; 1 mem=7 pri=5 at=4");
    assert_eq!(run.tasks().iter().map(|task| task.tally.preemptions).collect::<Vec<_>>(), [0, 1, 0, 0, 0]);
    assert_eq!(run.ends(), [10.0, 21.0, 10.0, 5.0, 11.0]);
    assert_eq!(run.split(1), [8.0, 0.0, 10.0, 0.0, 3.0, 0.0]);
}

#[test]
fn easy_backfills_only_what_does_not_delay_the_head() {
    let scenario = free(&format!("{ONE_VM}; scheduler.queue = 'easy'"));
    // The head needs 8 MiB at 10 s. Behind it: too long and too large; short enough; small enough.
    let run = run(scenario, "10 mem=5; 10 mem=8; 20 mem=3; 9 mem=3; 50 mem=2");
    assert_eq!(run.ends(), [10.0, 20.0, 40.0, 9.0, 50.0]);
}

#[test]
fn each_placement_picks_its_vm() {
    let groups = "cluster.groups = [{name='a', vms=1, memory_mib=6}, {name='b', vms=1, memory_mib=9}, {name='c', vms=1, memory_mib=4}]";
    let vms = |placement: &str, tasks: &str| {
        run(free(&format!("{groups}; scheduler.placement = '{placement}'")), tasks).vms()
    };
    let tasks = "1 mem=4; 1 mem=2; 1 mem=3";
    assert_eq!(vms("most-free", tasks), [1, 0, 1]);
    assert_eq!(vms("first-fit", tasks), [0, 0, 1]);
    assert_eq!(vms("best-fit", tasks), [2, 0, 0]);
    let spread = vms("random", &(0..300).map(|at| format!("1 mem=5 at={at};")).collect::<String>());
    let on = |vm| spread.iter().filter(|&&other| other == vm).count();
    assert!((120..180).contains(&on(0)) && on(2) == 0);
}

#[test]
fn priority_counts_what_a_victim_holds_on_the_ramdisk() {
    let checkpoints = "checkpoint.policy = 'fixed'; checkpoint.interval_s = 50; checkpoint.storage = 'ramdisk'";
    let run = run(
        free(&format!("{ONE_VM}; scheduler.queue = 'priority'; {checkpoints}")),
        "1000 mem=3; 10 mem=9 pri=9 at=520",
    );
    assert_eq!(run.ends(), [1030.0, 530.0]);
}
