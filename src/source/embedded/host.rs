//! The interface through which the publisher and the actions reach whatever runs the engine.

use std::collections::BTreeSet;

use crate::model::action::Verb;
use crate::model::app::App;
use crate::model::cluster::SchedulerLocation;
use crate::model::failure::{Failure, FailureScope};
use crate::model::load::Load;
use crate::model::node::Node;
use crate::model::task::{Task, TaskScope};
use crate::scheduler::engine::Engine;
use crate::scheduler::ids::AppKey;
use crate::scheduler::state::{SchedulerState, TaskLocation};
use crate::sim::world::World;

/// The owner of a scheduling engine: the simulated world, or the local scheduler that runs real commands.
pub trait EngineHost {
    fn engine(&self) -> &Engine;

    fn state(&self) -> &SchedulerState {
        self.engine().state()
    }

    /// How busy the scheduler itself is.
    fn load(&self) -> Load;

    /// Whether the scheduler and its tasks stop when this process does.
    fn home(&self) -> SchedulerLocation {
        SchedulerLocation::Elsewhere
    }

    /// The actions on apps and queues that go through the policy. A host that could not restore such changes after a
    /// restart offers none.
    fn policy_verbs(&self) -> &'static [Verb] {
        &[]
    }

    /// Adds what only the host knows about an app to the row that the engine made.
    fn complete_app(&self, row: App) -> App {
        row
    }

    /// Adds what only the host knows about a node to the row that the engine made.
    fn complete_node(&self, row: Node) -> Node {
        row
    }

    /// Adds what only the host knows about a task to the row that the engine made.
    fn complete_task(&self, row: Task) -> Task {
        row
    }

    /// The tasks in a scope that ended most recently, and how many have ended in all. `None` means that the host keeps
    /// no such history.
    fn ended_tasks(&self, _scope: &TaskScope) -> Option<(Vec<Task>, u64)> {
        None
    }

    /// Why an app or a task has failed or loses tasks, if the host knows more than the app's row says.
    fn failure(&self, _scope: &FailureScope) -> Option<Failure> {
        None
    }

    /// What happens to a preempted task, worded to follow "It" in a plan.
    fn preemption_effect(&self) -> String;

    /// Lets `change` modify the engine for an operator, and then acts on the decisions that follow.
    fn command(&mut self, change: impl FnOnce(&mut Engine));

    fn kill_tasks(&mut self, tasks: Vec<TaskLocation>);

    fn kill_apps(&mut self, apps: &BTreeSet<AppKey>);
}

impl EngineHost for World {
    fn engine(&self) -> &Engine {
        World::engine(self)
    }

    fn load(&self) -> Load {
        World::load(self)
    }

    fn policy_verbs(&self) -> &'static [Verb] {
        World::engine(self).policy().verbs()
    }

    fn complete_app(&self, row: App) -> App {
        self.with_conduct(App { master: self.master_of(&row.id), ..row })
    }

    fn failure(&self, scope: &FailureScope) -> Option<Failure> {
        let FailureScope::App(app) = scope else { return None };
        self.latest_crash(app)
    }

    fn preemption_effect(&self) -> String {
        let stop_time = humantime::format_duration(self.scenario().stop_time());
        format!("stops within {stop_time}, and is submitted again as a new task")
    }

    fn command(&mut self, change: impl FnOnce(&mut Engine)) {
        World::command(self, change);
    }

    fn kill_tasks(&mut self, tasks: Vec<TaskLocation>) {
        World::kill_tasks(self, tasks);
    }

    fn kill_apps(&mut self, apps: &BTreeSet<AppKey>) {
        World::kill_apps(self, apps);
    }
}
