//! Stores the local scheduler's state in SQLite. Changes are collected in memory, and written together or not at all.

mod open;
pub mod records;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Params, Row, params};

pub use self::open::StoreError;
use self::records::{AppRecord, Json, ServerRecord, TaskRecord};
use super::job::{ExecSpec, OsText};
use crate::debug_log::OkOrLog;

/// What a write must survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// The write survives the death of this process.
    Written,
    /// The write survives a power cut, and so does everything written before it.
    Synced,
}

/// The database of apps and tasks, and the changes that have not yet been written to it.
pub struct Store {
    path: PathBuf,
    database: Connection,
    pub server: ServerRecord,
    /// The changed apps that have not been written. A failed write leaves them, like `tasks` and `forgotten`, for the
    /// next one.
    apps: BTreeMap<u64, AppRecord>,
    tasks: BTreeMap<u64, TaskRecord>,
    /// The apps to delete, each with the numbers of its tasks.
    forgotten: Vec<(u64, Range<u64>)>,
    /// The value of `server` that the database holds.
    written_server: ServerRecord,
    last_write: Durability,
    /// Whether the journal may still hold a command or an environment that has been deleted.
    has_stale_secrets: bool,
}

impl Store {
    pub fn open(path: PathBuf, logs: &Path) -> Result<Self, StoreError> {
        let database = open::open(&path, logs)?;
        let server = database.query_row("SELECT record FROM server", [], |row| row.get::<_, Json<ServerRecord>>(0));
        let server = server.map_err(|error| StoreError::of(&path, &error))?.0;
        Ok(Self {
            path,
            database,
            written_server: server.clone(),
            server,
            apps: BTreeMap::new(),
            tasks: BTreeMap::new(),
            forgotten: Vec::new(),
            last_write: Durability::Written,
            has_stale_secrets: true,
        })
    }

    pub fn put_app(&mut self, app: AppRecord) {
        self.apps.insert(app.id, app);
    }

    pub fn put_task(&mut self, task: TaskRecord) {
        self.tasks.insert(task.id, task);
    }

    pub fn forget(&mut self, app: u64, tasks: Range<u64>) {
        self.forgotten.push((app, tasks));
    }

    /// Writes the pending changes, if there are any or if the last write was less durable than `durability`.
    pub fn save(&mut self, durability: Durability) -> Result<(), StoreError> {
        let is_written = self.apps.is_empty() && self.tasks.is_empty() && self.forgotten.is_empty();
        if !is_written || self.server != self.written_server || self.last_write < durability {
            self.write(durability, |_| Ok(()))?;
        }
        if durability == Durability::Synced && self.has_stale_secrets {
            self.has_stale_secrets = !self.empty_journal();
        }
        Ok(())
    }

    /// Empties SQLite's write-ahead journal. Returns false, without waiting, if the disk is full or another program is
    /// reading the database.
    fn empty_journal(&self) -> bool {
        let _ = self.database.busy_timeout(Duration::ZERO);
        let is_blocked = self.database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
        let _ = self.database.busy_timeout(open::BUSY_TIMEOUT);
        is_blocked.ok_or_log("empty the database's journal") == Some(false)
    }

    /// Writes a new app and syncs it. Once this has succeeded the app may be acknowledged. If it fails, there is no
    /// trace of the app.
    pub fn add(&mut self, app: &AppRecord, exec_spec: &ExecSpec, lines: &[OsText]) -> Result<(), StoreError> {
        self.server.last_app = app.id;
        self.server.last_task = app.numbers().end - 1;
        self.write(Durability::Synced, |database| {
            app.write(database)?;
            database.prepare_cached("INSERT INTO recipes VALUES (?, ?)")?.execute(params![app.id, Json(exec_spec)])?;
            let mut insert = database.prepare_cached("INSERT INTO lines VALUES (?, ?)")?;
            app.numbers()
                .zip(lines)
                .try_for_each(|(task, line)| insert.execute(params![task, line.0.as_bytes()]).map(drop))
        })
    }

    /// Saves and closes the database, leaving everything in the one file and nothing in its journal.
    pub fn close(mut self) -> Result<(), StoreError> {
        self.save(Durability::Synced)?;
        let _ = self.database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        Ok(())
    }

    /// Commits the pending changes, and whatever `also` writes, in one transaction. A failure is retried once.
    fn write(
        &mut self,
        durability: Durability,
        also: impl Fn(&Connection) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        let committed = self.commit(durability, &also).or_else(|error| {
            tracing::warn!(%error, "could not write to the database; trying once more");
            // On a full disk, the journal's space can be used again once it has been copied over.
            self.database.execute_batch("PRAGMA wal_checkpoint").ok_or_log("copy the journal into the database");
            self.commit(durability, &also)
        });
        self.has_stale_secrets |= committed.is_err() || self.apps.values().any(|app| app.ended.is_some());
        committed.map_err(|error| StoreError::of(&self.path, &error))?;
        self.apps = BTreeMap::new();
        self.tasks = BTreeMap::new();
        self.forgotten = Vec::new();
        self.written_server = self.server.clone();
        self.last_write = durability;
        Ok(())
    }

    fn commit(
        &self,
        durability: Durability,
        also: impl Fn(&Connection) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        let database = &self.database;
        database.execute_batch(match durability {
            Durability::Written => "PRAGMA synchronous = NORMAL",
            Durability::Synced => "PRAGMA synchronous = FULL",
        })?;
        let transaction = database.unchecked_transaction()?;
        // Counting the save makes it a real write. SQLite would not sync one that changed nothing.
        if durability == Durability::Synced || self.server != self.written_server {
            database
                .prepare_cached("UPDATE server SET saves = saves + 1, record = ?")?
                .execute([Json(&self.server)])?;
        }
        self.apps.values().try_for_each(|app| app.write(database).map(drop))?;
        self.tasks.values().try_for_each(|task| task.write(database).map(drop))?;
        for (app, tasks) in &self.forgotten {
            database.execute("DELETE FROM apps WHERE id = ?", [app])?;
            database.execute("DELETE FROM tasks WHERE id >= ? AND id < ?", [tasks.start, tasks.end])?;
        }
        // An environment may hold secrets, so it is kept no longer than it is needed.
        for app in self.apps.values().filter(|app| app.ended.is_some()) {
            database.execute("DELETE FROM recipes WHERE app = ?", [app.id])?;
            database.execute("DELETE FROM lines WHERE task >= ? AND task < ?", [app.first_task, app.numbers().end])?;
        }
        also(database)?;
        transaction.commit()
    }

    fn select<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = || self.database.prepare_cached(query)?.query_map(parameters, read)?.collect::<Result<_, _>>();
        rows().map_err(|error| StoreError::of(&self.path, &error))
    }

    /// All stored apps: first those that have ended, in that order, and then the others, as they were submitted.
    pub fn apps(&self) -> Result<Vec<AppRecord>, StoreError> {
        self.select("SELECT * FROM apps ORDER BY ended NULLS LAST, id", [], AppRecord::read)
    }

    pub fn exec_spec(&self, app: u64) -> Result<ExecSpec, StoreError> {
        let found =
            self.select("SELECT recipe FROM recipes WHERE app = ?", [app], |row| row.get::<_, Json<_>>(0))?.pop();
        found.map(|exec_spec| exec_spec.0).ok_or_else(|| self.missing_error("an app's command"))
    }

    /// The shell line of one task, in an app that was submitted as lines.
    pub fn line(&self, task: u64) -> Result<OsText, StoreError> {
        let found = self.select("SELECT line FROM lines WHERE task = ?", [task], |row| row.get(0))?.pop();
        found.map(|line| OsText(OsString::from_vec(line))).ok_or_else(|| self.missing_error("a task's line"))
    }

    fn missing_error(&self, what: &str) -> StoreError {
        StoreError::Damaged(self.path.clone(), format!("{what} is missing").into())
    }

    /// The tasks among `ids` that have a row, in order.
    pub fn tasks(&self, ids: Range<u64>) -> Result<Vec<TaskRecord>, StoreError> {
        self.select("SELECT * FROM tasks WHERE id >= ? AND id < ? ORDER BY id", [ids.start, ids.end], TaskRecord::read)
    }

    /// The tasks that have a recorded process group, and so may still have processes.
    pub fn with_processes(&self) -> Result<Vec<TaskRecord>, StoreError> {
        self.select("SELECT * FROM tasks WHERE process_group IS NOT NULL", [], TaskRecord::read)
    }

    /// The last `limit` tasks to end, among `ids` or among all. Failed tasks come before the rest.
    pub fn ended(&self, ids: Option<&Range<u64>>, limit: usize) -> Result<Vec<TaskRecord>, StoreError> {
        let Range { start, end } = ids.cloned().unwrap_or(0..self.server.last_task + 1);
        let failed = "SELECT * FROM tasks WHERE id >= ? AND id < ? AND state = 'failed' ORDER BY id DESC LIMIT ?";
        let mut tasks = self.select(failed, params![start, end, limit / 2], TaskRecord::read)?;
        let oldest_failure = tasks.last().map_or(end, |task| task.id);
        let rest = match ids {
            Some(_) => {
                "SELECT * FROM tasks WHERE id >= ? AND id < ? AND +ended IS NOT NULL \
                        AND (state != 'failed' OR id < ?) ORDER BY id DESC LIMIT ?"
            }
            None => {
                "SELECT * FROM tasks INDEXED BY tasks_by_end WHERE id >= ? AND id < ? AND ended IS NOT NULL \
                     AND (state != 'failed' OR id < ?) ORDER BY ended DESC LIMIT ?"
            }
        };
        tasks.extend(self.select(rest, params![start, end, oldest_failure, limit - tasks.len()], TaskRecord::read)?);
        Ok(tasks)
    }
}
