//! The text of the `job`, `failures` and `after` fields.

use gloudsim_engine::units::write_millionths;
use gloudsim_engine::workload::{Failure, FailureKind, JobName, Workload};
use gloudsim_engine::{Span, TaskId};

use crate::error::quoted;
use crate::table::{Notation, ROUNDED, Value, is_missing, is_rounded, is_summary_label, speaks_of_summary, utf8};

pub(super) fn read_job(text: &[u8]) -> Result<JobName, String> {
    match text {
        [] => Err("expected the job's name or number".into()),
        _ => utf8(text).map(JobName::from),
    }
}

/// Reads a name from a CSV file, where [`write_job`] or a spreadsheet may have marked or changed it.
pub(super) fn read_csv_job(text: &[u8]) -> Result<JobName, String> {
    match text {
        [b'\'', rest @ ..] if needs_mark(rest) || speaks_of_summary(rest) => read_job(rest),
        _ if is_rounded(text) => Err(ROUNDED.into()),
        [_, ..] if is_missing(text) => {
            Err("expected the job's name; if it is this, put an apostrophe before it".into())
        }
        _ => read_job(text),
    }
}

/// Whether a spreadsheet would take a name for a formula or a number, or the reader for no value or a row of totals, or
/// would take a mark off it.
fn needs_mark(name: &[u8]) -> bool {
    let unmarked = &name[name.iter().take_while(|&&byte| byte == b'\'').count()..];
    unmarked.first().is_some_and(|first| b"=+-@\t\r".contains(first) || is_missing(unmarked))
        || is_rounded(unmarked)
        || is_summary_label(unmarked)
        || unmarked.len() < name.len() && speaks_of_summary(unmarked)
}

/// Appends a name as a CSV field that stays text in a spreadsheet.
pub(super) fn write_job(name: &JobName, out: &mut Vec<u8>) {
    match name {
        JobName::Number(number) => write_integer(*number, out),
        JobName::Text(text) => {
            let quote: &[u8] = if text.contains([',', ';', '\t', '"', '\n', '\r', '#']) { b"\"" } else { b"" };
            let mark: &[u8] = if needs_mark(text.as_bytes()) { b"'" } else { b"" };
            for part in [quote, mark, text.replace('"', "\"\"").as_bytes(), quote] {
                out.extend_from_slice(part);
            }
        }
    }
}

pub(super) fn write_integer(number: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The items of a list, which may stand in brackets as Python prints it.
fn items(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = if is_missing(text) { &[] } else { text };
    let words = text.split(|byte| byte.is_ascii_whitespace() || matches!(byte, b';' | b'|' | b'[' | b']' | b'\''));
    words.map(|word| word.strip_suffix(b",").unwrap_or(word)).filter(|word| !word.is_empty())
}

/// Appends the failures of a field such as `12.5:evict 20:kill`, and returns their number.
pub(super) fn read_failures(text: &[u8], notation: &Notation, out: &mut Vec<Failure>) -> Result<u32, String> {
    let before = out.len();
    for item in items(text) {
        let colon = item.iter().position(|&byte| byte == b':').unwrap_or(item.len());
        let named = |kind: &FailureKind| {
            item.get(colon + 1..).is_some_and(|name| name.eq_ignore_ascii_case(kind.name().as_bytes()))
        };
        let kind = FailureKind::ALL
            .into_iter()
            .find(named)
            .ok_or("expected failures such as `12.5:evict 20:kill`, of the kinds evict, kill, fail and lost")?;
        let offset =
            Span::read(&item[..colon], notation).map_err(|problem| format!("in {}, {problem}", quoted(item)))?;
        out.push(Failure { offset, kind });
    }
    Ok((out.len() - before) as u32)
}

/// Appends the task numbers of a field such as `0 1`, and returns how many there are.
pub(super) fn read_after(text: &[u8], out: &mut Vec<u64>) -> Result<u32, String> {
    let before = out.len();
    if let Some(first) = text.strip_suffix(b",0").filter(|first| first.iter().all(u8::is_ascii_digit)) {
        let first = String::from_utf8_lossy(first);
        return Err(format!("it could be one task with a decimal comma, or two; write `{first}` or `{first} 0`"));
    }
    for item in items(text).flat_map(|item| item.split(|&byte| byte == b',')) {
        // A column of single numbers and blanks comes out of pandas as floats.
        let number = utf8(item.strip_suffix(b".0").unwrap_or(item))?.parse();
        out.push(number.map_err(|_| "expected numbers of tasks in the same job, such as `0 1`")?);
    }
    Ok((out.len() - before) as u32)
}

pub(super) fn write_failures(workload: &Workload, task: TaskId, out: &mut Vec<u8>) {
    write_list(workload.failures(task), out, |failure, out| {
        write_millionths(failure.offset.0, out);
        out.push(b':');
        out.extend_from_slice(failure.kind.name().as_bytes());
    });
}

pub(super) fn write_after(workload: &Workload, task: TaskId, out: &mut Vec<u8>) {
    write_list(workload.after(task), out, |&other, out| write_integer(workload.task(other).number, out));
}

fn write_list<T>(items: &[T], out: &mut Vec<u8>, write: impl Fn(&T, &mut Vec<u8>)) {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(b' ');
        }
        write(item, out);
    }
}
