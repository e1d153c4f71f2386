//! `schedtop check`, which behaves as a monitoring plugin does.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use super::invocation::Invocation;
use super::look::Look;
use crate::model::alert::Severity;
use crate::model::node::NodeState;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;

pub const UNKNOWN: u8 = 3;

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
    Ok(Look::take(invocation, &invocation.session()?, Duration::ZERO).await?.remember())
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
