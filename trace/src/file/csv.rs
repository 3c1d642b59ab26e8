//! The workload file as CSV.

use std::borrow::Borrow;
use std::io::{self, Write};

use gloudsim_engine::units::write_millionths;
use gloudsim_engine::workload::Workload;

use super::assembly::{Batch, TaskRow};
use super::summary::{self, Summaries};
use super::{AFTER, CPU, FAILURES, JOB, LAYOUT, LENGTH, MEMORY, PRIORITY, SUBMIT, TASK, fields};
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
    let mut summaries = Summaries::default();
    while let Some(row) = table.next_row()? {
        let name = row.bytes(JOB);
        batch.jobs.push(fields::read_csv_job(name).map_err(|problem| row.field_error(JOB, problem))?);
        let mut task = TaskRow { length: row.get(LENGTH)?, ..TaskRow::default() };
        if summaries.is_summary(row.line(), name, task.length) {
            return Err(row.error(summary::PROBLEM));
        }
        task.number = task.note(TASK, numbered.then(|| row.get(TASK)).transpose()?);
        task.submit = task.note(SUBMIT, row.optional(SUBMIT)?);
        task.memory = task.note(MEMORY, row.optional(MEMORY)?);
        task.cpu = task.note(CPU, row.optional(CPU)?);
        task.priority = task.note(PRIORITY, row.optional(PRIORITY)?);
        task.failures = fields::read_failures(row.bytes(FAILURES), &offsets, &mut batch.failures)
            .map_err(|problem| row.field_error(FAILURES, problem))?;
        task.after = fields::read_after(row.bytes(AFTER), &mut batch.after)
            .map_err(|problem| row.field_error(AFTER, problem))?;
        batch.rows.push(task);
        if batch.rows.len() == BATCH_ROWS {
            out.send(std::mem::take(&mut batch))?;
        }
    }
    match summaries.foot() {
        Some(line) => Err(TraceError::at(&source.path, line, summary::PROBLEM)),
        None => out.send(batch),
    }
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
