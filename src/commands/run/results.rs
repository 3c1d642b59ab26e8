//! Where a live run's results go: the run folder and the terminal.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gloudsim_engine::record::{Counts, Record};
use gloudsim_engine::scenario::BackendName;
use gloudsim_engine::scheduler::Setup;
use gloudsim_master::{AgentFacts, Sink, SinkError};
use gloudsim_report::{Clock, RunFolder, RunInfo, Summary};
use indicatif::ProgressBar;

use crate::terminal::{Printer, progress_bar};

/// The progress bar, and the lines above it. Clones share them.
#[derive(Clone)]
pub struct Console {
    bar: ProgressBar,
    over: Arc<AtomicBool>,
}

impl Console {
    pub fn new(tasks: usize) -> Console {
        Console { bar: progress_bar(tasks as u64), over: Arc::default() }
    }

    /// Prints a line. A run goes on even if nobody can read it.
    pub fn say(&self, text: &str) {
        self.bar.suspend(|| drop(writeln!(std::io::stderr(), "{text}")));
    }

    /// Whether the run's last record has been written.
    pub fn run_is_over(&self) -> bool {
        self.over.load(Ordering::Relaxed)
    }
}

/// Takes what the master produces.
pub struct Results {
    path: PathBuf,
    inputs: Vec<(PathBuf, String)>,
    console: Console,
    folder: Option<RunFolder>,
}

impl Results {
    /// For the run folder `path`, of a run that was made from the files `inputs`.
    pub fn new(path: &Path, inputs: Vec<(PathBuf, String)>, console: Console) -> Results {
        Results { path: path.into(), inputs, console, folder: None }
    }

    /// Closes the run folder. There is a summary only if the run came to an end.
    pub fn finish(self) -> Result<Option<Summary>, gloudsim_report::Error> {
        self.console.bar.finish_and_clear();
        self.folder.filter(|_| self.console.run_is_over()).map(RunFolder::finish).transpose()
    }

    fn folder(&mut self) -> &mut RunFolder {
        self.folder.as_mut().expect("the master begins before it gives anything")
    }
}

impl Sink for Results {
    fn begin(&mut self, setup: &Setup, backend: BackendName) -> Result<(), SinkError> {
        let info = RunInfo {
            scenario: setup.scenario.clone(),
            prepared: setup.prepared.clone(),
            stores: setup.stores.clone(),
            costs: setup.costs.clone(),
            clock: Clock::Live,
            backend: backend.name().into(),
            cost_profile: None,
            inputs: self.inputs.clone(),
            machines: serde_json::Value::Null,
        };
        self.folder = Some(RunFolder::create(&self.path, info)?);
        self.console.bar.reset_elapsed();
        Ok(())
    }

    fn record(&mut self, record: Record) -> Result<(), SinkError> {
        let last = matches!(record, Record::End(..));
        self.folder().write(record)?;
        self.console.over.store(last, Ordering::Relaxed);
        Ok(())
    }

    fn agents(&mut self, agents: Vec<AgentFacts>) -> Result<(), SinkError> {
        Ok(self.folder().set_machines(serde_json::to_value(agents)?)?)
    }

    fn progress(&mut self, Counts { running, queued, ended, vms_up, .. }: Counts) {
        self.console.bar.set_position(ended.into());
        self.console.bar.set_message(format!("{running} running, {queued} queued, {vms_up} VMs up"));
    }

    fn notice(&mut self, text: &str) {
        self.console.say(text);
    }
}

/// Prints the summary of the run in the folder `path`.
pub fn print_summary(printer: Printer, summary: &Summary, path: &Path) -> anyhow::Result<()> {
    printer.print(summary, ToString::to_string)?;
    Ok(writeln!(std::io::stderr(), "The results are in {}", path.display())?)
}
