//! What is going to happen, in order of time and then of booking.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use crate::model::time::Time;

pub struct Agenda<T> {
    /// No instant is empty.
    instants: BTreeMap<Time, VecDeque<T>>,
}

impl<T> Agenda<T> {
    pub fn new() -> Self {
        Self { instants: BTreeMap::new() }
    }

    pub fn book(&mut self, time: Time, item: T) {
        match self.instants.entry(time) {
            Entry::Occupied(mut instant) => instant.get_mut().push_back(item),
            Entry::Vacant(instant) => _ = instant.insert([item].into()),
        }
    }

    pub fn peek(&self) -> Option<(Time, &T)> {
        let (time, items) = self.instants.first_key_value()?;
        Some((*time, items.front()?))
    }

    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        let mut instant = self.instants.first_entry().filter(|instant| *instant.key() <= now)?;
        let item = instant.get_mut().pop_front();
        if instant.get().is_empty() {
            instant.remove();
        }
        item
    }
}
