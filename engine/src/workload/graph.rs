//! Walks over dependencies.

use super::Workload;
use crate::TaskId;

/// The tasks of `order`, each moved after all that it waits for. The error is a task on a cycle.
pub(crate) fn predecessors_first(
    workload: &Workload,
    order: impl IntoIterator<Item = TaskId>,
) -> Result<Vec<TaskId>, TaskId> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = vec![Visit::New; workload.tasks().len()];
    let mut sorted = Vec::with_capacity(visits.len());
    let mut path = Vec::new();
    for root in order {
        if visits[root.index()] == Visit::New {
            path.push((root, workload.after(root).iter()));
        }
        while let Some((task, predecessors)) = path.last_mut() {
            visits[task.index()] = Visit::Open;
            match predecessors.next().map(|&next| (next, visits[next.index()])) {
                Some((next, Visit::New)) => path.push((next, workload.after(next).iter())),
                Some((next, Visit::Open)) => return Err(next),
                Some((_, Visit::Done)) => {}
                None => {
                    visits[task.index()] = Visit::Done;
                    sorted.push(*task);
                    path.pop();
                }
            }
        }
    }
    Ok(sorted)
}

/// For each task, the tasks that wait for it. Empty for a workload without dependencies.
#[derive(Debug, Default)]
pub(crate) struct Successors {
    starts: Vec<u32>,
    tasks: Vec<TaskId>,
}

impl Successors {
    pub(crate) fn new(workload: &Workload) -> Successors {
        if !workload.has_dependencies() {
            return Successors::default();
        }
        let mut starts = vec![0; workload.tasks().len() + 1];
        for predecessor in &workload.after {
            starts[predecessor.index()] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut tasks = vec![TaskId(0); total as usize];
        for task in workload.task_ids().rev() {
            for predecessor in workload.after(task) {
                starts[predecessor.index()] -= 1;
                tasks[starts[predecessor.index()] as usize] = task;
            }
        }
        Successors { starts, tasks }
    }

    #[inline]
    pub(crate) fn of(&self, task: TaskId) -> &[TaskId] {
        match self.starts.get(task.index()..task.index() + 2) {
            Some(&[start, end]) => &self.tasks[start as usize..end as usize],
            _ => &[],
        }
    }
}
