//! A store's bandwidth, shared equally by the transfers under way.

use std::collections::BTreeSet;

use gloudsim_engine::{Span, Time};

use crate::agenda::NEVER;

/// Service is counted in this many parts of a microsecond, so that dividing it among transfers loses next to nothing.
const PARTS: u128 = 1 << 24;

/// A transfer: the service at which it is complete, and whose it is.
pub type Flow = (u128, usize);

/// Every transfer gets the same service, so one counter stands for them all and a change costs logarithmic time.
#[derive(Clone, Debug, Default)]
pub struct Sharing {
    flows: BTreeSet<Flow>,
    /// The service that a transfer would have had if it had always been there, as of `updated`.
    service: u128,
    updated: Time,
}

impl Sharing {
    fn advance(&mut self, now: Time) {
        self.service +=
            (u128::from(now.since(self.updated).0) * PARTS).checked_div(self.flows.len() as u128).unwrap_or(0);
        self.updated = now;
    }

    /// Begins a transfer that would take `alone` if there were no other.
    pub fn begin(&mut self, now: Time, alone: Span, owner: usize) -> Flow {
        self.advance(now);
        let flow = (self.service + u128::from(alone.0) * PARTS, owner);
        self.flows.insert(flow);
        flow
    }

    pub fn cancel(&mut self, now: Time, flow: Flow) {
        self.advance(now);
        self.flows.remove(&flow);
    }

    /// When the next transfer is complete.
    pub fn next(&self) -> Time {
        let Some(&(needed, _)) = self.flows.first() else { return NEVER };
        let time = (needed.saturating_sub(self.service) * self.flows.len() as u128).div_ceil(PARTS);
        self.updated + Span(time.min(Span::UNLIMITED.0.into()) as u64)
    }

    /// The owner of a transfer that is complete.
    pub fn pop_done(&mut self, now: Time) -> Option<usize> {
        if self.next() > now {
            return None;
        }
        self.advance(now);
        self.flows.pop_first().map(|(_, owner)| owner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_slow_each_other_only_while_they_overlap() {
        let mut store = Sharing::default();
        store.begin(Time::ZERO, Span::whole(4), 0);
        store.begin(Time::whole(1), Span::whole(1), 1);
        let cancelled = store.begin(Time::whole(1), Span::whole(9), 2);
        assert_eq!(store.next(), Time::whole(4));
        assert_eq!(store.pop_done(Time::whole(4)), Some(1));
        store.cancel(Time::whole(6), cancelled);
        assert_eq!(store.pop_done(Time::whole(6)), None);
        assert_eq!(store.next(), Time::whole(7));
    }
}
