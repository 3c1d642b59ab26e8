//! `gloudsim master`.

use super::run::{Cluster, ListenArgs, run_on};
use crate::inputs::RunArgs;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    listen: ListenArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    run_on(&args.run, &Cluster::Listen(args.listen))
}
