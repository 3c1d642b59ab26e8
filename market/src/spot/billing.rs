//! What an instance costs.

use gloudsim_engine::{Money, Span, Time};
use serde::{Deserialize, Serialize};

use super::{HOUR, History, MINUTE, named};

/// Who ended a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// The user.
    Stopped,
    /// The provider.
    Evicted,
}

/// The life of one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// Its first instant.
    pub launch: Time,
    /// The instant after its last.
    pub end: Time,
    /// Who ended it.
    pub ending: Ending,
}

impl Lease {
    /// The lease of an instance that the user means to stop at `stop`, unless it is evicted before that.
    pub fn until(launch: Time, stop: Time, eviction: Option<Time>) -> Lease {
        match eviction {
            Some(end) if end < stop => Lease { launch, end, ending: Ending::Evicted },
            _ => Lease { launch, end: stop, ending: Ending::Stopped },
        }
    }

    /// Its length.
    pub fn span(self) -> Span {
        self.end.since(self.launch)
    }

    /// The hours that hourly billing charges: a partial last one is free on eviction, and whole otherwise.
    pub fn hours(self) -> u64 {
        match self.ending {
            Ending::Stopped => self.span().0.div_ceil(HOUR.0),
            Ending::Evicted => self.span().0 / HOUR.0,
        }
    }
}

/// A provider's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Billing {
    /// By the hour, each at its last price, as Yi et al. describe EC2 in 2010.
    LastPrice,
    /// By the hour, each at its first price.
    HourStart,
    /// EC2 since 2017: by the second with a minimum of a minute, free if evicted in the first hour, and with two
    /// minutes' notice.
    PerSecond,
    /// The integral of the price, with nothing free and no notice, as SOMPI assumes.
    ProRata,
}

named!(Billing { LastPrice = "2010", HourStart = "hour-start", PerSecond = "per-second", ProRata = "pro-rata" });

impl Billing {
    /// Whether whole hours are charged.
    pub fn is_hourly(self) -> bool {
        matches!(self, Billing::LastPrice | Billing::HourStart)
    }

    /// How long before an eviction the provider announces it.
    pub fn notice(self) -> Span {
        if self == Billing::PerSecond { Span::whole(120) } else { Span::ZERO }
    }

    /// The charge for one instance, to the nearest millionth of a dollar. For an on-demand instance, pass a history
    /// of one price.
    pub fn bill(self, prices: &History, lease: Lease) -> Money {
        let price = |at: Time| prices.until(at).price();
        let hour_starts = (0..lease.hours()).map(|hour| lease.launch + Span(hour * HOUR.0));
        let (span, last_price) = (lease.span(), |end: Time| price(end.min(lease.end).back(Span(1))));
        let metered = |padding: Span| {
            let stretches = prices.until(lease.end).stretches(span).map(|stretch| (stretch.price, stretch.span()));
            let parts = stretches.chain([(last_price(lease.end), padding)]);
            let total: u128 = parts.map(|(price, span)| u128::from(price.0) * u128::from(span.0)).sum();
            Money(((total + u128::from(HOUR.0 / 2)) / u128::from(HOUR.0)) as u64)
        };
        match self {
            _ if span == Span::ZERO => Money::ZERO,
            Billing::LastPrice => hour_starts.map(|start| last_price(start + HOUR)).sum(),
            Billing::HourStart => hour_starts.map(price).sum(),
            Billing::PerSecond if lease.ending == Ending::Evicted && span < HOUR => Money::ZERO,
            Billing::PerSecond => metered(Span::whole(span.0.div_ceil(Span::whole(1).0)).max(MINUTE) - span),
            Billing::ProRata => metered(Span::ZERO),
        }
    }

    /// When to stop an idle instance: at the end of the hour that is already owed, since an eviction before then
    /// makes that hour free. Without hourly billing, at once.
    pub fn delayed_stop(self, launch: Time, idle_from: Time) -> Time {
        if self.is_hourly() { launch + Span(idle_from.since(launch).0.next_multiple_of(HOUR.0)) } else { idle_from }
    }
}
