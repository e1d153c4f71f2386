//! Parses the accounts and the QOSes, with their limits and their use, from `scontrol show assoc_mgr`.

use std::collections::BTreeMap;

use super::KeyValueLine;
use crate::model::text::Text;

/// A tree of accounts is followed no higher than this, in case it has a cycle.
const DEEPEST_TREE: usize = 64;

/// Every association and QOS that the caller may see.
#[derive(Debug, Default)]
pub struct SlurmLimits {
    pub associations: BTreeMap<AssociationKey, Association>,
    pub qoses: BTreeMap<Text, Qos>,
}

/// Identifies an account, or one user's part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssociationKey {
    pub account: Text,
    pub user: Option<Text>,
    pub partition: Option<Text>,
}

/// The shares, the limits and the use of an account or of one of its users.
#[derive(Debug, Default)]
pub struct Association {
    pub parent: Option<Text>,
    pub shares: Option<i64>,
    pub share: Option<f64>,
    pub fair_share: Option<f64>,
    pub recent_use: Option<f64>,
    pub counters: Vec<LimitCounter>,
}

/// A quality of service.
#[derive(Debug, Default)]
pub struct Qos {
    pub counters: Vec<LimitCounter>,
    pub by_account: BTreeMap<Text, Vec<LimitCounter>>,
    pub by_uid: BTreeMap<u32, Vec<LimitCounter>>,
}

/// One limit, which may be unset, and what counts against it now.
#[derive(Clone, Debug, PartialEq)]
pub struct LimitCounter {
    /// The setting's name as `scontrol` prints it, such as `GrpTRES`.
    pub setting: Text,
    /// The resource, for a setting that limits several.
    pub resource: Option<Text>,
    pub limit: Option<i64>,
    pub used: i64,
}

impl SlurmLimits {
    pub fn parse(output: &str) -> Self {
        let mut limits = Self::default();
        for line in output.lines() {
            if line.starts_with("ClusterName=") {
                limits.associations.extend(association(KeyValueLine(line)));
            } else if let Some(name) = line.starts_with("QOS=").then(|| KeyValueLine(line).get("QOS")).flatten() {
                limits.qoses.insert(without_id(name).into(), qos(line));
            }
        }
        limits
    }

    /// The account `name` and those above it, nearest first.
    pub fn lineage<'a>(&'a self, name: &'a Text) -> impl Iterator<Item = &'a Text> {
        let parent = |name: &&'a Text| {
            self.associations
                .get(&AssociationKey { account: Text::clone(name), ..AssociationKey::default() })?
                .parent
                .as_ref()
        };
        std::iter::successors(Some(name), parent).take(DEEPEST_TREE)
    }
}

impl Association {
    /// What counts against the setting `name`, for one resource if it has several.
    pub fn used(&self, name: &str, resource: Option<&str>) -> Option<i64> {
        let is_meant = |counter: &&LimitCounter| {
            counter.setting.raw() == name && counter.resource.as_ref().map(Text::raw) == resource
        };
        self.counters.iter().find(is_meant).map(|counter| counter.used)
    }
}

/// `alice` for `alice(61001)`.
fn without_id(name: &str) -> &str {
    name.split('(').next().unwrap_or_default()
}

fn association(line: KeyValueLine) -> Option<(AssociationKey, Association)> {
    let name = |key| line.get(key).map(|name| Text::from(without_id(name)));
    let figure = |key, position| {
        line.get(key)?.split('/').nth(position)?.parse::<f64>().ok().filter(|figure| figure.is_finite())
    };
    let shares = |position| figure("SharesRaw/Norm/Level/Factor", position);
    let key = AssociationKey { account: name("Account")?, user: name("UserName"), partition: name("Partition") };
    let association = Association {
        parent: name("ParentAccount"),
        // The largest number stands for the parent's shares.
        shares: shares(0).filter(|shares| *shares < f64::from(i32::MAX)).map(|shares| shares as i64),
        share: shares(1).filter(|share| *share > 0.0),
        fair_share: shares(3).filter(|_| key.user.is_some()),
        recent_use: figure("UsageRaw/Norm/Efctv", 2),
        counters: counters(line),
    };
    Some((key, association))
}

fn qos(line: &str) -> Qos {
    let (rest, users) = line.split_once("User Limits").unwrap_or((line, ""));
    let (own, accounts) = rest.split_once("Account Limits").unwrap_or((rest, ""));
    // A user is `61001` in old releases, and `alice(61001)` in later ones.
    let uid = |name: &str| name.trim_end_matches(')').rsplit('(').next()?.parse().ok();
    Qos {
        counters: counters(KeyValueLine(own)),
        by_account: groups(accounts).map(|(name, counters)| (name.into(), counters)).collect(),
        by_uid: groups(users).filter_map(|(name, counters)| Some((uid(name)?, counters))).collect(),
    }
}

/// Reads `NAME={COUNTERS} NAME={COUNTERS}`.
fn groups(text: &str) -> impl Iterator<Item = (&str, Vec<LimitCounter>)> {
    text.split('}').filter_map(|group| {
        let (before, inside) = group.split_once("={")?;
        Some((before.rsplit([' ', '=']).next()?, counters(KeyValueLine(inside))))
    })
}

/// Reads settings such as `GrpJobs=N(3)`, `GrpTRES=cpu=5(4),mem=N(0)` and `MaxWallPJ=100`. `N` is no limit.
fn counters(line: KeyValueLine) -> Vec<LimitCounter> {
    let mut counters = Vec::new();
    for (setting, entries) in line.pairs().filter(|(key, _)| key.starts_with("Grp") || key.starts_with("Max")) {
        for entry in entries.split(',') {
            let (resource, figures) =
                entry.rsplit_once('=').map_or((None, entry), |(name, figures)| (Some(name), figures));
            let (limit, used) = figures.trim_end_matches(')').split_once('(').unwrap_or((figures, "0"));
            let limit = limit.parse().ok();
            let used = used.parse::<f64>().map_or(0, |used| used as i64);
            // Most counters are neither set nor used, and a large site has a million of them.
            if limit.is_some() || used > 0 {
                counters.push(LimitCounter {
                    setting: setting.into(),
                    resource: resource.map(Text::from),
                    limit,
                    used,
                });
            }
        }
    }
    counters
}
