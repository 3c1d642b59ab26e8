//! The workload file: one row for each task, as CSV or Parquet.

mod assembly;
mod csv;
mod fields;
mod parquet_column;
mod parquet_read;
mod parquet_write;
mod summary;

use std::borrow::Borrow;
use std::ops::Range;
use std::path::Path;

pub(crate) use assembly::read;
use gloudsim_engine::workload::Workload;

use crate::table::{Column, Layout};
use crate::{TraceError, output};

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
            let mut gzip = output::gzip(file);
            csv::write(pieces, &mut gzip)?;
            gzip.finish().map(drop)
        }
        FileForm::Parquet => Ok(parquet_write::write(pieces, file)?),
    })
}

/// The rows of a workload in blocks of a size.
fn blocks(workload: &Workload, rows: usize) -> Vec<Range<usize>> {
    let tasks = workload.tasks().len();
    (0..tasks).step_by(rows).map(|start| start..tasks.min(start + rows)).collect()
}
