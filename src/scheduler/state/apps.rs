//! The apps that have been admitted and have not ended.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use rustc_hash::FxHashMap;

use super::usage::UsageAccount;
use crate::model::app::AppPriority;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::ids::{AppKey, AskKey, AskOrder, HostKey, LeafKey, PartitionKey};

/// An app, as the scheduler knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct SchedulerApp {
    pub name: Text,
    pub user: Text,
    pub queue: LeafKey,
    pub priority: Option<AppPriority>,
    /// The partition in which the app's tasks run.
    pub partition: PartitionKey,
    pub submitted: Time,
    /// When the app reaches its queue's lifetime for apps.
    pub expires: Option<Time>,
    /// The hosts that the app has blacklisted.
    pub avoided: Vec<HostKey>,
    /// The app's asks that still have pending tasks, with the most urgent first.
    pub asks: BTreeMap<AskOrder, AskKey>,
    pub account: UsageAccount,
}

/// The live apps. They are found by hash, because every placement looks one up, and are listed in order of submission.
#[derive(Default)]
pub struct Apps {
    by_key: FxHashMap<AppKey, Box<SchedulerApp>>,
    order: BTreeSet<AppKey>,
}

impl Apps {
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn contains_key(&self, key: &AppKey) -> bool {
        self.by_key.contains_key(key)
    }

    pub fn get(&self, key: &AppKey) -> Option<&SchedulerApp> {
        self.by_key.get(key).map(Box::as_ref)
    }

    pub fn keys(&self) -> impl Iterator<Item = &AppKey> {
        self.order.iter()
    }

    pub fn values(&self) -> impl Iterator<Item = &SchedulerApp> {
        self.keys().map(|key| &self[key])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&AppKey, &SchedulerApp)> {
        self.keys().map(|key| (key, &self[key]))
    }

    pub(in crate::scheduler) fn get_mut(&mut self, key: &AppKey) -> Option<&mut SchedulerApp> {
        self.by_key.get_mut(key).map(Box::as_mut)
    }

    pub(in crate::scheduler) fn insert(&mut self, key: AppKey, app: SchedulerApp) {
        self.order.insert(key);
        self.by_key.insert(key, Box::new(app));
    }

    pub(in crate::scheduler) fn remove(&mut self, key: &AppKey) -> Option<Box<SchedulerApp>> {
        self.order.remove(key);
        self.by_key.remove(key)
    }
}

impl Index<&AppKey> for Apps {
    type Output = SchedulerApp;

    fn index(&self, key: &AppKey) -> &SchedulerApp {
        &self.by_key[key]
    }
}
