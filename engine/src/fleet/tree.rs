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

#[inline(always)]
fn pairs(lanes: &[f64; WIDTH]) -> [f64x2; WIDTH / 2] {
    std::array::from_fn(|at| f64x2::new([lanes[2 * at], lanes[2 * at + 1]]))
}

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Node {
    memory: [f64; WIDTH],
    cpu: [f64; WIDTH],
}

impl Default for Node {
    fn default() -> Node {
        Node { memory: [lane(0); WIDTH], cpu: [lane(0); WIDTH] }
    }
}

impl Node {
    #[inline(always)]
    fn get(&self, at: usize) -> Room {
        Room { memory: amount(self.memory[at]), cpu: amount(self.cpu[at]) }
    }

    #[inline(always)]
    fn put(&mut self, at: usize, room: Room) {
        (self.memory[at], self.cpu[at]) = (lane(room.memory), lane(room.cpu));
    }

    #[inline(always)]
    fn most(&self) -> Room {
        let most = |lanes| {
            let [a, b, c, d] = pairs(lanes);
            let [left, right] = a.fast_max(b).fast_max(c.fast_max(d)).to_array();
            amount(left).max(amount(right))
        };
        Room { memory: most(&self.memory), cpu: most(&self.cpu) }
    }

    /// A bit for each child that may hold `need`. It is computed without branches, which a CPU could not predict.
    #[inline(always)]
    fn holding(&self, need: Room) -> u32 {
        let (memory, cpu) = (pairs(&self.memory), pairs(&self.cpu));
        let (least_memory, least_cpu) = (f64x2::splat(lane(need.memory)), f64x2::splat(lane(need.cpu)));
        let holds = |at: usize| (memory[at].cmp_ge(least_memory) & cpu[at].cmp_ge(least_cpu)).move_mask() as u32;
        (0..WIDTH / 2).fold(0, |bits, at| bits | holds(at) << (2 * at))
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
            root.put(0, most);
            self.levels.push(vec![root]);
        }
    }

    #[inline]
    pub fn set(&mut self, mut index: usize, mut room: Room) {
        for level in &mut self.levels {
            let (node, at) = (&mut level[index / WIDTH], index % WIDTH);
            if node.get(at) == room {
                return;
            }
            node.put(at, room);
            (index, room) = (index / WIDTH, node.most());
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
