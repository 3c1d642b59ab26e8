//! The workload file as CSV.

use std::borrow::Borrow;
use std::io::{self, Write};

use gloudsim_engine::units::write_millionths;
use gloudsim_engine::workload::Workload;

use super::{AFTER, Batch, CPU, FAILURES, JOB, LAYOUT, LENGTH, MEMORY, PRIORITY, SUBMIT, TASK, TaskRow, fields};
use crate::TraceError;
use crate::pipeline::{BATCH_ROWS, Outlet};
use crate::source::Source;
use crate::table::Notation;

pub(super) fn read(source: &Source, out: &Outlet<Batch>) -> Result<(), TraceError> {
    let mut table = source.table()?;
    let numbered = table.has(TASK);
    let mut batch = Batch::default();
    // A spreadsheet leaves the offsets of failures as they are, whatever it does to the columns of numbers.
    let offsets = Notation::default();
    let (mut rows, mut total) = (0u64, 0u64);
    while let Some(row) = table.next_row()? {
        let name = row.bytes(JOB);
        let failures = fields::read_failures(row.bytes(FAILURES), &offsets, &mut batch.failures);
        let after = fields::read_after(row.bytes(AFTER), &mut batch.after);
        batch.jobs.push(fields::read_csv_job(name).map_err(|problem| row.field_error(JOB, problem))?);
        let task = TaskRow {
            number: numbered.then(|| row.get(TASK)).transpose()?,
            submit: row.optional(SUBMIT)?.unwrap_or_default(),
            length: row.get(LENGTH)?,
            memory: row.optional(MEMORY)?.unwrap_or_default(),
            cpu: row.optional(CPU)?.unwrap_or_default(),
            priority: row.optional(PRIORITY)?.unwrap_or_default(),
            failures: failures.map_err(|problem| row.field_error(FAILURES, problem))?,
            after: after.map_err(|problem| row.field_error(AFTER, problem))?,
        };
        if rows > 1 && task.length.0.abs_diff(total) < 1_000_000 && is_total(name) {
            return Err(row.error("the row holds the total of the rows above, and is no task; delete it"));
        }
        (rows, total) = (rows + 1, total.saturating_add(task.length.0));
        batch.rows.push(task);
        if batch.rows.len() == BATCH_ROWS {
            out.send(std::mem::take(&mut batch))?;
        }
    }
    out.send(batch)
}

fn is_total(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_lowercase();
    name.contains("total") || name.starts_with("sum")
}

/// The line of the row with this index.
pub(super) fn line_of(source: &Source, index: usize) -> Result<u64, TraceError> {
    let mut table = source.table()?;
    for _ in 0..index {
        table.next_row()?;
    }
    Ok(table.next_row()?.map_or(0, |row| row.line()))
}

pub(super) fn write(mut pieces: impl Iterator<Item = impl Borrow<Workload>>, mut file: impl Write) -> io::Result<()> {
    writeln!(file, "{}", LAYOUT.columns.iter().map(|column| column.name).collect::<Vec<_>>().join(","))?;
    pieces.try_for_each(|piece| write_rows(piece.borrow(), &mut file))
}

fn write_rows(workload: &Workload, mut file: impl Write) -> io::Result<()> {
    let mut out = Vec::new();
    for (id, task) in workload.task_ids().zip(workload.tasks()) {
        fields::write_job(workload.job_name(task.job), &mut out);
        out.push(b',');
        fields::write_integer(task.number, &mut out);
        for millionths in [task.submit.0, task.length.0, task.memory.0, task.cpu.0] {
            out.push(b',');
            write_millionths(millionths, &mut out);
        }
        out.push(b',');
        fields::write_integer(task.priority.into(), &mut out);
        out.push(b',');
        fields::write_failures(workload, id, &mut out);
        out.push(b',');
        fields::write_after(workload, id, &mut out);
        out.push(b'\n');
        if out.len() >= 1 << 18 {
            file.write_all(&out)?;
            out.clear();
        }
    }
    file.write_all(&out)
}
