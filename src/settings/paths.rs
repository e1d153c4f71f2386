//! Where schedtop keeps its files. It uses the XDG folders, on macOS too.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

use super::file_permissions;
use crate::debug_log::OkOrLog;

/// The folders for this user's settings and stored state.
#[derive(Clone, Debug)]
pub struct Paths {
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
}

/// The error when the user's home folder is unknown.
#[derive(Debug, thiserror::Error)]
#[error("cannot find your home folder; set HOME")]
pub struct NoHome;

impl Paths {
    pub fn find() -> Result<Self, NoHome> {
        let folders = Xdg::new().map_err(|_| NoHome)?;
        Ok(Self {
            config_dir: folders.config_dir().join("schedtop"),
            state_dir: folders.state_dir().ok_or(NoHome)?.join("schedtop"),
        })
    }

    /// Removes other users' permissions from the state folder and from everything directly in it. A file that cannot be
    /// trusted is not an error here; it is refused when it is used.
    pub fn restrict_permissions(&self) {
        if file_permissions::restrict_permissions(&self.state_dir).is_ok() {
            let stored = std::fs::read_dir(&self.state_dir).into_iter().flatten().flatten();
            for entry in stored {
                file_permissions::restrict_permissions(&entry.path()).ok_or_log("make a stored file private");
            }
        }
    }

    pub fn settings(&self) -> PathBuf {
        self.config_dir.join("config.toml")
    }

    pub fn themes(&self) -> PathBuf {
        self.config_dir.join("themes")
    }

    pub fn action_log(&self) -> PathBuf {
        self.state_dir.join("actions.jsonl")
    }

    /// Where the debug log goes without `--log-file`.
    pub fn debug_log(&self) -> PathBuf {
        self.state_dir.join("debug.log")
    }

    /// The state folder of `schedtop local` and `schedtop serve`, unless they are given another.
    pub fn server(&self) -> PathBuf {
        self.state_dir.join("server")
    }

    pub fn saved_screens(&self) -> PathBuf {
        self.state_dir.join("saved")
    }
}

/// Resolves a `path` that is written in `file`. `~` is the home folder, and a relative path starts at the file's
/// folder.
pub fn resolve_relative_to(file: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), etcetera::home_dir()) {
        (Ok(rest), Ok(home)) => home.join(rest),
        _ => file.parent().unwrap_or(file).join(path),
    }
}

/// Percent-encodes `name`, so that it can be part of a file name whatever characters it holds.
pub fn file_name(name: &str) -> String {
    const UNSAFE: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(name, UNSAFE).to_string()
}
