//! Access control lists, which say who may use a queue.

use crate::model::text::Text;

/// The users and groups that may submit to a queue, or that may administer it.
#[derive(Clone, Debug, PartialEq)]
pub enum Acl {
    Everyone,
    Only { users: Vec<Text>, groups: Vec<Text> },
}

impl Acl {
    pub const NOBODY: Self = Self::Only { users: Vec::new(), groups: Vec::new() };

    /// Whether the list names `user`, or one of the groups in `member_of`.
    pub fn admits(&self, user: &Text, member_of: &[Text]) -> bool {
        match self {
            Self::Everyone => true,
            Self::Only { users, groups } => users.contains(user) || member_of.iter().any(|own| groups.contains(own)),
        }
    }
}
