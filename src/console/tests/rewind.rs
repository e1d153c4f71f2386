//! The console with a real tape behind it.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::*;
use crate::model::alert::{Alert, Rule, Severity};
use crate::model::event::{self, Level, Subject};
use crate::model::node::{Node, NodeState};
use crate::model::preemption::Preemption;
use crate::model::simulation::{Control, Pace};
use crate::model::snapshot::Snapshot;
use crate::model::time::Time;
use crate::recording::{BEAT, Deck, Tape};
use crate::session::Session;
use crate::settings::Settings;
use crate::source::embedded::Simulated;

/// What the runtime does, on a clock of the test's own.
pub struct Rig {
    pub console: Console,
    deck: Deck,
}

impl Rig {
    fn new(console: Console) -> Self {
        Self { deck: Deck::new(Tape::blank(console.cluster.clone())), console }
    }

    /// A minute in which a node is lost at 10 s, an alert comes at 20 s, and preemptions at 30 and 32 s.
    pub fn with_an_incident(width: u16, height: u16) -> Self {
        let mut rig = Self::new(Console::sample(width, height));
        let subject = Subject::Node("w-001:8041".into());
        rig.send(Event::Deltas(vec![Delta::Events(Change::status(fresh()))]));
        rig.wait(10);
        let kind = "node-lost".into();
        let message = "lost, was up".into();
        let lost =
            event::Event { serial: 1, time: NOW, level: Level::Warning, kind, subject: subject.clone(), message };
        rig.send(Event::Deltas(vec![
            Delta::Nodes(Change::upsert([Node { state: NodeState::Lost, ..sample::node(1, 0) }], fresh())),
            Delta::Events(Change::upsert([lost], fresh())),
        ]));
        rig.wait(10);
        let message = "1 node lost".into();
        let alert = Alert { rule: Rule::NodesLost, severity: Severity::Critical, subject, since: NOW, message };
        rig.send(Event::Deltas(vec![Delta::Alerts(Change::upsert([alert], fresh()))]));
        for (seconds, serial) in [(10, 100), (2, 101)] {
            rig.wait(seconds);
            let app = format!("app-{serial}").into();
            let queue = "root.etl".into();
            let entry = Preemption { serial, time: Some(NOW), app, queue, tasks: 2, ..Preemption::default() };
            rig.send(Event::Deltas(vec![Delta::Preemptions(Change::upsert([entry], fresh()))]));
        }
        rig.wait(28);
        rig
    }

    fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.deck.keep(self.console.wall.now, &self.console.live);
            self.console.wall.now = self.console.wall.now + BEAT;
        }
        self.deck.keep(self.console.wall.now, &self.console.live);
        self.seek(self.console.wall.now);
    }

    /// Returns once the deck has done all that it was asked.
    fn seek(&mut self, at: Time) -> Event {
        let (reply, replies) = mpsc::channel();
        self.deck.seek(at, self.console.interests(), move |result| reply.send(result).unwrap());
        let moment = replies.recv().unwrap().unwrap();
        self.console.timeline = self.deck.timeline();
        Event::Sought(Ok(Box::new(moment)))
    }

    /// Returns the effects other than seeks, which it carries out.
    pub fn send(&mut self, event: Event) -> Vec<Effect> {
        if let Event::Deltas(batch) = &event {
            self.deck.note(self.console.wall.now, batch, &self.console.live);
        }
        let effects = self.console.send(event);
        self.perform(effects)
    }

    fn perform(&mut self, effects: Vec<Effect>) -> Vec<Effect> {
        let perform = |effect| match effect {
            Effect::Seek(at, _) => {
                let sought = self.seek(at);
                self.send(sought)
            }
            other => vec![other],
        };
        effects.into_iter().flat_map(perform).collect()
    }

    fn keys(&mut self, keys: &str) -> Vec<Effect> {
        let effects = self.console.keys(keys);
        self.perform(effects)
    }

    /// How many seconds into the incident the screen is; `None` in the present.
    fn second(&self) -> Option<u64> {
        self.console.past().map(|past| past.shown.at.since(NOW).as_secs())
    }

    fn tick(&mut self) {
        self.console.wall.now = self.console.wall.now + BEAT;
        self.send(Event::Tick);
    }
}

#[test]
fn keys_step_by_time_by_event_and_by_highlight() {
    let mut rig = Rig::with_an_incident(100, 24);
    let steps = [
        ("(", Some(50)),
        (",", Some(32)),
        (",", Some(30)),
        ("{", Some(20)),
        ("{", Some(20)),
        (",", Some(10)),
        ("} }", Some(30)),
        ("}", Some(30)),
        (";", Some(32)),
        ("J", Some(0)),
        (":seek space 03:20:15 enter", Some(15)),
        ("@ -5s enter", Some(55)),
        (")", None),
        ("^", Some(0)),
        (":forward space 7s enter", Some(7)),
        ("$", None),
    ];
    for (keys, second) in steps {
        rig.keys(keys);
        assert_eq!(rig.second(), second, "after {keys}");
    }
}

#[test]
fn the_past_says_so_shows_its_own_rows_and_refuses_actions() {
    let mut rig = Rig::with_an_incident(100, 24);
    rig.keys("1 { {");
    insta::assert_snapshot!("past", rig.console.screen());
    rig.keys(", (");
    assert!(!rig.console.screen().contains("✖ lost"), "{}", rig.console.screen());
    for keys in ["D", "X", "K", ":drain enter", "b"] {
        assert!(rig.keys(keys).is_empty());
        rig.console.shows("this is the past, where actions are refused; $ returns to now");
    }
    rig.keys("t");
    rig.console.shows("not available: these tasks were not being read");
    assert!(matches!(rig.keys("1 $ D").as_slice(), [Effect::Plan(..)]));
}

#[test]
fn the_past_plays_at_a_chosen_speed_until_it_reaches_now() {
    let mut rig = Rig::with_an_incident(100, 24);
    rig.keys("( ( p + + +");
    rig.tick();
    rig.console.shows("03:20:48 playing at 8x");
    rig.keys(".");
    rig.tick();
    assert_eq!(rig.second(), Some(49));
    rig.keys("p");
    (0..3).for_each(|_| rig.tick());
    assert_eq!(rig.second(), None);
}

#[tokio::test]
async fn a_replay_shows_at_any_time_what_the_live_console_held() {
    let source = Arc::new(Simulated::open(Some("tour")).unwrap().start());
    let session = Session::new(source, Access::ReadWrite, None, &Settings::default());
    let mut live = Rig::new(Console::loading(120, 36));
    let mut subscription = session.subscribe(live.console.interests());
    let state = |snapshot: &Snapshot| serde_json::to_string(&snapshot.restate()).unwrap();
    let panes = |console: &Console| {
        let export = |pane: &crate::console::view::TableView| {
            let mut out = Vec::new();
            let listing = pane.listing.as_ref().unwrap();
            listing.export(crate::listing::export::Format::Json, &console.clock(), &mut out).unwrap();
            String::from_utf8(out).unwrap()
        };
        console.panes.iter().map(export).collect::<String>()
    };
    session.gate.steer(Control::Speed(20.0)).await.unwrap();
    let mut held = Vec::new();
    for turn in 0..12 {
        // Far enough apart for the whole state to be written again on the way.
        live.console.wall.now = live.console.wall.now + Duration::from_secs(40);
        live.send(Event::Deltas(subscription.deltas.recv().await.unwrap()));
        subscription.interests.send_replace(live.console.interests());
        held.push((live.console.wall.now, state(&live.console.live), panes(&live.console)));
        if turn % 3 == 0 {
            live.wait(0);
        }
    }
    live.wait(1);
    let folder = tempfile::tempdir().unwrap();
    let (reply, replies) = mpsc::channel();
    live.deck.save(folder.path().join("a.rec"), move |result| reply.send(result).unwrap());
    replies.recv().unwrap().unwrap();

    let mut tape = Tape::open(&[folder.path().join("a.rec")]).unwrap();
    assert!(held.windows(2).all(|pair| pair[0].1 != pair[1].1));
    for (at, snapshot, rows) in [11, 0, 5, 6, 10, 9, 3, 1, 2, 8, 7, 4].map(|turn| &held[turn]) {
        assert!(state(&tape.moment(*at).unwrap().snapshot) == *snapshot, "at {at:?}");
        let mut replay = Rig {
            console: Console::loading(120, 36),
            deck: Deck::new(Tape::open(&[folder.path().join("a.rec")]).unwrap()),
        };
        replay.console.replay(*at, Pace::Paused, 1.0);
        replay.send(Event::Tick);
        assert_eq!(panes(&replay.console), *rows);
    }
}
