//! The reports that a VM holds until the master has journaled them.

use std::collections::VecDeque;

use crate::message::{Change, Report};
use crate::{AttemptId, Time};

/// A report on its way to the master.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Held {
    /// Counts the VM's reports from 1.
    pub sequence: u64,
    /// When it happened, on the VM's clock. The wire carries its age, so clocks need not agree.
    pub at: Time,
    /// The report.
    pub report: Report,
}

/// Keeps each report until it is acknowledged, and sends it again on every new connection.
#[derive(Debug, Default)]
pub struct Outbox {
    held: VecDeque<Held>,
    /// How many of `held` went out on the present connection.
    sent: usize,
    pushed: u64,
}

impl Outbox {
    /// Adds a report.
    pub fn push(&mut self, at: Time, report: Report) {
        self.pushed += 1;
        self.held.push_back(Held { sequence: self.pushed, at, report });
    }

    /// The next report to send on the present connection.
    pub fn poll_send(&mut self) -> Option<&Held> {
        let next = self.held.get(self.sent)?;
        self.sent += 1;
        Some(next)
    }

    /// Forgets the reports up to `sequence`.
    pub fn acknowledge(&mut self, sequence: u64) {
        let count = self.held.partition_point(|held| held.sequence <= sequence);
        self.held.drain(..count);
        self.sent = self.sent.saturating_sub(count);
    }

    /// Begins a new connection. Returns the attempts that have reports waiting: the VM names these, beside the ones
    /// that it runs, when it joins.
    pub fn reconnect(&mut self) -> impl Iterator<Item = AttemptId> {
        self.sent = 0;
        // The report of an export names an attempt that this VM may never have run, or has forgotten.
        let reports = self.held.iter().map(|held| &held.report);
        reports.filter(|report| !matches!(report.change, Change::Exported { .. })).map(|report| report.attempt)
    }

    /// Whether everything is acknowledged.
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }
}
