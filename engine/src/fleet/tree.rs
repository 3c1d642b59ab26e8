//! Finds a VM with room in logarithmic time.

const WIDTH: usize = 8;

/// What a VM has free, or the most that any VM below a node has. `memory` is 0 for a VM that takes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Room {
    pub memory: u64,
    pub cpu: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    memory: [u64; WIDTH],
    cpu: [u64; WIDTH],
}

impl Node {
    #[inline]
    fn most(&self) -> Room {
        Room { memory: self.memory.into_iter().fold(0, u64::max), cpu: self.cpu.into_iter().fold(0, u64::max) }
    }

    /// A bit for each child that may hold `need`. It is computed without branches, which a CPU could not predict.
    #[inline]
    fn holding(&self, need: Room) -> u32 {
        (0..WIDTH)
            .fold(0, |bits, at| bits | u32::from((self.memory[at] >= need.memory) & (self.cpu[at] >= need.cpu)) << at)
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
            let Room { memory, cpu } = self.levels[self.levels.len() - 1][0].most();
            for level in &mut self.levels {
                level.resize(level.len() * WIDTH, Node::default());
            }
            let mut root = Node::default();
            (root.memory[0], root.cpu[0]) = (memory, cpu);
            self.levels.push(vec![root]);
        }
    }

    #[inline]
    pub fn set(&mut self, mut index: usize, mut room: Room) {
        for level in &mut self.levels {
            let (node, at) = (&mut level[index / WIDTH], index % WIDTH);
            if (node.memory[at], node.cpu[at]) == (room.memory, room.cpu) {
                return;
            }
            (node.memory[at], node.cpu[at]) = (room.memory, room.cpu);
            (index, room) = (index / WIDTH, node.most());
        }
    }

    /// The first leaf that holds `need`, other than `except`.
    #[inline]
    pub fn first(&self, need: Room, except: Option<usize>) -> Option<usize> {
        self.first_below(self.levels.len() - 1, 0, need, except)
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
        let Node { memory, cpu } = &self.levels[level][node];
        for at in 0..WIDTH {
            let child = node * WIDTH + at;
            if memory[at] < need.memory || cpu[at] < need.cpu {
                continue;
            } else if level > 0 {
                self.improve_below(level - 1, child, need, except, best);
            } else if except != Some(child) {
                (need.memory, *best) = (memory[at] + 1, Some(child));
            }
        }
    }
}
