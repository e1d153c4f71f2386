//! Tests that the first lines name what is wrong and who is involved, and never claim that all is well without knowing.

use std::sync::Arc;

use super::*;
use crate::model::alert::{Alert, AlertName, Rule, Severity};
use crate::model::app::{App, AppState};
use crate::model::event::Subject;
use crate::model::table::Status;

impl Console {
    /// The first lines, without their line breaks.
    fn headline(&self) -> String {
        self.screen().lines().skip(2).take(2).map(str::trim).collect::<Vec<_>>().join(" ")
    }

    /// The sample cluster with nothing waiting, and with only this alert.
    fn with_alert(rule: Option<(Rule, &str)>) -> Self {
        let mut console = Self::sample(160, 36);
        let served = |app: &Arc<App>| App { asks: Some(Vec::new()), ..App::clone(app) };
        let alert = |(rule, message): (Rule, &str)| Alert {
            name: AlertName::BuiltIn(rule),
            severity: Severity::Warning,
            subject: Subject::Cluster,
            since: NOW,
            message: message.into(),
        };
        console.feed([
            Delta::Apps(Change::upsert(console.live.apps.iter().map(served), fresh())),
            Delta::Waits(console.live.waits.diff([], fresh())),
            Delta::Alerts(console.live.alerts.diff(rule.map(alert), fresh())),
        ]);
        console
    }
}

#[test]
fn a_wait_names_its_limit_and_its_holder_and_a_sick_node_is_named() {
    let headline = Console::sample(160, 36).headline();
    for words in [
        "w-017:8041: 1 node unhealthy",
        "repair (alice) has waited 14 min: root.etl.shells is at its limit for AMs. shell (bob) holds 40 GiB",
    ] {
        assert!(headline.contains(words), "{headline}");
    }
}

#[test]
fn a_storm_names_its_victim_and_a_run_of_failures_its_user() {
    let storm = Console::with_alert(Some((Rule::PreemptionStorm, "46 tasks preempted in 60 s"))).headline();
    assert!(storm.contains("46 containers preempted in 60 s. ") && storm.contains(") has lost most"), "{storm}");

    let mut console = Console::with_alert(Some((Rule::AppsFailing, "3 apps failed in 15 min")));
    let failed = |id: &str| App {
        id: id.into(),
        name: "ingest".into(),
        user: "ann".into(),
        state: AppState::Failed,
        finished: Some(NOW),
        ..App::default()
    };
    console.feed([Delta::Apps(Change::upsert(["app-1", "app-2", "app-3"].map(failed), fresh()))]);
    assert!(
        console.headline().contains("User ann has them all; the latest is ingest (ann)."),
        "{}",
        console.headline()
    );
}

#[test]
fn nothing_is_said_to_be_waiting_only_while_that_is_known() {
    let mut console = Console::with_alert(None);
    assert!(console.headline().contains("Nothing is waiting. nightly"), "{}", console.headline());
    console.feed([Delta::Apps(Change::status(Status::Stale { at: None, why: "timed out".into() }))]);
    assert!(!console.screen().contains("Nothing is waiting"), "{}", console.screen());
}

#[test]
fn an_alert_that_outlasts_its_wait_is_no_headline() {
    let mut console = Console::with_alert(Some((Rule::AppsStuck, "1 app not started")));
    assert!(console.headline().contains("not started"), "{}", console.headline());
    let started = |app: &Arc<App>| App { state: AppState::Running, ..App::clone(app) };
    console.feed([Delta::Apps(Change::upsert(console.live.apps.iter().map(started), fresh()))]);
    assert!(!console.headline().contains("not started"), "{}", console.headline());
    console.shows("1 alert");
}
