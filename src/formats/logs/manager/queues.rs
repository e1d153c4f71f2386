//! The queues that a log names, and the settings that the Capacity Scheduler logs for them.
//!
//! Many lines give only the last part of a queue's path. The rest is taken from whichever line shows it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::message::QueueMessage;
use crate::formats::logs::changes::Changes;
use crate::formats::logs::fields::{LoggedSize, name_after, number_after};
use crate::model::queue::{Limit, Queue, QueuePath, QueueState, Setting};
use crate::model::resources::Resources;
use crate::model::time::Time;

/// The most queues above a queue. A log that shows more is damaged.
pub const DEEPEST_TREE: usize = 32;

/// A queue's settings. Shares are fractions, of the parent or, if they are absolute, of the cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoggedQueueSettings {
    absolute_capacity: Option<f64>,
    absolute_maximum: Option<f64>,
    /// Each limit, with its key and its value in the units of the scheduler's file.
    limits: Vec<(Limit, &'static str, f64)>,
    state: QueueState,
    preemptable: Option<bool>,
}

/// One queue of the log.
pub struct LoggedQueue {
    pub path: QueuePath,
    pub first_seen: Time,
    pub settings: Changes<LoggedQueueSettings>,
    /// Whether only the queue's name is known, so that it is assumed to lie directly below the root.
    is_path_assumed: bool,
}

/// Every queue of the log. A queue keeps its index when its path becomes known.
#[derive(Default)]
pub struct LoggedQueues {
    pub all: Vec<LoggedQueue>,
    by_path: FxHashMap<String, usize>,
    by_name: FxHashMap<String, usize>,
    /// The parents whose settings are being logged, outermost first.
    open_parents: Vec<String>,
}

impl LoggedQueueSettings {
    /// Reads lines such as `capacity = 0.5 [= ...]`.
    pub fn of_leaf(lines: &str) -> Self {
        Self::read(&format!("\n{lines}"), |key| format!("\n{key} = "))
    }

    /// Reads `capacity=0.5, absoluteCapacity=0.5, ...`.
    pub fn of_parent(line: &str) -> Self {
        Self::read(&format!(" {line}"), |key| format!(" {key}="))
    }

    fn read(text: &str, marker: impl Fn(&str) -> String) -> Self {
        // A queue that is sized by weight or by amount has a capacity of zero until nodes have registered.
        let figure = |key| number_after(text, &marker(key)).filter(|figure: &f64| *figure > 0.0 && figure.is_finite());
        let limits = [
            (Limit::Guarantee, "capacity", "capacity", 100.0),
            (Limit::Maximum, "maximum-capacity", "maxCapacity", 100.0),
            (Limit::MastersShare, "maximum-am-resource-percent", "maxAMResourcePerQueuePercent", 1.0),
            (Limit::UserFactor, "user-limit-factor", "userLimitFactor", 1.0),
            (Limit::UserMinimum, "minimum-user-limit-percent", "userLimit", 1.0),
        ];
        let limits =
            limits.into_iter().filter_map(|(limit, key, logged, scale)| Some((limit, key, figure(logged)? * scale)));
        Self {
            // Hadoop 2.7 misspells this one.
            absolute_capacity: figure("absoluteCapacity").or_else(|| figure("asboluteCapacity")),
            absolute_maximum: figure("absoluteMaxCapacity"),
            limits: limits.collect(),
            state: if name_after(text, &marker("state")) == Some("STOPPED") {
                QueueState::Stopped
            } else {
                QueueState::Running
            },
            preemptable: name_after(text, &marker("preemptionDisabled")).map(|disabled| disabled == "false"),
        }
    }

    /// The row of the queue `path` with these settings. `whole` is the size that its shares refer to, if that is known.
    pub fn row(&self, path: QueuePath, whole: Option<LoggedSize>) -> Queue {
        let share = |fraction: Option<f64>| {
            let (whole, fraction) = whole.zip(fraction)?;
            let part = |amount: i32| (f64::from(amount) * fraction) as i64;
            Some(Resources::new(part(whole.memory_mb), part(whole.vcores)))
        };
        let setting = |(limit, key, value): &(Limit, &str, f64)| {
            (
                *limit,
                Setting { name: format!("yarn.scheduler.capacity.{}.{key}", path.raw()).into(), value: Some(*value) },
            )
        };
        Queue {
            guaranteed: share(self.absolute_capacity),
            max: share(self.absolute_maximum),
            settings: self.limits.iter().map(setting).collect::<BTreeMap<_, _>>(),
            state: self.state,
            preemptable: self.preemptable,
            path,
            ..Queue::default()
        }
    }
}

impl LoggedQueues {
    /// The index of the queue that `name` means. `ancestors` are the queues above it, outermost first, if they are known.
    pub fn index_of(&mut self, name: &str, ancestors: &[String], at: Time) -> usize {
        let last_part = |path: &'_ str| path.rsplit('.').next().unwrap_or_default().to_owned();
        if is_whole_path(name) {
            return self.index_of_path(name.to_owned(), at);
        }
        if ancestors.first().is_some_and(|outermost| outermost == "root") {
            let parts: Vec<_> = ancestors.iter().map(String::as_str).chain([name]).map(last_part).collect();
            return self.index_of_path(parts.join("."), at);
        }
        let assumed = format!("root.{name}");
        self.by_name.get(&last_part(name)).copied().unwrap_or_else(|| self.add(&assumed, true, at))
    }

    fn index_of_path(&mut self, path: String, at: Time) -> usize {
        if let Some(index) = self.by_path.get(&path) {
            return *index;
        }
        let name = path.rsplit('.').next().unwrap_or_default();
        let index = match self.by_name.get(name).copied().filter(|index| self.all[*index].is_path_assumed) {
            Some(index) => index,
            None => self.add(&path, false, at),
        };
        self.all[index].path = path.as_str().into();
        self.all[index].is_path_assumed = false;
        self.by_path.insert(path, index);
        index
    }

    fn add(&mut self, path: &str, is_path_assumed: bool, first_seen: Time) -> usize {
        let path = QueuePath::from(path);
        self.by_name.insert(path.name().to_owned(), self.all.len());
        self.all.push(LoggedQueue { path, first_seen, settings: Changes::default(), is_path_assumed });
        self.all.len() - 1
    }

    pub fn add_message(&mut self, message: QueueMessage, at: Time) {
        match message {
            QueueMessage::ParentBegins(name, settings) => {
                if name == "root" || self.open_parents.len() == DEEPEST_TREE {
                    self.open_parents.clear();
                }
                self.configure(name, settings, at);
                self.open_parents.push(name.to_owned());
            }
            QueueMessage::Leaf(name, settings) => self.configure(name, settings, at),
            QueueMessage::Ends(name) => drop(self.open_parents.pop_if(|parent| parent == name)),
        }
    }

    fn configure(&mut self, name: &str, settings: LoggedQueueSettings, at: Time) {
        // A reload logs the queues again, but does not say where each parent ends.
        let known = self.by_name.get(name).copied().filter(|index| !self.all[*index].is_path_assumed);
        let ancestors = self.open_parents.clone();
        let index = known.unwrap_or_else(|| self.index_of(name, &ancestors, at));
        self.all[index].settings.set(at, settings);
    }
}

fn is_whole_path(name: &str) -> bool {
    name == "root" || name.starts_with("root.")
}
