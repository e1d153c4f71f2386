//! The records that the store holds, and how they map to its tables.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Row, ToSql, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::local::process_table::ProcessGroup;
use crate::model::queue::QueuePath;
use crate::model::text::Text;
use crate::model::time::Time;

/// The state of the server as a whole. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerRecord {
    /// The identity of the state folder in which the recorded process groups were started.
    pub identity: String,
    /// The last app id given out. No id is used twice, even after its app is forgotten.
    pub last_app: u64,
    /// The last task number given out.
    pub last_task: u64,
    /// Whether the node has been disabled or drained.
    pub is_disabled: bool,
    /// The reason that the operator gave for that.
    pub reason: Option<Text>,
}

/// What a submission asked for: the app's name and queue, and each task's resources and limits. It is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AppParameters {
    pub name: Text,
    pub user: Text,
    /// The queue as the submitter wrote it.
    pub queue: Text,
    /// The leaf queue that the policy put the app in.
    pub path: QueuePath,
    pub priority: Option<i32>,
    pub cores: u32,
    /// Each task's memory. Without it, a task gets the share of the machine's memory that goes with its cores.
    pub memory_mb: Option<u32>,
    pub resources: BTreeMap<Text, u32>,
    pub retries: u32,
    #[serde(with = "humantime_serde")]
    pub time_limit: Option<Duration>,
}

/// A row of the `apps` table.
#[derive(Clone, Debug, PartialEq)]
pub struct AppRecord {
    pub id: u64,
    /// The number of the app's first task. The others follow without gaps.
    pub first_task: u64,
    pub tasks: u64,
    pub parameters: AppParameters,
    pub submitted: Time,
    pub ended: Option<Time>,
    /// Whether the app was killed as a whole, in which case its tasks that have no row count as killed too.
    pub is_killed: bool,
    pub succeeded: u64,
    pub failed: u64,
    pub killed: u64,
    pub preemptions: u64,
    /// How many of the app's tasks have had an attempt.
    pub started: u64,
    /// How many of the app's tasks have lost some output.
    pub cut_logs: u64,
}

/// A row of the `tasks` table. A task has no row until something happens to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskRecord {
    pub id: u64,
    pub app: u64,
    pub stage: TaskStage,
    pub attempts: u32,
    /// How many of the attempts count against the task's retries.
    pub failures: u32,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub exit_code: Option<i32>,
    /// How the task's last attempt ended.
    pub note: Option<Text>,
    pub logged_bytes: u64,
    /// The task's process group, for as long as it may have processes.
    pub group: Option<ProcessGroup>,
    /// Why some of the task's output is not in its log.
    pub log_loss: Option<Text>,
}

/// The state of a task, as it is stored and as the API reports it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TaskStage {
    #[default]
    Pending,
    Running,
    Finished,
    Failed,
    Killed,
}

impl TaskStage {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

/// A value that is stored in a column as JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?.into_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

impl FromSql for TaskStage {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

impl AppRecord {
    pub fn new(id: u64, tasks: Range<u64>, parameters: AppParameters, submitted: Time) -> Self {
        let first_task = tasks.start;
        let tasks = tasks.end - tasks.start;
        Self {
            id,
            first_task,
            tasks,
            parameters,
            submitted,
            ended: None,
            is_killed: false,
            succeeded: 0,
            failed: 0,
            killed: 0,
            preemptions: 0,
            started: 0,
            cut_logs: 0,
        }
    }

    /// The numbers of the app's tasks.
    pub fn numbers(&self) -> Range<u64> {
        self.first_task..self.first_task + self.tasks
    }

    /// How many of the app's tasks have yet to end.
    pub fn left(&self) -> u64 {
        self.tasks.saturating_sub(self.succeeded + self.failed + self.killed)
    }

    /// The record of a task of this app that has no row, because nothing has happened to it.
    pub fn untouched(&self, id: u64) -> TaskRecord {
        let stage = if self.is_killed { TaskStage::Killed } else { TaskStage::Pending };
        TaskRecord { id, app: self.id, stage, ..TaskRecord::default() }
    }

    pub(super) fn read(row: &Row) -> rusqlite::Result<Self> {
        let count = |column| row.get::<_, u32>(column).map(u64::from);
        Ok(Self {
            id: row.get(0)?,
            first_task: row.get(1)?,
            tasks: count(2)?,
            parameters: row.get::<_, Json<_>>(3)?.0,
            submitted: Time(row.get(4)?),
            ended: row.get::<_, Option<_>>(5)?.map(Time),
            is_killed: row.get(6)?,
            succeeded: count(7)?,
            failed: count(8)?,
            killed: count(9)?,
            preemptions: row.get(10)?,
            started: count(11)?,
            cut_logs: count(12)?,
        })
    }

    pub(super) fn write(&self, database: &Connection) -> rusqlite::Result<usize> {
        const UPSERT: &str = "INSERT INTO apps VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
            ON CONFLICT (id) DO UPDATE
            SET (terms, ended, is_killed, succeeded, failed, killed, preemptions, started, cut_logs)
                = (?4, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)";
        database.prepare_cached(UPSERT)?.execute(params![
            self.id,
            self.first_task,
            self.tasks,
            Json(&self.parameters),
            self.submitted.0,
            self.ended.map(|time| time.0),
            self.is_killed,
            self.succeeded,
            self.failed,
            self.killed,
            self.preemptions,
            self.started,
            self.cut_logs,
        ])
    }
}

impl TaskRecord {
    pub(super) fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            app: row.get(1)?,
            stage: row.get(2)?,
            attempts: row.get(3)?,
            failures: row.get(4)?,
            started: row.get::<_, Option<_>>(5)?.map(Time),
            ended: row.get::<_, Option<_>>(6)?.map(Time),
            exit_code: row.get(7)?,
            note: row.get::<_, Option<String>>(8)?.map(Into::into),
            logged_bytes: row.get(9)?,
            group: row.get::<_, Option<Json<_>>>(10)?.map(|group| group.0),
            log_loss: row.get::<_, Option<String>>(11)?.map(Into::into),
        })
    }

    pub(super) fn write(&self, database: &Connection) -> rusqlite::Result<usize> {
        database.prepare_cached("REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(params![
            self.id,
            self.app,
            <&str>::from(self.stage),
            self.attempts,
            self.failures,
            self.started.map(|time| time.0),
            self.ended.map(|time| time.0),
            self.exit_code,
            self.note.as_ref().map(Text::raw),
            self.logged_bytes,
            self.group.map(Json),
            self.log_loss.as_ref().map(Text::raw),
        ])
    }
}
