//! Reads several sources at once, and hands on what they hold in order.

use std::collections::VecDeque;
use std::sync::mpsc::{SyncSender, sync_channel};

use crate::TraceError;

/// Rows in a batch: few enough to stay in the cache between two threads.
pub(crate) const BATCH_ROWS: usize = 4096;

/// How far a reader may run ahead. It holds a usual part of a trace, and bounds the memory for any other.
const BATCHES_AHEAD: usize = 128;

/// More readers than this only wait for the one thread that takes their batches.
const MAX_READERS: usize = 8;

/// Where a reader puts its batches.
pub(crate) struct Outlet<B>(SyncSender<B>);

impl<B> Outlet<B> {
    /// Hands on a batch. The error, which nobody sees, stops a reader whose batches are no longer wanted.
    pub(crate) fn send(&self, batch: B) -> Result<(), TraceError> {
        self.0.send(batch).map_err(|_| TraceError::Request("the import was stopped".into()))
    }
}

impl<T> Outlet<Vec<T>> {
    /// Sends all that `next` yields, in batches.
    #[inline]
    pub(crate) fn send_all(&self, mut next: impl FnMut() -> Result<Option<T>, TraceError>) -> Result<(), TraceError> {
        let mut batch = Vec::with_capacity(BATCH_ROWS);
        while let Some(item) = next()? {
            batch.push(item);
            if batch.len() == BATCH_ROWS {
                self.send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH_ROWS)))?;
            }
        }
        self.send(batch)
    }
}

/// Runs `read` for each source on a thread of its own, a few at a time. `take` gets the batches as if the sources
/// were read one after another, so results and errors do not depend on the number of cores.
pub(crate) fn in_order<S: Sync, B: Send, E: From<TraceError>>(
    sources: &[S],
    read: impl Fn(&S, &Outlet<B>) -> Result<(), TraceError> + Sync,
    mut take: impl FnMut(&S, B) -> Result<(), E>,
) -> Result<(), E> {
    // One more than the cores, so that none idles while a long source holds the front of the line.
    let width = (rayon::current_num_threads() + 1).min(MAX_READERS);
    std::thread::scope(|scope| {
        let read = &read;
        let mut started = sources.iter().map(|source| {
            let (sender, batches) = sync_channel(BATCHES_AHEAD);
            (source, batches, scope.spawn(move || read(source, &Outlet(sender))))
        });
        let mut running: VecDeque<_> = started.by_ref().take(width).collect();
        while let Some((source, batches, reader)) = running.pop_front() {
            batches.into_iter().try_for_each(|batch| take(source, batch))?;
            reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            running.extend(started.next());
        }
        Ok(())
    })
}
