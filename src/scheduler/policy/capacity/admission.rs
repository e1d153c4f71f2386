//! Lets apps in, and activates them as the limits on apps and masters allow.

use std::cmp::Reverse;
use std::ops::Bound::{Excluded, Unbounded};

use super::books::{Holding, Standing, Tenant, User};
use super::config::Config;
use super::{Capacity, ROOT};
use crate::model::text::Text;
use crate::model::units::counted;
use crate::scheduler::admission::{Admission, Master, Rejection, Submission};
use crate::scheduler::keys::{AppKey, PartitionKey};
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::policy::groups::Groups;
use crate::scheduler::policy::{Proposal, room};
use crate::scheduler::state::State;
use crate::scheduler::state::size::Size;
use crate::scheduler::wait::Bound;

impl Caps for Config {
    fn parent(&self, queue: usize) -> Option<usize> {
        self.queues[queue].parent
    }

    fn of_queue(&self, queue: usize) -> Option<u64> {
        self.queues[queue].max_parallel_apps
    }

    fn of_user(&self, user: &Text) -> Option<u64> {
        self.parallel_apps_by_user.get(user).copied().or(self.parallel_apps_per_user)
    }
}

impl Capacity {
    pub(super) fn take_in(
        &mut self,
        state: &State,
        app: AppKey,
        submission: &Submission,
    ) -> Result<Admission, Rejection> {
        let placed = self.config.place(submission);
        self.generation.take_if(|_| self.branches.len() < self.config.queues.len());
        self.catch_up(state);
        let leaf = placed?;
        let partition = self.partition_for(state, leaf, submission)?;
        let master = match submission.master {
            Master::None => None,
            Master::Outside => Some(self.config.min_allocation),
            Master::Task(size) => Some(self.normalise_in(state, leaf, size)?),
        };
        let user = self.user_in(leaf, &submission.user);
        self.check_app_counts(leaf, user)?;

        let queue = &self.config.queues[leaf];
        let priority = submission.priority.unwrap_or(queue.default_priority).min(self.config.max_priority);
        let admission =
            Admission { queue: queue.path.clone(), priority: Some(priority), partition, lifetime: queue.lifetime };
        let tenant = Tenant {
            leaf,
            user,
            partition: partition.index(),
            priority,
            master,
            standing: Standing::Parked,
            is_asking: false,
            used: Size::ZERO,
            reserved: Size::ZERO,
            pending_tasks: 0,
            groups: Groups::new(),
            seat: None,
        };
        self.tenants.insert(app, tenant);
        self.branches[leaf].users[user].apps += 1;
        self.config.upwards(leaf).for_each(|queue| self.branches[queue].apps += 1);
        if self.gate.enter(&self.config, app, leaf, &submission.user) {
            self.line_up(app);
        }
        self.note_change(state);
        Ok(admission)
    }

    pub(super) fn normalise_in(&self, state: &State, leaf: usize, asked: Size) -> Result<Size, Rejection> {
        let Config { calculator, min_allocation: step, .. } = self.config;
        let ceiling = room::ceiling_for(state, asked, self.config.queues[leaf].max_allocation, self.largest_node)?;
        let size = calculator.up(asked.most(step), step).least(ceiling);
        Ok(if calculator == Calculator::Memory { Size::new(size.memory_mb, 1) } else { size })
    }

    fn partition_for(&self, state: &State, leaf: usize, submission: &Submission) -> Result<PartitionKey, Rejection> {
        let queue = &self.config.queues[leaf];
        let label = submission.partition.as_ref().unwrap_or(&queue.default_label);
        let refuse = |why: String| Err(Rejection::new(format!("it asks for the label {label}, {why}")));
        match state.nodes.find_partition(label) {
            _ if label.is_default() => Ok(PartitionKey::default()),
            _ if !self.config.labels_enabled => refuse("but yarn.node-labels.enabled is false".into()),
            None => refuse("which no node has; label a node, or ask for none".into()),
            Some(_) if !queue.labels.include(label) => {
                refuse(format!("which is not among the accessible-node-labels of {}", queue.path))
            }
            Some(partition) => Ok(partition),
        }
    }

    fn user_in(&mut self, leaf: usize, name: &Text) -> usize {
        let branch = &mut self.branches[leaf];
        *branch.users_by_name.entry(name.clone()).or_insert_with(|| {
            let weight = self.config.queues[leaf].user_weights.get(name).copied().unwrap_or(1.0);
            branch.users.push(User { name: name.clone(), weight, apps: 0, active_apps: 0, asking_apps: 0 });
            self.lanes.iter_mut().for_each(|lanes| lanes[leaf].holdings.push(Holding::default()));
            branch.users.len() - 1
        })
    }

    fn check_app_counts(&self, leaf: usize, user: usize) -> Result<(), Rejection> {
        let best_share = self.lanes.iter().map(|lanes| lanes[leaf].due.share).fold(0.0, f32::max);
        let limits = self.config.app_limits(leaf, best_share);
        let path = &self.config.queues[leaf].path;
        let branch = &self.branches[leaf];
        let user = &self.branches[leaf].users[user];
        let (whose, limit) = if self.branches[ROOT].apps >= self.config.max_apps {
            ("the cluster".into(), self.config.max_apps)
        } else if branch.apps >= limits.queue {
            (path.to_string(), limits.queue)
        } else if user.apps >= limits.user {
            (format!("{} in {path}", user.name), limits.user)
        } else {
            return Ok(());
        };
        Err(Rejection::new(format!("{whose} may have {} at once; raise maximum-applications", counted(limit, "app"))))
    }

    /// The app has passed the limits on parallel apps, and now faces those on masters.
    fn line_up(&mut self, app: AppKey) {
        let Some(tenant) = self.tenants.get_mut(&app) else { return };
        tenant.standing = Standing::Waiting;
        let leaf = tenant.leaf;
        let master = tenant.master.unwrap_or_default();
        let branch = &mut self.branches[leaf];
        branch.waiting.insert((Reverse(tenant.priority), app));
        branch.smallest_master = Some(branch.smallest_master.map_or(master, |smallest| smallest.least(master)));
        self.activate(leaf);
    }

    /// An app that does not fit is passed over.
    pub(super) fn activate(&mut self, leaf: usize) {
        let mut after = Unbounded;
        while let Some(&place) = self.branches[leaf].waiting.range((after, Unbounded)).next() {
            after = Excluded(place);
            let tenant = &self.tenants[&place.1];
            match tenant.master.map(|master| self.master_obstacle(tenant, master)) {
                Some(_) if self.lanes.iter().all(|lanes| lanes[ROOT].due.guaranteed == Size::ZERO) => return,
                Some(Some(_)) if self.holds_all_back(tenant) => return,
                Some(Some(_)) => {}
                Some(None) | None => {
                    self.branches[leaf].waiting.remove(&place);
                    self.start(place.1);
                }
            }
        }
    }

    /// Whether what holds this app holds every other of its leaf, so that a long backlog is not read through.
    fn holds_all_back(&self, tenant: &Tenant) -> bool {
        let branch = &self.branches[tenant.leaf];
        self.lanes.len() == 1
            && match self.master_obstacle(tenant, branch.smallest_master.unwrap_or_default()) {
                Some(Bound::UserMasters { .. }) => branch.users[tenant.user].apps == branch.apps,
                other => other.is_some(),
            }
    }

    fn start(&mut self, app: AppKey) {
        let Some(tenant) = self.tenants.get_mut(&app) else { return };
        tenant.standing = Standing::Active;
        let branch = &mut self.branches[tenant.leaf];
        let lane = &mut self.lanes[tenant.partition][tenant.leaf];
        branch.active_apps += 1;
        branch.users[tenant.user].active_apps += 1;
        lane.masters += tenant.master.unwrap_or_default();
        lane.holdings[tenant.user].masters += tenant.master.unwrap_or_default();
        self.outbox.push_back(Proposal::Activate(app));
        self.reseat_app(app);
    }

    pub(super) fn let_go(&mut self, state: &State, app: AppKey) {
        self.catch_up(state);
        let Some(tenant) = self.tenants.remove(&app) else { return };
        self.config.upwards(tenant.leaf).for_each(|queue| self.branches[queue].apps -= 1);
        let branch = &mut self.branches[tenant.leaf];
        let lane = &mut self.lanes[tenant.partition][tenant.leaf];
        branch.users[tenant.user].apps -= 1;
        branch.waiting.remove(&(Reverse(tenant.priority), app));
        if tenant.standing == Standing::Active {
            branch.active_apps -= 1;
            branch.users[tenant.user].active_apps -= 1;
            lane.masters -= tenant.master.unwrap_or_default();
            lane.holdings[tenant.user].masters -= tenant.master.unwrap_or_default();
        }
        let unparked = self.gate.leave(&self.config, app, tenant.leaf, &branch.users[tenant.user].name);
        self.activate(tenant.leaf);
        unparked.into_iter().for_each(|app| self.line_up(app));
    }
}
