//! Turns the debug log on, as `--log-file` and `SCHEDTOP_LOG` ask. The log goes to a file, because the console uses the
//! screen.

use std::path::Path;

use anyhow::{Context, anyhow};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::settings::file_permissions;
use crate::settings::paths::Paths;

const LEVEL_VARIABLE: &str = "SCHEDTOP_LOG";

/// Starts the debug log, if `log_file` or `SCHEDTOP_LOG` asks for one.
pub fn start(log_file: Option<&Path>) -> anyhow::Result<()> {
    let default_level = if log_file.is_some() { LevelFilter::DEBUG } else { LevelFilter::OFF };
    let level = level_in_environment()?.unwrap_or(default_level);
    if level == LevelFilter::OFF {
        return Ok(());
    }
    let path = match log_file {
        Some(path) => path.to_owned(),
        None => {
            let paths = Paths::find()?;
            file_permissions::ensure_folder(&paths.state_dir)
                .with_context(|| format!("cannot use {}", paths.state_dir.display()))?;
            paths.debug_log()
        }
    };
    let file = file_permissions::append_options().open(&path).map_err(|cause| {
        anyhow!("cannot write the debug log to {}: {cause}; give --log-file another file", path.display())
    })?;
    // A failed write must not print over the console.
    let file_layer = tracing_subscriber::fmt::layer().with_writer(file).log_internal_errors(false);
    // The HTTP libraries can log headers, which hold tokens, so only this crate's events are written.
    let own_events_only = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry().with(file_layer).with(own_events_only).try_init()?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), process = std::process::id(), "schedtop started");
    Ok(())
}

fn level_in_environment() -> anyhow::Result<Option<LevelFilter>> {
    let Some(value) = std::env::var_os(LEVEL_VARIABLE).filter(|value| !value.is_empty()) else { return Ok(None) };
    let name = value.to_string_lossy();
    let level = name.trim().parse().map_err(|_| {
        anyhow!("{LEVEL_VARIABLE} is `{name}`, which is not a log level; set it to error, warn, info, debug or off")
    })?;
    Ok(Some(level))
}
