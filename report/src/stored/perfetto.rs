//! A run's events in Chrome's trace format, which Perfetto opens: a process for each VM, and a thread for each lane.
//!
//! Every slice is a complete (`X`) event. At one instant Perfetto takes those first, longest first, and `B` events
//! last, so an attempt that began with a `B` would lie inside its own launch.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use gloudsim_engine::record::EventKind;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Event, Lanes, StoredRun, ends_attempt};
use crate::Error;
use crate::statistics::millionths;
use crate::table::Field;

/// The process that holds the counts of tasks, and the events of no VM. VMs follow it.
const MASTER: usize = 1;

/// Writes events one at a time, and keeps the first error.
struct Trace {
    out: BufWriter<File>,
    separator: &'static str,
    written: io::Result<()>,
    /// Perfetto tells threads apart by their id alone, so each lane of each VM gets its own.
    threads: Vec<Vec<Thread>>,
    next_thread: usize,
}

#[derive(Clone, Copy)]
struct Thread {
    id: usize,
    /// The end of its last slice.
    drawn_to: u64,
}

/// A slice on a lane, or without a duration an instant.
#[derive(Serialize)]
struct OnLane<'a> {
    ph: &'static str,
    name: &'a str,
    pid: usize,
    tid: usize,
    ts: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<u64>,
    args: Args<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Args<'a> {
    Attempt { attempt: u32, memory_mib: f64, end: &'a str },
    Part { store: &'a str, operation_s: f64 },
    Instant { job: Field<'a>, task: Field<'a>, detail: &'a str },
}

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl StoredRun {
    /// Writes the run's events to `path` for Perfetto.
    pub fn export_perfetto(&self, path: &Path) -> Result<(), Error> {
        if !self.manifest.all_events {
            let problem = "the run did not record its events; run it again with --set output.events=true";
            return Err(Error::reading(&self.folder)(problem.into()));
        }
        let (vms, samples) = (self.vms()?, self.timeline()?);
        let mut trace = Trace {
            out: BufWriter::with_capacity(1 << 17, File::create(path).map_err(Error::writing(path))?),
            separator: "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n",
            written: Ok(()),
            threads: vec![Vec::new(); vms.len()],
            next_thread: MASTER + 1 + vms.len(),
        };
        for (name, pid) in ["master"].into_iter().chain(vms.iter().map(String::as_str)).zip(MASTER..) {
            trace.add(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }));
        }
        for sample in samples {
            let args = json!({ "queued": sample.queued, "running": sample.running, "finished": sample.finished });
            trace.add(
                json!({ "ph": "C", "name": "tasks", "pid": MASTER, "ts": millionths(sample.time_s), "args": args }),
            );
        }
        let mut lanes = Lanes::new(&vms);
        self.read_events(|event| trace.add_event(event, &mut lanes))?;
        let Trace { mut out, written, .. } = trace;
        written.and_then(|()| out.write_all(b"\n]}\n")).and_then(|()| out.flush()).map_err(Error::writing(path))
    }
}

impl Trace {
    fn add(&mut self, event: impl Serialize) {
        if self.written.is_ok() {
            let parted = self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes());
            self.written = parted.and_then(|()| Ok(serde_json::to_writer(&mut self.out, &event)?));
        }
    }

    fn add_event(&mut self, event: &Event<'_>, lanes: &mut Lanes) {
        let &Event { time, kind, job, task, attempt, memory_mib, ref store, ref detail, .. } = event;
        let Some(seat) = lanes.follow(event) else {
            let pid = lanes.vm(event).map_or(MASTER, |vm| MASTER + 1 + vm);
            let args = Args::Instant { job, task, detail };
            return self.add(json!({ "ph": "i", "s": "p", "name": kind.name(), "pid": pid, "ts": time, "args": args }));
        };
        let pid = MASTER + 1 + seat.vm;
        if seat.lane == self.threads[seat.vm].len() {
            let (tid, args) = (self.next_thread, json!({ "name": format!("lane {}", seat.lane + 1) }));
            self.add(json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args }));
            self.threads[seat.vm].push(Thread { id: tid, drawn_to: 0 });
            self.next_thread += 1;
        }
        let (thread, ts) = (&mut self.threads[seat.vm][seat.lane], seat.reached.max(time));
        let tid = thread.id;
        let slice = |name, ts: u64, end: u64, args| OnLane { ph: "X", name, pid, tid, ts, dur: Some(end - ts), args };
        let name = ends_attempt(kind).then(|| format!("job {job} task {task}"));
        let args = Args::Attempt { attempt, memory_mib, end: kind.name() };
        let whole = name.as_deref().map(|name| slice(name, seat.since, ts, args));
        // Slices must nest, though an agent's clock differs a little from the master's.
        let mut part = |name, began: u64| {
            let start = ts.saturating_sub(began).max(seat.since).max(thread.drawn_to);
            thread.drawn_to = ts.min(start + event.cost);
            slice(name, start, thread.drawn_to, Args::Part { store, operation_s: event.operation as f64 / 1e6 })
        };
        let within = match kind {
            EventKind::Placed | EventKind::Finished => None,
            EventKind::Launched => Some(part("launch", event.cost)),
            EventKind::Restored => Some(part("restore", event.cost)),
            EventKind::Checkpoint => Some(part("checkpoint", event.operation.max(event.cost))),
            _ => {
                let args = Args::Instant { job, task, detail };
                Some(OnLane { ph: "i", name: kind.name(), pid, tid, ts, dur: None, args })
            }
        };
        whole.into_iter().chain(within).for_each(|event| self.add(event));
    }
}
