//! A server's state folder, which holds its lock, the address that it listens on, and its tokens.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use url::Url;

use super::secret::Secret;
use crate::settings::file_permissions;
use crate::settings::files::{read_text, write_durably};

/// How long a starting server waits for the lock. A client holds the lock for an instant to see whether it is free, and
/// so does a task that is being started.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);
const MIN_TOKEN_LENGTH: usize = 16;
/// The files and folders that a server keeps in its state folder, besides its tokens.
const STORED_FILES: [&str; 7] =
    ["address", "state.db", "state.db-wal", "state.db-shm", "logs", "actions.jsonl", "actions.old.jsonl"];

/// What a token allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum TokenKind {
    /// Everything, including actions and submissions.
    Full,
    /// Reading everything, including logs.
    Read,
    /// Reading only `/metrics`.
    Metrics,
}

/// The path of a server's state folder, which need not exist yet.
#[derive(Clone, Debug)]
pub struct StateDir(pub PathBuf);

/// The exclusive right to use a state folder, which lasts until this is dropped or the process dies.
pub struct StateLock {
    pub state_dir: StateDir,
    /// Distinguishes this folder from every other on the machine, including copies of it.
    pub identity: String,
    /// The locked file in which the server publishes its address.
    address: File,
    /// A lock on the folder itself, because the files in it can be deleted while the server runs.
    _folder_lock: File,
}

/// Whether a server is running in a state folder.
#[derive(Clone, Debug, PartialEq)]
pub enum ServerState {
    NotRunning,
    /// A server holds the lock, but has not published its address yet.
    Starting,
    Listening(Url),
}

/// Why a state folder, or a token in it, cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum StateDirError {
    #[error("another schedtop is already running on {0}; attach to it, or give this one its own --state-dir")]
    Locked(PathBuf),
    #[error("cannot use {0}: {1}")]
    Unusable(PathBuf, io::Error),
    #[error("{0} is open to other users, who could run commands as you; delete it, and a new token will be made")]
    TokenExposed(PathBuf),
    #[error(
        "{0} does not hold a token of {MIN_TOKEN_LENGTH} characters or more; delete it, and a new one will be made"
    )]
    TokenTooShort(PathBuf),
}

impl StateDir {
    /// The file that holds the server's URL. A running server keeps it locked, so that the address of a dead server is
    /// never used.
    fn address_file(&self) -> PathBuf {
        self.0.join("address")
    }

    pub fn token_file(&self, kind: TokenKind) -> PathBuf {
        self.0.join(match kind {
            TokenKind::Full => "token",
            TokenKind::Read => "read-token",
            TokenKind::Metrics => "metrics-token",
        })
    }

    /// Fails if another user could have written the address file. That user could otherwise have a submission, and the
    /// environment in it, sent to their own server.
    pub fn trust(&self) -> Result<(), StateDirError> {
        let trusted = file_permissions::check_trusted(&self.0)
            .and_then(|_| file_permissions::check_trusted(&self.address_file()));
        trusted.map(drop).map_err(|cause| StateDirError::Unusable(self.0.clone(), cause))
    }

    /// Finds out whether a server is running here, by testing the lock on the address file.
    pub fn server_state(&self) -> ServerState {
        match File::open(self.address_file()).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => {
                let line = fs::read_to_string(self.address_file()).unwrap_or_default();
                line.strip_suffix('\n')
                    .and_then(|url| url.parse().ok())
                    .map_or(ServerState::Starting, ServerState::Listening)
            }
            _ => ServerState::NotRunning,
        }
    }

    /// Creates the folder if necessary, makes it private, and locks it for this process.
    pub fn lock(&self) -> Result<StateLock, StateDirError> {
        let unusable = |cause| StateDirError::Unusable(self.0.clone(), cause);
        file_permissions::ensure_folder(&self.0).map_err(unusable)?;
        STORED_FILES
            .iter()
            .try_for_each(|name| file_permissions::restrict_permissions(&self.0.join(name)))
            .map_err(unusable)?;
        let folder_lock = File::open(&self.0).map_err(unusable)?;
        match self.lock_file(&folder_lock) {
            // NFS can lock files but not folders, so the lock on the address file has to be enough there.
            Err(StateDirError::Unusable(..)) => {}
            result => result?,
        }
        let address = file_permissions::append_options().open(self.address_file()).map_err(unusable)?;
        self.lock_file(&address)?;
        address.set_len(0).map_err(unusable)?;
        let metadata = fs::metadata(&self.0).map_err(unusable)?;
        let identity = format!("{:x}.{:x}", metadata.dev(), metadata.ino());
        Ok(StateLock { state_dir: self.clone(), identity, address, _folder_lock: folder_lock })
    }

    /// Takes an exclusive lock on `file`, waiting for up to [`LOCK_TIMEOUT`].
    fn lock_file(&self, file: &File) -> Result<(), StateDirError> {
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(()),
                Err(TryLockError::Error(cause)) => return Err(StateDirError::Unusable(self.0.clone(), cause)),
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_TIMEOUT => {
                    return Err(StateDirError::Locked(self.0.clone()));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }
}

pub fn read_token(path: &Path) -> Result<Secret, StateDirError> {
    let text = read_text(path).map_err(|cause| StateDirError::Unusable(path.to_owned(), cause))?;
    Ok(Secret(text.trim().to_owned()))
}

impl StateLock {
    /// Writes the server's URL to the address file, where clients on this machine find it.
    pub fn publish_address(&self, url: &str) -> Result<(), StateDirError> {
        let line = format!("{url}\n");
        (&self.address)
            .write_all(line.as_bytes())
            .map_err(|cause| StateDirError::Unusable(self.state_dir.address_file(), cause))
    }

    /// Reads the token of this kind. A token is created at the first start, and kept across restarts.
    pub fn token(&self, kind: TokenKind) -> Result<Secret, StateDirError> {
        let path = self.state_dir.token_file(kind);
        let unusable = |cause| StateDirError::Unusable(path.clone(), cause);
        if !path.exists() {
            let mut random = [0; 32];
            getrandom::fill(&mut random).map_err(|cause| unusable(io::Error::other(cause.to_string())))?;
            write_durably(&path, (BASE64_URL_SAFE_NO_PAD.encode(random) + "\n").as_bytes()).map_err(unusable)?;
        }
        if kind == TokenKind::Full && fs::metadata(&path).map_err(unusable)?.mode() & file_permissions::OTHERS != 0 {
            return Err(StateDirError::TokenExposed(path));
        }
        file_permissions::restrict_permissions(&path).map_err(unusable)?;
        Some(read_token(&path)?)
            .filter(|token| token.0.len() >= MIN_TOKEN_LENGTH)
            .ok_or(StateDirError::TokenTooShort(path))
    }
}
