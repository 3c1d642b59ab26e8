//! The workload file: one row for each task, as CSV or Parquet.

mod csv;
mod fields;
mod parquet_column;
mod parquet_read;
mod parquet_write;

use std::borrow::Borrow;
use std::path::Path;

use gloudsim_engine::workload::{Failure, JobName, NewTask, Workload, WorkloadBuilder, WorkloadError, WorkloadProblem};
use gloudsim_engine::{Cpu, Memory, Time, Work};
use rustc_hash::FxHashMap;

use crate::source::{Encoding, Source};
use crate::table::{Column, Layout};
use crate::{ImportReport, TraceError, output, pipeline};

pub(crate) const LAYOUT: Layout = Layout {
    name: "a workload file",
    columns: &[
        Column::required("job").or(&["job_id", "job_name"]),
        Column::optional("task").or(&["task_id", "task_index"]),
        Column::optional("submit_s"),
        Column::required("length_s"),
        Column::optional("memory_mib"),
        Column::optional("cpu"),
        Column::optional("priority"),
        Column::optional("failures").omissible(),
        Column::optional("after").omissible(),
    ],
    shapes: &[],
};
const JOB: usize = 0;
const TASK: usize = 1;
const SUBMIT: usize = 2;
const LENGTH: usize = 3;
const MEMORY: usize = 4;
const CPU: usize = 5;
const PRIORITY: usize = 6;
const FAILURES: usize = 7;
const AFTER: usize = 8;

/// The version of the format, and the key under which a Parquet file holds it.
const VERSION: u32 = 1;
const VERSION_KEY: &str = "gloudsim.workload.version";

/// The form of a workload file that is to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileForm {
    /// `.csv`
    Csv,
    /// `.csv.gz`
    GzippedCsv,
    /// `.parquet`
    Parquet,
}

impl FileForm {
    /// The form that a file's extension asks for.
    pub fn of(path: &Path) -> Result<FileForm, TraceError> {
        let name = path.to_string_lossy().to_lowercase();
        let forms = [(".csv", Self::Csv), (".csv.gz", Self::GzippedCsv), (".parquet", Self::Parquet)];
        let found = forms.into_iter().find(|(extension, _)| name.ends_with(extension)).map(|(_, form)| form);
        found.ok_or_else(|| TraceError::bad(path, "expected a name that ends in .csv, .csv.gz or .parquet"))
    }
}

/// Writes a workload file in the form that its extension asks for. It replaces an existing file, whole or not at all.
pub fn save(workload: &Workload, path: &Path) -> Result<(), TraceError> {
    save_pieces([workload].into_iter(), path)
}

/// Writes the pieces of a workload as one file. Their jobs are in order, and named like those of the first.
pub(crate) fn save_pieces(pieces: impl Iterator<Item = impl Borrow<Workload>>, path: &Path) -> Result<(), TraceError> {
    let form = FileForm::of(path)?;
    output::write_atomically(path, |file| match form {
        FileForm::Csv => csv::write(pieces, file),
        FileForm::GzippedCsv => {
            let mut gzip = flate2::write::GzEncoder::new(file, flate2::Compression::new(3));
            csv::write(pieces, &mut gzip)?;
            gzip.try_finish()
        }
        FileForm::Parquet => Ok(parquet_write::write(pieces, file)?),
    })
}

/// A row of the file. Its lists are the next so many items of its batch's.
#[derive(Clone, Copy, Default)]
struct TaskRow {
    number: Option<u64>,
    submit: Time,
    length: Work,
    memory: Memory,
    cpu: Cpu,
    priority: u32,
    failures: u32,
    after: u32,
}

/// Some rows on their way from a reader to the workload.
#[derive(Default)]
struct Batch {
    jobs: Vec<JobName>,
    rows: Vec<TaskRow>,
    failures: Vec<Failure>,
    after: Vec<u64>,
}

/// Reads one or more workload files as one table.
pub(crate) fn read(sources: &[Source], report: &mut ImportReport) -> Result<Workload, TraceError> {
    let mut assembly = Assembly::default();
    let mut first_rows = Vec::new();
    let mut read_all = || {
        for source in sources {
            first_rows.push(assembly.rows);
            let unread = if let Encoding::Parquet = source.encoding {
                let file = parquet_read::ParquetFile::open(&source.path)?;
                if assembly.rows == 0 {
                    assembly.builder = WorkloadBuilder::with_capacity(file.rows);
                }
                pipeline::in_order(&file.runs(), |run, out| file.read(run, out), |_, rows| assembly.add(rows))?;
                file.unread
            } else {
                pipeline::in_order(&[source], |source, out| csv::read(source, out), |_, rows| assembly.add(rows))?;
                source.table()?.unread_columns().to_vec()
            };
            if !unread.is_empty() {
                report.notes.push(format!("{}: columns not read: {}", source.path.display(), unread.join(", ")));
            }
        }
        Ok(std::mem::take(&mut assembly).builder.finish()?)
    };
    match read_all() {
        Ok(workload) => {
            report.rows = workload.tasks().len() as u64;
            Ok(workload)
        }
        Err(Fault::File(error)) => Err(error),
        Err(Fault::Task(error)) => Err(place_error(sources, &first_rows, &error)?),
    }
}

enum Fault {
    File(TraceError),
    Task(WorkloadError),
}

impl From<TraceError> for Fault {
    fn from(error: TraceError) -> Fault {
        Fault::File(error)
    }
}

impl From<WorkloadError> for Fault {
    fn from(error: WorkloadError) -> Fault {
        Fault::Task(error)
    }
}

/// Finds the file and line of a task by reading again, which spares every good file a list of lines.
fn place_error(sources: &[Source], first_rows: &[usize], error: &WorkloadError) -> Result<TraceError, TraceError> {
    let at = |row: usize, problem: String| {
        let index = first_rows.partition_point(|&first| first <= row) - 1;
        let (source, row) = (&sources[index], row - first_rows[index]);
        Ok::<_, TraceError>(match source.encoding {
            Encoding::Parquet => TraceError::bad(&source.path, format!("row {}: {problem}", row + 1)),
            _ => TraceError::at(&source.path, csv::line_of(source, row)?, problem),
        })
    };
    match error.problem {
        WorkloadProblem::Duplicate { first_row } => {
            at(error.row, format!("{error}\n  {}", at(first_row, "it is first listed here".into())?))
        }
        _ => at(error.row, error.to_string()),
    }
}

#[derive(Default)]
struct Assembly {
    builder: WorkloadBuilder,
    rows: usize,
    counters: Counters,
}

impl Assembly {
    fn add(&mut self, batch: Batch) -> Result<(), Fault> {
        let (mut failures, mut after) = (&batch.failures[..], &batch.after[..]);
        for (job, row) in batch.jobs.iter().zip(&batch.rows) {
            let TaskRow { submit, length, memory, cpu, priority, .. } = *row;
            let number = row.number.unwrap_or_else(|| self.counters.next(job));
            let failures = failures.split_off(..row.failures as usize).expect("the batch holds each row's list");
            let after = after.split_off(..row.after as usize).expect("the batch holds each row's list");
            self.builder.push(job, NewTask { number, submit, length, memory, cpu, priority, failures, after })?;
        }
        self.rows += batch.rows.len();
        Ok(())
    }
}

/// Numbers the tasks of each job from 0, for a file without a `task` column.
#[derive(Default)]
struct Counters {
    /// Jobs that came in order, as most do, and so need no hashing.
    rising: Vec<(JobName, u64)>,
    others: FxHashMap<JobName, u64>,
}

impl Counters {
    fn next(&mut self, job: &JobName) -> u64 {
        if self.rising.last().is_none_or(|(last, _)| last < job) {
            self.rising.push((job.clone(), 0));
        }
        let last = self.rising.len() - 1;
        let found = if self.rising[last].0 == *job {
            Ok(last)
        } else {
            self.rising.binary_search_by(|(name, _)| name.cmp(job))
        };
        let count = match found {
            Ok(index) => &mut self.rising[index].1,
            Err(_) => self.others.entry(job.clone()).or_default(),
        };
        *count += 1;
        *count - 1
    }
}
