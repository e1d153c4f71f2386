//! The driver of a simulation: it plays nodes and apps to the engine, one instant at a time.

mod apps;
mod load;
mod machines;
mod offers;
mod plays;
mod tasks;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;

use self::apps::Origin;
use self::load::TICK;
use self::machines::Machines;
use self::plays::Play;
use super::agenda::Agenda;
use super::heartbeats::Heartbeats;
use super::inbox::{Inbox, work_for};
use super::scenario::Scenario;
use super::sweeps::Sweeps;
use crate::model::event::{Level, Subject};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::engine::Engine;
use crate::scheduler::event::{AppEnding, Event, TaskEvent};
use crate::scheduler::keys::{AppKey, AskKey, HostKey, NodeKey, RunKey};
use crate::scheduler::random::Random;
use crate::scheduler::record::{Happening, Injection, Record};
use crate::scheduler::state::run::Outcome;
use crate::scheduler::state::{State, Whereabouts};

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
    Job(usize),
    MasterUp(RunKey),
    Wave(AppKey, usize),
    /// An app has lingered long enough.
    Farewell(AppKey),
    /// A node that fell silent then has now missed too many heartbeats.
    Overdue(NodeKey, Time),
}

pub struct World {
    scenario: Arc<Scenario>,
    engine: Engine,
    agenda: Agenda<Due>,
    machines: Machines,
    heartbeats: Heartbeats,
    /// In their place, under asynchronous scheduling.
    sweeps: Option<Sweeps>,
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
    plays: FxHashMap<AppKey, Play>,
    apps_turned_away: u64,
    log: Vec<Record>,
}

impl World {
    /// At time zero, with what happens then already done.
    pub fn new(scenario: Scenario) -> Self {
        let policy = scenario.policy.build(scenario.seed);
        let mut world = Self {
            inbox: Inbox::new(scenario.costs, policy.trigger()),
            engine: Engine::new(policy, scenario.rules),
            agenda: agenda(&scenario),
            machines: Machines::new(&scenario),
            heartbeats: Heartbeats::new(scenario.heartbeat),
            sweeps: scenario.policy.asynchrony().map(|rule| Sweeps::new(rule, scenario.seed)),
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
            plays: FxHashMap::default(),
            apps_turned_away: 0,
            log: Vec::new(),
            scenario: Arc::new(scenario),
        };
        world.declare_partitions();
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
        [booked, wake, self.next_offer()].into_iter().flatten().min()
    }

    /// Plays the next instant, or lets time pass to `limit` if that comes first.
    pub fn step(&mut self, limit: Time) {
        self.step_to(self.next_instant().map_or(limit, |next| next.min(limit)));
    }

    /// The same, for a caller who knows that `limit` is not past the [next instant](Self::next_instant).
    pub fn step_to(&mut self, limit: Time) {
        let now = self.engine.next_wake().map_or(limit, |wake| wake.min(limit));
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
        if self.handle_due() {
            // An app is activated before it is given anything.
            self.engine.schedule();
            self.react();
        }
        self.offer_nodes();
        self.settle();
    }

    /// Returns whether anything was due.
    fn handle_due(&mut self) -> bool {
        let mut was_due = false;
        while let Some(due) = self.agenda.pop_due(self.now()) {
            self.handle(due);
            was_due = true;
        }
        was_due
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
            Due::Job(job) => self.submit_job(job),
            Due::MasterUp(run) => self.master_up(run),
            Due::Wave(app, wave) => self.ask_for_waves(app, wave),
            Due::Farewell(app) => self.close(app, AppEnding::Finished),
            Due::Overdue(node, since) => self.miss(node, since),
        }
    }

    fn settle(&mut self) {
        loop {
            self.engine.schedule();
            self.react();
            if !self.handle_due() {
                break;
            }
        }
        self.heartbeats.enrol(&self.engine.state().nodes);
        if self.engine.take_stirred() {
            self.offer_afresh();
        }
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
                Event::Task(task, TaskEvent::Placed { run, ask, node, .. }) => self.launch(task.app, run, ask, node),
                Event::VictimChosen(run, _) => {
                    let stopped = self.now() + self.scenario.stop_time();
                    self.agenda.book(stopped, Due::Ending(run, Outcome::Interrupted));
                }
                Event::ClusterTimedOut => {
                    let apps = self.state().apps.keys().copied().collect();
                    self.end_apps(&apps, AppEnding::Failed);
                }
                Event::AppExpired(app) => self.end_apps(&[app].into(), AppEnding::Killed),
                _ => {}
            }
            if let Some(node) = event.node() {
                self.heartbeats.review(&self.engine.state().nodes, node);
            }
            work_for(&event).iter().for_each(|work| self.inbox.add(*work, 1));
            self.record(Happening::Scheduler(event));
        }
    }

    fn record(&mut self, what: Happening) {
        let record = Record { time: self.now(), what };
        if record.level() > Level::Debug {
            self.offer_afresh();
        }
        self.log.push(record);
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
        .chain(scenario.workloads.iter().map(|load| load.at).zip((0..).map(|n| Due::Arrival(n, 0))))
        .chain(scenario.jobs.first().map(|job| (job.at, Due::Job(0))));
    times.for_each(|(time, due)| agenda.book(time, due));
    agenda
}
