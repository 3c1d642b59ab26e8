//! Reports that can wait. While no decision depends on how far a running attempt has come, a driver may hold back its
//! start and its checkpoints, and hand them over in one piece.

use super::table::Stage;
use super::{Outcome, Output, Scheduler};
use crate::lifecycle::Skipped;
use crate::message::{Change, Commit, Report};
use crate::{AttemptId, Span, Time};

/// An attempt's start and commits, as far as they still matter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    started: bool,
    commits: u32,
    last: Option<Commit>,
}

impl Backlog {
    /// Takes a report in, or gives it back if it cannot wait.
    #[inline(always)]
    pub fn hold(&mut self, report: Report) -> Option<Report> {
        match report.change {
            Change::Started => self.started = true,
            Change::Committed(commit) => (self.commits, self.last) = (self.commits + 1, Some(commit)),
            _ => return Some(report),
        }
        None
    }

    /// Takes in repeats of the last commit.
    #[inline(always)]
    pub fn skip(&mut self, skipped: Skipped) {
        self.commits += skipped.commits;
        if let Some(last) = &mut self.last {
            last.number += skipped.commits;
            last.work += skipped.work;
            last.worked += Span(skipped.work.0);
        }
    }

    /// Keeps only the count of checkpoints, which is all that matters of an attempt that finished.
    #[inline]
    pub fn keep_count(&mut self) {
        (self.started, self.last) = (false, None);
    }
}

impl Scheduler {
    /// Whether a [`Backlog`] leads to the same records as its reports would, given that no store fails. If so, an attempt
    /// also gets no orders.
    pub fn takes_backlogs(&self) -> bool {
        let followed = self.policies.allocator.follows_progress() || self.policies.checkpoint.follows_progress();
        !followed && !self.log.tells_all() && self.costs.ramdisk.is_none() && self.stores.keeps_choices()
    }

    /// Takes what a running attempt held back. Call it before passing any other report of that attempt.
    #[inline(always)]
    pub fn catch_up(&mut self, now: Time, id: AttemptId, backlog: &Backlog, out: &mut Output) -> Outcome {
        if !backlog.started && backlog.commits == 0 {
            return Ok(());
        }
        let Some(key) = self.table.find(id) else { return Ok(()) };
        let (live, attempt) = self.table.both(key);
        attempt.stage = Stage::Started;
        live.tally.checkpoints += backlog.commits - u32::from(backlog.last.is_some());
        backlog.last.map_or(Ok(()), |commit| self.committed(key, now, commit, out))
    }
}
