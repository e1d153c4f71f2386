//! The queue tree in real units, as rows for a script or a table for a person.

use std::io::Write;

use serde::Serialize;

use crate::formats::scheduler::Finding;
use crate::listing::text_table::{Align, Table};
use crate::model::queue::{QueueKind, QueuePath};
use crate::model::resources::Partition;
use crate::model::text::Text;
use crate::model::units::{count, memory, percent, ratio};
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::{capacity, fair};
use crate::scheduler::state::size::Size;

/// The field names are a contract with scripts.
#[derive(Default, Serialize)]
pub struct Report {
    pub loads: bool,
    pub policy: Option<&'static str>,
    pub nodes: i64,
    pub memory_mb: i64,
    pub vcores: i64,
    pub queues: Vec<QueueRow>,
    pub errors: Vec<FindingRow>,
    pub warnings: Vec<FindingRow>,
    pub notes: Vec<Text>,
}

#[derive(Serialize)]
pub struct QueueRow {
    path: QueuePath,
    kind: QueueKind,
    used_mb: i64,
    guaranteed_mb: i64,
    max_mb: i64,
    pending_tasks: i64,
    /// `None` where cores are not divided.
    guaranteed_vcores: Option<i64>,
    max_vcores: Option<i64>,
    stopped: bool,
    /// The partitions other than the default one, whose size no scheduler's file gives.
    labels: Vec<LabelRow>,
}

#[derive(Serialize)]
struct LabelRow {
    label: Partition,
    /// As fractions of the partition, were it as large as the cluster.
    guaranteed: f32,
    max: f32,
}

#[derive(Serialize)]
pub struct FindingRow {
    file: Option<Text>,
    line: Option<usize>,
    message: Text,
    fix: Text,
}

impl From<&Finding> for FindingRow {
    fn from(finding: &Finding) -> Self {
        let Finding { place, message, fix } = finding.clone();
        Self { line: place.as_ref().map(|place| place.line), file: place.map(|place| place.file), message, fix }
    }
}

impl QueueRow {
    /// Nothing runs, and no maximum means more than the cluster.
    fn new(path: &QueuePath, kind: QueueKind, guaranteed: Size, max: Size, cluster: Size) -> Self {
        let max = max.least(cluster);
        Self {
            path: path.clone(),
            kind,
            used_mb: 0,
            guaranteed_mb: guaranteed.memory_mb,
            max_mb: max.memory_mb,
            pending_tasks: 0,
            guaranteed_vcores: Some(guaranteed.vcores),
            max_vcores: Some(max.vcores),
            stopped: false,
            labels: Vec::new(),
        }
    }
}

pub fn capacity_rows(config: &capacity::config::Config, cluster: Size) -> Vec<QueueRow> {
    let counts_cores = config.calculator == Calculator::Dominant;
    let row = |(queue, due): (&capacity::config::Queue, capacity::config::Entitlement)| {
        let kind = if queue.is_leaf() { QueueKind::Leaf } else { QueueKind::Parent };
        let row = QueueRow::new(&queue.path, kind, due.guaranteed, due.max, cluster);
        QueueRow {
            guaranteed_vcores: row.guaranteed_vcores.filter(|_| counts_cores),
            max_vcores: row.max_vcores.filter(|_| counts_cores),
            stopped: queue.state == capacity::config::State::Stopped,
            ..row
        }
    };
    let mut rows: Vec<_> =
        config.queues.iter().zip(config.entitlements(&Partition::default(), cluster)).map(row).collect();
    for label in config.queues.iter().take(1).flat_map(|root| root.shares.keys()).filter(|label| !label.is_default()) {
        for ((row, queue), due) in rows.iter_mut().zip(&config.queues).zip(config.entitlements(label, cluster)) {
            if queue.shares.contains_key(label) && queue.labels.include(label) {
                row.labels.push(LabelRow { label: label.clone(), guaranteed: due.share, max: due.max_share.min(1.0) });
            }
        }
    }
    rows
}

pub fn fair_rows(config: &fair::config::Config, cluster: Size) -> Vec<QueueRow> {
    let row = |(queue, share): (&fair::config::Queue, Size)| {
        let row = QueueRow::new(&queue.path, queue.kind, share, queue.max_in(cluster), cluster);
        let divides_cores = queue.parent.is_none_or(|parent| config.queues[parent].order == fair::config::Order::Drf);
        QueueRow { guaranteed_vcores: row.guaranteed_vcores.filter(|_| divides_cores), ..row }
    };
    config.queues.iter().zip(config.shares(cluster, |_| true)).map(row).collect()
}

pub fn write_tree(report: &Report, out: &mut dyn Write) -> std::io::Result<()> {
    let cores = |vcores: Option<i64>| vcores.map(count).unwrap_or_default();
    let cells = |row: &QueueRow| {
        let labels = row.labels.iter().map(|LabelRow { label, guaranteed, max }| {
            format!("{label}: {} to {}", percent((*guaranteed).into()), percent((*max).into()))
        });
        [
            format!("{}{}", "  ".repeat(row.path.depth()), Text::from(row.path.name())),
            memory(row.guaranteed_mb),
            cores(row.guaranteed_vcores),
            ratio(row.guaranteed_mb, report.memory_mb).map(percent).unwrap_or_default(),
            memory(row.max_mb),
            cores(row.max_vcores),
            row.stopped.then(|| "stopped".into()).into_iter().chain(labels).collect::<Vec<_>>().join(", "),
        ]
    };
    let rows: Vec<_> = report.queues.iter().map(cells).collect();
    let titles = ["QUEUE", "GUARANTEE", "CORES", "SHARE", "MAXIMUM", "CORES", "NOTES"].into_iter().enumerate();
    let is_filled = |column: usize| rows.iter().any(|cells| !cells[column].is_empty());
    let mut table = Table::new([Align::Left].into_iter().chain([Align::Right; 5]).chain([Align::Left]));
    table.push(titles.map(|(column, title)| if is_filled(column) { title } else { "" }));
    rows.into_iter().for_each(|cells| table.push(cells));
    table.lines().iter().try_for_each(|line| writeln!(out, "{line}"))
}
