//! The list of queues, drawn as one tree for each partition.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::listing::allocation::held;
use crate::listing::column::Importance::{Essential, Major, Minor, Wide};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Caption, QueueGauge, StateCell, Tone, Value};
use crate::model::event::Subject;
use crate::model::queue::{Queue, QueueState};
use crate::model::resources::{LeadingResource, Resources};
use crate::model::snapshot::Snapshot;
use crate::model::table::Keyed;
use crate::model::units;

/// A queue, with what is needed to draw its place in the tree and its usage bar.
pub struct QueueTreeRow {
    queue: Arc<Queue>,
    /// For each level below the root, whether more siblings follow.
    branch: Vec<bool>,
    /// The size of the queue's partition, taken as the largest maximum or usage of any queue in it.
    whole: i64,
    held: Option<i64>,
    resource: LeadingResource,
}

impl Tabular for QueueTreeRow {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("path", "QUEUE", ColumnKind::Id, Essential, |row| Value::Branch(row.queue.path.clone(), row.branch.clone())),
        field("partition", "PARTITION", ColumnKind::Text, Essential, |row: &Self| Value::Partition(row.queue.partition.clone())).also_called("label"),
        field("use_of_guarantee", "OF GUARANTEE", ColumnKind::Gauge, Essential, quota),
        field("pending_tasks", "PENDING", ColumnKind::Number, Major, |row| Value::count(row.queue.pending_tasks)),
        field("used_mb", "ALLOC", ColumnKind::Memory, Major, |row: &Self| Value::memory(row.queue.used.as_ref())).also_called("held"),
        field("guaranteed_mb", "GUARANTEE", ColumnKind::Memory, Minor, |row| unless_partition(row, Value::memory(row.queue.guaranteed.as_ref()))),
        field("share_mb", "SHARE NOW", ColumnKind::Memory, Minor, |row| optional_memory(row, |queue| &queue.share)),
        field("max_mb", "MAXIMUM", ColumnKind::Memory, Minor, |row| Value::memory(row.queue.max.as_ref())),
        field("reserved_mb", "RESERVED", ColumnKind::Memory, Minor, |row| unless_partition(row, Value::memory(row.queue.reserved.as_ref()))),
        field("masters_share", "MASTERS", ColumnKind::Share, Major, masters_share).also_called("ams"),
        field("masters_used_mb", "MASTERS HOLD", ColumnKind::Memory, Wide, |row| optional_memory(row, |queue| &queue.masters_used)),
        field("masters_limit_mb", "ALLOWED", ColumnKind::Memory, Minor, |row| optional_memory(row, |queue| &queue.masters_limit)),
        field("apps", "APPS", ColumnKind::Number, Minor, |row| Value::count(row.queue.apps)),
        field("used_vcores", "CORES ALLOC", ColumnKind::Number, Wide, |row| Value::cores(row.queue.used.as_ref())),
        field("state", "STATE", ColumnKind::State, Essential, state),
        field("max_vcores", "CORES", ColumnKind::Number, Wide, |row: &Self| Value::cores(row.queue.max.as_ref())).for_slurm(),
        field("used_gpus", "GPUS ALLOC", ColumnKind::Number, Major, |row: &Self| Value::gpus(row.queue.used.as_ref())).for_slurm(),
        field("gpus", "GPUS", ColumnKind::Number, Major, |row: &Self| Value::gpus(row.queue.max.as_ref())).for_slurm(),
    ];

    fn id(&self) -> RowId {
        RowId::Subject(Subject::Queue(self.queue.key()))
    }
}

pub fn rows(snapshot: &Snapshot) -> Vec<Arc<QueueTreeRow>> {
    let mut queues: Vec<_> = snapshot.queues.iter().collect();
    queues.sort_by(|a, b| {
        a.partition.cmp(&b.partition).then_with(|| a.path.raw().split('.').cmp(b.path.raw().split('.')))
    });
    queues.chunk_by(|a, b| a.partition == b.partition).flat_map(|queues| tree(snapshot, queues)).collect()
}

/// Builds the rows for the queues of one partition, which must be in depth-first order.
fn tree(snapshot: &Snapshot, queues: &[&Arc<Queue>]) -> Vec<Arc<QueueTreeRow>> {
    let sizes = queues.iter().flat_map(|queue| [&queue.max, &queue.used]).flatten();
    let resource = snapshot.leading();
    let largest = sizes.map(|size| resource.amount(size)).max().unwrap_or(0);
    let mut tree = TreeBranches::default();
    let row = |queue: &&Arc<Queue>| {
        // Slurm's partitions form no tree, whatever dots their names have, and each is a whole of its own.
        let own_size = queue.max.as_ref().filter(|_| snapshot.is_slurm()).map(|max| resource.amount(max));
        let depth = if snapshot.is_slurm() { 0 } else { queue.path.depth() };
        let branch = tree.of_previous_row(depth);
        Arc::new(QueueTreeRow {
            queue: Arc::clone(queue),
            branch,
            whole: own_size.unwrap_or(largest),
            held: held(snapshot, queue),
            resource,
        })
    };
    let mut rows: Vec<_> = queues.iter().rev().map(row).collect();
    rows.reverse();
    rows
}

/// Works out the lines of a tree whose rows are visited from last to first. It holds the depths at which a later sibling
/// has been seen.
#[derive(Default)]
pub(super) struct TreeBranches(BTreeSet<usize>);

impl TreeBranches {
    /// For each level of a row at `depth`, whether more siblings follow.
    pub fn of_previous_row(&mut self, depth: usize) -> Vec<bool> {
        self.0.retain(|level| *level <= depth);
        let branch = (1..=depth).map(|level| self.0.contains(&level)).collect();
        self.0.insert(depth);
        branch
    }
}

fn quota(row: &QueueTreeRow) -> Value {
    let amount = |resources: &Option<Resources>| resources.as_ref().map(|resources| row.resource.amount(resources));
    amount(&row.queue.used).map_or(Value::Unknown, |used| {
        Value::Quota(QueueGauge {
            used,
            held: row.held.unwrap_or(used),
            guaranteed: amount(&row.queue.guaranteed),
            max: amount(&row.queue.max),
            whole: row.whole,
            resource: row.resource,
        })
    })
}

/// A figure that Slurm's partitions do not have.
fn unless_partition(row: &QueueTreeRow, value: Value) -> Value {
    if row.resource.is_memory() { value } else { Value::Blank }
}

/// A memory figure that parent queues, or some schedulers, do not have. The cell is blank in that case.
fn optional_memory(row: &QueueTreeRow, figure: fn(&Queue) -> &Option<Resources>) -> Value {
    figure(&row.queue).as_ref().map_or(Value::Blank, |resources| Value::Memory(resources.memory_mb))
}

/// How much of their limit the queue's masters hold.
fn masters_share(row: &QueueTreeRow) -> Value {
    let figures = row.queue.masters_used.as_ref().zip(row.queue.masters_limit.as_ref());
    figures.and_then(|(used, limit)| units::ratio(used.memory_mb, limit.memory_mb)).map_or(Value::Blank, Value::Share)
}

fn state(row: &QueueTreeRow) -> Value {
    let tone = match row.queue.state {
        QueueState::Running => Tone::Good,
        QueueState::Draining => Tone::Changing,
        QueueState::Stopped => Tone::Held,
    };
    let caption = if tone == Tone::Good { Caption::Normal } else { Caption::Word };
    Value::State(StateCell { word: <&str>::from(row.queue.state).into(), tone, caption })
}
