//! What the publisher and the actions need of whatever runs the engine.

use std::collections::BTreeSet;

use crate::model::app::App;
use crate::model::cluster::Home;
use crate::model::load::Load;
use crate::model::node::Node;
use crate::model::task::{Task, TaskScope};
use crate::scheduler::engine::Engine;
use crate::scheduler::keys::AppKey;
use crate::scheduler::state::{State, Whereabouts};
use crate::sim::world::World;

pub trait Host {
    fn engine(&self) -> &Engine;

    fn state(&self) -> &State {
        self.engine().state()
    }

    fn load(&self) -> Load;

    fn home(&self) -> Home {
        Home::Elsewhere
    }

    /// Adds to the engine's row what only the host knows.
    fn complete_app(&self, row: App) -> App {
        row
    }

    fn complete_node(&self, row: Node) -> Node {
        row
    }

    fn complete_task(&self, row: Task) -> Task {
        row
    }

    /// The last tasks to end, and how many have in all, from a host that remembers them itself.
    fn ended_tasks(&self, _scope: &TaskScope) -> Option<(Vec<Task>, u64)> {
        None
    }

    /// What follows "It" in a plan to preempt a task.
    fn preemption_effect(&self) -> String;

    /// Gives the engine an operator's orders, and acts on what follows from them.
    fn command(&mut self, orders: impl FnOnce(&mut Engine));

    fn kill_tasks(&mut self, tasks: Vec<Whereabouts>);

    fn kill_apps(&mut self, apps: &BTreeSet<AppKey>);
}

impl Host for World {
    fn engine(&self) -> &Engine {
        World::engine(self)
    }

    fn load(&self) -> Load {
        World::load(self)
    }

    fn preemption_effect(&self) -> String {
        let stop_time = humantime::format_duration(self.scenario().stop_time());
        format!("stops within {stop_time}, and is submitted again as a new task")
    }

    fn command(&mut self, orders: impl FnOnce(&mut Engine)) {
        World::command(self, orders);
    }

    fn kill_tasks(&mut self, tasks: Vec<Whereabouts>) {
        World::kill_tasks(self, tasks);
    }

    fn kill_apps(&mut self, apps: &BTreeSet<AppKey>) {
        World::kill_apps(self, apps);
    }
}
