//! Reads the workload file as Parquet.

use std::fmt::Display;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use gloudsim_engine::Span;
use gloudsim_engine::workload::{JobName, MAX_TASKS};
use parquet::column::reader::get_column_reader;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;

use super::assembly::{Batch, TaskRow};
use super::parquet_column::{Cell, Cells, Trouble, refusal};
use super::{AFTER, CPU, FAILURES, JOB, LAYOUT, LENGTH, MEMORY, PRIORITY, SUBMIT, TASK};
use super::{VERSION, VERSION_KEY, fields};
use crate::error::quoted;
use crate::pipeline::{BATCH_ROWS, Outlet};
use crate::table::Notation;
use crate::{TraceError, input};

/// Row groups are read together up to this many rows, so that tiny ones do not each cost a thread.
const ROWS_FOR_A_THREAD: usize = 1 << 16;

pub(super) struct ParquetFile {
    path: PathBuf,
    metadata: ParquetMetaData,
    /// For each column of the layout, its leaf in the file.
    places: Vec<Option<usize>>,
    /// The index of each row group's first row, and then the number of rows.
    starts: Vec<usize>,
    pub(super) rows: usize,
    pub(super) unread: Vec<String>,
}

fn damaged(path: &Path, problem: impl Display) -> TraceError {
    TraceError::bad(path, format!("it cannot be read as Parquet, and may be cut off or damaged ({problem})"))
}

/// The Parquet library panics on some damaged files. That is bad input, and the user is shown no crash.
fn guarded<T>(path: &Path, read: impl FnOnce() -> Result<T, TraceError>) -> Result<T, TraceError> {
    thread_local!(static GUARDED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let show = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                show(panic);
            }
        }));
    });
    GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    GUARDED.set(false);
    result.unwrap_or_else(|_| Err(damaged(path, "its parts contradict each other")))
}

impl ParquetFile {
    pub(super) fn open(path: &Path) -> Result<ParquetFile, TraceError> {
        let file = input::open_raw(path)?;
        let parse = || ParquetMetaDataReader::new().parse_and_finish(&file).map_err(|error| damaged(path, error));
        let metadata = guarded(path, parse)?;
        let about = metadata.file_metadata();
        let version = about.key_value_metadata().into_iter().flatten().find(|pair| pair.key == VERSION_KEY);
        if let Some(version) = version.and_then(|pair| pair.value.as_ref())
            && !version.parse().is_ok_and(|version: u32| version <= VERSION)
        {
            let version = quoted(version.as_bytes());
            let problem = format!("it is a workload file of version {version}; this GloudSim reads up to {VERSION}");
            return Err(TraceError::bad(path, problem));
        }
        let leaves = about.schema_descr().columns();
        let names: Vec<String> =
            leaves.iter().map(|leaf| leaf.path().parts().first().cloned().unwrap_or_default()).collect();
        let places = LAYOUT.find(names.iter().map(String::as_bytes));
        let mut unread = LAYOUT.check_names(&names, &places).map_err(|problem| TraceError::bad(path, problem))?;
        unread.retain(|name| !name.starts_with("\"__index_level_"));
        for (column, place) in places.iter().enumerate() {
            let Some(leaf) = place.map(|place| &leaves[place]) else { continue };
            let is_list = leaf.max_rep_level() > 0 && !matches!(column, FAILURES | AFTER);
            if let Some(problem) = refusal(leaf).or(is_list.then_some("holds lists; expected one value in a row")) {
                return Err(TraceError::bad(path, format!("the column `{}` {problem}", LAYOUT.columns[column].name)));
            }
        }
        let (mut starts, mut rows) = (vec![0], 0usize);
        for group in metadata.row_groups() {
            rows = rows.saturating_add(group.num_rows().try_into().map_err(|error| damaged(path, error))?);
            starts.push(rows);
        }
        if rows > MAX_TASKS {
            return Err(TraceError::bad(
                path,
                format!("it has {rows} rows; a workload holds at most {MAX_TASKS} tasks"),
            ));
        }
        Ok(ParquetFile { path: path.into(), metadata, places, starts, rows, unread })
    }

    /// The runs of row groups that are each read by one thread.
    pub(super) fn runs(&self) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for group in 0..self.metadata.num_row_groups() {
            match runs.last_mut() {
                Some(run) if self.starts[group] - self.starts[run.start] < ROWS_FOR_A_THREAD => run.end += 1,
                _ => runs.push(group..group + 1),
            }
        }
        runs
    }

    pub(super) fn read(&self, run: &Range<usize>, out: &Outlet<Batch>) -> Result<(), TraceError> {
        let mut batch = Batch::default();
        guarded(&self.path, || run.clone().try_for_each(|group| self.read_group(group, &mut batch, out)))
    }

    fn read_group(&self, group: usize, batch: &mut Batch, out: &Outlet<Batch>) -> Result<(), TraceError> {
        // Its own descriptor, since the library seeks in it.
        let file = Arc::new(input::open_raw(&self.path)?);
        let (start, end) = (self.starts[group], self.starts[group + 1]);
        let mut columns = Vec::new();
        for (column, place) in self.places.iter().enumerate() {
            let Some(chunk) = place.map(|place| self.metadata.row_group(group).column(place)) else { continue };
            let pages = SerializedPageReader::new(file.clone(), chunk, end - start, None);
            let pages = Box::new(pages.map_err(|error| damaged(&self.path, error))?);
            let reader = get_column_reader(chunk.column_descr_ptr(), pages);
            columns.push((column, Cells::new(reader, chunk.column_descr_ptr())));
        }
        for first in (start..end).step_by(BATCH_ROWS) {
            let rows = BATCH_ROWS.min(end - first);
            batch.rows.resize(rows, TaskRow::default());
            for (column, cells) in &mut columns {
                fill(batch, *column, cells).map_err(|trouble| match trouble {
                    Trouble::File(problem) => damaged(&self.path, problem),
                    Trouble::Value(row, text, problem) => {
                        let (name, text) = (LAYOUT.columns[*column].name, quoted(&text));
                        let value = if text == "\"\"" { "empty" } else { &text };
                        TraceError::bad(&self.path, format!("row {}: `{name}` is {value}: {problem}", first + row + 1))
                    }
                })?;
            }
            batch.send(out)?;
        }
        Ok(())
    }
}

/// Reads one column into a batch.
fn fill(batch: &mut Batch, column: usize, cells: &mut Cells) -> Result<(), Trouble> {
    let Batch { jobs, rows, failures, after } = batch;
    let (count, notation) = (rows.len(), Notation::default());
    match column {
        JOB => cells.visit(
            count,
            #[inline(always)]
            |row, cell| {
                if row == jobs.len() {
                    jobs.push(match cell {
                        Cell::Text(text) => fields::read_job(text)?,
                        _ => JobName::Number(cell.integer(&notation)?.unwrap_or_default()),
                    });
                }
                Ok(())
            },
        ),
        TASK => cells.visit(
            count,
            #[inline(always)]
            |row, cell| cell.integer(&notation).map(|number| rows[row].number = rows[row].note(TASK, number)),
        ),
        PRIORITY => cells.visit(
            count,
            #[inline(always)]
            |row, cell| {
                let priority = rows[row].note(PRIORITY, cell.integer(&notation)?).try_into();
                rows[row].priority = priority.map_err(|_| format!("expected at most {}", u32::MAX))?;
                Ok(())
            },
        ),
        FAILURES => cells.visit(count, |row, cell| {
            fields::read_failures(&cell.text(), &notation, failures).map(|added| rows[row].failures += added)
        }),
        AFTER => cells
            .visit(count, |row, cell| fields::read_after(&cell.text(), after).map(|added| rows[row].after += added)),
        SUBMIT => fill_amounts(rows, SUBMIT, cells, |row| &mut row.submit.0),
        LENGTH => fill_amounts(rows, LENGTH, cells, |row| &mut row.length.0),
        MEMORY => fill_amounts(rows, MEMORY, cells, |row| &mut row.memory.0),
        _ => fill_amounts(rows, CPU, cells, |row| &mut row.cpu.0),
    }?;
    let empty = match column {
        JOB => Some(jobs.len()).filter(|&filled| filled < count),
        TASK | LENGTH => rows.iter().position(|row| !row.has(column)),
        _ => None,
    };
    empty.map_or(Ok(()), |row| Err(Trouble::Value(row, Vec::new(), "expected a value".into())))
}

/// Reads a column of times or sizes into the `millionths` of each row.
fn fill_amounts(
    rows: &mut [TaskRow],
    column: usize,
    cells: &mut Cells,
    millionths: impl Fn(&mut TaskRow) -> &mut u64,
) -> Result<(), Trouble> {
    let notation = Notation::default();
    cells.visit(
        rows.len(),
        #[inline(always)]
        |row, cell| {
            let Some(number) = cell.float(&notation)? else { return Ok(()) };
            *millionths(&mut rows[row]) = Span::try_from_f64(number).map_err(|error| error.to_string())?.0;
            rows[row].given |= 1 << column;
            Ok(())
        },
    )
}
