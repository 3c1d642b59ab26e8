//! The providers' side: who has room, in what order they sell, and their reputations.

use gloudsim_engine::Money;

use super::{Bid, Level, Mechanism, Offer, Reputation, Tenths};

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
    /// Their free capacity in that order, apart from the rest because every search runs along it.
    free: Vec<Tenths>,
    total_free: u128,
}

impl Exchange {
    pub fn new(mechanism: Mechanism, offers: &[Offer]) -> Exchange {
        let mut exchange =
            Exchange { mechanism, providers: Vec::new(), order: Vec::new(), free: Vec::new(), total_free: 0 };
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
        self.free = self.order.iter().map(|&provider| free[provider]).collect();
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
        self.free[self.providers[provider].rank]
    }

    pub fn total_free(&self) -> u128 {
        self.total_free
    }

    pub fn set_free(&mut self, provider: usize, free: Tenths) {
        let old = std::mem::replace(&mut self.free[self.providers[provider].rank], free);
        self.total_free = self.total_free + u128::from(free) - u128::from(old);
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
        while wanted > 0 {
            let Some(skipped) = self.free[rank..].iter().position(|&free| free >= size) else { return false };
            let (provider, free) = (self.order[rank + skipped], self.free[rank + skipped]);
            rank += skipped + 1;
            let ask = self.offer(provider).asks[kind];
            if ask < refused && self.reputation(provider) >= bid.min_reputation {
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
        let mut rank = scored.rank;
        while rank > 0 && self.swap_if_out_of_order(rank - 1) {
            rank -= 1;
        }
        while rank + 1 < self.len() && self.swap_if_out_of_order(rank) {
            rank += 1;
        }
    }

    fn swap_if_out_of_order(&mut self, rank: usize) -> bool {
        let (first, second) = (self.order[rank], self.order[rank + 1]);
        let swap = (self.providers[second].key, second) < (self.providers[first].key, first);
        if swap {
            self.order.swap(rank, rank + 1);
            self.free.swap(rank, rank + 1);
            (self.providers[first].rank, self.providers[second].rank) = (rank + 1, rank);
        }
        swap
    }
}
