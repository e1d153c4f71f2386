//! `schedtop check`, which behaves as a monitoring plugin does.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use super::invocation::Invocation;
use super::look::Look;
use crate::clock::wall_clock;
use crate::model::alert::Severity;
use crate::model::basis::Basis;
use crate::model::interest::Interest;
use crate::model::node::NodeState;
use crate::model::preemption::Accuracy;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;

pub const UNKNOWN: u8 = 3;

pub async fn run(invocation: anyhow::Result<Invocation>, out: &mut dyn Write) -> ExitCode {
    let (code, words, data) = match async { look(&invocation?).await }.await {
        Ok(look) => {
            let (code, words) = conclude(&look);
            (code, words, format!(" | {}", performance_data(&look.snapshot)))
        }
        Err(error) => (UNKNOWN, format!("{error:#}"), String::new()),
    };
    let verdict = ["OK", "WARNING", "CRITICAL", "UNKNOWN"][usize::from(code)];
    // A bar would start the performance data early. If nobody reads the line, the code still counts.
    let _ = writeln!(out, "SCHEDTOP {verdict} - {}{data}", Text::from(words.replace('|', "/")));
    ExitCode::from(code)
}

async fn look(invocation: &Invocation) -> anyhow::Result<Look> {
    Look::take(invocation, &invocation.session()?, &[], Duration::ZERO).await
}

/// It is OK only if every rule could be judged. A real alert comes before that.
fn conclude(look: &Look) -> (u8, String) {
    let alerts = &look.snapshot.alerts;
    let unkept = look.remember().err().map(|error| error.to_string());
    let doubts: Vec<_> = alerts.gap.iter().map(ToString::to_string).chain(unkept).collect();
    let code = match alerts.iter().map(|alert| alert.severity).min() {
        Some(Severity::Critical) => 2,
        Some(Severity::Warning) => 1,
        None if doubts.is_empty() => 0,
        None => UNKNOWN,
    };
    let mut parts: Vec<_> = alerts.iter().map(|alert| alert.message.to_string()).chain(doubts).collect();
    if parts.is_empty() {
        parts.push("no alerts".into());
    }
    parts.extend(look.judgement.notes());
    if look.snapshot.preemption_totals.get().is_some_and(|totals| totals.accuracy == Accuracy::AtMost) {
        parts.push("`preempted` is an upper bound".into());
    }
    (code, parts.join("; "))
}

/// `U` is the plugins' word for unknown.
fn performance_data(snapshot: &Snapshot) -> String {
    let is_known = |interest| snapshot.doubt(&[Basis::Table(interest)], snapshot.now(wall_clock())).is_none();
    let nodes = |test: fn(&NodeState) -> bool| {
        is_known(Interest::Nodes).then(|| snapshot.nodes.iter().filter(|node| test(&node.state)).count() as f64)
    };
    let totals = snapshot.totals.get().filter(|_| is_known(Interest::Totals)).cloned().unwrap_or_default();
    let load = snapshot.load.get().filter(|_| is_known(Interest::Load));
    let preempted = snapshot.preemption_totals.get().filter(|_| is_known(Interest::PreemptionTotals));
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
        ("preempted", whole(preempted.map(|totals| totals.tasks)), "c"),
        ("backlog", load.and_then(|load| load.backlog), ""),
        ("busy", load.and_then(|load| load.busy).map(|share| (share * 100.0).round()), "%"),
    ];
    figures
        .map(|(name, value, unit)| format!("{name}={}", value.map_or("U".into(), |value| format!("{value}{unit}"))))
        .join(" ")
}
