//! `/apps`.

use super::loose::{Present, object};
use super::{Document, Resource, amounts, known, time, words};
use crate::model::app::{App, AppPriority, AppState, Ask, AskPriority};
use crate::model::cause::Cause;
use crate::model::text::Text;

/// Failed apps carry whole stack traces.
const DIAGNOSTICS_KEPT: usize = 2_000;

/// Fragments of `diagnostics` that can be trusted. Those about labels and blacklists cannot:
/// they describe only the last node tried.
const HOLDS: [(&str, Cause); 5] = [
    ("Queue's AM resource limit", Cause::QueueAmLimit),
    ("User's AM resource limit", Cause::UserAmLimit),
    ("maximum AM resource", Cause::QueueAmLimit),
    ("runnable applications", Cause::MaxRunningApps),
    ("waiting for AM container to", Cause::AmLaunching),
];

object! {
    pub struct AppsReply {
        "apps" => apps: Present<AppReply>,
    }

    pub struct AppReply {
        "app" => all: Vec<AppInfo>,
    }

    pub struct AppInfo {
        "id" => id: Option<String>,
        "name" => name: Option<String>,
        "user" => user: Option<String>,
        "queue" => queue: Option<String>,
        "applicationType" => kind: Option<String>,
        "state" => state: Option<String>,
        "finalStatus" => final_status: Option<String>,
        "priority" => priority: Option<i64>,
        "startedTime" => submitted: Option<i64>,
        "launchTime" => launched: Option<i64>,
        "finishedTime" => finished: Option<i64>,
        "progress" => progress: Option<f64>,
        "allocatedMB" => used_mb: Option<i64>,
        "allocatedVCores" => used_vcores: Option<i64>,
        "reservedMB" => reserved_mb: Option<i64>,
        "reservedVCores" => reserved_vcores: Option<i64>,
        "runningContainers" => containers: Option<i64>,
        "numNonAMContainerPreempted" => workers_preempted: Option<i64>,
        "numAMContainerPreempted" => masters_preempted: Option<i64>,
        "preemptedResourceMB" => preempted_mb: Option<i64>,
        "diagnostics" => diagnostics: Option<String>,
        "resourceRequests" => requests: Vec<ResourceRequest>,
    }

    struct ResourceRequest {
        "priority" => priority: Option<i64>,
        "resourceName" => place: Option<String>,
        "capability" => size: Resource,
        "numContainers" => count: Option<i64>,
        "relaxLocality" => relaxed: Option<bool>,
        "nodeLabelExpression" => label: Option<String>,
        "resourceSizing" => sizing: Sizing,
    }

    /// Of an ask with a placement constraint.
    struct Sizing {
        "numAllocations" => count: Option<i64>,
        "resources" => size: Resource,
    }
}

impl Document for AppsReply {
    type Content = Vec<App>;

    fn content(self) -> Option<Vec<App>> {
        Some(self.apps.0?.all.into_iter().filter_map(|app| app.model()).collect())
    }
}

impl Document for AppReply {
    type Content = App;

    fn content(self) -> Option<App> {
        self.all.first()?.model()
    }
}

impl AppInfo {
    fn model(&self) -> Option<App> {
        let text = |field: &Option<String>| Text::from(field.as_deref().unwrap_or("?"));
        let diagnostics = self.diagnostics.as_deref().unwrap_or_default();
        let app = App {
            id: self.id.as_deref()?.into(),
            name: text(&self.name),
            user: text(&self.user),
            queue: text(&self.queue).raw().into(),
            kind: words(self.kind.as_deref()),
            state: self.state(),
            priority: self.priority.and_then(|priority| priority.try_into().ok()).map(AppPriority),
            progress: self.progress.filter(|percent| *percent >= 0.0).map(|percent| percent / 100.0),
            diagnostics: words(Some(&diagnostics[..diagnostics.floor_char_boundary(DIAGNOSTICS_KEPT)])),
            ..App::default()
        };
        // A caller without the right to view an app gets zeros in place of its figures.
        if self.submitted == Some(0) {
            return Some(app);
        }
        let hold = HOLDS.iter().find(|(fragment, _)| diagnostics.contains(fragment));
        let preempted =
            known(self.workers_preempted).map(|workers| workers.saturating_add(self.masters_preempted.unwrap_or(0)));
        Some(App {
            submitted: time(self.submitted),
            launched: time(self.launched),
            finished: time(self.finished),
            used: amounts(self.used_mb, self.used_vcores),
            reserved: amounts(self.reserved_mb, self.reserved_vcores),
            running_tasks: known(self.containers),
            asks: self.asks(),
            preempted_tasks: preempted,
            preempted_mb: known(self.preempted_mb),
            held_by: hold.map(|(_, cause)| *cause).filter(|_| app.state == AppState::Accepted),
            ..app
        })
    }

    fn state(&self) -> AppState {
        match (self.state.as_deref().unwrap_or("unknown"), self.final_status.as_deref()) {
            ("NEW" | "NEW_SAVING" | "SUBMITTED", _) => AppState::Submitted,
            ("ACCEPTED", _) => AppState::Accepted,
            ("RUNNING", _) => AppState::Running,
            ("FAILED", _) | ("FINISHED", Some("FAILED")) => AppState::Failed,
            ("KILLED", _) | ("FINISHED", Some("KILLED")) => AppState::Killed,
            ("FINISHED", _) => AppState::Finished,
            (other, _) => AppState::Other(other.to_lowercase().into()),
        }
    }

    fn asks(&self) -> Option<Vec<Ask>> {
        // No requests means that nothing is wanted only from 2.9 on, which also brought `reservedMB`.
        if self.requests.is_empty() && self.reserved_mb.is_none() {
            return None;
        }
        // One ask is repeated for each host, for each rack and as `*`.
        let whole = self.requests.iter().filter(|request| matches!(request.place.as_deref(), None | Some("*")));
        let mut asks: Vec<_> = whole.map(|request| self.ask(request)).collect::<Option<_>>()?;
        asks.retain(|ask| ask.count > 0);
        asks.sort_by_key(|ask| ask.priority);
        Some(asks)
    }

    fn ask(&self, request: &ResourceRequest) -> Option<Ask> {
        let is_its_place = |other: &&ResourceRequest| {
            let is_named = other.place.as_deref() != Some("*") && other.relaxed != Some(false);
            request.relaxed == Some(false) && other.priority == request.priority && is_named
        };
        Some(Ask {
            priority: AskPriority(request.priority.and_then(|priority| priority.try_into().ok()).unwrap_or_default()),
            count: request.sizing.count.or(request.count)?,
            size: request.sizing.size.model().or_else(|| request.size.model()),
            partition: request.label.as_deref().filter(|label| *label != "*").unwrap_or_default().into(),
            only_on: self
                .requests
                .iter()
                .filter(is_its_place)
                .filter_map(|other| words(other.place.as_deref()))
                .collect(),
            ..Ask::default()
        })
    }
}
