//! Stores that fill up or damage what they hold.

use std::fs;

use nix::sys::signal::Signal;

use crate::processes::{children, send, until};
use crate::testbed::{Testbed, files};

#[test]
fn a_full_store_gives_way_to_another() {
    let bed = Testbed::new("a,600,2,\n");
    let Some((_disk, small)) = bed.small_disk("1m") else { return };
    fs::create_dir(bed.path("large")).unwrap();
    let stores = format!("[{{name='small',path='{}'}},{{name='large',path='large'}}]", small.display());
    let run = bed.run(&format!("--set stores={stores} --set cluster.vms=1"));
    assert!(run.says("checkpoint-failed at").contains("No space left"));
    let log = || fs::read_to_string(bed.out.join("logs/vm-1.log")).unwrap();
    until("a checkpoint", || log().contains("t0-e0-a1 committed").then_some(()));
    send(children(run.has_children(1)[0])[0], Signal::SIGKILL);
    until("a restore", || log().contains("t0-e0-a2 committed").then_some(()));
    run.interrupt();
    let results = bed.results();
    assert_eq!(results.faults(), ["checkpoint-failed", "extra-failure"]);
    let failed = results.events("checkpoint-failed")[0];
    assert!(failed["store"] == "small" && failed["detail"].contains("No space left"), "{failed:?}");
    assert_eq!(results.events("restored")[0]["store"], "large");
    assert_eq!(files(&small).len() + files(&bed.path("large")).len(), 0);
}

#[test]
fn a_local_run_does_not_resume_without_its_store_and_so_loses_no_checkpoint() {
    let bed = Testbed::new("a,600,1,\n");
    fs::create_dir(bed.path("store")).unwrap();
    let run = bed.run("--set stores=[{name='own',path='store'}] --set cluster.vms=1");
    let logged = |text| until(text, || fs::read_to_string(bed.out.join("logs/vm-1.log")).ok()?.find(text));
    logged("t0-e0-a1 committed checkpoint 3");
    send(run.pid(), Signal::SIGTERM);
    run.ends(1);
    fs::rename(bed.path("store"), bed.path("unmounted")).unwrap();
    let said = bed.start("resume OUT").ends(1);
    assert!(said.contains("cannot use the store own") && said.contains("The run is kept"), "{said}");

    fs::rename(bed.path("unmounted"), bed.path("store")).unwrap();
    let resumed = bed.start("resume OUT");
    logged("-a2 committed");
    resumed.interrupt();
    let results = bed.results();
    assert_eq!([results.events("restored").len(), results.events("checkpoint-lost").len()], [1, 0]);
}

#[test]
fn a_damaged_checkpoint_is_never_restored() {
    let bed = Testbed::new("a,600,1,\n");
    let run = bed.run("");
    bed.checkpointed(1, 1);
    send(run.pid(), Signal::SIGTERM);
    run.ends(1);
    for file in files(&bed.out.join("state/checkpoints")) {
        let mut bytes = fs::read(&file).unwrap();
        let middle = bytes.len() / 2;
        bytes.get_mut(middle).into_iter().for_each(|byte| *byte ^= 1);
        fs::write(file, bytes).unwrap();
    }
    let resumed = bed.start("resume OUT");
    bed.checkpointed(1, 4);
    resumed.interrupt();
    let results = bed.results();
    let count = |kind| results.events(kind).len();
    assert_eq!([count("checkpoint-lost"), count("restored"), count("launched")], [2, 0, 2]);
}
