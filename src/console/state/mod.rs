//! Everything that the console knows. `update` changes it, and drawing only reads it.

mod mode;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use ratatui::layout::Rect;

pub use self::mode::{Choosing, Departure, Dialog, Farewell, Menu, Mode, Prompt, Purpose};
use super::command::Command;
use super::keys::Bindings;
use super::logview::LogView;
use super::look::Look;
use super::view::{Columns, TableView};
use crate::listing::column::Row;
use crate::listing::topics::apps::AppScope;
use crate::listing::topics::{Topic, TopicKind};
use crate::listing::value::Tone;
use crate::model::action::Access;
use crate::model::app::AppId;
use crate::model::interest::Interests;
use crate::model::prose::Paragraph;
use crate::model::simulation::Pace;
use crate::model::snapshot::Snapshot;
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::time::{Clock, Time};
use crate::recording::{Moment, Timeline};

/// The overview's panes, in the order of their keys.
pub const PANES: [TopicKind; 5] =
    [TopicKind::Nodes, TopicKind::Pending, TopicKind::Queues, TopicKind::Preemptions, TopicKind::Load];

/// What stays the same when the console switches cluster.
#[derive(Clone)]
pub struct Preferences {
    pub look: Look,
    pub bindings: Bindings,
    pub columns: BTreeMap<TopicKind, Vec<usize>>,
    pub themes: Vec<String>,
    pub contexts: Vec<String>,
    pub mouse: Mouse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mouse {
    /// The terminal keeps it, so text can be selected.
    Released,
    Captured,
}

pub struct Console {
    pub preferences: Preferences,
    pub cluster: Text,
    pub access: Access,
    pub live: Snapshot,
    pub tense: Tense,
    pub origin: Origin,
    /// How far back one can go; `None` until something has been kept.
    pub timeline: Option<Timeline>,
    /// On our own clock.
    pub wall: Clock,
    pub ticked: Time,
    pub area: Rect,
    pub panes: [TableView; 5],
    pub focus: usize,
    /// The screens above the overview; the last one shows.
    pub stack: Vec<Screen>,
    pub earlier: Vec<Vec<Screen>>,
    pub later: Vec<Vec<Screen>>,
    pub mode: Mode,
    /// Dialogs that came due while something else had the keys.
    pub queued: VecDeque<Dialog>,
    pub notices: Vec<Notice>,
    pub hint: Hint,
    pub tickets: u64,
}

/// Which moment is on screen.
pub enum Tense {
    Now,
    Frozen(Box<Moment>),
    Past(Box<Past>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Live,
    /// It has no present.
    Recording,
}

pub struct Past {
    pub shown: Moment,
    /// Where the keys and the playing have led. `shown` follows.
    pub goal: Time,
    pub pace: Pace,
    pub speed: f64,
    /// What was last sought, and whether its answer is still to come.
    pub sought: Option<(Time, Interests)>,
    pub is_awaited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    Shown,
    Dismissed,
}

#[derive(Clone)]
pub enum Screen {
    Table(TableView),
    /// Its view is sorted by the column that it groups by.
    Map(TableView),
    Page(Page),
    Log(LogView),
}

#[derive(Clone)]
pub struct Page {
    pub content: Content,
    pub top: usize,
}

#[derive(Clone)]
pub enum Content {
    Help,
    Details(TopicKind, Arc<dyn Row>),
    Why(Question),
    Message(Text, Vec<Paragraph>),
}

#[derive(Clone)]
pub enum Question {
    App(AppId),
    Task(TaskId),
    Apps(AppScope),
}

pub struct Notice {
    pub tone: Tone,
    pub text: Text,
    pub stay: Stay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stay {
    Until(Time),
    /// While the action with this ticket runs.
    While(u64),
    /// Until Esc, so that a failure is not missed.
    Dismissed,
}

impl Preferences {
    pub fn view(&self, topic: Topic) -> TableView {
        let columns = self.columns.get(&topic.kind()).cloned().map_or(Columns::Usual, Columns::Chosen);
        TableView::new(topic, columns)
    }
}

impl Console {
    pub fn new(preferences: Preferences, cluster: Text, access: Access, wall: Clock, area: Rect) -> Self {
        Self {
            panes: PANES.map(|kind| preferences.view(kind.whole())),
            preferences,
            cluster,
            access,
            live: Snapshot::default(),
            tense: Tense::Now,
            origin: Origin::Live,
            timeline: None,
            ticked: wall.now,
            wall,
            area,
            focus: 0,
            stack: Vec::new(),
            earlier: Vec::new(),
            later: Vec::new(),
            mode: Mode::Browse,
            queued: VecDeque::new(),
            notices: Vec::new(),
            hint: Hint::Shown,
            tickets: 0,
        }
    }

    pub fn look(&self) -> &Look {
        &self.preferences.look
    }

    pub fn past(&self) -> Option<&Past> {
        if let Tense::Past(past) = &self.tense { Some(past) } else { None }
    }

    /// The snapshot on screen, and its time on our own clock.
    fn shown(&self) -> (&Snapshot, Time) {
        match &self.tense {
            Tense::Now => (&self.live, self.wall.now),
            Tense::Frozen(moment) => (&moment.snapshot, moment.at),
            Tense::Past(past) => (&past.shown.snapshot, past.shown.at),
        }
    }

    /// The one on screen.
    pub fn snapshot(&self) -> &Snapshot {
        self.shown().0
    }

    /// The clock of the snapshot on screen.
    pub fn clock(&self) -> Clock {
        let (snapshot, now) = self.shown();
        snapshot.clock(Clock { now, zone: self.wall.zone.clone() })
    }

    /// What goes on under a frozen view, such as the link and a log, with its time. In the past, it is as it was then.
    pub fn unfrozen(&self) -> (&Snapshot, Time) {
        if self.past().is_some() { self.shown() } else { (&self.live, self.wall.now) }
    }

    /// Whether help and completion list `command`.
    pub fn offers(&self, command: Command) -> bool {
        match command {
            Command::Play(play) => play.is_pace() || self.live.simulation.is_some(),
            Command::Act(_) => self.origin == Origin::Live,
            _ => true,
        }
    }

    /// The table that has the cursor.
    pub fn view(&self) -> Option<&TableView> {
        self.stack.last().map_or(self.panes.get(self.focus), Screen::view)
    }

    pub fn view_mut(&mut self) -> Option<&mut TableView> {
        match self.stack.last_mut() {
            Some(screen) => screen.view_mut(),
            None => self.panes.get_mut(self.focus),
        }
    }

    pub fn ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }
}

impl Screen {
    pub fn page(content: Content) -> Self {
        Self::Page(Page { content, top: 0 })
    }

    pub fn view(&self) -> Option<&TableView> {
        match self {
            Self::Table(view) | Self::Map(view) => Some(view),
            Self::Page(_) | Self::Log(_) => None,
        }
    }

    pub fn view_mut(&mut self) -> Option<&mut TableView> {
        match self {
            Self::Table(view) | Self::Map(view) => Some(view),
            Self::Page(_) | Self::Log(_) => None,
        }
    }
}
