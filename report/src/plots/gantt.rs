//! A timeline for each VM.

use gloudsim_engine::record::EventKind;

use super::TimeAxis;
use crate::chart::{Chart, grouped};
use crate::stored::{Event, Lanes, Seat, ends_attempt};

const MOST_VMS: usize = 128;
/// With more lanes than this, each VM has one row for all its tasks.
const MOST_LANES: usize = 40;
/// The chart stops at so many marks for each VM, past which they would hide each other.
const MOST_FOR_EACH_VM: usize = 300;
const MOST_IN_ALL: usize = 8000;
const MOST_ATTEMPTS: usize = 200_000;

pub(super) struct Gantt {
    vms: Vec<String>,
    all_vms: usize,
    lanes: Lanes,
    /// Attempts that have ended, with their ends.
    attempts: Vec<(Seat, u64)>,
    marks: Vec<(EventKind, Seat, u64)>,
    /// A VM, when it was lost and when it came back.
    outages: Vec<(usize, u64, Option<u64>)>,
    room: usize,
    end: u64,
    cut_short: bool,
}

impl Gantt {
    pub(super) fn new(mut vms: Vec<String>) -> Gantt {
        let all_vms = vms.len();
        vms.truncate(MOST_VMS);
        let (lanes, room) = (Lanes::new(&vms), (MOST_FOR_EACH_VM * vms.len().max(4)).min(MOST_IN_ALL));
        let (attempts, marks, outages) = Default::default();
        Gantt { vms, all_vms, lanes, attempts, marks, outages, room, end: 0, cut_short: false }
    }

    pub(super) fn add(&mut self, event: &Event<'_>) {
        use EventKind::{Checkpoint, ExtraFailure, Failure, Preempted, Restored, Revoked};
        use EventKind::{VmDown, VmReturned, VmRevoked, VmUp};
        if self.cut_short {
            return;
        }
        let Some(vm) = self.lanes.vm(event) else { return };
        if self.room == 0 || self.attempts.len() == MOST_ATTEMPTS {
            self.cut_short = true;
            return;
        }
        self.end = self.end.max(event.time);
        let marked = matches!(event.kind, Checkpoint | Restored | Failure | ExtraFailure | Preempted | Revoked);
        self.room -= usize::from(marked || matches!(event.kind, VmDown | VmRevoked));
        match event.kind {
            VmDown | VmRevoked => self.outages.push((vm, event.time, None)),
            VmUp | VmReturned => {
                if let Some(outage) = self.outages.iter_mut().rfind(|outage| outage.0 == vm && outage.2.is_none()) {
                    outage.2 = Some(event.time);
                }
            }
            kind => {
                let Some(seat) = self.lanes.follow(event) else { return };
                self.attempts.extend(ends_attempt(kind).then_some((seat, event.time)));
                self.marks.extend(marked.then_some((kind, seat, event.time)));
            }
        }
    }

    pub(super) fn chart(&self) -> Chart {
        let apart = self.lanes.counts.iter().map(|&count| count.max(1)).sum::<usize>() <= MOST_LANES;
        let (mut names, mut rows) = (Vec::new(), Vec::new());
        for (name, &count) in self.vms.iter().zip(&self.lanes.counts) {
            let first = names.len();
            match count {
                2.. if apart => names.extend((1..=count).map(|lane| format!("{name} #{lane}"))),
                _ => names.push(name.clone()),
            }
            rows.push(first..names.len());
        }
        let axis = TimeAxis::up_to(self.end as f64 / 1e6);
        let row = |seat: Seat| rows[seat.vm].start + if apart { seat.lane } else { 0 };
        let attempts =
            self.attempts.iter().copied().chain(self.lanes.under_way().into_iter().map(|seat| (seat, self.end)));
        let mut attempts: Vec<_> = attempts.map(|(seat, end)| (row(seat), seat.since, end)).collect();
        let joined = !apart || attempts.len() > MOST_IN_ALL;
        if joined {
            join(&mut attempts, self.end / 100);
        }
        let outages = self.outages.iter().flat_map(|&(vm, from, to)| {
            rows[vm].clone().map(move |row| (row, axis.of_micros(from), axis.of_micros(to.unwrap_or(self.end))))
        });
        // A restore follows its kill at once, so they stand at different heights.
        let marks = |kind| {
            let height = match kind {
                EventKind::Checkpoint => 0.0,
                EventKind::Restored => 0.24,
                _ => -0.24,
            };
            let marks = self.marks.iter().filter(move |mark| mark.0 == kind);
            marks.map(move |&(_, seat, time)| (row(seat) as f64 + height, axis.of_micros(time)))
        };
        Chart::new(
            "vm-timeline",
            if self.cut_short { "What each VM did at the start of the run" } else { "What each VM did" },
            "VM",
            axis.label,
        )
        .note(&self.note(apart))
        .categories(names)
        .horizontal()
        .wide()
        .reach_y(0.0)
        .spans(
            if joined { "busy" } else { "a task" },
            attempts.iter().map(|&(row, from, to)| (row, axis.of_micros(from), axis.of_micros(to))),
        )
        .points("checkpoint", marks(EventKind::Checkpoint))
        .points("restore", marks(EventKind::Restored))
        .spans("VM down or revoked", outages)
        .points("kill", marks(EventKind::Failure))
        // The next colour is too pale to show on a task.
        .points("", [])
        .points("preemption or revocation", marks(EventKind::Preempted).chain(marks(EventKind::Revoked)))
        .points("failure outside the workload", marks(EventKind::ExtraFailure))
    }

    fn note(&self, apart: bool) -> String {
        let mut note = String::from(match apart {
            true => "A VM has a row for each task that it runs at once.",
            false => "A VM's tasks share its row. Idle gaps under a hundredth of the axis are not shown.",
        });
        if self.all_vms > self.vms.len() {
            note += &format!(" These are the first {} of {} VMs.", self.vms.len(), grouped(self.all_vms as u64));
        }

        note + " For all of it in detail, use gloudsim report --perfetto."
    }
}

/// Joins the spans of each row that lie within `gap` of each other.
fn join(spans: &mut Vec<(usize, u64, u64)>, gap: u64) {
    spans.sort_unstable();
    spans.dedup_by(|next, kept| {
        let touches = next.0 == kept.0 && next.1 <= kept.2 + gap;
        if touches {
            kept.2 = kept.2.max(next.2);
        }
        touches
    });
}
