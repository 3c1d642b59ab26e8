//! Uniform Progress, of Wu et al.: one type, on spot when there is any, and on demand when the job falls behind.

use gloudsim_engine::{Span, Time};

use super::Replica;
use super::replay::Job;
use crate::spot::{Bid, MINUTE};

/// How often the rules are looked at while the job is not on spot.
const TICK: Span = MINUTE;

/// Runs the whole job on the type and in the zone of `replica`. Spot counts as available while it is no dearer than
/// on-demand. As in the authors' model no work is ever lost, and each change of instances takes a fixed delay, here a
/// checkpoint and a recovery. The first start is free, as it is for every other method.
pub(super) fn run(job: &mut Job, replica: &Replica) {
    let (machine, prices) = (&replica.machine, &job.prices[replica.group]);
    let (bid, delay) = (Bid::up_to(machine.on_demand), machine.checkpoint + machine.recovery);
    let (start, deadline, whole) = (job.state.now, job.state.deadline, machine.run_time);
    let behind = |left: Span, at: Time| {
        (whole - left).as_f64() < whole.as_f64() * at.since(start).as_f64() / deadline.since(start).as_f64()
    };
    let urgent = |left: Span, at: Time| deadline.since(at + TICK) < left + delay + delay;
    let available = |at: Time| bid.meets(prices.until(at).price());
    let mut left = whole;
    while left > Span::ZERO {
        let launch = job.state.now;
        let since = if left < whole { launch + delay } else { launch };
        let (end, left_at) = (since + left, move |at: Time| left.saturating_sub(at.since(since)));
        if available(launch) && !urgent(left, launch) {
            let eviction = prices.eviction(bid, launch).filter(|&eviction| eviction < end);
            job.state.now = eviction.unwrap_or(end);
            job.pay_spot(replica, launch, eviction);
        } else if urgent(left, launch) || behind(left, launch) {
            let stays = |at: Time| behind(left_at(at), at + delay + delay) || urgent(left_at(at), at) || !available(at);
            let mut ticks = std::iter::successors(Some(since + TICK), |&at| Some(at + TICK)).take_while(|&at| at < end);
            job.state.now = ticks.find(|&at| !stays(at)).unwrap_or(end);
            job.pay_on_demand(machine, launch);
        } else {
            job.state.now = launch + TICK;
            continue;
        }
        left = left_at(job.state.now);
    }
}
