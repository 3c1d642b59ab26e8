//! A checkpoint policy in Rust, set against Young's interval in virtual time.
//!
//! ```text
//! cargo run --release --example custom_policy -- WORKLOAD
//! ```

use gloudsim_engine::Span;
use gloudsim_engine::policy::{Advice, CheckpointPolicy, CheckpointView, Policies, PolicyError, Scripts, formulas};
use gloudsim_engine::record::Record;
use gloudsim_engine::scenario::Scenario;
use gloudsim_engine::workload::prepare;
use gloudsim_sim::{Machines, Profile, Simulation};

/// Expects a task to last as long again as it has so far, so that its checkpoints thin out as it ages.
struct Ageing;

impl CheckpointPolicy for Ageing {
    fn plan(&mut self, view: &CheckpointView<'_>) -> Result<Advice, PolicyError> {
        let expected_life = 3600.0 + view.attempt.uptime().as_f64();
        Ok(Advice::every(Some(view.work_in(formulas::young(view.cost().as_f64(), expected_life)))))
    }
}

fn mean_wpr(simulation: &Simulation, policies: Policies) -> Result<f64, PolicyError> {
    let mut ratios = Vec::new();
    simulation.run(policies, |records| {
        ratios.extend(
            records.iter().filter_map(|record| if let Record::Task(task) = record { task.wpr() } else { None }),
        );
        true
    })?;
    Ok(ratios.iter().sum::<f64>() / ratios.len() as f64)
}

fn main() -> anyhow::Result<()> {
    let path = std::env::args_os().nth(1).ok_or_else(|| anyhow::anyhow!("give a workload file or a trace"))?;
    let mut scenario = Scenario::default();
    scenario.costs.checkpoint_s = Some(Span::whole(1));
    let source = gloudsim_trace::load(&[path.into()], &scenario.import)?.workload;
    let prepared = prepare(source, &scenario.workload, scenario.seed)?;
    let (machines, (_, profile)) = (Machines::of(&scenario.cluster), Profile::built_in(&scenario)?);
    let simulation = Simulation::new(scenario, prepared, Scripts::default(), &profile, machines)?;

    let young = Policies::from_setup(simulation.setup())?;
    let ageing = Policies { checkpoint: Box::new(Ageing), ..Policies::from_setup(simulation.setup())? };
    println!("young  {:.6}", mean_wpr(&simulation, young)?);
    println!("ageing {:.6}", mean_wpr(&simulation, ageing)?);
    Ok(())
}
