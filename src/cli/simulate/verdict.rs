//! Who gains and who loses, in words.

use std::time::Duration;

use crate::listing::text_table::{Align, Table};
use crate::model::units::{count, counted, memory, percent};
use crate::sim::outcome::changes::{Change, Measure, NOTABLE, Verdict};
use crate::sim::outcome::{Group, span};

/// Of each verdict.
const MOST_NAMED: usize = 8;

pub fn label(group: &Group) -> String {
    match group {
        Group::All => "all apps".into(),
        Group::SentTo(queue) => format!("apps sent to {queue}"),
        Group::AppPriority(number) => format!("app priority {number}"),
        Group::Priority(number) => format!("task priority {number}"),
        Group::Queue(_) | Group::User(_) => format!("{} {}", group.kind(), group.name()),
    }
}

pub fn lines(changes: &[Change]) -> Vec<String> {
    // The only user, or the only priority, says nothing that the whole does not.
    let is_alone =
        |group: &Group| changes.iter().filter(|other| other.group.kind() == group.kind()).take(2).count() == 1;
    let telling = changes.iter().filter(|change| match &change.group {
        Group::All => false,
        Group::Queue(_) | Group::SentTo(_) => true,
        group => !is_alone(group),
    });
    let mut table = Table::new([Align::Left, Align::Left, Align::Left, Align::Right]);
    for (verdict, title) in [(Verdict::Gains, "Who gains"), (Verdict::Loses, "Who loses")] {
        let named: Vec<_> = telling.clone().filter(|change| change.verdict == verdict).collect();
        let mut titles = std::iter::once(title).chain(std::iter::repeat(""));
        named.iter().take(MOST_NAMED).zip(&mut titles).for_each(|(change, title)| table.push(row(title, change)));
        match named.len() {
            0 => table.push([title.into(), "nobody".into(), format!("by {} or more", percent(NOTABLE))]),
            1..=MOST_NAMED => {}
            all => table.push([String::new(), format!("and {}", counted(all - MOST_NAMED, "other"))]),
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
