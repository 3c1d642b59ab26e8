//! Stores that fill up or damage what they hold.

use std::fs;

use nix::sys::signal::Signal;

use crate::testbed::{Testbed, files, send};

#[test]
fn a_full_store_gives_way_to_another() {
    let bed = Testbed::new("a,3,2,2.5:kill\n");
    let Some((_disk, small)) = bed.small_disk("1m") else { return };
    fs::create_dir(bed.path("large")).unwrap();
    let stores = format!("[{{name='small',path='{}'}},{{name='large',path='large'}}]", small.display());
    bed.run(&format!("--set stores={stores}")).ends(0);
    let results = bed.results();
    assert_eq!((results.column("state"), results.faults()), (vec!["finished"], vec!["checkpoint-failed"]));
    let failed = results.events("checkpoint-failed")[0];
    assert!(failed["store"] == "small" && failed["detail"].contains("No space left"), "{failed:?}");
    assert_eq!(results.events("restored")[0]["store"], "large");
    assert_eq!(files(&small).len() + files(&bed.path("large")).len(), 0);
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
