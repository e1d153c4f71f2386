//! Prints the figures for each group of apps, such as a queue or a user: as tables for people, and as CSV.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Map, Value};
use strum::IntoEnumIterator;

use super::RunResult;
use super::comparison_text::label;
use crate::listing::export::write_csv;
use crate::listing::text_table::{Align, TextTable};
use crate::model::cause::Cause;
use crate::model::units::{count, counted, percent};
use crate::sim::outcome::{GroupFigures, ReportGroup, TimeSummary, comparison, format_span};

/// How many groups of each kind the tables show.
const MAX_GROUPS_PER_KIND: usize = 12;
/// How many causes of waiting fit in one cell.
const MAX_CAUSES: usize = 3;
const NO_VALUE: &str = "-";

/// The lines of two tables: how long each group's work took, and what it used and lost.
pub fn lines(runs: &[RunResult]) -> Vec<String> {
    let figure_columns = |figures| [Align::Left; 2].into_iter().chain(std::iter::repeat_n(Align::Right, figures));
    let mut times = TextTable::new(figure_columns(8));
    times.push(["", "", "APPS", "APP WAIT", "", "TASK WAIT", "", "COMPLETION"]);
    times.push(["", "", "finished", "median", "p95", "median", "p95", "median", "p95", "mean"]);
    let mut costs = TextTable::new(figure_columns(4).chain([Align::Left]));
    costs.push(["", "", "USE", "PREEMPTED", "LOST", "LOCAL", "WAITING, summed over tasks"]);

    let (groups, left_out) = groups_to_show(runs);
    let none = GroupFigures::default();
    for group in groups {
        for (run, name) in runs.iter().zip([label(group), String::new()]) {
            let first_cells = [name, run.label.into()];
            let figures = run.report.outcome.groups.get(group).unwrap_or(&none);
            times.push(first_cells.clone().into_iter().chain(time_cells(figures)));
            costs.push(first_cells.into_iter().chain(cost_cells(figures)));
        }
    }
    let more =
        (left_out > 0).then(|| format!("Not shown: {} with fewer apps. See -o csv.", counted(left_out, "group")));
    [times.lines(), vec![String::new()], costs.lines(), Vec::from_iter(more)].concat()
}

/// The groups to show, which are those with the most apps, and the number of groups that are left out.
fn groups_to_show(runs: &[RunResult]) -> (Vec<&ReportGroup>, usize) {
    let outcomes: Vec<_> = runs.iter().map(|run| &run.report.outcome).collect();
    let apps =
        |group| outcomes.iter().filter_map(|outcome| outcome.groups.get(group)).map(|figures| figures.apps).max();
    let mut shown = Vec::new();
    let mut left_out = 0;
    for kind in comparison::groups(&outcomes).chunk_by_mut(|one, next| one.kind() == next.kind()) {
        if !matches!(kind, [ReportGroup::AppPriority(_)]) {
            kind.sort_by_key(|group| Reverse(apps(group)));
            shown.extend(kind.iter().take(MAX_GROUPS_PER_KIND));
            left_out += kind.len().saturating_sub(MAX_GROUPS_PER_KIND);
        }
    }
    shown.sort();
    (shown, left_out)
}

fn format_millis(ms: impl TryInto<u64>) -> String {
    format_span(Duration::from_millis(ms.try_into().unwrap_or(0)))
}

fn time_cells(figures: &GroupFigures) -> impl Iterator<Item = String> {
    let [finished, apps] = [figures.apps_finished, figures.apps].map(|apps| count(apps as i64));
    let finished = if finished == apps { apps } else { format!("{finished} of {apps}") };
    let spreads = [figures.wait_ms, figures.task_wait_ms, figures.completion_ms];
    let percentiles =
        spreads.into_iter().flat_map(|spread| [spread.map(|spread| spread.median), spread.map(|spread| spread.p95)]);
    let times = percentiles.chain([figures.completion_ms.map(|spread| spread.mean)]);
    std::iter::once(finished).chain(times.map(|ms| ms.map_or(NO_VALUE.into(), format_millis)))
}

fn cost_cells(figures: &GroupFigures) -> [String; 5] {
    let mut causes: Vec<_> = figures.wait_causes_ms.iter().map(|(cause, ms)| (cause.to_string(), *ms)).collect();
    causes.sort_by_key(|(_, ms)| Reverse(*ms));
    if causes.len() > MAX_CAUSES {
        let rest = causes.split_off(MAX_CAUSES - 1);
        causes.push((counted(rest.len(), "other"), rest.iter().map(|(_, ms)| ms).sum()));
    }
    let causes: Vec<_> = causes.into_iter().map(|(cause, ms)| format!("{cause} {}", format_millis(ms))).collect();
    [
        percent(figures.utilisation),
        count(figures.preemptions as i64),
        format_millis(figures.work_lost_ms),
        figures.locality.map_or(NO_VALUE.into(), percent),
        if causes.is_empty() { NO_VALUE.into() } else { causes.join(", ") },
    ]
}

/// Writes CSV, with a row for each group in each run.
pub fn write_rows(runs: &[RunResult], out: &mut dyn Write) -> io::Result<()> {
    let rows =
        runs.iter().flat_map(|run| run.report.outcome.groups.iter().map(|(group, figures)| row(run, group, figures)));
    let names = runs.first().map(|run| row(run, &ReportGroup::All, &GroupFigures::default())).unwrap_or_default();
    write_csv(names.keys().map(String::as_str), rows, out)
}

fn row(run: &RunResult, group: &ReportGroup, figures: &GroupFigures) -> Map<String, Value> {
    let mut row = Map::new();
    let mut put = |name: &str, value: Value| {
        row.insert(name.replace('-', "_"), value);
    };
    put("run", if run.label.is_empty() { "new" } else { run.label }.into());
    put("by", group.kind().into());
    put("name", group.name().raw().into());
    put("apps", figures.apps.into());
    put("apps_finished", figures.apps_finished.into());
    let spreads =
        [("wait", figures.wait_ms), ("task_wait", figures.task_wait_ms), ("completion", figures.completion_ms)];
    for (name, spread) in spreads {
        let parts = spread.map_or([None; 3], |TimeSummary { median, p95, mean }| [median, p95, mean].map(Some));
        for (part, ms) in ["median", "p95", "mean"].into_iter().zip(parts) {
            put(&format!("{name}_{part}_ms"), ms.into());
        }
    }
    put("utilisation", figures.utilisation.into());
    put("preemptions", figures.preemptions.into());
    put("work_lost_ms", figures.work_lost_ms.into());
    put("locality", figures.locality.into());
    for cause in Cause::iter().filter(|cause| !cause.is_for_batch_jobs()) {
        put(&format!("waited_{cause}_ms"), figures.wait_causes_ms.get(&cause).copied().unwrap_or(0).into());
    }
    row
}
