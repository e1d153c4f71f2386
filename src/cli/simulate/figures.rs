//! Each group's figures, as tables for people and as rows for a spreadsheet.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Map, Value};
use strum::IntoEnumIterator;

use super::Side;
use super::verdict::label;
use crate::listing::export::write_csv;
use crate::listing::text_table::{Align, Table};
use crate::model::cause::Cause;
use crate::model::units::{count, counted, percent};
use crate::sim::outcome::{Figures, Group, Spread, changes, span};

/// Of each kind of group.
const MOST_SHOWN: usize = 12;
const MOST_CAUSES: usize = 3;
const NONE: &str = "-";

pub fn lines(sides: &[Side]) -> Vec<String> {
    let figure_columns = |figures| [Align::Left; 2].into_iter().chain(std::iter::repeat_n(Align::Right, figures));
    let mut times = Table::new(figure_columns(8));
    times.push(["", "", "APPS", "APP WAIT", "", "TASK WAIT", "", "COMPLETION"]);
    times.push(["", "", "finished", "median", "p95", "median", "p95", "median", "p95", "mean"]);
    let mut costs = Table::new(figure_columns(4).chain([Align::Left]));
    costs.push(["", "", "USE", "PREEMPTED", "LOST", "LOCAL", "WAITING, summed over tasks"]);

    let (groups, left_out) = shown(sides);
    let none = Figures::default();
    for group in groups {
        for (side, name) in sides.iter().zip([label(group), String::new()]) {
            let lead = [name, side.label.into()];
            let figures = side.report.outcome.groups.get(group).unwrap_or(&none);
            times.push(lead.clone().into_iter().chain(time_cells(figures)));
            costs.push(lead.into_iter().chain(cost_cells(figures)));
        }
    }
    let more = (left_out > 0).then(|| format!("-o csv also has the {} with fewer apps.", counted(left_out, "group")));
    [times.lines(), vec![String::new()], costs.lines(), Vec::from_iter(more)].concat()
}

/// Those with the most apps, and how many others there are.
fn shown(sides: &[Side]) -> (Vec<&Group>, usize) {
    let runs: Vec<_> = sides.iter().map(|side| &side.report.outcome).collect();
    let apps = |group| runs.iter().filter_map(|run| run.groups.get(group)).map(|figures| figures.apps).max();
    let mut shown = Vec::new();
    let mut left_out = 0;
    for kind in changes::groups(&runs).chunk_by_mut(|one, next| one.kind() == next.kind()) {
        if !matches!(kind, [Group::AppPriority(_)]) {
            kind.sort_by_key(|group| Reverse(apps(group)));
            shown.extend(kind.iter().take(MOST_SHOWN));
            left_out += kind.len().saturating_sub(MOST_SHOWN);
        }
    }
    shown.sort();
    (shown, left_out)
}

fn millis(ms: impl TryInto<u64>) -> String {
    span(Duration::from_millis(ms.try_into().unwrap_or(0)))
}

fn time_cells(figures: &Figures) -> impl Iterator<Item = String> {
    let [finished, apps] = [figures.apps_finished, figures.apps].map(|apps| count(apps as i64));
    let finished = if finished == apps { apps } else { format!("{finished} of {apps}") };
    let spreads = [figures.wait_ms, figures.task_wait_ms, figures.completion_ms];
    let percentiles = spreads.into_iter().flat_map(|spread| [spread.map(|it| it.median), spread.map(|it| it.p95)]);
    let times = percentiles.chain([figures.completion_ms.map(|spread| spread.mean)]);
    std::iter::once(finished).chain(times.map(|ms| ms.map_or(NONE.into(), millis)))
}

fn cost_cells(figures: &Figures) -> [String; 5] {
    let mut causes: Vec<_> = figures.wait_causes_ms.iter().map(|(cause, ms)| (cause.to_string(), *ms)).collect();
    causes.sort_by_key(|(_, ms)| Reverse(*ms));
    if causes.len() > MOST_CAUSES {
        let rest = causes.split_off(MOST_CAUSES - 1);
        causes.push((counted(rest.len(), "other"), rest.iter().map(|(_, ms)| ms).sum()));
    }
    let causes: Vec<_> = causes.into_iter().map(|(cause, ms)| format!("{cause} {}", millis(ms))).collect();
    [
        percent(figures.utilisation),
        count(figures.preemptions as i64),
        millis(figures.work_lost_ms),
        figures.locality.map_or(NONE.into(), percent),
        if causes.is_empty() { NONE.into() } else { causes.join(", ") },
    ]
}

/// A row for each group in each run.
pub fn write_rows(sides: &[Side], out: &mut dyn Write) -> io::Result<()> {
    let rows = sides
        .iter()
        .flat_map(|side| side.report.outcome.groups.iter().map(|(group, figures)| row(side, group, figures)));
    let names = sides.first().map(|side| row(side, &Group::All, &Figures::default())).unwrap_or_default();
    write_csv(names.keys().map(String::as_str), rows, out)
}

fn row(side: &Side, group: &Group, figures: &Figures) -> Map<String, Value> {
    let mut row = Map::new();
    let mut put = |name: &str, value: Value| _ = row.insert(name.replace('-', "_"), value);
    put("run", if side.label.is_empty() { "new" } else { side.label }.into());
    put("by", group.kind().into());
    put("name", group.name().raw().into());
    put("apps", figures.apps.into());
    put("apps_finished", figures.apps_finished.into());
    let spreads =
        [("wait", figures.wait_ms), ("task_wait", figures.task_wait_ms), ("completion", figures.completion_ms)];
    for (name, spread) in spreads {
        let parts = spread.map_or([None; 3], |Spread { median, p95, mean }| [median, p95, mean].map(Some));
        for (part, ms) in ["median", "p95", "mean"].into_iter().zip(parts) {
            put(&format!("{name}_{part}_ms"), ms.into());
        }
    }
    put("utilisation", figures.utilisation.into());
    put("preemptions", figures.preemptions.into());
    put("work_lost_ms", figures.work_lost_ms.into());
    put("locality", figures.locality.into());
    for cause in Cause::iter() {
        put(&format!("waited_{cause}_ms"), figures.wait_causes_ms.get(&cause).copied().unwrap_or(0).into());
    }
    row
}
