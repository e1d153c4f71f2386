//! What the verdicts share, worked out once from a snapshot.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::amount::Amount;
use super::contender::{self, Contender};
use super::nodes::{self, Room};
use super::rivals::{Pending, RoomChange};
use crate::model::app::{App, AppId, Ask};
use crate::model::cluster::Counted;
use crate::model::node::Node;
use crate::model::queue::{Queue, QueueKey, QueuePath, QueueUser};
use crate::model::resources::{Partition, Resources};
use crate::model::snapshot::Snapshot;
use crate::model::table::Table;
use crate::model::task::Task;
use crate::model::text::Text;

const DEFAULT_STEP_MB: i64 = 1024;

/// Whose rules apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheduling {
    Capacity,
    Fair,
    Fifo,
}

/// A partition, and a queue's path.
type QueueName<'a> = (&'a str, &'a str);

/// The cluster, indexed for the questions that every verdict asks.
pub(super) struct Survey<'a> {
    pub snapshot: &'a Snapshot,
    pub scheduling: Scheduling,
    /// The smallest task. Sizes and limits are rounded up to a multiple of it.
    pub step: Amount,
    pub counts_cores: bool,
    pub rooms: BTreeMap<Partition, Room>,
    pub out_of_service: Vec<&'a Node>,
    /// The live apps of each queue, by priority and then by age.
    pub contenders: BTreeMap<&'a QueuePath, Vec<Contender<'a>>>,
    /// Where in `contenders` those are that hold reservations.
    pub reserving: Vec<(&'a QueuePath, usize)>,
    /// What each queue would take, while none of its apps is killed.
    pub pending: RefCell<HashMap<(QueueKey, RoomChange), Pending>>,
    /// By partition, and then by path.
    queues: HashMap<&'a str, HashMap<&'a str, &'a Queue>>,
    children: HashMap<QueueName<'a>, Vec<&'a Queue>>,
    tasks: OnceCell<HashMap<AppId, Vec<Arc<Task>>>>,
}

impl<'a> Survey<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let cluster = snapshot.cluster.get();
        let scheduling = match cluster.and_then(|cluster| cluster.policy.as_ref()).map(Text::raw) {
            Some("fair") => Scheduling::Fair,
            Some("fifo") => Scheduling::Fifo,
            _ => Scheduling::Capacity,
        };
        // The memory-only calculator gives every ask one core, so a larger one proves the other.
        let asks = snapshot.apps.iter().flat_map(|app| app.asks.iter().flatten());
        let has_wide_ask =
            asks.filter_map(|ask| ask.size.as_ref()).any(|size| size.vcores > 1 || !size.extras.is_empty());
        let step_mb = cluster.and_then(|cluster| cluster.step_mb).unwrap_or(DEFAULT_STEP_MB).max(1);
        let mut survey = Self {
            snapshot,
            scheduling,
            step: Amount { mb: step_mb as f64, cores: 1.0 },
            counts_cores: has_wide_ask || cluster.is_some_and(|cluster| cluster.counted == Counted::Everything),
            rooms: nodes::rooms(snapshot),
            out_of_service: nodes::out_of_service(snapshot),
            contenders: BTreeMap::new(),
            reserving: Vec::new(),
            pending: RefCell::default(),
            queues: HashMap::new(),
            children: HashMap::new(),
            tasks: OnceCell::new(),
        };
        for queue in snapshot.queues.iter() {
            survey.queues.entry(queue.partition.raw()).or_default().insert(queue.path.raw(), queue);
            if let Some((parent, _)) = queue.path.raw().rsplit_once('.') {
                survey.children.entry((queue.partition.raw(), parent)).or_default().push(queue);
            }
        }
        survey.contenders = contender::by_queue(&survey);
        for (queue, contenders) in &survey.contenders {
            let reserving = contenders.iter().enumerate().filter(|(_, each)| each.reserved.mb > 0.0);
            survey.reserving.extend(reserving.map(|(at, _)| (*queue, at)));
        }
        survey
    }

    /// The queue at `path`, then each one above it, up to the root.
    pub fn lineage(&self, partition: &Partition, path: &QueuePath) -> Vec<&'a Queue> {
        let path = path.raw();
        let ends = path.match_indices('.').map(|(at, _)| at).chain([path.len()]).rev();
        ends.filter_map(|end| self.queues.get(partition.raw())?.get(&path[..end]).copied()).collect()
    }

    pub fn queue(&self, partition: &Partition, path: &QueuePath) -> Option<&'a Queue> {
        self.queues.get(partition.raw())?.get(path.raw()).copied()
    }

    pub fn children(&self, parent: &'a Queue) -> &[&'a Queue] {
        self.children.get(&(parent.partition.raw(), parent.path.raw())).map_or(&[], Vec::as_slice)
    }

    pub fn contenders_in(&self, leaf: &QueuePath) -> &[Contender<'a>] {
        self.contenders.get(leaf).map_or(&[], Vec::as_slice)
    }

    /// Those of `queue`, and of every queue below it.
    pub fn contenders_under(&self, queue: &QueuePath) -> impl Iterator<Item = &Contender<'a>> {
        self.contenders.iter().filter(move |(leaf, _)| queue.contains(leaf)).flat_map(|(_, contenders)| contenders)
    }

    pub fn all_contenders(&self) -> impl Iterator<Item = &Contender<'a>> {
        self.contenders.values().flatten()
    }

    /// `None` unless someone has asked for the app's tasks.
    pub fn tasks_of(&self, app: &App) -> Option<&[Arc<Task>]> {
        let index = || {
            let mut by_app = HashMap::<_, Vec<_>>::new();
            let tables = self.snapshot.tasks.values().flat_map(Table::iter);
            let placed: BTreeMap<_, _> =
                tables.filter(|task| task.state.is_placed()).map(|task| (&task.id, task)).collect();
            placed.into_values().for_each(|task| by_app.entry(task.app.clone()).or_default().push(Arc::clone(task)));
            by_app
        };
        let tasks = self.tasks.get_or_init(index).get(&app.id)?;
        (i64::try_from(tasks.len()).ok() >= app.running_tasks).then_some(tasks)
    }

    /// What one task of `ask` needs, of what the scheduler counts.
    pub fn need(&self, ask: Option<&Ask>) -> Resources {
        let mut need = ask.and_then(|ask| ask.size.clone()).unwrap_or_else(|| self.step.resources());
        if !self.counts_cores {
            need.vcores = 0;
        }
        need
    }

    /// Whether `amount` is more than `limit`, in anything that the scheduler counts.
    pub fn exceeds(&self, amount: Amount, limit: Amount) -> bool {
        amount.mb > limit.mb || (self.counts_cores && amount.cores > limit.cores)
    }

    /// How many times `whole` it takes to hold `part`.
    pub fn ratio(&self, part: Amount, whole: Amount) -> f64 {
        let each = part.each(whole, |part, whole| if part > 0.0 { part / whole.max(0.0) } else { 0.0 });
        if self.counts_cores { each.mb.max(each.cores) } else { each.mb }
    }
}

/// The figures of the app's user in `queue`.
pub(super) fn user_in<'a>(queue: &'a Queue, app: &App) -> Option<&'a QueueUser> {
    queue.users.iter().find(|user| user.name == app.user)
}
