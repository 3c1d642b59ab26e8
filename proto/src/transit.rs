//! How long a message was held up on its way.

use std::time::Duration;

/// How long the quickest delivery is remembered: this, to twice this. Over so short a time clocks do not drift apart.
const MEMORY: Duration = Duration::from_secs(2);

/// Finds how much later than usual a message came, from the sender's and the receiver's clocks, which need not agree.
///
/// A report says how old it was when it was sent. If it then lay in a socket, because the master was frozen or the
/// network cut for a moment, this wait is the rest of its age.
#[derive(Debug, Default)]
pub(crate) struct Transit {
    /// The least of `received - sent` in the last period that had messages, and in this one.
    least: [Option<i128>; 2],
    period_began: Duration,
}

impl Transit {
    pub(crate) fn delay(&mut self, sent: Duration, received: Duration) -> Duration {
        if received >= self.period_began + MEMORY {
            self.least = [self.least[1], None];
            self.period_began = received;
        }
        let lag = received.as_micros() as i128 - sent.as_micros() as i128;
        let least_now = self.least[1].map_or(lag, |least| least.min(lag));
        self.least[1] = Some(least_now);
        let usual = self.least[0].map_or(least_now, |least| least.min(least_now));
        Duration::from_micros((lag - usual) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_keeps_its_times_and_a_clock_that_slipped_is_soon_trusted_again() {
        let mut transit = Transit::default();
        let mut delay =
            |sent, received| transit.delay(Duration::from_secs(sent), Duration::from_secs(received)).as_secs();
        assert_eq!([delay(100, 0), delay(101, 1)], [0, 0]);
        assert_eq!([delay(102, 60), delay(130, 60), delay(160, 60)], [58, 30, 0]);
        assert_eq!([delay(161, 70), delay(162, 71), delay(163, 72)], [9, 9, 0]);
    }
}
