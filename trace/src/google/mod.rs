//! Google's traces of 2011 and 2019, which are both logs of events and share one import rule.

mod attempts;
mod event;
pub(crate) mod machines;
mod spill;
pub(crate) mod v2011;
pub(crate) mod v2019;

use attempts::Tasks;
use event::Event;
pub(crate) use event::Step;

use crate::TraceError;
use crate::load::Import;
use crate::pipeline::Outlet;
use crate::source::Source;

type ReadEvents = fn(&Source, &Outlet<Vec<Event>>) -> Result<(), TraceError>;

/// Follows every task through events that may come in any order.
fn replay_unordered(import: &Import<'_>, sources: &[&Source], read: ReadEvents) -> Result<Tasks, TraceError> {
    let mut spill = spill::Spill::default();
    import.read(sources, read, |_, events| spill.add(&events))?;
    let mut tasks = Tasks::new(import.settings);
    spill.drain(|events| {
        tasks.repeats += events.windows(2).filter(|pair| pair[0].repeats(&pair[1])).count() as u64;
        tasks.apply(events).map(|in_order| debug_assert!(in_order))
    })?;
    Ok(tasks)
}
