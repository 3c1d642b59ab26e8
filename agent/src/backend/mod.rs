//! The checkpoint back ends.

mod blcr;
mod criu;
mod native;

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use gloudsim_engine::scenario::{BackendName, CheckpointSettings};
use gloudsim_engine::{AttemptId, Work};
use gloudsim_task::protocol::{Settings, Verb};
use nix::unistd::Pid;

use crate::error::{At, Error};
use crate::mailbox::Job;
use crate::process::{Children, Launch, Process};
use crate::store::image::{Draft, Image, Rest};
use crate::work_dir::WorkDir;

/// How a task's process is started, saved and brought back.
///
/// A process that is launched or restored sends a notice once it works. Dropping a job gives the operation up.
pub trait Backend {
    fn name(&self) -> BackendName;

    /// Starts a task from nothing.
    fn launch(&self, task: Blueprint) -> Job<'_, Result<Process, Error>>;

    /// Writes what needs the process to stand still. Whatever the result, the process can be told to go on.
    fn dump(&self, snapshot: Snapshot, draft: Arc<Draft>) -> Job<'_, Result<Rest, Error>>;

    /// Starts a task from a verified checkpoint, which stays as it is.
    fn restore(&self, task: Blueprint, image: Image) -> Job<'_, Result<Process, Error>>;
}

/// The back end of this name. `auto` is the master's to resolve.
pub fn by_name(name: BackendName, workshop: Rc<Workshop>, settings: &CheckpointSettings) -> Box<dyn Backend> {
    match name {
        BackendName::Criu => Box::new(criu::Criu::new(workshop, settings)),
        BackendName::Blcr => Box::new(blcr::Blcr { workshop }),
        BackendName::Native | BackendName::Auto => {
            Box::new(native::Native { workshop, incremental: settings.incremental })
        }
    }
}

/// What every back end works with.
pub struct Workshop {
    pub children: Rc<Children>,
    pub work_dir: Rc<WorkDir>,
    pub executable: PathBuf,
    pub memory_file: PathBuf,
}

/// The process that an attempt needs.
#[derive(Clone, Copy)]
pub struct Blueprint {
    pub attempt: AttemptId,
    pub settings: Settings,
}

/// A process that stands still.
pub struct Snapshot {
    pub pid: Pid,
    /// Where its memory begins.
    pub address: u64,
    pub work: Work,
    pub settings: Settings,
    /// An earlier checkpoint of this process in the same store, if only the changes since are to be written.
    pub base: Option<Image>,
}

impl Blueprint {
    /// The command line of a task that takes its memory from `source`.
    fn words(&self, executable: &Path, source: &Path) -> impl Iterator<Item = OsString> + use<> {
        let numbers = self.settings.to_words().map(|word| word.to_string().into());
        [executable.into(), self.attempt.to_string().into(), source.into()].into_iter().chain(numbers)
    }

    /// Sets going a process that was dumped as it stood still, with the settings of another attempt.
    fn revive(&self, process: &Process) {
        let Settings { rate, cpu, flags, .. } = self.settings;
        let orders = [(Verb::Token, process.token()), (Verb::Rate, rate), (Verb::Cpu, cpu), (Verb::Flags, flags)];
        orders.into_iter().chain([(Verb::Go, 0)]).for_each(|(verb, value)| process.order(verb, value));
    }
}

impl Workshop {
    async fn launch(&self, task: Blueprint, source: &Path, how: Launch) -> Result<Process, Error> {
        let words = task.words(&self.executable, source).map(|word| CString::new(word.into_vec()));
        let words = words.collect::<Result<_, _>>().at(source)?;
        self.children.launch(task.settings.token, words, how).await.map_err(Error::System)
    }
}
