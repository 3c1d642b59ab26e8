//! The bids that wait, indexed so that a round looks only at those which may now be served.
//!
//! Sizes double from type to type, so a bundle fits a set of providers exactly if, for each type, they have room for
//! the bundle's VMs of that type and above, counted in VMs of that type. Bids are kept in trees, in the order in which
//! they are served. A node holds the least such need and the highest price below it, and a search passes over a node
//! for which even those find no room. That never hides a bid that can be served.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::exchange::Exchange;
use super::supply::{Scope, Supply, comparable};
use super::{Bid, Mechanism, TYPES, proportional};

/// The most minimum reputations that are told apart. A bid with another is filed under the next lower.
const REPUTATIONS: usize = 16;

/// The most that any waiting bid under a node can hope for.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Hope {
    need: [u32; TYPES],
    /// The least comparable ask that is too high.
    refused: u64,
}

impl Hope {
    const NONE: Hope = Hope { need: [u32::MAX; TYPES], refused: 0 };

    fn of(bid: &Bid, mechanism: Mechanism) -> Hope {
        let need = std::array::from_fn(|kind| (kind..TYPES).map(|above| bid.counts[above] << (above - kind)).sum());
        let refused = bid.kinds().map(|kind| comparable(mechanism.refused_ask(bid.prices[kind]), kind)).max();
        Hope { need, refused: refused.unwrap_or(0) }
    }

    fn or(self, other: Hope) -> Hope {
        let need = std::array::from_fn(|kind| self.need[kind].min(other.need[kind]));
        Hope { need, refused: self.refused.max(other.refused) }
    }
}

/// Bids with one supply and one largest type.
#[derive(Debug)]
struct Class {
    supply: usize,
    /// The rank of each leaf's bid, rising.
    ranks: Vec<u32>,
    /// Node 1 is the root, and the second half are the leaves.
    nodes: Vec<Hope>,
}

impl Class {
    fn set(&mut self, leaf: usize, mut hope: Hope) {
        let mut node = self.nodes.len() / 2 + leaf;
        while node > 0 && self.nodes[node] != hope {
            self.nodes[node] = hope;
            hope = hope.or(self.nodes[node ^ 1]);
            node /= 2;
        }
    }

    /// The first leaf, from `from` on, whose bid may find room.
    fn find(&self, from: usize, supply: &Supply) -> Option<usize> {
        let mut known = (0, [0; TYPES]);
        let mut hopeful = |node: usize| {
            let Hope { need, refused } = self.nodes[node];
            if refused != 0 && refused != known.0 {
                known = (refused, supply.below(refused));
            }
            refused != 0 && (0..TYPES).all(|kind| u64::from(need[kind]) <= known.1[kind])
        };
        if from >= self.ranks.len() || !hopeful(1) {
            return None;
        }
        let leaves = self.nodes.len() / 2;
        // Start at the largest subtree that begins with `from`.
        let mut node = (leaves + from) >> (leaves + from).trailing_zeros();
        loop {
            if !hopeful(node) {
                node = (node + 1) >> (node + 1).trailing_zeros();
                if node == 1 {
                    return None;
                }
            } else if node >= leaves {
                return Some(node - leaves);
            } else {
                node *= 2;
            }
        }
    }
}

/// The waiting bids, named by their rank in the order of service.
#[derive(Debug)]
pub(super) struct Waiting {
    mechanism: Mechanism,
    supplies: Vec<Supply>,
    classes: Vec<Class>,
    /// The class and leaf of each rank.
    places: Vec<(u32, u32)>,
    /// For each class in this round, the rank before which it has nothing to serve.
    round: BinaryHeap<Reverse<u32>>,
}

impl Waiting {
    /// An index for `bids`, which are in the order of service. None of them waits yet.
    pub fn new(mechanism: Mechanism, bids: &[Bid], exchange: &Exchange) -> Waiting {
        let mut minimums: Vec<f64> = bids.iter().map(|bid| bid.min_reputation).collect();
        minimums.sort_unstable_by(f64::total_cmp);
        minimums.dedup();
        let minimums: Vec<f64> =
            minimums.iter().copied().step_by(minimums.len().div_ceil(REPUTATIONS).max(1)).collect();
        let asks = |provider| exchange.offer(provider).asks;
        let one_order = (0..exchange.len()).all(|provider| asks(provider) == proportional(asks(provider)[0]));

        let (mut supplies, mut classes) = (Vec::<Supply>::new(), Vec::<Class>::new());
        let mut known = BTreeMap::new();
        let mut places = Vec::with_capacity(bids.len());
        for (rank, bid) in bids.iter().enumerate() {
            let (level, largest) = (bid.lowest_level(), bid.kinds().next_back());
            let minimum = minimums.partition_point(|&minimum| minimum <= bid.min_reputation) - 1;
            let kind = largest.filter(|_| !one_order && bid.kinds().count() == 1);
            let class = *known.entry((level, minimum, kind, largest)).or_insert_with(|| {
                let scope = Scope { level, reputation: minimums[minimum], kind };
                let supply = supplies.iter().position(|supply| supply.scope() == scope).unwrap_or_else(|| {
                    supplies.push(Supply::new(scope, exchange));
                    supplies.len() - 1
                });
                classes.push(Class { supply, ranks: Vec::new(), nodes: Vec::new() });
                classes.len() - 1
            });
            places.push((class as u32, classes[class].ranks.len() as u32));
            classes[class].ranks.push(rank as u32);
        }
        for class in &mut classes {
            class.nodes = vec![Hope::NONE; 2 * class.ranks.len().next_power_of_two()];
        }
        Waiting { mechanism, supplies, classes, places, round: BinaryHeap::new() }
    }

    /// Lets a bid wait, or with `None` takes it out.
    pub fn set(&mut self, rank: u32, bid: Option<&Bid>) {
        let (class, leaf) = self.places[rank as usize];
        let hope = bid.map_or(Hope::NONE, |bid| Hope::of(bid, self.mechanism));
        self.classes[class as usize].set(leaf as usize, hope);
    }

    /// Takes in a change to a provider's free capacity or reputation.
    pub fn update(&mut self, provider: usize, exchange: &Exchange) {
        self.supplies.iter_mut().for_each(|supply| supply.update(provider, exchange));
    }

    /// Takes in new providers.
    pub fn recount(&mut self, exchange: &Exchange) {
        self.supplies.iter_mut().for_each(|supply| *supply = Supply::new(supply.scope(), exchange));
    }

    /// Begins a round. Until it ends, no provider may gain room or reputation.
    pub fn begin_round(&mut self) {
        self.round.clear();
        for class in &self.classes {
            self.round.extend(class.find(0, &self.supplies[class.supply]).map(|leaf| Reverse(class.ranks[leaf])));
        }
    }

    /// The round's next bid that may find room.
    pub fn next(&mut self) -> Option<u32> {
        while let Some(Reverse(rank)) = self.round.pop() {
            let (class, from) = self.places[rank as usize];
            let class = &self.classes[class as usize];
            // Better bids may have taken the room since this one was found.
            let Some(leaf) = class.find(from as usize, &self.supplies[class.supply]) else { continue };
            if leaf == from as usize {
                self.round.extend(class.ranks.get(leaf + 1).map(|&next| Reverse(next)));
                return Some(rank);
            }
            self.round.push(Reverse(class.ranks[leaf]));
        }
        None
    }
}
