//! The summary of the apps pane: how many apps run, have not started, and have failed lately.

use ratatui::text::Span;

use crate::console::draw::ConsoleScene;
use crate::console::look::theme::ThemeRole;
use crate::model::app::{App, AppState};
use crate::model::app_history::ENDED_APPS_LISTED_FOR;
use crate::model::units;

pub fn summary(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let recent = Some(scene.clock.now - ENDED_APPS_LISTED_FOR);
    let count = |role, label: &str, test: &dyn Fn(&App) -> bool| {
        let apps: i64 = scene.snapshot.apps.iter().filter(|app| test(app)).map(|app| app.count()).sum();
        (apps > 0).then(|| scene.look.span(role, format!("{} {label}", units::count(apps))))
    };
    let is_suspended = |app: &App| app.batch.is_some() && matches!(app.state, AppState::Other(_));
    let failed = format!("failed in {}", units::age(ENDED_APPS_LISTED_FOR));
    [
        count(ThemeRole::Text, "running", &|app| app.state == AppState::Running),
        count(ThemeRole::Waiting, "not started", &|app| {
            app.state.is_live() && app.state != AppState::Running && !is_suspended(app)
        }),
        count(ThemeRole::Waiting, "suspended", &is_suspended),
        count(ThemeRole::Bad, &failed, &|app| app.state == AppState::Failed && app.finished >= recent),
    ]
    .into_iter()
    .flatten()
    .collect()
}
