//! Writes the workload file as Parquet.

use std::borrow::Borrow;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use gloudsim_engine::TaskId;
use gloudsim_engine::workload::{JobName, Task, Workload};
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::{ColumnDescPtr, Type};
use rayon::prelude::*;

use super::{FAILURES, JOB, LAYOUT, LENGTH, MEMORY, SUBMIT, TASK, VERSION, VERSION_KEY, fields};
use crate::pipeline::BATCH_ROWS;

/// Few enough that a reader can spread a modest file over its cores.
const GROUP_ROWS: usize = 1 << 17;

/// The row groups that are encoded at once.
const GROUPS_AT_ONCE: usize = 4;

pub(super) fn write(pieces: impl Iterator<Item = impl Borrow<Workload>>, file: &File) -> Result<()> {
    let mut pieces = pieces.peekable();
    let schema = pieces.peek().map_or_else(|| schema(&Workload::default()), |first| schema(first.borrow()))?;
    let mut writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties()))?;
    pieces.try_for_each(|piece| write_groups(piece.borrow(), &mut writer))?;
    writer.close().map(drop)
}

fn schema(workload: &Workload) -> Result<Type> {
    let is_integer = |job| matches!(workload.job_name(job), JobName::Number(number) if i64::try_from(*number).is_ok());
    let job = if workload.job_ids().all(is_integer) { "int64 job" } else { "binary job (STRING)" };
    let huge_numbers = workload.tasks().iter().any(|task| i64::try_from(task.number).is_err());
    let task = if huge_numbers { "int64 task (INTEGER(64, false))" } else { "int64 task" };
    parse_message_type(&format!(
        "message workload {{
            required {job}; required {task}; required double submit_s; required double length_s;
            required double memory_mib; required double cpu; required int64 priority;
            optional binary failures (STRING); optional binary after (STRING);
        }}"
    ))
}

fn write_groups(workload: &Workload, writer: &mut SerializedFileWriter<&File>) -> Result<()> {
    let properties = writer.properties().clone();
    let columns = writer.schema_descr().columns().to_vec();
    for groups in super::blocks(workload, GROUP_ROWS).chunks(GROUPS_AT_ONCE) {
        let encode_group = |rows: &Range<usize>| {
            let chunks = columns.par_iter().enumerate();
            chunks.map(|(index, column)| encode(workload, rows, index, column, &properties)).collect::<Result<Vec<_>>>()
        };
        for chunks in groups.par_iter().map(encode_group).collect::<Result<Vec<_>>>()? {
            let mut group = writer.next_row_group()?;
            chunks.into_iter().try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))?;
            group.close()?;
        }
    }
    Ok(())
}

fn properties() -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_write_batch_size(BATCH_ROWS)
        .set_dictionary_enabled(false)
        .set_encoding(Encoding::PLAIN)
        .set_key_value_metadata(Some(vec![KeyValue::new(VERSION_KEY.into(), VERSION.to_string())]));
    for name in ["memory_mib", "cpu", "priority"] {
        properties = properties.set_column_dictionary_enabled(name.into(), true);
    }
    // Rows are in order of job, so its least and greatest values let a query skip row groups.
    properties.set_column_statistics_enabled(LAYOUT.columns[JOB].name.into(), EnabledStatistics::Chunk).build()
}

/// Encodes one column of one row group.
fn encode(
    workload: &Workload,
    rows: &Range<usize>,
    index: usize,
    column: &ColumnDescPtr,
    properties: &WriterPropertiesPtr,
) -> Result<(Bytes, ColumnCloseResult)> {
    let mut sink = TrackedWrite::new(Vec::new());
    let mut writer =
        get_column_writer(column.clone(), properties.clone(), Box::new(SerializedPageWriter::new(&mut sink)));
    for start in rows.clone().step_by(BATCH_ROWS) {
        let tasks = &workload.tasks()[start..rows.end.min(start + BATCH_ROWS)];
        match &mut writer {
            ColumnWriter::Int64ColumnWriter(writer) => {
                let integer = |task: &Task| match (index, workload.job_name(task.job)) {
                    (JOB, JobName::Number(number)) => number.cast_signed(),
                    (TASK, _) => task.number.cast_signed(),
                    _ => task.priority.into(),
                };
                writer.write_batch(&tasks.iter().map(integer).collect::<Vec<_>>(), None, None)?
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                let float = |task: &Task| match index {
                    SUBMIT => task.submit.as_f64(),
                    LENGTH => task.length.as_f64(),
                    MEMORY => task.memory.as_f64(),
                    _ => task.cpu.as_f64(),
                };
                writer.write_batch(&tasks.iter().map(float).collect::<Vec<_>>(), None, None)?
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                let (values, present) = texts(workload, start..start + tasks.len(), index);
                writer.write_batch(&values, (index != JOB).then_some(&present), None)?
            }
            _ => unreachable!("the schema has no other type"),
        };
    }
    let closed = writer.close()?;
    Ok((sink.into_inner()?.into(), closed))
}

/// The texts of a column that are not empty, and for each row whether it has one.
fn texts(workload: &Workload, rows: Range<usize>, index: usize) -> (Vec<ByteArray>, Vec<i16>) {
    let (mut text, mut spans, mut present) = (Vec::new(), Vec::new(), Vec::with_capacity(rows.len()));
    for id in rows.map(|row| TaskId(row as u32)) {
        let start = text.len();
        match index {
            JOB => text.extend_from_slice(workload.job_name(workload.task(id).job).to_string().as_bytes()),
            FAILURES => fields::write_failures(workload, id, &mut text),
            _ => fields::write_after(workload, id, &mut text),
        }
        present.push(i16::from(text.len() > start));
        if text.len() > start || index == JOB {
            spans.push(start..text.len());
        }
    }
    let text = Bytes::from(text);
    (spans.into_iter().map(|span| text.slice(span).into()).collect(), present)
}
