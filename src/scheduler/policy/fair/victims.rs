//! Clears room for a starved app, one task's worth on one node at a time, and keeps that room for it.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Fair;
use crate::model::task::Role;
use crate::model::time::Time;
use crate::scheduler::keys::{AppKey, NodeKey, RunKey};
use crate::scheduler::policy::Proposal;
use crate::scheduler::state::State;
use crate::scheduler::state::ask::{Request, Spread};
use crate::scheduler::state::run::{Beneficiary, Phase};
use crate::scheduler::state::size::Size;

#[derive(Default)]
pub(super) struct Takings {
    doomed: FxHashSet<RunKey>,
    /// In order of time. There is no second look.
    kills: VecDeque<(Time, RunKey, AppKey)>,
    /// The room that is owed on each node, the oldest claim first.
    claims: BTreeMap<NodeKey, Vec<(AppKey, Size)>>,
}

impl Takings {
    pub fn next_deadline(&self) -> Option<Time> {
        self.kills.front().map(|(time, ..)| *time)
    }

    pub fn next_kill(&mut self, state: &State) -> Option<Proposal> {
        loop {
            let (_, victim, app) = self.kills.pop_front_if(|(time, ..)| *time <= state.now)?;
            if state.runs.get(victim).is_some_and(|run| run.phase == Phase::Warned) {
                return Some(Proposal::Preempt { victim, serves: Beneficiary::App(app) });
            }
        }
    }

    /// Returns whether a task that has ended was a victim.
    pub fn forget(&mut self, run: RunKey) -> bool {
        !self.doomed.is_empty() && self.doomed.remove(&run)
    }

    pub fn has_claim(&self, node: NodeKey, app: AppKey) -> bool {
        self.claims.get(&node).is_some_and(|claims| claims.iter().any(|(other, _)| *other == app))
    }

    pub fn use_claim(&mut self, node: NodeKey, app: AppKey, size: Size) {
        if let Some((_, owed)) = self.claims.get_mut(&node).into_iter().flatten().find(|(other, _)| *other == app) {
            *owed = (*owed - size).most(Size::ZERO);
        }
    }

    fn claim(&mut self, node: NodeKey, app: AppKey, size: Size) {
        let claims = self.claims.entry(node).or_default();
        match claims.iter_mut().find(|(other, _)| *other == app) {
            Some((_, owed)) => *owed += size,
            None => claims.push((app, size)),
        }
    }
}

/// Those whose end would let one task fit on a node.
struct Clearing {
    node: NodeKey,
    victims: Vec<RunKey>,
    masters: usize,
}

impl Fair {
    /// The apps that are owed room on a node, and still need it.
    pub(super) fn claimants(&mut self, node: NodeKey) -> Vec<AppKey> {
        let Some(mut claims) = self.takings.claims.remove(&node) else { return Vec::new() };
        claims.retain(|(app, owed)| {
            *owed != Size::ZERO && self.tenants.get(app).is_some_and(|tenant| self.is_starved(tenant))
        });
        let apps: Vec<_> = claims.iter().map(|(app, _)| *app).collect();
        self.takings.claims.extend((!apps.is_empty()).then_some((node, claims)));
        apps
    }

    /// Starvation that is smaller than one task takes nothing.
    pub(super) fn take_for(&mut self, state: &State, app: AppKey, deadline: Time) {
        let mut starvation_mb = self.tenants[&app].hunger.total().memory_mb;
        let mut everywhere: VecDeque<_> = state.nodes.keys().collect();
        let mut last_size = None;
        for ask in state.apps[&app].asks.values().map(|ask| &state.asks[*ask]) {
            let request = &ask.request;
            if last_size.replace(request.size).is_some_and(|last| last != request.size) {
                everywhere = state.nodes.keys().collect();
            }
            let sought = (starvation_mb / request.size.memory_mb.max(1)).min(ask.pending() as i64);
            starvation_mb -= sought * request.size.memory_mb;
            for _ in 0..sought {
                match self.best_clearing(state, request, &mut everywhere) {
                    Some(clearing) if !clearing.victims.is_empty() => self.condemn(state, app, &clearing, deadline),
                    _ => break,
                }
            }
        }
    }

    /// A node that cannot be cleared now cannot be later in the same search, so it leaves `everywhere`.
    fn best_clearing(&self, state: &State, request: &Request, everywhere: &mut VecDeque<NodeKey>) -> Option<Clearing> {
        let on = |node| self.clearing(state, node, request);
        let near = fewest_masters(state.nodes.on_hosts(&request.hosts).filter_map(on));
        let must_be_near = request.spread != Spread::Anywhere || near.as_ref().is_some_and(|near| near.masters == 0);
        if !request.hosts.is_empty() && must_be_near {
            return near;
        }
        while everywhere.pop_front_if(|node| on(*node).is_none()).is_some() {}
        fewest_masters(near.into_iter().chain(everywhere.iter().copied().filter_map(on)))
    }

    fn clearing(&self, state: &State, key: NodeKey, request: &Request) -> Option<Clearing> {
        let node = Some(&state.nodes[key]).filter(|node| node.is_in_service())?;
        let claimed: Size = self.takings.claims.get(&key).into_iter().flatten().map(|(_, owed)| *owed).sum();
        let reserved = node.reservation.as_ref().map(|held| held.size).unwrap_or_default();
        let mut free = (node.free() - reserved - claimed).most(Size::ZERO);
        let mut candidates = node.runs.clone();
        candidates.retain(|run| state.runs[*run].phase == Phase::Running && !self.takings.doomed.contains(run));
        candidates.sort_by_key(|run| {
            (state.runs[*run].request.role == Role::Master, std::cmp::Reverse(state.runs[*run].started))
        });
        let mut candidates = candidates.into_iter();
        let mut picked = FxHashMap::<AppKey, Size>::default();
        let mut clearing = Clearing { node: key, victims: Vec::new(), masters: 0 };
        while !node.capacity.admits(request.size, free, node.runs.len() - clearing.victims.len()) {
            let victim = candidates.next()?;
            let task = &state.runs[victim].request;
            let picked = picked.entry(task.app).or_default();
            if self.can_spare(task, *picked) {
                *picked += task.size;
                free += task.size;
                clearing.victims.push(victim);
                clearing.masters += usize::from(task.role == Role::Master);
            }
        }
        Some(clearing)
    }

    /// No app is taken below its own share.
    fn can_spare(&self, task: &Request, picked: Size) -> bool {
        let tenant = &self.tenants[&task.app];
        let settings = &self.config.queues[tenant.leaf];
        let left = tenant.used - tenant.doomed - picked - task.size;
        settings.is_preemptable
            && (task.role != Role::Master || settings.masters_are_preemptable)
            && !settings.order.is_below(self.cluster, left, self.share_of(tenant))
    }

    fn condemn(&mut self, state: &State, app: AppKey, clearing: &Clearing, deadline: Time) {
        for &victim in &clearing.victims {
            let task = &state.runs[victim].request;
            self.tenants.entry(task.app).and_modify(|tenant| tenant.doomed += task.size);
            self.takings.doomed.insert(victim);
            self.takings.kills.push_back((deadline, victim, app));
            self.takings.claim(clearing.node, app, task.size);
            self.outbox.push_back(Proposal::Warn { victim, serves: Beneficiary::App(app), deadline });
        }
    }
}

/// The first that needs no master, or else the first that needs the fewest.
fn fewest_masters(clearings: impl Iterator<Item = Clearing>) -> Option<Clearing> {
    let mut best: Option<Clearing> = None;
    for clearing in clearings {
        if clearing.masters == 0 {
            return Some(clearing);
        }
        best = best.filter(|best| best.masters <= clearing.masters).or(Some(clearing));
    }
    best
}
