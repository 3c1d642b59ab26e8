//! Replaces the requests of tasks with the means of what they used.

use super::{Phase, Tasks};

/// A row of `task_usage`.
pub(crate) struct Usage {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) job: u64,
    pub(crate) task: u32,
    pub(crate) cpu: f64,
    pub(crate) memory: f64,
}

impl Tasks {
    /// Adds a row of usage to the mean of its task, weighted by the time that it shares with the task's life.
    pub(in crate::google) fn measure(&mut self, usage: &Usage) {
        let Some(job) = self.positions.get(&usage.job).map(|&job| &mut self.jobs[job]) else { return };
        let Some(position) = job.position(usage.task) else { return };
        let count = job.tasks.len();
        let task = &mut job.tasks[position];
        let weight = usage.end.min(task.last).saturating_sub(usage.start.max(task.submit)) as f64;
        // A row of zeros is a measurement that failed.
        if task.phase != Phase::Finished || weight == 0.0 || (usage.cpu == 0.0 && usage.memory == 0.0) {
            return;
        }
        job.measured.resize(count, 0.0);
        if job.measured[position] == 0.0 {
            (task.cpu, task.memory) = (usage.cpu, usage.memory);
            self.measured += 1;
        }
        job.measured[position] += weight;
        let share = weight / job.measured[position];
        task.cpu += (usage.cpu - task.cpu) * share;
        task.memory += (usage.memory - task.memory) * share;
    }

    /// The tasks whose rows of usage cover far more time than they lived.
    pub(in crate::google) fn measured_twice(&self) -> u64 {
        let measured = self.jobs.iter().flat_map(|job| job.tasks.iter().zip(&job.measured));
        measured.filter(|&(task, &time)| time > 1.5 * (task.last - task.submit) as f64).count() as u64
    }
}
