//! Compares two runs of one workload, to find the groups that gain and the groups that lose.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{GroupFigures, ReportGroup, SimulationOutcome};
use crate::model::text::Text;

/// A change counts as a gain or a loss only if it is at least this share of the old value.
pub const NOTABLE_SHARE: f64 = 0.05;
/// A change in completion time must also be at least this long to count.
const NOTABLE_MS: u64 = 1_000;

/// How one group fared in the new run, compared with the old run.
#[derive(Debug, Serialize)]
pub struct GroupChange {
    #[serde(skip)]
    pub group: ReportGroup,
    /// The kind of the group, such as `queue` or `user`.
    by: &'static str,
    name: Text,
    pub verdict: ChangeVerdict,
    #[serde(flatten)]
    pub measure: Measure,
}

/// Whether a group is better off in the new run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeVerdict {
    Gains,
    Loses,
    Same,
}

/// The figure by which two runs are compared for a group. The first variant that can tell the runs apart is used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "measure", rename_all = "snake_case")]
pub enum Measure {
    /// The runs finished notably different numbers of apps, so their times cannot be compared.
    AppsFinished { old: u64, new: u64 },
    /// The mean time from an app's submission to its end.
    MeanCompletionMs { old: u64, new: u64 },
    /// The mean memory in use, for a group in which no app finished in either run.
    MeanUsedMb { old: u64, new: u64 },
}

impl Measure {
    /// Chooses the measure. Each argument is the group's figures in one run, with the memory of that run's cluster.
    fn between(old: (&GroupFigures, i64), new: (&GroupFigures, i64)) -> Self {
        let used = |(figures, size_mb): (&GroupFigures, i64)| (figures.utilisation * size_mb as f64).round() as u64;
        let before = old.0.apps_finished;
        let after = new.0.apps_finished;
        match old.0.completion_ms.zip(new.0.completion_ms) {
            _ if before.abs_diff(after) as f64 > before.max(after) as f64 * NOTABLE_SHARE => {
                Self::AppsFinished { old: before, new: after }
            }
            Some((old, new)) => Self::MeanCompletionMs { old: old.mean, new: new.mean },
            None => Self::MeanUsedMb { old: used(old), new: used(new) },
        }
    }

    /// The change as a share of the old value. Returns `None` if the value grew from zero.
    pub fn growth(self) -> Option<f64> {
        let (Self::AppsFinished { old, new } | Self::MeanCompletionMs { old, new } | Self::MeanUsedMb { old, new }) =
            self;
        (old > 0 || new == 0).then(|| (new as f64 - old as f64) / old.max(1) as f64)
    }

    /// The size of the relative change, in either direction.
    fn magnitude(self) -> f64 {
        self.growth().map_or(f64::INFINITY, f64::abs)
    }

    fn verdict(self) -> ChangeVerdict {
        let is_better = match self {
            Self::AppsFinished { old, new } => new > old,
            _ if self.magnitude() < NOTABLE_SHARE => return ChangeVerdict::Same,
            Self::MeanCompletionMs { old, new } if old.abs_diff(new) < NOTABLE_MS => return ChangeVerdict::Same,
            Self::MeanCompletionMs { old, new } => new < old,
            Self::MeanUsedMb { old, new } => new > old,
        };
        if is_better { ChangeVerdict::Gains } else { ChangeVerdict::Loses }
    }
}

/// The groups that are worth showing for one run or two, in order.
///
/// If the runs put apps in different queues, or rejected different apps, the queues cannot be compared. Apps are then
/// grouped by the queue that they were sent to.
pub fn groups<'a>(runs: &[&'a SimulationOutcome]) -> Vec<&'a ReportGroup> {
    let leaves = |run: &'a SimulationOutcome| {
        run.queues.keys().map(|path| (path, run.groups[&ReportGroup::Queue(path.clone())].apps))
    };
    let is_placed_alike = runs.windows(2).all(|pair| leaves(pair[0]).eq(leaves(pair[1])));
    let all: BTreeSet<_> = runs.iter().flat_map(|run| run.groups.keys()).collect();
    let shown = all.into_iter().filter(|group| match group {
        ReportGroup::Queue(path) => is_placed_alike && path.depth() > 0,
        ReportGroup::SentTo(_) => !is_placed_alike,
        _ => true,
    });
    shown.collect()
}

/// Compares every group. Gains come first and then losses, each ordered by the kind of group and then with the largest
/// change first.
pub fn between(old: &SimulationOutcome, new: &SimulationOutcome) -> Vec<GroupChange> {
    let no_figures = GroupFigures::default();
    let change = |group: &ReportGroup| {
        let before = (old.groups.get(group).unwrap_or(&no_figures), old.size_mb);
        let after = (new.groups.get(group).unwrap_or(&no_figures), new.size_mb);
        let measure = Measure::between(before, after);
        GroupChange { group: group.clone(), by: group.kind(), name: group.name(), verdict: measure.verdict(), measure }
    };
    let mut changes: Vec<_> = groups(&[old, new]).into_iter().map(change).collect();
    for kind in changes.chunk_by_mut(|one, next| one.by == next.by) {
        kind.sort_by(|one, next| next.measure.magnitude().total_cmp(&one.measure.magnitude()));
    }
    changes.sort_by_key(|change| change.verdict);
    changes
}
