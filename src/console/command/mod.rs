//! Commands. Key dispatch, the `:` line, hints, help and the key reference all come from their one table.

mod table;

pub use self::table::TABLE;
use crate::listing::topics::TopicKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Move(Motion),
    Go(Go),
    Shape(Shape),
    Act(Act),
    Log(LogCommand),
    Rewind(Rewind),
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
pub enum Rewind {
    Seconds(Way),
    Minute(Way),
    Event(Way),
    /// To an alert, a preemption or an action.
    Highlight(Way),
    Seek,
    Oldest,
    Now,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Back,
    Forward,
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
    Suspend,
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
            Self::Rewind(_) => "Rewind",
            Self::Play(play) if play.is_pace() => "In a simulation, or in the past",
            Self::Play(_) => "In a simulation",
            Self::Console(_) => "Console",
        }
    }

    pub fn is_for_the_present(self) -> bool {
        matches!(self, Self::Act(_)) || matches!(self, Self::Play(play) if !play.is_pace())
    }

    pub fn name(self) -> &'static str {
        TABLE.iter().find(|spec| spec.command == self).map_or("", |spec| spec.name)
    }

    /// The command with this name, or the only one whose name begins so.
    pub fn named(name: &str) -> Option<Self> {
        let name = match name.to_lowercase() {
            short if short == "q" => "quit".into(),
            short if short == "no" => "nodes".into(),
            short if short == "context" => "ctx".into(),
            yarns if yarns == "containers" => "tasks".into(),
            yarns if yarns == "applications" => "apps".into(),
            name => name,
        };
        let mut similar = TABLE.iter().filter(|spec| spec.name.starts_with(&name));
        let only = similar.next().filter(|_| similar.next().is_none());
        TABLE.iter().find(|spec| spec.name == name).or(only).map(|spec| spec.command)
    }
}

impl Play {
    /// Whether it bears only on how time passes.
    pub fn is_pace(self) -> bool {
        matches!(self, Self::Pause | Self::Step | Self::Faster | Self::Slower | Self::Speed)
    }
}
