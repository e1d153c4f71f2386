//! The console's commands. Key dispatch, the `:` line, hints, help and the key reference all come from one table of
//! them.

mod table;

pub use self::table::TABLE;
use crate::listing::topics::TopicKind;

/// How many of the fixes for a wait have a key of their own.
pub const FIX_KEYS: usize = 4;

/// Something that a user can do with a key or on the `:` line. Each variant is a group with its own handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Move(Motion),
    Go(Go),
    Table(TableCommand),
    Act(Act),
    /// Opens the fix with this index on the `why` page.
    Fix(usize),
    Log(LogCommand),
    Rewind(Rewind),
    Play(PlayCommand),
    Console(ConsoleCommand),
}

/// A movement of the cursor, of the scroll position, or of the focus between panes.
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

/// A command that changes which screen is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Go {
    Overview,
    View(TopicKind),
    Map,
    /// Drills down into the row under the cursor.
    Open,
    /// Shows the focused pane full screen, or returns from any other screen to the overview.
    Expand,
    Back,
    /// Closes the top screen, or quits if the overview is shown.
    Leave,
    /// Switches between the current view and the one before it.
    Last,
    /// Goes back in the history of views, as a browser does.
    Earlier,
    Later,
    Details,
    Why,
    Logs,
    /// Opens the LLAP scheduler that runs in a Tez app's master.
    Scheduler,
    Help,
}

/// A command that filters, sorts or marks the rows of a table, or chooses its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableCommand {
    Filter,
    Sort,
    SortLeft,
    SortRight,
    Reverse,
    Columns,
    Wide,
    /// Regroups the map or the usage, or toggles debug events in the table of events.
    Variant,
    /// Sets how far back a table of apps, events or usage goes.
    Since,
    /// Switches the map between the memory that is held and the memory that is in use.
    Shade,
    Mark,
    MarkRange,
    Unmark,
}

/// A command that changes the cluster. Each one opens a dialog that asks for confirmation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Disable,
    Drain,
    Enable,
    Kill,
    Preempt,
    Hold,
    Release,
    MoveApp,
    Priority,
    StopQueue,
    StartQueue,
    ResizeQueue,
}

/// A command that applies only while a task's log is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogCommand {
    Search,
    Next,
    Previous,
    Wrap,
    Follow,
    File,
    /// Searches the whole logs of all of the app's tasks.
    Grep,
    Download,
}

/// A command that chooses which moment is shown, or saves the rewind buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewind {
    Seconds(TimeDirection),
    Minute(TimeDirection),
    Event(TimeDirection),
    /// Steps to an alert, a run of preemptions or an action.
    Highlight(TimeDirection),
    Seek,
    Oldest,
    Now,
    Write,
}

/// The direction of a step through time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeDirection {
    Back,
    Forward,
}

/// A control of a simulation. The controls for pausing and for speed also apply to playback of the past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlayCommand {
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
    Tour,
}

/// A command that concerns the console itself, and not the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConsoleCommand {
    Prompt,
    Freeze,
    Refresh,
    OwnJobs,
    Copy,
    /// Copies the address of an app's own web page.
    CopyAddress,
    Save,
    Theme,
    Context,
    Mouse,
    Suspend,
    Quit,
    QuitKeepingScreen,
}

/// One row of the command table.
pub struct CommandSpec {
    pub command: Command,
    /// The name that is typed after `:`, and that the `[keys]` settings use.
    pub name: &'static str,
    /// The default keys, separated by spaces.
    pub keys: &'static str,
    /// What the command does, for the help page and for the key reference in the manual.
    pub help: &'static str,
}

/// The screens on which a command's keys work. Two commands may share a key only if their scopes do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindingScope {
    Everywhere,
    /// Every screen except a log.
    Rows,
    Log,
}

impl Command {
    pub fn scope(self) -> BindingScope {
        match self {
            Self::Log(_) => BindingScope::Log,
            Self::Table(_)
            | Self::Act(_)
            | Self::Fix(_)
            | Self::Play(PlayCommand::Tour)
            | Self::Go(Go::Why | Go::Details | Go::Logs | Go::Scheduler)
            | Self::Console(ConsoleCommand::Freeze) => BindingScope::Rows,
            _ => BindingScope::Everywhere,
        }
    }

    /// The heading under which the help page and the key reference list this command.
    pub fn group(self) -> &'static str {
        match self {
            Self::Move(_) => "Move",
            Self::Go(_) => "Go",
            Self::Table(_) => "Filter, sort and mark",
            Self::Act(_) | Self::Fix(_) => "Actions, which ask for confirmation",
            Self::Log(_) => "In a log",
            Self::Rewind(_) => "Rewind",
            Self::Play(play) if play.controls_time() => "In a simulation, or in the past",
            Self::Play(_) => "In a simulation",
            Self::Console(_) => "Console",
        }
    }

    /// Whether this command changes the cluster, and so is refused while the past is shown.
    pub fn changes_the_cluster(self) -> bool {
        matches!(self, Self::Act(_)) || matches!(self, Self::Play(play) if !play.controls_time())
    }

    pub fn needs_slurm(self) -> bool {
        matches!(
            self,
            Self::Go(Go::View(TopicKind::Accounts))
                | Self::Act(Act::Hold | Act::Release)
                | Self::Console(ConsoleCommand::OwnJobs)
        )
    }

    pub fn name(self) -> &'static str {
        TABLE.iter().find(|spec| spec.command == self).map_or("", |spec| spec.name)
    }

    /// The command with this name or alias, or else the only command whose name starts with `name`.
    pub fn named(name: &str) -> Option<Self> {
        let lowercase = name.to_lowercase();
        let name = match lowercase.as_str() {
            "q" => "quit",
            "h" => "help",
            "ac" => "actions",
            "no" => "nodes",
            "cop" => "copy",
            "context" => "ctx",
            "containers" => "tasks",
            "applications" | "jobs" => "apps",
            "partitions" => "queues",
            name => name,
        };
        let mut prefixed = TABLE.iter().filter(|spec| spec.name.starts_with(name));
        let only = prefixed.next().filter(|_| prefixed.next().is_none());
        TABLE.iter().find(|spec| spec.name == name).or(only).map(|spec| spec.command)
    }
}

impl PlayCommand {
    /// Whether this command only controls how time passes, and changes nothing in the cluster.
    pub fn controls_time(self) -> bool {
        matches!(self, Self::Pause | Self::Step | Self::Faster | Self::Slower | Self::Speed)
    }
}
