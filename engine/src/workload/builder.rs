//! Checks tasks and puts them in order.

use rustc_hash::FxHashMap;

use super::{Failure, Job, JobName, Slice, Task, Workload, predecessors_first};
use crate::{Cpu, JobId, Memory, Span, TaskId, Time, Work};

/// The most tasks in a workload: eight times Google's month of 2011.
pub const MAX_TASKS: usize = 200_000_000;

/// The most failures, and the most dependencies, in a workload.
const MAX_LIST: usize = 1_000_000_000;

/// A task to add.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewTask<'a> {
    /// Its number in the job.
    pub number: u64,
    /// When it is submitted.
    pub submit: Time,
    /// The work that it must do.
    pub length: Work,
    /// The memory that it holds.
    pub memory: Memory,
    /// The CPU share that it asks for.
    pub cpu: Cpu,
    /// Higher is more important.
    pub priority: u32,
    /// Its failures, in order.
    pub failures: &'a [Failure],
    /// The numbers of the tasks of its job that it waits for.
    pub after: &'a [u64],
}

/// A task that cannot be part of a workload.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("job {job}, task {task}: {problem}")]
pub struct WorkloadError {
    /// How many tasks were added before it, from which a reader finds the line.
    pub row: usize,
    /// Its job.
    pub job: JobName,
    /// Its number.
    pub task: u64,
    /// What is wrong.
    pub problem: WorkloadProblem,
}

/// What is wrong with a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum WorkloadProblem {
    #[error("it is listed twice; expected one row for each task")]
    Duplicate { first_row: usize },
    #[error("a failure at {offset} s follows one at {previous} s; expected offsets that never decrease")]
    OffsetsDecrease { previous: Span, offset: Span },
    #[error("a failure at {offset} s lies past its length; expected at most {length} s")]
    OffsetPastEnd { offset: Span, length: Work },
    #[error("it waits for task {0}, which its job does not have")]
    UnknownPredecessor(u64),
    #[error("it waits for itself through a cycle of dependencies")]
    Cycle,
    #[error("a workload holds at most {MAX_TASKS} tasks, {MAX_LIST} failures and {MAX_LIST} dependencies")]
    TooMany,
}

/// Collects tasks in any order. Tasks added in order of job and number need no sorting and no extra memory.
#[derive(Debug, Default)]
pub struct WorkloadBuilder {
    names: Vec<JobName>,
    ids: FxHashMap<JobName, JobId>,
    tasks: Vec<Task>,
    failures: Vec<Failure>,
    after: Vec<u64>,
}

impl WorkloadBuilder {
    /// A builder with room for so many tasks.
    pub fn with_capacity(tasks: usize) -> WorkloadBuilder {
        WorkloadBuilder { tasks: Vec::with_capacity(tasks.min(MAX_TASKS)), ..WorkloadBuilder::default() }
    }

    /// Adds a task to `job`.
    pub fn push(&mut self, job: &JobName, task: NewTask<'_>) -> Result<(), WorkloadError> {
        let NewTask { number, submit, length, memory, cpu, priority, failures, after } = task;
        if let Err(problem) = self.check(&task) {
            return Err(WorkloadError { row: self.tasks.len(), job: job.clone(), task: number, problem });
        }
        let job = self.job_id(job);
        let (failures, after) = (append(&mut self.failures, failures), append(&mut self.after, after));
        self.tasks.push(Task { job, number, submit, length, memory, cpu, priority, failures, after });
        Ok(())
    }

    fn check(&self, task: &NewTask<'_>) -> Result<(), WorkloadProblem> {
        let longest_list = (self.failures.len() + task.failures.len()).max(self.after.len() + task.after.len());
        if self.tasks.len() >= MAX_TASKS || longest_list > MAX_LIST {
            return Err(WorkloadProblem::TooMany);
        }
        let mut previous = Span::ZERO;
        for &Failure { offset, .. } in task.failures {
            if offset < previous {
                return Err(WorkloadProblem::OffsetsDecrease { previous, offset });
            }
            if offset.0 > task.length.0 {
                return Err(WorkloadProblem::OffsetPastEnd { offset, length: task.length });
            }
            previous = offset;
        }
        Ok(())
    }

    fn job_id(&mut self, name: &JobName) -> JobId {
        if let Some(last) = self.tasks.last().filter(|task| self.names[task.job.index()] == *name) {
            return last.job;
        }
        // While names only rise, each is new and the map stays empty.
        let next = JobId(self.names.len() as u32);
        if !self.ids.is_empty() || self.names.last().is_some_and(|last| name < last) {
            if self.ids.is_empty() {
                self.ids.extend(self.names.iter().cloned().zip((0..).map(JobId)));
            }
            let id = *self.ids.entry(name.clone()).or_insert(next);
            if id != next {
                return id;
            }
        }
        self.names.push(name.clone());
        next
    }

    /// Sorts the tasks, and checks their ids and dependencies.
    pub fn finish(mut self) -> Result<Workload, WorkloadError> {
        self.sort_jobs();
        let rows = self.sort_tasks();
        let mut workload = Workload {
            jobs: self.names.into_iter().map(|name| Job { name, tasks: Slice::default() }).collect(),
            tasks: self.tasks,
            failures: self.failures,
            after: Vec::new(),
        };
        let row = |id: TaskId| rows.as_ref().map_or(id.index(), |rows| rows[id.index()] as usize);
        match link(&mut workload, &self.after, row) {
            Ok(()) => Ok(workload),
            Err((id, problem)) => {
                let task = workload.task(id);
                Err(WorkloadError {
                    row: row(id),
                    job: workload.job_name(task.job).clone(),
                    task: task.number,
                    problem,
                })
            }
        }
    }

    fn sort_jobs(&mut self) {
        if self.names.is_sorted() {
            return;
        }
        let mut named: Vec<(JobName, usize)> = std::mem::take(&mut self.names).into_iter().zip(0..).collect();
        named.sort_unstable();
        let mut new_ids = vec![JobId(0); named.len()];
        for (new, (name, old)) in named.into_iter().enumerate() {
            new_ids[old] = JobId(new as u32);
            self.names.push(name);
        }
        for task in &mut self.tasks {
            task.job = new_ids[task.job.index()];
        }
    }

    /// Returns the row that each task came from, unless they were in order.
    fn sort_tasks(&mut self) -> Option<Vec<u32>> {
        if self.tasks.is_sorted_by_key(|task| (task.job, task.number)) {
            return None;
        }
        let mut keys: Vec<_> = self.tasks.iter().zip(0u32..).map(|(task, row)| (task.job, task.number, row)).collect();
        keys.sort_unstable();
        let rows: Vec<u32> = keys.into_iter().map(|(_, _, row)| row).collect();
        self.tasks = rows.iter().map(|&row| self.tasks[row as usize]).collect();
        Some(rows)
    }
}

fn append<T: Copy>(list: &mut Vec<T>, items: &[T]) -> Slice {
    let start = list.len() as u32;
    list.extend_from_slice(items);
    Slice { start, end: list.len() as u32 }
}

/// Gives each job its tasks, and turns the numbers in `after` into ids.
fn link(
    workload: &mut Workload,
    after: &[u64],
    row: impl Fn(TaskId) -> usize,
) -> Result<(), (TaskId, WorkloadProblem)> {
    let mut start = 0;
    let mut predecessors = Vec::new();
    for (job, tasks) in workload.jobs.iter_mut().zip(workload.tasks.chunk_by_mut(|a, b| a.job == b.job)) {
        job.tasks = Slice { start, end: start + tasks.len() as u32 };
        for index in 0..tasks.len() {
            let id = TaskId(start + index as u32);
            if index > 0 && tasks[index - 1].number == tasks[index].number {
                return Err((id, WorkloadProblem::Duplicate { first_row: row(TaskId(id.0 - 1)) }));
            }
            predecessors.clear();
            for &number in &after[tasks[index].after.range()] {
                let found = tasks.binary_search_by_key(&number, |task| task.number);
                let found = found.map_err(|_| (id, WorkloadProblem::UnknownPredecessor(number)))?;
                predecessors.push(TaskId(start + found as u32));
            }
            predecessors.sort_unstable();
            predecessors.dedup();
            tasks[index].after = append(&mut workload.after, &predecessors);
        }
        start = job.tasks.end;
    }
    if workload.has_dependencies() {
        predecessors_first(workload, workload.task_ids()).map_err(|id| (id, WorkloadProblem::Cycle))?;
    }
    Ok(())
}
