//! Draws the panel on the row under the cursor: its facts, and the apps that belong to it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::frame::Frame;
use super::{ConsoleScene, app_lines, cells, put_lines};
use crate::console::command::{Command, Go};
use crate::console::layout;
use crate::console::look::theme::ThemeRole;
use crate::console::screen_columns::{self, CellForm};
use crate::console::table_view::TableView;
use crate::listing::column::{Row, RowId};
use crate::listing::topics::TopicKind;
use crate::listing::topics::apps::AppScope;
use crate::model::app::App;
use crate::model::event::Subject;
use crate::model::paragraph::{self, TextStyle};

/// The room for the label and for the text of a fact that shares its line with another.
const SHORT_LABEL_WIDTH: usize = 17;
const SHORT_TEXT_WIDTH: usize = 11;

/// One fact about a row, in people's words and units.
pub(super) struct Fact {
    pub label: String,
    pub text: String,
}

/// Every fact that `row` has.
pub(super) fn facts(scene: &ConsoleScene, kind: TopicKind, row: &dyn Row) -> Vec<Fact> {
    let columns = screen_columns::of(kind, scene.snapshot.is_slurm())
        .into_iter()
        .filter(|shown| !row.value(shown.index).is_blank());
    let facts = columns.map(|shown| {
        // A panel has room for a queue's whole path.
        let form = if shown.form == CellForm::QueueName { CellForm::Plain } else { shown.form };
        Fact { label: scene.wording.own(&shown.label()), text: cells::text(scene, form, row, &row.value(shown.index)) }
    });
    facts.collect()
}

/// Sets `facts` in lines of `width` cells. The short ones come first, in columns, and a long one wraps.
pub(super) fn fact_lines(scene: &ConsoleScene, facts: &[Fact], width: usize) -> Vec<Line<'static>> {
    let look = scene.look;
    let label =
        |text: &str, width: usize| look.span(ThemeRole::Muted, cells::left(look, text, width.saturating_sub(1)) + " ");
    let columns = (width / (SHORT_LABEL_WIDTH + SHORT_TEXT_WIDTH)).clamp(1, 3);
    let text_width = (width / columns).min(40).saturating_sub(SHORT_LABEL_WIDTH);
    let is_short =
        |fact: &&Fact| columns > 1 && fact.label.width() < SHORT_LABEL_WIDTH && fact.text.width() < text_width;
    let (short, long): (Vec<_>, Vec<_>) = facts.iter().partition(is_short);
    let cell =
        |fact: &&Fact| [label(&fact.label, SHORT_LABEL_WIDTH), Span::raw(cells::left(look, &fact.text, text_width))];
    let height = short.len().div_ceil(columns);
    let mut lines: Vec<Line> =
        (0..height).map(|line| short.iter().skip(line).step_by(height).flat_map(cell).collect()).collect();
    let label_width =
        long.iter().map(|fact| fact.label.width() + 1).fold(SHORT_LABEL_WIDTH, usize::max).min(width * 3 / 5);
    for fact in long {
        let wrapped =
            paragraph::lay_out(&[TextStyle::Plain.paragraph(fact.text.as_str())], width.saturating_sub(label_width));
        let labels = [fact.label.as_str()].into_iter().chain(std::iter::repeat(""));
        lines.extend(
            labels.zip(wrapped).map(|(text, (_, line))| Line::from(vec![label(text, label_width), Span::raw(line)])),
        );
    }
    lines
}

pub(super) fn draw(scene: &ConsoleScene, view: &TableView, area: Rect, buffer: &mut Buffer) {
    let look = scene.look;
    let inner = layout::padded(layout::inside(area));
    let width = usize::from(inner.width);
    let height = usize::from(inner.height);
    let Some(row) = view.row() else { return };
    let mut facts = facts(scene, view.kind(), row.as_ref());
    let title = match row.id() {
        RowId::Subject(_) | RowId::Name(_) if !facts.is_empty() => facts.remove(0).text,
        _ => "This row".into(),
    };
    let apps = apps_of(scene, row.as_ref());
    let mut lines = fact_lines(scene, &facts, width);
    let room_for_apps = apps.len().min(height.saturating_sub(lines.len() + 1).max(height / 2));
    let is_cut = lines.len() + room_for_apps > height;
    if room_for_apps > 0 {
        lines.truncate(height - room_for_apps);
        lines.extend((lines.len() + room_for_apps < height).then(Line::default));
        lines.extend(app_lines::rows(scene, &apps[..room_for_apps], width));
    }
    let details_key = scene.console.preferences.bindings.hint(Command::Go(Go::Details));
    let frame = Frame {
        title: vec![look.span(ThemeRole::Title, cells::clip(look, &title, width.saturating_sub(2)))],
        position: is_cut.then(|| format!("{details_key} shows all")),
        ..Frame::default()
    };
    frame.draw(scene, ThemeRole::Border, area, buffer);
    put_lines(buffer, inner, lines);
}

/// The live apps of a queue, of a user or of a group of pending tasks, largest first.
fn apps_of<'a>(scene: &ConsoleScene<'a>, row: &dyn Row) -> Vec<&'a App> {
    let scope = match row.id() {
        RowId::Pending(group) => AppScope::Pending(group),
        RowId::Subject(Subject::Queue(key)) => AppScope::Queue(key.path),
        RowId::Subject(Subject::User(name)) => AppScope::User(name),
        _ => return Vec::new(),
    };
    let mut apps: Vec<&App> = scene
        .snapshot
        .apps
        .iter()
        .map(AsRef::as_ref)
        .filter(|app| app.state.is_live() && scope.includes(app))
        .collect();
    // Sizes are compared by their magnitude, so that two similar apps do not keep changing places.
    apps.sort_by_key(|app| {
        std::cmp::Reverse(app.used.as_ref().and_then(|used| scene.snapshot.leading().amount(used).checked_ilog2()))
    });
    apps
}
