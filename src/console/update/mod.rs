//! `update(event) -> effects`: all that the console does, with no I/O.

mod actions;
mod dialog;
mod leaving;
mod log;
mod menu;
mod meta;
mod motion;
mod navigation;
mod play;
mod prompt;
mod rewind;
mod shape;

use std::path::PathBuf;
use std::time::Duration;

use crossterm::event::{KeyCode, MouseEvent};
use ratatui::layout::Rect;

pub use self::prompt::completions;
pub use self::rewind::SPEEDS;
use super::command::{Command, Meta, Reach};
use super::keys::Key;
use super::layout;
use super::state::{Console, Content, Departure, Mode, Mouse, Notice, Question, Screen, Stay, Tense};
use super::view::{Build, TableView};
use crate::diagnose::why;
use crate::listing::value::Tone;
use crate::listing::{Listing, Query};
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::interest::{Interest, Interests};
use crate::model::plan::Plan;
use crate::model::simulation::Control;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::Status;
use crate::model::task::TaskScope;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::recording::Moment;
use crate::source::gate::Consent;

/// A table with more rows than this is filtered and sorted on another thread.
const MOST_ROWS_INLINE: usize = 3_000;
const MOST_TASKS_KEPT: i64 = 1_000;
const NOTICE_STAYS: Duration = Duration::from_secs(8);

pub enum Event {
    Key(Key),
    Paste(String),
    Mouse(MouseEvent),
    Resize(Rect),
    Tick,
    Deltas(Vec<Delta>),
    Listed(u64, Listing),
    Planned(u64, Result<Box<Plan>, Refusal>),
    Settled(u64, Result<Outcome, Refusal>),
    Sought(Result<Box<Moment>, Text>),
    /// How some small effect went.
    Told(Result<Text, Text>),
}

pub enum Effect {
    List {
        ticket: u64,
        query: Query,
        snapshot: Box<Snapshot>,
        now: Time,
    },
    Plan(u64, Action),
    CarryOut(u64, Box<Plan>, Consent),
    Steer(Control),
    Refresh,
    Copy(String),
    Save(Saved),
    LoadTheme(String),
    Seek(Time, Interests),
    /// Saves the tape, to this file or to one of our choosing.
    Write(Option<PathBuf>),
    SetMouse(Mouse),
    Depart(Departure),
}

pub enum Saved {
    Table(String, std::sync::Arc<Listing>),
    Text(String, String),
}

impl Console {
    pub fn update(&mut self, event: Event, now: Time) -> Vec<Effect> {
        self.wall.now = now;
        if matches!(event, Event::Tick) {
            let elapsed = now.since(std::mem::replace(&mut self.ticked, now));
            self.play_on(elapsed);
        }
        self.notices.retain(|notice| !matches!(notice.stay, Stay::Until(end) if end <= now));
        let mut effects = Vec::from_iter(self.handle(event));
        if matches!(self.mode, Mode::Browse)
            && let Some(dialog) = self.queued.pop_front()
        {
            // It is about the present, which is what should show behind it.
            if self.past().is_some() {
                self.set_tense(Tense::Now);
            }
            self.mode = Mode::Dialog(dialog);
        }
        effects.extend(self.seek());
        effects.extend(self.catch_up());
        effects
    }

    fn handle(&mut self, event: Event) -> Option<Effect> {
        match event {
            Event::Key(key) => return self.press(key),
            // Pasted text can fill a prompt, but never runs a command or confirms one.
            Event::Paste(text) => self.paste(&text),
            Event::Mouse(mouse) => self.point(mouse),
            Event::Resize(area) => self.area = area,
            Event::Tick => {}
            Event::Deltas(batch) => batch.into_iter().for_each(|delta| self.absorb(delta)),
            Event::Listed(ticket, listing) => self.listed(ticket, listing),
            Event::Planned(ticket, result) => self.planned(ticket, result),
            Event::Settled(ticket, result) => self.settled(ticket, result),
            Event::Sought(result) => self.sought(result),
            Event::Told(Ok(words)) => self.tell(Tone::Good, words),
            Event::Told(Err(words)) => self.tell(Tone::Bad, words),
        }
        None
    }

    fn press(&mut self, key: Key) -> Option<Effect> {
        let here = if matches!(self.stack.last(), Some(Screen::Log(_))) { Reach::Log } else { Reach::Rows };
        let command = self.preferences.bindings.command(key, here);
        match std::mem::replace(&mut self.mode, Mode::Browse) {
            _ if key == Key::Control(KeyCode::Char('c')) && command == Some(Command::Console(Meta::Quit)) => {
                self.run(command?, "")
            }
            Mode::Browse => self.run(command?, ""),
            Mode::Prompt(prompt) => self.type_in(prompt, key),
            Mode::Menu(menu) => self.choose(menu, key),
            Mode::Dialog(dialog) => self.answer(dialog, key),
            Mode::Leaving(departure) => self.decide(departure, key),
        }
    }

    fn run(&mut self, command: Command, arguments: &str) -> Option<Effect> {
        let result = match command {
            _ if self.past().is_some() && command.is_for_the_present() => Err(self.objection_of_the_past()),
            Command::Rewind(rewind) => self.rewind(rewind, arguments),
            Command::Move(motion) => self.travel(motion).map(|()| None),
            Command::Go(place) => self.go(place, arguments),
            Command::Shape(change) => self.shape(change, arguments).map(|()| None),
            Command::Act(act) => self.act(act, arguments),
            Command::Log(change) => self.steer_log(change).map(|()| None),
            Command::Play(play) => self.play(play, arguments),
            Command::Console(meta) => self.meta(meta, arguments),
        };
        result.unwrap_or_else(|Objection(why)| {
            self.tell(Tone::Changing, why);
            None
        })
    }

    /// Shows `text` for a while, in place of whatever else was passing.
    pub fn tell(&mut self, tone: Tone, text: impl Into<Text>) {
        self.notices.retain(|notice| !matches!(notice.stay, Stay::Until(_)));
        self.notices.push(Notice { tone, text: text.into(), stay: Stay::Until(self.wall.now + NOTICE_STAYS) });
    }

    fn views_mut(&mut self) -> impl Iterator<Item = &mut TableView> {
        self.panes.iter_mut().chain(self.stack.iter_mut().filter_map(Screen::view_mut))
    }

    fn absorb(&mut self, delta: Delta) {
        let answers = delta.answers();
        // What is on screen in the past is left alone, since nothing can act from there.
        if matches!(delta, Delta::Reset) && self.past().is_none() {
            self.start_over();
        }
        // A frozen view still takes what it has never had, so that one can drill down in it.
        let shows = match (&mut self.tense, &answers) {
            (Tense::Now, _) => true,
            (Tense::Frozen(frozen), Some(interest)) if *frozen.snapshot.status(interest) == Status::Loading => {
                frozen.snapshot.apply(delta.clone());
                true
            }
            (Tense::Frozen(_) | Tense::Past(_), _) => false,
        };
        if let Some(interest) = answers.filter(|_| shows) {
            self.views_mut().filter(|view| view.query.topic.depends_on(&interest)).for_each(TableView::invalidate);
        }
        self.live.apply(delta);
    }

    /// Nothing that referred to the last cluster may act on the next.
    fn start_over(&mut self) {
        let fresh =
            Self::new(self.preferences.clone(), self.cluster.clone(), self.access, self.wall.clone(), self.area);
        *self = Self { tickets: self.tickets, timeline: self.timeline.take(), ..fresh };
    }

    fn listed(&mut self, ticket: u64, listing: Listing) {
        let snapshot = self.snapshot().clone();
        let is_waiting =
            |view: &&mut TableView| [Build::Running(ticket), Build::Overtaken(ticket)].contains(&view.build);
        if let Some(view) = self.views_mut().find(is_waiting) {
            view.build = if view.build == Build::Running(ticket) { Build::Current } else { Build::Due };
            view.accept(listing, &snapshot);
        }
    }

    /// Brings what is on screen up to date with the snapshot.
    fn catch_up(&mut self) -> Vec<Effect> {
        let snapshot = self.snapshot().clone();
        let now = self.clock().now;
        let logs = self.unfrozen().0.logs.clone();
        let visible = match self.stack.last_mut() {
            None => self.panes.iter_mut().collect(),
            Some(Screen::Log(view)) => {
                if let Some(log) = logs.get(&view.request).and_then(|reading| reading.value.as_ref()) {
                    view.offer(log);
                }
                Vec::new()
            }
            Some(screen) => Vec::from_iter(screen.view_mut()),
        };
        let mut effects = Vec::new();
        for view in visible.into_iter().filter(|view| view.build == Build::Due) {
            if view.query.topic.weight(&snapshot) <= MOST_ROWS_INLINE {
                view.build = Build::Current;
                view.accept(view.query.run(&snapshot, now), &snapshot);
            } else {
                self.tickets += 1;
                view.build = Build::Running(self.tickets);
                let ticket = self.tickets;
                let query = view.query.clone();
                effects.push(Effect::List { ticket, query, snapshot: Box::new(snapshot.clone()), now });
            }
        }
        let height = layout::content(self).height.into();
        self.view_mut().into_iter().for_each(|view| view.settle_scroll(height));
        effects
    }

    /// What the source should keep fresh: the overview, this screen and the one behind it.
    pub fn interests(&self) -> Interests {
        let of = |screen: &Screen| match screen {
            Screen::Table(view) | Screen::Map(view) => Some(view.query.topic.interest()),
            Screen::Log(view) => Some(Interest::Log(view.request.clone())),
            Screen::Page(page) => match &page.content {
                Content::Why(Question::App(app)) => self
                    .live
                    .waits
                    .get(app)
                    .filter(|wait| why::needs_evidence(wait))
                    .map(|_| Interest::Evidence(app.clone())),
                _ => None,
            },
        };
        // These cost the source little, and can be rewound to only if they were watched.
        let is_pushed = matches!(self.live.totals.status, Status::Fresh { good_until: None, .. });
        let tasks = self.live.totals.get().and_then(|totals| totals.running_tasks?.checked_add(totals.pending_tasks?));
        let are_few = is_pushed && tasks.is_some_and(|tasks| tasks <= MOST_TASKS_KEPT);
        let kept = are_few.then_some(Interest::Tasks(TaskScope::All)).into_iter().chain([Interest::Deeds]);
        Interest::overview().into_iter().chain(kept).chain(self.stack.iter().rev().take(2).filter_map(of)).collect()
    }
}

/// Why a command does not apply here, and what would.
struct Objection(String);

impl<T: std::fmt::Display> From<T> for Objection {
    fn from(why: T) -> Self {
        Self(why.to_string())
    }
}

type Handled<T = Option<Effect>> = Result<T, Objection>;
