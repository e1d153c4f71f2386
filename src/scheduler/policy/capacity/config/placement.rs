//! Chooses the leaf for a new app, creates that leaf if need be, and checks that the app may be submitted to it.

use rustc_hash::FxHashMap;

use super::mapping::NO_CHOICE;
use super::{
    AutoCreation, CapacityConfig, CapacityQueueConfig, CapacityQueueKind, ConfiguredCapacity, ConfiguredQueueState,
    QueueCreation, QueueOrder,
};
use crate::model::queue::QueuePath;
use crate::scheduler::admission::{Rejection, Submission};

/// The most children that a parent may have before it stops creating them. This is YARN's default.
const MAX_CHILDREN: usize = 1000;

/// Finds a queue by its full path, or by its short name if no other queue has the same one.
#[derive(Clone, Debug, Default)]
pub struct QueueNameIndex(FxHashMap<Box<str>, NameMatch>);

/// The queues that have one name: a single queue, by its position, or several.
#[derive(Clone, Copy, Debug)]
enum NameMatch {
    One(usize),
    Several,
}

/// A leaf that an app may go to.
enum Destination<'a> {
    Existing(usize),
    /// A leaf that has to be created below `parent`. If `new_parent` is set, a parent of that name is created between
    /// the two.
    New {
        parent: usize,
        new_parent: Option<&'a str>,
        leaf: &'a str,
    },
}

impl CapacityConfig {
    /// Appends a queue whose parent has already been added, and returns its position.
    pub fn add(&mut self, queue: CapacityQueueConfig) -> usize {
        let position = self.queues.len();
        if let Some(parent) = queue.parent {
            self.queues[parent].children.push(position);
            if queue.path.name() != "root" {
                let named = self.names.0.entry(queue.path.name().into());
                named.and_modify(|named| *named = NameMatch::Several).or_insert(NameMatch::One(position));
            }
        }
        self.names.0.insert(queue.path.raw().into(), NameMatch::One(position));
        self.queues.push(queue);
        position
    }

    /// The position of a queue, by its full path or by a short name that no other queue has.
    pub fn find(&self, name: &str) -> Option<usize> {
        match self.names.0.get(name)? {
            NameMatch::One(position) => Some(*position),
            NameMatch::Several => None,
        }
    }

    /// Whether `name` is the short name of several queues.
    pub fn is_ambiguous(&self, name: &str) -> bool {
        matches!(self.names.0.get(name), Some(NameMatch::Several))
    }

    /// Iterates over a queue, then its parent, and so on up to `root`.
    pub fn self_and_ancestors(&self, position: usize) -> impl Iterator<Item = &CapacityQueueConfig> {
        std::iter::successors(self.queues.get(position), |queue| self.queues.get(queue.parent?))
    }

    /// Checks that `name` is a leaf, or that a leaf of that name may be created for an app.
    pub fn check_target(&self, name: &str, creation: QueueCreation) -> Result<(), Rejection> {
        match (self.destination(name)?, creation) {
            (Destination::New { .. }, QueueCreation::Forbidden) => {
                Err(Rejection::new(format!("queue {name} does not exist; its mapping rule may not create it")))
            }
            _ => Ok(()),
        }
    }

    /// The position of the app's leaf, which is appended if it has to be created. The limits on the number of apps are
    /// not checked here.
    pub fn place(&mut self, app: &Submission) -> Result<usize, Rejection> {
        let queue = self.mapped_queue(app, if app.queue.is_empty() { NO_CHOICE } else { app.queue.raw() })?;
        match self.destination(&queue)? {
            Destination::Existing(leaf) => self.check_access(app, leaf).map(|()| leaf),
            // YARN finds this out only after the mappings, so none of their fallbacks applies.
            Destination::New { parent, new_parent: Some(_), .. }
                if matches!(self.queues[parent].kind, CapacityQueueKind::Parent(_, AutoCreation::FlexibleLeaves)) =>
            {
                Err(Rejection::new(format!(
                    "queue {queue} cannot be created, as at most two levels are; use a shorter path"
                )))
            }
            Destination::New { parent, new_parent, leaf } => {
                self.check_access(app, parent)?;
                let parent = new_parent.map_or(parent, |name| self.create_parent(parent, name));
                Ok(self.create_leaf(parent, leaf))
            }
        }
    }

    /// Resolves a queue name to a leaf that exists or may be created.
    fn destination<'a>(&self, name: &'a str) -> Result<Destination<'a>, Rejection> {
        let refuse = |why: &str| Err(Rejection::new(format!("queue {name} {why}")));
        let (above, leaf) = name.rsplit_once('.').unwrap_or_default();
        match self.find_below(name) {
            Some(queue) if self.queues[queue].is_leaf() => return Ok(Destination::Existing(queue)),
            Some(_) => return refuse("is a parent queue; submit to a leaf queue below it"),
            None if self.is_ambiguous(name) => return refuse("is the name of several queues; give its full path"),
            None => {}
        }
        let found = self.find_below(above).map(|parent| (parent, None)).or_else(|| {
            let (above, new_parent) = above.rsplit_once('.')?;
            Some((self.find_below(above)?, Some(new_parent)))
        });
        let creatable = found.filter(|&(parent, new_parent)| match self.queues[parent].kind {
            CapacityQueueKind::Parent(_, AutoCreation::Flexible | AutoCreation::FlexibleLeaves) => {
                !leaf.is_empty() && new_parent != Some("")
            }
            CapacityQueueKind::Parent(_, AutoCreation::Legacy) => !leaf.is_empty() && new_parent.is_none(),
            CapacityQueueKind::Parent(_, AutoCreation::Never) | CapacityQueueKind::Leaf(_) => false,
        });
        match creatable {
            None => refuse("does not exist; submit to an existing leaf queue"),
            Some((parent, _)) if self.queues[parent].children.len() >= MAX_CHILDREN => refuse(&format!(
                "cannot be created, as its parent already has {MAX_CHILDREN} children; use one of them"
            )),
            Some((parent, new_parent)) => Ok(Destination::New { parent, new_parent, leaf }),
        }
    }

    /// Like [`CapacityConfig::find`], but a path may also start at the short name of a queue instead of at `root`.
    pub fn find_below(&self, name: &str) -> Option<usize> {
        self.find(name).or_else(|| {
            let (first, rest) = name.split_once('.')?;
            self.find(&format!("{}.{rest}", self.queues[self.find(first)?].path.raw()))
        })
    }

    /// Checks that neither `queue` nor a queue above it is stopped, and that the ACL of one of them lets the user
    /// submit.
    fn check_access(&self, app: &Submission, queue: usize) -> Result<(), Rejection> {
        if let Some(stopped) =
            self.self_and_ancestors(queue).filter(|queue| queue.state == ConfiguredQueueState::Stopped).last()
        {
            return Err(Rejection::new(format!("queue {} is stopped; start it, or use another queue", stopped.path)));
        }
        let grants = |queue: &CapacityQueueConfig| {
            queue.submitters.admits(&app.user, &app.groups) || queue.administrators.admits(&app.user, &app.groups)
        };
        if self.enforces_acls && !self.self_and_ancestors(queue).any(grants) {
            let user = &app.user;
            let path = &self.queues[queue].path;
            return Err(Rejection::new(format!("{user} may not submit to {path}; check its acl_submit_applications")));
        }
        Ok(())
    }

    fn path_below(&self, parent: usize, name: &str) -> QueuePath {
        format!("{}.{name}", self.queues[parent].path.raw()).into()
    }

    fn create_parent(&mut self, parent: usize, name: &str) -> usize {
        let above = &self.queues[parent];
        let order = if let CapacityQueueKind::Parent(order, _) = above.kind { order } else { QueueOrder::default() };
        let child = above.new_child(parent, self.path_below(parent, name)).flexible();
        self.add(CapacityQueueConfig { kind: CapacityQueueKind::Parent(order, AutoCreation::FlexibleLeaves), ..child })
    }

    fn create_leaf(&mut self, parent: usize, name: &str) -> usize {
        let above = &self.queues[parent];
        let path = self.path_below(parent, name);
        let mut leaf = match &above.template {
            Some(template) => CapacityQueueConfig { path, parent: Some(parent), ..(**template).clone() },
            None => above.new_child(parent, path).flexible(),
        };
        // A template's percentage is granted only while the parent has that much left.
        for (partition, share) in &mut leaf.shares {
            let percent = |capacity| if let ConfiguredCapacity::Percent(percent) = capacity { percent } else { 0.0 };
            let taken: f32 =
                above.children.iter().map(|&child| percent(self.queues[child].share(partition).capacity)).sum();
            if taken + percent(share.capacity) > 100.05 {
                share.capacity = ConfiguredCapacity::Percent(0.0);
            }
        }
        self.add(leaf)
    }
}
