//! The providers' side: who has room, in what order they sell, and their reputations.

use gloudsim_engine::Money;

use super::prospects::{Prospect, Prospects};
use super::supply::comparable;
use super::{Bid, Level, Mechanism, Offer, Reputation, TYPES, Tenths};

/// VMs of one type from one provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lot {
    /// The provider's position among the offers.
    pub provider: usize,
    /// The type that was asked for.
    pub kind: usize,
    /// How many VMs.
    pub count: u32,
    /// What the user pays for one of them for an hour.
    pub price: Money,
    /// What the provider gets of that.
    pub proceeds: Money,
}

impl Lot {
    /// The capacity that it takes at a level.
    pub fn size(&self, level: Level) -> Tenths {
        u64::from(self.count) * level.size(self.kind)
    }
}

#[derive(Clone, Debug)]
struct Provider {
    offer: Offer,
    scores: Reputation,
    reputation: f64,
    key: f64,
    rank: usize,
}

/// The providers.
#[derive(Clone, Debug)]
pub(super) struct Exchange {
    mechanism: Mechanism,
    providers: Vec<Provider>,
    /// The providers in the order in which they sell.
    order: Vec<usize>,
    /// What they have to offer, in that order.
    prospects: Prospects,
    total_free: u128,
}

impl Exchange {
    pub fn new(mechanism: Mechanism, offers: &[Offer]) -> Exchange {
        let prospects = Prospects::new(Vec::new());
        let mut exchange = Exchange { mechanism, providers: Vec::new(), order: Vec::new(), prospects, total_free: 0 };
        exchange.extend(offers);
        exchange
    }

    /// Adds providers, with all their capacity free.
    pub fn extend(&mut self, offers: &[Offer]) {
        let mut free: Vec<Tenths> = (0..self.len()).map(|provider| self.free(provider)).collect();
        for &offer in offers {
            let key = self.mechanism.offer_key(&offer);
            self.order.push(self.providers.len());
            self.providers.push(Provider { offer, scores: Reputation::default(), reputation: 1.0, key, rank: 0 });
            free.push(offer.capacity);
            self.total_free += u128::from(offer.capacity);
        }
        self.order.sort_by(|&a, &b| self.providers[a].key.total_cmp(&self.providers[b].key).then(a.cmp(&b)));
        let prospect = |&provider: &usize| {
            let Provider { offer, reputation, .. } = self.providers[provider];
            let ask = (0..TYPES).map(|kind| comparable(offer.asks[kind], kind)).fold(u64::MAX, u64::min);
            Prospect { free: free[provider], ask, reputation }
        };
        self.prospects = Prospects::new(self.order.iter().map(prospect).collect());
        for (rank, &provider) in self.order.iter().enumerate() {
            self.providers[provider].rank = rank;
        }
    }

    pub fn len(&self) -> usize {
        self.providers.len()
    }

    pub fn offer(&self, provider: usize) -> &Offer {
        &self.providers[provider].offer
    }

    pub fn reputation(&self, provider: usize) -> f64 {
        self.providers[provider].reputation
    }

    pub fn order(&self) -> &[usize] {
        &self.order
    }

    pub fn free(&self, provider: usize) -> Tenths {
        self.prospects.at(self.providers[provider].rank).free
    }

    pub fn total_free(&self) -> u128 {
        self.total_free
    }

    pub fn set_free(&mut self, provider: usize, free: Tenths) {
        let (rank, old) = (self.providers[provider].rank, self.free(provider));
        self.prospects.change(rank..rank + 1, |its| its[0].free = free);
        self.total_free = self.total_free + u128::from(free) - u128::from(old);
    }

    /// The lowest ask for type 0, of at least `least`, of a provider that has room for one. The providers must be in
    /// order of that ask, as they are under McAfee's rule.
    pub fn next_ask(&self, least: Money) -> Option<Money> {
        let ask = |provider: usize| self.offer(provider).asks[0];
        let from = self.order.partition_point(|&provider| ask(provider) < least);
        self.prospects.find(from, |it| it.free >= Level::Demanding.size(0)).map(|rank| ask(self.order[rank]))
    }

    /// Takes a whole bundle from the first providers that suit it, or takes nothing. Each lot is priced at its ask.
    pub fn take(&mut self, bid: &Bid, level: Level) -> Option<Vec<Lot>> {
        let mut lots = Vec::new();
        // Large VMs go first: small ones fit whatever room they leave, but not the other way round.
        if bid.kinds().rev().all(|kind| self.take_kind(bid, kind, level, &mut lots)) {
            return Some(lots);
        }
        self.give_back(&lots, level);
        None
    }

    fn take_kind(&mut self, bid: &Bid, kind: usize, level: Level, lots: &mut Vec<Lot>) -> bool {
        let (size, refused) = (level.size(kind), self.mechanism.refused_ask(bid.prices[kind]));
        let (mut wanted, mut rank) = (bid.counts[kind], 0);
        let dear = comparable(refused, kind);
        let suits = |it: &Prospect| it.free >= size && it.ask < dear && it.reputation >= bid.min_reputation;
        while wanted > 0 {
            let Some(found) = self.prospects.find(rank, suits) else { return false };
            let (provider, free) = (self.order[found], self.prospects.at(found).free);
            rank = found + 1;
            let ask = self.offer(provider).asks[kind];
            if ask < refused {
                let count = (free / size).min(wanted.into()) as u32;
                self.set_free(provider, free - u64::from(count) * size);
                lots.push(Lot { provider, kind, count, price: ask, proceeds: ask });
                wanted -= count;
            }
        }
        true
    }

    pub fn give_back(&mut self, lots: &[Lot], level: Level) {
        for lot in lots {
            self.set_free(lot.provider, self.free(lot.provider) + lot.size(level));
        }
    }

    /// Scores an allocation, and moves its provider to its new place in the order.
    pub fn score(&mut self, provider: usize, level: Level) {
        let scored = &mut self.providers[provider];
        scored.scores.award(level);
        scored.reputation = scored.scores.value();
        scored.key = self.mechanism.offer_key(&scored.offer) / scored.reputation;
        let (from, reputation, mut rank) = (scored.rank, scored.reputation, scored.rank);
        while rank > 0 && self.swap_if_out_of_order(rank - 1) {
            rank -= 1;
        }
        while rank + 1 < self.len() && self.swap_if_out_of_order(rank) {
            rank += 1;
        }
        self.prospects.change(from.min(rank)..from.max(rank) + 1, |passed| {
            passed[from - from.min(rank)].reputation = reputation;
            if rank < from { passed.rotate_right(1) } else { passed.rotate_left(1) }
        });
    }

    fn swap_if_out_of_order(&mut self, rank: usize) -> bool {
        let (first, second) = (self.order[rank], self.order[rank + 1]);
        let swap = (self.providers[second].key, second) < (self.providers[first].key, first);
        if swap {
            self.order.swap(rank, rank + 1);
            (self.providers[first].rank, self.providers[second].rank) = (rank + 1, rank);
        }
        swap
    }
}
