//! Syncs the journal off the main loop, and acknowledges reports once they are safe.

use gloudsim_proto::server::SessionId;
use gloudsim_proto::session::ToAgent;
use rustc_hash::FxHashMap;
use tokio::task::JoinHandle;

use crate::hub::Hub;
use crate::journal::{JournalError, Writer};

/// For each session, the last report that it is owed an acknowledgement of.
type Owed = FxHashMap<SessionId, u64>;

#[derive(Default)]
pub(super) struct Receipts {
    /// Written since the last sync began.
    owed: Owed,
    /// Whether anything that matters was.
    unsynced: bool,
    syncing: Option<(JoinHandle<Result<(), JournalError>>, Owed)>,
}

impl Receipts {
    /// Notes a report that goes into the frame being made.
    pub(super) fn owe(&mut self, session: SessionId, sequence: u64) {
        self.owed.insert(session, sequence);
    }

    /// Notes that a frame with entries was written.
    pub(super) fn written(&mut self) {
        self.unsynced = true;
    }

    /// Acknowledges what a finished sync covered, and begins the next. It does not wait. Call it between frames.
    pub(super) async fn advance(&mut self, journal: &Writer, hub: &Hub) -> Result<(), JournalError> {
        if let Some((sync, owed)) = self.syncing.take_if(|(sync, _)| sync.is_finished()) {
            sync.await.expect("a sync does not panic")?;
            for (id, sequence) in owed {
                if let Some(session) = hub.sessions.get(&id) {
                    session.downlink.send(ToAgent::Acknowledge(sequence));
                }
            }
        }
        if self.syncing.is_none() && std::mem::take(&mut self.unsynced) {
            self.syncing = Some((tokio::task::spawn_blocking(journal.sync()), std::mem::take(&mut self.owed)));
        }
        Ok(())
    }
}
