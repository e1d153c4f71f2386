//! `schedtop check`, which behaves as a monitoring plugin does.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::invocation::Invocation;
use super::{get, warn};
use crate::diagnose::alerts::History;
use crate::model::alert::Severity;
use crate::model::node::NodeState;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::settings::files::write_durably;
use crate::settings::paths::file_name;

pub const UNKNOWN: u8 = 3;

/// What one run leaves for the next, so that rates and durations work from cron.
#[derive(Serialize, Deserialize)]
struct Sample {
    version: u32,
    history: History,
}

pub async fn run(invocation: anyhow::Result<Invocation>, out: &mut dyn Write) -> ExitCode {
    let (code, words, data) = match async { look(&invocation?).await }.await {
        Ok(snapshot) => {
            let messages: Vec<_> = snapshot.alerts.iter().map(|alert| alert.message.to_string()).collect();
            let (code, words) = match snapshot.alerts.iter().map(|alert| alert.severity).min() {
                None => (0, "no alerts".into()),
                Some(Severity::Warning) => (1, messages.join("; ")),
                Some(Severity::Critical) => (2, messages.join("; ")),
            };
            (code, words, format!(" | {}", performance_data(&snapshot)))
        }
        Err(error) => (UNKNOWN, format!("{error:#}"), String::new()),
    };
    let verdict = ["OK", "WARNING", "CRITICAL", "UNKNOWN"][usize::from(code)];
    // A bar would start the performance data early. If nobody reads the line, the code still counts.
    let _ = writeln!(out, "SCHEDTOP {verdict} - {}{data}", Text::from(words.replace('|', "/")));
    ExitCode::from(code)
}

async fn look(invocation: &Invocation) -> anyhow::Result<Snapshot> {
    let session = invocation.session()?;
    let path = invocation.0.paths.state_dir.join("check").join(file_name(session.name().raw()) + ".json");
    let mut history = last_sample(&path);
    let snapshot = get::alerts(invocation, &session, &mut history, Duration::ZERO).await?;
    if let Err(cause) = write_durably(&path, &serde_json::to_vec(&Sample { version: 1, history })?) {
        warn(&format!("cannot keep this sample in {}, so rates will not work: {cause}", path.display()));
    }
    Ok(snapshot)
}

/// Without one, rates and durations start again.
fn last_sample(path: &Path) -> History {
    let sample = std::fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Sample>(&bytes).ok());
    sample.filter(|sample| sample.version == 1).map(|sample| sample.history).unwrap_or_default()
}

/// `U` is the plugins' word for unknown.
fn performance_data(snapshot: &Snapshot) -> String {
    let nodes =
        |test: fn(&NodeState) -> bool| Some(snapshot.nodes.iter().filter(|node| test(&node.state)).count() as f64);
    let (totals, load) = (snapshot.totals.get().cloned().unwrap_or_default(), snapshot.load.get());
    let whole = |count: Option<i64>| count.map(|count| count as f64);
    let figures = [
        ("alerts", Some(snapshot.alerts.len() as f64), ""),
        ("nodes_up", nodes(NodeState::is_in_service), ""),
        ("nodes_disabled", nodes(NodeState::is_fenced), ""),
        ("nodes_unhealthy", nodes(|state| *state == NodeState::Unhealthy), ""),
        ("nodes_lost", nodes(|state| *state == NodeState::Lost), ""),
        ("used", whole(totals.used.map(|used| used.memory_mb)), "MB"),
        ("total", whole(totals.size.map(|size| size.memory_mb)), "MB"),
        ("running_tasks", whole(totals.running_tasks), ""),
        ("pending_tasks", whole(totals.pending_tasks), ""),
        ("waiting_apps", whole(totals.waiting_apps), ""),
        ("preempted", whole(snapshot.preemption_totals.get().map(|totals| totals.tasks)), "c"),
        ("backlog", load.and_then(|load| load.backlog), ""),
        ("busy", load.and_then(|load| load.busy).map(|share| (share * 100.0).round()), "%"),
    ];
    figures
        .map(|(name, value, unit)| format!("{name}={}", value.map_or("U".into(), |value| format!("{value}{unit}"))))
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_whole() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v1/check/prod.json");
        let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(last_sample(&path)).unwrap(), stored["history"]);
    }
}
