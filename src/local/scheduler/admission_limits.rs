//! The limits on how much work a server holds. Together they keep the server, and a console that reads it, under 1 GiB
//! of memory.

use super::LocalScheduler;
use crate::local::api_types::LocalError;
use crate::local::store::records::AppParameters;
use crate::local::{APPS_AT_ONCE, MOST_QUEUES, NAMES_AT_ONCE_MIB, TASKS_AT_ONCE};
use crate::model::units::count;
use crate::scheduler::admission::AdmittedApp;

impl AppParameters {
    /// The size of the texts that the submitter chose, which every reader of the app's row receives.
    pub(super) fn name_bytes(&self) -> usize {
        [&self.name, &self.user, &self.queue].into_iter().map(|text| text.raw().len()).sum()
    }
}

impl LocalScheduler {
    /// Fails if one more app, with these parameters and this many tasks, would take the server past a limit.
    pub(super) fn check_capacity(&self, parameters: &AppParameters, tasks: u64) -> Result<(), LocalError> {
        let state = self.engine.state();
        let is_known_queue = || state.leaves_by_path.contains_key(&AdmittedApp::to_leaf(parameters.queue.raw()).queue);
        let why =
            if state.total.pending + state.total.running + tasks > TASKS_AT_ONCE || state.total.apps >= APPS_AT_ONCE {
                format!(
                    "a server holds at most {} live tasks and {} live apps; wait for some to end",
                    count(TASKS_AT_ONCE as i64),
                    count(APPS_AT_ONCE as i64)
                )
            } else if self.live_name_bytes + parameters.name_bytes() > NAMES_AT_ONCE_MIB << 20 {
                format!(
                    "the names, users and queues of all live apps take at most {NAMES_AT_ONCE_MIB} MiB together; \
                 wait for some apps to end"
                )
            } else if state.queues.len() >= MOST_QUEUES && !is_known_queue() {
                format!(
                    "a server has at most {} queues; use one that `schedtop get queues` lists, \
                 or restart the server to remove the empty ones",
                    count(MOST_QUEUES as i64)
                )
            } else {
                return Ok(());
            };
        Err(LocalError::AtCapacity(why.into()))
    }
}
