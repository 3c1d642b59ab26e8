//! The event queue.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gloudsim_engine::Time;

/// The next wake-up of each of many numbered things. Those at one instant come in order of number.
#[derive(Debug, Default)]
pub struct Agenda {
    /// A time in the high half and a number in the low. An entry that no longer matches `due` is skipped.
    heap: BinaryHeap<Reverse<u128>>,
    due: Vec<Option<Time>>,
}

impl Agenda {
    /// Replaces the wake-up of `key`.
    #[inline]
    pub fn set(&mut self, key: usize, time: Option<Time>) {
        if key >= self.due.len() {
            self.due.resize(key + 1, None);
        }
        if std::mem::replace(&mut self.due[key], time) != time
            && let Some(time) = time
        {
            self.heap.push(Reverse(u128::from(time.0) << 64 | key as u128));
        }
    }

    #[inline]
    fn first(&mut self) -> Option<(Time, usize)> {
        loop {
            let &Reverse(entry) = self.heap.peek()?;
            let (time, key) = (Time((entry >> 64) as u64), entry as u64 as usize);
            if self.due[key] == Some(time) {
                return Some((time, key));
            }
            self.heap.pop();
        }
    }

    #[inline]
    pub fn next(&mut self) -> Option<Time> {
        self.first().map(|(time, _)| time)
    }

    #[inline]
    pub fn pop_due(&mut self, now: Time) -> Option<usize> {
        let (_, key) = self.first().filter(|&(time, _)| time <= now)?;
        self.heap.pop();
        self.due[key] = None;
        Some(key)
    }
}
