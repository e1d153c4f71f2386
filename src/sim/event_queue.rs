//! The queue of a simulation's future events.

use std::collections::BTreeMap;

use crate::model::time::Time;

/// A queue that yields its items in order of time, and items with the same time in the order in which they were added.
///
/// The items of one instant form a linked list inside one shared vector, so adding an item seldom allocates.
pub struct EventQueue<T> {
    instants: BTreeMap<Time, CellList>,
    /// The items, each with the index of the next item in its list.
    cells: Vec<(T, u32)>,
    /// The indexes of the cells that can be reused.
    vacant: Vec<u32>,
}

/// The two ends of the list of one instant's items, as indexes of cells.
#[derive(Clone, Copy)]
struct CellList {
    first: u32,
    last: u32,
}

impl<T: Copy> EventQueue<T> {
    pub fn new() -> Self {
        Self { instants: BTreeMap::new(), cells: Vec::new(), vacant: Vec::new() }
    }

    pub fn schedule(&mut self, time: Time, item: T) {
        let cell = self.vacant.pop().unwrap_or(self.cells.len() as u32);
        match self.cells.get_mut(cell as usize) {
            Some(vacant) => *vacant = (item, cell),
            None => self.cells.push((item, cell)),
        }
        let new = CellList { first: cell, last: cell };
        // Similar tasks that start together also end together, after all the others, so try the latest instant first.
        let list = match self.instants.last_entry().filter(|latest| *latest.key() == time) {
            Some(latest) => latest.into_mut(),
            None => self.instants.entry(time).or_insert(new),
        };
        self.cells[std::mem::replace(&mut list.last, cell) as usize].1 = cell;
    }

    pub fn peek(&self) -> Option<(Time, &T)> {
        let (time, list) = self.instants.first_key_value()?;
        Some((*time, &self.cells[list.first as usize].0))
    }

    /// Takes the first item, if its time is `now` or earlier.
    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        let mut instant = self.instants.first_entry().filter(|instant| *instant.key() <= now)?;
        let CellList { first, last } = *instant.get();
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
