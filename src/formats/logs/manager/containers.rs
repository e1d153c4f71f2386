//! Applies the messages about containers: their places and ends, reservations, and preemptions.
//!
//! No line says whom a preemption serves. The log does show who got the victim's place: the next container on its node.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::ManagerHistory;
use super::ids::ContainerKey;
use super::message::{ContainerMessage, ContainerState};
use super::records::{
    ContainerEnding, ContainerIndex, ContainerRecord, LoggedChange, LoggedSuccessor, NEVER, NodeLoad, NodeStatus,
    PreemptionRecord, ReservationRecord,
};
use crate::formats::logs::fields::LoggedSize;
use crate::model::app::AppState;
use crate::model::time::Time;

/// How long after a container has left its node a line can still add to its record.
const KEPT_OPEN_FOR: Duration = Duration::from_mins(1);
/// A victim's place that stays empty for this long has served nobody.
pub const PLACE_TAKEN_WITHIN: Duration = Duration::from_mins(2);
/// If a victim's node is not known, a container that is allocated this soon after the node reported the victim's end is
/// taken to be on that node. The scheduler does both while it handles one heartbeat.
const SAME_HEARTBEAT: Duration = Duration::from_millis(100);
/// An app's preemptions that are closer together than this make one event.
const ONE_RUN: Duration = Duration::from_secs(10);
/// How far back in an app's reservations an open one is looked for.
const RESERVATIONS_SEARCHED: usize = 4_096;

/// What is needed about the containers that lines can still refer to.
#[derive(Default)]
pub struct OpenContainers {
    indexes: FxHashMap<ContainerKey, ContainerIndex>,
    /// The containers that have left their nodes, oldest first.
    freed: VecDeque<(Time, ContainerKey)>,
    /// The index of each victim's preemption.
    preemptions: FxHashMap<ContainerKey, usize>,
    /// The preemptions on unknown nodes whose places have just become free.
    vacancies: Vec<usize>,
    /// The total size of the running containers that have been assigned to a node.
    pub assigned: LoggedSize,
    pub reservations: usize,
}

impl ManagerHistory {
    fn container(&mut self, index: ContainerIndex) -> &mut ContainerRecord {
        &mut self.apps[index.app].containers[index.container]
    }

    fn key_of(&self, index: ContainerIndex) -> ContainerKey {
        let app = &self.apps[index.app];
        ContainerKey { app: app.number, number: app.containers[index.container].number }
    }

    pub(super) fn add_about_container(&mut self, key: ContainerKey, message: &ContainerMessage, at: Time) {
        match *message {
            ContainerMessage::Changed { from, to } => self.change_container(key, from, to, at),
            ContainerMessage::Assigned { size, node, containers, used, available } => {
                let node = self.node_index(node);
                self.assign(key, node, size, at);
                self.note_node_totals(node, NodeLoad { containers, used }, available, at);
            }
            ContainerMessage::Described { size, node, priority, is_master } => {
                let Some(index) = self.open.indexes.get(&key).copied() else { return };
                self.learn_place(index, node, size);
                self.container(index).priority = priority;
                let app = &mut self.apps[index.app];
                if is_master && app.masters.last() != Some(&key.number) {
                    app.masters.push(key.number);
                    app.launched = app.launched.or(Some(at).filter(|_| key.number.attempt == 1));
                }
            }
            ContainerMessage::Reserved { node, size } => {
                let node = self.node_index(node) as u32;
                let reservation = self.reservation(key, at);
                reservation.node = Some(node);
                reservation.size = size.or(reservation.size);
            }
            ContainerMessage::Recovered { size, created, priority } => {
                let index = self.start(key, at);
                let container = self.container(index);
                *container = ContainerRecord { size: Some(size), created, priority, ..*container };
            }
            ContainerMessage::Warned => drop(self.preemption(key, at)),
            ContainerMessage::WarnedForResize => {
                let preemption = self.preemption(key, at);
                self.preemptions[preemption].successor = LoggedSuccessor::Drain;
            }
            ContainerMessage::Preempted { size } => self.preempt(key, size, at),
            ContainerMessage::Freed { place } => {
                let Some(index) = self.open.indexes.get(&key).copied() else { return };
                place.into_iter().for_each(|(node, size)| self.learn_place(index, node, size));
                if self.container(index).ending != ContainerEnding::NotYet {
                    self.free(index, at);
                }
            }
        }
    }

    fn change_container(&mut self, key: ContainerKey, from: ContainerState, to: ContainerState, at: Time) {
        let ending = match (from, to) {
            (_, ContainerState::Reserved) => {
                self.reservation(key, at);
                return;
            }
            // A recovered container goes from new to running.
            (ContainerState::New | ContainerState::Reserved, ContainerState::Allocated | ContainerState::Running) => {
                let index = self.start(key, at);
                self.container(index).created.get_or_insert(at);
                return self.take_place_on_unknown_node(index, at);
            }
            (ContainerState::Reserved, _) => return self.end_reservation(key, at),
            // The container ended while no manager was active, and is recovered only to report that.
            (ContainerState::New, _) => {
                let Some(index) = self.open.indexes.get(&key).copied() else { return };
                let start = self.container(index).start;
                return self.end(index, ContainerEnding::Completed, from, start);
            }
            (_, ContainerState::Completed) => ContainerEnding::Completed,
            (_, ContainerState::Released) => ContainerEnding::Released,
            (_, ContainerState::Expired) => ContainerEnding::Expired,
            (_, ContainerState::Killed) => ContainerEnding::Killed,
            (
                _,
                ContainerState::New | ContainerState::Allocated | ContainerState::Acquired | ContainerState::Running,
            ) => return,
        };
        let index = self.started_or_earlier(key, at);
        self.end(index, ending, from, at);
    }

    /// Opens the record of a container that counts from `at`, unless it is open already.
    fn start(&mut self, key: ContainerKey, at: Time) -> ContainerIndex {
        while let Some((_, closed)) = self.open.freed.pop_front_if(|(freed, _)| at.since(*freed) > KEPT_OPEN_FOR) {
            self.open.indexes.remove(&closed);
            self.open.preemptions.remove(&closed);
        }
        if let Some(index) = self.open.indexes.get(&key) {
            return *index;
        }
        let state = if key.number.serial == 1 { AppState::Accepted } else { AppState::Running };
        let app = self.live_app_index(key.app, state, at);
        let containers = &mut self.apps[app].containers;
        containers.push(ContainerRecord {
            number: key.number,
            start: at,
            end: NEVER,
            freed: NEVER,
            created: None,
            ending: ContainerEnding::NotYet,
            size: None,
            node: None,
            priority: None,
        });
        let index = ContainerIndex { app, container: containers.len() - 1 };
        self.open.indexes.insert(key, index);
        index
    }

    /// The record of a container that is ending. One whose start is not in the log never counts as running, because it is
    /// part of what is unattributed.
    fn started_or_earlier(&mut self, key: ContainerKey, at: Time) -> ContainerIndex {
        self.open.indexes.get(&key).copied().unwrap_or_else(|| {
            self.live_app_index(key.app, AppState::Running, at);
            let index = self.start(key, at);
            self.container(index).start = NEVER;
            index
        })
    }

    fn assign(&mut self, key: ContainerKey, node: usize, size: LoggedSize, at: Time) {
        let index = self.start(key, at);
        let container = self.container(index);
        if container.node.is_some() || container.start == NEVER || container.ending != ContainerEnding::NotYet {
            return;
        }
        container.size = Some(size);
        container.node = Some(node as u32);
        self.count_on_node(index);
        // Two small victims can make room for one large container, and one large victim for several.
        let mut room_taken = LoggedSize::default();
        while room_taken.memory_mb < size.memory_mb
            && let Some(vacancy) = self.nodes[node].vacancies.pop()
        {
            let victim = *self.container(self.preemptions[vacancy].victim);
            if at.since(victim.freed) <= PLACE_TAKEN_WITHIN {
                self.preemptions[vacancy].successor = LoggedSuccessor::App(index.app);
                room_taken = room_taken.plus(victim.size.unwrap_or(size));
            }
        }
    }

    fn count_on_node(&mut self, index: ContainerIndex) {
        let ContainerRecord { size: Some(size), node: Some(node), .. } = *self.container(index) else { return };
        self.nodes[node as usize].load.add(size);
        self.open.assigned = self.open.assigned.plus(size);
    }

    fn take_place_on_unknown_node(&mut self, index: ContainerIndex, at: Time) {
        for vacancy in std::mem::take(&mut self.open.vacancies) {
            if at.since(self.container(self.preemptions[vacancy].victim).freed) <= SAME_HEARTBEAT {
                self.preemptions[vacancy].successor = LoggedSuccessor::App(index.app);
            }
        }
    }

    fn learn_place(&mut self, index: ContainerIndex, node: &str, size: LoggedSize) {
        let node = self.node_index(node) as u32;
        let container = self.container(index);
        if container.node.is_none() {
            container.size = Some(size);
            container.node = Some(node);
            if container.start != NEVER && container.ending == ContainerEnding::NotYet {
                self.count_on_node(index);
            }
        }
    }

    pub(super) fn learn_size(&mut self, key: ContainerKey, size: LoggedSize) {
        if let Some(index) = self.open.indexes.get(&key).copied() {
            self.container(index).size.get_or_insert(size);
        }
    }

    fn end(&mut self, index: ContainerIndex, ending: ContainerEnding, from: ContainerState, at: Time) {
        let preemption = self.open.preemptions.get(&self.key_of(index));
        let is_preempted = preemption.is_some_and(|preemption| self.preemptions[*preemption].preempted.is_some());
        let container = self.container(index);
        if container.ending != ContainerEnding::NotYet {
            return;
        }
        container.end = at;
        container.ending = if is_preempted { ContainerEnding::Preempted } else { ending };
        let ContainerRecord { node, size, start, .. } = *container;
        if let Some(size) = size.filter(|_| node.is_some() && start != NEVER) {
            self.open.assigned = self.open.assigned.minus(size);
        }
        // A node counts a container that it has launched until it reports that the process has ended.
        let is_stopping =
            from == ContainerState::Running && matches!(ending, ContainerEnding::Killed | ContainerEnding::Released);
        match node.map(|node| &mut self.nodes[node as usize]) {
            Some(node) if is_stopping && node.status.latest().is_some_and(NodeStatus::is_scheduled) => {
                node.stopping.push(index)
            }
            None if is_stopping && is_preempted => {}
            _ => self.free(index, at),
        }
    }

    /// Stops counting an ended container on its node.
    pub(super) fn free(&mut self, index: ContainerIndex, at: Time) {
        let key = self.key_of(index);
        let container = self.container(index);
        if container.freed != NEVER {
            return;
        }
        container.freed = at;
        let ContainerRecord { node, size, start, ending, .. } = *container;
        self.open.freed.push_back((at, key));
        let vacancy = self.open.preemptions.get(&key).copied().filter(|preemption| {
            ending == ContainerEnding::Preempted && self.preemptions[*preemption].successor == LoggedSuccessor::NotYet
        });
        let Some(node) = node.map(|node| &mut self.nodes[node as usize]) else {
            return self.open.vacancies.extend(vacancy);
        };
        node.vacancies.extend(vacancy);
        node.stopping.retain(|stopping| *stopping != index);
        if let Some(used) = size.filter(|_| start != NEVER) {
            node.load = node.load.minus(NodeLoad { containers: 1, used });
        }
    }

    /// The index of the preemption of the container `key`, which begins now unless it has begun before.
    fn preemption(&mut self, key: ContainerKey, at: Time) -> usize {
        let victim = self.started_or_earlier(key, at);
        *self.open.preemptions.entry(key).or_insert_with(|| {
            self.preemptions.push(PreemptionRecord {
                victim,
                began: at,
                preempted: None,
                successor: LoggedSuccessor::NotYet,
            });
            self.preemptions.len() - 1
        })
    }

    fn preempt(&mut self, key: ContainerKey, size: LoggedSize, at: Time) {
        let index = self.preemption(key, at);
        self.learn_size(key, size);
        if self.preemptions[index].preempted.is_some() {
            return;
        }
        self.preemptions[index].preempted = Some(at);
        let of_app = &mut self.apps[self.preemptions[index].victim.app].preemptions;
        let previous = of_app.last().and_then(|previous| self.preemptions[*previous].preempted);
        of_app.push(index);
        if previous.is_none_or(|previous| at.since(previous) >= ONE_RUN) {
            self.changes.push((at, LoggedChange::Preemption(index)));
        }
    }

    /// The positions of an app's open reservations, oldest first.
    fn open_reservations(&self, app: usize) -> impl Iterator<Item = usize> {
        let all = &self.apps[app].reservations;
        (all.len().saturating_sub(RESERVATIONS_SEARCHED)..all.len()).filter(|position| all[*position].end == NEVER)
    }

    /// The open reservation for the container `key`, which begins now unless it has begun before.
    fn reservation(&mut self, key: ContainerKey, at: Time) -> &mut ReservationRecord {
        let app = self.live_app_index(key.app, AppState::Running, at);
        let open =
            self.open_reservations(app).find(|position| self.apps[app].reservations[*position].number == key.number);
        let reservations = &mut self.apps[app].reservations;
        let position = open.unwrap_or(reservations.len());
        if open.is_none() {
            reservations.push(ReservationRecord { number: key.number, start: at, end: NEVER, node: None, size: None });
            self.open.reservations += 1;
        }
        &mut reservations[position]
    }

    fn close_reservation(&mut self, app: usize, position: usize, at: Time) {
        self.apps[app].reservations[position].end = at;
        self.open.reservations = self.open.reservations.saturating_sub(1);
    }

    fn end_reservation(&mut self, key: ContainerKey, at: Time) {
        let Some(app) = self.app_indexes.get(&key.app).copied() else { return };
        let open =
            self.open_reservations(app).find(|position| self.apps[app].reservations[*position].number == key.number);
        open.into_iter().for_each(|position| self.close_reservation(app, position, at));
    }

    /// Ends an app's reservation of `node`. Later releases of the Capacity Scheduler name the node only here, so the oldest
    /// reservation of an unknown node is taken to be that one.
    pub(super) fn end_reservation_on(&mut self, app: usize, node: &str, at: Time) {
        let node = Some(self.node_index(node) as u32);
        let with_node =
            |node| self.open_reservations(app).find(|position| self.apps[app].reservations[*position].node == node);
        if let Some(position) = with_node(node).or_else(|| with_node(None)) {
            self.apps[app].reservations[position].node = node;
            self.close_reservation(app, position, at);
        }
    }

    pub(super) fn end_reservations(&mut self, app: usize, at: Time) {
        for position in self.open_reservations(app).collect::<Vec<_>>() {
            self.close_reservation(app, position, at);
        }
    }

    pub(super) fn forget_containers(&mut self, at: Time) {
        for index in std::mem::take(&mut self.open).indexes.into_values() {
            let container = self.container(index);
            container.freed = container.freed.min(at);
            if container.ending == ContainerEnding::NotYet {
                container.end = at;
                container.ending = ContainerEnding::Unseen;
            }
        }
    }
}
