//! The expected cost and time of replicas with an on-demand fallback.
//!
//! Groups fail independently, so each expectation is an integral of a product of step functions. One sweep over their
//! breakpoints gives it exactly, where a sum over all joint outcomes would grow as a power of the number of groups.
//! Times are in hours and money in dollars.

/// One group with a bid and a checkpoint interval. Its work is cut into equal steps.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The length of a step.
    pub step: f64,
    /// The steps of work.
    pub steps: usize,
    /// The steps between checkpoints; at least one.
    pub interval: usize,
    /// The time before the first work.
    pub start_up: f64,
    /// What a checkpoint takes.
    pub checkpoint: f64,
    /// What a recovery takes.
    pub recovery: f64,
    /// The hourly price of all the group's instances.
    pub price: f64,
}

impl Schedule {
    /// The wall time at which `done` steps of work are complete. No checkpoint follows the last step.
    pub fn wall(&self, done: usize) -> f64 {
        self.wall_with(done, done.min(self.steps - 1) / self.interval)
    }

    fn wall_with(&self, done: usize, checkpoints: usize) -> f64 {
        self.start_up + done as f64 * self.step + self.checkpoint * checkpoints as f64
    }

    /// The share of the work to do on demand when `saved` steps are saved, recovery included.
    fn ratio(&self, saved: usize) -> f64 {
        ((self.steps - saved) as f64 + self.recovery / self.step) / self.steps as f64
    }
}

#[derive(Clone, Copy, Debug)]
struct Failure {
    wall: f64,
    ratio: f64,
    chance: f64,
    /// The chance of this failure or an earlier one, and the sum of chance times wall over them.
    up_to: (f64, f64),
}

/// The ways in which one group can end.
#[derive(Clone, Debug)]
pub struct Odds {
    price: f64,
    /// By rising wall time, and so by falling ratio.
    failures: Vec<Failure>,
    finish_wall: f64,
    finish_chance: f64,
}

impl Odds {
    /// `mass(t)` is the chance of failing after `t` steps of work, and `mass(steps)` that of finishing.
    pub fn new(schedule: &Schedule, mass: impl Fn(usize) -> f64) -> Odds {
        let failures = (0..schedule.steps).map(|done| (done, mass(done))).filter(|failure| failure.1 > 0.0);
        let failures = failures.map(|(done, chance)| {
            (schedule.wall(done), schedule.ratio(done - done % schedule.interval).min(1.0), chance)
        });
        Odds::of(schedule, failures, mass(schedule.steps))
    }

    /// The same under the paper's equations as printed, to compare with: a checkpoint is billed before it is taken,
    /// a whole interval is always lost, and a group that finishes does not stop the others.
    pub fn as_printed(schedule: &Schedule, mass: impl Fn(usize) -> f64) -> Odds {
        let ends = (0..=schedule.steps).map(|done| {
            let ratio =
                if done < schedule.steps { schedule.ratio(done.saturating_sub(schedule.interval)) } else { 0.0 };
            (schedule.wall_with(done, done.div_ceil(schedule.interval)), ratio, mass(done))
        });
        Odds::of(schedule, ends, 0.0)
    }

    fn of(schedule: &Schedule, failures: impl Iterator<Item = (f64, f64, f64)>, finish_chance: f64) -> Odds {
        let mut up_to = (0.0, 0.0);
        let failures = failures.map(|(wall, ratio, chance)| {
            up_to = (up_to.0 + chance, up_to.1 + chance * wall);
            Failure { wall, ratio, chance, up_to }
        });
        let finish_wall = schedule.wall(schedule.steps);
        Odds { price: schedule.price, failures: failures.collect(), finish_wall, finish_chance }
    }

    /// When the group finishes, if it does.
    pub fn finish_wall(&self) -> f64 {
        self.finish_wall
    }

    /// The sums over the first failures, for as long as they are `wanted`.
    fn failed(&self, wanted: impl Fn(&Failure) -> bool) -> (f64, f64) {
        self.failures[..self.failures.partition_point(wanted)].last().map_or((0.0, 0.0), |last| last.up_to)
    }

    /// The expected running time if the group is stopped at `stop`.
    fn running_time(&self, stop: f64) -> f64 {
        let (chance, time) = self.failed(|failure| failure.wall <= stop);
        let last = self.failures.last().map_or(0.0, |last| last.wall).max(self.finish_wall);
        time + (1.0 - chance) * stop.min(last)
    }

    /// The expected bill, given the groups that would finish no later, soonest first. Slower ones cannot stop it.
    pub(super) fn bill(&self, sooner: &[&Odds]) -> f64 {
        let (mut none, mut time) = (1.0, 0.0);
        for other in sooner {
            time += none * other.finish_chance * self.running_time(other.finish_wall);
            none *= 1.0 - other.finish_chance;
        }
        self.price * (time + none * self.running_time(f64::INFINITY))
    }

    pub(super) fn remainder(&self) -> Remainder {
        let same_ratio = self.failures.chunk_by(|a, b| a.ratio == b.ratio);
        Remainder(same_ratio.rev().map(|same| (same[0].ratio, same[same.len() - 1].up_to.0)).collect())
    }
}

/// The share of the work that is left for on-demand: rising shares, each with the chance that at least it is left.
#[derive(Clone, Debug)]
pub(super) struct Remainder(Vec<(f64, f64)>);

impl Remainder {
    /// With no group, all the work is left whatever another group's ratio may be.
    pub fn all() -> Remainder {
        Remainder(vec![(f64::INFINITY, 1.0)])
    }

    /// The steps of the lesser of two independent remainders.
    fn merged(&self, other: &Remainder) -> impl Iterator<Item = (f64, f64)> {
        let (mut mine, mut theirs) = (self.0.iter().peekable(), other.0.iter().peekable());
        std::iter::from_fn(move || {
            let (a, b) = (**mine.peek()?, **theirs.peek()?);
            mine.next_if(|_| a.0 <= b.0);
            theirs.next_if(|_| b.0 <= a.0);
            Some((a.0.min(b.0), a.1 * b.1))
        })
    }

    pub fn least(&self, other: &Remainder) -> Remainder {
        Remainder(self.merged(other).collect())
    }

    pub fn mean_of_least(&self, other: &Remainder) -> f64 {
        self.merged(other).fold((0.0, 0.0), |(sum, below), (share, chance)| (sum + (share - below) * chance, share)).0
    }
}

/// All the work on the on-demand type.
#[derive(Clone, Copy, Debug)]
pub struct OnDemand {
    /// Its time.
    pub time: f64,
    /// Its cost.
    pub cost: f64,
}

/// What a set of replicas is expected to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The expected cost.
    pub cost: f64,
    /// The expected time.
    pub time: f64,
    /// The chance of taking longer than the deadline, for a run that stays on spot until every group has ended.
    pub miss: f64,
}

/// The exact expectations for `groups`, which may be none.
pub fn estimate(groups: &[&Odds], on_demand: OnDemand, deadline: f64) -> Estimate {
    let late = |time: f64| time > deadline * (1.0 + 1e-12);
    let mut groups = groups.to_vec();
    groups.sort_by(|a, b| a.finish_wall.total_cmp(&b.finish_wall));
    if groups.is_empty() {
        return Estimate { cost: on_demand.cost, time: on_demand.time, miss: f64::from(late(on_demand.time)) };
    }
    let remainder = groups.iter().fold(Remainder::all(), |least, group| least.least(&group.remainder()));
    let share = remainder.mean_of_least(&Remainder::all());
    let mut total = Estimate { cost: share * on_demand.cost, time: share * on_demand.time, miss: 0.0 };

    // Either a group finishes and stops the others,
    let mut none = 1.0;
    for (index, group) in groups.iter().enumerate() {
        total.cost += group.bill(&groups[..index]);
        total.time += none * group.finish_chance * group.finish_wall;
        total.miss += none * group.finish_chance * f64::from(late(group.finish_wall));
        none *= 1.0 - group.finish_chance;
    }
    // or one is the last to fail. Of those that fail together, the one with the highest index counts as last.
    for (index, group) in groups.iter().enumerate() {
        for last in &group.failures {
            let leaves_too_much = |failure: &Failure| late(last.wall + failure.ratio * on_demand.time);
            let (mut chance, mut missing) = (last.chance, last.chance * f64::from(leaves_too_much(last)));
            for (rank, other) in groups.iter().enumerate().filter(|other| other.0 != index) {
                let before = |failure: &Failure| (failure.wall, rank) < (last.wall, index);
                chance *= other.failed(before).0;
                missing *= other.failed(|failure| before(failure) && leaves_too_much(failure)).0;
            }
            total.time += chance * last.wall;
            total.miss += missing;
        }
    }
    total
}
