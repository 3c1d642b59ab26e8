//! The workload file as CSV.

use std::borrow::Borrow;
use std::io::{self, Write};
use std::ops::Range;

use gloudsim_engine::TaskId;
use gloudsim_engine::units::write_millionths;
use gloudsim_engine::workload::{JobName, Workload};
use rayon::prelude::*;

use super::assembly::{Batch, TaskRow};
use super::summary::{self, Summaries};
use super::{AFTER, CPU, FAILURES, JOB, LAYOUT, LENGTH, MEMORY, PRIORITY, SUBMIT, TASK, fields};
use crate::TraceError;
use crate::pipeline::{BATCH_ROWS, Outlet};
use crate::source::Source;
use crate::table::Notation;

/// The rows that one thread writes, and the blocks of those that are held at once.
const BLOCK_ROWS: usize = 1 << 13;
const BLOCKS_AT_ONCE: usize = 16;

pub(super) fn read(source: &Source, out: &Outlet<Batch>) -> Result<(), TraceError> {
    let mut table = source.table()?;
    let numbered = table.has(TASK);
    let mut batch = Batch::default();
    // A spreadsheet leaves the offsets of failures as they are, whatever it does to the columns of numbers.
    let offsets = Notation::default();
    let mut summaries = Summaries::default();
    while let Some(row) = table.next_row()? {
        let name = row.bytes(JOB);
        let job = match row.plain(JOB).filter(|_| !name.starts_with(b"0")) {
            Some(number) => JobName::Number(number),
            None => fields::read_csv_job(name).map_err(|problem| row.field_error(JOB, problem))?,
        };
        let mut task = TaskRow { length: row.get(LENGTH)?, ..TaskRow::default() };
        if summaries.is_summary(row.line(), if let JobName::Text(_) = job { name } else { b"" }, task.length) {
            return Err(row.error(summary::PROBLEM));
        }
        batch.jobs.push(job);
        task.number = task.note(TASK, numbered.then(|| row.get(TASK)).transpose()?);
        task.submit = task.note(SUBMIT, row.optional(SUBMIT)?);
        task.memory = task.note(MEMORY, row.optional(MEMORY)?);
        task.cpu = task.note(CPU, row.optional(CPU)?);
        task.priority = task.note(PRIORITY, row.optional(PRIORITY)?);
        if let text @ [_, ..] = row.bytes(FAILURES) {
            let failures = fields::read_failures(text, &offsets, &mut batch.failures);
            task.failures = failures.map_err(|problem| row.field_error(FAILURES, problem))?;
        }
        if let text @ [_, ..] = row.bytes(AFTER) {
            task.after =
                fields::read_after(text, &mut batch.after).map_err(|problem| row.field_error(AFTER, problem))?;
        }
        batch.rows.push(task);
        if batch.rows.len() == BATCH_ROWS {
            batch.send(out)?;
        }
    }
    match summaries.foot() {
        Some(line) => Err(TraceError::at(&source.path, line, summary::PROBLEM)),
        None => batch.send(out),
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

pub(super) fn write(pieces: impl Iterator<Item = impl Borrow<Workload>>, mut file: impl Write) -> io::Result<()> {
    writeln!(file, "{}", LAYOUT.columns.iter().map(|column| column.name).collect::<Vec<_>>().join(","))?;
    for piece in pieces {
        let workload = piece.borrow();
        for blocks in super::blocks(workload, BLOCK_ROWS).chunks(BLOCKS_AT_ONCE) {
            let texts: Vec<_> = blocks.par_iter().map(|rows| text(workload, rows)).collect();
            texts.iter().try_for_each(|text| file.write_all(text))?;
        }
    }
    Ok(())
}

fn text(workload: &Workload, rows: &Range<usize>) -> Vec<u8> {
    let mut out = Vec::with_capacity(64 * rows.len());
    for id in rows.clone().map(|row| TaskId(row as u32)) {
        let task = workload.task(id);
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
    }
    out
}
