//! Reads the price histories and the plan that a scenario's groups of VMs name.

use std::path::{Path, PathBuf};

use gloudsim_engine::scenario::{Group, Scenario, ScenarioError, require};
use gloudsim_engine::{Rate, Span, Time};
use gloudsim_market::rental::{Calendar, Lot, Rental};
use gloudsim_market::sompi::Plan;
use gloudsim_market::spot::{Bid, Billing, DAY, History};
use gloudsim_trace::prices::{format_time, parse_time, read_markets};

use super::{read_input, trace_error};
use crate::exit::bad_input;

/// What a scenario rents, if anything. The files that are read are added to `files`.
pub fn load_rental(scenario: &Scenario, files: &mut Vec<(PathBuf, String)>) -> anyhow::Result<Option<Rental>> {
    let (spot, groups) = (&scenario.spot, &scenario.cluster.groups);
    if !scenario.cluster.is_rented() {
        return Ok(None);
    }
    let start = spot
        .start
        .as_deref()
        .map_or(Ok(Time::ZERO), parse_time)
        .map_err(|error| ScenarioError::new("spot.start", error))?;
    let billing = spot.billing.as_deref().map_or(Ok(Billing::LastPrice), str::parse);
    let policy =
        spot.policy.as_deref().map(str::parse).transpose().map_err(|error| ScenarioError::new("spot.policy", error))?;
    let mut rental = Rental {
        lots: groups.iter().map(|group| lot(group, start, files)).collect::<Result<_, _>>()?,
        calendar: Calendar { start, scale: scenario.workload.time_scale },
        billing: billing.map_err(|error| ScenarioError::new("spot.billing", error))?,
        policy: policy.map(|policy| (policy, DAY.scaled(spot.window_days))),
        checkpoint: spot.checkpoint_s,
        replicas: spot.replicas as usize,
        fallback: groups.iter().position(|group| Some(&group.name) == spot.fallback.as_ref()),
        wait: spot.wait,
        finish_within: spot.finish_within_s,
    };
    if let Some(path) = &spot.plan {
        follow(&read_plan(path, files)?, &mut rental)?;
    }
    Ok(Some(rental))
}

fn lot(group: &Group, start: Time, files: &mut Vec<(PathBuf, String)>) -> anyhow::Result<Lot> {
    let flat = Lot::on_demand(&group.name, group.price_usd.unwrap_or_default(), group.speed.unwrap_or(Rate::FULL));
    let Some(path) = &group.prices else { return Ok(flat) };
    let mut prices = history(path, group.market.as_deref())?;
    if path.is_file() {
        files.push((path.clone(), blake3::hash(&std::fs::read(path)?).to_string()));
    }
    let priced_once = prices.has_prices() != group.price_usd.is_some();
    require(
        priced_once,
        "cluster.groups.price_usd",
        "an availability trace needs this, and a price history takes none",
    )?;
    group.price_usd.into_iter().for_each(|price| prices.set_flat_price(price));
    let (name, from, to) = (prices.name(), format_time(prices.start()), format_time(prices.end()));
    require(
        (prices.start()..prices.end()).contains(&start),
        "spot.start",
        &format!("{name} runs from {from} to {to}"),
    )?;
    Ok(Lot { prices, bid: Some(Bid::below(group.bid_usd.unwrap_or_default())), interval: group.interval_s, ..flat })
}

fn history(path: &Path, market: Option<&str>) -> anyhow::Result<History> {
    let mut histories = read_markets(&[path.into()]).map_err(trace_error)?.histories;
    let names = histories.iter().map(History::name).collect::<Vec<_>>().join(", ");
    histories.retain(|history| market.is_none_or(|market| history.name().eq_ignore_ascii_case(market)));
    let problem = format!("expected one of the markets in {}: {names}", path.display());
    Ok(<[History; 1]>::try_from(histories)
        .map(|[only]| only)
        .map_err(|_| ScenarioError::new("cluster.groups.market", problem))?)
}

fn read_plan(path: &Path, files: &mut Vec<(PathBuf, String)>) -> anyhow::Result<Plan> {
    #[derive(serde::Deserialize)]
    struct Printed {
        plan: Plan,
    }
    let printed = serde_json::from_str::<Printed>(&read_input(path, files)?);
    let explain =
        |error| bad_input(format!("{}: expected what `gloudsim spot plan --json` prints: {error}", path.display()));
    Ok(printed.map_err(explain)?.plan)
}

/// Gives the groups the plan's terms. A task's length is taken as its time on the plan's on-demand type.
fn follow(plan: &Plan, rental: &mut Rental) -> Result<(), ScenarioError> {
    let scale = rental.calendar.scale;
    require(plan.wait_until.is_none(), "spot.plan", "this plan waits, and runs nothing; plan from a later start")?;
    require(plan.deadline > rental.calendar.start, "spot.start", "expected a time before the plan's deadline")?;
    for replica in &plan.replicas {
        let lot = rental.lots.iter_mut().find(|lot| lot.bid.is_some() && lot.prices.name() == replica.market);
        let missing = || ScenarioError::new("cluster.groups", format!("the plan needs a group in {}", replica.market));
        let lot = lot.ok_or_else(missing)?;
        (lot.bid, lot.instances) = (Some(Bid::up_to(replica.bid)), replica.machine.instances);
        lot.speed = Rate::from_f64(plan.fallback.run_time.as_f64() / replica.machine.run_time.as_f64());
        lot.interval = Some(replica.interval.map_or(Span::UNLIMITED, |interval| interval.scaled(scale)));
    }
    // Spot groups that the plan leaves out get a bid that no price meets.
    for lot in
        rental.lots.iter_mut().filter(|lot| plan.replicas.iter().all(|replica| replica.market != lot.prices.name()))
    {
        lot.bid = lot.bid.map(|_| Bid::below(Default::default()));
    }
    let fallback = &mut rental.lots[rental.fallback.expect("a plan's scenario has a fallback")];
    *fallback = Lot {
        instances: plan.fallback.instances,
        ..Lot::on_demand(&fallback.name, plan.fallback.on_demand, Rate::FULL)
    };
    (rental.replicas, rental.wait) = (plan.replicas.len(), false);
    rental.finish_within = plan.leave_in_time.then(|| plan.deadline.since(rental.calendar.start).scaled(scale));
    Ok(())
}
