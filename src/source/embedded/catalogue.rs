//! Finds a scenario by its name or its path.

use std::fs::File;
use std::io::{self, Read};

use crate::model::text::Text;
use crate::sim::scenario::{self, Scenario, built_in, limits};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{0}: no such file or built-in scenario; the built-in ones are {names}", names = names())]
    Unknown(Text),
    #[error("{path}: cannot read it as UTF-8 text: {cause}")]
    Unreadable { path: Text, cause: io::Error },
    #[error("{0}: a scenario file may have {mib} MiB at most", mib = limits::FILE_BYTES >> 20)]
    TooLong(Text),
    #[error(transparent)]
    Faulty(#[from] scenario::Error),
}

fn names() -> String {
    built_in::names().collect::<Vec<_>>().join(", ")
}

/// Each name with its one-line description, the default first.
pub fn built_in_scenarios() -> Vec<(&'static str, Text)> {
    let describe = |name| Some((name, scenario(Some(name)).ok()?.description?));
    built_in::names().filter_map(describe).collect()
}

/// A built-in name wins over a file of that name, which `./name` still reaches.
pub fn scenario(name: Option<&str>) -> Result<Scenario, OpenError> {
    let name = name.unwrap_or(built_in::DEFAULT);
    Ok(match built_in::find(name) {
        Some((name, text)) => Scenario::parse(name, text)?,
        None => Scenario::parse(name, &read(name)?)?,
    })
}

fn read(path: &str) -> Result<String, OpenError> {
    let text =
        File::open(path).and_then(|file| io::read_to_string(file.take(limits::FILE_BYTES + 1)));
    match text {
        Ok(text) if text.len() as u64 > limits::FILE_BYTES => Err(OpenError::TooLong(path.into())),
        Ok(text) => Ok(text),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Err(OpenError::Unknown(path.into()))
        }
        Err(cause) => Err(OpenError::Unreadable { path: path.into(), cause }),
    }
}
