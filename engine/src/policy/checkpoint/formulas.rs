//! Checkpoint intervals from the literature. All times are in seconds, and an interval excludes the checkpoint itself.

/// Young (1974), for a checkpoint cost and a mean time between failures.
pub fn young(cost: f64, mtbf: f64) -> f64 {
    (2.0 * cost * mtbf).sqrt()
}

/// Daly (2006): Young's interval with higher-order terms.
pub fn daly(cost: f64, mtbf: f64) -> f64 {
    if cost >= 2.0 * mtbf {
        return mtbf;
    }
    let x = cost / (2.0 * mtbf);
    young(cost, mtbf) * (1.0 + x.sqrt() / 3.0 + x / 9.0) - cost
}

/// A task cut into equal pieces, with a checkpoint between each two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pieces {
    /// How many: a whole number, at least 1.
    pub count: f64,
    /// The time that checkpoints, restores and lost work are expected to add.
    pub waste: f64,
}

/// Di et al. (SC 2013): the cut of `work` that wastes least, if it expects so many `failures`.
pub fn di(work: f64, cost: f64, restore: f64, failures: f64) -> Pieces {
    let cut = |count: f64| Pieces {
        count,
        waste: cost * (count - 1.0) + restore * failures + work * failures / (2.0 * count),
    };
    // A checkpoint takes at least a microsecond. The best whole number is not always the nearest to this one.
    let real = (work * failures / (2.0 * cost.max(1e-6))).sqrt().max(1.0);
    let (fewer, more) = (cut(real.floor()), cut(real.ceil()));
    if more.waste < fewer.waste { more } else { fewer }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn close(got: f64, wanted: f64) {
        assert!((got / wanted - 1.0).abs() < 1e-9, "{got} is not {wanted}");
    }

    #[test]
    fn young_and_daly_match_known_values() {
        for (cost, mtbf, by_young, by_daly) in [
            (60.0, 3600.0, 657.2670690062, 617.8756496256),
            (120.0, 86400.0, 4553.679830642, 4474.031194827),
            (300.0, 1800.0, 1039.230484541, 848.8529890278),
            (1.0, 1e6, 1414.213562373, 1413.546974274),
            (600.0, 400.0, 692.8203230276, 350.5553499465),
            (800.0, 400.0, 800.0, 400.0),
            (1000.0, 400.0, 894.4271909999, 400.0),
        ] {
            close(young(cost, mtbf), by_young);
            close(daly(cost, mtbf), by_daly);
        }
    }

    #[test]
    fn di_matches_known_values() {
        for (work, cost, restore, failures, count, wall) in [
            (18.0, 2.0, 1.0, 2.0, 3.0, 30.0),
            (3600.0, 10.0, 20.0, 1.0, 13.0, 3878.461538462),
            (36000.0, 60.0, 30.0, 10.0, 55.0, 42812.72727273),
            (1000.0, 5.0, 5.0, 0.25, 5.0, 1046.25),
            (100.0, 30.0, 10.0, 0.1, 1.0, 106.0),
            (500.0, 5.0, 5.0, 0.0, 1.0, 500.0),
            (1220.0, 10.0, 0.0, 0.1, 3.0, 1260.333333333),
        ] {
            let pieces = di(work, cost, restore, failures);
            assert_eq!(pieces.count, count);
            close(work + pieces.waste, wall);
        }
    }
}
