//! Finds the tables among the files and folders that a user named.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::kind::Format;
use crate::source::{Found, Source, identify};
use crate::{TraceError, input};

/// A trace's folder holds a folder for each table. The limit also ends a loop of links.
const MAX_DEPTH: usize = 4;

/// The most files that are looked at. The largest published trace has a few thousand for each cell.
const MAX_FILES: usize = 100_000;

/// What is among the user's files.
pub(crate) struct Survey {
    /// The tables, in order of name.
    pub(crate) sources: Vec<Source>,
    /// Files in folders that may be tables and cannot be read.
    pub(crate) strangers: Vec<TraceError>,
    /// Files in folders that are known and hold no tasks.
    others: Vec<TraceError>,
}

impl Survey {
    /// Identifies every file. One that the user named must be a table.
    pub(crate) fn of(paths: &[PathBuf], format: Option<Format>) -> Result<Survey, TraceError> {
        let mut files = Vec::new();
        paths.iter().try_for_each(|path| list(path, 0, &mut files))?;
        files.sort_by_cached_key(|(path, _)| natural_key(path));
        let found: Vec<_> = files.par_iter().map(|(path, _)| identify(path, format)).collect();
        let mut survey = Survey { sources: Vec::new(), strangers: Vec::new(), others: Vec::new() };
        for ((_, named), found) in files.iter().zip(found) {
            match found? {
                Found::Table(source) => survey.sources.push(source),
                Found::Other(error) => survey.others.push(error),
                Found::Stranger(error) | Found::Unknown(error) if *named => return Err(error),
                Found::Stranger(error) => survey.strangers.push(error),
                Found::Unknown(_) => {}
            }
        }
        Ok(survey)
    }

    /// The one format whose tasks are there.
    pub(crate) fn format(&mut self, paths: &[PathBuf]) -> Result<Format, TraceError> {
        let mut formats = BTreeMap::new();
        for source in self.sources.iter().filter(|source| source.kind == source.kind.format().main_table()) {
            formats.entry(source.kind.format()).or_insert(&source.path);
        }
        match Vec::from_iter(formats)[..] {
            [(format, _)] => Ok(format),
            [] => Err(match self.sources.iter().find(|source| !source.kind.is_machines()).or(self.sources.first()) {
                Some(source) => source.not_enough(),
                None => self.nothing(paths, "workload file or trace"),
            }),
            ref several => {
                let found: Vec<_> =
                    several.iter().map(|(format, path)| format!("{format} ({})", path.display())).collect();
                Err(TraceError::Request(format!(
                    "the files are of several formats: {}; give those of one, or choose it with --format or import.format",
                    found.join(", ")
                )))
            }
        }
    }

    /// The error for files among which there is no table of the kind that is `wanted`.
    fn nothing(&mut self, paths: &[PathBuf], wanted: &str) -> TraceError {
        let first = self.others.drain(..).chain(self.strangers.drain(..)).next();
        first.unwrap_or_else(|| match paths.first() {
            Some(path) => TraceError::bad(path, format!("it holds no {wanted}")),
            None => TraceError::Request(format!("no {wanted} was given")),
        })
    }
}

/// Lists the files under `path`, and whether the user named each.
fn list(path: &Path, depth: usize, files: &mut Vec<(PathBuf, bool)>) -> Result<(), TraceError> {
    if !path.is_dir() {
        if depth == 0 {
            input::open_raw(path)?;
        }
        files.push((path.into(), depth == 0));
    } else if depth < MAX_DEPTH {
        for entry in path.read_dir().map_err(|error| TraceError::io(path, error))? {
            let entry = entry.map_err(|error| TraceError::io(path, error))?;
            // Hidden files, what Spark and macOS leave behind, and the lock files of office programs.
            let name = entry.file_name();
            if ![".", "_SUCCESS", "__MACOSX", "~$"]
                .iter()
                .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
            {
                list(&entry.path(), depth + 1, files)?;
            }
            if files.len() > MAX_FILES {
                return Err(TraceError::bad(
                    path,
                    format!("there are more than {MAX_FILES} files; give a trace's own folder"),
                ));
            }
        }
    }
    Ok(())
}

/// Sorts files by their names, with `2` before `10`, and then by folder.
fn natural_key(path: &Path) -> (Vec<(usize, Vec<u8>)>, PathBuf) {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    (runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.into())).collect(), path.into())
}
