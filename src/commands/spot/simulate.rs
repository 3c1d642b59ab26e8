//! `gloudsim spot simulate`.

use std::path::PathBuf;

use gloudsim_engine::{Money, Span, Time};
use gloudsim_market::spot::{
    Billing, Costs, Experiment, History, Migration, Offer, Outcome, PolicyKind, spaced_starts,
};
use gloudsim_trace::prices::{parse_time, sells};
use rayon::prelude::*;
use serde::Serialize;

use super::{Coverage, Out, histories, plots, span};
use crate::exit::bad_input;
use crate::terminal::{Printer, cell, progress_bar, table};

/// The most bids in one range.
const MOST_BIDS: u64 = 10_000;

/// EC2 compute units of the types of 2010.
const UNITS: &[(&str, f64)] = &[
    ("m1.small", 1.0),
    ("m1.large", 4.0),
    ("m1.xlarge", 8.0),
    ("c1.medium", 5.0),
    ("c1.xlarge", 20.0),
    ("m2.xlarge", 6.5),
    ("m2.2xlarge", 13.0),
    ("m2.4xlarge", 26.0),
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Price histories or availability traces, or folders of them
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    prices: Vec<PathBuf>,
    /// Bids in USD an hour, each a number or FIRST:LAST:STEP. An instance runs while the price is below its bid
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',', value_parser = bids)]
    bid: Vec<Bids>,
    /// Any of opt, none, hour, edge, a, c, young, planned
    #[arg(long, value_delimiter = ',', default_value = "opt,none,hour,edge,a,c,young,planned")]
    policy: Vec<PolicyKind>,
    /// The job's length
    #[arg(long, default_value = "1000", value_parser = |text: &str| span(text, 60.0, false))]
    work_min: Span,
    /// What a checkpoint takes
    #[arg(long, default_value = "2", value_parser = |text: &str| span(text, 60.0, true))]
    checkpoint_min: Span,
    /// What a restart takes
    #[arg(long, default_value = "10", value_parser = |text: &str| span(text, 60.0, true))]
    restart_min: Span,
    /// How much history the policies learn from
    #[arg(long, default_value = "112", value_parser = |text: &str| span(text, 86_400.0, false))]
    window_days: Span,
    /// The first start, in UTC [default: a window into the prices, or a third of the way if that is sooner]
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    from: Option<Time>,
    /// Starts are evenly spaced up to this [default: half way from --from to the end of the prices]
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    to: Option<Time>,
    /// Give up on a job at this time; the last price holds until then [default: the end of the prices]
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    until: Option<Time>,
    /// The number of starts
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    starts: u32,
    /// 2010, hour-start, per-second (EC2 today) or pro-rata
    #[arg(long, default_value = "2010")]
    billing: Billing,
    /// Let one job move among all the markets: lowest-price, lowest-failure or highest-failure. The work and the bid
    /// are those of the first market
    #[arg(long, value_name = "RULE")]
    migrate: Option<Migration>,
    /// Each market's compute units, by which speed and bid scale [default: those of EC2's types of 2010]
    #[arg(long, value_delimiter = ',', requires = "migrate")]
    units: Vec<f64>,
    /// Keep the last instance to the end of its hour, in case an eviction makes that hour free
    #[arg(long)]
    delay_termination: bool,
    /// Hold back each relaunch so that the next eviction tends to fall late in a free hour
    #[arg(long)]
    time_relaunch: bool,
    /// The hourly price in USD for availability traces, which have none
    #[arg(long, value_name = "USD")]
    flat_price: Option<Money>,
    #[command(flatten)]
    out: Out,
    #[command(flatten)]
    printer: Printer,
}

#[derive(Clone, Debug)]
struct Bids(Vec<Money>);

fn bids(text: &str) -> Result<Bids, String> {
    let numbers: Result<Vec<Money>, _> = text.split(':').map(|number| number.trim().parse()).collect();
    let (first, last, step) = match numbers.map_err(|error| error.to_string())?[..] {
        [bid] => (bid, bid, Money(1)),
        [first, last, step] if first <= last && step > Money::ZERO => (first, last, step),
        _ => return Err("expected a bid, or FIRST:LAST:STEP such as 0.076:0.084:0.001".into()),
    };
    if first == Money::ZERO || (last - first).0 / step.0 >= MOST_BIDS {
        return Err(format!("expected at most {MOST_BIDS} bids, each above 0"));
    }
    Ok(Bids((first.0..=last.0).step_by(step.0 as usize).map(Money).collect()))
}

/// One policy at one bid in one market.
#[derive(Debug, Serialize)]
pub struct Row {
    pub market: String,
    pub bid: Money,
    pub policy: PolicyKind,
    starts: usize,
    finished: usize,
    pub mean_cost_usd: Option<Money>,
    pub mean_time_min: Option<f64>,
    cost_x_time: Option<f64>,
    pub cost_x_time_vs_opt: Option<f64>,
    mean_checkpoints: Option<f64>,
    mean_restarts: Option<f64>,
}

impl Row {
    pub const HEADER: &[&str] =
        &["market", "bid", "policy", "finished", "cost (USD)", "time (min)", "product/OPT", "checkpoints", "restarts"];

    pub fn is_complete(&self) -> bool {
        self.finished == self.starts
    }

    pub fn cells(&self) -> Vec<String> {
        vec![
            self.market.clone(),
            self.bid.to_string(),
            self.policy.name().into(),
            format!("{}/{}", self.finished, self.starts),
            cell(self.mean_cost_usd.map(Money::as_f64), 3),
            cell(self.mean_time_min, 0),
            cell(self.cost_x_time_vs_opt, 3),
            cell(self.mean_checkpoints, 1),
            cell(self.mean_restarts, 1),
        ]
    }
}

/// The markets that one job may use, and when it starts.
struct Site<'a> {
    name: String,
    offers: Vec<Offer<'a>>,
    starts: Vec<Time>,
    horizon: Time,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    args.out.check()?;
    if (args.delay_termination || args.time_relaunch) && !args.billing.is_hourly() {
        return Err(bad_input("--delay-termination and --time-relaunch need hourly billing: 2010 or hour-start"));
    }
    let mut histories = histories(&args.prices)?;
    for history in &mut histories {
        if !history.has_prices() {
            let missing = || bad_input(format!("{} has availability but no prices; give --flat-price", history.name()));
            history.set_flat_price(args.flat_price.ok_or_else(missing)?);
        }
        history.hold_until(args.until.unwrap_or_default());
    }
    let sites = match args.migrate {
        Some(_) => vec![args.site(sized(&histories.iter().collect::<Vec<_>>(), &args.units)?)?],
        None => {
            histories.iter().map(|prices| args.site(vec![Offer { prices, size: 1.0 }])).collect::<Result<_, _>>()?
        }
    };
    let bids = || args.bid.iter().flat_map(|bids| &bids.0);
    let cases: Vec<_> = sites.iter().flat_map(|site| bids().map(move |&bid| (site, bid))).collect();
    let bar = progress_bar(cases.len() as u64);
    let rows = cases.par_iter().map(|&(site, bid)| args.rows(site, bid)).inspect(|_| bar.inc(1));
    let rows: Vec<Row> = rows.flatten_iter().collect();
    bar.finish_and_clear();

    if rows.iter().any(|row| row.finished > 0 && !row.is_complete()) {
        eprintln!("warning: some starts did not finish before the prices ran out; means cover only those that did");
    }
    args.out.write(|| plots::against_bid(&rows))?;
    args.printer.print(&rows, |rows| table(Row::HEADER, rows.iter().map(Row::cells)))
}

impl Args {
    fn site<'a>(&self, offers: Vec<Offer<'a>>) -> anyhow::Result<Site<'a>> {
        let name = offers.iter().map(|offer| offer.prices.name()).collect::<Vec<_>>().join("+");
        let known = Coverage::of(offers.iter().map(|offer| offer.prices));
        let horizon = self.until.unwrap_or(known.end);
        let from = self.from.unwrap_or(known.start + self.window_days.min(Span(horizon.since(known.start).0 / 3)));
        let to = self.to.unwrap_or(from + Span(horizon.since(from).0 / 2));
        if to < from {
            return Err(bad_input("--to is before the first start; give an earlier --from"));
        }
        let starts = spaced_starts(from, to, self.starts as usize);
        if from < known.start || starts.last() >= Some(&horizon) {
            return Err(bad_input(format!("the prices of {name} {known}; --from and --to must lie within that")));
        }
        Ok(Site { name, offers, starts, horizon })
    }

    fn rows(&self, site: &Site, bid: Money) -> Vec<Row> {
        let outcome = |policy| -> Outcome {
            let experiment = Experiment {
                offers: site.offers.clone(),
                migration: self.migrate.unwrap_or(Migration::LowestPrice),
                bid,
                policy,
                window: self.window_days,
                work: self.work_min,
                costs: Costs { checkpoint: self.checkpoint_min, restart: self.restart_min },
                billing: self.billing,
                delay_termination: self.delay_termination,
                time_relaunch: self.time_relaunch,
                horizon: site.horizon,
            };
            experiment.outcome(&site.starts)
        };
        let opt = outcome(PolicyKind::Opt);
        let row = |&policy: &PolicyKind| {
            let outcome = if policy == PolicyKind::Opt { opt } else { outcome(policy) };
            Row {
                market: site.name.clone(),
                bid,
                policy,
                starts: outcome.starts,
                finished: outcome.finished,
                mean_cost_usd: outcome.cost,
                mean_time_min: outcome.time.map(|time| time.as_f64() / 60.0),
                cost_x_time: outcome.product(),
                cost_x_time_vs_opt: outcome.against(&opt),
                mean_checkpoints: outcome.checkpoints,
                mean_restarts: outcome.restarts,
            }
        };
        self.policy.par_iter().map(row).collect()
    }
}

/// The markets with their sizes relative to the first. Without `units`, those are known by the type's name, and are
/// not needed where all the markets sell one type.
pub fn sized<'a>(markets: &[&'a History], units: &[f64]) -> anyhow::Result<Vec<Offer<'a>>> {
    let known = |market: &&History| UNITS.iter().find(|known| sells(market.name(), known.0)).map(|known| known.1);
    let after_zone = |market: &'a History| market.name().split_once(['.', '_']).map(|parts| parts.1);
    let units = match units {
        [] if markets.iter().all(|market| after_zone(market) == after_zone(markets[0])) => {
            Some(vec![1.0; markets.len()])
        }
        [] => markets.iter().map(known).collect(),
        given => Some(given.to_vec()),
    };
    let usable = |units: &Vec<f64>| units.len() == markets.len() && units.iter().all(|u| (0.01..=1e4).contains(u));
    let units = units.filter(usable).ok_or_else(|| {
        let names: Vec<_> = markets.iter().map(|market| market.name()).collect();
        bad_input(format!("--units needs a number from 0.01 to 10000 for each of {}", names.join(", ")))
    })?;
    Ok(markets.iter().zip(&units).map(|(prices, its)| Offer { prices, size: its / units[0] }).collect())
}
