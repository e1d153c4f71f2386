//! Which leaf an app goes to, and whether it is let in.

use rustc_hash::FxHashMap;

use super::{Capacity, Config, Creation, Kind, Party, Queue, QueueOrder, State};
use crate::model::queue::QueuePath;
use crate::model::text::Text;
use crate::scheduler::admission::{Rejection, Submission};

const DEFAULT_QUEUE: &str = "root.default";
/// Of a parent that makes its children: YARN's default.
const MOST_CHILDREN: usize = 1000;

/// Finds a queue by its path, or by its last name if no other has that.
#[derive(Clone, Debug, Default)]
pub struct Names(FxHashMap<Box<str>, Named>);

#[derive(Clone, Copy, Debug)]
enum Named {
    One(usize),
    Several,
}

/// A leaf that an app may go to.
enum Destination<'a> {
    Existing(usize),
    /// To be made, with a new parent between the two if there is a `branch`.
    New {
        parent: usize,
        branch: Option<&'a str>,
        leaf: &'a str,
    },
}

impl Config {
    /// Appends a queue whose parent is there already, and gives its position.
    pub fn add(&mut self, queue: Queue) -> usize {
        let position = self.queues.len();
        if let Some(parent) = queue.parent {
            self.queues[parent].children.push(position);
            if queue.path.name() != "root" {
                let named = self.names.0.entry(queue.path.name().into());
                named.and_modify(|named| *named = Named::Several).or_insert(Named::One(position));
            }
        }
        self.names.0.insert(queue.path.raw().into(), Named::One(position));
        self.queues.push(queue);
        position
    }

    /// By its path, or by a last name that no other queue has.
    pub fn find(&self, name: &str) -> Option<usize> {
        match self.names.0.get(name)? {
            Named::One(position) => Some(*position),
            Named::Several => None,
        }
    }

    pub fn is_ambiguous(&self, name: &str) -> bool {
        matches!(self.names.0.get(name), Some(Named::Several))
    }

    /// A queue, then its parent, and so on to `root`.
    pub fn lineage(&self, position: usize) -> impl Iterator<Item = &Queue> {
        std::iter::successors(self.queues.get(position), |queue| self.queues.get(queue.parent?))
    }

    /// Whether `name` is a leaf, or would be made one for an app.
    pub fn check_target(&self, name: &str) -> Result<(), Rejection> {
        self.destination(name).map(drop)
    }

    /// The app's leaf, which is appended if it has to be made. The limits on apps are not checked here.
    pub fn place(&mut self, app: &Submission) -> Result<usize, Rejection> {
        let asked = if app.queue.is_empty() { "default" } else { app.queue.raw() };
        let mapped = self.mapped(app, asked);
        let destination = match &mapped {
            Some(name) => self.destination(name).or_else(|why| self.destination(DEFAULT_QUEUE).map_err(|_| why))?,
            None => self.destination(asked)?,
        };
        match destination {
            Destination::Existing(leaf) => self.admit(app, leaf).map(|()| leaf),
            Destination::New { parent, branch, leaf } => {
                self.admit(app, parent)?;
                let parent = branch.map_or(parent, |name| self.make_parent(parent, name));
                Ok(self.make_leaf(parent, leaf))
            }
        }
    }

    /// What the first mapping that matches says.
    fn mapped(&self, app: &Submission, asked: &str) -> Option<String> {
        if !self.mappings_override && !["default", DEFAULT_QUEUE].contains(&asked) {
            return None;
        }
        let mapping = self.mappings.iter().find(|mapping| match &mapping.applies_to {
            Party::Everyone => true,
            Party::User(user) => *user == app.user,
            Party::Group(group) => app.groups.contains(group),
        })?;
        let as_name = |name: &Text| name.raw().replace('.', "_dot_");
        let fill = |part: &str| match part {
            "%user" => as_name(&app.user),
            "%primary_group" => app.groups.first().map(as_name).unwrap_or_default(),
            "%secondary_group" => {
                let mut others = app.groups.iter().skip(1).map(as_name);
                others.find(|group| self.names.0.contains_key(group.as_str())).unwrap_or_default()
            }
            "%specified" => asked.strip_prefix("root.").unwrap_or(asked).to_owned(),
            fixed => fixed.to_owned(),
        };
        Some(mapping.queue.raw().split('.').map(fill).collect::<Vec<_>>().join("."))
    }

    fn destination<'a>(&self, name: &'a str) -> Result<Destination<'a>, Rejection> {
        let refuse = |why: &str| Err(Rejection::new(format!("queue {name} {why}")));
        let (above, leaf) = name.rsplit_once('.').unwrap_or_default();
        match self.find_below(name) {
            Some(queue) if self.queues[queue].is_leaf() => return Ok(Destination::Existing(queue)),
            Some(_) => return refuse("is a parent; name one of its leaves"),
            None if self.is_ambiguous(name) => return refuse("is the name of several queues; give its full path"),
            None => {}
        }
        let found = self.find_below(above).map(|parent| (parent, None)).or_else(|| {
            let (above, branch) = above.rsplit_once('.')?;
            Some((self.find_below(above)?, Some(branch)))
        });
        let creatable = found.filter(|&(parent, branch)| match self.queues[parent].kind {
            Kind::Parent(_, Creation::Flexible) => !leaf.is_empty() && branch != Some(""),
            Kind::Parent(_, Creation::Legacy) => !leaf.is_empty() && branch.is_none(),
            Kind::Parent(_, Creation::Never) | Kind::Leaf(_) => false,
        });
        match creatable {
            None => refuse("does not exist; name a leaf that does"),
            Some((parent, _)) if self.queues[parent].children.len() >= MOST_CHILDREN => {
                refuse(&format!("cannot be made, as its parent has {MOST_CHILDREN} children; name one of those"))
            }
            Some((parent, branch)) => Ok(Destination::New { parent, branch, leaf }),
        }
    }

    /// As [`Config::find`], but a path may also start at a last name.
    pub fn find_below(&self, name: &str) -> Option<usize> {
        self.find(name).or_else(|| {
            let (first, rest) = name.split_once('.')?;
            self.find(&format!("{}.{rest}", self.queues[self.find(first)?].path.raw()))
        })
    }

    fn admit(&self, app: &Submission, queue: usize) -> Result<(), Rejection> {
        if let Some(stopped) = self.lineage(queue).filter(|queue| queue.state == State::Stopped).last() {
            return Err(Rejection::new(format!("queue {} is stopped; start it, or name another", stopped.path)));
        }
        let grants = |queue: &Queue| {
            queue.submitters.admits(&app.user, &app.groups) || queue.administrators.admits(&app.user, &app.groups)
        };
        if self.enforces_acls && !self.lineage(queue).any(grants) {
            let user = &app.user;
            let path = &self.queues[queue].path;
            return Err(Rejection::new(format!("{user} may not submit to {path}; see its acl_submit_applications")));
        }
        Ok(())
    }

    fn path_below(&self, parent: usize, name: &str) -> QueuePath {
        format!("{}.{name}", self.queues[parent].path.raw()).into()
    }

    fn make_parent(&mut self, parent: usize, name: &str) -> usize {
        let above = &self.queues[parent];
        let order = if let Kind::Parent(order, _) = above.kind { order } else { QueueOrder::default() };
        let heir = above.heir(parent, self.path_below(parent, name)).flexible();
        self.add(Queue { kind: Kind::Parent(order, Creation::Flexible), ..heir })
    }

    fn make_leaf(&mut self, parent: usize, name: &str) -> usize {
        let above = &self.queues[parent];
        let path = self.path_below(parent, name);
        let mut leaf = match &above.template {
            Some(template) => Queue { path, parent: Some(parent), ..(**template).clone() },
            None => above.heir(parent, path).flexible(),
        };
        // A template's percentage is granted only while the parent has that much left.
        for (partition, share) in &mut leaf.shares {
            let percent = |capacity| if let Capacity::Percent(percent) = capacity { percent } else { 0.0 };
            let taken: f32 =
                above.children.iter().map(|&child| percent(self.queues[child].share(partition).capacity)).sum();
            if taken + percent(share.capacity) > 100.05 {
                share.capacity = Capacity::Percent(0.0);
            }
        }
        self.add(leaf)
    }
}
