//! The dependencies that the names of a job's tasks spell out: `M5_3_4` is task 5, after tasks 3 and 4.

use rustc_hash::FxHashMap;

/// A job's tasks, each known by its position among the names.
pub(super) struct Graph {
    /// Each task's number. Those whose names give none get the numbers after the greatest.
    pub(super) numbers: Vec<u64>,
    /// The tasks that each waits for.
    pub(super) parents: Vec<Vec<usize>>,
    /// Every task, after those that it waits for.
    pub(super) order: Vec<usize>,
    /// How many dependencies name a task that the job does not have.
    pub(super) missing: u64,
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse::<u32>().ok().map(u64::from)
}

/// A task's own number, and those that it waits for. Names such as `task_...` and `MergeTask` have neither, and a
/// part such as `Stg3` is no dependency.
fn parse(name: &[u8]) -> Option<(u64, impl Iterator<Item = u64>)> {
    let mut parts = name.split(|&byte| byte == b'_');
    let first = parts.next()?;
    let own = number(&first[first.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()..])?;
    Some((own, parts.filter_map(number)))
}

impl Graph {
    /// The error is the reason for which the job's tasks are dropped.
    pub(super) fn of(names: &[&[u8]]) -> Result<Graph, &'static str> {
        let own: Vec<Option<u64>> = names.iter().map(|name| parse(name).map(|(own, _)| own)).collect();
        let mut positions = FxHashMap::default();
        for (position, number) in own.iter().enumerate() {
            if number.is_some_and(|number| positions.insert(number, position).is_some()) {
                return Err("in a job with two tasks of one number");
            }
        }
        let mut spare = own.iter().flatten().max().map_or(0, |greatest| greatest + 1)..;
        let numbers = own.iter().filter_map(|number| number.or_else(|| spare.next())).collect();
        let (mut parents, mut children) = (vec![Vec::new(); names.len()], vec![Vec::new(); names.len()]);
        let mut missing = 0;
        for (child, name) in names.iter().enumerate() {
            for number in parse(name).into_iter().flat_map(|(_, after)| after) {
                match positions.get(&number) {
                    Some(&parent) => {
                        parents[child].push(parent);
                        children[parent].push(child);
                    }
                    None => missing += 1,
                }
            }
        }
        let mut waiting: Vec<usize> = parents.iter().map(Vec::len).collect();
        let mut order: Vec<usize> = (0..names.len()).filter(|&task| waiting[task] == 0).collect();
        let mut next = 0;
        while let Some(&task) = order.get(next) {
            for &child in &children[task] {
                waiting[child] -= 1;
                order.extend((waiting[child] == 0).then_some(child));
            }
            next += 1;
        }
        if order.len() < names.len() {
            return Err("in a job whose dependencies form a cycle");
        }
        Ok(Graph { numbers, parents, order, missing })
    }
}
