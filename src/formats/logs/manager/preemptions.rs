//! Keeps track of preemptions, and infers whom each one served.
//!
//! No line says whom a preemption serves. The log does show who got the victim's place: the next container on its node.

use std::time::Duration;

use super::ManagerHistory;
use super::ids::ContainerKey;
use super::records::{ContainerIndex, LoggedChange, LoggedSuccessor, NEVER, PreemptionRecord};
use crate::formats::logs::fields::LoggedSize;
use crate::model::time::Time;

/// A victim's place that stays empty for this long has served nobody.
const PLACE_TAKEN_WITHIN: Duration = Duration::from_mins(2);
/// Where allocations are logged without nodes, a container that is allocated this soon after the node reported the victim's end is
/// taken to be on that node. The scheduler does both while it handles one heartbeat.
const SAME_HEARTBEAT: Duration = Duration::from_millis(100);
/// An app's preemptions that are closer together than this make one event.
const ONE_RUN: Duration = Duration::from_secs(10);

impl ManagerHistory {
    /// The index of the preemption of the container `key`, which begins now unless it has begun before.
    pub(super) fn preemption(&mut self, key: ContainerKey, at: Time) -> usize {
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

    pub(super) fn preempt(&mut self, key: ContainerKey, size: LoggedSize, at: Time) {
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

    /// Notes that the place of the victim `key` on `node` has become free.
    pub(super) fn vacate(&mut self, key: ContainerKey, node: Option<u32>) {
        let is_open = |preemption: &usize| self.preemptions[*preemption].successor == LoggedSuccessor::NotYet;
        let vacancy = self.open.preemptions.get(&key).copied().filter(is_open);
        if !self.terms.last().is_some_and(|term| term.logs_assignments) {
            self.open.vacancies.extend(vacancy);
        } else if let Some(node) = node {
            self.nodes[node as usize].vacancies.extend(vacancy);
        }
    }

    pub(super) fn take_place_on_node(&mut self, index: ContainerIndex, node: usize, size: LoggedSize, at: Time) {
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

    pub(super) fn take_place_on_unknown_node(&mut self, index: ContainerIndex, at: Time) {
        for vacancy in std::mem::take(&mut self.open.vacancies) {
            if at.since(self.container(self.preemptions[vacancy].victim).freed) <= SAME_HEARTBEAT {
                self.preemptions[vacancy].successor = LoggedSuccessor::App(index.app);
            }
        }
    }

    /// Whether the log would have shown a container that took the victim's place, and shows none.
    pub(super) fn has_stayed_empty(&self, preemption: &PreemptionRecord) -> bool {
        let victim = &self.apps[preemption.victim.app].containers[preemption.victim.container];
        let term = self.terms.iter().rfind(|term| term.from <= preemption.began).filter(|term| term.logs_assignments);
        let is_watched = victim.node.is_some() && victim.freed != NEVER;
        is_watched && term.is_some_and(|term| term.to.unwrap_or(self.latest).since(victim.freed) > PLACE_TAKEN_WITHIN)
    }
}
