//! Holds the snapshot that a polled source has published, and the deltas that it has yet to send.

use crate::diagnose::change_events::EventDraft;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::Change;
use crate::model::time::Time;

/// Collects a tracker's deltas, and keeps the snapshot that they lead to.
#[derive(Default)]
pub struct Outbox {
    snapshot: Snapshot,
    batch: Vec<Delta>,
    last_serial: u64,
}

impl Outbox {
    /// The snapshot that the reader will hold once it has applied every delta so far. New readings are compared with
    /// it.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn publish(&mut self, delta: Delta) {
        self.snapshot.apply(delta.clone());
        self.batch.push(delta);
    }

    /// Publishes `drafts` as events that happened at `time`.
    pub fn publish_events(&mut self, drafts: Vec<EventDraft>, time: Time) {
        let events: Vec<_> = drafts.into_iter().map(|draft| draft.into_event(self.next_serial(), time)).collect();
        if !events.is_empty() {
            self.publish(Delta::Events(Change::upsert(events, self.snapshot.events.status.clone())));
        }
    }

    /// A serial number for an event or a preemption, larger than any before it.
    pub fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    /// The deltas that were published since the last call.
    pub fn take_batch(&mut self) -> Vec<Delta> {
        std::mem::take(&mut self.batch)
    }
}
