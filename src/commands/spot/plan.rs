//! `gloudsim spot plan`.

use std::path::PathBuf;

use gloudsim_engine::{Money, Span, Time};
use gloudsim_market::sompi::{Course, Method, NO_LIMIT, Planner, Problem, Settings, State, Summary, summarise};
use gloudsim_market::spot::{Billing, HOUR, spaced_starts};
use gloudsim_trace::prices::{format_time, parse_time, read_catalogue};
use serde::Serialize;

use super::{Coverage, Out, histories, plots, profile, span};
use crate::exit::bad_input;
use crate::inputs::trace_error;
use crate::terminal::{Printer, cell, progress_bar, table};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The application: a TOML file of its run times, or of its instructions, network and disk traffic
    #[arg(long, value_name = "FILE")]
    profile: PathBuf,
    /// A table of instance types, with their cores and on-demand prices
    #[arg(long, value_name = "FILE")]
    catalogue: PathBuf,
    /// Price histories or availability traces, or folders of them. Each market is a circle group
    #[arg(long, required = true, num_args = 1.., value_name = "FILE")]
    prices: Vec<PathBuf>,
    /// The deadline, from the start
    #[arg(long, value_parser = |text: &str| span(text, 3600.0, false))]
    deadline_h: Option<Span>,
    /// The deadline as a multiple of the fastest on-demand run
    #[arg(long, default_value_t = 1.5, conflicts_with = "deadline_h", value_parser = |text: &str| within(text, 1.0, 1e3))]
    deadline_factor: f64,
    /// The methods to replay; the plan shown is the first one's. sompi is our extension of the published method,
    /// which is sompi-paper [default: all]
    #[arg(long, value_delimiter = ',')]
    method: Vec<Method>,
    /// The most groups that run at once
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=Settings::MOST_GROUPS as i64))]
    groups: u8,
    /// The share of the time that the on-demand type should leave free
    #[arg(long, default_value_t = 0.2, value_parser = |text: &str| within(text, 0.0, 1.0))]
    slack: f64,
    /// The work between plans, on the on-demand type
    #[arg(long, default_value = "15", value_parser = |text: &str| span(text, 3600.0, false))]
    window_h: Span,
    /// How much history to plan from
    #[arg(long, default_value = "48", value_parser = |text: &str| span(text, 3600.0, false))]
    history_h: Span,
    /// Bound only the expected time, as the paper does, and never leave spot for the deadline's sake
    #[arg(long)]
    allow_late: bool,
    /// The provider's notice of an eviction. If a checkpoint fits in it, sompi takes none in advance
    #[arg(long, default_value = "120", value_parser = |text: &str| span(text, 1.0, true))]
    notice_s: Span,
    /// pro-rata, per-second, 2010 or hour-start
    #[arg(long, default_value = "pro-rata")]
    billing: Billing,
    /// The first start, in UTC, for which the plan is shown [default: as soon as there is enough history, or the end
    /// of the prices with --replays 0]
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    from: Option<Time>,
    /// Starts are evenly spaced up to this [default: a deadline before the end of the prices]
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    to: Option<Time>,
    /// The number of starts to replay; 0 only plans
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    replays: u32,
    #[command(flatten)]
    out: Out,
    #[command(flatten)]
    printer: Printer,
}

fn within(text: &str, least: f64, most: f64) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("expected a number from {least} to {most}"))
}

fn hours(span: Span) -> f64 {
    span.as_f64() / HOUR.as_f64()
}

/// The replays of one method.
#[derive(Debug, Serialize)]
pub struct MethodRow {
    pub method: Method,
    replays: usize,
    pub mean_cost_usd: Money,
    cost_deviation_usd: Money,
    pub mean_on_demand_usd: Money,
    pub mean_time_h: f64,
    pub longest_time_h: f64,
    misses: usize,
    miss_chance: f64,
    mean_plans: f64,
}

impl MethodRow {
    pub const HEADER: &[&str] =
        &["method", "cost (USD)", "deviation", "on demand", "time (h)", "longest", "missed", "plans"];

    fn new(method: Method, replays: usize, summary: Summary) -> MethodRow {
        MethodRow {
            method,
            replays,
            mean_cost_usd: summary.cost,
            cost_deviation_usd: summary.cost_deviation,
            mean_on_demand_usd: summary.on_demand_cost,
            mean_time_h: hours(summary.time),
            longest_time_h: hours(summary.longest),
            misses: summary.misses,
            miss_chance: summary.misses as f64 / replays as f64,
            mean_plans: summary.plans,
        }
    }

    pub fn cells(&self) -> Vec<String> {
        let money = [self.mean_cost_usd, self.cost_deviation_usd, self.mean_on_demand_usd].map(Money::as_f64);
        let numbers =
            money.into_iter().chain([self.mean_time_h, self.longest_time_h]).map(|value| cell(Some(value), 2));
        let counts = [self.misses.to_string(), cell(Some(self.mean_plans), 1)];
        [self.method.name().to_owned()].into_iter().chain(numbers).chain(counts).collect()
    }
}

#[derive(Debug, Serialize)]
struct Results {
    start: String,
    deadline_h: f64,
    #[serde(flatten)]
    course: Course,
    methods: Vec<MethodRow>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    args.out.check()?;
    let catalogue = read_catalogue(&args.catalogue).map_err(trace_error)?;
    let machines = profile::machines(&args.profile, &catalogue)?;
    let (problem, prices) = profile::problem(machines, &catalogue, histories(&args.prices)?)?;
    let deadline = args.deadline(&problem)?;
    let (from, to) = args.period(Coverage::of(&prices), deadline)?;
    let settings = Settings {
        groups: args.groups.into(),
        slack: args.slack,
        window: args.window_h,
        history: args.history_h,
        leave_in_time: !args.allow_late,
        notice: args.notice_s,
        billing: args.billing,
    };
    let methods = if args.method.is_empty() { Method::ALL } else { &args.method };
    let pasts: Vec<_> = prices.iter().map(|prices| prices.until(from)).collect();
    let state = State { now: from, deadline: from + deadline, done: 0.0, running: None };
    let plan = Planner::new(&problem, methods[0], settings).plan(&state, &pasts);

    let starts = spaced_starts(from, to, args.replays as usize);
    let bar = progress_bar(methods.len() as u64);
    let rows = bar.wrap_iter(methods.iter()).filter(|_| !starts.is_empty()).map(|&method| {
        MethodRow::new(method, starts.len(), summarise(&problem, method, settings, &prices, &starts, deadline))
    });
    let rows: Vec<_> = rows.collect();
    bar.finish_and_clear();
    args.out.write(|| plots::by_method(&rows))?;
    let course = Course { plan, start: from, method: methods[0], settings, problem };
    let results = Results { start: format_time(from), deadline_h: hours(deadline), course, methods: rows };
    args.printer.print(&results, text)
}

impl Args {
    fn deadline(&self, problem: &Problem) -> anyhow::Result<Span> {
        let fastest = problem.fastest(0.0);
        let deadline = self.deadline_h.unwrap_or(fastest.run_time.scaled(self.deadline_factor));
        if deadline < fastest.run_time {
            let (name, time) = (&fastest.name, hours(fastest.run_time));
            return Err(bad_input(format!("no type meets the deadline: the fastest, {name}, takes {time:.2} h")));
        }
        Ok(deadline)
    }

    /// The first start, and the instant that the starts are spaced up to.
    fn period(&self, known: Coverage, deadline: Span) -> anyhow::Result<(Time, Time)> {
        let (first, last) = match self.replays {
            0 => (known.end, known.end),
            _ => (known.start + self.history_h, known.end.back(deadline)),
        };
        let (from, to) = (self.from.unwrap_or(first), self.to.unwrap_or(last));
        if known.start <= from && from <= to && to <= last {
            return Ok((from, to));
        }
        let (history, deadline) = (hours(self.history_h), hours(deadline));
        Err(bad_input(format!(
            "the prices {known}; they must cover --from (by default {history} h in) to --to, and then the deadline of \
             {deadline:.2} h. With --replays 0 the plan needs only the past"
        )))
    }
}

fn text(results: &Results) -> String {
    let Results { start, deadline_h, course: Course { method, plan, .. }, methods } = results;
    let (fallback, share) = (&plan.fallback, 100.0 * plan.to);
    let mut text = format!("Plan by {} at {start}, for the first {share:.0}% of the work", method.name());
    text += &format!("; the deadline is in {deadline_h:.2} h\n");
    if let Some(later) = plan.wait_until {
        text +=
            &format!("Prices are high and there is time to spare: wait, and plan again at {}\n", format_time(later));
    }
    if !plan.replicas.is_empty() {
        let rows = plan.replicas.iter().map(|replica| {
            let instances = replica.machine.instances.to_string();
            let bid = if replica.bid >= NO_LIMIT { "no limit".into() } else { replica.bid.to_string() };
            let interval =
                if plan.saves_on_notice(replica) { "on notice".into() } else { cell(replica.interval.map(hours), 2) };
            [replica.market.clone(), instances, bid, interval]
        });
        text += &(table(&["group", "instances", "bid (USD)", "checkpoint within (h)"], rows) + "\n");
    }
    text += &format!("On demand: {} x {}", fallback.instances, fallback.name);
    if plan.leave_in_time && !plan.replicas.is_empty() {
        text += ", when spot could no longer meet the deadline";
    }
    text += &format!("\nExpected: {:.2} USD and {:.2} h\n", plan.expected_cost, hours(plan.expected_time));
    if let Some(first) = methods.first() {
        let rows = table(MethodRow::HEADER, methods.iter().map(MethodRow::cells));
        text += &format!("\nThe whole job, over {} replays\n{rows}", first.replays);
    }
    if *method == Method::Sompi || methods.iter().any(|row| row.method == Method::Sompi) {
        text += "\nsompi is our extension, which moves when prices change. The published method is sompi-paper.";
    }
    text
}
