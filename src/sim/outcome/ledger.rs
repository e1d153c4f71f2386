//! The raw measurements of a run, and their sums by group.

use std::collections::BTreeMap;

use super::curve::Gauge;
use super::{Figures, Group, Spread};
use crate::model::cause::Cause;
use crate::model::queue::QueuePath;
use crate::model::text::Text;
use crate::model::time::Time;

/// What the apps of a [`Cohort`] have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Traits {
    /// `None` for those that were turned away.
    pub queue: Option<QueuePath>,
    pub sent_to: Text,
    pub user: Text,
    pub priority: i32,
}

impl Traits {
    fn groups(&self) -> impl Iterator<Item = Group> {
        let path = self.queue.as_ref().map_or("", QueuePath::raw);
        let lineage = path.match_indices('.').map(|(dot, _)| &path[..dot]).chain(self.queue.as_ref().map(|_| path));
        [Group::All, Group::SentTo(self.sent_to.clone()), Group::User(self.user.clone())]
            .into_iter()
            .chain([Group::AppPriority(self.priority)])
            .chain(lineage.map(|path| Group::Queue(path.into())))
    }
}

pub(super) struct Cohort {
    pub traits: Traits,
    pub apps: AppTimes,
}

/// In milliseconds from submission.
#[derive(Default)]
pub(super) struct AppTimes {
    pub submitted: u64,
    pub waits: Vec<u64>,
    pub completions: Vec<u64>,
}

/// The tasks of one priority in one cohort.
#[derive(Default)]
pub(super) struct Lane {
    pub cohort: usize,
    pub priority: i32,
    pub apps: AppTimes,
    /// In milliseconds. There is one for each placement, so they are kept small.
    pub task_waits: Vec<u32>,
    pub used_mb: Gauge,
    pub pending: Gauge,
    pub preemptions: u64,
    pub lost_ms: i64,
    pub local: u64,
    pub with_hosts: u64,
    pub sampled_waits: BTreeMap<Cause, f64>,
}

impl Lane {
    /// All its waiting, divided as the samples were.
    fn waits(&self, end: Time) -> Vec<(Cause, f64)> {
        let waited = self.pending.area(end);
        let sampled = self.sampled_waits.values().sum::<f64>();
        if sampled == 0.0 {
            return vec![(Cause::Unknown, waited)];
        }
        self.sampled_waits.iter().map(|(cause, part)| (*cause, waited * part / sampled)).collect()
    }
}

#[derive(Default)]
struct Members<'a> {
    apps: Vec<&'a AppTimes>,
    lanes: Vec<&'a Lane>,
}

/// `room` is the cluster's memory times the milliseconds until `end`.
pub(super) fn sum_up(cohorts: &[Cohort], lanes: &[Lane], end: Time, room: f64) -> BTreeMap<Group, Figures> {
    let mut groups = BTreeMap::from([(Group::All, Members::default())]);
    for cohort in cohorts {
        cohort.traits.groups().for_each(|group| groups.entry(group).or_default().apps.push(&cohort.apps));
    }
    for lane in lanes {
        cohorts[lane.cohort].traits.groups().for_each(|group| groups.entry(group).or_default().lanes.push(lane));
        let same_priority = groups.entry(Group::Priority(lane.priority)).or_default();
        same_priority.apps.push(&lane.apps);
        same_priority.lanes.push(lane);
    }
    groups.into_iter().map(|(group, members)| (group, members.figures(end, room))).collect()
}

impl Members<'_> {
    fn figures(&self, end: Time, room: f64) -> Figures {
        let apps = self.apps.iter();
        let lanes = self.lanes.iter();
        let sum = |count: fn(&Lane) -> u64| lanes.clone().map(|lane| count(lane)).sum::<u64>();
        let rounded = |share: f64| (share * 1e6).round() / 1e6;
        let used = lanes.clone().fold(0.0, |sum, lane| sum + lane.used_mb.area(end));
        let mut wait_causes_ms = BTreeMap::new();
        for (cause, waited) in lanes.clone().flat_map(|lane| lane.waits(end)).filter(|(_, waited)| *waited >= 0.5) {
            *wait_causes_ms.entry(cause).or_default() += waited.round() as i64;
        }
        let with_hosts = sum(|lane| lane.with_hosts);
        Figures {
            apps: apps.clone().map(|times| times.submitted).sum(),
            apps_finished: apps.clone().map(|times| times.completions.len() as u64).sum(),
            wait_ms: Spread::of(apps.clone().flat_map(|times| &times.waits).copied().collect()),
            task_wait_ms: Spread::of(lanes.clone().map(|lane| &lane.task_waits[..]).collect::<Vec<_>>().concat()),
            completion_ms: Spread::of(apps.flat_map(|times| &times.completions).copied().collect()),
            utilisation: if room > 0.0 { rounded(used / room) } else { 0.0 },
            preemptions: sum(|lane| lane.preemptions),
            work_lost_ms: lanes.clone().map(|lane| lane.lost_ms).sum(),
            locality: (with_hosts > 0).then(|| rounded(sum(|lane| lane.local) as f64 / with_hosts as f64)),
            wait_causes_ms,
        }
    }
}
