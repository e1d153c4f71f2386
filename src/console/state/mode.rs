//! What can have the keys in place of the screen: a prompt, a menu or a question.

use crate::model::action::Action;
use crate::model::plan::Plan;
use crate::model::text::Text;

/// Who has the keys.
pub enum Mode {
    Browse,
    Prompt(Prompt),
    Menu(Menu),
    Dialog(Dialog),
    /// Asks before something that would stop the scheduler in this process.
    Leaving(Departure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Departure {
    Quit(Farewell),
    Switch(String),
    Suspend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Farewell {
    Clean,
    LeavingScreen,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: tui_input::Input,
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
