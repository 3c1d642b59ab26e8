//! `gloudsim sweep`: a grid of scenarios, each over the same seeds.

mod folder;
mod grid;
mod page;
mod results;
mod runner;
mod slurm;
mod statistics;

use std::num::NonZeroUsize;
use std::str::FromStr;

use gloudsim_report::Clock;
use serde_json::json;

use crate::commands::run::ListenArgs;
use crate::exit::bad_input;
use crate::inputs::RunArgs;
use folder::{Folder, Plan};
use grid::Grid;
use results::Results;
use runner::Runner;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// A key and its values, such as checkpoint.policy=young,di. The first key's first value is the baseline
    #[arg(long, value_name = "KEY=A,B,...")]
    vary: Vec<String>,
    /// How many seeds, counting up from the scenario's
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=grid::MAX_RUNS))]
    seeds: u64,
    /// Run live, one run after another: on this machine, or with --listen on the agents that join
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    cluster: ListenArgs,
    /// Keep the folder of each run in virtual time, as is always done for live ones
    #[arg(long)]
    keep_runs: bool,
    /// How many simulations run at once [default: one for each core]
    #[arg(long, value_name = "N", conflicts_with = "live")]
    threads: Option<NonZeroUsize>,
    /// Do only the Ith of N parts, counting from 1, and leave the table to --merge
    #[arg(long, value_name = "I/N", conflicts_with = "force")]
    shard: Option<Shard>,
    /// Run nothing, but write Slurm scripts for an array of N shards and for the merge
    #[arg(long, value_name = "N", conflicts_with_all = ["shard", "threads"])]
    sbatch: Option<NonZeroUsize>,
    /// Run nothing, but write the table and report of the finished sweep in --out
    #[arg(long, conflicts_with_all = [
        "scenario", "set", "workload", "format", "force", "vary", "seeds", "live", "keep_runs", "threads", "shard", "sbatch"
    ])]
    merge: bool,
}

/// A part of a sweep's runs.
#[derive(Clone, Copy, Debug)]
struct Shard {
    /// From 0.
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        match text.split_once('/').map(|(number, count)| (number.parse(), count.parse())) {
            Some((Ok(number @ 1..), Ok(count))) if number <= count => Ok(Shard { index: number - 1, count }),
            _ => Err("expected I/N with I from 1 to N, such as 2/8"),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (folder, printer) = (Folder::new(&args.run.out), args.run.printer);
    if args.merge {
        return finish(&folder, &folder.existing_plan()?, &args);
    }
    let ListenArgs { listen, tls, wait_s } = &args.cluster;
    let on_cluster = args.live && listen.is_some() && args.sbatch.is_none();
    let problem = "a sweep on a cluster needs --live and --listen, and cannot use --sbatch";
    anyhow::ensure!(on_cluster || (listen.is_none() && tls.is_none() && wait_s.is_none()), bad_input(problem));
    let grid = Grid::new(&args)?;
    grid.warnings().iter().for_each(|line| eprintln!("warning: {line}"));
    let clock = if args.live { Clock::Live } else { Clock::Virtual };
    let stored = folder.plan(args.run.force)?;
    let mut runner = Runner::new(&grid, &folder, clock, &args)?;
    let plan = match stored {
        // A shard need not read and check what the others run. Each run checks its own inputs against the plan.
        Some(stored) if args.shard.is_some() && stored.is_of(&grid, clock) => stored,
        _ => folder.adopt(Plan::new(&grid, clock, runner.check_all()?), args.run.force)?,
    };
    if let Some(shards) = args.sbatch {
        let scripts = slurm::write_scripts(&args, shards.get().min(plan.runs().count()))?;
        return printer.print(&scripts, slurm::Scripts::to_string);
    }
    let (ran, skipped) = runner.run_missing(&plan, args.shard.unwrap_or(Shard { index: 0, count: 1 }))?;
    if args.shard.is_some() {
        let text = format!("Did {ran} runs; {skipped} were done before. After the last shard, use --merge.");
        return printer.print(&json!({ "ran": ran, "done_before": skipped }), |_| text);
    }
    finish(&folder, &plan, &args)
}

fn finish(folder: &Folder, plan: &Plan, args: &Args) -> anyhow::Result<()> {
    let results = Results::new(plan, folder.summaries(plan)?);
    results.write(&args.run.out)?;
    page::of(&results).write(&args.run.out.join("report.html"))?;
    let written = format!("Wrote results.csv, runs.csv and report.html in {}", args.run.out.display());
    args.run.printer.print(&results.json(), |_| format!("{results}{written}"))
}
