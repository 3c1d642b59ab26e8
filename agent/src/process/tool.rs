//! Runs a back end's programs.

use std::any::Any;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::{Children, Process, cpu_time};
use crate::error::{At, Error};
use crate::store::Store;

/// The most of a program's messages that is read.
const MESSAGE_BYTES: usize = 64 << 10;

/// A command with no input or output, out of reach of a terminal's Ctrl-C.
pub fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command
}

/// A program that is running. Dropping it kills it.
pub struct Tool {
    pub process: Process,
    program: String,
    stderr: File,
}

impl Tool {
    /// Starts `command`, and keeps `kept` until its process is gone.
    pub fn start(children: &Rc<Children>, mut command: Command, kept: impl Any) -> Result<Tool, Error> {
        let program = command.get_program().to_string_lossy().into_owned();
        let path = Path::new(&program);
        let stderr = File::from(memfd_create("stderr", MFdFlags::MFD_CLOEXEC).at(path)?);
        command.stderr(stderr.try_clone().at(path)?);
        let process = children.command(children.new_token(), &mut command, kept).at(path)?;
        Ok(Tool { process, program, stderr })
    }

    /// Runs `command`, which works on `store`, to its end. It is killed if it stops making progress.
    pub async fn run(children: &Rc<Children>, command: Command, store: &Store, kept: impl Any) -> Result<(), Error> {
        let _turn = store.turn().await?;
        Tool::start(children, command, kept)?.finish(store).await
    }

    /// Waits for its end, as [`run`](Self::run) does.
    pub async fn finish(self, store: &Store) -> Result<(), Error> {
        self.process.children.expect_exit(self.process.child);
        tokio::select! {
            status = self.process.exit() => if status.success() { Ok(()) } else { Err(self.failure(status)) },
            error = store.stalled(|| cpu_time(self.process.pid())) => Err(error),
        }
    }

    /// What it has written to its standard error.
    pub fn messages(&self) -> String {
        let mut bytes = vec![0; MESSAGE_BYTES];
        let count = self.stderr.read_at(&mut bytes, 0).unwrap_or(0);
        String::from_utf8_lossy(&bytes[..count]).into_owned()
    }

    /// The error of a program that ended with `status`. Its last lines say why.
    pub fn failure(&self, status: ExitStatus) -> Error {
        let messages = self.messages();
        // CRIU complains of this limit wherever it cannot be raised, and goes on.
        let lines = messages.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains("RLIMIT_NOFILE"));
        let lines: Vec<_> = lines.collect();
        let said = lines[lines.len().saturating_sub(5)..].join("; ");
        Error::Tool { program: self.program.clone(), reason: if said.is_empty() { status.to_string() } else { said } }
    }
}
