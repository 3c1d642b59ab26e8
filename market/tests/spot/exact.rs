//! The best that any checkpoint plan can do against a known law. Its vectors check the law at every age.

use gloudsim_market::spot::Law;

/// The least expected running time of `work` steps over all checkpoint plans, when every instance's life follows
/// `law`. The first start is free; a restart can itself fail. Waiting for the price to fall is not counted.
pub fn least_running_time(law: &Law, work: usize, checkpoint: usize, restart: usize) -> f64 {
    // Past the law's last step all ages are alike.
    let oldest = law.steps();
    // `value[w][a]`: the time to go with `w` left, at age `a`, just after a checkpoint.
    let mut value = vec![vec![0.0; oldest + 1]];
    for left in 1..=work {
        // For each size of the next piece: the time spent on it, the chance of saving it, and the time to go then.
        let pieces = |age: usize, delay: usize| {
            let (outlook, value) = (law.at_age(age, 0.0), &value);
            (1..=left).filter_map(move |piece| {
                let length = delay + piece + if piece < left { checkpoint } else { 0 };
                let chance = outlook?.survival(length);
                let spent = outlook?.waste(length) + chance * length as f64;
                (chance > 0.0).then(|| (spent, chance, value[left - piece][oldest.min(age + length)]))
            })
        };
        let after_failure =
            pieces(0, restart).map(|(spent, chance, then)| spent / chance + then).fold(f64::INFINITY, f64::min);
        let row = (0..=oldest).map(|age| {
            let failure = |chance: f64| if chance < 1.0 { (1.0 - chance) * after_failure } else { 0.0 };
            // An instance that can save nothing more runs until it fails.
            let doomed = law.at_age(age, 0.0).filter(|outlook| outlook.survival(oldest) == 0.0);
            pieces(age, 0)
                .map(|(spent, chance, then)| spent + chance * then + failure(chance))
                .fold(doomed.map_or(f64::INFINITY, |outlook| outlook.waste(oldest) + after_failure), f64::min)
        });
        let row = row.collect();
        value.push(row);
    }
    value[work][0]
}
