//! Draws the lines under the header: the timeline, any problem with the connection, the headlines, and a simulation's
//! suggestions.

use ratatui::text::{Line, Span};

use super::cells::spans_width;
use super::{ConsoleScene, cells, timeline};
use crate::console::command::{Command, Go, PlayCommand};
use crate::console::look::theme::ThemeRole;
use crate::console::state::{Console, HintState};
use crate::diagnose::headlines::HeadlineTopic;
use crate::listing::topics::TopicKind;
use crate::listing::value::Tone;
use crate::model::interest::Interest;
use crate::model::paragraph::{self, TextStyle};
use crate::model::text::Text;
use crate::model::units;

/// The banner's height. It does not depend on the headlines, so that the panes stay where they are.
pub fn height(console: &Console) -> u16 {
    let scene = ConsoleScene::of(console);
    let problem_lines = problem(&scene, text_width(console)).len();
    let has_last_line = console.tour.is_some() || hint_text(console).is_some();
    let timeline_lines = if timeline::is_shown(console) { timeline::HEIGHT } else { 0 };
    (timeline_lines + problem_lines + headline_lines(console, problem_lines) + usize::from(has_last_line)) as u16
}

pub(super) fn lines(scene: &ConsoleScene) -> Vec<Line<'static>> {
    let width = text_width(scene.console);
    let problem = problem(scene, width);
    let headlines = headlines(scene, width, headline_lines(scene.console, problem.len()));
    let last = tour_caption(scene, width).or_else(|| hint(scene, width));
    timeline::lines(scene, width).into_iter().chain(problem).chain(headlines).chain(last).collect()
}

fn text_width(console: &Console) -> usize {
    usize::from(console.area.width).saturating_sub(2)
}

/// How many lines the headlines get. The lines about a problem take the place of all but one.
fn headline_lines(console: &Console, problem_lines: usize) -> usize {
    let lines: usize = match console.area.height {
        ..20 => 1,
        20..44 => 2,
        44.. => 3,
    };
    lines.saturating_sub(problem_lines).max(1)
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

/// The key for `command`, and its label.
fn key_hint(scene: &ConsoleScene, command: Command, label: &str) -> [Span<'static>; 2] {
    let key = scene.console.preferences.bindings.hint(command);
    [scene.look.span(ThemeRole::Key, format!("  {key}")), scene.look.span(ThemeRole::Muted, format!(" {label}"))]
}

/// A line with `start`, then as much of `text` as fits, and `keys` at the right edge.
fn with_keys(
    scene: &ConsoleScene,
    start: Span<'static>,
    text: &Span,
    keys: Vec<Span<'static>>,
    width: usize,
) -> Line<'static> {
    let room = (width + 1).saturating_sub(start.width() + spans_width(&keys));
    [start, Span::styled(cells::left(scene.look, &text.content, room), text.style)].into_iter().chain(keys).collect()
}

/// The headlines, on exactly `height` lines. The first may wrap, and each of the others has one line.
fn headlines(scene: &ConsoleScene, width: usize, height: usize) -> Vec<Line<'static>> {
    let look = scene.look;
    let all = &scene.console.headlines;
    let mut rows = Vec::new();
    for (at, headline) in all.iter().enumerate().take(height) {
        let (role, sign) = look.tone(headline.tone);
        let text_role = match headline.tone {
            Tone::Bad => role,
            _ if at == 0 && headline.topic != HeadlineTopic::Summary => ThemeRole::Title,
            _ => ThemeRole::Text,
        };
        let parts =
            wrapped(&scene.wording.own(&headline.text), width.saturating_sub(2), if at == 0 { height } else { 1 });
        let signs = [sign].into_iter().chain(std::iter::repeat(" "));
        rows.extend(
            signs.zip(parts).map(|(sign, part)| (look.span(role, format!(" {sign} ")), look.span(text_role, part))),
        );
    }
    rows.resize(height, Default::default());
    let is_explainable = all.iter().take(height).any(|headline| headline.topic == HeadlineTopic::Explainable);
    let why = (is_explainable && scene.console.stack.is_empty()).then(|| key_hint(scene, Command::Go(Go::Why), "why"));
    let alerts = Some(scene.snapshot.alerts.len()).filter(|alerts| *alerts > 0);
    let alerts = alerts
        .map(|alerts| key_hint(scene, Command::Go(Go::View(TopicKind::Alerts)), &units::counted(alerts, "alert")));
    let keys: Vec<_> = why.into_iter().chain(alerts).flatten().collect();
    let has_room = |(sign, text): &(Span, Span)| sign.width() + text.width() + spans_width(&keys) <= width + 1;
    let keys_line = rows.iter().position(has_room).unwrap_or(height - 1);
    let line = |(at, (sign, text))| {
        with_keys(scene, sign, &text, if at == keys_line { keys.clone() } else { Vec::new() }, width)
    };
    rows.into_iter().enumerate().map(line).collect()
}

/// `text` on at most `height` lines of `width` cells. The last line has all that is left, and may be longer.
fn wrapped(text: &str, width: usize, height: usize) -> Vec<String> {
    let mut lines: Vec<_> =
        paragraph::lay_out(&[TextStyle::Plain.paragraph(text)], width).into_iter().map(|(_, line)| line).collect();
    if lines.len() > height {
        let rest = lines.split_off(height.saturating_sub(1)).join(" ");
        lines.push(rest);
    }
    lines
}

/// The simulation's suggestion of what to try, unless the user has dismissed it.
fn hint_text(console: &Console) -> Option<&Text> {
    console
        .live
        .simulation
        .as_ref()?
        .hint
        .as_ref()
        .filter(|_| console.hint == HintState::Shown && console.past().is_none())
}

fn hint(scene: &ConsoleScene, width: usize) -> Option<Line<'static>> {
    let text = scene.look.span(ThemeRole::Muted, hint_text(scene.console)?.to_string());
    let tour = scene.console.can_tour().then(|| key_hint(scene, Command::Play(PlayCommand::Tour), "tour"));
    let keys = tour.into_iter().chain([key_hint(scene, Command::Play(PlayCommand::Dismiss), "hide")]).flatten();
    Some(with_keys(scene, Span::raw("   "), &text, keys.collect(), width))
}

/// What the guided tour says about the screen.
pub(super) fn tour_caption(scene: &ConsoleScene, width: usize) -> Option<Line<'static>> {
    let look = scene.look;
    let tour = scene.console.tour.as_ref()?;
    let caption = look.span(ThemeRole::Key, format!(" {}", tour.caption(&scene.console.preferences.bindings)));
    let leave = Vec::from_iter((width >= 100).then(|| look.span(ThemeRole::Muted, "  any key leaves the tour")));
    Some(with_keys(scene, look.badge(ThemeRole::Focus, &tour.progress()), &caption, leave, width))
}
