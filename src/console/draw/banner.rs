//! The lines under the header: what is wrong with the link, the alerts, and what to try.

use ratatui::text::{Line, Span};

use super::header::VITAL;
use super::{Scene, cells};
use crate::console::command::{Command, Go, Play};
use crate::console::look::theme::Role;
use crate::console::state::{Console, Hint};
use crate::model::alert::Severity;
use crate::model::listing::topics::TopicKind;
use crate::model::listing::value::Tone;
use crate::model::prose::{self, Voice};

pub fn lines(console: &Console) -> Vec<Line<'static>> {
    let scene = Scene::of(console);
    let width = usize::from(console.area.width).saturating_sub(2);
    let mut lines = problem(&scene, width);
    lines.extend(alerts(&scene, width));
    lines.extend(hint(&scene, width));
    lines
}

fn problem(scene: &Scene, width: usize) -> Vec<Line<'static>> {
    let (live, now) = (&scene.console.live, scene.console.live.now(scene.console.wall.now));
    // A failure says more than a reading that is merely overdue.
    let failure = VITAL.iter().find_map(|interest| live.status(interest).problem().cloned());
    let Some(why) =
        failure.or_else(|| VITAL.iter().find_map(|interest| live.status(interest).as_of(now).problem().cloned()))
    else {
        return Vec::new();
    };
    let lines = prose::lay_out(&[Voice::Danger.says(why)], width).into_iter().take(3);
    lines.map(|(_, line)| scene.look.span(Role::Bad, format!(" {line}")).into()).collect()
}

/// Ends `spans` with a key and its meaning at the right edge.
fn with_key(
    scene: &Scene,
    mut spans: Vec<Span<'static>>,
    command: Command,
    words: &str,
    width: usize,
) -> Line<'static> {
    let key = scene
        .console
        .preferences
        .bindings
        .keys(command)
        .into_iter()
        .next()
        .unwrap_or_else(|| format!(":{}", command.name()));
    let end = [scene.look.span(Role::Key, key), scene.look.span(Role::Muted, format!(" {words}"))];
    spans.push(Span::raw(
        " ".repeat((width + 1).saturating_sub(cells::spans_width(&spans) + cells::spans_width(&end)).max(1)),
    ));
    spans.into_iter().chain(end).collect()
}

fn alerts(scene: &Scene, width: usize) -> Option<Line<'static>> {
    let (look, alerts) = (scene.look, &scene.snapshot.alerts);
    let label = crate::model::units::counted(alerts.len(), "alert");
    let mut room = width.saturating_sub(label.len() + 4);
    let mut spans = Vec::new();
    for alert in alerts.iter() {
        if room < 30 && !spans.is_empty() {
            break;
        }
        let (role, sign) = look.tone(if alert.severity == Severity::Critical { Tone::Bad } else { Tone::Changing });
        // With more to come, one long health report must not take the whole line.
        let share = if alerts.len() > 1 && spans.is_empty() && room > 90 { room / 2 } else { room };
        let span =
            look.span(role, cells::clip(look, &format!(" {sign} {}", alert.message), share.saturating_sub(1)) + " ");
        room = room.saturating_sub(span.width());
        spans.push(span);
    }
    (!spans.is_empty()).then(|| with_key(scene, spans, Command::Go(Go::View(TopicKind::Alerts)), &label, width))
}

fn hint(scene: &Scene, width: usize) -> Option<Line<'static>> {
    let hint = scene.console.live.simulation.as_ref()?.hint.as_ref().filter(|_| scene.console.hint == Hint::Shown)?;
    let span = scene.look.span(Role::Waiting, cells::clip(scene.look, &format!(" {hint}"), width.saturating_sub(7)));
    Some(with_key(scene, vec![span], Command::Play(Play::Dismiss), "hide", width))
}
