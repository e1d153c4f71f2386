//! The table of every command, with its name, its default keys and its help text.

use super::TimeDirection::{Back, Forward};
use super::{Act, Command, CommandSpec, ConsoleCommand, Go, LogCommand, Motion, PlayCommand, Rewind, TableCommand};
use crate::listing::topics::TopicKind;

/// Every command, in the order of the help page and of the key reference in `docs/keys.md`. The commands of one group
/// must stay together. Users' settings refer to commands by name, so a name must never change.
#[rustfmt::skip]
pub const TABLE: &[CommandSpec] = &[
    go(Go::Overview, "overview", "0", "The panes and the charts on one screen"),
    view(TopicKind::Nodes, "nodes", "1", "Nodes, those with problems first"),
    view(TopicKind::Pending, "pending", "2", "Pending tasks for each priority"),
    view(TopicKind::Queues, "queues", "3", "The queue tree"),
    view(TopicKind::Preemptions, "preemptions", "4", "Recent preemptions"),
    view(TopicKind::Load, "load", "5", "How busy the scheduler itself is"),
    view(TopicKind::Accounts, "accounts", "6", "Slurm's accounts, with their shares and limits"),
    view(TopicKind::Apps, "apps", "a", "Apps"),
    view(TopicKind::Users, "users", "u", "How much of the cluster each user is using"),
    view(TopicKind::Usage, "usage", "", "What each user, queue or app name has held in the last day"),
    view(TopicKind::Tasks, "tasks", "t", "All tasks"),
    view(TopicKind::Events, "events", "v", "Events, such as a node or an app changing state"),
    view(TopicKind::Alerts, "alerts", "!", "Current alerts"),
    view(TopicKind::Actions, "actions", "H", "Actions taken from this machine"),
    go(Go::Map, "map", "m", "A map with one cell for each node"),
    go(Go::Open, "open", "enter", "Open this row: from queue to apps, tasks and node"),
    go(Go::Expand, "expand", "e", "Show this pane full screen, or return to the overview"),
    go(Go::Why, "why", "w", "Explain why this waits or failed, and how to fix it: `why [APP_ID]`"),
    go(Go::Details, "details", "d", "Show every field of this row"),
    go(Go::Logs, "logs", "l", "Show the log of this task, app or verdict: `logs [ID]`"),
    go(Go::Scheduler, "llap", "i", "Watch the LLAP scheduler in this Tez app, from its master's log: `llap [APP_ID]`"),
    go(Go::Back, "back", "esc", "Clear the filter, or go back"),
    go(Go::Leave, "leave", "q", "Go back, or quit from the overview"),
    go(Go::Last, "last", "-", "Switch to the view that was open before this one"),
    go(Go::Earlier, "earlier", "[", "Go back in the history of views"),
    go(Go::Later, "later", "]", "Go forward in the history of views"),
    go(Go::Help, "help", "?", "Show this list of keys"),

    act(Act::Disable, "disable", "X", "Stop placing new tasks on a node: `disable [REASON]`"),
    act(Act::Drain, "drain", "D", "Disable a node, and preempt its tasks at a deadline: `drain [10m] [REASON]`"),
    act(Act::Enable, "enable", "E", "Put a disabled or drained node back in service: `enable [MEMORY CORES]`"),
    act(Act::Kill, "kill", "K", "Kill a task or an app"),
    act(Act::Preempt, "preempt", "P", "Preempt a task, which frees its resources"),
    act(Act::Hold, "hold", "h", "Keep a pending Slurm job from starting"),
    act(Act::Release, "release", "Y", "Release a Slurm job that is held"),
    act(Act::MoveApp, "move", "M", "Move an app to another queue: `move QUEUE`"),
    act(Act::Priority, "priority", "R", "Change an app's priority: `priority N`"),
    act(Act::StopQueue, "stop", "S", "Stop a queue, so that it accepts no new apps"),
    act(Act::StartQueue, "start", "T", "Start a stopped queue, so that it accepts apps again"),
    act(Act::ResizeQueue, "resize", "Z", "Resize a queue: `resize [CAPACITY] [max=N] [SIBLING=N]`"),
    fix(0, "fix-1", "f1", "In `why`: open the first fix"),
    fix(1, "fix-2", "f2", "In `why`: open the second fix"),
    fix(2, "fix-3", "f3", "In `why`: open the third fix"),
    fix(3, "fix-4", "f4", "In `why`: open the fourth fix"),

    table(TableCommand::Filter, "filter", "/", "Filter as you type: `etl`, `!spark`, `mem>4GiB`"),
    table(TableCommand::Sort, "sort", "s", "Choose the column to sort by"),
    table(TableCommand::SortLeft, "sort-left", "<", "Sort by the column to the left"),
    table(TableCommand::SortRight, "sort-right", ">", "Sort by the column to the right"),
    table(TableCommand::Reverse, "reverse", "r", "Reverse the sort"),
    table(TableCommand::Columns, "columns", "C", "Choose which columns to show"),
    table(TableCommand::Wide, "wide", "ctrl-w", "Show every column that fits"),
    table(TableCommand::Variant, "variant", "z", "Map or usage: change the grouping. Events: show debug level"),
    table(TableCommand::Shade, "shade", "I", "Map: show the memory in use, or the memory held"),
    table(TableCommand::Since, "since", "", "Apps, events or usage: go back this far, as in `since 12h`"),
    table(TableCommand::Mark, "mark", "space", "Mark a row; actions apply to all marked rows"),
    table(TableCommand::MarkRange, "mark-range", "ctrl-space", "Mark every row from the nearest mark to the cursor"),
    table(TableCommand::Unmark, "unmark", "ctrl-\\", "Clear the marks"),

    motion(Motion::Up, "up", "k up", "Move up"),
    motion(Motion::Down, "down", "j down", "Move down"),
    motion(Motion::Left, "left", "left", "Move left in the overview, the map or a log"),
    motion(Motion::Right, "right", "right", "Move right in the overview, the map or a log"),
    motion(Motion::PageUp, "page-up", "pgup", "Move up a page"),
    motion(Motion::PageDown, "page-down", "pgdn", "Move down a page"),
    motion(Motion::HalfUp, "half-up", "ctrl-u", "Move up half a page"),
    motion(Motion::HalfDown, "half-down", "ctrl-d", "Move down half a page"),
    motion(Motion::Top, "top", "g home", "Go to the first row"),
    motion(Motion::Bottom, "bottom", "G end", "Go to the last row"),
    motion(Motion::NextPane, "next-pane", "tab", "Go to the next pane"),
    motion(Motion::PreviousPane, "previous-pane", "shift-tab", "Go to the previous pane"),

    log(LogCommand::Search, "search", "/", "Search the log"),
    log(LogCommand::Next, "next-match", "n", "Go to the next match"),
    log(LogCommand::Previous, "previous-match", "N", "Go to the previous match"),
    log(LogCommand::Wrap, "wrap", "w", "Turn wrapping of long lines on or off"),
    log(LogCommand::Follow, "follow", "f", "Start or stop following the end of the log"),
    log(LogCommand::File, "file", "l", "Choose another of the task's log files"),
    log(LogCommand::Grep, "grep", "ctrl-f", "Search the whole logs of all of the app's tasks: `grep PATTERN`"),
    log(LogCommand::Download, "download", "D", "Save the whole of this log to a file"),

    rewind(Rewind::Seconds(Back), "rewind", "(", "Go back 10 seconds, or as in `rewind 90s`"),
    rewind(Rewind::Seconds(Forward), "forward", ")", "Go forward 10 seconds, or as in `forward 90s`"),
    rewind(Rewind::Minute(Back), "minute-back", "J", "Go back a minute"),
    rewind(Rewind::Minute(Forward), "minute-forward", "L", "Go forward a minute"),
    rewind(Rewind::Event(Back), "event-back", ",", "Go to the previous event"),
    rewind(Rewind::Event(Forward), "event-forward", ";", "Go to the next event"),
    rewind(Rewind::Highlight(Back), "jump-back", "{", "Go to the previous alert, action or series of preemptions"),
    rewind(Rewind::Highlight(Forward), "jump-forward", "}", "Go to the next alert, action or series of preemptions"),
    rewind(Rewind::Seek, "seek", "@", "Go to a time: `seek 03:12`, `seek -5m`, `seek +90s`"),
    rewind(Rewind::Oldest, "oldest", "^", "Go to the oldest moment kept"),
    rewind(Rewind::Now, "now", "$", "Return to the present, or go to the end of a recording"),
    rewind(Rewind::Write, "write", "W", "Save the rewind buffer as a recording: `write [FILE]`"),

    play(PlayCommand::Pause, "pause", "p", "Pause or resume"),
    play(PlayCommand::Step, "step", ".", "Advance to the next change, or by one second in the past"),
    play(PlayCommand::Faster, "faster", "+ =", "Double the speed"),
    play(PlayCommand::Slower, "slower", "_", "Halve the speed"),
    play(PlayCommand::Speed, "speed", "", "Set the speed: `speed 10`"),
    play(PlayCommand::Burst, "burst", "b", "Submit a burst of tasks: `burst [PRIORITY] [TASKS]`"),
    play(PlayCommand::AddNode, "add-node", "A", "Add a node"),
    play(PlayCommand::FailNode, "fail-node", "F", "Make this node fail, after a question"),
    play(PlayCommand::RestoreNode, "restore-node", "U", "Bring this failed node back up"),
    play(PlayCommand::Scenario, "scenario", "o", "Switch to another scenario"),
    play(PlayCommand::Dismiss, "dismiss", "x", "Hide the line of suggestions"),
    play(PlayCommand::Tour, "tour", "n", "Restart the demo, and watch a guided tour of one incident"),

    console(ConsoleCommand::Prompt, "command", ":", "Run any command by its name; tab completes the name"),
    console(ConsoleCommand::Freeze, "freeze", "f", "Freeze or unfreeze the view; the cluster keeps running"),
    console(ConsoleCommand::Refresh, "refresh", "ctrl-r", "Fetch all data again now"),
    console(ConsoleCommand::OwnJobs, "me", "~", "Show only your own Slurm jobs, or all jobs again"),
    console(ConsoleCommand::Copy, "copy", "c", "Copy the row's id or the page to the clipboard, also over SSH"),
    console(ConsoleCommand::CopyAddress, "copy-ui", "O", "Copy the address of this app's web page"),
    console(ConsoleCommand::Save, "save", "ctrl-s", "Save the table or the page to a file"),
    console(ConsoleCommand::Theme, "theme", "", "Switch to another theme"),
    console(ConsoleCommand::Context, "ctx", "", "Switch to another context"),
    console(ConsoleCommand::Mouse, "mouse", "", "Switch the mouse between selecting rows and selecting text"),
    console(ConsoleCommand::Suspend, "suspend", "ctrl-z", "Suspend the console; `fg` in the shell resumes it"),
    console(ConsoleCommand::Quit, "quit", "ctrl-c", "Quit"),
    console(ConsoleCommand::QuitKeepingScreen, "quit-keep", "Q", "Quit, and leave this screen in the terminal"),
];

const fn go(command: Go, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Go(command), name, keys, help }
}

const fn view(kind: TopicKind, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Go(Go::View(kind)), name, keys, help }
}

const fn act(command: Act, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Act(command), name, keys, help }
}

const fn table(command: TableCommand, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Table(command), name, keys, help }
}

const fn motion(command: Motion, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Move(command), name, keys, help }
}

const fn log(command: LogCommand, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Log(command), name, keys, help }
}

const fn rewind(command: Rewind, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Rewind(command), name, keys, help }
}

const fn play(command: PlayCommand, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Play(command), name, keys, help }
}

const fn console(command: ConsoleCommand, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Console(command), name, keys, help }
}

const fn fix(index: usize, name: &'static str, keys: &'static str, help: &'static str) -> CommandSpec {
    CommandSpec { command: Command::Fix(index), name, keys, help }
}
