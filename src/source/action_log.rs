//! The log of actions taken from this machine. YARN's own logs show some of them under YARN's name, not the operator's.
//!
//! The log is a file of JSON lines: one line when an action starts on a target, and one when it ends.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::debug_log::OkOrLog;
use crate::model::action_record::{ActionRecord, ActionRecordStatus};
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Status, Table};
use crate::model::time::Time;
use crate::settings::file_permissions;

/// The file is rotated when it grows beyond this size. Only one rotated file is kept.
const MAX_FILE_BYTES: u64 = 2 << 20;

/// The action log, identified by the path of its current file.
#[derive(Clone)]
pub struct ActionLog(pub PathBuf);

/// One line of the file, in its stored format.
#[derive(Serialize, Deserialize)]
struct ActionLogLine {
    version: u32,
    /// When the action started. Both lines of an action have the same time, which is how they are paired.
    time: jiff::Timestamp,
    cluster: String,
    identity: Option<String>,
    action: String,
    target: String,
    outcome: ActionRecordStatus,
    detail: String,
}

impl ActionLog {
    /// The path of the rotated file.
    fn rotated_path(&self) -> PathBuf {
        self.0.with_extension("old.jsonl")
    }

    /// Appends one line for each record, and rotates the file first if it is too large.
    pub fn append(&self, records: &[ActionRecord]) -> io::Result<()> {
        let mut lines = Vec::new();
        for record in records {
            let line = ActionLogLine {
                version: 1,
                time: record.time.timestamp().unwrap_or_default(),
                cluster: record.cluster.raw().into(),
                identity: record.identity.as_ref().map(|identity| identity.raw().into()),
                action: record.action.raw().into(),
                target: record.target.raw().into(),
                outcome: record.outcome,
                detail: record.detail.raw().into(),
            };
            serde_json::to_writer(&mut lines, &line)?;
            lines.push(b'\n');
        }
        file_permissions::ensure_folder(self.0.parent().unwrap_or(&self.0))?;
        file_permissions::restrict_permissions(&self.0)?;
        if fs::metadata(&self.0).is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
            fs::rename(&self.0, self.rotated_path())?;
        }
        // All lines go out in one write, so that two schedtop processes do not interleave theirs.
        file_permissions::append_options().open(&self.0)?.write_all(&lines)
    }

    /// A snapshot whose only table is the action log, marked as read at `now`.
    pub fn snapshot(&self, now: Time) -> Snapshot {
        let mut snapshot = Snapshot::default();
        snapshot.apply(Delta::Actions(self.change(&snapshot.actions, now)));
        snapshot
    }

    /// The change that brings the table `current` up to date with the file, or that says why the file cannot be read.
    pub fn change(&self, current: &Table<ActionRecord>, now: Time) -> Change<ActionRecord> {
        match self.read() {
            Ok(records) => current.diff(records, Status::pushed(now)),
            Err(error) => Change::status(Status::Refused(format!("cannot read {}: {error}", self.0.display()).into())),
        }
    }

    /// Reads the latest record of each action, oldest action first. A line that was only partly written is skipped.
    fn read(&self) -> io::Result<Vec<ActionRecord>> {
        let parse =
            |line: &[u8]| serde_json::from_slice::<ActionLogLine>(line).ok_or_log("read a line of the action log");
        let mut latest = BTreeMap::new();
        for path in [self.rotated_path(), self.0.clone()] {
            let file = match fs::read(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                result => result?,
            };
            for line in file.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).filter_map(parse) {
                latest.insert((line.time, line.target.clone(), line.action.clone()), line);
            }
        }
        let to_record = |(serial, line): (u64, ActionLogLine)| ActionRecord {
            serial,
            time: Time(line.time.as_millisecond()),
            cluster: line.cluster.into(),
            identity: line.identity.map(Into::into),
            action: line.action.into(),
            target: line.target.into(),
            outcome: line.outcome,
            detail: line.detail.into(),
        };
        Ok((0..).zip(latest.into_values()).map(to_record).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_1_log_opens_with_the_latest_record_of_each_action() {
        let action_log =
            ActionLog(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v1/actions.jsonl"));
        let summary = |record: &ActionRecord| {
            format!("{} {} {:?} {:?} {}", record.action, record.target, record.identity, record.outcome, record.detail)
        };
        assert_eq!(
            action_log.read().unwrap().iter().map(summary).collect::<Vec<_>>(),
            ["drain node w-104:8041 Some(\"oncall\") Done draining", "kill app application_1_0002 None Pending "]
        );
    }
}
