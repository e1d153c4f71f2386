//! A server's state folder: who has it, where they listen, and the tokens that let others in.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use url::Url;

use super::secret::Secret;
use crate::settings::files::{read_text, write_durably};
use crate::settings::private;

/// A client holds the lock for an instant to see whether it is free, and so does a task that is being started.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const SHORTEST_TOKEN: usize = 16;
/// What a server keeps in its folder, besides its tokens.
const STORED: [&str; 7] =
    ["address", "state.db", "state.db-wal", "state.db-shm", "logs", "actions.jsonl", "actions.old.jsonl"];

/// What a token allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum TokenKind {
    Full,
    /// Looking at everything, logs included.
    Read,
    /// Only `/metrics`.
    Metrics,
}

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

/// The right to use a folder, until this is dropped or the process dies.
pub struct Claim {
    pub folder: Folder,
    /// Tells this folder from every other on the machine, its copies included.
    pub identity: String,
    address: File,
    /// The folder itself is locked too, since its files can be deleted under a running server.
    _folder_lock: File,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tenant {
    Nobody,
    Starting,
    Listening(Url),
}

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("another schedtop is already running on {0}; attach to it, or give this one its own --state-dir")]
    Taken(PathBuf),
    #[error("cannot use {0}: {1}")]
    Unusable(PathBuf, io::Error),
    #[error("{0} is open to other users, who could run commands as you; delete it, and a new token will be made")]
    Exposed(PathBuf),
    #[error("{0} does not hold a token of {SHORTEST_TOKEN} characters or more; delete it, and a new one will be made")]
    Weak(PathBuf),
}

impl Folder {
    /// The running server keeps this file locked, so a dead one's address is never believed.
    fn address(&self) -> PathBuf {
        self.0.join("address")
    }

    pub fn token_file(&self, kind: TokenKind) -> PathBuf {
        self.0.join(match kind {
            TokenKind::Full => "token",
            TokenKind::Read => "read-token",
            TokenKind::Metrics => "metrics-token",
        })
    }

    /// Fails if another user could have written the address, and would so be sent a submitter's environment.
    pub fn trust(&self) -> Result<(), FolderError> {
        let trusted = private::trust(&self.0).and_then(|_| private::trust(&self.address()));
        trusted.map(drop).map_err(|cause| FolderError::Unusable(self.0.clone(), cause))
    }

    pub fn tenant(&self) -> Tenant {
        match File::open(self.address()).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => {
                let line = fs::read_to_string(self.address()).unwrap_or_default();
                line.strip_suffix('\n').and_then(|url| url.parse().ok()).map_or(Tenant::Starting, Tenant::Listening)
            }
            _ => Tenant::Nobody,
        }
    }

    pub fn claim(&self) -> Result<Claim, FolderError> {
        let unusable = |cause| FolderError::Unusable(self.0.clone(), cause);
        private::folder(&self.0).map_err(unusable)?;
        STORED.iter().try_for_each(|name| private::tighten(&self.0.join(name))).map_err(unusable)?;
        let folder_lock = File::open(&self.0).map_err(unusable)?;
        match self.lock(&folder_lock) {
            // NFS locks only files.
            Err(FolderError::Unusable(..)) => {}
            result => result?,
        }
        let address = private::file().open(self.address()).map_err(unusable)?;
        self.lock(&address)?;
        address.set_len(0).map_err(unusable)?;
        let place = fs::metadata(&self.0).map_err(unusable)?;
        let identity = format!("{:x}.{:x}", place.dev(), place.ino());
        Ok(Claim { folder: self.clone(), identity, address, _folder_lock: folder_lock })
    }

    fn lock(&self, file: &File) -> Result<(), FolderError> {
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(()),
                Err(TryLockError::Error(cause)) => return Err(FolderError::Unusable(self.0.clone(), cause)),
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_PATIENCE => {
                    return Err(FolderError::Taken(self.0.clone()));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }
}

pub fn read_token(path: &Path) -> Result<Secret, FolderError> {
    let text = read_text(path).map_err(|cause| FolderError::Unusable(path.to_owned(), cause))?;
    Ok(Secret(text.trim().to_owned()))
}

impl Claim {
    pub fn announce(&self, url: &str) -> Result<(), FolderError> {
        let line = format!("{url}\n");
        (&self.address).write_all(line.as_bytes()).map_err(|cause| FolderError::Unusable(self.folder.address(), cause))
    }

    /// Made at the first start, and kept.
    pub fn token(&self, kind: TokenKind) -> Result<Secret, FolderError> {
        let path = self.folder.token_file(kind);
        let unusable = |cause| FolderError::Unusable(path.clone(), cause);
        if !path.exists() {
            let mut random = [0; 32];
            getrandom::fill(&mut random).map_err(|cause| unusable(io::Error::other(cause.to_string())))?;
            write_durably(&path, (BASE64_URL_SAFE_NO_PAD.encode(random) + "\n").as_bytes()).map_err(unusable)?;
        }
        if kind == TokenKind::Full && fs::metadata(&path).map_err(unusable)?.mode() & private::OTHERS != 0 {
            return Err(FolderError::Exposed(path));
        }
        private::tighten(&path).map_err(unusable)?;
        Some(read_token(&path)?).filter(|token| token.0.len() >= SHORTEST_TOKEN).ok_or(FolderError::Weak(path))
    }
}
