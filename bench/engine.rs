//! Times the simulation engine alone, for `bench/sim.py`: no reading and no tables.
//!
//! `engine SCENARIO` prints the seconds and the mean WPR.

use std::time::Instant;

use gloudsim_engine::policy::{Policies, Scripts};
use gloudsim_engine::record::Record;
use gloudsim_engine::scenario::Scenario;
use gloudsim_engine::workload::prepare;
use gloudsim_sim::{Machines, Profile, Simulation};

fn main() -> anyhow::Result<()> {
    let path = std::env::args_os().nth(1).ok_or_else(|| anyhow::anyhow!("give a scenario"))?;
    let scenario: Scenario = toml::from_str(&std::fs::read_to_string(path)?)?;
    let source = gloudsim_trace::load(scenario.workload.path.as_slice(), &scenario.import)?.workload;
    let prepared = prepare(source, &scenario.workload, scenario.seed)?;
    let (tasks, mut sum) = (prepared.workload.tasks().len(), 0.0);

    let began = Instant::now();
    let (machines, (_, profile)) = (Machines::of(&scenario.cluster), Profile::built_in(&scenario)?);
    let simulation = Simulation::new(scenario, prepared, Scripts::default(), &profile, machines)?;
    simulation.run(Policies::from_setup(simulation.setup())?, |records| {
        sum += records
            .iter()
            .filter_map(|record| if let Record::Task(task) = record { task.wpr() } else { None })
            .sum::<f64>();
        true
    })?;
    println!("{} {}", began.elapsed().as_secs_f64(), sum / tasks as f64);
    Ok(())
}
