//! The agent's cgroups, and the CPU limits of tasks with a granted share.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::Pid;

/// The time over which the kernel enforces a limit, in microseconds. A task can be late by as much.
const PERIOD: u64 = 20_000;

/// The least quota that the kernel takes.
const LEAST_QUOTA: u64 = 1000;

/// The versions of the kernel's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
}

/// A cgroup that holds a process.
#[derive(Clone, Debug)]
pub struct Group {
    pub version: Version,
    pub mount: PathBuf,
    /// Its path within `mount`.
    pub name: PathBuf,
}

impl Group {
    /// The agent's own group for a controller.
    pub fn own(controller: &str) -> Option<Group> {
        Group::find(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?, controller)
    }

    /// A controller that is in a hierarchy of version 1 cannot also be in that of version 2.
    pub fn find(root: &Path, membership: &str, controller: &str) -> Option<Group> {
        let name = |wanted: &str| {
            let mut lines = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            let (_, name) = lines.find(|(controllers, _)| controllers.split(',').any(|one| one == wanted))?;
            Some(PathBuf::from(name.trim_start_matches('/')))
        };
        let first = name(controller).map(|name| Group { version: Version::One, mount: root.join(controller), name });
        first.or_else(|| Some(Group { version: Version::Two, mount: root.into(), name: name("")? }))
    }
}

/// Makes a cgroup for each task that needs one, beneath the agent's own.
#[derive(Clone)]
pub struct Limiter {
    version: Version,
    parent: PathBuf,
    prefix: String,
}

impl Limiter {
    /// Removes the groups that an earlier agent with this `prefix` left.
    pub fn new(prefix: &str) -> Option<Limiter> {
        let Group { version, mount, name } = Group::own("cpu")?;
        let parent = mount.join(name);
        for entry in fs::read_dir(&parent).ok()?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(prefix) {
                let _ = fs::remove_dir(entry.path());
            }
        }
        Some(Limiter { version, parent, prefix: prefix.into() })
    }

    /// Moves a task to a new group, which has no limit yet. The kernel can take tens of milliseconds over it.
    pub async fn confine(self, token: u64, pid: Pid) -> io::Result<CpuLimit> {
        let confine = move || {
            let limit =
                CpuLimit { version: self.version, folder: self.parent.join(format!("{}-{token}", self.prefix)) };
            fs::create_dir(&limit.folder)?;
            if self.version == Version::Two {
                // Only a threaded group may hang from one that holds a process, as the agent's does.
                fs::write(limit.folder.join("cgroup.type"), "threaded")?;
                fs::write(self.parent.join("cgroup.subtree_control"), "+cpu")?;
            } else {
                fs::write(limit.folder.join("cpu.cfs_period_us"), PERIOD.to_string())?;
            }
            fs::write(limit.folder.join("cgroup.procs"), pid.to_string())?;
            Ok(limit)
        };
        tokio::task::spawn_blocking(confine).await?
    }
}

/// One task's cgroup.
pub struct CpuLimit {
    version: Version,
    folder: PathBuf,
}

impl CpuLimit {
    /// Limits the task to so many millionths of a core. Returns false, and lifts any limit, if the share is too small.
    pub fn set(&self, share: u64) -> bool {
        let quota = Some(share * PERIOD / 1_000_000).filter(|&quota| quota >= LEAST_QUOTA);
        self.write(quota).is_ok() && quota.is_some()
    }

    pub fn lift(&self) {
        let _ = self.write(None);
    }

    fn write(&self, quota: Option<u64>) -> io::Result<()> {
        let text = |none: &str| quota.map_or(none.into(), |quota| quota.to_string());
        match self.version {
            Version::One => fs::write(self.folder.join("cpu.cfs_quota_us"), text("-1")),
            Version::Two => fs::write(self.folder.join("cpu.max"), format!("{} {PERIOD}", text("max"))),
        }
    }

    /// Removes the group of a task that is gone. A copy of the task may take a moment longer to die.
    pub async fn remove(self) {
        for _ in 0..100 {
            match fs::remove_dir(&self.folder) {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {}
                _ => return,
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for CpuLimit {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}
