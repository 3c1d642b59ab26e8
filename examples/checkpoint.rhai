// A checkpoint policy: Young's interval, for a task that is taken to fail ten times as often after each failure.
//
//   gloudsim sim --workload W --out DIR --set checkpoint.policy=script --set checkpoint.script=examples/checkpoint.rhai

fn interval(task, costs) {
    let mtbf = costs.mtbf_s / 10.0 ** min(task.failures, 2);
    let interval = sqrt(2.0 * costs.checkpoint_s * mtbf);
    // A checkpoint just before the end saves less than it costs.
    if task.saved_s + 1.25 * interval < task.length_s { interval } else { () }
}
