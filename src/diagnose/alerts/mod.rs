//! Alerts: each rule names a condition, which is raised once it has lasted and cleared once it
//! has stayed away, so that nothing flaps.

mod judgement;
mod nodes;
mod work;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::judgement::{Caveat, Judgement};
use crate::model::alert::{Alert, Rule, Severity};
use crate::model::basis::{Basis, Doubt};
use crate::model::event::Subject;
use crate::model::snapshot::Snapshot;
use crate::model::time::Time;

/// After a failover, nodes and tasks come back over several heartbeats.
const SETTLING: Duration = Duration::from_secs(30);

/// The rules that do not look meanwhile: the cluster seems empty, and running apps look as if they had never started.
const WAIT_FOR_SETTLING: [Rule; 6] = [
    Rule::NoUsableNodes,
    Rule::MostNodesGone,
    Rule::NodeShutDown,
    Rule::NodeReenabled,
    Rule::QueueStarved,
    Rule::AppsStuck,
];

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
    /// When that was first noticed, which for `check` may be long after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    takeover_noticed: Option<i64>,
    /// When the most nodes of late were in service, and how many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    most_nodes: Option<(i64, usize)>,
    /// The cluster's count of preempted tasks, over time.
    preempted: VecDeque<(i64, i64)>,
    /// When the scheduler's count of heartbeats was last read, and that count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    heartbeats: Option<(i64, i64)>,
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

/// What a rule found.
#[derive(Default)]
struct Findings {
    conditions: Vec<Condition>,
    caveat: Option<Caveat>,
}

impl<C: IntoIterator<Item = Condition>> From<C> for Findings {
    fn from(conditions: C) -> Self {
        Self { conditions: conditions.into_iter().collect(), caveat: None }
    }
}

impl Findings {
    fn caveat(caveat: Caveat) -> Self {
        Self { conditions: Vec::new(), caveat: Some(caveat) }
    }
}

/// What a rule looks at.
struct View<'a> {
    snapshot: &'a Snapshot,
    thresholds: &'a Thresholds,
    history: &'a History,
    cadence: Cadence,
    now: Time,
    knew_manager: bool,
}

impl View<'_> {
    /// The hold for what two polls, moments apart, can seem to show when it is not so.
    fn blip(&self) -> Duration {
        if self.cadence == Cadence::Continuous { Duration::from_secs(10) } else { Duration::ZERO }
    }

    fn is_settling(&self) -> bool {
        self.history.takeover.as_ref().is_some_and(|(at, _)| self.now.since(Time(*at)) < SETTLING)
    }

    /// Whether all of these have been read lately, though perhaps not whole.
    fn has_read(&self, bases: &[Basis]) -> bool {
        self.snapshot.doubt(bases, self.now).is_none_or(|doubt| matches!(doubt, Doubt::Incomplete(_)))
    }

    fn findings(&self, rule: Rule) -> Findings {
        match rule {
            _ if self.is_settling() && WAIT_FOR_SETTLING.contains(&rule) => Findings::caveat(Caveat::Settling),
            Rule::NoUsableNodes => nodes::no_usable_nodes(self),
            Rule::MostNodesGone => nodes::most_gone(self).into(),
            Rule::NodesUnhealthy => nodes::unhealthy(self).into(),
            Rule::NodesLost => nodes::lost(self).into(),
            Rule::Failover => nodes::failover(self),
            Rule::NodeShutDown | Rule::NodeReenabled => nodes::came_undone(self, rule).into(),
            Rule::NodeLeftDisabled => nodes::left_disabled(self).into(),
            Rule::QueueStarved => work::starved(self).into(),
            Rule::AppsStuck => work::stuck(self),
            Rule::PreemptionStorm => work::preemption_storm(self),
            Rule::LongReservation => work::long_reservations(self).into(),
            Rule::SchedulerLoad => work::load(self),
            Rule::Unknown => Findings::default(),
        }
    }
}

impl History {
    /// How the rules that are on stand at `now`. Old data raises nothing and clears nothing.
    pub fn look(&mut self, snapshot: &Snapshot, thresholds: &Thresholds, cadence: Cadence, now: Time) -> Judgement {
        self.conditions.retain(|_, (_, last)| now.since(Time(*last)) < LONGEST_GAP);
        let knew_manager = self.manager.is_some();
        self.note_manager(snapshot, now);
        nodes::note_size(self, snapshot, now);
        work::note_preemptions(self, snapshot);

        let view = View { snapshot, thresholds, history: self, cadence, now, knew_manager };
        let is_settling = view.is_settling();
        let mut judgement = Judgement::default();
        let mut conditions = Vec::new();
        // For these, nothing is taken to have gone.
        let mut blind_rules = BTreeSet::new();
        for rule in Rule::all().filter(|rule| !thresholds.off.contains(rule)) {
            let bases = rule.rests_on();
            let doubt = snapshot.doubt(&bases, now);
            let findings = if view.has_read(&bases[..1]) { view.findings(rule) } else { Findings::default() };
            if matches!(doubt, Some(Doubt::Unread(_) | Doubt::Loading)) {
                blind_rules.insert(rule.name());
            }
            match (doubt, findings.caveat) {
                (Some(Doubt::Unread(why) | Doubt::Incomplete(why)), _) => {
                    judgement.unjudged.entry(why).or_default().insert(rule)
                }
                (Some(Doubt::NotOffered(_)), _) => {
                    judgement.caveats.entry(Caveat::NotOffered).or_default().insert(rule)
                }
                (_, Some(caveat)) => judgement.caveats.entry(caveat).or_default().insert(rule),
                (_, None) => false,
            };
            conditions.extend(findings.conditions);
        }
        work::note_heartbeats(self, snapshot, now);
        for condition in conditions {
            let rule = condition.rule;
            if !self.raise(condition, thresholds, now) {
                judgement.caveats.entry(Caveat::TooNew).or_default().insert(rule);
            }
        }
        let lingers = |last: i64| cadence == Cadence::Continuous && now.since(Time(last)) < thresholds.clear_after;
        self.conditions.retain(|key, (_, last)| {
            let is_unseen = key.split_once(' ').is_some_and(|(rule, _)| blind_rules.contains(rule));
            *last == now.0 || is_unseen || (self.raised.contains_key(key) && (is_settling || lingers(*last)))
        });
        self.raised.retain(|key, _| self.conditions.contains_key(key));
        Judgement { alerts: self.raised.values().cloned().collect(), ..judgement }
    }

    /// Notes that `condition` is so now. False if it has not lasted long enough for an alert.
    fn raise(&mut self, condition: Condition, thresholds: &Thresholds, now: Time) -> bool {
        let Condition { rule, subject, message, hold } = condition;
        let key = format!("{} {}", rule.name(), identity(&subject));
        let (first, last) = self.conditions.entry(key.clone()).or_insert((now.0, now.0));
        *last = now.0;
        // The clock may have been set back since an earlier run.
        *first = now.0.min(*first);
        let is_due = now.since(Time(*first)) >= hold || self.raised.contains_key(&key);
        if is_due {
            let severity = if thresholds.critical.contains(&rule) { Severity::Critical } else { Severity::Warning };
            self.raised.insert(key, Alert { rule, severity, subject, since: Time(*first), message: message.into() });
        }
        is_due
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
            self.takeover = Some((cluster.term_began().map_or(now, |began| began.min(now)).0, from));
            self.takeover_noticed = Some(now.0);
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
