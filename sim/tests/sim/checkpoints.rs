//! Checkpoint policies, stores and the ramdisk.

use gloudsim_engine::message::Place;
use gloudsim_engine::record::EventKind;
use gloudsim_engine::{StoreId, Time};

use crate::harness::{Run, free, run, scenario};

const PAPER: &str = "costs.profile = 'paper-blcr'; checkpoint.policy = 'fixed'; checkpoint.interval_s = 10";

fn saves(run: &Run, task: u32) -> Vec<f64> {
    let checkpoints = run.events(EventKind::Checkpoint);
    checkpoints.iter().filter(|event| event.task.unwrap().0 == task).map(|event| event.work.unwrap().as_f64()).collect()
}

#[test]
fn young_takes_m_from_the_priority_before_selection_and_scales_it() {
    // Priority 0 runs for 4,000 s and fails twice, so at a tenth of the time M is 200 s. Priority 1 never fails.
    let tasks = "500; 3500 fail=10,20; 500 pri=1";
    let settings =
        "checkpoint.policy = 'young'; costs.checkpoint_s = 1; workload = { max_length_s = 500, time_scale = 0.1 }";
    let young = run(free(settings), tasks);
    assert_eq!((saves(&young, 0), saves(&young, 1)), (vec![20.0, 40.0], vec![]));
    // The failed attempts last 10 s each.
    let paper = run(free(&format!("{settings}; checkpoint.mtbf_estimator = 'paper'")), tasks);
    assert!((saves(&paper, 0)[0] - 2f64.sqrt()).abs() < 1e-6);
    assert_eq!(saves(&run(free(&format!("{settings}; checkpoint.mtbf_s = 450")), tasks), 1), [30.0]);
}

#[test]
fn di_cuts_a_task_into_equal_pieces() {
    let run = run(free("checkpoint.policy = 'di'; costs.checkpoint_s = 2"), "18; 18 fail=1,2,3,4");
    assert_eq!(saves(&run, 0), [6.0, 12.0]);
}

#[test]
fn di_prefers_the_ramdisk_until_restores_outweigh_it() {
    let place = |tasks| {
        run(scenario("costs.profile = 'paper-blcr'; checkpoint.policy = 'di'"), tasks).events(EventKind::Checkpoint)[0]
            .place
    };
    assert_eq!(place("200 fail=199,200"), Some(Place::Ramdisk));
    assert_eq!(place(&format!("10 fail={}10", "10,".repeat(29))), Some(Place::Store(StoreId(0))));
}

#[test]
fn adaptive_sees_nothing_of_the_future() {
    let tasks = |late: &str| {
        (0..40).map(|task| format!("900 job={} at={} fail={task}{late};", task / 8, task * 5)).collect::<String>()
    };
    let before_700 = |late| {
        let run = run(free("checkpoint.policy = 'adaptive'; costs.checkpoint_s = 1"), &tasks(late));
        let checkpoints = run.events(EventKind::Checkpoint).into_iter().cloned();
        checkpoints.filter(|event| event.time < Time::whole(700)).collect::<Vec<_>>()
    };
    assert!(before_700("").len() > 40);
    assert_eq!(before_700(""), before_700(",700,710,720,900"));
}

#[test]
fn simultaneous_checkpoints_share_one_store_but_not_several() {
    let costs = |stores: &str| {
        let run = run(scenario(&format!("{PAPER}; {stores}")), "11; 11; 11");
        run.events(EventKind::Checkpoint).iter().map(|event| event.cost.unwrap().as_f64()).collect::<Vec<_>>()
    };
    assert_eq!(costs("stores = [{name='a'}]"), [5.01; 3]);
    assert_eq!(costs(""), [1.67; 3]);
    assert_eq!(costs("stores = [{name='a'}, {name='b'}, {name='c'}]"), [1.67; 3]);
}

#[test]
fn a_bandwidth_replaces_the_transfer_of_the_profile() {
    let run = run(scenario(&format!("{PAPER}; stores = [{{name='a', bandwidth_mib_s=10}}]")), "11 mem=40; 11 mem=20");
    assert_eq!((run.split(0)[3], run.split(1)[3]), (6.0, 4.0));
}

#[test]
fn a_checkpoint_avoids_the_store_on_its_own_host() {
    for choice in ["random", "least-loaded"] {
        let stores = "stores = [{name='a', host='host-1'}, {name='b', host='host-2'}, {name='c', host='host-3'}]";
        let run = run(scenario(&format!("{PAPER}; {stores}; checkpoint.store_choice = '{choice}'")), &"200;".repeat(8));
        let used: Vec<_> =
            run.events(EventKind::Checkpoint).iter().map(|event| (event.vm.unwrap().0, event.place.unwrap())).collect();
        assert!(used.iter().all(|&(vm, place)| place != Place::Store(StoreId(vm))));
        assert!((0..3).all(|store| used.iter().any(|&(_, place)| place == Place::Store(StoreId(store)))));
    }
}

#[test]
fn a_ramdisk_checkpoint_follows_its_task_as_part_of_start_up() {
    let run = run(
        scenario(&format!("{PAPER}; checkpoint.storage = 'ramdisk'; cluster.memory_mib = 100")),
        "15 mem=10 fail=12",
    );
    assert_eq!(run.vms(), [0, 1]);
    assert_eq!(run.events(EventKind::Moved).len(), 1);
    assert_eq!(run.split(0), [0.0, 1.67 + 1.45, 15.0, 0.632, 1.368, 0.0]);
}

#[test]
fn a_ramdisk_counts_against_memory() {
    let settings = format!("{PAPER}; checkpoint.storage = 'ramdisk'; cluster = {{ vms = 1, memory_mib = 25 }}");
    let run = run(scenario(&settings), "25 mem=10; 1 mem=10 at=11");
    let places: Vec<_> = run.events(EventKind::Checkpoint).iter().map(|event| event.place.unwrap()).collect();
    assert_eq!(places, [Place::Ramdisk, Place::Store(StoreId(0))]);
    assert!(run.ends()[1] > run.ends()[0]);
}

#[test]
fn free_checkpoints_are_not_taken_without_end() {
    for policy in ["young", "daly", "di"] {
        let run = run(free(&format!("checkpoint.policy = '{policy}'")), "100000 fail=50050");
        assert_eq!((run.tasks()[0].tally.checkpoints, run.split(0)[4]), (999, 50.0));
    }
}
