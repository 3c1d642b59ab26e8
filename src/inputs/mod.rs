//! What a run is given: the scenario, the workload, scripts and the folder for its results.

mod rental;
mod scenario_file;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use gloudsim_engine::policy::{Script, Scripts};
use gloudsim_engine::scenario::{CheckpointPolicyName, PlacementName, QueueName, Scenario};
use gloudsim_engine::workload::{Prepared, Workload, prepare};
use gloudsim_trace::TraceError;
pub use rental::load_rental;
pub use scenario_file::load_scenario;

use crate::exit::bad_input;
use crate::terminal::Printer;

/// The most bytes in a scenario, script or cost file.
const MAX_TEXT: u64 = 4 << 20;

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

/// The text of a small file that a user wrote.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file.take(MAX_TEXT + 1)).read_to_string(&mut text))
        .map_err(|error| bad_input(format!("{}: {error}", path.display())))?;
    if text.len() as u64 > MAX_TEXT || std::fs::metadata(path)?.len() > MAX_TEXT {
        return Err(bad_input(format!("{}: expected at most {} MiB of text", path.display(), MAX_TEXT >> 20)));
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// A small TOML file, whose `format` key must not be above `known`.
pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path, known: u32) -> anyhow::Result<T> {
    let text = read_text(path)?;
    let bad = |problem: &dyn std::fmt::Display| bad_input(format!("{}: {problem}", path.display()));
    // A newer file is named as such before its new keys are refused.
    let table: toml::Table = text.parse().map_err(|error| bad(&error))?;
    if let Some(format) = table.get("format").and_then(toml::Value::as_integer).filter(|&n| n > known.into()) {
        return Err(bad(&format!("its format {format} is newer than this program's {known}")));
    }
    toml::from_str(&text).map_err(|error| bad(&error))
}

/// [`read_text`] for a file that the manifest lists in `files`.
pub fn read_input(path: &Path, files: &mut Vec<(PathBuf, String)>) -> anyhow::Result<String> {
    let text = read_text(path)?;
    files.push((path.into(), blake3::hash(text.as_bytes()).to_string()));
    Ok(text)
}

/// A cost file, which the manifest lists in `files`.
pub fn read_profile(path: &Path, files: &mut Vec<(PathBuf, String)>) -> anyhow::Result<gloudsim_sim::Profile> {
    gloudsim_sim::Profile::parse(&read_input(path, files)?)
        .map_err(|error| bad_input(format!("{}: {error}", path.display())))
}

/// Refuses a folder for results that holds something, unless `force`.
pub fn check_out_dir(path: &Path, force: bool) -> anyhow::Result<()> {
    let name = path.display();
    match std::fs::read_dir(path).map(|mut entries| entries.next().is_some()) {
        Ok(true) if !force => Err(bad_input(format!("{name} is not empty; choose another folder, or add --force"))),
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(bad_input(format!("{name}: {error}"))),
        _ => Ok(()),
    }
}

/// Makes a folder for results, after [`check_out_dir`]. Files in it that are not results are left alone.
pub fn claim_out_dir(path: &Path, force: bool) -> anyhow::Result<()> {
    check_out_dir(path, force)?;
    if gloudsim_master::is_held(path) {
        return Err(bad_input(format!("a live run is writing to {}; choose another folder", path.display())));
    }
    std::fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))
}
