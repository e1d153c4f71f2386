//! The raw measurements of a run, and how they are summed into the figures of each group.

use std::collections::BTreeMap;

use super::time_series::Gauge;
use super::{GroupFigures, ReportGroup, TimeSummary};
use crate::model::cause::Cause;
use crate::model::queue::QueuePath;
use crate::model::text::Text;
use crate::model::time::Time;

/// What the apps of a [`Cohort`] have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CohortKey {
    /// The leaf queue that the apps entered, or `None` for apps that were rejected.
    pub queue: Option<QueuePath>,
    /// The queue that the apps named in their submissions.
    pub sent_to: Text,
    pub user: Text,
    pub priority: i32,
}

impl CohortKey {
    /// Every group that the apps count towards, including each ancestor of their queue.
    fn groups(&self) -> impl Iterator<Item = ReportGroup> {
        let path = self.queue.as_ref().map_or("", QueuePath::raw);
        let queue_and_ancestors =
            path.match_indices('.').map(|(dot, _)| &path[..dot]).chain(self.queue.as_ref().map(|_| path));
        [ReportGroup::All, ReportGroup::SentTo(self.sent_to.clone()), ReportGroup::User(self.user.clone())]
            .into_iter()
            .chain([ReportGroup::AppPriority(self.priority)])
            .chain(queue_and_ancestors.map(|path| ReportGroup::Queue(path.into())))
    }
}

/// The apps that have the same queue, user and priority, and so count towards the same groups.
pub(super) struct Cohort {
    pub key: CohortKey,
    pub apps: AppTimes,
}

/// How many apps were submitted, and how long they took.
#[derive(Default)]
pub(super) struct AppTimes {
    pub submitted: u64,
    /// For each app that started, the milliseconds from its submission to its first task.
    pub waits: Vec<u64>,
    /// For each app that finished, the milliseconds from its submission to its end.
    pub completions: Vec<u64>,
}

/// The measurements of the tasks of one priority in one cohort.
#[derive(Default)]
pub(super) struct TaskStats {
    /// The index of the cohort.
    pub cohort: usize,
    pub priority: i32,
    /// The times of the apps, counting only their tasks of this priority.
    pub apps: AppTimes,
    /// How many milliseconds each task waited. There is one value for each placement, so the type is kept small.
    pub task_waits: Vec<u32>,
    pub used_mb: Gauge,
    pub pending: Gauge,
    pub preemptions: u64,
    /// The run time of the tasks that were preempted, failed or were lost.
    pub lost_ms: i64,
    /// The number of tasks that were placed on a preferred host.
    pub local: u64,
    /// The number of placed tasks that had preferred hosts.
    pub with_hosts: u64,
    /// The task-milliseconds of waiting that the samples found for each cause.
    pub sampled_waits: BTreeMap<Cause, f64>,
}

impl TaskStats {
    /// The exact total of the time that the tasks waited, divided among the causes in the proportions of the samples.
    fn waits(&self, end: Time) -> Vec<(Cause, f64)> {
        let waited = self.pending.area(end);
        let sampled = self.sampled_waits.values().sum::<f64>();
        if sampled == 0.0 {
            return vec![(Cause::Unknown, waited)];
        }
        self.sampled_waits.iter().map(|(cause, part)| (*cause, waited * part / sampled)).collect()
    }
}

/// The measurements that count towards one group.
#[derive(Default)]
struct GroupMembers<'a> {
    apps: Vec<&'a AppTimes>,
    task_stats: Vec<&'a TaskStats>,
}

/// Computes the figures of every group. `capacity_mb_ms` is the cluster's memory integrated over the milliseconds until
/// `end`.
pub(super) fn sum_up(
    cohorts: &[Cohort],
    task_stats: &[TaskStats],
    end: Time,
    capacity_mb_ms: f64,
) -> BTreeMap<ReportGroup, GroupFigures> {
    let mut groups = BTreeMap::from([(ReportGroup::All, GroupMembers::default())]);
    for cohort in cohorts {
        cohort.key.groups().for_each(|group| groups.entry(group).or_default().apps.push(&cohort.apps));
    }
    for stats in task_stats {
        cohorts[stats.cohort].key.groups().for_each(|group| groups.entry(group).or_default().task_stats.push(stats));
        let same_priority = groups.entry(ReportGroup::Priority(stats.priority)).or_default();
        same_priority.apps.push(&stats.apps);
        same_priority.task_stats.push(stats);
    }
    groups.into_iter().map(|(group, members)| (group, members.figures(end, capacity_mb_ms))).collect()
}

impl GroupMembers<'_> {
    fn figures(&self, end: Time, capacity_mb_ms: f64) -> GroupFigures {
        let apps = self.apps.iter();
        let task_stats = self.task_stats.iter();
        let sum = |count: fn(&TaskStats) -> u64| task_stats.clone().map(|stats| count(stats)).sum::<u64>();
        let rounded = |share: f64| (share * 1e6).round() / 1e6;
        let used = task_stats.clone().fold(0.0, |sum, stats| sum + stats.used_mb.area(end));
        let mut wait_causes_ms = BTreeMap::new();
        for (cause, waited) in
            task_stats.clone().flat_map(|stats| stats.waits(end)).filter(|(_, waited)| *waited >= 0.5)
        {
            *wait_causes_ms.entry(cause).or_default() += waited.round() as i64;
        }
        let with_hosts = sum(|stats| stats.with_hosts);
        GroupFigures {
            apps: apps.clone().map(|times| times.submitted).sum(),
            apps_finished: apps.clone().map(|times| times.completions.len() as u64).sum(),
            wait_ms: TimeSummary::of(apps.clone().flat_map(|times| &times.waits).copied().collect()),
            task_wait_ms: TimeSummary::of(
                task_stats.clone().map(|stats| &stats.task_waits[..]).collect::<Vec<_>>().concat(),
            ),
            completion_ms: TimeSummary::of(apps.flat_map(|times| &times.completions).copied().collect()),
            utilisation: if capacity_mb_ms > 0.0 { rounded(used / capacity_mb_ms) } else { 0.0 },
            preemptions: sum(|stats| stats.preemptions),
            work_lost_ms: task_stats.clone().map(|stats| stats.lost_ms).sum(),
            locality: (with_hosts > 0).then(|| rounded(sum(|stats| stats.local) as f64 / with_hosts as f64)),
            wait_causes_ms,
        }
    }
}
