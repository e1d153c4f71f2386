//! Plays a simulation at a chosen speed, and applies controls such as pause, step and burst.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::actions;
use super::publisher::Publisher;
use crate::inputs::scenario;
use crate::model::action::{Outcome, Refusal};
use crate::model::app::AskPriority;
use crate::model::event::Level;
use crate::model::interest::Interests;
use crate::model::node::NodeId;
use crate::model::plan::Plan;
use crate::model::simulation::{Control, Simulation, SimulationRunState};
use crate::model::snapshot::Delta;
use crate::model::time::Time;
use crate::model::units::{count, counted, decimal};
use crate::scheduler::ids::NodeKey;
use crate::scheduler::state::node::Presence;
use crate::sim::scenario::{Scenario, built_in, limits};
use crate::sim::world::World;

const SPEEDS: RangeInclusive<f64> = 0.01..=1000.0;
/// The real time that may be spent on computing one frame. If that is not enough, the virtual clock falls behind.
const FRAME_BUDGET: Duration = Duration::from_millis(100);
/// A longer gap between frames means that the process was suspended, and the simulation does not catch up on it.
const MAX_FRAME_GAP: Duration = Duration::from_secs(1);

/// Advances a simulated world in step with real time, and turns what happens in it into frames.
pub struct Player {
    world: World,
    publisher: Publisher,
    speed: f64,
    pace: SimulationRunState,
    /// Virtual time that is due but is less than a millisecond, carried over to the next frame.
    remainder: Duration,
    /// The state of the controls and the clock that was last sent to the reader.
    last_sent: Option<Simulation>,
}

impl Player {
    /// Creates the scenario's world and plays its warm-up.
    pub fn new(scenario: Scenario) -> Self {
        let warm_up_end = Time(0) + scenario.warm_up;
        let mut player = Self {
            world: World::new(scenario),
            publisher: Publisher::new(),
            speed: 1.0,
            pace: SimulationRunState::Running,
            remainder: Duration::ZERO,
            last_sent: None,
        };
        player.forward_records();
        while player.world.now() < warm_up_end {
            player.step(warm_up_end);
        }
        player
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// Lets `elapsed` of real time pass, and returns the deltas that the reader has not received yet.
    pub fn frame(&mut self, elapsed: Duration, interests: &Interests) -> Vec<Delta> {
        let mut batch = Vec::new();
        if self.last_sent.is_none() {
            batch.push(Delta::Reset);
        } else if self.pace == SimulationRunState::Running {
            self.play(elapsed.min(MAX_FRAME_GAP).mul_f64(self.speed));
        }
        let simulation = self.simulation();
        if self.last_sent.as_ref() != Some(&simulation) {
            batch.push(Delta::Simulation(simulation.clone()));
            self.last_sent = Some(simulation);
        }
        self.publisher.publish(&self.world, interests, &mut batch);
        batch
    }

    /// Advances the world by `span` of virtual time, or as far as the frame's budget allows.
    fn play(&mut self, span: Duration) {
        let start = self.world.now();
        let started = Instant::now();
        let target = start + (self.remainder + span);
        self.remainder = (self.remainder + span).saturating_sub(target.since(start));
        while self.world.now() < target && started.elapsed() < FRAME_BUDGET {
            self.step(target);
        }
    }

    /// Plays one instant, and returns how many changes of state it had.
    fn step(&mut self, limit: Time) -> usize {
        let tick = self.world.next_tick();
        self.world.step(limit.min(tick));
        if self.world.now() == tick {
            self.publisher.sample_load(&self.world);
        }
        self.forward_records()
    }

    /// Passes the world's new records to the publisher, and returns how many of them are above debug level.
    fn forward_records(&mut self) -> usize {
        let mut changes = 0;
        self.world.take_records(|world, record| {
            changes += usize::from(record.level() > Level::Debug);
            self.publisher.observe(world, record);
        });
        changes
    }

    fn simulation(&self) -> Simulation {
        let scenario = self.world.scenario();
        Simulation {
            scenario: scenario.name.clone(),
            scenarios: built_in::names().map(Into::into).collect(),
            hint: scenario.hint.clone(),
            now: self.world.now(),
            speed: self.speed,
            run_state: self.pace,
        }
    }

    pub fn carry_out(&mut self, plan: &Plan) -> Outcome {
        let outcome = actions::carry_out(&mut self.world, plan);
        self.forward_records();
        outcome
    }

    /// Applies `control`, and returns a message that says what happened.
    pub fn control(&mut self, control: Control) -> Result<String, Refusal> {
        let message = match control {
            Control::TogglePause => Ok(self.toggle_pause()),
            Control::Step => self.step_to_next_change(),
            Control::Speed(speed) => self.set_speed(speed),
            Control::Burst { priority, tasks } => self.burst(priority, tasks),
            Control::AddNode => self.add_node(),
            Control::FailNode(id) => self.fail_node(&id),
            Control::RestoreNode(id) => self.restore_node(&id),
            Control::SwitchScenario(name) => self.switch_scenario(name.raw()),
        };
        self.forward_records();
        message
    }

    fn toggle_pause(&mut self) -> String {
        let (pace, message) = match self.pace {
            SimulationRunState::Running => (SimulationRunState::Paused, "paused"),
            SimulationRunState::Paused => (SimulationRunState::Running, "running"),
        };
        self.pace = pace;
        message.into()
    }

    fn step_to_next_change(&mut self) -> Result<String, Refusal> {
        self.pace = SimulationRunState::Paused;
        let start = self.world.now();
        let started = Instant::now();
        let mut changes = 0;
        while changes == 0 && started.elapsed() < MAX_FRAME_GAP {
            let next = self
                .world
                .next_instant()
                .ok_or_else(|| Refusal::impossible("nothing more will happen by itself; submit a burst"))?;
            changes = self.step(next);
        }
        let millis = count(self.world.now().0 - start.0);
        Ok(format!("stepped {millis} ms: {}", counted(changes, "event")))
    }

    fn set_speed(&mut self, speed: f64) -> Result<String, Refusal> {
        if !SPEEDS.contains(&speed) {
            let (slowest, fastest) = SPEEDS.into_inner();
            return Err(Refusal::impossible(format!("the speed must be from {slowest} to {fastest}")));
        }
        self.speed = speed;
        Ok(format!("speed {}x", decimal(speed)))
    }

    fn burst(&mut self, priority: Option<i32>, tasks: Option<u32>) -> Result<String, Refusal> {
        if tasks.is_some_and(|tasks| !(1..=limits::TASKS_PER_APP).contains(&tasks.into())) {
            let max = count(limits::TASKS_PER_APP);
            return Err(Refusal::impossible(format!("a burst has from 1 to {max} tasks")));
        }
        let burst = self.world.burst(priority.map(AskPriority), tasks.and_then(NonZeroU32::new));
        burst.map_err(|limit| Refusal::impossible(limit.to_string()))
    }

    fn add_node(&mut self) -> Result<String, Refusal> {
        let id = self.world.add_node().ok_or_else(|| {
            let max = count(limits::NODES);
            Refusal::impossible(format!("a simulation has at most {max} nodes"))
        })?;
        Ok(format!("{id} joined"))
    }

    fn node(&self, id: &NodeId) -> Result<NodeKey, Refusal> {
        let node = self.world.state().nodes.find(id);
        node.ok_or_else(|| Refusal::impossible(format!("{id}: no such node")))
    }

    fn fail_node(&mut self, id: &NodeId) -> Result<String, Refusal> {
        let key = self.node(id)?;
        let node = &self.world.state().nodes[key];
        if node.presence == Presence::Lost {
            return Err(Refusal::impossible(format!("{id} is lost already")));
        }
        let tasks = counted(node.runs.len(), "task");
        self.world.fail_node(key);
        Ok(format!("{id} is lost; {tasks} will run again"))
    }

    fn restore_node(&mut self, id: &NodeId) -> Result<String, Refusal> {
        if self.world.restore_node(self.node(id)?) {
            Ok(format!("{id} is restored"))
        } else {
            Err(Refusal::impossible(format!("{id} has no fault, so there is nothing to restore")))
        }
    }

    fn switch_scenario(&mut self, name: &str) -> Result<String, Refusal> {
        let scenario = scenario::open(Some(name));
        let scenario = scenario.map_err(|error| Refusal::impossible(error.to_string()))?;
        *self = Self::new(scenario);
        Ok(format!("switched to {}", self.world.scenario().name))
    }
}
