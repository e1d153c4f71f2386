//! The log of actions taken from this machine. YARN records some of them under its own name.
//!
//! It is a file of JSON lines: one as an action starts on a target, and one as it ends.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::debug_log::OkOrLog;
use crate::model::action_record::{Deed, DeedOutcome};
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Status, Table};
use crate::model::time::Time;
use crate::settings::private;

/// At this size the file is set aside, in place of the one set aside before.
const LARGEST_BYTES: u64 = 2 << 20;

#[derive(Clone)]
pub struct Journal(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    /// When the action started, in both of its lines.
    time: jiff::Timestamp,
    cluster: String,
    identity: Option<String>,
    action: String,
    target: String,
    outcome: DeedOutcome,
    detail: String,
}

impl Journal {
    fn older(&self) -> PathBuf {
        self.0.with_extension("old.jsonl")
    }

    pub fn append(&self, deeds: &[Deed]) -> io::Result<()> {
        let mut lines = Vec::new();
        for deed in deeds {
            let line = Line {
                version: 1,
                time: deed.time.timestamp().unwrap_or_default(),
                cluster: deed.cluster.raw().into(),
                identity: deed.identity.as_ref().map(|identity| identity.raw().into()),
                action: deed.action.raw().into(),
                target: deed.target.raw().into(),
                outcome: deed.outcome,
                detail: deed.detail.raw().into(),
            };
            serde_json::to_writer(&mut lines, &line)?;
            lines.push(b'\n');
        }
        private::folder(self.0.parent().unwrap_or(&self.0))?;
        private::tighten(&self.0)?;
        if fs::metadata(&self.0).is_ok_and(|file| file.len() > LARGEST_BYTES) {
            fs::rename(&self.0, self.older())?;
        }
        // One write, so that two schedtops do not mix their lines.
        private::file().open(&self.0)?.write_all(&lines)
    }

    /// A snapshot that holds only the log, as it stands at `now`.
    pub fn snapshot(&self, now: Time) -> Snapshot {
        let mut snapshot = Snapshot::default();
        snapshot.apply(Delta::Deeds(self.change(&snapshot.deeds, now)));
        snapshot
    }

    /// The change that leaves `held` as the log stands at `now`, or that says why it cannot be read.
    pub fn change(&self, held: &Table<Deed>, now: Time) -> Change<Deed> {
        match self.read() {
            Ok(deeds) => held.diff(deeds, Status::pushed(now)),
            Err(cause) => Change::status(Status::Refused(format!("cannot read {}: {cause}", self.0.display()).into())),
        }
    }

    /// Oldest first, each as it last stood. A torn line is passed over.
    fn read(&self) -> io::Result<Vec<Deed>> {
        let parse = |line: &[u8]| serde_json::from_slice::<Line>(line).ok_or_log("read a line of the action log");
        let mut latest = BTreeMap::new();
        for path in [self.older(), self.0.clone()] {
            let file = match fs::read(path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                result => result?,
            };
            for line in file.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).filter_map(parse) {
                latest.insert((line.time, line.target.clone(), line.action.clone()), line);
            }
        }
        let deed = |(serial, line): (u64, Line)| Deed {
            serial,
            time: Time(line.time.as_millisecond()),
            cluster: line.cluster.into(),
            identity: line.identity.map(Into::into),
            action: line.action.into(),
            target: line.target.into(),
            outcome: line.outcome,
            detail: line.detail.into(),
        };
        Ok((0..).zip(latest.into_values()).map(deed).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_with_each_action_as_it_last_stood() {
        let journal = Journal(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v1/actions.jsonl"));
        let summary = |deed: &Deed| {
            format!("{} {} {:?} {:?} {}", deed.action, deed.target, deed.identity, deed.outcome, deed.detail)
        };
        assert_eq!(
            journal.read().unwrap().iter().map(summary).collect::<Vec<_>>(),
            ["drain node w-104:8041 Some(\"oncall\") Done draining", "kill app application_1_0002 None Pending "]
        );
    }
}
