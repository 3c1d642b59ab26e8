//! What can go wrong with a run folder.

use std::io;
use std::path::{Path, PathBuf};

/// Why a file cannot be read.
pub(crate) type Problem = Box<dyn std::error::Error + Send + Sync>;

/// A file that could not be written or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Writing failed, as on a full disk.
    #[error("cannot write {}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A stored run is missing, damaged, or of a newer format.
    #[error("cannot read {}: {problem}", path.display())]
    Read {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        problem: Problem,
    },
}

impl Error {
    /// For `map_err`: names the file that was being read.
    pub(crate) fn reading(path: &Path) -> impl FnOnce(Problem) -> Error {
        move |problem| Error::Read { path: path.into(), problem }
    }

    /// For `map_err`: names the file that was being written.
    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::Write { path: path.into(), source }
    }
}

/// Writes a small file so that it is either whole or absent.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    let partial = path.with_added_extension("partial");
    let written = std::fs::write(&partial, content).and_then(|()| std::fs::rename(&partial, path));
    written.inspect_err(|_| drop(std::fs::remove_file(&partial))).map_err(Error::writing(path))
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
