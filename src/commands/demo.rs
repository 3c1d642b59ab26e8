//! `gloudsim demo`.

use std::path::PathBuf;

use anyhow::Context;
use gloudsim_engine::scenario::Scenario;

use super::run::{Cluster, print_summary, run_live};
use crate::inputs::{Inputs, Source, claim_out_dir};
use crate::terminal::Printer;

/// A bag of tasks, a chain, a diamond and some single tasks; about half of them are killed, some twice.
const WORKLOAD: &str = include_str!("demo.csv");

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for the results [default: a new temporary one, which is kept]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the results in a folder that is not empty
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    printer: Printer,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let out = match args.out {
        Some(out) => out,
        None => tempfile::TempDir::with_prefix("gloudsim-demo-").context("cannot make a run folder")?.keep(),
    };
    claim_out_dir(&out, args.force)?;
    // The workload stays beside the results, to be read, changed and run again.
    let path = std::path::absolute(out.join("demo-workload.csv"))?;
    std::fs::write(&path, WORKLOAD).with_context(|| format!("cannot write {}", path.display()))?;
    let mut scenario = Scenario::default();
    scenario.workload.path = Some(path);
    let source = Source::load(&scenario)?;
    let (tasks, failures) = (source.workload.tasks().len(), source.workload.failure_count());
    eprintln!("Replaying {tasks} tasks as real processes, with {failures} kills, for about 20 s");
    let summary = run_live(Inputs::new(scenario, source)?, &out, &Cluster::Local, None)?;
    print_summary(args.printer, &summary, &out)
}
