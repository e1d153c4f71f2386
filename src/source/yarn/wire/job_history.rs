//! Parses the history server's record of a MapReduce task's attempts.

use super::Document;
use super::containers::host_of;
use super::lenient::object;
use crate::diagnose::failure::trail::{ProcessRole, TaskEnd};

object! {
    /// Any level of the reply of `/jobs/{job}/tasks/{task}/attempts`.
    pub struct TaskAttempts {
        "taskAttempts" | "taskAttempt" => parts: Vec<TaskAttempts>,
        "id" => id: Option<String>,
        "state" => state: Option<String>,
        "assignedContainerId" => container: Option<String>,
        "nodeHttpAddress" => node: Option<String>,
        "diagnostics" => diagnostics: Option<String>,
    }
}

impl Document for TaskAttempts {
    /// The attempts that failed.
    type Content = Vec<TaskEnd>;

    fn content(self) -> Option<Vec<TaskEnd>> {
        let own = self.id.filter(|_| self.state.as_deref() == Some("FAILED")).map(|id| TaskEnd {
            role: ProcessRole::of_attempt(&id),
            task: self.container.map(Into::into),
            host: self.node.as_deref().map(host_of),
            exit: None,
            report: self.diagnostics.unwrap_or_default(),
            reported_in: None,
        });
        Some(own.into_iter().chain(self.parts.into_iter().filter_map(Document::content).flatten()).collect())
    }
}
