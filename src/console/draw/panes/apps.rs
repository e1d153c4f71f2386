//! The summary of the apps pane: how many apps run, have not started, and have failed lately.

use ratatui::text::Span;

use crate::console::draw::ConsoleScene;
use crate::console::look::theme::ThemeRole;
use crate::model::app_history::ENDED_APPS_LISTED_FOR;
use crate::model::units;

pub fn summary(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let counts = scene.snapshot.apps.summary();
    let recent = scene.clock.now - ENDED_APPS_LISTED_FOR;
    let failed = counts.failed.iter().filter(|app| app.finished >= Some(recent)).count() as i64;
    let count = |role, apps: i64, label: &str| {
        (apps > 0).then(|| scene.look.span(role, format!("{} {label}", units::count(apps))))
    };
    [
        count(ThemeRole::Text, counts.running, "running"),
        count(ThemeRole::Waiting, counts.not_started, "not started"),
        count(ThemeRole::Waiting, counts.suspended, "suspended"),
        count(ThemeRole::Bad, failed, &format!("failed in {}", units::age(ENDED_APPS_LISTED_FOR))),
    ]
    .into_iter()
    .flatten()
    .collect()
}
