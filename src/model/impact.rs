//! What an action does to each app that it touches.

use serde::{Deserialize, Serialize};

use super::app::{App, AppId};
use super::prose::{Paragraph, Voice};
use super::text::Text;

/// What happens to an app. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    /// Ending it is the point of the action.
    Killed,
    Fails,
    /// Whether it survives depends on something that the cluster does not show.
    MayFail,
    /// It loses its master and every task, and is given a new master.
    StartsOver,
    LosesTasks,
    MayLoseTasks,
}

/// One app's part in a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    /// `None` for apps that the cluster does not show to this caller.
    pub app: Option<AppId>,
    /// The app by its name and its owner, such as `nightly of bob`.
    pub who: Text,
    pub harm: Harm,
    /// How the harm comes about, each as a clause with no full stop.
    pub reasons: Vec<Text>,
}

impl Harm {
    fn words(self) -> &'static str {
        match self {
            Self::Killed => "is killed",
            Self::Fails => "fails",
            Self::MayFail => "may fail",
            Self::StartsOver => "starts over",
            Self::LosesTasks => "loses tasks",
            Self::MayLoseTasks => "may lose tasks",
        }
    }
}

impl Impact {
    pub fn on(app: &App, harm: Harm, reason: impl Into<Text>) -> Self {
        Self { app: Some(app.id.clone()), who: app.title().into(), harm, reasons: vec![reason.into()] }
    }

    /// Such as `nightly of bob loses tasks (application_1_0001): 2 tasks (4 GiB) on w1 end.`
    pub fn describe(&self) -> Paragraph {
        let reasons: Vec<_> = self.reasons.iter().map(ToString::to_string).collect();
        let id = self.app.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        let voice = if self.harm <= Harm::StartsOver { Voice::Danger } else { Voice::Warning };
        voice.says(format!("{} {}{id}: {}.", self.who, self.harm.words(), reasons.join("; ")))
    }
}

impl App {
    /// Its name and its owner, by which people know it.
    pub fn title(&self) -> String {
        format!("{} of {}", self.name, self.user)
    }
}
