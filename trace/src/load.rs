//! From files to a workload.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use gloudsim_engine::scenario::ImportSettings;
use gloudsim_engine::workload::{Workload, WorkloadError};

use crate::kind::{Format, Kind};
use crate::pipeline::{self, Outlet};
use crate::source::Source;
use crate::survey::Survey;
use crate::{ImportReport, TraceError, alibaba, failures, file, google, parts, swf};

/// A workload, and where it came from.
#[derive(Debug)]
pub struct Loaded {
    /// The tasks that were kept. There may be none.
    pub workload: Workload,
    /// What was kept and dropped.
    pub report: ImportReport,
    /// Each file that was read, with its BLAKE3 digest in hex.
    pub inputs: Vec<(PathBuf, String)>,
}

/// Reads workload files, or imports the files of a trace. A folder stands for the files in it.
pub fn load(paths: &[PathBuf], settings: &ImportSettings) -> Result<Loaded, TraceError> {
    load_watched(paths, settings, &|_, _| {})
}

/// [`load`], which tells `watch` how many of a trace's files have been read, and how many there are.
pub fn load_watched(
    paths: &[PathBuf],
    settings: &ImportSettings,
    watch: &(dyn Fn(usize, usize) + Sync),
) -> Result<Loaded, TraceError> {
    validate(settings)?;
    let mut survey = Survey::of(paths, settings.format.as_deref().map(str::parse).transpose()?)?;
    let format = survey.format(paths)?;
    let mut report = ImportReport::new(format);
    let (sources, foreign): (Vec<_>, Vec<_>) = survey
        .sources
        .into_iter()
        .filter(|source| !source.kind.is_machines())
        .partition(|source| source.kind.format() == format);
    // A folder of workload files is one table, so a file that cannot be read would be tasks lost.
    if format == Format::Workload && !survey.strangers.is_empty() {
        return Err(survey.strangers.swap_remove(0));
    }
    let foreign =
        foreign.iter().map(|source| format!("{}: it is {}", source.path.display(), source.kind.layout().name));
    let skipped: Vec<String> = survey.strangers.iter().map(TraceError::to_string).chain(foreign).collect();
    if let Some(first) = skipped.first() {
        report.notes.push(format!("files not read: {}, such as {first}", skipped.len()));
    }
    parts::check_numbers(&sources)?;
    let import = Import { sources, settings, watch, done: AtomicUsize::new(0) };
    // The digests fill the time in which an import has work for only one core.
    let (inputs, workload) = std::thread::scope(|scope| {
        let digests = scope.spawn(|| parts::digests(&import.sources));
        let workload = import.run(format, &mut report);
        (digests.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), workload)
    });
    let (inputs, mut workload) = (inputs?, workload?);
    if settings.failures.are_wanted() {
        workload = failures::add(&workload, &settings.failures, &mut report)?;
    }
    report.close(&workload);
    Ok(Loaded { workload, report, inputs })
}

pub(crate) fn validate(settings: &ImportSettings) -> Result<(), TraceError> {
    settings.validate().map_err(|error| TraceError::Request(error.to_string()))
}

/// What a trace's reader works with.
pub(crate) struct Import<'a> {
    sources: Vec<Source>,
    pub(crate) settings: &'a ImportSettings,
    watch: &'a (dyn Fn(usize, usize) + Sync),
    done: AtomicUsize,
}

impl Import<'_> {
    fn run(&self, format: Format, report: &mut ImportReport) -> Result<Workload, TraceError> {
        match format {
            Format::Workload => file::read(&self.sources, report),
            Format::Google2011 => google::v2011::import(self, report),
            Format::Google2019 => google::v2019::import(self, report),
            Format::Alibaba2018 => alibaba::import(self, report),
            Format::Swf => swf::import(self, report),
        }
    }

    /// The files of one table, in order of name.
    pub(crate) fn table(&self, kind: Kind) -> Vec<&Source> {
        self.sources.iter().filter(|source| source.kind == kind).collect()
    }

    /// [`pipeline::in_order`] over some of the files, with progress.
    pub(crate) fn read<B: Send + Default, E: Send + From<TraceError>>(
        &self,
        sources: &[&Source],
        read: impl Fn(&Source, &Outlet<B>) -> Result<(), TraceError> + Sync,
        mut take: impl FnMut(&Source, &mut B) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let read = |source: &&Source, out: &Outlet<B>| {
            read(source, out)?;
            let total = self.sources.len();
            (self.watch)(total.min(self.done.fetch_add(1, Ordering::Relaxed) + 1), total);
            Ok(())
        };
        pipeline::in_order(sources, read, |source, batch| take(source, batch))
    }
}

impl From<WorkloadError> for TraceError {
    fn from(error: WorkloadError) -> TraceError {
        TraceError::Request(error.to_string())
    }
}
