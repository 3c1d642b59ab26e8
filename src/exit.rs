//! Errors and the exit status: 0 when the command did its job, 2 for bad input, 1 for any other failure.

use std::fmt::Display;
use std::io::ErrorKind;
use std::process::ExitCode;

use gloudsim_engine::scenario::ScenarioError;

/// Marks an error as the fault of a file, key or value that the user gave.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(String);

/// An error that ends the program with status 2.
pub fn bad_input(problem: impl Display) -> anyhow::Error {
    BadInput(format!("{problem:#}")).into()
}

/// Prints the error, if there is one.
pub fn status(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        // Whoever read our results, such as `head`, has seen enough.
        return ExitCode::FAILURE;
    }
    eprintln!("error: {error:#}");
    let bad = error.chain().any(|cause| cause.is::<BadInput>() || cause.is::<ScenarioError>());
    ExitCode::from(if bad { 2 } else { 1 })
}
