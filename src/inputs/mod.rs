//! What a run is given: the scenario, the workload, scripts and the folder for its results.

mod out_dir;
mod rental;
mod scenario_file;
mod text;

use std::path::PathBuf;

use gloudsim_engine::policy::{Script, Scripts};
use gloudsim_engine::scenario::{CheckpointPolicyName, PlacementName, QueueName, Scenario};
use gloudsim_engine::workload::{Prepared, Workload, prepare};
use gloudsim_trace::TraceError;
pub use out_dir::{check_out_dir, claim_out_dir};
pub use rental::load_rental;
pub use scenario_file::load_scenario;
pub use text::{read_input, read_profile, read_toml};

use crate::exit::bad_input;
use crate::terminal::Printer;

/// A scenario, as the command line gives it.
#[derive(Clone, Debug, clap::Args)]
pub struct ScenarioArgs {
    /// A scenario file (TOML); every key is optional
    pub scenario: Option<PathBuf>,
    /// Override a key of the scenario, such as checkpoint.policy=daly
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl ScenarioArgs {
    /// The scenario with its overrides.
    pub fn load(&self) -> anyhow::Result<Scenario> {
        if let Some(path) =
            self.scenario.as_ref().filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0))
        {
            eprintln!("warning: {} is empty, so every key has its default", path.display());
        }
        load_scenario(self.scenario.as_deref(), &self.set)
    }
}

/// The arguments of every command that runs a workload.
#[derive(Clone, Debug, clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub scenario: ScenarioArgs,
    /// A workload file, a raw trace file or a folder of them [default: the scenario's workload.path]
    #[arg(long, value_name = "PATH")]
    pub workload: Option<PathBuf>,
    /// The workload's format, where its content and name leave doubt
    #[arg(long)]
    pub format: Option<String>,
    /// The folder for the results
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Replace the results in a folder that is not empty
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub printer: Printer,
}

impl RunArgs {
    /// Reads and checks all that the arguments name. It writes nothing.
    pub fn load(&self) -> anyhow::Result<Inputs> {
        let mut scenario = self.scenario.load()?;
        if let Some(path) = &self.workload {
            scenario.workload.path = Some(std::path::absolute(path).map_err(bad_input)?);
        }
        scenario.import.format = self.format.clone().or(scenario.import.format);
        check_out_dir(&self.out, self.force)?;
        let source = Source::load(&scenario)?;
        let inputs = Inputs::new(scenario, source)?;
        let empty = inputs
            .prepared
            .workload
            .tasks()
            .is_empty()
            .then(|| "no task is selected; see the workload's filters".into());
        for line in inputs.scenario.warnings().into_iter().chain(empty) {
            eprintln!("warning: {line}");
        }
        Ok(inputs)
    }
}

/// A workload before selection, and the files that it came from, with their digests.
#[derive(Clone, Debug)]
pub struct Source {
    pub workload: Workload,
    pub files: Vec<(PathBuf, String)>,
}

impl Source {
    /// Reads `workload.path`, and says on stderr what an import left out.
    pub fn load(scenario: &Scenario) -> anyhow::Result<Source> {
        let path = scenario.workload.path.clone();
        let path =
            path.ok_or_else(|| bad_input("no workload: give --workload PATH, or workload.path in the scenario"))?;
        let loaded = gloudsim_trace::load(&[path], &scenario.import).map_err(trace_error)?;
        for line in loaded.report.warnings() {
            eprintln!("{line}");
        }
        Ok(Source { workload: loaded.workload, files: loaded.inputs })
    }
}

/// All that a run is given, read and checked.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub scenario: Scenario,
    pub prepared: Prepared,
    pub scripts: Scripts,
    /// Each file that was read, with its digest.
    pub files: Vec<(PathBuf, String)>,
}

impl Inputs {
    /// Selects the workload, and reads and compiles the scenario's scripts.
    pub fn new(scenario: Scenario, source: Source) -> anyhow::Result<Inputs> {
        let Source { workload, mut files } = source;
        let mut script = |path: &Option<PathBuf>, used: bool| -> anyhow::Result<Option<Script>> {
            let Some(path) = path.as_ref().filter(|_| used) else { return Ok(None) };
            Ok(Some(Script { name: path.display().to_string(), source: read_input(path, &mut files)? }))
        };
        let (checkpoint, scheduler) = (&scenario.checkpoint, &scenario.scheduler);
        let scheduled = scheduler.queue == QueueName::Script || scheduler.placement == PlacementName::Script;
        let scripts = Scripts {
            checkpoint: script(&checkpoint.script, checkpoint.policy == CheckpointPolicyName::Script)?,
            scheduler: script(&scheduler.script, scheduled)?,
        };
        scripts.check(&scenario).map_err(bad_input)?;
        load_rental(&scenario, &mut files)?;
        let prepared = prepare(workload, &scenario.workload, scenario.seed)?;
        Ok(Inputs { scenario, prepared, scripts, files })
    }
}

/// A trace reader's error, with the exit status that it deserves.
pub fn trace_error(error: TraceError) -> anyhow::Error {
    if error.is_bad_input() { bad_input(error) } else { error.into() }
}
