//! The accounts that jobs are charged to, with their shares and limits.

use serde::{Deserialize, Serialize};

use super::resources::Resources;
use super::table::Keyed;
use super::text::Text;

/// An account, or one user's part of an account. Slurm calls both an association.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// The names of the accounts from the root down to this one.
    pub path: Vec<Text>,
    pub user: Option<Text>,
    /// The only queue that this row applies to.
    pub queue: Option<Text>,
    /// The account's weight among its siblings.
    pub shares: Option<i64>,
    /// The shares as a fraction: of the siblings' under Slurm's default algorithm, and otherwise of the cluster's.
    pub share: Option<f64>,
    /// The account's recent use, as the same kind of fraction.
    pub recent_use: Option<f64>,
    /// The fair-share factor, from 0 to 1. A larger one raises the priority of jobs.
    pub fair_share: Option<f64>,
    pub used: Option<Resources>,
    pub running_apps: Option<i64>,
    /// Each limit that is set, such as `GrpTRES=cpu=64`.
    pub limits: Vec<Text>,
}

impl Keyed for Account {
    /// Sorts the rows as a tree, with an account's users before the accounts below it.
    type Key = (Vec<Text>, Option<Text>, Option<Text>);
    type Summary = ();

    fn key(&self) -> Self::Key {
        (self.path.clone(), self.user.clone(), self.queue.clone())
    }
}
