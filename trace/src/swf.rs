//! The Standard Workload Format of the Parallel Workloads Archive. A job is one task.

use gloudsim_engine::workload::{JobName, NewTask, Workload, WorkloadBuilder, WorkloadProblem};
use gloudsim_engine::{Cpu, Memory, Time, Work};

use crate::kind::Kind;
use crate::load::Import;
use crate::table::{Column, Layout, Row, Signed};
use crate::{ImportReport, TraceError};

pub(crate) const LAYOUT: Layout = Layout {
    name: "a log in the Standard Workload Format",
    columns: &[
        Column::required("job_number").or(&["job", "job_id"]),
        Column::required("submit_time").or(&["submit"]),
        Column::required("run_time").at(3),
        Column::required("allocated_processors").or(&["number of allocated processors", "processors"]).at(4),
        Column::required("used_memory").at(6),
        Column::required("requested_processors").or(&["requested number of processors"]).at(7),
        Column::required("requested_memory").at(9),
        Column::required("status").at(10),
        Column::required("preceding_job").or(&["preceding job number"]).at(16),
    ],
    shapes: &["innnnnnnnnnnnnnnnn"],
};
const JOB_NUMBER: usize = 0;
const SUBMIT_TIME: usize = 1;
const RUN_TIME: usize = 2;
const ALLOCATED_PROCESSORS: usize = 3;
const USED_MEMORY: usize = 4;
const REQUESTED_PROCESSORS: usize = 5;
const REQUESTED_MEMORY: usize = 6;
const STATUS: usize = 7;
const PRECEDING_JOB: usize = 8;

pub(crate) fn import(import: &Import<'_>, report: &mut ImportReport) -> Result<Workload, TraceError> {
    let mut builder = WorkloadBuilder::default();
    let mut places = Vec::new();
    for source in import.table(Kind::Swf) {
        let mut table = source.table()?;
        while let Some(row) = table.next_row()? {
            report.rows += 1;
            if let Some(task) = read_job(&row, report)? {
                builder.push(&JobName::Number(row.get(JOB_NUMBER)?), task).map_err(|error| row.error(error))?;
                places.push((&source.path, row.line()));
            }
        }
    }
    builder.finish().map_err(|error| {
        let (path, line) = places[error.row];
        match error.problem {
            WorkloadProblem::Duplicate { first_row } => {
                let (first, first_line) = places[first_row];
                let problem = format!("job {} is also on line {first_line} of {}", error.job, first.display());
                TraceError::at(path, line, format!("{problem}; expected one log, with one line for each job"))
            }
            _ => TraceError::at(path, line, error),
        }
    })
}

fn read_job(row: &Row<'_>, report: &mut ImportReport) -> Result<Option<NewTask<'static>>, TraceError> {
    let known = |column: usize| match row.get(column)? {
        Signed(-1.0) => Ok(None),
        Signed(number) if number < 0.0 => Err(row.field_error(column, "expected 0 or more, or -1 for unknown")),
        Signed(number) => Ok(Some(number)),
    };
    let positive = |used, requested| {
        let (used, requested) = (known(used)?, known(requested)?);
        Ok::<_, TraceError>(used.filter(|&amount| amount > 0.0).or(requested))
    };
    let (submit, length, status) = (known(SUBMIT_TIME)?, known(RUN_TIME)?, known(STATUS)?);
    let processors = positive(ALLOCATED_PROCESSORS, REQUESTED_PROCESSORS)?;
    let kilobytes = positive(USED_MEMORY, REQUESTED_MEMORY)?;
    // A job that was swapped out has a line for each stretch, after one that sums them up.
    if matches!(status, Some(2.0 | 3.0 | 4.0)) {
        report.count("lines for a stretch of a job, ignored", 1);
        return Ok(None);
    }
    let (Some(submit), Some(length)) = (submit, length) else {
        report.drop_tasks(if length.is_none() { "of unknown run time" } else { "of unknown submit time" }, 1);
        return Ok(None);
    };
    report.count("kept jobs of unknown processor count, which is taken as 1", processors.is_none().into());
    report.count("kept jobs of unknown memory, which is taken as 0", kilobytes.is_none().into());
    report.count("kept jobs that failed or were cancelled", matches!(status, Some(0.0 | 5.0)).into());
    let follows = known(PRECEDING_JOB)?.is_some_and(|job| job > 0.0);
    report.count("kept jobs that follow another job in the log, and not in the workload", follows.into());
    let processors = processors.unwrap_or(1.0);
    let memory = kilobytes.unwrap_or(0.0) * processors / 1024.0;
    Ok(Some(NewTask {
        submit: Time::try_from_f64(submit).map_err(|error| row.field_error(SUBMIT_TIME, error))?,
        length: Work::try_from_f64(length).map_err(|error| row.field_error(RUN_TIME, error))?,
        cpu: Cpu::try_from_f64(processors).map_err(|error| row.field_error(ALLOCATED_PROCESSORS, error))?,
        memory: Memory::try_from_f64(memory).map_err(|error| row.error(format!("memory in MiB: {error}")))?,
        ..NewTask::default()
    }))
}
