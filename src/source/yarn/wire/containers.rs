//! Parses app attempts, containers and scheduler activities from the ResourceManager, and containers from a
//! NodeManager.

use super::lenient::{Present, object};
use super::{Document, amounts, non_empty_text, time};
use crate::diagnose::failure::trail::{AttemptSummary, TaskEnd};
use crate::model::app::{AppAttempt, AppId, AskPriority};
use crate::model::failure::AttemptPeriod;
use crate::model::node::NodeId;
use crate::model::task::{Role, Task, TaskId, TaskState};
use crate::model::text::Text;
use crate::model::time::Time;

object! {
    /// The reply of `/apps/{id}/appattempts`.
    pub struct AttemptsReply {
        "appAttempts" => attempts: Present<AttemptInfos>,
    }

    /// A list of attempts, which is also the timeline server's whole reply.
    pub struct AttemptInfos {
        "appAttempt" => all: Vec<AttemptInfo>,
    }

    /// One attempt of an app, as the ResourceManager reports it.
    pub struct AttemptInfo {
        "id" => number: Option<i64>,
        "startTime" => started: Option<i64>,
        "finishedTime" => ended: Option<i64>,
        "containerId" | "amContainerId" => master: Option<String>,
        "logsLink" => pub logs_link: Option<String>,
        "diagnosticsInfo" => diagnostics: Option<String>,
        "nodeId" => node: Option<String>,
        "blacklistedNodes" | "nodesBlacklistedBySystem" => avoided: Vec<String>,
    }

    /// A list of containers. A NodeManager wraps it in an object, and the ResourceManager does not.
    pub struct ContainersReply {
        "containers" => wrapped: Containers,
        "container" => bare: Vec<Container>,
    }

    struct Containers {
        "container" => all: Vec<Container>,
    }

    /// One container. The ResourceManager and the NodeManager use different keys for the same fields.
    struct Container {
        "containerId" | "id" => id: Option<String>,
        "assignedNodeId" | "nodeId" => node: Option<String>,
        "allocatedMB" | "totalMemoryNeededMB" => memory_mb: Option<i64>,
        "allocatedVCores" | "totalVCoresNeeded" => vcores: Option<i64>,
        "containerState" | "state" => state: Option<String>,
        "priority" => priority: Option<i64>,
        "startedTime" => started: Option<i64>,
        "finishedTime" => ended: Option<i64>,
        "containerExitStatus" => exit: Option<i64>,
        "diagnosticsInfo" => diagnostics: Option<String>,
    }

    /// The timeline server's list of an attempt's containers, which includes those that have ended.
    pub struct RememberedContainers {
        "container" => all: Vec<Container>,
    }

    /// Any level of the scheduler's record of its decisions, for one app or for one scheduling pass.
    pub struct Activities {
        "appActivities" | "activities" | "allocations" | "allocationAttempt" | "root" | "children"
            => parts: Vec<Activities>,
        "diagnostic" => diagnostic: Option<String>,
    }
}

impl Document for AttemptsReply {
    /// The attempts, oldest first.
    type Content = Vec<AttemptInfo>;

    fn content(self) -> Option<Vec<AttemptInfo>> {
        self.attempts.0?.content()
    }
}

impl Document for AttemptInfos {
    /// The attempts, oldest first.
    type Content = Vec<AttemptInfo>;

    fn content(mut self) -> Option<Vec<AttemptInfo>> {
        for attempt in &mut self.all {
            attempt.number = attempt.number.or_else(|| Some(attempt_of(attempt.master.as_deref()?)?.into()));
        }
        self.all.sort_by_key(|attempt| attempt.number);
        Some(self.all)
    }
}

impl Document for AttemptInfo {
    /// The attempt's diagnostics.
    type Content = String;

    fn content(self) -> Option<String> {
        self.diagnostics
    }
}

impl Document for RememberedContainers {
    /// Each container, with how it ended. It has no exit status while it runs.
    type Content = Vec<TaskEnd>;

    fn content(self) -> Option<Vec<TaskEnd>> {
        let end = |container: Container| TaskEnd {
            task: container.id.map(Into::into),
            host: container.node.as_deref().map(host_of),
            exit: container.exit.filter(|_| container.state.as_deref() == Some("COMPLETE")),
            report: container.diagnostics.unwrap_or_default(),
            ..TaskEnd::default()
        };
        Some(self.all.into_iter().map(end).collect())
    }
}

/// The id of the attempt of `app` that has this number.
pub fn attempt_id(app: &AppId, number: i64) -> Option<String> {
    Some(format!("appattempt_{}_{number:06}", app.raw().strip_prefix("application_")?))
}

/// The number of the attempt that the container with this id belongs to.
pub fn attempt_of(container: &str) -> Option<u32> {
    container.strip_prefix("container_")?.rsplit('_').nth(1)?.parse().ok()
}

/// The host in a node's id.
pub fn host_of(node: &str) -> Text {
    node.rsplit_once(':').map_or(node, |(host, _)| host).into()
}

impl AttemptInfo {
    pub fn id(&self, app: &AppId) -> Option<String> {
        attempt_id(app, self.number?)
    }

    /// The node of the attempt's master. A gateway encrypts the id, and then it has no port.
    pub fn master_node(&self) -> Option<NodeId> {
        self.node.as_deref().filter(|node| node.contains(':')).map(Into::into)
    }

    pub fn summary(&self) -> AttemptSummary {
        let host = self.master_node().map(|node| host_of(node.raw()));
        AttemptSummary { number: self.number.unwrap_or_default(), master: self.master(), host }
    }

    pub fn model(&self) -> Option<AppAttempt> {
        Some(AppAttempt { number: self.number?, started: time(self.started)? })
    }

    /// When the attempt ran. `convert` changes a time to the clock that the caller uses.
    pub fn period(&self, convert: impl Fn(Time) -> Time) -> Option<AttemptPeriod> {
        let AppAttempt { number, started } = self.model()?;
        Some(AttemptPeriod {
            number,
            started: convert(started),
            ended: time(self.ended).map(convert),
            host: self.summary().host,
        })
    }

    /// The container of the attempt's master. `None` until it has one, and for a master that runs outside the cluster.
    pub fn master(&self) -> Option<TaskId> {
        non_empty_text(self.master.as_deref().filter(|id| *id != "null")).map(TaskId)
    }

    /// The hosts that the app or the ResourceManager has blacklisted for this attempt.
    pub fn avoided_hosts(&self) -> Vec<Text> {
        self.avoided.iter().flat_map(|list| list.split(',')).filter_map(|host| non_empty_text(Some(host))).collect()
    }
}

impl Document for ContainersReply {
    type Content = Vec<Task>;

    fn content(self) -> Option<Vec<Task>> {
        let mut tasks = Vec::<Task>::with_capacity(self.wrapped.all.len() + self.bare.len());
        for mut task in self.wrapped.all.into_iter().chain(self.bare).filter_map(|container| container.model()) {
            // The tasks of a large app share one copy of its id.
            if let Some(previous) = tasks.last().filter(|previous| previous.app == task.app) {
                task.app = previous.app.clone();
            }
            tasks.push(task);
        }
        Some(tasks)
    }
}

impl Container {
    fn model(&self) -> Option<Task> {
        let id = TaskId::from(self.id.as_deref()?);
        let exit = self.exit.filter(|_| self.state.as_deref() == Some("COMPLETE"));
        Some(Task {
            app: app_of(&id).unwrap_or_else(|| "?".into()),
            id,
            node: self.node.as_deref().map(Into::into),
            state: match self.state.as_deref().unwrap_or_default() {
                "NEW" | "LOCALIZING" | "LOCALIZED" | "SCHEDULED" => TaskState::Starting,
                "KILLING" => TaskState::Stopping,
                "COMPLETE" | "DONE" | "CONTAINER_CLEANEDUP_AFTER_KILL" => {
                    exit.map_or(TaskState::Ended, state_after_exit)
                }
                "EXITED_WITH_SUCCESS" => TaskState::Finished,
                "EXITED_WITH_FAILURE" | "LOCALIZATION_FAILED" => TaskState::Failed,
                _ => TaskState::Running,
            },
            role: Role::Unknown,
            size: amounts(self.memory_mb, self.vcores),
            priority: self.priority.and_then(|priority| priority.try_into().ok()).map(AskPriority),
            since: time(self.started),
            ended: time(self.ended),
            explanation: None,
            usage: None,
            peak_mb: None,
            index: None,
            note: exit.filter(|exit| *exit != 0).map(|exit| format!("exit status {exit}").into()),
        })
    }
}

/// The state of a container that has ended with this status. The negative ones are YARN's `ContainerExitStatus`.
fn state_after_exit(status: i64) -> TaskState {
    match status {
        0 => TaskState::Finished,
        -102 => TaskState::Preempted,
        // By its master, the ResourceManager or the NodeManager's scheduler, or by SIGKILL or SIGTERM.
        -108..=-105 | 137 | 143 => TaskState::Killed,
        // The first means released or lost with its node, and the second that no status was reported.
        -100 | -1000 => TaskState::Ended,
        _ => TaskState::Failed,
    }
}

/// The app that a container belongs to: `container_[e17_]TIME_APP_ATTEMPT_N` belongs to `application_TIME_APP`.
pub fn app_of(task: &TaskId) -> Option<AppId> {
    let parts = task.raw().strip_prefix("container_")?.split('_');
    let numbers: Vec<_> = parts.skip_while(|part| part.starts_with('e')).collect();
    let [time, app, _, _] = numbers.as_slice() else { return None };
    numbers.iter().all(|number| number.parse::<u64>().is_ok()).then(|| format!("application_{time}_{app}").into())
}

/// The app whose ask was too large for its queue, if this reason from `/scheduler/activities` names one.
pub fn blocker_in(reason: &Text) -> Option<AppId> {
    reason.raw().split_once("highest-priority request from ")?.1.split_whitespace().next().map(Into::into)
}

impl Document for Activities {
    /// Each distinct reason.
    type Content = Vec<Text>;

    fn content(self) -> Option<Vec<Text>> {
        let mut reasons: Vec<_> = non_empty_text(self.diagnostic.as_deref()).into_iter().collect();
        reasons.extend(self.parts.into_iter().filter_map(Document::content).flatten());
        reasons.sort();
        reasons.dedup();
        Some(reasons)
    }
}
