//! Google's clusterdata-2019: unordered shards of JSON lines, or CSV exported from BigQuery.

use std::borrow::Cow;

use gloudsim_engine::workload::Workload;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny};

use super::attempts::Tasks;
use super::event::{Event, Micros, Priority, Share, Step};
use super::v2011::{self, TIME};
use crate::kind::Kind;
use crate::load::Import;
use crate::pipeline::Outlet;
use crate::source::{Encoding, Source};
use crate::table::{Column, Layout, Records, Row, WHOLE_LINES};
use crate::{ImportReport, TraceError};

const TYPE: Column = Column::required("type");
const COLLECTION: Column = Column::required("collection_id");

pub(crate) const INSTANCE_EVENTS: Layout = Layout {
    name: "Google 2019 instance_events",
    columns: &[
        TIME,
        COLLECTION,
        Column::required("instance_index"),
        TYPE,
        Column::required("priority"),
        Column::optional("resource_request.cpus").or(&["cpus"]),
        Column::optional("resource_request.memory").or(&["memory"]),
        Column::optional("collection_type"),
    ],
    shapes: &[],
};

pub(crate) const COLLECTION_EVENTS: Layout = Layout {
    name: "Google 2019 collection_events",
    columns: &[TIME, COLLECTION, Column::required("start_after_collection_ids")],
    shapes: &[],
};

pub(crate) const MACHINE_EVENTS: Layout = Layout {
    name: "Google 2019 machine_events",
    columns: &[
        TIME,
        Column::required("machine_id"),
        TYPE,
        Column::required("capacity.cpus"),
        Column::required("capacity.memory"),
    ],
    shapes: &[],
};

/// The table that a file of JSON lines holds, by the fields of its first lines.
pub(crate) fn json_table(head: &[u8]) -> Option<Kind> {
    let has = |field: &str| memchr::memmem::find(head, format!("\"{field}\"").as_bytes()).is_some();
    if !head.trim_ascii_start().starts_with(b"{") || !has("type") || !has("time") {
        None
    } else if has("instance_index") || has("resource_request") {
        Some(Kind::InstanceEvents)
    } else if has("collection_id") {
        Some(Kind::CollectionEvents)
    } else {
        has("machine_id").then_some(Kind::MachineEvents2019)
    }
}

/// An integer that is written as a string, so that no reader takes it through a float, or as a number.
#[derive(Clone, Copy, Default)]
pub(super) struct Integer(pub(super) u64);

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Integer, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Integer;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a whole number that is not negative")
            }

            fn visit_u64<E>(self, number: u64) -> Result<Integer, E> {
                Ok(Integer(number))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Integer, E> {
                text.parse().map(Integer).map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
            }
        }
        from.deserialize_any(Visitor)
    }
}

/// A request or a capacity.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Resources {
    cpus: Option<f64>,
    memory: Option<f64>,
}

impl Resources {
    /// The CPU and the memory.
    pub(super) fn shares(resources: Option<Resources>) -> Result<[Option<f64>; 2], String> {
        let Resources { cpus, memory } = resources.unwrap_or_default();
        let checked = |share: Option<f64>| share.map(|share| Share::new(share).map(|share| share.0)).transpose();
        Ok([checked(cpus)?, checked(memory)?])
    }
}

/// Sends what `from_json` makes of each line of a file, or `from_row` of each row if it is a table.
pub(super) fn read<T>(
    source: &Source,
    out: &Outlet<Vec<T>>,
    from_json: impl Fn(&[u8]) -> Result<T, Cow<'static, str>>,
    from_row: impl Fn(&Row<'_>) -> Result<T, TraceError>,
) -> Result<(), TraceError> {
    if let Encoding::Text(_) = source.encoding {
        let mut table = source.table()?;
        return out.send_all(|| table.next_row()?.map(|row| from_row(&row)).transpose());
    }
    let mut lines = Records::open(&source.path, WHOLE_LINES)?;
    out.send_all(|| {
        if !lines.advance()? {
            return Ok(None);
        }
        let line = lines.record();
        from_json(line.bytes()).map(Some).map_err(|problem| TraceError::at(&source.path, line.line, problem))
    })
}

/// Parses one line.
pub(super) fn parse<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, String> {
    // Checking the whole line once is quicker than checking each string in it.
    let parsed = str::from_utf8(line).map_or_else(|_| serde_json::from_slice(line), serde_json::from_str);
    parsed.map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
}

pub(crate) fn import(import: &Import<'_>, report: &mut ImportReport) -> Result<Workload, TraceError> {
    let (tasks, repeats) =
        super::replay_unordered(import, &import.table(Kind::InstanceEvents), read_events, |_, _| {})?;
    count_dependencies(import, &tasks, report)?;
    report.notes.extend(repeats.map(|repeats| format!("{repeats}; each counts once")));
    // Nothing tells how many shards a cell has, but each that is missing takes submissions with it.
    let percent = 100.0 * tasks.unsubmitted_share();
    if percent >= 0.5 {
        report.notes.push(format!(
            "{percent:.1}% of the tasks lack their submission; if shards are missing, kept tasks lack attempts too"
        ));
    }
    tasks.finish(report)
}

fn step(code: u64, collection_type: u64) -> Result<Step, &'static str> {
    match code {
        11.. => Err("expected an event type from 0 to 10"),
        _ if collection_type == 1 => Ok(Step::Alloc),
        0 => Ok(Step::Submit),
        3..=8 => Ok(Step::ALL[code as usize - 2]),
        _ => Ok(Step::Update),
    }
}

fn read_events(source: &Source, out: &Outlet<Vec<Event>>) -> Result<(), TraceError> {
    #[derive(Deserialize)]
    struct Line {
        time: Option<Integer>,
        r#type: Option<Integer>,
        collection_id: Integer,
        instance_index: Option<Integer>,
        collection_type: Option<Integer>,
        priority: Option<Integer>,
        resource_request: Option<Resources>,
    }
    let from_json = |line: &[u8]| {
        let line: Line = parse(line)?;
        // A field that is left out has the schema's default.
        let number = |field: Option<Integer>| field.unwrap_or_default().0;
        let [cpu, memory] = Resources::shares(line.resource_request)?.map(|share| share.unwrap_or(f64::NAN));
        Ok(Event {
            time: Micros::new(number(line.time))?.0,
            job: line.collection_id.0,
            task: number(line.instance_index).try_into().map_err(|_| "expected an instance_index below 2^32")?,
            priority: Priority::new(number(line.priority))?.0,
            step: step(number(line.r#type), number(line.collection_type))?,
            cpu,
            memory,
        })
    };
    read(source, out, from_json, |row| {
        let step = step(row.get(3)?, row.optional(7)?.unwrap_or(0));
        v2011::event(row, step.map_err(|problem| row.field_error(3, problem))?)
    })
}

/// A workload has no dependencies between jobs, so the user is told of those that the trace has.
fn count_dependencies(import: &Import<'_>, tasks: &Tasks, report: &mut ImportReport) -> Result<(), TraceError> {
    #[derive(Deserialize)]
    struct Line {
        collection_id: Integer,
        start_after_collection_ids: Option<Vec<IgnoredAny>>,
    }
    let read_jobs = |source: &Source, out: &Outlet<Vec<(u64, bool)>>| {
        let from_json = |line: &[u8]| {
            let line: Line = parse(line)?;
            Ok((line.collection_id.0, line.start_after_collection_ids.is_some_and(|ids| !ids.is_empty())))
        };
        read(source, out, from_json, |row| Ok((row.get(1)?, row.bytes(2).iter().any(u8::is_ascii_digit))))
    };
    let mut waiting = FxHashSet::default();
    import.read(&import.table(Kind::CollectionEvents), read_jobs, |_, jobs| {
        report.rows += jobs.len() as u64;
        waiting.extend(jobs.drain(..).filter(|&(_, waits)| waits).map(|(job, _)| job));
        Ok::<_, TraceError>(())
    })?;
    let kept = waiting.into_iter().filter(|&job| tasks.keeps_job(job)).count();
    if kept > 0 {
        report.notes.push(format!("kept jobs that wait for other jobs in the trace, and not in the workload: {kept}"));
    }
    Ok(())
}
