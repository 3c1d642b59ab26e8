// A queue and a placement.
//
//   gloudsim sim --workload W --out DIR --set scheduler.script=examples/scheduler.rhai \
//       --set scheduler.queue=script --set scheduler.placement=script

// Lower goes first: in order of release, but each step of priority is worth a minute's head start.
fn rank(task) {
    task.release_s - 60.0 * task.priority
}

// Higher wins: the VM with fewest tasks.
fn score(task, vm) {
    -vm.tasks
}
