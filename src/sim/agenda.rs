//! What is going to happen, in order of time and then of booking.

use std::collections::BTreeMap;

use crate::model::time::Time;

/// The items of an instant are chained through one vector, so that a booking seldom allocates.
pub struct Agenda<T> {
    instants: BTreeMap<Time, Chain>,
    /// Each with the position of the next in its chain.
    cells: Vec<(T, u32)>,
    vacant: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Chain {
    first: u32,
    last: u32,
}

impl<T: Copy> Agenda<T> {
    pub fn new() -> Self {
        Self { instants: BTreeMap::new(), cells: Vec::new(), vacant: Vec::new() }
    }

    pub fn book(&mut self, time: Time, item: T) {
        let cell = self.vacant.pop().unwrap_or(self.cells.len() as u32);
        match self.cells.get_mut(cell as usize) {
            Some(vacant) => *vacant = (item, cell),
            None => self.cells.push((item, cell)),
        }
        let new = Chain { first: cell, last: cell };
        // Like tasks that start together end together, after all the others.
        let chain = match self.instants.last_entry().filter(|latest| *latest.key() == time) {
            Some(latest) => latest.into_mut(),
            None => self.instants.entry(time).or_insert(new),
        };
        self.cells[std::mem::replace(&mut chain.last, cell) as usize].1 = cell;
    }

    pub fn peek(&self) -> Option<(Time, &T)> {
        let (time, chain) = self.instants.first_key_value()?;
        Some((*time, &self.cells[chain.first as usize].0))
    }

    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        let mut instant = self.instants.first_entry().filter(|instant| *instant.key() <= now)?;
        let Chain { first, last } = *instant.get();
        let (item, next) = self.cells[first as usize];
        if first == last {
            instant.remove();
        } else {
            instant.get_mut().first = next;
        }
        self.vacant.push(first);
        Some(item)
    }
}
