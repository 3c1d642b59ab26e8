//! From the tasks' last states to a workload.

use gloudsim_engine::scenario::{ImportSettings, LengthRule};
use gloudsim_engine::workload::{Failure, FailureKind, JobName, NewTask, Workload, WorkloadBuilder};
use gloudsim_engine::{Cpu, Memory, Span, Time, Work};

use super::{Phase, Task, Tasks};
use crate::{ImportReport, TraceError};

impl Tasks {
    /// Makes a workload of the tasks that finished, and accounts for the rest.
    pub(in crate::google) fn finish(mut self, report: &mut ImportReport) -> Result<Workload, TraceError> {
        report.rows += self.events;
        report.count("events after their task's finish, ignored", self.after_finish);
        report.count("events after the trace's window, ignored", self.after_window);
        report.count("ends of a task that was not running, which close no attempt", self.while_pending);
        self.jobs.sort_unstable_by_key(|job| job.id);
        let mut builder = WorkloadBuilder::with_capacity(self.finished);
        let mut failures = Vec::new();
        for mut job in self.jobs {
            job.tasks.sort_unstable_by_key(|task| task.index);
            job.failures.sort_by_key(|&(index, ..)| index);
            let mut of_job = &job.failures[..];
            for tasks in job.tasks.chunk_by(|a, b| a.phase == b.phase) {
                if let Some(reason) = reason_to_drop(tasks[0].phase) {
                    report.drop_tasks(reason, tasks.len() as u64);
                    continue;
                }
                for task in tasks {
                    failures.clear();
                    while let Some(&(index, kind, offset)) = of_job.first().filter(|failure| failure.0 <= task.index) {
                        failures.extend((index == task.index).then_some(Failure { offset, kind }));
                        of_job = &of_job[1..];
                    }
                    if self.settings.length == LengthRule::Last {
                        keep_within_last_attempt(task.length, &mut failures, report);
                    }
                    if task.cpu.is_nan() || task.memory.is_nan() {
                        report.count("kept tasks without a request for CPU or memory, which is taken as 0", 1);
                    }
                    builder.push(&JobName::Number(job.id), new_task(task, &failures, &self.settings))?;
                }
            }
        }
        Ok(builder.finish()?)
    }
}

/// Turns the lengths of failed attempts into running totals, and leaves out those past the task's length.
fn keep_within_last_attempt(length: u64, failures: &mut Vec<Failure>, report: &mut ImportReport) {
    let (mut total, all) = (Span::ZERO, failures.len());
    failures.retain_mut(|failure| {
        total += failure.offset;
        failure.offset = total;
        total.0 <= length
    });
    report.count("failures past the length of the last attempt, left out", (all - failures.len()) as u64);
}

fn new_task<'a>(task: &Task, failures: &'a [Failure], settings: &ImportSettings) -> NewTask<'a> {
    // NaN becomes 0.
    NewTask {
        number: task.index.into(),
        submit: Time(task.submit),
        length: Work(task.length),
        memory: Memory::from_f64(task.memory * settings.machine_memory_mib.as_f64()),
        cpu: Cpu::from_f64(task.cpu * settings.machine_cores.as_f64()),
        priority: task.priority.into(),
        failures,
        after: &[],
    }
}

fn reason_to_drop(phase: Phase) -> Option<&'static str> {
    Some(match phase {
        Phase::Finished => return None,
        Phase::Early => "submitted before the trace began",
        Phase::Unsubmitted => "first seen after their submission",
        Phase::Alloc => "reservations of an alloc set",
        Phase::Pending => "still waiting at the end",
        Phase::Running => "still running at the end",
        Phase::Ended(FailureKind::Kill) => "killed and not run again",
        Phase::Ended(FailureKind::Fail) => "failed and not run again",
        Phase::Ended(FailureKind::Evict) => "evicted and not run again",
        Phase::Ended(FailureKind::Lost) => "lost and not run again",
    })
}
