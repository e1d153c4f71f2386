//! Describes who gains and who loses when two runs are compared.

use std::time::Duration;

use crate::listing::text_table::{Align, TextTable};
use crate::model::units::{count, counted, memory, percent};
use crate::sim::outcome::comparison::{ChangeVerdict, GroupChange, Measure, NOTABLE_SHARE};
use crate::sim::outcome::{ReportGroup, format_span};

/// How many groups are listed as gaining, and how many as losing.
const MAX_GROUPS_LISTED: usize = 8;

/// The name of `group` in a table.
pub fn label(group: &ReportGroup) -> String {
    match group {
        ReportGroup::All => "all apps".into(),
        ReportGroup::SentTo(queue) => format!("apps sent to {queue}"),
        ReportGroup::AppPriority(number) => format!("app priority {number}"),
        ReportGroup::Priority(number) => format!("task priority {number}"),
        ReportGroup::Queue(_) | ReportGroup::User(_) => format!("{} {}", group.kind(), group.name()),
    }
}

/// The lines of a table of who gains, who loses, and the overall change.
pub fn lines(changes: &[GroupChange]) -> Vec<String> {
    // If there is only one user, or only one priority, its row would repeat the overall row.
    let is_only_of_its_kind =
        |group: &ReportGroup| changes.iter().filter(|other| other.group.kind() == group.kind()).take(2).count() == 1;
    let informative = changes.iter().filter(|change| match &change.group {
        ReportGroup::All => false,
        ReportGroup::Queue(_) | ReportGroup::SentTo(_) => true,
        group => !is_only_of_its_kind(group),
    });
    let mut table = TextTable::new([Align::Left, Align::Left, Align::Left, Align::Right]);
    for (verdict, title) in [(ChangeVerdict::Gains, "Who gains"), (ChangeVerdict::Loses, "Who loses")] {
        let groups: Vec<_> = informative.clone().filter(|change| change.verdict == verdict).collect();
        let mut titles = std::iter::once(title).chain(std::iter::repeat(""));
        groups
            .iter()
            .take(MAX_GROUPS_LISTED)
            .zip(&mut titles)
            .for_each(|(change, title)| table.push(row(title, change)));
        match groups.len() {
            0 => table.push([title.into(), "nobody".into(), format!("by {} or more", percent(NOTABLE_SHARE))]),
            1..=MAX_GROUPS_LISTED => {}
            all => table.push([String::new(), format!("and {}", counted(all - MAX_GROUPS_LISTED, "other"))]),
        }
    }
    changes.iter().filter(|change| change.group == ReportGroup::All).for_each(|all| table.push(row("Overall", all)));
    table.lines()
}

fn row(title: &str, change: &GroupChange) -> [String; 4] {
    let (what, [old, new]) = match change.measure {
        Measure::AppsFinished { old, new } => ("apps finished", [old, new].map(|apps| count(apps as i64))),
        Measure::MeanCompletionMs { old, new } => {
            ("mean completion", [old, new].map(Duration::from_millis).map(format_span))
        }
        Measure::MeanUsedMb { old, new } => ("mean use", [old, new].map(|mb| memory(mb as i64))),
    };
    let growth = change.measure.growth().map(|share| format!("{:+.0}%", share * 100.0)).unwrap_or_default();
    [title.into(), label(&change.group), format!("{what} from {old} to {new}"), growth]
}
