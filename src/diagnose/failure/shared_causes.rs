//! Finds the apps that failed on one node, or for one reason.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::app::{App, AppState};
use crate::model::failure::{Failure, FailureCause};
use crate::model::framework::Framework;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;

/// Failures that are further apart than this are not taken to be related.
pub const RELATED_WITHIN: Duration = Duration::from_hours(1);
/// The most failures that are compared, newest first.
const MOST_COMPARED: usize = 50;
/// The most other apps that a sentence names.
const MOST_NAMED: usize = 3;
/// Two failures on one node can easily be chance.
const LEAST_ON_ONE_HOST: usize = 3;

/// An app that failed, and why.
pub struct FailedApp<'a> {
    pub app: &'a App,
    pub failure: Failure,
}

/// The apps that failed at `since` or later, newest first.
pub fn failed_since(snapshot: &Snapshot, since: Time) -> Vec<&App> {
    // An app whose figures are hidden has no time, but the cluster listed it as ending within the period.
    let is_included = |app: &&App| app.state == AppState::Failed && app.finished.is_none_or(|ended| ended >= since);
    let mut apps: Vec<_> = match snapshot.app_history(since) {
        Some(_) => snapshot.apps_since(since).map(AsRef::as_ref).filter(is_included).collect(),
        None => snapshot.apps.summary().failed.iter().map(AsRef::as_ref).filter(is_included).collect(),
    };
    apps.sort_by_key(|app| Reverse(app.finished));
    apps
}

/// The first [`MOST_COMPARED`] of `apps`, each with what is known of its failure.
pub fn explained<'a>(snapshot: &Snapshot, apps: impl IntoIterator<Item = &'a App>) -> Vec<FailedApp<'a>> {
    let with_failure = |app| Some(FailedApp { app, failure: super::of_app(snapshot, app)? });
    apps.into_iter().take(MOST_COMPARED).filter_map(with_failure).collect()
}

/// Whether two failures have one cause and the same words, apart from numbers such as ids and sizes.
pub fn is_same_reason(one: &Failure, other: &Failure) -> bool {
    let words = |failure: &Failure| {
        let quote = failure.quote.as_ref().filter(|_| failure.cause != FailureCause::MemoryLimit);
        quote.map(|quote| quote.raw().replace(|c: char| c.is_ascii_digit(), ""))
    };
    one.cause != FailureCause::Unknown && one.cause == other.cause && words(one) == words(other)
}

/// Groups failures by their reason, largest group first.
pub fn by_reason<'a>(failures: &'a [FailedApp<'a>]) -> Vec<Vec<&'a FailedApp<'a>>> {
    // A group is shown with one fix, and each framework has settings of its own.
    let is_alike = |one: &FailedApp, other: &FailedApp| {
        is_same_reason(&one.failure, &other.failure) && Framework::of(one.app) == Framework::of(other.app)
    };
    let mut groups = Vec::<Vec<&FailedApp>>::new();
    for failed in failures {
        match groups.iter_mut().find(|group| is_alike(group[0], failed)) {
            Some(group) => group.push(failed),
            None => groups.push(vec![failed]),
        }
    }
    groups.sort_by_key(|group| Reverse(group.len()));
    groups
}

/// A host on which several apps failed.
pub struct CommonHost<'a> {
    pub host: &'a Text,
    pub failures: usize,
    /// How many of the compared failures have a known host.
    located: usize,
}

impl<'a> CommonHost<'a> {
    /// The host of nearly all of `failures` whose host is known, if those are several. A mere majority is common by
    /// chance on a small cluster.
    pub fn among(failures: impl IntoIterator<Item = &'a Failure>) -> Option<Self> {
        let mut counts = BTreeMap::<_, usize>::new();
        for host in failures.into_iter().filter_map(|failure| failure.host.as_ref()) {
            *counts.entry(host).or_default() += 1;
        }
        let located = counts.values().sum();
        let (host, failures) =
            counts.into_iter().find(|(_, count)| *count >= LEAST_ON_ONE_HOST && count * 4 >= located * 3)?;
        Some(Self { host, failures, located })
    }

    pub fn describe(&self) -> String {
        let Self { host, failures, located } = self;
        format!("{failures} apps failed on {host}, of the {located} whose node is known.")
    }
}

/// Adds to the `failure` of `app` which other apps failed for the same reason, or on the same node.
pub fn with_related(snapshot: &Snapshot, app: &App, failure: Failure) -> Failure {
    let Some(ended) = app.finished.filter(|_| app.state == AppState::Failed) else { return failure };
    let is_related = |other: &&App| other.id != app.id && other.finished <= Some(ended + RELATED_WITHIN);
    let failures = explained(snapshot, failed_since(snapshot, ended - RELATED_WITHIN).into_iter().filter(is_related));
    // The others are known only from their rows, so this app's row is compared too.
    let from_row = super::from_row(app);
    let is_alike =
        |other: &&FailedApp| [&failure].into_iter().chain(&from_row).any(|own| is_same_reason(own, &other.failure));
    let alike: Vec<_> = failures.iter().filter(is_alike).collect();
    let mut sentences = Vec::new();
    if !alike.is_empty() {
        let apps = units::counted(alike.len(), "other app");
        let ids = ids(&alike.iter().map(|other| other.app).collect::<Vec<_>>());
        sentences.push(format!("{apps} failed for the same reason within an hour: {ids}."));
    }
    let shares_host = |others: Vec<&FailedApp>| {
        let common = CommonHost::among(others.into_iter().map(|other| &other.failure).chain([&failure]))?;
        (Some(common.host) == failure.host.as_ref()).then(|| common.describe())
    };
    sentences.extend(shares_host(failures.iter().collect()).or_else(|| shares_host(alike)));
    sentences.iter().fold(failure, |failure, sentence| failure.followed_by(sentence))
}

/// The ids of the first few of `apps`.
pub fn ids(apps: &[&App]) -> String {
    let named: Vec<_> = apps.iter().take(MOST_NAMED).map(|app| app.id.to_string()).collect();
    named.join(", ") + if apps.len() > MOST_NAMED { ", ..." } else { "" }
}
