//! The live apps.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use rustc_hash::FxHashMap;

use super::account::Account;
use crate::model::app::AppPriority;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::keys::{AppKey, AskKey, HostKey, LeafKey, PartitionKey, Turn};

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    pub name: Text,
    pub user: Text,
    pub queue: LeafKey,
    pub priority: Option<AppPriority>,
    /// Where its tasks run.
    pub partition: PartitionKey,
    pub submitted: Time,
    /// When its queue's lifetime for apps runs out.
    pub expires: Option<Time>,
    /// Hosts that it refuses.
    pub avoided: Vec<HostKey>,
    /// Those with pending tasks.
    pub asks: BTreeMap<Turn, AskKey>,
    pub account: Account,
}

/// Found by hash, because every placement looks one up, and listed in order of submission.
#[derive(Default)]
pub struct Apps {
    by_key: FxHashMap<AppKey, Box<App>>,
    order: BTreeSet<AppKey>,
}

impl Apps {
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn contains_key(&self, key: &AppKey) -> bool {
        self.by_key.contains_key(key)
    }

    pub fn get(&self, key: &AppKey) -> Option<&App> {
        self.by_key.get(key).map(Box::as_ref)
    }

    pub fn keys(&self) -> impl Iterator<Item = &AppKey> {
        self.order.iter()
    }

    pub fn values(&self) -> impl Iterator<Item = &App> {
        self.keys().map(|key| &self[key])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&AppKey, &App)> {
        self.keys().map(|key| (key, &self[key]))
    }

    pub(in crate::scheduler) fn get_mut(&mut self, key: &AppKey) -> Option<&mut App> {
        self.by_key.get_mut(key).map(Box::as_mut)
    }

    pub(in crate::scheduler) fn insert(&mut self, key: AppKey, app: App) {
        self.order.insert(key);
        self.by_key.insert(key, Box::new(app));
    }

    pub(in crate::scheduler) fn remove(&mut self, key: &AppKey) -> Option<Box<App>> {
        self.order.remove(key);
        self.by_key.remove(key)
    }
}

impl Index<&AppKey> for Apps {
    type Output = App;

    fn index(&self, key: &AppKey) -> &App {
        &self.by_key[key]
    }
}
