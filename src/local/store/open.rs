//! Opens, creates or upgrades the database. One that cannot be used is left as it is, and the error says why.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::records::{Json, ServerRecord};
use crate::clock::wall_clock;
use crate::model::text::Text;

const SCHEMA_VERSION: i32 = 2;
/// How long a write waits for another program that has the database open.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(1);
/// The SQLite application id that tells our databases from others.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"schd");

/// Why the database could not be opened, read or written. Each variant starts with its path.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the disk that holds {0} is full; free some space there")]
    Full(PathBuf),
    #[error("cannot use {0}: {1}; the disk may be full, read-only or failing")]
    Unusable(PathBuf, Text),
    #[error(
        "{0} is damaged ({1}), and was left as it is; restore a copy, or move it aside, with its -wal and -shm \
         files, to start with an empty queue"
    )]
    Damaged(PathBuf, Text),
    #[error("{0} has schema version {1}, and this schedtop reads up to version {SCHEMA_VERSION}; upgrade schedtop")]
    Version(PathBuf, i32),
}

impl StoreError {
    pub(super) fn of(path: &Path, error: &rusqlite::Error) -> Self {
        let path = path.to_owned();
        let cause = error.to_string().into();
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full(path),
            // An error with no SQLite code means that a value was not what the schema promises.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                Self::Damaged(path, cause)
            }
            Some(_) => Self::Unusable(path, cause),
        }
    }
}

/// Opens and checks the database at `path`, or creates it. When it is created, any old logs in `logs` are moved aside.
pub fn open(path: &Path, logs: &Path) -> Result<Connection, StoreError> {
    let failed = |error| StoreError::of(path, &error);
    let damaged = |why: &str| Err(StoreError::Damaged(path.to_owned(), why.into()));
    let has_journal = fs::metadata(path.with_extension("db-wal")).is_ok_and(|journal| journal.len() > 0);
    match fs::metadata(path).map(|file| file.len()) {
        // SQLite would take either of these two for a new database, and delete the journal.
        Ok(0) => return damaged("it is empty"),
        Err(_) if has_journal => return damaged("only its journal is there"),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            create(path, logs).map_err(|cause| StoreError::Unusable(path.to_owned(), cause.to_string().into()))?;
        }
        _ => {}
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags(path, flags).map_err(failed)?;
    // Until the database has proved sound, not even closing it may write to it.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).map_err(failed)?;
    database.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
    let number = |name| database.pragma_query_value(None, name, |row| row.get::<_, i32>(0)).map_err(failed);
    let version = number("user_version")?;
    match (number("application_id")?, version) {
        (APPLICATION_ID, 1..=SCHEMA_VERSION) => {}
        (APPLICATION_ID, other) => return Err(StoreError::Version(path.to_owned(), other)),
        _ => return damaged("it is not schedtop's"),
    }
    let integrity: String = database.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)).map_err(failed)?;
    if integrity != "ok" {
        return damaged(&integrity);
    }
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8388608").map_err(failed)?;
    // On macOS a plain sync leaves the data in the drive's cache, where a power cut loses it.
    database.execute_batch("PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON").map_err(failed)?;
    // What is deleted is overwritten, since a command or an environment may hold a secret.
    database.execute_batch("PRAGMA secure_delete = ON").map_err(failed)?;
    if version == 1 {
        // Version 1 left deleted data in the file, and only rebuilding the file removes it.
        database.execute_batch("VACUUM").and_then(|()| upgrade(&database)).map_err(failed)?;
    }
    Ok(database)
}

/// Upgrades the schema from version 1 to version 2.
fn upgrade(database: &Connection) -> rusqlite::Result<()> {
    let transaction = database.unchecked_transaction()?;
    database.execute_batch(include_str!("schema_2.sql"))?;
    transaction.commit()
}

/// Creates an empty database. The file gets its name only once it is complete, so a database without our schema must be
/// a damaged one.
fn create(path: &Path, logs: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let folder = path.parent().unwrap_or(path);
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    let database = Connection::open(draft.path())?;
    database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    database.pragma_update(None, "application_id", APPLICATION_ID)?;
    database.execute_batch(include_str!("schema_1.sql"))?;
    upgrade(&database)?;
    database.execute("INSERT INTO server VALUES (0, ?)", [Json(ServerRecord::default())])?;
    database.close().map_err(|(_, cause)| cause)?;
    // Ids start again, and new tasks must not add to the logs of old ones.
    if fs::read_dir(logs).is_ok_and(|mut apps| apps.next().is_some()) {
        fs::rename(logs, logs.with_extension(wall_clock().0.to_string()))?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(File::open(folder)?.sync_all()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_reaches_the_disk_on_macos_too() {
        let folder = tempfile::tempdir().unwrap();
        let database = open(&folder.path().join("state.db"), &folder.path().join("logs")).unwrap();
        for setting in ["fullfsync", "checkpoint_fullfsync"] {
            assert!(database.pragma_query_value(None, setting, |row| row.get::<_, bool>(0)).unwrap(), "{setting}");
        }
    }
}
