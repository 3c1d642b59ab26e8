//! Makes one workload of the rows of one or more files.

use std::hash::BuildHasher;

use gloudsim_engine::workload::{Failure, JobName, NewTask, Workload, WorkloadBuilder, WorkloadError, WorkloadProblem};
use gloudsim_engine::{Cpu, Memory, Time, Work};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{CPU, LAYOUT, MEMORY, PRIORITY, SUBMIT, TASK, csv, parquet_read};
use crate::pipeline::Outlet;
use crate::source::{Encoding, Source};
use crate::{ImportReport, TraceError, parts, pipeline};

/// The columns that have a value in every row or in none. An empty one among values could be 0, unknown, or the same as
/// in the row above.
const ALL_OR_NONE: u8 = 1 << SUBMIT | 1 << MEMORY | 1 << CPU;

/// A row of the file. Its lists are the next so many items of its batch's.
#[derive(Clone, Copy, Default)]
pub(super) struct TaskRow {
    /// A bit for each column of numbers in which it has a value.
    pub(super) given: u8,
    pub(super) number: u64,
    pub(super) submit: Time,
    pub(super) length: Work,
    pub(super) memory: Memory,
    pub(super) cpu: Cpu,
    pub(super) priority: u32,
    pub(super) failures: u32,
    pub(super) after: u32,
}

impl TaskRow {
    #[inline]
    pub(super) fn has(&self, column: usize) -> bool {
        self.given & 1 << column != 0
    }

    /// Notes whether the row has a value in a column, and returns that or 0.
    #[inline]
    pub(super) fn note<T: Default>(&mut self, column: usize, value: Option<T>) -> T {
        self.given |= u8::from(value.is_some()) << column;
        value.unwrap_or_default()
    }
}

/// Some rows on their way from a reader to the workload.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) jobs: Vec<JobName>,
    pub(super) rows: Vec<TaskRow>,
    pub(super) failures: Vec<Failure>,
    pub(super) after: Vec<u64>,
}

impl Batch {
    /// Hands it on, and starts again with no rows.
    pub(super) fn send(&mut self, out: &Outlet<Batch>) -> Result<(), TraceError> {
        *self = out.send(std::mem::take(self))?;
        self.jobs.clear();
        self.rows.clear();
        self.failures.clear();
        self.after.clear();
        Ok(())
    }
}

/// Reads one or more workload files as one table.
pub(crate) fn read(sources: &[Source], report: &mut ImportReport) -> Result<Workload, TraceError> {
    let mut first_rows = Vec::new();
    assemble(sources, &mut first_rows, report).or_else(|fault| Err(fault.place(sources, &first_rows)?))
}

/// Adds to `first_rows` the index of the first row of each file that it opens.
fn assemble(sources: &[Source], first_rows: &mut Vec<usize>, report: &mut ImportReport) -> Result<Workload, Fault> {
    let mut assembly = Assembly::default();
    let mut fingerprints = FxHashMap::default();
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
        if let Some(first) = assembly.fingerprint.take().and_then(|sum| fingerprints.insert(sum, &source.path)) {
            return Err(parts::given_twice(&source.path, first).into());
        }
    }
    if (1..assembly.rows).contains(&assembly.without_priority) {
        report.notes.push(format!("tasks without a `priority`, which is taken as 0: {}", assembly.without_priority));
    }
    report.rows = assembly.rows as u64;
    Ok(assembly.builder.finish()?)
}

/// An error that may still lack its file and line. Rows are counted through all files.
enum Fault {
    File(TraceError),
    Task(WorkloadError),
    Unfilled { column: usize, empty_row: usize, filled_row: usize },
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

impl Fault {
    /// Finds the file and line by reading again, which spares every good file a list of lines.
    fn place(self, sources: &[Source], first_rows: &[usize]) -> Result<TraceError, TraceError> {
        let at = |row: usize, problem: String| {
            let index = first_rows.partition_point(|&first| first <= row) - 1;
            let (source, row) = (&sources[index], row - first_rows[index]);
            Ok::<_, TraceError>(match source.encoding {
                Encoding::Parquet => TraceError::bad(&source.path, format!("row {}: {problem}", row + 1)),
                _ => TraceError::at(&source.path, csv::line_of(source, row)?, problem),
            })
        };
        match self {
            Fault::File(error) => Ok(error),
            Fault::Task(ref error @ WorkloadError { problem: WorkloadProblem::Duplicate { first_row }, .. }) => {
                at(error.row, format!("{error}\n  {}", at(first_row, "it is first listed here".into())?))
            }
            Fault::Task(error) => at(error.row, error.to_string()),
            Fault::Unfilled { column, empty_row, filled_row } => {
                let (name, other) = (LAYOUT.columns[column].name, at(filled_row, "this row has one".into())?);
                at(empty_row, format!("`{name}` has no value; expected one in every row or in none\n  {other}"))
            }
        }
    }
}

#[derive(Default)]
struct Assembly {
    builder: WorkloadBuilder,
    rows: usize,
    /// The columns in which the first row has values.
    given: Option<u8>,
    without_priority: usize,
    counters: Counters,
    /// A sum over this file's rows without a task number, which a copy of the file would add as further tasks.
    fingerprint: Option<u64>,
}

impl Assembly {
    fn add(&mut self, batch: &Batch) -> Result<(), Fault> {
        let (mut failures, mut after) = (&batch.failures[..], &batch.after[..]);
        for (job, row) in batch.jobs.iter().zip(&batch.rows) {
            let TaskRow { given, mut number, submit, length, memory, cpu, priority, .. } = *row;
            let differences = (given ^ *self.given.get_or_insert(given)) & ALL_OR_NONE;
            if differences != 0 {
                let column = differences.trailing_zeros() as usize;
                let (empty_row, filled_row) = if row.has(column) { (0, self.rows) } else { (self.rows, 0) };
                return Err(Fault::Unfilled { column, empty_row, filled_row });
            }
            self.without_priority += usize::from(!row.has(PRIORITY));
            let failures = failures.split_off(..row.failures as usize).expect("the batch holds each row's list");
            let after = after.split_off(..row.after as usize).expect("the batch holds each row's list");
            if !row.has(TASK) {
                number = self.counters.next(job);
                let hash = FxBuildHasher.hash_one((job, submit, length, memory, cpu, priority, failures.len(), after));
                // Squared, since sums of this hash alone hardly tell which row has which value.
                self.fingerprint = Some(self.fingerprint.unwrap_or(0).wrapping_add(hash.wrapping_mul(hash | 1)));
            }
            self.builder.push(job, NewTask { number, submit, length, memory, cpu, priority, failures, after })?;
            self.rows += 1;
        }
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
