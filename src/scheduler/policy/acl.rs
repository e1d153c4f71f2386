//! Who may use a queue.

use crate::model::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Acl {
    Everyone,
    Only { users: Vec<Text>, groups: Vec<Text> },
}

impl Acl {
    pub const NOBODY: Self = Self::Only { users: Vec::new(), groups: Vec::new() };

    pub fn admits(&self, user: &Text, member_of: &[Text]) -> bool {
        match self {
            Self::Everyone => true,
            Self::Only { users, groups } => users.contains(user) || member_of.iter().any(|own| groups.contains(own)),
        }
    }
}
