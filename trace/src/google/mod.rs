//! Google's traces of 2011 and 2019, which are both logs of events and share one import rule.

mod attempts;
mod coverage;
mod event;
pub(crate) mod machines;
mod spill;
pub(crate) mod v2011;
pub(crate) mod v2019;

use attempts::Tasks;
pub(crate) use event::Step;
use event::{Event, Repeats};

use crate::TraceError;
use crate::load::Import;
use crate::pipeline::Outlet;
use crate::source::Source;

type ReadEvents = fn(&Source, &Outlet<Vec<Event>>) -> Result<(), TraceError>;

/// How a user vouches for files that seem to lack a part, or to have one twice.
const IF_MEANT: &str = "if that is meant, number the files as the trace does, such as part-00000-of-00002.csv";

/// Follows every task through events that may come in any order, and shows them to `see` as they are read. Returns
/// also a remark on those that were there twice, which count once.
fn replay_unordered(
    import: &Import<'_>,
    sources: &[&Source],
    read: ReadEvents,
    mut see: impl FnMut(&Source, &[Event]) + Send,
) -> Result<(Tasks, Option<String>), TraceError> {
    let mut spill = spill::Spill::default();
    import.read(sources, read, |source, events| {
        see(source, events);
        spill.add(events)
    })?;
    let (mut tasks, mut repeats) = (Tasks::new(import.settings), Repeats::default());
    spill.drain(|mut events| {
        events.retain(|event| !repeats.is_one(event));
        tasks.apply(&events).map(|in_order| debug_assert!(in_order))
    })?;
    Ok((tasks, repeats.remark()))
}
