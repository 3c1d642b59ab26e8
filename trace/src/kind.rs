//! The formats, and the tables that each is made of.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::table::Layout;
use crate::{TraceError, alibaba, file, google, swf};

/// What a workload can be made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// GloudSim's workload file.
    Workload,
    /// Google's clusterdata-2011.
    Google2011,
    /// Google's clusterdata-2019.
    Google2019,
    /// Alibaba's cluster-trace-v2018.
    Alibaba2018,
    /// The Standard Workload Format of the Parallel Workloads Archive.
    Swf,
}

impl Format {
    /// Every format.
    pub const ALL: [Format; 5] = [Self::Workload, Self::Google2011, Self::Google2019, Self::Alibaba2018, Self::Swf];

    /// Its name in `--format` and `import.format`.
    pub fn name(self) -> &'static str {
        ["workload", "google-2011", "google-2019", "alibaba-2018", "swf"][self as usize]
    }

    /// The table that holds its tasks.
    pub(crate) fn main_table(self) -> Kind {
        [Kind::Workload, Kind::TaskEvents, Kind::InstanceEvents, Kind::BatchTask, Kind::Swf][self as usize]
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

impl FromStr for Format {
    type Err = TraceError;

    fn from_str(text: &str) -> Result<Format, TraceError> {
        let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        Format::ALL.into_iter().find(|format| plain(format.name()) == plain(text)).ok_or_else(|| {
            let names = Format::ALL.map(Format::name).join(", ");
            TraceError::Request(format!("unknown format {text:?}; expected one of {names}"))
        })
    }
}

/// A table that is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Workload,
    TaskEvents,
    TaskUsage,
    JobEvents,
    MachineEvents2011,
    InstanceEvents,
    CollectionEvents,
    MachineEvents2019,
    BatchInstance,
    BatchTask,
    Swf,
}

impl Kind {
    /// Every kind. Where a header has the columns of two, the earlier is meant.
    pub(crate) const ALL: [Kind; 11] = [
        Self::Workload,
        Self::TaskEvents,
        Self::TaskUsage,
        Self::InstanceEvents,
        Self::CollectionEvents,
        Self::JobEvents,
        Self::MachineEvents2019,
        Self::MachineEvents2011,
        Self::BatchTask,
        Self::BatchInstance,
        Self::Swf,
    ];

    pub(crate) fn layout(self) -> &'static Layout {
        match self {
            Self::Workload => &file::LAYOUT,
            Self::TaskEvents => &google::v2011::TASK_EVENTS,
            Self::TaskUsage => &google::v2011::TASK_USAGE,
            Self::JobEvents => &google::v2011::JOB_EVENTS,
            Self::MachineEvents2011 => &google::v2011::MACHINE_EVENTS,
            Self::InstanceEvents => &google::v2019::INSTANCE_EVENTS,
            Self::CollectionEvents => &google::v2019::COLLECTION_EVENTS,
            Self::MachineEvents2019 => &google::v2019::MACHINE_EVENTS,
            Self::BatchInstance => &alibaba::BATCH_INSTANCE,
            Self::BatchTask => &alibaba::BATCH_TASK,
            Self::Swf => &swf::LAYOUT,
        }
    }

    pub(crate) fn format(self) -> Format {
        match self {
            Self::Workload => Format::Workload,
            Self::TaskEvents | Self::TaskUsage | Self::JobEvents | Self::MachineEvents2011 => Format::Google2011,
            Self::InstanceEvents | Self::CollectionEvents | Self::MachineEvents2019 => Format::Google2019,
            Self::BatchInstance | Self::BatchTask => Format::Alibaba2018,
            Self::Swf => Format::Swf,
        }
    }

    pub(crate) fn is_machines(self) -> bool {
        matches!(self, Self::MachineEvents2011 | Self::MachineEvents2019)
    }

    /// The word in the names of its files or their folder.
    pub(crate) fn file_name(self) -> Option<&'static str> {
        match self {
            Self::Workload => None,
            Self::Swf => Some(".swf"),
            _ => self.layout().name.rsplit(' ').next(),
        }
    }
}
