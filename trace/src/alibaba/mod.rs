//! Alibaba's cluster-trace-v2018. A row of `batch_task` is a stage of a job, which runs as many instances.

mod graph;

use gloudsim_engine::scenario::ImportSettings;
use gloudsim_engine::workload::{JobName, MAX_TASKS, NewTask, Workload, WorkloadBuilder};
use gloudsim_engine::{Cpu, Memory, Time, Work};
use graph::Graph;
use rayon::slice::ParallelSliceMut;
use smallvec::SmallVec;

use crate::error::quoted;
use crate::kind::Kind;
use crate::load::Import;
use crate::pipeline::Outlet;
use crate::source::Source;
use crate::table::{Column, Layout, Row, Signed};
use crate::{ImportReport, TraceError};

const TASK: Column = Column::required("task_name");
const JOB: Column = Column::required("job_name").at(2);
const STATUS: Column = Column::required("status").at(4);
const START: Column = Column::required("start_time").at(5);
const END: Column = Column::required("end_time").at(6);

pub(crate) const BATCH_TASK: Layout = Layout {
    name: "Alibaba 2018 batch_task",
    columns: &[
        TASK,
        JOB,
        STATUS,
        START,
        END,
        Column::required("plan_cpu").at(7),
        Column::required("plan_mem").at(8),
        Column::required("instance_num").at(1),
    ],
    shapes: &["t?t?tnn??"],
};

pub(crate) const BATCH_INSTANCE: Layout = Layout {
    name: "Alibaba 2018 batch_instance",
    columns: &[
        TASK.at(1),
        JOB,
        STATUS,
        START,
        END,
        Column::required("cpu_avg").at(10),
        Column::required("mem_avg").at(12),
        Column::required("instance_name").at(0),
    ],
    shapes: &["ttt?tnn???????"],
};

const STATUSES: [&str; 7] = ["Terminated", "Failed", "Running", "Waiting", "Ready", "Interrupted", "Cancelled"];

type Name = SmallVec<[u8; 16]>;

/// A row of either table.
struct Entry {
    job: Name,
    name: Name,
    line: u64,
    /// When it started and ended, or why it is of no use.
    run: Result<(Time, Time), &'static str>,
    cpu: Option<Cpu>,
    /// As a share of a machine.
    memory: Option<f64>,
    /// How many instances the row stands for.
    copies: u32,
}

/// A row of `batch_task`, with what its instances add.
struct Stage {
    entry: Entry,
    /// The position of its file.
    source: u32,
    instances: Option<Box<Instances>>,
}

/// What the instances of a stage have shown.
#[derive(Default)]
struct Instances {
    /// The length of the longest that ran to its end.
    longest: Work,
    cpu: Mean,
    memory: Mean,
}

#[derive(Default)]
struct Mean {
    sum: f64,
    count: u64,
}

impl Mean {
    fn add(&mut self, value: Option<f64>) {
        if let Some(value) = value {
            (self.sum, self.count) = (self.sum + value, self.count + 1);
        }
    }

    fn get(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

fn entry(row: &Row<'_>, kind: Kind) -> Result<Entry, TraceError> {
    let name = |column: usize| match row.text(column)? {
        "" => Err(row.field_error(column, "expected a name")),
        name => Ok(Name::from_slice(name.as_bytes())),
    };
    let (start, end): (Time, Time) = (row.optional(3)?.unwrap_or_default(), row.optional(4)?.unwrap_or_default());
    let is = |status: &str| row.bytes(2).eq_ignore_ascii_case(status.as_bytes());
    if !STATUSES.into_iter().any(is) {
        return Err(row.field_error(2, format!("expected one of {}", STATUSES.join(", "))));
    }
    let run = match () {
        () if is("failed") => Err("failed"),
        () if !is("terminated") || end == Time::ZERO => Err("not finished"),
        () if start == Time::ZERO => Err("started before the trace began"),
        () if end < start => Err("ending before their start"),
        () => Ok((start, end)),
    };
    // The trace writes -1 and 101 for a value that is not valid.
    let valid = |column: usize, most: f64| match row.optional(column)? {
        Some(Signed(number)) if (0.0..=most).contains(&number) => Ok(Some(number / 100.0)),
        None | Some(Signed(-1.0 | 101.0)) => Ok(None),
        Some(_) => Err(row.field_error(column, format!("expected 0 to {most}, or -1 for unknown"))),
    };
    let (cpu, memory) = (valid(5, 1e6)?.map(Cpu::from_f64), valid(6, 100.0)?);
    let copies = if kind == Kind::BatchTask { row.optional(7)?.unwrap_or(1) } else { 1 };
    Ok(Entry { name: name(0)?, job: name(1)?, line: row.line(), run, cpu, memory, copies })
}

fn read(source: &Source, out: &Outlet<Vec<Entry>>) -> Result<(), TraceError> {
    let mut table = source.table()?;
    out.send_all(|| table.next_row()?.map(|row| entry(&row, source.kind)).transpose())
}

pub(crate) fn import(import: &Import<'_>, report: &mut ImportReport) -> Result<Workload, TraceError> {
    let sources = import.table(Kind::BatchTask);
    let mut stages = Vec::new();
    import.read(&sources, read, |source, entries| {
        let position = sources.iter().position(|other| other.path == source.path).unwrap_or_default() as u32;
        stages.extend(entries.drain(..).map(|entry| Stage { entry, source: position, instances: None }));
        if stages.len() > MAX_TASKS {
            return Err(TraceError::bad(&source.path, format!("a workload holds at most {MAX_TASKS} tasks")));
        }
        Ok(())
    })?;
    report.rows += stages.len() as u64;
    stages.par_sort_unstable_by(|a, b| a.order().cmp(&b.order()));
    if let Some([first, again]) = stages.array_windows().find(|[a, b]| a.key() == b.key()) {
        let (job, name) = (quoted(&again.entry.job), quoted(&again.entry.name));
        let first = format!("line {} of {}", first.entry.line, sources[first.source as usize].path.display());
        let problem = format!("task {name} of job {job} is also on {first}; expected one row for each task");
        return Err(TraceError::at(&sources[again.source as usize].path, again.entry.line, problem));
    }
    add_instances(import, &mut stages, report)?;
    let mut builder = WorkloadBuilder::with_capacity(stages.len());
    let mut instances = 0;
    for job in stages.chunk_by(|a, b| a.entry.job == b.entry.job) {
        instances += add_job(job, import.settings, &mut builder, report)?;
    }
    drop(stages);
    let workload = builder.finish()?;
    let tasks = workload.tasks().len() as u64;
    report.count("instances that the kept tasks had in the trace", instances);
    if instances > tasks {
        report.notes.push(format!(
            "each of the {tasks} tasks has the size of one instance, and the trace ran {instances}; \
             the workload has the trace's job graphs, but not its load"
        ));
    }
    Ok(workload)
}

impl Stage {
    fn key(&self) -> (&[u8], &[u8]) {
        (&self.entry.job, &self.entry.name)
    }

    fn order(&self) -> impl Ord {
        (self.key(), self.source, self.entry.line)
    }
}

fn add_instances(import: &Import<'_>, stages: &mut [Stage], report: &mut ImportReport) -> Result<(), TraceError> {
    let sources = import.table(Kind::BatchInstance);
    let Some(first) = sources.first() else {
        report
            .notes
            .push("without batch_instance, a task's length includes any time for which it waited for a machine".into());
        return Ok(());
    };
    let (mut rows, mut matched) = (0, 0);
    import.read(&sources, read, |_, entries| {
        rows += entries.len() as u64;
        for entries in entries.chunk_by(|a, b| a.job == b.job && a.name == b.name) {
            let key = (&entries[0].job[..], &entries[0].name[..]);
            let Ok(position) = stages.binary_search_by(|stage| stage.key().cmp(&key)) else { continue };
            matched += entries.len() as u64;
            for (entry, (start, end)) in entries.iter().filter_map(|entry| Some((entry, entry.run.ok()?))) {
                let instances = stages[position].instances.get_or_insert_default();
                instances.longest = instances.longest.max(between(start, end));
                instances.cpu.add(entry.cpu.map(Cpu::as_f64));
                instances.memory.add(entry.memory);
            }
        }
        Ok::<_, TraceError>(())
    })?;
    report.rows += rows;
    report.count("rows of batch_instance that match no task", rows - matched);
    if matched == 0 {
        report
            .notes
            .push(format!("{}: none of the {rows} rows of batch_instance matches a task", first.path.display()));
    }
    Ok(())
}

/// Returns how many instances the kept tasks had.
fn add_job(
    job: &[Stage],
    settings: &ImportSettings,
    builder: &mut WorkloadBuilder,
    report: &mut ImportReport,
) -> Result<u64, TraceError> {
    let names: Vec<&[u8]> = job.iter().map(|stage| &stage.entry.name[..]).collect();
    let graph = match Graph::of(&names) {
        Ok(graph) => graph,
        Err(reason) => {
            report.drop_tasks(reason, job.len() as u64);
            return Ok(0);
        }
    };
    report.count("dependencies on a task that the trace lacks, ignored", graph.missing);
    let name = JobName::from(&*String::from_utf8_lossy(&job[0].entry.job));
    // What a task waits for, with each dropped task replaced by what that waited for.
    let mut after = vec![Vec::new(); job.len()];
    // When the last of those ended.
    let mut ready = vec![Time::ZERO; job.len()];
    for &index in &graph.order {
        let mut numbers = Vec::new();
        for &parent in &graph.parents[index] {
            ready[index] = ready[index].max(ready[parent]);
            match job[parent].entry.run {
                Ok((_, end)) => {
                    numbers.push(graph.numbers[parent]);
                    ready[index] = ready[index].max(end);
                }
                Err(_) => numbers.extend_from_slice(&after[parent]),
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        after[index] = numbers;
    }
    let mut by_number: Vec<usize> = (0..job.len()).collect();
    by_number.sort_unstable_by_key(|&index| graph.numbers[index]);
    let mut copies = 0;
    for index in by_number {
        let Stage { entry, instances, .. } = &job[index];
        let (submit, end) = match entry.run {
            Ok(run) => run,
            Err(reason) => {
                report.drop_tasks(reason, 1);
                continue;
            }
        };
        copies += u64::from(entry.copies);
        // A task starts when it is registered. A replay waits for its predecessors itself, so that wait is no work.
        let length = between(submit.max(ready[index]).min(end), end);
        let instances = instances.as_deref();
        let cpu = instances.and_then(|seen| seen.cpu.get()).map(Cpu::from_f64).or(entry.cpu);
        let memory = instances.and_then(|seen| seen.memory.get()).or(entry.memory);
        report.count("kept tasks whose length and sizes come from batch_instance", instances.is_some().into());
        report.count("kept tasks of unknown CPU or memory, which is taken as 0", cpu.zip(memory).is_none().into());
        let task = NewTask {
            number: graph.numbers[index],
            submit,
            length: instances.map_or(length, |seen| seen.longest),
            memory: Memory::from_f64(memory.unwrap_or(0.0) * settings.machine_memory_mib.as_f64()),
            cpu: cpu.unwrap_or_default(),
            after: &after[index],
            ..NewTask::default()
        };
        builder.push(&name, task)?;
    }
    Ok(copies)
}

fn between(start: Time, end: Time) -> Work {
    Work(end.since(start).0)
}
