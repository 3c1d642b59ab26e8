//! The waiting tasks, in order.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use crate::cache::BATCH;
use crate::{TaskId, Time};

/// A task's place: lower goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    pub rank: i64,
    pub release: Time,
    pub task: TaskId,
}

/// Most tasks join at the back, which takes constant time. The others go into a tree.
#[derive(Debug, Default)]
pub(super) struct Line {
    in_order: VecDeque<Ticket>,
    others: BTreeSet<Ticket>,
    /// How many at the front of `in_order` have been previewed.
    seen: usize,
    /// Kept from the first time that a task is withdrawn. All are then in `others`, where any can leave quickly.
    by_task: Option<FxHashMap<TaskId, Ticket>>,
}

impl Line {
    #[inline(always)]
    pub fn insert(&mut self, ticket: Ticket) {
        if let Some(by_task) = &mut self.by_task {
            by_task.insert(ticket.task, ticket);
            self.others.insert(ticket);
        } else if self.in_order.back().is_none_or(|last| *last < ticket) {
            self.in_order.push_back(ticket);
        } else {
            self.others.insert(ticket);
        }
    }

    #[inline(always)]
    pub fn first(&self) -> Option<Ticket> {
        match (self.in_order.front(), self.others.first()) {
            (Some(a), Some(b)) => Some(*a.min(b)),
            (a, b) => a.or(b).copied(),
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, ticket: Ticket) {
        if self.in_order.front() == Some(&ticket) {
            self.in_order.pop_front();
            self.seen = self.seen.saturating_sub(1);
        } else if self.others.remove(&ticket) {
            self.by_task.iter_mut().for_each(|by_task| _ = by_task.remove(&ticket.task));
        } else {
            let at = self.in_order.binary_search(&ticket).expect("the ticket is in the line");
            self.in_order.remove(at);
        }
    }

    pub fn withdraw(&mut self, task: TaskId) {
        self.others.extend(self.in_order.drain(..));
        let by_task = self.by_task.get_or_insert_with(|| self.others.iter().map(|it| (it.task, *it)).collect());
        by_task.remove(&task).inspect(|ticket| _ = self.others.remove(ticket));
    }

    /// The next few tasks of a long line, once those that it gave before are gone.
    #[inline(always)]
    pub fn preview(&mut self) -> Option<[TaskId; BATCH]> {
        (self.seen == 0 && self.in_order.len() >= BATCH).then(|| {
            self.seen = BATCH;
            std::array::from_fn(|at| self.in_order[at].task)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Ticket> {
        let (mut a, mut b) = (self.in_order.iter().peekable(), self.others.iter().peekable());
        std::iter::from_fn(move || a.next_if(|x| b.peek().is_none_or(|y| x < y)).or_else(|| b.next()).copied())
    }
}
