//! Everything that the console knows. `update` changes it, and drawing only reads it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use ratatui::layout::Rect;

use super::keys::Bindings;
use super::logview::LogView;
use super::look::Look;
use super::view::{Columns, TableView};
use crate::model::action::Action;
use crate::model::app::AppId;
use crate::model::listing::column::Row;
use crate::model::listing::topics::apps::AppScope;
use crate::model::listing::topics::{Topic, TopicKind};
use crate::model::listing::value::{Clock, Tone};
use crate::model::plan::Plan;
use crate::model::prose::Paragraph;
use crate::model::snapshot::Snapshot;
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::source::gate::Access;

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
    /// What is shown instead, and since when.
    pub frozen: Option<(Snapshot, Time)>,
    /// On our own clock.
    pub wall: Clock,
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

/// Who has the keys.
pub enum Mode {
    Browse,
    Prompt(Prompt),
    Menu(Menu),
    Dialog(Dialog),
}

pub struct Prompt {
    pub purpose: Purpose,
    pub text: String,
    pub error: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Command,
    Filter,
    Search,
}

pub struct Menu {
    pub choosing: Choosing,
    /// Each with whether it is in force.
    pub items: Vec<(Text, bool)>,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Choosing {
    #[strum(to_string = "Sort by")]
    Sort,
    Columns,
    Theme,
    Context,
    Scenario,
    #[strum(to_string = "Log")]
    LogFile,
}

/// Its targets are fixed when it opens.
pub struct Dialog {
    pub ticket: u64,
    pub action: Action,
    /// Marked rows that the filter was hiding.
    pub hidden: usize,
    /// `None` while the source works it out.
    pub plan: Option<Box<Plan>>,
    pub typed: String,
    pub top: usize,
}

impl Dialog {
    /// What must be typed to confirm; `None` if `y` will do.
    pub fn typed_answer(&self) -> Option<&'static str> {
        let plan = self.plan.as_ref()?;
        if plan.hazards.is_empty() { plan.is_large().then_some("yes") } else { Some("force") }
    }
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
            frozen: None,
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

    /// The one on screen.
    pub fn snapshot(&self) -> &Snapshot {
        self.frozen.as_ref().map_or(&self.live, |(snapshot, _)| snapshot)
    }

    /// The clock of the snapshot on screen. A virtual one belongs to no time zone.
    pub fn clock(&self) -> Clock {
        let snapshot = self.snapshot();
        let now = snapshot.now(self.frozen.as_ref().map_or(self.wall.now, |(_, since)| *since));
        Clock {
            now,
            zone: if snapshot.simulation.is_some() { jiff::tz::TimeZone::UTC } else { self.wall.zone.clone() },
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
