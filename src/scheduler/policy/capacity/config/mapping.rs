//! Queue mappings: the rules that choose an app's queue from its user, its groups or its name.
//!
//! This corresponds to YARN's `CSMappingPlacementRule`, which serves both `queue-mappings` and the rules in JSON.

use super::CapacityConfig;
use crate::model::text::Text;
use crate::scheduler::admission::{Rejection, Submission};

/// What an app gives as its queue to leave the choice to the rules.
pub const NO_CHOICE: &str = "default";
const DEFAULT_QUEUE: &str = "root.default";

/// One rule. The rules are tried in order, until one places the app or rejects it.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueMapping {
    pub applies_to: MappingSubject,
    pub action: MappingAction,
    pub fallback: MappingFallback,
}

/// Whose apps a queue mapping applies to.
#[derive(Clone, Debug, PartialEq)]
pub enum MappingSubject {
    Everyone,
    User(Text),
    Group(Text),
    /// The apps with this name.
    App(Text),
}

/// What a rule does with an app. Any part of a queue's path can be a variable, such as `%user`.
#[derive(Clone, Debug, PartialEq)]
pub enum MappingAction {
    Place(Text, QueueCreation),
    /// Places the app in the queue that it names, taken as a path from `root`. YARN has no such rule.
    PlaceBelowRoot,
    /// Changes the queue that `%default` stands for in the later rules.
    SetDefault(Text),
    Reject,
}

/// Whether a rule may have its queue created, below a parent that creates its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueCreation {
    Allowed,
    Forbidden,
}

/// What happens to an app if the queue of a rule cannot take it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MappingFallback {
    /// The next rule is tried.
    #[default]
    Skip,
    PlaceDefault,
    Reject,
}

impl QueueMapping {
    /// A rule as `queue-mappings` has them.
    pub fn legacy(applies_to: MappingSubject, queue: &str) -> Self {
        let action = MappingAction::Place(queue.into(), QueueCreation::Allowed);
        Self { applies_to, action, fallback: MappingFallback::PlaceDefault }
    }
}

/// The values of the rules' variables for one app.
struct MappingVariables<'a> {
    config: &'a CapacityConfig,
    app: &'a Submission,
    asked: &'a str,
    default_queue: String,
}

/// A user's or a group's name as the name of a queue, which cannot have dots.
fn as_queue_name(name: &Text) -> String {
    name.raw().replace('.', "_dot_")
}

impl MappingVariables<'_> {
    /// `path` with each part that is a variable replaced. A variable that has no value leaves an empty part.
    fn fill(&self, path: &Text) -> String {
        let mut parts = Vec::<String>::new();
        for part in path.raw().split('.') {
            parts.push(match part {
                "%user" => as_queue_name(&self.app.user),
                "%primary_group" => self.app.groups.first().map(as_queue_name).unwrap_or_default(),
                "%secondary_group" => self.secondary_group(&parts).unwrap_or_default(),
                "%application" => self.app.name.raw().to_owned(),
                "%specified" if self.asked == NO_CHOICE => String::new(),
                "%specified" => self.asked.to_owned(),
                "%default" => self.default_queue.clone(),
                fixed => fixed.to_owned(),
            });
        }
        parts.join(".")
    }

    /// The first of the user's further groups that has a queue of its name right below the path `above`.
    fn secondary_group(&self, above: &[String]) -> Option<String> {
        let has_queue =
            |group: &String| self.config.find(&[above, std::slice::from_ref(group)].concat().join(".")).is_some();
        self.app.groups.iter().skip(1).map(as_queue_name).find(has_queue)
    }

    fn matches(&self, subject: &MappingSubject) -> bool {
        match subject {
            MappingSubject::Everyone => true,
            MappingSubject::User(user) => *user == self.app.user,
            MappingSubject::Group(group) => self.app.groups.contains(group),
            MappingSubject::App(name) => self.fill(name) == self.app.name.raw(),
        }
    }
}

impl CapacityConfig {
    /// The queue that the rules give `app`, or else the one that it has `asked` for.
    pub(super) fn mapped_queue(&self, app: &Submission, asked: &str) -> Result<String, Rejection> {
        if !self.mappings_override && asked != NO_CHOICE {
            return Ok(asked.to_owned());
        }
        let mut variables = MappingVariables { config: self, app, asked, default_queue: DEFAULT_QUEUE.to_owned() };
        for (number, mapping) in (1..).zip(&self.mappings) {
            let (queue, creation) = match &mapping.action {
                _ if !variables.matches(&mapping.applies_to) => continue,
                MappingAction::Place(path, creation) => (variables.fill(path), *creation),
                MappingAction::PlaceBelowRoot => {
                    (format!("root.{}", asked.strip_prefix("root.").unwrap_or(asked)), QueueCreation::Allowed)
                }
                MappingAction::SetDefault(path) => {
                    variables.default_queue = variables.fill(path);
                    continue;
                }
                MappingAction::Reject => {
                    return Err(Rejection::new(format!(
                        "mapping rule {number} rejects it; ask an admin which queue to use"
                    )));
                }
            };
            let Err(why) = self.check_target(&queue, creation) else { return Ok(queue) };
            match mapping.fallback {
                MappingFallback::Skip => {}
                MappingFallback::PlaceDefault => {
                    self.check_target(&variables.default_queue, QueueCreation::Forbidden).map_err(|_| why)?;
                    return Ok(variables.default_queue);
                }
                MappingFallback::Reject => return Err(why),
            }
        }
        Ok(asked.to_owned())
    }
}
