//! `gloudsim spot`.

mod plan;
mod plots;
mod profile;
mod simulate;
mod tables;

use std::path::PathBuf;

use gloudsim_engine::{Span, Time};
use gloudsim_market::spot::History;
use gloudsim_report::chart::Page;
use gloudsim_trace::prices::{format_time, read_markets};

use crate::inputs::{check_out_dir, trace_error};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Compare checkpoint policies and bids on spot price histories
    Simulate(simulate::Args),
    /// Plan an application with a deadline on spot and on-demand instances, and replay the plan
    Plan(plan::Args),
    /// Rebuild Tables 5 to 8 of Yi, Andrzejak and Kondo from the prices of 2010
    Tables(tables::Args),
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.command {
        Command::Simulate(args) => simulate::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Tables(args) => tables::run(args),
    }
}

fn histories(paths: &[PathBuf]) -> anyhow::Result<Vec<History>> {
    let markets = read_markets(paths).map_err(trace_error)?;
    markets.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(markets.histories)
}

/// The time for which all of some histories have prices.
#[derive(Clone, Copy, Debug)]
struct Coverage {
    start: Time,
    end: Time,
}

impl Coverage {
    fn of<'a>(histories: impl IntoIterator<Item = &'a History>) -> Coverage {
        histories.into_iter().fold(Coverage { start: Time::ZERO, end: Time::UNLIMITED }, |all, one| Coverage {
            start: all.start.max(one.start()),
            end: all.end.min(one.end()),
        })
    }
}

impl std::fmt::Display for Coverage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.start > self.end {
            return write!(f, "have no time in common");
        }
        write!(f, "run from {} to {}", format_time(self.start), format_time(self.end))
    }
}

/// Where to write plots.
#[derive(Debug, clap::Args)]
struct Out {
    /// Write report.html and its plots to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write into a folder that holds something
    #[arg(long, requires = "out")]
    force: bool,
}

impl Out {
    /// Refuses a folder that is in use, before any work is done.
    fn check(&self) -> anyhow::Result<()> {
        self.out.iter().try_for_each(|out| check_out_dir(out, self.force))
    }

    fn write(&self, page: impl FnOnce() -> Page) -> anyhow::Result<()> {
        if let Some(path) = self.out.as_ref().map(|dir| dir.join("report.html")) {
            page().write(&path)?;
            eprintln!("wrote {}", path.display());
        }
        Ok(())
    }
}

/// Reads a number of some unit that is `seconds` long, up to ten years.
fn span(text: &str, seconds: f64, zero_allowed: bool) -> Result<Span, String> {
    const TEN_YEARS: Span = Span::whole(3650 * 86_400);
    let least = Span::whole((!zero_allowed).into());
    let span = text.trim().parse::<f64>().ok().and_then(|number| Span::try_from_f64(number * seconds).ok());
    span.filter(|span| (least..=TEN_YEARS).contains(span))
        .ok_or_else(|| format!("expected a number that comes to between {least} s and ten years"))
}
