//! Admits apps, and removes them when they end.

use std::collections::BTreeMap;

use super::{Engine, Timer};
use crate::model::queue::QueuePath;
use crate::scheduler::admission::{Rejection, Submission};
use crate::scheduler::event::{AppEnding, EngineEvent, UnreserveReason};
use crate::scheduler::ids::{AppKey, HostKey, LeafKey};
use crate::scheduler::policy::PolicyNotice;
use crate::scheduler::state::usage::UsageAccount;
use crate::scheduler::state::{SchedulerApp, SchedulerQueue};

impl Engine {
    /// Finds a leaf queue, and adds it if it is new. Under a policy with no queues of its own, a driver calls this to
    /// list a leaf before any app has entered it.
    pub fn declare_queue(&mut self, path: &QueuePath) -> LeafKey {
        let state = &mut self.state;
        *state.leaves_by_path.entry(path.clone()).or_insert_with(|| {
            state.queues.push(SchedulerQueue { path: path.clone(), account: UsageAccount::default() });
            LeafKey::at(state.queues.len() - 1)
        })
    }

    /// Submits an app to the policy. If the app has a master, the driver must then ask for that task.
    ///
    /// `restored` is the key that an earlier engine gave the app. It must not be in use.
    pub fn admit(&mut self, submission: Submission, restored: Option<AppKey>) -> Result<AppKey, Rejection> {
        let key = restored.unwrap_or(AppKey(self.last_app.0 + 1));
        let admission = self.policy.admit(&self.state, key, &submission).inspect_err(|why| {
            self.events.push_back(EngineEvent::AppRejected { name: submission.name.clone(), why: why.clone() });
        })?;
        self.last_app = self.last_app.max(key);
        let queue = self.declare_queue(&admission.queue);
        let now = self.state.now;
        self.events.push_back(EngineEvent::AppAdded { app: key, name: submission.name.clone(), queue });
        let app = SchedulerApp {
            name: submission.name,
            user: submission.user,
            queue,
            priority: admission.priority,
            partition: admission.partition,
            submitted: now,
            expires: admission.lifetime.map(|lifetime| now + lifetime),
            avoided: Vec::new(),
            asks: BTreeMap::new(),
            account: UsageAccount::default(),
        };
        self.timers.extend(app.expires.map(|time| (time, Timer::Lifetime(key))));
        self.state.apps.insert(key, app);
        self.state.update_accounts(key, |account| account.apps += 1);
        Ok(key)
    }

    /// Blacklists hosts for an app, if the policy supports that. Call this before the app asks for tasks.
    pub fn avoid(&mut self, app: AppKey, hosts: &[HostKey]) {
        if let Some(app) = self.state.apps.get_mut(&app) {
            app.avoided = hosts.into();
        }
    }

    /// Removes an app, unless it still has pending or placed tasks.
    pub fn remove_app_if_idle(&mut self, app: AppKey, ending: AppEnding) {
        let idle = self.state.apps.get(&app).filter(|app| app.account.pending + app.account.running == 0);
        let Some(&SchedulerApp { expires, .. }) = idle else { return };
        if let Some(time) = expires {
            self.timers.remove(&(time, Timer::Lifetime(app)));
        }
        for node in self.state.reserved_by(app).collect::<Vec<_>>() {
            self.unreserve(node, UnreserveReason::Excess);
        }
        self.notify(PolicyNotice::AppLeaving(app));
        self.state.update_accounts(app, |account| account.apps -= 1);
        self.events.extend(self.state.apps.remove(&app).map(|record| EngineEvent::AppRemoved { app, ending, record }));
    }
}
