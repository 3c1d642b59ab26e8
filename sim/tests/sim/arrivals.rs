//! Selection, arrivals and the deadline.

use gloudsim_engine::record::Ending;
use gloudsim_engine::workload::{Prepared, prepare};

use crate::harness::{free, run, workload};

const JOBS: &str = "4 job=1 at=50; 2 job=1 at=60; 3 job=2 at=20; 1 job=3 at=90";

fn submits(settings: &str) -> Vec<f64> {
    run(free(settings), JOBS).tasks().iter().map(|task| task.submit.unwrap().as_f64()).collect()
}

fn prepared(settings: &str, tasks: &str) -> Prepared {
    let scenario = free(settings);
    prepare(workload(tasks), &scenario.workload, scenario.seed).unwrap()
}

#[test]
fn each_kind_of_arrival_keeps_the_order_of_the_trace() {
    assert_eq!(submits(""), [30.0, 40.0, 0.0, 70.0]);
    assert_eq!(submits("workload.time_scale = 0.1"), [3.0, 4.0, 0.0, 7.0]);
    assert_eq!(submits("workload = { arrivals = 'fixed', arrival_interval_s = 2 }"), [2.0, 2.0, 0.0, 4.0]);
    assert_eq!(
        submits("workload = { arrivals = 'fixed', arrival_interval_s = 2, arrival_unit = 'task' }"),
        [2.0, 4.0, 0.0, 6.0]
    );
    assert_eq!(submits("workload = { arrivals = 'closed', parallelism = 1 }"), [3.0, 3.0, 0.0, 7.0]);
    assert_eq!(
        submits("workload = { arrivals = 'closed', parallelism = 2, arrival_unit = 'task' }"),
        [0.0, 3.0, 0.0, 4.0]
    );
}

#[test]
fn poisson_gaps_have_the_mean_and_spread_of_an_exponential_law() {
    let settings = "workload = { arrivals = 'poisson', arrival_interval_s = 2, arrival_unit = 'task' }";
    let prepared = prepared(settings, &"1;".repeat(5_001));
    let gaps: Vec<f64> =
        prepared.workload.tasks().windows(2).map(|two| two[1].submit.since(two[0].submit).as_f64()).collect();
    assert!((gaps.iter().sum::<f64>() / 5_000.0 - 2.0).abs() < 0.1);
    assert!((gaps.iter().filter(|&&gap| gap > 2.0).count() as f64 / 5_000.0 - 0.368).abs() < 0.02);
}

#[test]
fn a_predecessor_that_is_filtered_out_is_replaced_by_its_own() {
    assert_eq!(run(free("workload.max_length_s = 10"), "3; 99 after=0; 99 after=1; 4 after=2").ends(), [3.0, 7.0]);
}

#[test]
fn a_chain_runs_a_job_in_series() {
    assert_eq!(run(free("workload.job_shape = 'chain'"), "3; 4; 5 job=9").ends(), [3.0, 7.0, 5.0]);
}

#[test]
fn filters_by_job_keep_or_drop_it_whole() {
    let tasks = "1 job=1 fail=1; 2 job=1; 3 job=2; 4 job=3 fail=1; 99 job=3";
    assert_eq!(run(free("workload = { min_failures = 1, max_length_s = 10 }"), tasks).ends(), [2.0, 5.0]);
    assert_eq!(
        run(free("workload = { min_failures = 1, max_length_s = 10, filter_unit = 'job' }"), tasks).ends(),
        [2.0, 2.0]
    );
}

#[test]
fn sampling_draws_whole_jobs_from_the_seed() {
    let tasks: String = (0..90).map(|task| format!("1 job={};", task / 3)).collect();
    let names = |settings: &str| {
        let workload = prepared(settings, &tasks).workload;
        assert!(workload.job_ids().all(|job| workload.job_tasks(job).len() == 3));
        workload.job_ids().map(|job| workload.job_name(job).to_string()).collect::<Vec<_>>()
    };
    assert_eq!(names("workload.tasks = 20").len(), 6);
    assert_eq!(names("workload.jobs = 7"), names("workload.jobs = 7"));
    assert_ne!(names("workload.jobs = 7"), names("workload.jobs = 7; seed = 1"));
    let copies = names("workload = { jobs = 100, with_replacement = true }");
    assert!(copies.len() == 100 && copies.iter().any(|name| name.ends_with("#2")));
    let too_many = prepare(workload(&tasks), &free("workload.jobs = 31").workload, 0).unwrap_err();
    assert!(too_many.to_string().starts_with("workload.jobs: 31 are wanted but 30 pass"));
}

#[test]
fn the_deadline_credits_a_task_with_its_last_checkpoint() {
    let settings = "deadline_s = 26; checkpoint.policy = 'fixed'; checkpoint.interval_s = 10; costs.checkpoint_s = 1";
    let run = run(free(settings), "100; 5 after=0; 5 at=30; 6 at=20");
    assert_eq!(run.states(), ["unfinished", "unfinished", "unfinished", "finished"]);
    assert_eq!(run.split(0), [0.0, 0.0, 20.0, 2.0, 4.0, 0.0]);
    assert_eq!(
        run.tasks().iter().map(|task| task.wpr()).collect::<Vec<_>>(),
        [Some(20.0 / 26.0), None, None, Some(1.0)]
    );
    assert_eq!(run.ending(), Ending::Deadline);
}

#[test]
fn a_run_with_no_task_ends() {
    assert_eq!(run(free("workload.min_failures = 1"), "5").ending(), Ending::Complete);
}
