//! Who gains and who loses between two runs of one workload.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Figures, Group, Outcome};
use crate::model::text::Text;

/// A change is named only if it is at least this share of what was, and in time at least a second.
pub const NOTABLE: f64 = 0.05;
const NOTABLE_MS: u64 = 1_000;

#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(skip)]
    pub group: Group,
    by: &'static str,
    name: Text,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub measure: Measure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Gains,
    Loses,
    Same,
}

/// The first of these that can tell the runs apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "measure", rename_all = "snake_case")]
pub enum Measure {
    /// Times of very different sets of apps cannot be compared.
    AppsFinished {
        old: u64,
        new: u64,
    },
    MeanCompletionMs {
        old: u64,
        new: u64,
    },
    /// No app finished in either run.
    MeanUsedMb {
        old: u64,
        new: u64,
    },
}

impl Measure {
    fn between(old: (&Figures, i64), new: (&Figures, i64)) -> Self {
        let used = |(figures, size_mb): (&Figures, i64)| (figures.utilisation * size_mb as f64).round() as u64;
        let before = old.0.apps_finished;
        let after = new.0.apps_finished;
        match old.0.completion_ms.zip(new.0.completion_ms) {
            _ if before.abs_diff(after) as f64 > before.max(after) as f64 * NOTABLE => {
                Self::AppsFinished { old: before, new: after }
            }
            Some((old, new)) => Self::MeanCompletionMs { old: old.mean, new: new.mean },
            None => Self::MeanUsedMb { old: used(old), new: used(new) },
        }
    }

    /// As a share of the old value, if there was any.
    pub fn growth(self) -> Option<f64> {
        let (Self::AppsFinished { old, new } | Self::MeanCompletionMs { old, new } | Self::MeanUsedMb { old, new }) =
            self;
        (old > 0 || new == 0).then(|| (new as f64 - old as f64) / old.max(1) as f64)
    }

    fn extent(self) -> f64 {
        self.growth().map_or(f64::INFINITY, f64::abs)
    }

    fn verdict(self) -> Verdict {
        let is_better = match self {
            Self::AppsFinished { old, new } => new > old,
            _ if self.extent() < NOTABLE => return Verdict::Same,
            Self::MeanCompletionMs { old, new } if old.abs_diff(new) < NOTABLE_MS => return Verdict::Same,
            Self::MeanCompletionMs { old, new } => new < old,
            Self::MeanUsedMb { old, new } => new > old,
        };
        if is_better { Verdict::Gains } else { Verdict::Loses }
    }
}

/// The groups worth showing of one run or two, in order. Queues are told apart by where apps were
/// sent, if the runs put apps in different ones or turned some away.
pub fn groups<'a>(runs: &[&'a Outcome]) -> Vec<&'a Group> {
    let leaves = |run: &'a Outcome| run.queues.keys().map(|path| (path, run.groups[&Group::Queue(path.clone())].apps));
    let is_placed_alike = runs.windows(2).all(|pair| leaves(pair[0]).eq(leaves(pair[1])));
    let all: BTreeSet<_> = runs.iter().flat_map(|run| run.groups.keys()).collect();
    let shown = all.into_iter().filter(|group| match group {
        Group::Queue(path) => is_placed_alike && path.depth() > 0,
        Group::SentTo(_) => !is_placed_alike,
        _ => true,
    });
    shown.collect()
}

/// Gains, then losses, each by kind of group with the largest first.
pub fn between(old: &Outcome, new: &Outcome) -> Vec<Change> {
    let none = Figures::default();
    let change = |group: &Group| {
        let [old, new] = [old, new].map(|run| (run.groups.get(group).unwrap_or(&none), run.size_mb));
        let measure = Measure::between(old, new);
        Change { group: group.clone(), by: group.kind(), name: group.name(), verdict: measure.verdict(), measure }
    };
    let mut changes: Vec<_> = groups(&[old, new]).into_iter().map(change).collect();
    for kind in changes.chunk_by_mut(|one, next| one.by == next.by) {
        kind.sort_by(|one, next| next.measure.extent().total_cmp(&one.measure.extent()));
    }
    changes.sort_by_key(|change| change.verdict);
    changes
}
