//! Alerts: each rule names a condition, which is raised once it has lasted and cleared once it
//! has stayed away, so that nothing flaps.

mod nodes;
mod work;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::alert::{Alert, Rule, Severity};
use crate::model::event::Subject;
use crate::model::snapshot::Snapshot;
use crate::model::time::Time;

/// After a failover, nodes and tasks come back over several heartbeats.
const SETTLING: Duration = Duration::from_secs(30);

/// A condition seen twice, further apart than this, is not taken to have lasted.
const LONGEST_GAP: Duration = Duration::from_hours(2);

/// The `[alerts]` table of the settings file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    pub critical: Vec<Rule>,
    pub off: Vec<Rule>,
    #[serde(with = "humantime_serde")]
    pub stuck_after: Duration,
    #[serde(with = "humantime_serde")]
    pub starved_after: Duration,
    #[serde(with = "humantime_serde")]
    pub reserved_after: Duration,
    #[serde(with = "humantime_serde")]
    pub load_after: Duration,
    #[serde(with = "humantime_serde")]
    pub disabled_after: Duration,
    #[serde(with = "humantime_serde")]
    pub failover_for: Duration,
    #[serde(with = "humantime_serde")]
    pub clear_after: Duration,
    pub preemptions_per_minute: u32,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            critical: vec![Rule::NoUsableNodes],
            off: Vec::new(),
            stuck_after: Duration::from_mins(5),
            starved_after: Duration::from_mins(2),
            reserved_after: Duration::from_mins(5),
            load_after: Duration::from_secs(15),
            disabled_after: Duration::from_hours(1),
            failover_for: Duration::from_mins(10),
            clear_after: Duration::from_secs(15),
            preemptions_per_minute: 30,
        }
    }
}

/// How often the rules get to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cadence {
    Continuous,
    /// Once a run, perhaps minutes after the last: each look must stand on its own.
    Occasional,
}

/// What the rules remember between looks. `check` keeps it in a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// When each condition was first and last seen, by rule and subject.
    conditions: BTreeMap<String, (i64, i64)>,
    /// The manager's start, and its name.
    manager: Option<(i64, Option<String>)>,
    /// When another took over, and from which.
    takeover: Option<(i64, Option<String>)>,
    /// The cluster's count of preempted tasks, over time.
    preempted: VecDeque<(i64, i64)>,
    #[serde(skip)]
    raised: BTreeMap<String, Alert>,
}

/// Something that is so now.
struct Condition {
    rule: Rule,
    subject: Subject,
    message: String,
    /// How long it must last to matter.
    hold: Duration,
}

/// What a rule looks at.
struct View<'a> {
    snapshot: &'a Snapshot,
    thresholds: &'a Thresholds,
    history: &'a History,
    cadence: Cadence,
    now: Time,
}

impl View<'_> {
    /// The hold for what two polls, moments apart, can seem to show when it is not so.
    fn blip(&self) -> Duration {
        if self.cadence == Cadence::Continuous { Duration::from_secs(10) } else { Duration::ZERO }
    }

    fn is_settling(&self) -> bool {
        self.history.takeover.as_ref().is_some_and(|(at, _)| self.now.since(Time(*at)) < SETTLING)
    }
}

impl History {
    /// The alerts that stand at `now`.
    pub fn look(&mut self, snapshot: &Snapshot, thresholds: &Thresholds, cadence: Cadence, now: Time) -> Vec<Alert> {
        self.conditions.retain(|_, (_, last)| now.since(Time(*last)) < LONGEST_GAP);
        self.note_manager(snapshot, now);
        work::note_preemptions(self, snapshot);
        let view = View { snapshot, thresholds, history: self, cadence, now };
        let is_settling = view.is_settling();
        let mut conditions = nodes::conditions(&view);
        conditions.extend(work::conditions(&view));
        conditions.retain(|condition| !thresholds.off.contains(&condition.rule));

        for Condition { rule, subject, message, hold } in conditions {
            let key = format!("{} {}", <&str>::from(rule), identity(&subject));
            let (first, last) = self.conditions.entry(key.clone()).or_insert((now.0, now.0));
            *last = now.0;
            if now.since(Time(*first)) >= hold || self.raised.contains_key(&key) {
                let severity = if thresholds.critical.contains(&rule) { Severity::Critical } else { Severity::Warning };
                self.raised
                    .insert(key, Alert { rule, severity, subject, since: Time(*first), message: message.into() });
            }
        }
        let lingers = |last: i64| cadence == Cadence::Continuous && now.since(Time(last)) < thresholds.clear_after;
        // While a new manager settles, some rules do not look, so nothing is taken to have gone.
        self.conditions.retain(|key, (_, last)| {
            *last == now.0
                || (is_settling && self.raised.contains_key(key))
                || (self.raised.contains_key(key) && lingers(*last))
        });
        self.raised.retain(|key, _| self.conditions.contains_key(key));
        self.raised.values().cloned().collect()
    }

    fn note_manager(&mut self, snapshot: &Snapshot, now: Time) {
        let Some((cluster, started)) = snapshot.cluster.get().and_then(|cluster| Some((cluster, cluster.started?)))
        else {
            return;
        };
        let name = cluster.manager.as_ref().map(ToString::to_string);
        if let Some((before, from)) = self.manager.replace((started.0, name))
            && before != started.0
        {
            self.takeover = Some((started.min(now).0, from));
            self.preempted.clear();
        }
    }
}

fn identity(subject: &Subject) -> String {
    match subject {
        Subject::Queue(key) => format!("{} {}", key.path.raw(), key.partition.raw()),
        other => other.name().raw().to_owned(),
    }
}

#[cfg(test)]
mod tests;
