//! Finds a VM with room in logarithmic time.

use wide::{CmpGe, f64x2};

const WIDTH: usize = 8;
const LEAST_NORMAL: u64 = f64::MIN_POSITIVE.to_bits();

/// What a VM has free, or the most that any VM below a node has. `memory` is 0 for a VM that takes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Room {
    pub memory: u64,
    pub cpu: u64,
}

/// An amount as the bits of a float that orders as it does. Every processor compares several floats at once, which is not
/// so of 64-bit integers.
#[inline(always)]
fn lane(amount: u64) -> f64 {
    f64::from_bits(amount + LEAST_NORMAL)
}

#[inline(always)]
fn amount(lane: f64) -> u64 {
    lane.to_bits() - LEAST_NORMAL
}

/// One amount for each child of a node.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Lanes([f64x2; WIDTH / 2]);

/// For each child, all the bits of its lane.
static MASKS: [Lanes; WIDTH] = {
    let (mut masks, mut at) = ([Lanes([f64x2::ZERO; WIDTH / 2]); WIDTH], 0);
    while at < WIDTH {
        let all = f64::from_bits(u64::MAX);
        masks[at].0[at / 2] = f64x2::new(if at % 2 == 0 { [all, 0.0] } else { [0.0, all] });
        at += 1;
    }
    masks
};

impl Default for Lanes {
    fn default() -> Lanes {
        Lanes([f64x2::splat(lane(0)); WIDTH / 2])
    }
}

impl Lanes {
    #[inline(always)]
    fn get(&self, at: usize) -> u64 {
        amount(self.0[at / 2].as_array_ref()[at % 2])
    }

    #[inline(always)]
    fn most(&self) -> u64 {
        let [a, b, c, d] = self.0;
        let [left, right] = a.fast_max(b).fast_max(c.fast_max(d)).to_array();
        left.to_bits().max(right.to_bits()).saturating_sub(LEAST_NORMAL)
    }

    /// Sets one and gives the most. No lane is read back or written alone, either of which would stall the processor.
    #[inline(always)]
    fn put(&mut self, at: usize, amount: u64) -> u64 {
        let mask = &MASKS[at].0;
        let others = Lanes(std::array::from_fn(|pair| self.0[pair] & !mask[pair]));
        self.0[at / 2] = mask[at / 2].blend(f64x2::splat(lane(amount)), self.0[at / 2]);
        others.most().max(amount)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    memory: Lanes,
    cpu: Lanes,
}

impl Node {
    #[inline(always)]
    fn get(&self, at: usize) -> Room {
        Room { memory: self.memory.get(at), cpu: self.cpu.get(at) }
    }

    #[inline(always)]
    fn most(&self) -> Room {
        Room { memory: self.memory.most(), cpu: self.cpu.most() }
    }

    /// A bit for each child that may hold `need`. It is computed without branches, which a CPU could not predict.
    #[inline(always)]
    fn holding(&self, need: Room) -> u32 {
        let (memory, cpu) = (f64x2::splat(lane(need.memory)), f64x2::splat(lane(need.cpu)));
        let holds =
            |pair: usize| (self.memory.0[pair].cmp_ge(memory) & self.cpu.0[pair].cmp_ge(cpu)).move_mask() as u32;
        (0..WIDTH / 2).fold(0, |bits, pair| bits | holds(pair) << (2 * pair))
    }
}

/// A tree of maxima over the VMs. Level 0 holds the VMs, and the last level has one node.
#[derive(Debug)]
pub(super) struct Tree {
    levels: Vec<Vec<Node>>,
}

impl Tree {
    pub fn new() -> Tree {
        Tree { levels: vec![vec![Node::default()]] }
    }

    /// Makes room for the leaf `index`.
    pub fn reach(&mut self, index: usize) {
        while index >= self.levels[0].len() * WIDTH {
            let most = self.levels[self.levels.len() - 1][0].most();
            for level in &mut self.levels {
                level.resize(level.len() * WIDTH, Node::default());
            }
            let mut root = Node::default();
            root.memory.put(0, most.memory);
            root.cpu.put(0, most.cpu);
            self.levels.push(vec![root]);
        }
    }

    #[inline]
    pub fn set(&mut self, index: usize, room: Room) {
        self.raise(index, room.memory, |node| &mut node.memory);
        self.raise(index, room.cpu, |node| &mut node.cpu);
    }

    /// Sets one amount of a leaf, and carries it up for as long as it changes anything.
    #[inline(always)]
    fn raise(&mut self, mut index: usize, mut amount: u64, of: impl Fn(&mut Node) -> &mut Lanes) {
        for level in &mut self.levels {
            let (lanes, at) = (of(&mut level[index / WIDTH]), index % WIDTH);
            if lanes.get(at) == amount {
                return;
            }
            (index, amount) = (index / WIDTH, lanes.put(at, amount));
        }
    }

    /// The first leaf that holds `need`, other than `except`.
    #[inline]
    pub fn first(&self, need: Room, except: Option<usize>) -> Option<usize> {
        // The first child that may hold it nearly always does.
        let mut index = 0;
        for (depth, level) in self.levels.iter().rev().enumerate() {
            match level[index].holding(need) {
                0 if depth == 0 => return None,
                0 => return self.first_below(self.levels.len() - 1, 0, need, except),
                children => index = index * WIDTH + children.trailing_zeros() as usize,
            }
        }
        if except == Some(index) { self.first_below(self.levels.len() - 1, 0, need, except) } else { Some(index) }
    }

    fn first_below(&self, level: usize, node: usize, need: Room, except: Option<usize>) -> Option<usize> {
        let mut children = self.levels[level][node].holding(need);
        while children != 0 {
            let child = node * WIDTH + children.trailing_zeros() as usize;
            let found = match level {
                0 => Some(child).filter(|_| except != Some(child)),
                _ => self.first_below(level - 1, child, need, except),
            };
            if found.is_some() {
                return found;
            }
            children &= children - 1;
        }
        None
    }

    /// The first of the leaves with most memory among those that hold `need`, other than `except`.
    #[inline]
    pub fn roomiest(&self, need: Room, except: Option<usize>) -> Option<usize> {
        let top = self.levels.len() - 1;
        let most = self.levels[top][0].most().memory;
        if most < need.memory {
            return None;
        }
        // Unless CPU or `except` rules it out, the roomiest of all will do.
        self.first(Room { memory: most, ..need }, except).or_else(|| {
            let (mut need, mut best) = (need, None);
            self.improve_below(top, 0, &mut need, except, &mut best);
            best
        })
    }

    /// Visits leaves in order, and after each one that holds `need` asks for more memory than it has.
    fn improve_below(
        &self,
        level: usize,
        node: usize,
        need: &mut Room,
        except: Option<usize>,
        best: &mut Option<usize>,
    ) {
        for at in 0..WIDTH {
            let (child, Room { memory, cpu }) = (node * WIDTH + at, self.levels[level][node].get(at));
            if memory < need.memory || cpu < need.cpu {
                continue;
            } else if level > 0 {
                self.improve_below(level - 1, child, need, except, best);
            } else if except != Some(child) {
                (need.memory, *best) = (memory + 1, Some(child));
            }
        }
    }
}
