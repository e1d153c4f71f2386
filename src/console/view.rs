//! One table on screen: its query, its cursor and its marks.

use std::collections::HashSet;
use std::sync::Arc;

use crate::listing::column::{Importance, Row, RowId};
use crate::listing::filter::FilterError;
use crate::listing::topics::{Topic, TopicKind};
use crate::listing::{Listing, Query, Sort, view_filter};
use crate::model::event::Subject;
use crate::model::snapshot::Snapshot;

#[derive(Clone)]
pub struct TableView {
    pub query: Query,
    pub filter_text: String,
    pub listing: Option<Arc<Listing>>,
    pub build: Build,
    /// Where the cursor is. `anchor` is what it is on, and wins when the rows change.
    pub index: usize,
    anchor: Option<RowId>,
    top: usize,
    pub marks: HashSet<Subject>,
    pub columns: Columns,
}

/// Whether `listing` is what the query and the snapshot would give now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Current,
    Due,
    /// On another thread, under this ticket.
    Running(u64),
    /// Running, and out of date already.
    Overtaken(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Columns {
    Usual,
    Wide,
    Chosen(Vec<usize>),
}

impl TableView {
    pub fn new(topic: Topic, columns: Columns) -> Self {
        Self {
            query: Query::all(topic),
            filter_text: String::new(),
            listing: None,
            build: Build::Due,
            index: 0,
            anchor: None,
            top: 0,
            marks: HashSet::new(),
            columns,
        }
    }

    pub fn kind(&self) -> TopicKind {
        self.query.topic.kind()
    }

    pub fn rows(&self) -> &[Arc<dyn Row>] {
        self.listing.as_ref().map_or(&[], |listing| &listing.rows)
    }

    pub fn row(&self) -> Option<&Arc<dyn Row>> {
        self.rows().get(self.index)
    }

    pub fn subject(&self) -> Option<Subject> {
        self.row()?.subject()
    }

    /// The columns to show if there is room, by index.
    pub fn wanted_columns(&self) -> Vec<usize> {
        let up_to = |least| self.listing.as_ref().map(|listing| listing.filled_columns(least)).unwrap_or_default();
        match &self.columns {
            Columns::Usual => up_to(Importance::Minor),
            Columns::Wide => up_to(Importance::Wide),
            Columns::Chosen(chosen) => chosen.clone(),
        }
    }

    pub fn invalidate(&mut self) {
        self.build = match self.build {
            Build::Running(ticket) | Build::Overtaken(ticket) => Build::Overtaken(ticket),
            Build::Current | Build::Due => Build::Due,
        };
    }

    /// While `text` is not a filter, the last one that was stays in force.
    pub fn set_filter(&mut self, text: &str) -> Result<(), FilterError> {
        self.query.filter = view_filter::parse(text, self.kind())?;
        self.filter_text = text.trim().to_owned();
        self.invalidate();
        Ok(())
    }

    pub fn set_sort(&mut self, sort: Option<Sort>) {
        self.query.sort = sort;
        self.invalidate();
    }

    /// Takes new rows. The cursor stays on its row or, if that has gone, moves to a neighbour.
    pub fn accept(&mut self, mut listing: Listing, snapshot: &Snapshot) {
        // A column never narrows while it is on screen, or the table would jump with every refresh.
        for (extent, before) in listing.extents.iter_mut().zip(self.listing.iter().flat_map(|listing| &listing.extents))
        {
            *extent = extent.map(|now| now.max(before.unwrap_or(0)));
        }
        let is_feed = matches!(self.kind(), TopicKind::Events | TopicKind::Preemptions | TopicKind::Actions);
        let follows_the_newest = is_feed && self.index == 0 && self.query.sort.is_none();
        let place = |id: &RowId| match listing.rows.get(self.index) {
            Some(row) if row.id() == *id => Some(self.index),
            _ => listing.position(id),
        };
        let neighbours = [self.index + 1, self.index.wrapping_sub(1)].into_iter().filter_map(|at| self.rows().get(at));
        let found = self.anchor.iter().cloned().chain(neighbours.map(|row| row.id())).find_map(|id| place(&id));
        let index = if follows_the_newest { 0 } else { found.unwrap_or(self.index) };
        if listing.status.read_at().is_some() {
            self.marks.retain(|subject| snapshot.contains(subject));
        }
        self.listing = Some(Arc::new(listing));
        if !self.rows().is_empty() {
            self.point_at(index);
        }
    }

    pub fn point_at(&mut self, index: usize) {
        self.index = index.min(self.rows().len().saturating_sub(1));
        self.anchor = self.row().map(|row| row.id());
    }

    /// The first of `height` rows on screen.
    pub fn top(&self, height: usize) -> usize {
        let least = (self.index + 1).saturating_sub(height);
        self.top.min(self.rows().len().saturating_sub(height)).min(self.index).max(least)
    }

    pub fn settle_scroll(&mut self, height: usize) {
        self.top = self.top(height);
    }

    /// Only what an action can take several of.
    pub fn markable(row: &dyn Row) -> Option<Subject> {
        match row.id() {
            RowId::Subject(subject @ (Subject::Node(_) | Subject::App(_) | Subject::Task(_))) => Some(subject),
            _ => None,
        }
    }

    pub fn is_marked(&self, row: &dyn Row) -> bool {
        !self.marks.is_empty() && Self::markable(row).is_some_and(|subject| self.marks.contains(&subject))
    }

    /// What an action takes: the marked rows, or else the one under the cursor.
    pub fn targets(&self) -> Vec<Subject> {
        let mut targets: Vec<_> = self.marks.iter().cloned().collect();
        targets.sort();
        if targets.is_empty() { self.subject().into_iter().collect() } else { targets }
    }

    pub fn hidden_marks(&self) -> usize {
        self.marks.len().saturating_sub(self.rows().iter().filter(|row| self.is_marked(row.as_ref())).count())
    }
}
