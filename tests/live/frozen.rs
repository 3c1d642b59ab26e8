//! A local run that release 0.1.0 left half finished. Every later release must be able to finish it.
//!
//! If the test fails, the message of `resume` tells why:
//!
//! - "the scheduler decides otherwise": the same events now give other commands, or a command is encoded otherwise. The
//!   time in the message is that of the first difference. Users' stopped runs could not be resumed either.
//! - "does not know" or "does not begin as one should": an event's encoding, or a key of the scenario, has changed.
//! - It ends well, but with `checkpoint-lost`: a checkpoint's layout or digest has changed.
//!
//! Undo the change if you can. If it is meant, say in the changelog that stopped runs need the release that began them,
//! and make the folder anew with `cargo test --test live -- --ignored freeze`.

use std::fs;
use std::path::Path;

use nix::sys::signal::Signal;

use crate::processes::send;
use crate::testbed::{Testbed, files};

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/frozen");

fn copy(from: &Path, to: &Path) {
    for file in files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

#[test]
fn a_run_that_the_first_release_stopped_is_finished_from_its_checkpoints() {
    let bed = Testbed::new("");
    copy(Path::new(FROZEN), &bed.out.join("state"));
    bed.start("resume OUT").ends(0);
    let results = bed.results();
    assert_eq!((results.column("state"), results.column("failures")), (vec!["finished"; 3], vec!["0", "1", "1"]));
    assert!(!results.faults().contains(&"checkpoint-lost"));
    let resumed = results.events.iter().skip_while(|event| event["event"] != "master-resumed");
    let restored: Vec<_> = resumed.filter(|event| event["event"] == "restored").map(|event| &event["job"]).collect();
    assert!(["early", "late"].iter().all(|job| restored.iter().any(|restored| restored == job)), "{restored:?}");
}

#[test]
#[ignore = "replaces the frozen run"]
fn freeze() {
    let bed = Testbed::new("early,5,0.003,0.5:evict\nlate,5,0.003,4.5:kill\nquick,0.1,0.003,\n");
    // The journal keeps the paths of the inputs, and this one tells nothing of the machine.
    let run = bed.start("run /proc/self/cwd/scenario.toml --out OUT");
    bed.checkpointed(1, 2);
    send(run.pid(), Signal::SIGTERM);
    run.ends(1);
    drop(fs::remove_dir_all(FROZEN));
    copy(&bed.out.join("state"), Path::new(FROZEN));
    fs::remove_file(Path::new(FROZEN).join("socket")).unwrap();
}
