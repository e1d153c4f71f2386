//! Adds to a source's deltas what is worked out here: waits, alerts and our own actions.

use std::fs;
use std::time::SystemTime;

use crate::diagnose::alerts::{Cadence, History, Thresholds};
use crate::diagnose::why;
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Status};
use crate::model::time::Time;
use crate::source::action_log::Journal;

pub struct Insight {
    snapshot: Snapshot,
    thresholds: Thresholds,
    history: History,
    journal: Option<Journal>,
    journal_read: Option<SystemTime>,
}

impl Insight {
    pub fn new(thresholds: Thresholds, journal: Option<Journal>) -> Self {
        Self { snapshot: Snapshot::default(), thresholds, history: History::default(), journal, journal_read: None }
    }

    pub fn extend(&mut self, batch: &mut Vec<Delta>, wanted: &Interests, wall: Time) {
        let bears_on_waits = |delta: &Delta| match delta {
            Delta::Nodes(change) => !change.is_empty(),
            Delta::Queues(change) => !change.is_empty(),
            Delta::Apps(change) => !change.is_empty(),
            Delta::Cluster(reading) => reading.value != self.snapshot.cluster.value,
            other => matches!(other, Delta::Evidence(..)),
        };
        let has_changed = batch.iter().any(bears_on_waits);
        if batch.iter().any(|delta| matches!(delta, Delta::Reset)) {
            self.history = History::default();
            self.journal_read = None;
        }
        batch.iter().for_each(|delta| self.snapshot.apply(delta.clone()));
        let now = self.snapshot.now(wall);
        let mut add = |snapshot: &mut Snapshot, delta: Delta| {
            snapshot.apply(delta.clone());
            batch.push(delta);
        };

        let status = self.basis(now);
        let is_fresh = matches!(status, Status::Fresh { .. });
        if wanted.contains(&Interest::Waits) && (has_changed || status != self.snapshot.waits.status) {
            let is_due = has_changed || !matches!(self.snapshot.waits.status, Status::Fresh { .. });
            let waits = &self.snapshot.waits;
            let change = if is_fresh && is_due {
                waits.diff(why::waits(&self.snapshot), status.clone())
            } else {
                Change::status(status.clone())
            };
            add(&mut self.snapshot, Delta::Waits(change));
        }
        if wanted.contains(&Interest::Alerts) && status != Status::Loading {
            let judgement = self.history.look(&self.snapshot, &self.thresholds, Cadence::Continuous, now);
            let change = Change { gap: judgement.gap(), ..self.snapshot.alerts.diff(judgement.alerts, status.clone()) };
            if !change.is_empty() || status != self.snapshot.alerts.status || change.gap != self.snapshot.alerts.gap {
                add(&mut self.snapshot, Delta::Alerts(change));
            }
        }
        if let Some(delta) = wanted.contains(&Interest::Deeds).then(|| self.deeds(now)).flatten() {
            add(&mut self.snapshot, delta);
        }
    }

    /// A diagnosis is as good as the worst of the tables behind it.
    fn basis(&self, now: Time) -> Status {
        let statuses = Interest::BEHIND_WAITS.map(|interest| self.snapshot.status(&interest).as_of(now));
        let badness = |status: &Status| match status {
            Status::Fresh { good_until, .. } => (0, good_until.map(std::cmp::Reverse)),
            Status::Loading => (1, None),
            _ => (2, None),
        };
        statuses.into_iter().max_by_key(badness).unwrap_or_default()
    }

    fn deeds(&mut self, now: Time) -> Option<Delta> {
        let Some(journal) = &self.journal else {
            let none = || Change::status(Status::Unsupported("a simulation keeps no log of actions".into()));
            return (self.snapshot.deeds.status == Status::Loading).then(|| Delta::Deeds(none()));
        };
        let changed = fs::metadata(&journal.0).and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        (self.journal_read.replace(changed) != Some(changed))
            .then(|| Delta::Deeds(journal.change(&self.snapshot.deeds, now)))
    }
}
