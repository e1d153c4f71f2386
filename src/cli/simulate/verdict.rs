//! Describes who gains and who loses when two runs are compared.

use std::time::Duration;

use crate::listing::text_table::{Align, Table};
use crate::model::units::{count, counted, memory, percent};
use crate::sim::outcome::changes::{Change, Measure, NOTABLE, Verdict};
use crate::sim::outcome::{Group, span};

/// How many groups are listed as gaining, and how many as losing.
const MAX_GROUPS_LISTED: usize = 8;

/// The name of `group` in a table.
pub fn label(group: &Group) -> String {
    match group {
        Group::All => "all apps".into(),
        Group::SentTo(queue) => format!("apps sent to {queue}"),
        Group::AppPriority(number) => format!("app priority {number}"),
        Group::Priority(number) => format!("task priority {number}"),
        Group::Queue(_) | Group::User(_) => format!("{} {}", group.kind(), group.name()),
    }
}

/// The lines of a table of who gains, who loses, and the overall change.
pub fn lines(changes: &[Change]) -> Vec<String> {
    // If there is only one user, or only one priority, its row would repeat the overall row.
    let is_only_of_its_kind =
        |group: &Group| changes.iter().filter(|other| other.group.kind() == group.kind()).take(2).count() == 1;
    let informative = changes.iter().filter(|change| match &change.group {
        Group::All => false,
        Group::Queue(_) | Group::SentTo(_) => true,
        group => !is_only_of_its_kind(group),
    });
    let mut table = Table::new([Align::Left, Align::Left, Align::Left, Align::Right]);
    for (verdict, title) in [(Verdict::Gains, "Who gains"), (Verdict::Loses, "Who loses")] {
        let groups: Vec<_> = informative.clone().filter(|change| change.verdict == verdict).collect();
        let mut titles = std::iter::once(title).chain(std::iter::repeat(""));
        groups
            .iter()
            .take(MAX_GROUPS_LISTED)
            .zip(&mut titles)
            .for_each(|(change, title)| table.push(row(title, change)));
        match groups.len() {
            0 => table.push([title.into(), "nobody".into(), format!("by {} or more", percent(NOTABLE))]),
            1..=MAX_GROUPS_LISTED => {}
            all => table.push([String::new(), format!("and {}", counted(all - MAX_GROUPS_LISTED, "other"))]),
        }
    }
    changes.iter().filter(|change| change.group == Group::All).for_each(|all| table.push(row("Overall", all)));
    table.lines()
}

fn row(title: &str, change: &Change) -> [String; 4] {
    let (what, [old, new]) = match change.measure {
        Measure::AppsFinished { old, new } => ("apps finished", [old, new].map(|apps| count(apps as i64))),
        Measure::MeanCompletionMs { old, new } => ("mean completion", [old, new].map(Duration::from_millis).map(span)),
        Measure::MeanUsedMb { old, new } => ("mean use", [old, new].map(|mb| memory(mb as i64))),
    };
    let growth = change.measure.growth().map(|share| format!("{:+.0}%", share * 100.0)).unwrap_or_default();
    [title.into(), label(&change.group), format!("{what} from {old} to {new}"), growth]
}
