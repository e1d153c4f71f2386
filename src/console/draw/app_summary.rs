//! Draws the top of an app's page: what the app is, its verdict, and its attempts and tasks along a time axis.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::app_lines::{self, StatusLabel};
use super::frame::Frame;
use super::{ConsoleScene, app_timeline, bars, cells, pages, panes, put_lines};
use crate::console::command::{Command, ConsoleCommand, Go};
use crate::console::layout;
use crate::console::look::theme::ThemeRole;
use crate::console::state::Console;
use crate::console::table_view::TableView;
use crate::diagnose::explain;
use crate::model::app::{App, AppId, AppState};
use crate::model::app_history::ResourceTime;
use crate::model::paragraph::TextStyle;
use crate::model::units;

/// The height that the summary wants, with its border.
pub fn height(console: &Console, id: &AppId, view: &TableView, body: Rect) -> u16 {
    let scene = ConsoleScene::of(console);
    let text = text(&scene, id, layout::padded(layout::inside(body)).width.into(), most_verdict_lines(view, body));
    let timeline = scene
        .snapshot
        .app(id)
        .map_or(0, |app| app_timeline::height(&scene, app, view.recent_rows.get(), body.height.into()));
    (text.len() + timeline + 2).try_into().unwrap_or(u16::MAX)
}

pub(super) fn draw(scene: &ConsoleScene, id: &AppId, view: &TableView, area: Rect, buffer: &mut Buffer) {
    let look = scene.look;
    let app = scene.snapshot.app(id);
    let facts = app
        .into_iter()
        .flat_map(|app| [Some(app.queue.to_string()), app.kind.as_ref().map(ToString::to_string)])
        .flatten();
    let frame = Frame {
        title: panes::breadcrumbs(scene, area),
        summary: facts.chain([id.to_string()]).map(|fact| look.span(ThemeRole::Muted, fact)).collect(),
        foot: app.map(|_| app_timeline::legend(scene)).unwrap_or_default(),
        ..Frame::default()
    };
    let inner = layout::padded(frame.draw(scene, ThemeRole::Border, area, buffer));
    let mut lines = text(scene, id, inner.width.into(), most_verdict_lines(view, layout::regions(scene.console).body));
    let room = usize::from(inner.height).saturating_sub(lines.len());
    lines.extend(app.into_iter().flat_map(|app| app_timeline::lines(scene, app, view, inner.width.into(), room)));
    put_lines(buffer, inner, lines);
}

/// The most lines that the verdict may take. It has more of them while the table of tasks is short.
fn most_verdict_lines(view: &TableView, body: Rect) -> usize {
    let height = usize::from(body.height);
    (height / 5).max((height / 2).saturating_sub(view.recent_rows.get())).max(2)
}

/// The app's status and figures, its verdict, and the address of its UI.
fn text(scene: &ConsoleScene, id: &AppId, width: usize, most_lines: usize) -> Vec<Line<'static>> {
    let ConsoleScene { snapshot, console, clock, wording, look } = scene;
    let app = snapshot.app(id);
    let is_waiting = snapshot.waits.get(id).is_some();
    let mut verdict = explain::describe_app(snapshot, id, &console.explainer, clock);
    match app {
        // The status line says all that there is to say about an app that runs and waits for nothing.
        Some(app) if app.state.is_live() && !is_waiting => verdict.clear(),
        Some(_) => verdict.retain(|paragraph| {
            paragraph.style != TextStyle::Heading && (!is_waiting || paragraph.style != TextStyle::Aside)
        }),
        None => {}
    }
    // The `why` page may know better fixes than the scheduler's own, and the two pages should agree.
    for explained in console.explainer.explain_with_fixes(snapshot, snapshot.waits.get(id).map(AsRef::as_ref)) {
        let fixes: Vec<_> = explained.fixes.iter().map(|fix| fix.text.to_string()).collect();
        verdict.retain(|paragraph| paragraph.style != TextStyle::Advice);
        verdict
            .extend((!fixes.is_empty()).then(|| TextStyle::Advice.paragraph(format!("Fix: {}.", fixes.join("; or ")))));
    }
    let mut paragraphs =
        pages::reworded(verdict, |text| if is_waiting { wording.own(text) } else { wording.quoting(text) });
    paragraphs
        .extend(pages::reworded(explain::beside_the_verdict(snapshot, app, clock.now), |text| wording.quoting(text)));
    let mut verdict_lines = pages::prose(scene, &paragraphs, width);
    if verdict_lines.len() > most_lines {
        verdict_lines.truncate(most_lines);
        verdict_lines.push(
            look.span(
                ThemeRole::Muted,
                format!("{} {} has the rest", look.glyphs.ellipsis, key(scene, Command::Go(Go::Why))),
            )
            .into(),
        );
    }
    let address = app.and_then(|app| app.ui.as_ref()).map(|address| {
        let hint = format!("  {}", key(scene, Command::Console(ConsoleCommand::CopyAddress)));
        let shown = cells::clip(look, &address.to_string(), width.saturating_sub(hint.len() + 8));
        Line::from(vec![
            look.span(ThemeRole::Muted, "UI "),
            Span::raw(shown),
            look.span(ThemeRole::Key, hint),
            look.span(ThemeRole::Muted, " copy"),
        ])
    });
    app.map(|app| status_line(scene, app, width)).into_iter().chain(verdict_lines).chain(address).collect()
}

fn key(scene: &ConsoleScene, command: Command) -> String {
    scene.console.preferences.bindings.hint(command)
}

fn status_line(scene: &ConsoleScene, app: &App, width: usize) -> Line<'static> {
    let look = scene.look;
    let status = StatusLabel::of(scene, app);
    let (role, sign) = look.tone(status.tone);
    let mut spans =
        vec![look.span(role, format!("{sign} {}", status.text)).patch_style(ratatui::style::Modifier::BOLD)];
    if let Some(share) = app_lines::share_done(app).filter(|_| app.state == AppState::Running) {
        spans.push(Span::raw(" "));
        spans.extend(bars::gauge(look, share, (width / 6).min(24)));
    }
    let end = app.finished.filter(|_| !app.state.is_live()).unwrap_or(scene.clock.now);
    let facts = [
        app.used
            .as_ref()
            .filter(|_| app.state.is_live())
            .map(|used| format!("holds {}", scene.snapshot.leading().show(scene.snapshot.leading().amount(used)))),
        app.launched.map(|launched| {
            format!("{} for {}", if app.state.is_live() { "has run" } else { "ran" }, units::age(end.since(launched)))
        }),
        app.attempts.filter(|attempts| *attempts > 1).map(|attempts| units::counted(attempts, "attempt")),
        app.resource_time_at(end).map(|time| {
            format!("{} GiB-hours", units::decimal(time.mb_seconds / ResourceTime::MB_SECONDS_PER_GIB_HOUR))
        }),
    ];
    let dotted = facts
        .into_iter()
        .flatten()
        .map(|fact| vec![look.span(ThemeRole::Muted, format!(" {} ", look.glyphs.dot)), Span::raw(fact)]);
    let room = width.saturating_sub(cells::spans_width(&spans));
    spans.into_iter().chain(cells::whole_groups(dotted, room)).collect()
}
