//! Use and backlog over time: the whole cluster in a few rows, and each busy queue in one.

use std::collections::BTreeMap;

use super::Side;
use crate::listing::text_table::{Align, Table};
use crate::model::queue::QueuePath;
use crate::model::time::Time;
use crate::model::units::{decimal, memory};
use crate::sim::outcome::curve::Curve;
use crate::sim::outcome::{Curves, Group, Outcome, span};

const CLUSTER_ROWS: usize = 3;
const MOST_QUEUES: usize = 6;

type Pick = fn(&Curves) -> &Curve;

pub struct Chart<'a> {
    pub sides: &'a [Side],
    /// From almost nothing to full.
    pub levels: [&'static str; 8],
    /// Of the terminal.
    pub width: usize,
}

impl Chart<'_> {
    pub fn lines(&self) -> Vec<String> {
        let end = self.sides.iter().map(|side| side.report.time()).max().unwrap_or_default();
        if end == Time(0) {
            return Vec::new();
        }
        let queues = self.busiest_queues();
        let margin =
            queues.iter().map(|path| path.raw().len()).max().unwrap_or(0).max("BACKLOG".len()) + "  old  ".len();
        let slices = self.width.saturating_sub(margin).clamp(20, 100);
        let means = |curve: &Curve| curve.means(end, slices);
        let size_mb = self.outcomes().map(|run| run.size_mb).max().unwrap_or(0);
        let backlog = self.outcomes().flat_map(|run| means(&run.all.pending_tasks)).fold(1.0, f64::max);
        let plots: [(_, _, _, Pick); 2] = [
            ("USE", size_mb as f64, format!("memory held, up to {}", memory(size_mb)), |curves| &curves.used_mb),
            ("BACKLOG", backlog, format!("tasks waiting, up to {}", decimal(backlog)), |curves| &curves.pending_tasks),
        ];

        let mut table = Table::new([Align::Left; 3]);
        for (title, top, scale, pick) in plots {
            table.push([title, "", &scale]);
            for queue in std::iter::once(None).chain(queues.iter().copied().map(Some)) {
                let mut name = queue.map_or("all".into(), ToString::to_string);
                for Side { label, report, .. } in self.sides {
                    let curves = queue.map_or(Some(&report.outcome.all), |path| report.outcome.queues.get(path));
                    let values = curves.map(pick).map(means).unwrap_or_default();
                    let rows = if queue.is_some() { 1 } else { CLUSTER_ROWS };
                    (1..rows).rev().for_each(|row| table.push(["", "", &self.strip(&values, top, row, rows)]));
                    table.push([std::mem::take(&mut name), (*label).into(), self.strip(&values, top, 0, rows)]);
                }
            }
            table.push(["", "", &format!("0{:>1$}", span(end.since(Time(0))), slices - 1)]);
        }
        table.lines()
    }

    fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.sides.iter().map(|side| &side.report.outcome)
    }

    /// In order of name, and none if one queue is the whole.
    fn busiest_queues(&self) -> Vec<&QueuePath> {
        let mut usage = BTreeMap::<_, f64>::new();
        for (run, path) in self.outcomes().flat_map(|run| run.queues.keys().map(move |path| (run, path))) {
            *usage.entry(path).or_default() += run.groups[&Group::Queue(path.clone())].utilisation;
        }
        let mut queues: Vec<_> = usage.keys().copied().collect();
        queues.sort_by(|one, next| usage[next].total_cmp(&usage[one]));
        queues.truncate(if queues.len() > 1 { MOST_QUEUES } else { 0 });
        queues.sort();
        queues
    }

    /// One of `rows`, counted from the bottom. Anything above zero shows.
    fn strip(&self, values: &[f64], top: f64, row: usize, rows: usize) -> String {
        let steps = self.levels.len();
        let cell = |value: &f64| {
            let height = ((value / top * (rows * steps) as f64).round() as usize).max(usize::from(*value > 1e-6));
            height.saturating_sub(row * steps).min(steps).checked_sub(1).map_or(" ", |level| self.levels[level])
        };
        values.iter().map(cell).collect()
    }
}
