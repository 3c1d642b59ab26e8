//! `gloudsim trace import`, and the arguments that say what to read.

use std::path::PathBuf;

use gloudsim_engine::scenario::{ImportSettings, LengthRule, SeededFailures};
use gloudsim_engine::{Cpu, Memory, Span, Work};
use gloudsim_trace::{FileForm, ImportReport, Loaded};

use super::{check_unused, failure};
use crate::exit::bad_input;
use crate::terminal::{Printer, progress_bar, table};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// The workload file to write: .csv, .csv.gz or .parquet
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    printer: Printer,
}

/// The files to read, and the keys of a scenario's `import` table.
#[derive(Debug, clap::Args)]
pub struct Input {
    /// Trace files, their folder, or a workload file
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// workload, google-2011, google-2019, alibaba-2018 or swf [default: told from the files]
    #[arg(long)]
    format: Option<String>,
    /// Which attempts make a task's length
    #[arg(long, default_value = "sum", value_parser = ["sum", "last"])]
    length: String,
    /// The memory that a trace's 1.0 stands for
    #[arg(long, value_name = "MIB", default_value_t = ImportSettings::default().machine_memory_mib)]
    machine_memory_mib: Memory,
    /// The cores that a trace's 1.0 stands for
    #[arg(long, value_name = "CORES", default_value_t = ImportSettings::default().machine_cores)]
    machine_cores: Cpu,
    /// Give a trace without failures seeded ones, this many seconds apart on average; repeat for single priorities
    #[arg(long, value_name = "[PRIORITY=]SECONDS", value_parser = mean_time)]
    mtbf_s: Vec<(Option<u32>, Span)>,
    /// The shape of the Weibull law of seeded failures; 1 is the exponential law
    #[arg(long, value_name = "SHAPE", default_value_t = 1.0, requires = "mtbf_s")]
    weibull_shape: f64,
    /// The seed of those failures
    #[arg(long, default_value_t = 0, requires = "mtbf_s")]
    seed: u64,
}

fn mean_time(text: &str) -> Result<(Option<u32>, Span), String> {
    let (priority, mean) = text.split_once('=').map_or((None, text), |(priority, mean)| (Some(priority), mean));
    let priority = priority.map(str::parse).transpose().map_err(|_| "expected a priority before the =")?;
    Ok((priority, mean.parse().map_err(|error| format!("{error}"))?))
}

impl Input {
    pub fn settings(&self) -> ImportSettings {
        let mut failures =
            SeededFailures { weibull_shape: self.weibull_shape, seed: self.seed, ..SeededFailures::default() };
        for &(priority, mean) in &self.mtbf_s {
            match priority {
                Some(priority) => _ = failures.mtbf_s_by_priority.insert(priority.to_string(), mean),
                None => failures.mtbf_s = Some(mean),
            }
        }
        ImportSettings {
            format: self.format.clone(),
            length: if self.length == "last" { LengthRule::Last } else { LengthRule::Sum },
            machine_memory_mib: self.machine_memory_mib,
            machine_cores: self.machine_cores,
            failures,
        }
    }

    /// Reads the files, with a progress bar.
    pub fn load(&self) -> anyhow::Result<Loaded> {
        let bar = progress_bar(0).with_message("files read");
        let loaded = gloudsim_trace::load_watched(&self.paths, &self.settings(), &|done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        });
        bar.finish_and_clear();
        let loaded = loaded.map_err(failure)?;
        loaded.report.notes.iter().for_each(|note| eprintln!("note: {note}"));
        Ok(loaded)
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    FileForm::of(&args.out).map_err(failure)?;
    check_unused(&args.out, args.force)?;
    let Loaded { workload, report, inputs } = args.input.load()?;
    let out = args.out.canonicalize().ok();
    if out.is_some() && inputs.iter().any(|(path, _)| path.canonicalize().ok() == out) {
        return Err(bad_input(format!(
            "{} is one of the files that were read; choose another name",
            args.out.display()
        )));
    }
    gloudsim_trace::save(&workload, &args.out).map_err(failure)?;
    if report.tasks == 0 {
        eprintln!("note: no task was kept, so {} holds none", args.out.display());
    }
    args.printer.print(&report, |report| table(&[report.format.name(), "count"], account(report)))
}

/// The rows of the table of what was kept and dropped.
pub fn account(report: &ImportReport) -> Vec<Vec<String>> {
    let row = |what: &str, count: u64| vec![what.to_string(), count.to_string()];
    let mut rows =
        vec![row("rows read", report.rows), row("tasks seen", report.tasks_seen), row("  kept", report.tasks)];
    rows.extend(report.dropped.iter().map(|tally| row(&format!("  dropped: {}", tally.reason), tally.count)));
    rows.push(row("jobs kept", report.jobs));
    rows.push(row("kept tasks with a failure", report.tasks_with_failures));
    rows.push(row("their failures", report.failures));
    let total = u64::try_from(report.total_length_us).map(|micros| Work(micros).to_string());
    rows.push(vec![
        "total length (s)".into(),
        total.unwrap_or_else(|_| (report.total_length_us / 1_000_000).to_string()),
    ]);
    rows.extend(report.counted.iter().map(|tally| row(tally.reason, tally.count)));
    rows
}
