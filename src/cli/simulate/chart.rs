//! Draws memory use and backlog over time as text: a few rows for the whole cluster, and one row for each busy queue.

use std::collections::BTreeMap;

use super::RunResult;
use crate::listing::text_table::{Align, TextTable};
use crate::model::queue::QueuePath;
use crate::model::time::Time;
use crate::model::units::{decimal, memory};
use crate::sim::outcome::time_series::Curve;
use crate::sim::outcome::{Curves, ReportGroup, SimulationOutcome, format_span};

/// The height of the whole cluster's plot, in rows.
const CLUSTER_ROWS: usize = 3;
const MAX_QUEUES: usize = 6;

/// Selects the curve that a plot shows.
type CurveSelector = fn(&Curves) -> &Curve;

/// The plots of one run, or of two runs on the same scale.
pub struct Chart<'a> {
    pub runs: &'a [RunResult],
    /// The characters for one cell of a bar, from almost empty to full.
    pub levels: [&'static str; 8],
    /// The width of the terminal, in columns.
    pub width: usize,
}

impl Chart<'_> {
    pub fn lines(&self) -> Vec<String> {
        let end = self.runs.iter().map(|run| run.report.time()).max().unwrap_or_default();
        if end == Time(0) {
            return Vec::new();
        }
        let queues = self.busiest_queues();
        let margin =
            queues.iter().map(|path| path.raw().len()).max().unwrap_or(0).max("BACKLOG".len()) + "  old  ".len();
        let slices = self.width.saturating_sub(margin).clamp(20, 100);
        let means = |curve: &Curve| curve.means(end, slices);
        let size_mb = self.outcomes().map(|outcome| outcome.size_mb).max().unwrap_or(0);
        let backlog = self.outcomes().flat_map(|outcome| means(&outcome.all.pending_tasks)).fold(1.0, f64::max);
        let plots: [(_, _, _, CurveSelector); 2] = [
            ("USE", size_mb as f64, format!("memory held, up to {}", memory(size_mb)), |curves| &curves.used_mb),
            ("BACKLOG", backlog, format!("tasks waiting, up to {}", decimal(backlog)), |curves| &curves.pending_tasks),
        ];

        let mut table = TextTable::new([Align::Left; 3]);
        for (title, top, scale, select) in plots {
            table.push([title, "", &scale]);
            for queue in std::iter::once(None).chain(queues.iter().copied().map(Some)) {
                let mut name = queue.map_or("all".into(), ToString::to_string);
                for RunResult { label, report, .. } in self.runs {
                    let curves = queue.map_or(Some(&report.outcome.all), |path| report.outcome.queues.get(path));
                    let values = curves.map(select).map(means).unwrap_or_default();
                    let rows = if queue.is_some() { 1 } else { CLUSTER_ROWS };
                    (1..rows).rev().for_each(|row| table.push(["", "", &self.plot_row(&values, top, row, rows)]));
                    table.push([std::mem::take(&mut name), (*label).into(), self.plot_row(&values, top, 0, rows)]);
                }
            }
            table.push(["", "", &format!("0{:>1$}", format_span(end.since(Time(0))), slices - 1)]);
        }
        table.lines()
    }

    fn outcomes(&self) -> impl Iterator<Item = &SimulationOutcome> {
        self.runs.iter().map(|run| &run.report.outcome)
    }

    /// The queues that used the most, sorted by name. Empty if there is only one queue, whose plot would repeat the
    /// cluster's.
    fn busiest_queues(&self) -> Vec<&QueuePath> {
        let mut usage = BTreeMap::<_, f64>::new();
        for outcome in self.outcomes() {
            for path in outcome.queues.keys() {
                *usage.entry(path).or_default() += outcome.groups[&ReportGroup::Queue(path.clone())].utilisation;
            }
        }
        let mut queues: Vec<_> = usage.keys().copied().collect();
        queues.sort_by(|one, next| usage[next].total_cmp(&usage[one]));
        queues.truncate(if queues.len() > 1 { MAX_QUEUES } else { 0 });
        queues.sort();
        queues
    }

    /// Draws row number `row`, counted from the bottom, of a plot that is `rows` high and is full at the value `top`.
    /// Every value above zero is visible.
    fn plot_row(&self, values: &[f64], top: f64, row: usize, rows: usize) -> String {
        let steps = self.levels.len();
        let cell = |value: &f64| {
            let height = ((value / top * (rows * steps) as f64).round() as usize).max(usize::from(*value > 1e-6));
            height.saturating_sub(row * steps).min(steps).checked_sub(1).map_or(" ", |level| self.levels[level])
        };
        values.iter().map(cell).collect()
    }
}
