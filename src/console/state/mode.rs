//! The input modes: a prompt, a menu or a dialog can receive the keys in place of the screen.

use crate::model::action::Action;
use crate::model::node::NodeId;
use crate::model::plan::Plan;
use crate::model::text::Text;

/// Which part of the console receives the keys.
pub enum InputMode {
    /// Keys run commands on the current screen.
    Browse,
    Prompt(Prompt),
    Menu(Menu),
    Dialog(Dialog),
    /// A dialog asks for confirmation, because leaving would stop the scheduler that runs in this process.
    Leaving(Leave),
    /// A dialog asks whether this simulated node should fail.
    FailingNode(NodeId),
}

/// A way of leaving the current cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Leave {
    Quit(ExitMode),
    /// Switches to the context with this name.
    Switch(String),
    Suspend,
}

/// What remains in the terminal after the console quits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitMode {
    /// The terminal is restored to what it showed before.
    Clean,
    /// The console's last screen is printed as plain text.
    KeepScreen,
}

/// The input line at the bottom of the screen.
pub struct Prompt {
    pub kind: PromptKind,
    pub input: tui_input::Input,
    pub error: Option<Text>,
    /// How many lines the user has gone back among those entered before.
    pub lines_back: usize,
}

/// What is being typed at the prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptKind {
    Command,
    Filter,
    Search,
}

/// A list to choose from, which is shown over the screen.
pub struct Menu {
    pub kind: MenuKind,
    /// The name of each item, and whether it is currently selected.
    pub items: Vec<(Text, bool)>,
    /// The item under the cursor.
    pub index: usize,
}

/// What a menu chooses. Its `Display` form is the menu's title.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum MenuKind {
    #[strum(to_string = "Sort by")]
    Sort,
    Columns,
    Theme,
    Context,
    Scenario,
    #[strum(to_string = "Log")]
    LogFile,
}

/// The dialog that shows an action's plan and asks for confirmation. Its targets are fixed when it opens.
pub struct Dialog {
    pub request_id: u64,
    pub action: Action,
    /// How many of the marked rows the filter was hiding.
    pub hidden: usize,
    /// The action's plan, or `None` while the source is still preparing it.
    pub plan: Option<Box<Plan>>,
    /// What the user has typed so far of the word that confirms the action.
    pub typed: String,
    /// The index of the first line on the screen.
    pub top: usize,
    pub view: DialogView,
}

/// How much of its plan a dialog shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DialogView {
    /// What happens to whom.
    Summary,
    /// The whole plan, with ids and with every task that ends.
    Details,
}

impl Dialog {
    /// A dialog that waits for the plan of `action`.
    pub fn new(request_id: u64, action: Action, hidden: usize) -> Self {
        Self { request_id, action, hidden, plan: None, typed: String::new(), top: 0, view: DialogView::Summary }
    }

    /// The word that must be typed to confirm, or `None` if pressing `y` is enough.
    pub fn confirmation_word(&self) -> Option<&'static str> {
        let plan = self.plan.as_ref()?;
        if plan.hazards.is_empty() { plan.is_large().then_some("yes") } else { Some("force") }
    }
}
