//! `gloudsim run`, and what the other live commands share with it.

mod agents;
mod live;
mod results;
mod socket;

pub use live::{Cluster, ListenArgs, cost_source, resume_live, run_live};
pub use results::print_summary;
pub use socket::address_of_run;

use crate::inputs::{RunArgs, check_out_dir};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    run_on(&args.run, &Cluster::Local)
}

/// Runs what the command line gives, and prints the summary.
pub fn run_on(args: &RunArgs, cluster: &Cluster) -> anyhow::Result<()> {
    let inputs = args.load()?;
    // A long import leaves time for another run to fill the folder.
    check_out_dir(&args.out, args.force)?;
    let summary = run_live(inputs, &args.out, cluster, None)?;
    print_summary(args.printer, &summary, &args.out)
}
