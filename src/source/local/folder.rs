//! A server's state folder: who has it, where they listen, and the tokens that let others in.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use url::Url;

use crate::settings::files::{read_text, write_durably};
use crate::source::gate::Access;
use crate::source::yarn::access::Secret;

/// A client holds the lock for an instant to see whether it is free, and so does a task that is being started.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const SHORTEST_TOKEN: usize = 16;

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

/// The right to use a folder, until this is dropped or the process dies.
pub struct Claim {
    pub folder: Folder,
    /// Tells this folder from every other on the machine, its copies included.
    pub identity: String,
    address: File,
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

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new().create(true).append(true).mode(0o600).clone()
}

impl Folder {
    /// The running server keeps this file locked, so a dead one's address is never believed.
    fn address(&self) -> PathBuf {
        self.0.join("address")
    }

    pub fn token_file(&self, access: Access) -> PathBuf {
        self.0.join(match access {
            Access::ReadWrite => "token",
            Access::ReadOnly => "read-token",
        })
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
        create_private_folder(&self.0).map_err(unusable)?;
        let address = private_file().open(self.address()).map_err(unusable)?;
        let began = Instant::now();
        while let Err(error) = address.try_lock() {
            match error {
                TryLockError::Error(cause) => return Err(unusable(cause)),
                TryLockError::WouldBlock if began.elapsed() > LOCK_PATIENCE => {
                    return Err(FolderError::Taken(self.0.clone()));
                }
                TryLockError::WouldBlock => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        address.set_len(0).map_err(unusable)?;
        let place = fs::metadata(&self.0).map_err(unusable)?;
        Ok(Claim { folder: self.clone(), identity: format!("{:x}.{:x}", place.dev(), place.ino()), address })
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
    pub fn token(&self, access: Access) -> Result<Secret, FolderError> {
        let path = self.folder.token_file(access);
        let unusable = |cause| FolderError::Unusable(path.clone(), cause);
        if !path.exists() {
            let mut random = [0; 32];
            getrandom::fill(&mut random).map_err(|cause| unusable(io::Error::other(cause.to_string())))?;
            write_durably(&path, (BASE64_URL_SAFE_NO_PAD.encode(random) + "\n").as_bytes()).map_err(unusable)?;
        }
        let file = fs::metadata(&path).map_err(unusable)?;
        let is_private = file.mode() & 0o077 == 0 && file.uid() == rustix::process::geteuid().as_raw();
        if access == Access::ReadWrite && !is_private {
            return Err(FolderError::Exposed(path));
        }
        Some(read_token(&path)?).filter(|token| token.0.len() >= SHORTEST_TOKEN).ok_or(FolderError::Weak(path))
    }
}
