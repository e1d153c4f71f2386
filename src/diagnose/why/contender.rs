//! A live app, as its scheduler sees it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::amount::Amount;
use super::nodes;
use super::survey::{Scheduling, Survey, user_in};
use crate::model::app::{App, AppState, Ask};
use crate::model::cause::Cause;
use crate::model::queue::{Limit, QueuePath};
use crate::model::resources::Partition;
use crate::model::task::Role;

/// How far an app has come towards having a master.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    /// A limit on the number of running apps holds it.
    NotRunnable,
    /// A limit on what masters may hold does.
    Inactive,
    /// Its master waits only for room.
    Admitted,
    Started,
}

/// An app that holds resources, or wants them.
pub(super) struct Contender<'a> {
    pub app: &'a App,
    /// Its most urgent one.
    pub ask: Option<&'a Ask>,
    /// Where that ask competes.
    pub partition: Partition,
    pub need: Amount,
    /// Of all its asks for that partition.
    pub count: f64,
    pub reserved: Amount,
    pub admission: Admission,
    /// Whether some node has room for its ask now.
    pub fits_now: bool,
    /// Whether its ask is more than its queue can still be given. Capacity then tries no later app there.
    pub is_blocker: bool,
}

impl<'a> Contender<'a> {
    fn new(survey: &Survey<'a>, app: &'a App) -> Self {
        let ask = app.asks.iter().flatten().next();
        let need = survey.need(ask);
        let is_started = app.state == AppState::Running || app.running_tasks > Some(0);
        let asked = ask.map(|ask| ask.partition.clone()).unwrap_or_default();
        let has_node =
            |partition: &&Partition| survey.rooms.get(partition).is_some_and(|room| room.has_node_for(&need));
        let open = survey.snapshot.cluster.get().into_iter().flat_map(|cluster| &cluster.open_partitions);
        let lenders = open.filter(|_| is_started && asked.is_default());
        let partition = [&asked].into_iter().chain(lenders).find(has_node).unwrap_or(&asked).clone();
        let alike = app.asks.iter().flatten().filter(|ask| ask.partition == asked);
        let unseen_master = if app.asks.is_none() && !is_started { 1.0 } else { 0.0 };
        Self {
            app,
            ask,
            fits_now: survey.rooms.get(&partition).is_some_and(|room| room.has_gap_for(&need)),
            partition,
            need: Amount::of(&need),
            count: alike.map(|ask| ask.count as f64).sum::<f64>() + unseen_master,
            reserved: Amount::known(app.reserved.as_ref()).unwrap_or_default(),
            admission: if is_started { Admission::Started } else { Admission::Admitted },
            is_blocker: false,
        }
    }

    pub fn is_held(&self) -> bool {
        matches!(self.admission, Admission::NotRunnable | Admission::Inactive)
    }

    /// Whether the scheduler offers it nodes, and it wants some.
    pub fn is_asking(&self) -> bool {
        self.count > 0.0 && !self.is_held()
    }

    /// Whether it runs nothing but its master, and asks for nothing.
    pub fn is_idle(&self) -> bool {
        self.admission == Admission::Started && self.app.has_no_workers() && self.app.pending_tasks() == Some(0)
    }

    /// Whether it runs in a partition that only lends it nodes, where no limit of its queue applies.
    pub fn is_guest(&self) -> bool {
        self.ask.is_some_and(|ask| ask.partition != self.partition)
    }

    pub fn used(&self) -> Amount {
        Amount::known(self.app.used.as_ref()).unwrap_or_default()
    }

    /// What its tasks hold in `partition`. An app's own figure covers all partitions, and its user's only one.
    pub fn holding(&self, survey: &Survey<'a>, partition: &Partition) -> Amount {
        if survey.rooms.len() == 1 && survey.out_of_service.is_empty() {
            return self.used();
        }
        if let Some(tasks) = survey.tasks_of(self.app) {
            let node_of = |id| survey.snapshot.nodes.get(id);
            let here = tasks.iter().filter(|task| {
                task.node.as_ref().and_then(node_of).is_some_and(|node| nodes::is_charged_to(node, partition))
            });
            return here.filter_map(|task| Amount::known(task.size.as_ref())).sum();
        }
        let user = survey.queue(partition, &self.app.queue).and_then(|queue| user_in(queue, self.app));
        user.and_then(|user| Amount::known(user.used.as_ref())).map_or(self.used(), |here| here.min(self.used()))
    }

    /// Where that cannot be told, the least that it can be.
    pub fn master_size(&self, survey: &Survey<'a>) -> Amount {
        if self.admission != Admission::Started {
            return self.need;
        }
        let listed = survey.tasks_of(self.app).into_iter().flatten().find(|task| task.role == Role::Master);
        let reported = self.app.master.as_ref().and_then(|master| master.size.as_ref());
        let alone = self.app.used.as_ref().filter(|_| self.app.running_tasks == Some(1));
        Amount::known(listed.and_then(|task| task.size.as_ref()).or(reported).or(alone)).unwrap_or(survey.step)
    }
}

pub(super) fn by_queue<'a>(survey: &Survey<'a>) -> BTreeMap<&'a QueuePath, Vec<Contender<'a>>> {
    let live = survey.snapshot.apps.iter().filter(|app| app.state.is_live());
    let mut all: Vec<_> = live.map(|app| Contender::new(survey, app)).collect();
    all.sort_by_key(|each| (Reverse(each.app.priority), each.app.submitted));
    if survey.scheduling == Scheduling::Fair {
        admit_under_fair(survey, &mut all);
        // Before 2.9 Fair reports no reservations, and an ask that fits nowhere reserves every node that it can.
        for each in all.iter_mut().filter(|each| each.app.reserved.is_none() && each.is_asking() && !each.fits_now) {
            each.reserved = each.need * survey.rooms.get(&each.partition).map_or(0.0, |room| room.nodes as f64);
        }
    }
    let mut by_queue = BTreeMap::<_, Vec<_>>::new();
    all.into_iter().for_each(|each| by_queue.entry(&each.app.queue).or_default().push(each));
    for (path, contenders) in &mut by_queue {
        if survey.scheduling == Scheduling::Capacity {
            admit_under_capacity(survey, contenders);
            find_reservations(survey, path, contenders);
            contenders.iter_mut().for_each(|each| each.is_blocker = is_blocker(survey, each));
        }
    }
    by_queue
}

/// Capacity says nothing of an app that is not runnable, and before 2.8 nothing of any. Its counts still tell.
fn admit_under_capacity(survey: &Survey, contenders: &mut [Contender]) {
    let mut inactive_seen = HashMap::new();
    let default = Partition::default();
    for each in contenders.iter_mut().rev().filter(|each| each.admission == Admission::Admitted) {
        let queue = survey.queue(&default, &each.app.queue);
        let has_uncounted = queue
            .is_some_and(|queue| queue.settings.contains_key(&Limit::RunningApps) && queue.apps > queue.running_apps);
        let inactive = queue.and_then(|queue| user_in(queue, each.app)?.inactive_apps).unwrap_or(0);
        let seen = inactive_seen.entry(&each.app.user).or_insert(0);
        each.admission = match (each.app.held_by, &each.app.diagnostics) {
            (Some(Cause::QueueAmLimit | Cause::UserAmLimit), _) => Admission::Inactive,
            (Some(Cause::MaxRunningApps), _) => Admission::NotRunnable,
            (_, None) if has_uncounted => Admission::NotRunnable,
            (_, None) if *seen < inactive => Admission::Inactive,
            _ => Admission::Admitted,
        };
        *seen += i64::from(each.admission == Admission::Inactive);
    }
}

/// Fair does not report how many apps are runnable, and what it says of an app stays after it has ceased to be true.
/// So apps are counted here as it counts them: those that have started, and then the others by age.
fn admit_under_fair(survey: &Survey, contenders: &mut [Contender]) {
    let default = Partition::default();
    let mut in_queue = HashMap::<&QueuePath, i64>::new();
    let mut of_user = HashMap::<_, i64>::new();
    let mut in_order: Vec<_> = contenders.iter_mut().collect();
    in_order.sort_by_key(|each| (each.admission != Admission::Started, each.app.submitted));
    for each in in_order {
        let lineage = survey.lineage(&default, &each.app.queue);
        if each.admission == Admission::Admitted {
            let is_queue_full = lineage.iter().any(|queue| {
                queue.max_running_apps.is_some_and(|max| in_queue.get(&queue.path).copied().unwrap_or(0) >= max)
            });
            // A queue with no runnable app has no share at present.
            let is_unshared = lineage.first().is_some_and(|queue| {
                let memory = |of| Amount::known(of).map(|amount| amount.mb);
                memory(queue.share.as_ref()) == Some(0.0) && memory(queue.guaranteed.as_ref()) > Some(0.0)
            });
            let is_user_named = each.app.running_limit == Some(Limit::RunningAppsPerUser);
            let is_user_full = of_user.contains_key(&each.app.user)
                && (is_user_named || (is_unshared && each.app.diagnostics.is_none()));
            if is_queue_full || is_user_full {
                each.admission = Admission::NotRunnable;
                continue;
            }
            if each.app.held_by == Some(Cause::QueueAmLimit) {
                each.admission = Admission::Inactive;
            }
        }
        lineage.iter().for_each(|queue| *in_queue.entry(&queue.path).or_default() += 1);
        *of_user.entry(&each.app.user).or_default() += 1;
    }
}

/// Before 2.9 an app does not report its reservations. They are what its queue uses beyond the tasks of its apps.
fn find_reservations(survey: &Survey, path: &QueuePath, contenders: &mut [Contender]) {
    if contenders.iter().any(|each| each.app.reserved.is_some() || each.app.used.is_none()) {
        return;
    }
    let default = Partition::default();
    let used = survey.queue(&default, path).and_then(|queue| Amount::known(queue.used.as_ref())).unwrap_or_default();
    let mut rest = used - contenders.iter().map(Contender::used).sum();
    for each in contenders.iter_mut().filter(|each| each.is_asking() && !each.fits_now) {
        each.reserved = each.need * (rest.mb / each.need.mb).floor().max(0.0);
        rest = rest - each.reserved;
    }
}

fn is_blocker(survey: &Survey, each: &Contender) -> bool {
    let lacks_headroom = || {
        survey.lineage(&each.partition, &each.app.queue).iter().any(|queue| {
            let figures = Amount::known(queue.used.as_ref()).zip(Amount::known(queue.max.as_ref()));
            figures.is_some_and(|(used, max)| survey.exceeds(used - each.reserved + each.need, max))
        })
    };
    each.is_asking() && !each.is_guest() && lacks_headroom()
}
