//! Finds a scenario by its name or its path.

use std::io;

use crate::formats::scheduler;
use crate::model::text::Text;
use crate::scheduler::policy::PolicySettings;
use crate::settings::files::read_text;
use crate::sim::scenario::{self, Scenario, built_in};

/// Why a scenario cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{0}: no such file or built-in scenario; the built-in ones are {names}", names = built_in_names())]
    Unknown(Text),
    #[error("{path}: cannot read it: {cause}")]
    Unreadable { path: Text, cause: io::Error },
    #[error(transparent)]
    Invalid(#[from] scenario::ScenarioError),
}

fn built_in_names() -> String {
    built_in::names().collect::<Vec<_>>().join(", ")
}

/// The name and the one-line description of each built-in scenario, with the default first.
pub fn built_in_scenarios() -> Vec<(&'static str, Text)> {
    let describe = |name| Some((name, open(Some(name)).ok()?.description?));
    built_in::names().filter_map(describe).collect()
}

/// Opens a built-in scenario or a file, or the default scenario if there is no `name`. A built-in scenario wins over a
/// file of the same name, which can still be opened as `./name`.
pub fn open(name: Option<&str>) -> Result<Scenario, OpenError> {
    let name = name.unwrap_or(built_in::DEFAULT);
    Ok(match built_in::find(name) {
        Some((name, text)) => Scenario::parse(name, text, read_policy)?,
        None => Scenario::parse(name, &read(name)?, read_policy)?,
    })
}

/// Reads the scheduler settings inside a scenario. A setting that would be ignored is an error here, just as an unknown
/// key of the scenario is.
fn read_policy(text: &str, site: &[(String, String)]) -> Result<PolicySettings, String> {
    let loaded = scheduler::from_text(text, site).map_err(|refused| refused.to_string())?;
    loaded.warnings.first().map_or(Ok(loaded.settings), |warning| Err(warning.to_string()))
}

fn read(path: &str) -> Result<String, OpenError> {
    read_text(path.as_ref()).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => OpenError::Unknown(path.into()),
        _ => OpenError::Unreadable { path: path.into(), cause },
    })
}
