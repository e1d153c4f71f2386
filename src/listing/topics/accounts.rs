//! The tree of accounts, with each account's users below it.

use std::sync::Arc;

use super::queues::TreeBranches;
use crate::listing::column::Importance::{Essential, Major, Minor, Wide};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::Value;
use crate::model::account::Account;
use crate::model::event::Subject;
use crate::model::queue::QueuePath;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;

/// An account or one of its users, with its place in the tree.
pub struct AccountTreeRow {
    account: Arc<Account>,
    /// For each level below the root, whether more siblings follow.
    branch: Vec<bool>,
}

impl Tabular for AccountTreeRow {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("path", "ACCOUNT", ColumnKind::Id, Essential, |row| Value::Branch(row.path(), row.branch.clone())),
        field("account", "NAME", ColumnKind::Text, Wide, |row| Value::note(row.account.path.last())),
        field("user", "USER", ColumnKind::Text, Wide, |row| Value::note(row.account.user.as_ref())),
        field("queue", "QUEUE", ColumnKind::Text, Major, |row| Value::note(row.account.queue.as_ref())),
        field("shares", "SHARES", ColumnKind::Number, Minor, |row| row.account.shares.map_or(Value::Blank, Value::Count)),
        field("share", "SHARE", ColumnKind::Share, Essential, |row| row.account.share.map_or(Value::Blank, Value::Share)),
        field("recent_use", "RECENT USE", ColumnKind::Share, Major, |row| row.account.recent_use.map_or(Value::Unknown, Value::Share)),
        field("fair_share", "FAIR SHARE", ColumnKind::Number, Major, |row| row.account.fair_share.map_or(Value::Blank, Value::Decimal)),
        field("used_vcores", "CORES", ColumnKind::Number, Essential, |row| Value::cores(row.account.used.as_ref())),
        field("used_gpus", "GPUS", ColumnKind::Number, Major, |row| Value::gpus(row.account.used.as_ref())),
        field("used_mb", "MEMORY", ColumnKind::Memory, Minor, |row| Value::memory(row.account.used.as_ref())),
        field("apps", "APPS", ColumnKind::Number, Minor, |row| Value::count(row.account.running_apps)),
        field("limits", "LIMITS", ColumnKind::Text, Major, limits),
    ];

    fn id(&self) -> RowId {
        RowId::Name(format!("{} {}", self.path().raw(), self.account.queue.clone().unwrap_or_default().raw()).into())
    }

    fn subject(&self) -> Option<Subject> {
        self.account.user.clone().map(Subject::User)
    }
}

impl AccountTreeRow {
    fn path(&self) -> QueuePath {
        self.account.path.iter().chain(&self.account.user).map(Text::raw).collect::<Vec<_>>().join(".").into()
    }
}

pub fn rows(snapshot: &Snapshot) -> Vec<Arc<AccountTreeRow>> {
    let mut tree = TreeBranches::default();
    let row = |account: &Arc<Account>| {
        let depth = account.path.len().saturating_sub(1) + usize::from(account.user.is_some());
        Arc::new(AccountTreeRow { account: Arc::clone(account), branch: tree.of_previous_row(depth) })
    };
    let mut rows: Vec<_> = snapshot.accounts.iter().rev().map(row).collect();
    rows.reverse();
    rows
}

fn limits(row: &AccountTreeRow) -> Value {
    let limits: Vec<_> = row.account.limits.iter().map(Text::raw).collect();
    if limits.is_empty() { Value::Blank } else { Value::Text(limits.join(" ").into()) }
}
