//! The command table. Key dispatch, the `:` line, hints, help and the key reference all come from it.

use crate::model::listing::topics::TopicKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Move(Motion),
    Go(Go),
    Shape(Shape),
    Act(Act),
    Log(LogCommand),
    Play(Play),
    Console(Meta),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    HalfUp,
    HalfDown,
    Top,
    Bottom,
    NextPane,
    PreviousPane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Go {
    Overview,
    View(TopicKind),
    Map,
    Open,
    Expand,
    Back,
    Leave,
    Last,
    Earlier,
    Later,
    Details,
    Why,
    Logs,
    Help,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Filter,
    Sort,
    SortLeft,
    SortRight,
    Reverse,
    Columns,
    Wide,
    Variant,
    Mark,
    MarkRange,
    Unmark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Disable,
    Drain,
    Enable,
    Kill,
    Preempt,
    MoveApp,
    Priority,
    StopQueue,
    StartQueue,
    ResizeQueue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogCommand {
    Search,
    Next,
    Previous,
    Wrap,
    Follow,
    File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Play {
    Pause,
    Step,
    Faster,
    Slower,
    Speed,
    Burst,
    AddNode,
    FailNode,
    RestoreNode,
    Scenario,
    Dismiss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meta {
    Prompt,
    Freeze,
    Refresh,
    Copy,
    Save,
    Theme,
    Context,
    Mouse,
    Quit,
    QuitLeavingScreen,
}

pub struct Spec {
    pub command: Command,
    /// After `:`, and in the settings.
    pub name: &'static str,
    /// Separated by spaces.
    pub keys: &'static str,
    pub help: &'static str,
}

/// Where a command's keys are live. Two commands may share a key only if they are never live together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Everywhere,
    Rows,
    Log,
}

impl Command {
    pub fn reach(self) -> Reach {
        match self {
            Self::Log(_) => Reach::Log,
            Self::Shape(_)
            | Self::Act(_)
            | Self::Go(Go::Why | Go::Details | Go::Logs)
            | Self::Console(Meta::Freeze) => Reach::Rows,
            _ => Reach::Everywhere,
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Move(_) => "Move",
            Self::Go(_) => "Go",
            Self::Shape(_) => "Filter, sort and mark",
            Self::Act(_) => "Act, after a dialog",
            Self::Log(_) => "In a log",
            Self::Play(_) => "In a simulation",
            Self::Console(_) => "Console",
        }
    }

    pub fn name(self) -> &'static str {
        TABLE.iter().find(|spec| spec.command == self).map_or("", |spec| spec.name)
    }

    /// The command with this name, or the only one whose name begins so.
    pub fn named(name: &str) -> Option<Self> {
        let name = match name.to_lowercase() {
            short if short == "q" => "quit".into(),
            short if short == "context" => "ctx".into(),
            name => name,
        };
        let mut similar = TABLE.iter().filter(|spec| spec.name.starts_with(&name));
        let only = similar.next().filter(|_| similar.next().is_none());
        TABLE.iter().find(|spec| spec.name == name).or(only).map(|spec| spec.command)
    }
}

const fn spec(command: Command, name: &'static str, keys: &'static str, help: &'static str) -> Spec {
    Spec { command, name, keys, help }
}

#[rustfmt::skip]
pub const TABLE: &[Spec] = &[
    spec(Command::Go(Go::Overview), "overview", "0", "All five panes"),
    spec(Command::Go(Go::View(TopicKind::Nodes)), "nodes", "1", "Nodes, trouble first"),
    spec(Command::Go(Go::View(TopicKind::Pending)), "pending", "2", "Pending tasks per priority"),
    spec(Command::Go(Go::View(TopicKind::Queues)), "queues", "3", "The queue tree"),
    spec(Command::Go(Go::View(TopicKind::Preemptions)), "preemptions", "4", "Preemptions"),
    spec(Command::Go(Go::View(TopicKind::Load)), "load", "5", "The scheduler's own load"),
    spec(Command::Go(Go::View(TopicKind::Apps)), "apps", "a", "Apps"),
    spec(Command::Go(Go::View(TopicKind::Users)), "users", "u", "Who holds the cluster"),
    spec(Command::Go(Go::View(TopicKind::Tasks)), "tasks", "t", "Every task"),
    spec(Command::Go(Go::View(TopicKind::Events)), "events", "v", "Changes of state"),
    spec(Command::Go(Go::View(TopicKind::Alerts)), "alerts", "!", "Alerts"),
    spec(Command::Go(Go::View(TopicKind::Actions)), "actions", "H", "Actions taken from this machine"),
    spec(Command::Go(Go::Map), "map", "m", "A cell for each node"),
    spec(Command::Go(Go::Open), "open", "enter", "Drill down: queue, app, task, node"),
    spec(Command::Go(Go::Expand), "expand", "e", "Open this pane in full"),
    spec(Command::Go(Go::Why), "why", "w", "Why this waits, and the fix"),
    spec(Command::Go(Go::Details), "details", "d", "Every field of this row"),
    spec(Command::Go(Go::Logs), "logs", "l", "The tail of this task's log"),
    spec(Command::Go(Go::Back), "back", "esc", "Clear the filter, or go back"),
    spec(Command::Go(Go::Leave), "leave", "q", "Go back, or quit from the overview"),
    spec(Command::Go(Go::Last), "last", "-", "The view before this one"),
    spec(Command::Go(Go::Earlier), "earlier", "[", "Back through the views visited"),
    spec(Command::Go(Go::Later), "later", "]", "Forward through them"),
    spec(Command::Go(Go::Help), "help", "?", "These keys"),

    spec(Command::Act(Act::Disable), "disable", "X", "Start no new task on a node: `disable [REASON]`"),
    spec(Command::Act(Act::Drain), "drain", "D", "Disable, then preempt at a deadline: `drain [10m] [REASON]`"),
    spec(Command::Act(Act::Enable), "enable", "E", "Undo either: `enable [MEMORY CORES]`"),
    spec(Command::Act(Act::Kill), "kill", "K", "End a task or an app for good"),
    spec(Command::Act(Act::Preempt), "preempt", "P", "Take a task's place back"),
    spec(Command::Act(Act::MoveApp), "move", "M", "Move an app: `move QUEUE`"),
    spec(Command::Act(Act::Priority), "priority", "R", "Reprioritise an app: `priority N`"),
    spec(Command::Act(Act::StopQueue), "stop", "S", "Let a queue accept no new app"),
    spec(Command::Act(Act::StartQueue), "start", "T", "Let it accept them again"),
    spec(Command::Act(Act::ResizeQueue), "resize", "Z", "Resize a queue: `resize [CAPACITY] [max=N] [SIBLING=N]`"),

    spec(Command::Shape(Shape::Filter), "filter", "/", "Filter as you type: `etl`, `!spark`, `mem>4GiB`"),
    spec(Command::Shape(Shape::Sort), "sort", "s", "Choose the column to sort by"),
    spec(Command::Shape(Shape::SortLeft), "sort-left", "<", "Sort by the column to the left"),
    spec(Command::Shape(Shape::SortRight), "sort-right", ">", "Sort by the column to the right"),
    spec(Command::Shape(Shape::Reverse), "reverse", "r", "Reverse the sort"),
    spec(Command::Shape(Shape::Columns), "columns", "C", "Choose the columns"),
    spec(Command::Shape(Shape::Wide), "wide", "ctrl-w", "Show every column that fits"),
    spec(Command::Shape(Shape::Variant), "variant", "z", "Map: by rack or partition. Events: with debug level"),
    spec(Command::Shape(Shape::Mark), "mark", "space", "Mark a row; actions take the marked rows"),
    spec(Command::Shape(Shape::MarkRange), "mark-range", "ctrl-space", "Mark from the nearest mark to here"),
    spec(Command::Shape(Shape::Unmark), "unmark", "ctrl-\\", "Clear the marks"),

    spec(Command::Move(Motion::Up), "up", "k up", "Up"),
    spec(Command::Move(Motion::Down), "down", "j down", "Down"),
    spec(Command::Move(Motion::Left), "left", "left", "Left, in the overview, the map or a log"),
    spec(Command::Move(Motion::Right), "right", "right", "Right"),
    spec(Command::Move(Motion::PageUp), "page-up", "pgup", "Up a page"),
    spec(Command::Move(Motion::PageDown), "page-down", "pgdn", "Down a page"),
    spec(Command::Move(Motion::HalfUp), "half-up", "ctrl-u", "Up half a page"),
    spec(Command::Move(Motion::HalfDown), "half-down", "ctrl-d", "Down half a page"),
    spec(Command::Move(Motion::Top), "top", "g home", "To the first row"),
    spec(Command::Move(Motion::Bottom), "bottom", "G end", "To the last row"),
    spec(Command::Move(Motion::NextPane), "next-pane", "tab", "The next pane"),
    spec(Command::Move(Motion::PreviousPane), "previous-pane", "shift-tab", "The previous pane"),

    spec(Command::Log(LogCommand::Search), "search", "/", "Search"),
    spec(Command::Log(LogCommand::Next), "next-match", "n", "The next match"),
    spec(Command::Log(LogCommand::Previous), "previous-match", "N", "The previous match"),
    spec(Command::Log(LogCommand::Wrap), "wrap", "w", "Wrap long lines"),
    spec(Command::Log(LogCommand::Follow), "follow", "f", "Follow the end"),
    spec(Command::Log(LogCommand::File), "file", "l", "Choose another of the task's logs"),

    spec(Command::Play(Play::Pause), "pause", "p", "Pause or resume"),
    spec(Command::Play(Play::Step), "step", ".", "Advance to the next change"),
    spec(Command::Play(Play::Faster), "faster", "+ =", "Double the speed"),
    spec(Command::Play(Play::Slower), "slower", "_", "Halve it"),
    spec(Command::Play(Play::Speed), "speed", "", "Set it: `speed 10`"),
    spec(Command::Play(Play::Burst), "burst", "b", "Submit a burst: `burst [PRIORITY] [TASKS]`"),
    spec(Command::Play(Play::AddNode), "add-node", "A", "Add a node"),
    spec(Command::Play(Play::FailNode), "fail-node", "F", "Make this node fail"),
    spec(Command::Play(Play::RestoreNode), "restore-node", "U", "Bring it back up"),
    spec(Command::Play(Play::Scenario), "scenario", "o", "Switch scenario"),
    spec(Command::Play(Play::Dismiss), "dismiss", "x", "Hide the line of suggestions"),

    spec(Command::Console(Meta::Prompt), "command", ":", "Run any of these by name; tab completes"),
    spec(Command::Console(Meta::Freeze), "freeze", "f", "Freeze the view, not the cluster"),
    spec(Command::Console(Meta::Refresh), "refresh", "ctrl-r", "Fetch everything now"),
    spec(Command::Console(Meta::Copy), "copy", "c", "Copy the row's name, or the page, over SSH too"),
    spec(Command::Console(Meta::Save), "save", "ctrl-s", "Save the table or the page to a file"),
    spec(Command::Console(Meta::Theme), "theme", "", "Switch theme"),
    spec(Command::Console(Meta::Context), "ctx", "", "Switch to another context"),
    spec(Command::Console(Meta::Mouse), "mouse", "", "Capture the mouse, or release it"),
    spec(Command::Console(Meta::Quit), "quit", "ctrl-c", "Quit"),
    spec(Command::Console(Meta::QuitLeavingScreen), "quit-keep", "Q", "Quit, leaving this screen in the terminal"),
];
