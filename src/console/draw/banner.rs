//! Draws the lines under the header: the timeline, any problem with the connection, alerts, and a simulation's
//! suggestions.

use ratatui::text::{Line, Span};

use super::{ConsoleScene, cells, timeline};
use crate::console::command::{Command, Go, PlayCommand};
use crate::console::look::theme::ThemeRole;
use crate::console::state::{Console, HintState};
use crate::listing::topics::TopicKind;
use crate::listing::value::Tone;
use crate::model::alert::Severity;
use crate::model::interest::Interest;
use crate::model::paragraph::{self, TextStyle};
use crate::model::units;

/// The banner's lines. The layout also calls this, to learn the banner's height.
pub fn lines(console: &Console) -> Vec<Line<'static>> {
    let scene = ConsoleScene::of(console);
    let width = usize::from(console.area.width).saturating_sub(2);
    let mut lines = timeline::lines(&scene, width);
    lines.extend(problem(&scene, width));
    lines.extend(alerts(&scene, width));
    lines.extend(hint(&scene, width).filter(|_| console.past().is_none()));
    lines
}

/// Says why the vital data cannot be read or, if it can, why some alerts could not be checked.
fn problem(scene: &ConsoleScene, width: usize) -> Vec<Line<'static>> {
    let (live, wall) = scene.console.unfrozen();
    let now = live.now(wall);
    // A failure says more than a reading that is merely overdue.
    let failure = Interest::VITAL.iter().find_map(|interest| live.status(interest).problem().cloned());
    let Some(why) = failure
        .or_else(|| Interest::VITAL.iter().find_map(|interest| live.status(interest).as_of(now).problem().cloned()))
    else {
        // Without this line, the absence of alerts would suggest that all is well.
        let gap_text = |gap| cells::clip(scene.look, &format!(" {gap}"), width);
        return Vec::from_iter(
            live.alerts.gap.as_ref().map(|gap| scene.look.span(ThemeRole::Changing, gap_text(gap)).into()),
        );
    };
    let lines = paragraph::lay_out(&[TextStyle::Danger.paragraph(why)], width).into_iter().take(3);
    lines.map(|(_, line)| scene.look.span(ThemeRole::Bad, format!(" {line}")).into()).collect()
}

/// Completes a line with the key for `command` and its `label`, aligned to the right edge.
fn with_key(
    scene: &ConsoleScene,
    mut spans: Vec<Span<'static>>,
    command: Command,
    label: &str,
    width: usize,
) -> Line<'static> {
    let key = scene.console.preferences.bindings.hint(command);
    let end = [scene.look.span(ThemeRole::Key, key), scene.look.span(ThemeRole::Muted, format!(" {label}"))];
    spans.push(Span::raw(
        " ".repeat((width + 1).saturating_sub(cells::spans_width(&spans) + cells::spans_width(&end)).max(1)),
    ));
    spans.into_iter().chain(end).collect()
}

/// The most urgent alerts, on as many lines as the screen can spare.
fn alerts(scene: &ConsoleScene, width: usize) -> Vec<Line<'static>> {
    let look = scene.look;
    let alerts = &scene.snapshot.alerts;
    let label = units::counted(alerts.len(), "alert");
    let room = width.saturating_sub(label.len() + 4);
    let mut lines = Vec::<Vec<Span>>::new();
    for alert in alerts.iter().take(8) {
        let (role, sign) = look.tone(if alert.severity == Severity::Critical { Tone::Bad } else { Tone::Changing });
        let span = look.span(role, cells::clip(look, &format!(" {sign} {} ", alert.message), room));
        match lines.last_mut().filter(|line| cells::spans_width(line) + span.width() <= room) {
            Some(line) => line.push(span),
            None => lines.push(vec![span]),
        }
    }
    let mut lines = lines.into_iter().take(if scene.console.area.height < 30 { 1 } else { 2 });
    let first =
        lines.next().map(|spans| with_key(scene, spans, Command::Go(Go::View(TopicKind::Alerts)), &label, width));
    first.into_iter().chain(lines.map(Line::from)).collect()
}

/// The simulation's suggestion of what to try, unless the user has dismissed it.
fn hint(scene: &ConsoleScene, width: usize) -> Option<Line<'static>> {
    let hint =
        scene.console.live.simulation.as_ref()?.hint.as_ref().filter(|_| scene.console.hint == HintState::Shown)?;
    let span =
        scene.look.span(ThemeRole::Waiting, cells::clip(scene.look, &format!(" {hint}"), width.saturating_sub(7)));
    Some(with_key(scene, vec![span], Command::Play(PlayCommand::Dismiss), "hide", width))
}
