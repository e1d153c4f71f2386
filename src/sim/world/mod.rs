//! The driver of a simulation: it plays nodes and apps to the engine, one instant at a time.

mod apps;
mod machines;
mod tasks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use slotmap::SecondaryMap;

use self::apps::Origin;
use self::machines::Machines;
use super::agenda::Agenda;
use super::heartbeats::Heartbeats;
use super::inbox::{Inbox, Work};
use super::record::{Happening, Injection, Record};
use super::scenario::{PolicySettings, Scenario};
use crate::model::event::{Level, Subject};
use crate::model::load::Load;
use crate::model::meter::Input;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::engine::Engine;
use crate::scheduler::event::{AppEnding, Event, NodeEvent, TaskEvent};
use crate::scheduler::keys::{AppKey, AskKey, HostKey, RunKey};
use crate::scheduler::policy::Policy;
use crate::scheduler::policy::fifo::Fifo;
use crate::scheduler::policy::priority::Priority;
use crate::scheduler::random::Random;
use crate::scheduler::state::run::{Fate, Outcome};
use crate::scheduler::state::{State, Whereabouts};

const TICK: Duration = Duration::from_secs(1);

/// The numbers are positions in the scenario's lists.
#[derive(Clone, Copy, Debug)]
enum Due {
    Join(usize),
    /// With how many apps the workload has brought before.
    Arrival(usize, u32),
    Script(usize),
    ScriptedEnding(usize),
    Ending(RunKey, Outcome),
    FaultBegins(usize),
    FaultEnds(usize),
}

pub struct World {
    scenario: Arc<Scenario>,
    engine: Engine,
    agenda: Agenda<Due>,
    machines: Machines,
    heartbeats: Heartbeats,
    /// The factors of the heartbeat storms under way.
    storms: Vec<u32>,
    /// Until then some node has not been offered the state as it is. Later heartbeats would
    /// change nothing, and are skipped.
    offers_until: Time,
    inbox: Inbox,
    next_tick: Time,
    /// Apart, so that every policy meets the same apps.
    arrivals: Random,
    durations: Random,
    /// By workload, the hosts that its tasks prefer or draw from.
    host_pools: Vec<Arc<[HostKey]>>,
    /// An entry outlives its ask, until the next submission.
    ask_origins: SecondaryMap<AskKey, Origin>,
    run_origins: SecondaryMap<RunKey, Origin>,
    scripted_tasks: Vec<Option<Whereabouts>>,
    scripted_apps: BTreeMap<Text, AppKey>,
    apps_turned_away: u64,
    log: Vec<Record>,
}

impl World {
    /// At time zero, with what happens then already done.
    pub fn new(scenario: Scenario) -> Self {
        let policy: Box<dyn Policy> = match scenario.policy {
            PolicySettings::Fifo(settings) => Box::new(Fifo::new(settings)),
            PolicySettings::Priority(settings) => Box::new(Priority::new(settings, Random::new(scenario.seed, 0))),
        };
        let mut world = Self {
            inbox: Inbox::new(scenario.costs, policy.trigger()),
            engine: Engine::new(policy, scenario.rules),
            agenda: agenda(&scenario),
            machines: Machines::new(&scenario),
            heartbeats: Heartbeats::new(scenario.heartbeat, std::iter::empty()),
            storms: Vec::new(),
            offers_until: Time(0),
            next_tick: Time(0) + TICK,
            arrivals: Random::new(scenario.seed, 1),
            durations: Random::new(scenario.seed, 2),
            host_pools: Vec::new(),
            ask_origins: SecondaryMap::new(),
            run_origins: SecondaryMap::new(),
            scripted_tasks: vec![None; scenario.tasks.len()],
            scripted_apps: BTreeMap::new(),
            apps_turned_away: 0,
            log: Vec::new(),
            scenario: Arc::new(scenario),
        };
        world.declare_workloads();
        world.play(Time(0));
        world.send_heartbeats();
        world
    }

    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn state(&self) -> &State {
        self.engine.state()
    }

    pub fn now(&self) -> Time {
        self.state().now
    }

    pub fn apps_turned_away(&self) -> u64 {
        self.apps_turned_away
    }

    pub fn load(&self) -> Load {
        let estimate = Some("modelled from the scenario's costs".into());
        Load { estimate, ..self.inbox.meter.load(self.state().nodes.live()) }
    }

    /// When the load is next sampled.
    pub fn next_tick(&self) -> Time {
        self.next_tick
    }

    /// What has happened since the last call, with the world as it is after all of it.
    pub fn take_records(&mut self, mut read: impl FnMut(&World, Record)) {
        let mut log = std::mem::take(&mut self.log);
        log.drain(..).for_each(|record| read(self, record));
        self.log = log;
    }

    /// The next instant at which anything can change, if there is one.
    pub fn next_instant(&self) -> Option<Time> {
        let booked = self.agenda.peek().map(|(time, _)| time);
        let has_work = self.state().total.apps > 0;
        let wake = self.engine.next_wake().filter(|_| has_work || booked.is_some());
        let beat = self.engine.wants_heartbeats().then(|| self.heartbeats.next_after(self.now()));
        let beat = beat.flatten().filter(|time| *time <= self.offers_until);
        [booked, wake, beat].into_iter().flatten().min()
    }

    /// Plays the next instant, or lets time pass to `limit` if that comes first.
    pub fn step(&mut self, limit: Time) {
        let next = [self.next_instant(), self.engine.next_wake()].into_iter().flatten();
        let now = next.fold(limit, Time::min);
        if now > self.now() {
            self.play(now);
        }
    }

    /// Gives the engine an operator's orders, and plays out what follows from them at once.
    pub fn command(&mut self, orders: impl FnOnce(&mut Engine)) {
        orders(&mut self.engine);
        self.settle();
    }

    fn play(&mut self, now: Time) {
        self.tick_until(now);
        self.engine.advance(now);
        self.react();
        while let Some(due) = self.agenda.pop_due(now) {
            self.handle(due);
        }
        if self.engine.wants_heartbeats() {
            for &node in self.heartbeats.due_at(now) {
                if self.state().nodes.is_open(node) && !self.machines.is_silent(node) {
                    self.engine.heartbeat(node);
                }
            }
        }
        self.settle();
    }

    fn tick_until(&mut self, now: Time) {
        while self.next_tick <= now {
            self.inbox.work_until(self.next_tick);
            self.inbox.meter.tick(TICK);
            self.send_heartbeats();
            self.next_tick = self.next_tick + TICK;
        }
        self.inbox.work_until(now);
    }

    fn send_heartbeats(&mut self) {
        let speaking = self.state().nodes.live() - self.machines.silent();
        self.inbox.add(Work::Event(Input::Heartbeat), self.heartbeats.count_second(speaking));
    }

    fn handle(&mut self, due: Due) {
        match due {
            Due::Join(machine) => self.switch_on(machine),
            Due::Arrival(workload, before) => self.arrive(workload, before),
            Due::Script(task) => self.submit_scripted(task),
            Due::ScriptedEnding(ending) => self.end_scripted(ending),
            Due::Ending(run, outcome) => self.report(run, outcome),
            Due::FaultBegins(fault) => self.begin_fault(fault),
            Due::FaultEnds(fault) => self.end_fault(fault),
        }
    }

    fn settle(&mut self) {
        self.engine.schedule();
        self.react();
        // A task that was cut short leaves its booked ending behind, which must not prolong a run.
        while let Some((time, &Due::Ending(run, _))) = self.agenda.peek()
            && !self.state().runs.contains_key(run)
        {
            self.agenda.pop_due(time);
        }
    }

    fn react(&mut self) {
        while let Some(event) = self.engine.poll_event() {
            match event {
                Event::Task(_, TaskEvent::Placed { run, ask, node, .. }) => {
                    self.launch(run, ask, node);
                }
                Event::VictimChosen(run, _) => {
                    let stopped = self.now() + self.scenario.stop_time;
                    self.agenda.book(stopped, Due::Ending(run, Outcome::Interrupted));
                }
                Event::ClusterTimedOut => {
                    let apps = self.state().apps.keys().copied().collect();
                    self.end_apps(&apps, AppEnding::Failed);
                }
                _ => {}
            }
            work_for(&event).iter().for_each(|work| self.inbox.add(*work, 1));
            self.record(Happening::Scheduler(event));
        }
    }

    fn record(&mut self, what: Happening) {
        self.offers_until = self.now() + self.heartbeats.period();
        self.log.push(Record { time: self.now(), what });
    }

    fn note(&mut self, level: Level, kind: &'static str, subject: Subject, message: String) {
        // Keeps the log in the order in which things happened.
        self.react();
        self.record(Happening::Injected(Box::new(Injection { level, kind, subject, message })));
    }
}

fn agenda(scenario: &Scenario) -> Agenda<Due> {
    let mut agenda = Agenda::new();
    let times = scenario.nodes.iter().map(|(at, _)| *at).zip((0..).map(Due::Join));
    let times = times
        .chain(scenario.faults.iter().map(|fault| fault.at).zip((0..).map(Due::FaultBegins)))
        .chain(scenario.endings.iter().map(|end| end.at).zip((0..).map(Due::ScriptedEnding)))
        .chain(scenario.tasks.iter().map(|task| task.at).zip((0..).map(Due::Script)))
        .chain(scenario.workloads.iter().map(|load| load.at).zip((0..).map(|n| Due::Arrival(n, 0))));
    times.for_each(|(time, due)| agenda.book(time, due));
    agenda
}

/// What a scheduler's thread would have had to do for this.
fn work_for(event: &Event) -> &'static [Work] {
    use Input::*;
    match event {
        Event::Node(_, NodeEvent::Joined) => &[Work::Event(NodeAdded)],
        Event::Node(_, NodeEvent::Lost) => &[Work::Event(NodeRemoved)],
        Event::Node(_, NodeEvent::ServiceSet(_)) => &[Work::Event(NodeResized)],
        Event::AppAdded { .. } => &[Work::Event(AppAdded), Work::Event(AttemptAdded), Work::AllocateCall],
        Event::AppRemoved { .. } => &[Work::Event(AttemptRemoved), Work::Event(AppRemoved)],
        Event::VictimChosen(..) => &[Work::Event(PreemptTask)],
        Event::Task(_, event) => match event {
            TaskEvent::Placed { .. } | TaskEvent::Waiting { .. } | TaskEvent::StillWaiting { .. } => {
                &[Work::SchedulingCall]
            }
            TaskEvent::Ended { fate: Fate::Reported(Outcome::Killed), .. } => &[Work::Event(KillTask)],
            TaskEvent::Ended { fate: Fate::Reported(Outcome::Failed(_)), .. } => &[Work::Event(TaskExpired)],
            _ => &[],
        },
        _ => &[],
    }
}
