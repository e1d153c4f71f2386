//! Which leaf an app goes to, and whether it is let in.

use super::{Ceiling, Config, Origin, Queue};
use crate::model::queue::{QueueKind, QueuePath};
use crate::model::text::Text;
use crate::scheduler::admission::{Master, Rejection, Submission};
use crate::scheduler::state::size::Size;

/// Of a queue that is made for an app.
const DEEPEST: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub target: Target,
    /// Otherwise it passes, unless the queue is declared.
    pub creates: bool,
    /// Gives the parent of this rule's queue, in place of `root`.
    pub parent: Option<Box<Rule>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Specified,
    User,
    PrimaryGroup,
    /// The first group that has a declared queue.
    ExistingGroup,
    Fixed(Text),
    Reject,
}

impl Rule {
    /// What applies when the file gives no rules.
    pub fn standard(queue_per_user: bool, creates: bool) -> Vec<Self> {
        let rule = |target, creates| Self { target, creates, parent: None };
        let mut rules = vec![rule(Target::Specified, creates)];
        rules.extend(queue_per_user.then(|| rule(Target::User, creates)));
        rules.extend((!queue_per_user || !creates).then(|| rule(Target::Fixed("default".into()), true)));
        rules
    }
}

impl Config {
    /// Appends a queue whose parent is there already, and gives its position.
    pub fn add(&mut self, queue: Queue) -> usize {
        let position = self.queues.len();
        if let Some(parent) = queue.parent {
            self.queues[parent].children.push(position);
        }
        self.positions.insert(queue.path.clone(), position);
        self.queues.push(queue);
        position
    }

    /// By its full path.
    pub fn find(&self, path: &str) -> Option<usize> {
        self.positions.get(&path.into()).copied()
    }

    /// A queue, then its parent, and so on to `root`.
    pub fn lineage(&self, position: usize) -> impl Iterator<Item = &Queue> {
        std::iter::successors(self.queues.get(position), |queue| self.queues.get(queue.parent?))
    }

    /// The app's leaf, which is appended, after any parents that it lacks, if it has to be made.
    pub fn place(&mut self, app: &Submission) -> Result<usize, Rejection> {
        let path = self.rules.iter().find_map(|rule| self.follow(rule, app).transpose());
        let path = path.unwrap_or_else(|| Err(Rejection::new("no placement rule gives it a queue; name a leaf")))?;
        let (nearest, missing) = self.nearest(&path)?;
        self.admit(app, nearest, &path)?;
        let leaf = missing.iter().fold(nearest, |parent, &end| {
            let kind = if end == path.len() { QueueKind::Leaf } else { QueueKind::Parent };
            let child = self.child_of(parent, path[..end].into());
            let max = self.queues[parent].child_max.unwrap_or(child.max);
            self.add(Queue { kind, max, origin: Origin::Dynamic, ..child })
        });
        if let Master::Task(size) = app.master
            && !self.could_ever_hold(leaf, size)
        {
            return Err(Rejection::new(format!(
                "queue {path} may hold none of what the master needs; see maxResources"
            )));
        }
        Ok(leaf)
    }

    /// The path that `rule` gives, or `None` if it passes.
    fn follow(&self, rule: &Rule, app: &Submission) -> Result<Option<String>, Rejection> {
        let parent = match &rule.parent {
            None => None,
            Some(inner) => match self.follow(inner, app)? {
                Some(path) if self.find(&path).is_none_or(|queue| self.queues[queue].kind == QueueKind::Parent) => {
                    Some(path)
                }
                _ => return Ok(None),
            },
        };
        let named_after = |name: &Text| {
            let name = name.raw().trim().replace('.', "_dot_");
            parent.as_ref().map_or_else(|| from_root(&name), |parent| format!("{parent}.{name}"))
        };
        let is_declared = |path: &String| self.find(path).is_some_and(|at| self.queues[at].origin == Origin::Declared);
        let path = match &rule.target {
            Target::Specified if ["", "default"].contains(&app.queue.raw()) => return Ok(None),
            Target::Specified => from_root(app.queue.raw()),
            Target::User => named_after(&app.user),
            Target::PrimaryGroup => named_after(app.groups.first().ok_or_else(|| {
                Rejection::new(format!("{} is in no group, which the primaryGroup rule needs", app.user))
            })?),
            Target::ExistingGroup => return Ok(app.groups.iter().map(named_after).find(is_declared)),
            Target::Fixed(queue) => from_root(queue.raw()),
            Target::Reject => return Err(Rejection::new("the placement rules reject it; name a declared leaf")),
        };
        Ok(Some(path).filter(|path| rule.creates || is_declared(path)))
    }

    /// The deepest queue on `path` that exists, and where in `path` each of the missing ones ends.
    fn nearest(&self, path: &str) -> Result<(usize, Vec<usize>), Rejection> {
        let refuse = |why: &str| Err(Rejection::new(format!("queue {path} {why}")));
        if let Some(queue) = self.find(path) {
            return match self.queues[queue].kind {
                QueueKind::Leaf => Ok((queue, Vec::new())),
                QueueKind::Parent => refuse("is a parent; name one of its leaves"),
            };
        }
        if path.split('.').any(|name| name.is_empty() || name.trim() != name) {
            return refuse("has an empty name in it, or one with a blank at either end");
        }
        let mut ends: Vec<usize> = path.match_indices('.').map(|(dot, _)| dot).chain([path.len()]).collect();
        if ends.len() > DEEPEST {
            return refuse(&format!("is more than {DEEPEST} levels deep"));
        }
        let existing: Vec<usize> = ends.iter().map_while(|&end| self.find(&path[..end])).collect();
        match existing.last().map(|&position| (position, &self.queues[position])) {
            Some((position, above)) if above.kind == QueueKind::Parent && above.order.allows(self.defaults.order) => {
                Ok((position, ends.split_off(existing.len())))
            }
            Some((_, above)) if above.kind == QueueKind::Leaf => {
                refuse(&format!("would lie under leaf {}", above.path))
            }
            _ => refuse("cannot be made, as its parent's schedulingPolicy does not allow the default one"),
        }
    }

    fn admit(&self, app: &Submission, nearest: usize, path: &str) -> Result<(), Rejection> {
        let grants = |queue: &Queue| {
            queue.submitters.admits(&app.user, &app.groups) || queue.administrators.admits(&app.user, &app.groups)
        };
        if self.lineage(nearest).any(grants) {
            return Ok(());
        }
        Err(Rejection::new(format!("{} may not submit to {}; see its aclSubmitApps", app.user, QueuePath::from(path))))
    }

    /// Whether the leaf's maximum is above zero in all that `size` needs, given a cluster large enough.
    pub fn could_ever_hold(&self, leaf: usize, size: Size) -> bool {
        let leaf = &self.queues[leaf];
        let max = match leaf.max {
            Ceiling::Fixed(_) => leaf.max_in(Size::ZERO),
            Ceiling::OfCluster { .. } => leaf.max_in(Size::UNLIMITED),
        };
        size.amounts().into_iter().zip(max.amounts()).all(|(needed, max)| needed <= 0 || max > 0)
    }
}

fn from_root(name: &str) -> String {
    if name == "root" || name.starts_with("root.") { name.to_owned() } else { format!("root.{name}") }
}
