//! Chooses the leaf for a new app by the placement rules, creates that leaf if need be, and checks that the app may be
//! submitted to it.

use super::{FairConfig, FairQueueConfig, FairQueueOrigin, MaxResources};
use crate::model::queue::{QueueKind, QueuePath};
use crate::model::text::Text;
use crate::scheduler::admission::{MasterSpec, Rejection, Submission};
use crate::scheduler::state::resource_size::ResourceSize;

/// The most levels that the path of a dynamic queue may have.
const MAX_DEPTH: usize = 64;

/// One rule of the allocation file's `queuePlacementPolicy`.
#[derive(Clone, Debug, PartialEq)]
pub struct FairPlacementRule {
    pub target: FairPlacementTarget,
    /// Whether the rule may create its queue. If not, the rule is skipped unless the queue is declared.
    pub creates: bool,
    /// A nested rule that gives the parent of this rule's queue. Without one, the parent is `root`.
    pub parent: Option<Box<FairPlacementRule>>,
}

/// The queue that a placement rule chooses.
#[derive(Clone, Debug, PartialEq)]
pub enum FairPlacementTarget {
    /// The queue that the app asks for.
    Specified,
    /// A queue named after the app's user.
    User,
    /// A queue named after the user's primary group.
    PrimaryGroup,
    /// The queue of the first of the user's groups that has a declared queue.
    ExistingGroup,
    Fixed(Text),
    Reject,
}

impl FairPlacementRule {
    /// The rules that apply if the allocation file has none. The arguments are the settings `user-as-default-queue` and
    /// `allow-undeclared-pools`.
    pub fn standard(queue_per_user: bool, creates: bool) -> Vec<Self> {
        let rule = |target, creates| Self { target, creates, parent: None };
        let mut rules = vec![rule(FairPlacementTarget::Specified, creates)];
        rules.extend(queue_per_user.then(|| rule(FairPlacementTarget::User, creates)));
        rules.extend((!queue_per_user || !creates).then(|| rule(FairPlacementTarget::Fixed("default".into()), true)));
        rules
    }
}

impl FairConfig {
    /// Appends a queue whose parent has already been added, and returns its position.
    pub fn add(&mut self, queue: FairQueueConfig) -> usize {
        let position = self.queues.len();
        if let Some(parent) = queue.parent {
            self.queues[parent].children.push(position);
        }
        self.positions.insert(queue.path.clone(), position);
        self.queues.push(queue);
        position
    }

    /// The position of a queue, by its full path.
    pub fn find(&self, path: &str) -> Option<usize> {
        self.positions.get(&path.into()).copied()
    }

    /// Iterates over a queue, then its parent, and so on up to `root`.
    pub fn self_and_ancestors(&self, position: usize) -> impl Iterator<Item = &FairQueueConfig> {
        std::iter::successors(self.queues.get(position), |queue| self.queues.get(queue.parent?))
    }

    /// The position of the app's leaf. If the leaf has to be created, it is appended after any parents that it lacks.
    pub fn place(&mut self, app: &Submission) -> Result<usize, Rejection> {
        let path = self.rules.iter().find_map(|rule| self.apply_rule(rule, app).transpose());
        let path = path
            .unwrap_or_else(|| Err(Rejection::new("no placement rule gives it a queue; submit it to a leaf queue")))?;
        let (nearest, missing) = self.nearest_existing(&path)?;
        self.check_access(app, nearest, &path)?;
        let leaf = missing.iter().fold(nearest, |parent, &end| {
            let kind = if end == path.len() { QueueKind::Leaf } else { QueueKind::Parent };
            let child = self.child_of(parent, path[..end].into());
            let max = self.queues[parent].child_max.unwrap_or(child.max);
            self.add(FairQueueConfig { kind, max, origin: FairQueueOrigin::Dynamic, ..child })
        });
        if let MasterSpec::Task(size) = app.master
            && !self.could_ever_hold(leaf, size)
        {
            return Err(Rejection::new(format!(
                "queue {path} has a maximum of 0 for a resource that the ApplicationMaster needs; \
                 raise its maxResources"
            )));
        }
        Ok(leaf)
    }

    /// The path that `rule` gives for an app, or `None` if the rule does not apply.
    fn apply_rule(&self, rule: &FairPlacementRule, app: &Submission) -> Result<Option<String>, Rejection> {
        let parent = match &rule.parent {
            None => None,
            Some(inner) => match self.apply_rule(inner, app)? {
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
        let is_declared =
            |path: &String| self.find(path).is_some_and(|at| self.queues[at].origin == FairQueueOrigin::Declared);
        let path = match &rule.target {
            FairPlacementTarget::Specified if ["", "default"].contains(&app.queue.raw()) => return Ok(None),
            FairPlacementTarget::Specified => from_root(app.queue.raw()),
            FairPlacementTarget::User => named_after(&app.user),
            FairPlacementTarget::PrimaryGroup => named_after(app.groups.first().ok_or_else(|| {
                Rejection::new(format!("{} is in no group, but the primaryGroup placement rule needs one", app.user))
            })?),
            FairPlacementTarget::ExistingGroup => return Ok(app.groups.iter().map(named_after).find(is_declared)),
            FairPlacementTarget::Fixed(queue) => from_root(queue.raw()),
            FairPlacementTarget::Reject => {
                return Err(Rejection::new("the placement rules reject it; submit it to a declared leaf queue"));
            }
        };
        Ok(Some(path).filter(|path| rule.creates || is_declared(path)))
    }

    /// The deepest queue on `path` that exists, and the offset in `path` at which the name of each missing queue ends.
    fn nearest_existing(&self, path: &str) -> Result<(usize, Vec<usize>), Rejection> {
        let refuse = |why: &str| Err(Rejection::new(format!("queue {path} {why}")));
        if let Some(queue) = self.find(path) {
            return match self.queues[queue].kind {
                QueueKind::Leaf => Ok((queue, Vec::new())),
                QueueKind::Parent => refuse("is a parent queue; submit to a leaf queue below it"),
            };
        }
        if path.split('.').any(|name| name.is_empty() || name.trim() != name) {
            return refuse("has an empty name in its path, or a name that starts or ends with a space");
        }
        let mut ends: Vec<usize> = path.match_indices('.').map(|(dot, _)| dot).chain([path.len()]).collect();
        if ends.len() > MAX_DEPTH {
            return refuse(&format!("is more than {MAX_DEPTH} levels deep; use a shorter path"));
        }
        let existing: Vec<usize> = ends.iter().map_while(|&end| self.find(&path[..end])).collect();
        match existing.last().map(|&position| (position, &self.queues[position])) {
            Some((position, above)) if above.kind == QueueKind::Parent && above.order.allows(self.defaults.order) => {
                Ok((position, ends.split_off(existing.len())))
            }
            Some((_, above)) if above.kind == QueueKind::Leaf => {
                refuse(&format!("cannot be created under leaf {}; only a parent queue can have children", above.path))
            }
            _ => refuse(
                "cannot be created, as its parent's schedulingPolicy does not allow a child with the default policy",
            ),
        }
    }

    /// Checks that the ACL of the queue at `nearest`, or of a queue above it, lets the user submit.
    fn check_access(&self, app: &Submission, nearest: usize, path: &str) -> Result<(), Rejection> {
        let grants = |queue: &FairQueueConfig| {
            queue.submitters.admits(&app.user, &app.groups) || queue.administrators.admits(&app.user, &app.groups)
        };
        if self.self_and_ancestors(nearest).any(grants) {
            return Ok(());
        }
        Err(Rejection::new(format!(
            "{} may not submit to {}; check its aclSubmitApps",
            app.user,
            QueuePath::from(path)
        )))
    }

    /// Whether the leaf's maximum is above zero in every resource that `size` needs, if the cluster is large enough.
    pub fn could_ever_hold(&self, leaf: usize, size: ResourceSize) -> bool {
        let leaf = &self.queues[leaf];
        let max = match leaf.max {
            MaxResources::Fixed(_) => leaf.max_in(ResourceSize::ZERO),
            MaxResources::OfCluster { .. } => leaf.max_in(ResourceSize::UNLIMITED),
        };
        size.amounts().into_iter().zip(max.amounts()).all(|(needed, max)| needed <= 0 || max > 0)
    }
}

fn from_root(name: &str) -> String {
    if name == "root" || name.starts_with("root.") { name.to_owned() } else { format!("root.{name}") }
}
