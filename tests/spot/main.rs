//! `gloudsim spot`, end to end.

#[path = "../common/mod.rs"]
mod common;
mod plan;
mod simulate;

use serde_json::Value;
use tempfile::TempDir;

/// A folder that holds these files.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(dir.path().join(name), text).unwrap());
    dir
}

/// One field of each row.
fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}
