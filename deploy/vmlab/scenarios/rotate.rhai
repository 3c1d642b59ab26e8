// Spreads the jobs over three VMs, and gives each new attempt the next VM, so that every restore is on another.
fn score(task, vm) {
    (task.job + task.attempts + 2 * vm.index) % 3
}
