//! Formats one value to fit a given number of terminal cells.

use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::app_lines::StatusLabel;
use super::column_widths::PlacedColumn;
use super::{ConsoleScene, bars};
use crate::console::look::LookAndFeel;
use crate::console::look::theme::ThemeRole;
use crate::console::screen_columns::{CellForm, ScreenColumn};
use crate::listing::column::{ColumnKind, Row};
use crate::listing::value::{Tone, Value};
use crate::model::app::{App, AppId};
use crate::model::event::Subject;
use crate::model::queue::{QueueKey, QueuePath};
use crate::model::resources::LeadingResource;
use crate::model::text::Text;
use crate::model::units;

/// Room for `100%` or `999%`, and a space before it.
const SHARE_WIDTH: usize = 5;
/// Room for `1023 MiB`.
const MEMORY_WIDTH: usize = 8;
/// Two amounts are shown beside a bar only if that leaves the bar this long.
const MIN_BAR_BESIDE_AMOUNTS: usize = 9;

/// The room for an amount of `resource` that is at most `largest`.
pub(super) fn amount_width(resource: LeadingResource, largest: i64) -> usize {
    if resource.is_memory() { MEMORY_WIDTH } else { MEMORY_WIDTH.max(resource.show(largest).len() + 1) }
}

/// Whether a table's rows are complete and in their default order. Only then can the queue tree be drawn as a tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowOrder {
    Default,
    SortedOrFiltered,
}

/// The text of a cell whose plain value is `value`, in the given form.
pub(super) fn text(scene: &ConsoleScene, form: CellForm, row: &dyn Row, value: &Value) -> String {
    match (form, value) {
        (CellForm::AppName, Value::Text(id)) => scene.wording.app(&AppId(id.clone())),
        (CellForm::StatusLabel, _) if let Some(app) = app_of(scene, row) => StatusLabel::of(scene, app).text,
        (CellForm::QueueName, Value::Queue(path)) => below_root(path),
        (CellForm::OwnWords, _) => scene.wording.own(&value.show(&scene.clock)),
        (_, Value::Cause(cause)) => scene.wording.cause(*cause),
        (_, Value::Quota(quota)) => {
            let whole = if scene.snapshot.is_slurm() { quota.max } else { quota.guaranteed };
            whole.map_or_else(|| quota.resource.show(quota.held), |whole| quota.resource.show_part(quota.held, whole))
        }
        _ => value.show(&scene.clock),
    }
}

fn app_of<'a>(scene: &ConsoleScene<'a>, row: &dyn Row) -> Option<&'a App> {
    let Some(Subject::App(id)) = row.subject() else { return None };
    scene.snapshot.app(&id)
}

/// A queue's path without the `root.` that every path has.
fn below_root(path: &QueuePath) -> String {
    let whole = path.to_string();
    whole.strip_prefix("root.").unwrap_or(&whole).to_owned()
}

/// A queue's short path, with its partition unless that is the default one.
pub(super) fn queue_label(key: &QueueKey) -> String {
    if key.partition.is_default() {
        below_root(&key.path)
    } else {
        format!("{} ({})", below_root(&key.path), key.partition)
    }
}

/// A bar and then its figure, in exactly `width` cells. The figure has `figure_width` of them.
fn with_bar(
    look: &LookAndFeel,
    bar: impl Fn(usize) -> Vec<Span<'static>>,
    figure: &str,
    figure_width: usize,
    width: usize,
) -> Vec<Span<'static>> {
    let mut spans = bar(width.saturating_sub(figure_width));
    spans.push(Span::raw(right(look, figure, width.min(figure_width))));
    spans
}

/// The spans of one cell of `row`, which take exactly `width` cells.
pub(super) fn cell(scene: &ConsoleScene, placed: &PlacedColumn, row: &dyn Row, order: RowOrder) -> Vec<Span<'static>> {
    let look = scene.look;
    let PlacedColumn { shown: ScreenColumn { index, column, form, .. }, width, amounts_width, .. } = *placed;
    if let Some(app) = (form == CellForm::StatusLabel).then(|| app_of(scene, row)).flatten() {
        return StatusLabel::of(scene, app).spans(scene, width);
    }
    let value = &row.value(index);
    let shown = text(scene, form, row, value);
    let colour = || scene.colour_of(&row.subject()?);
    let has_room_for_amounts = width >= amounts_width + MIN_BAR_BESIDE_AMOUNTS;
    match value {
        Value::Gauge { used, size } => {
            let bar = |width| bars::gauge(look, units::ratio(*used, *size).unwrap_or(0.0), width);
            match form == CellForm::NodeGauge && has_room_for_amounts && counts_sizes(scene, row) {
                true => with_bar(look, bar, &scene.snapshot.leading().show_part(*used, *size), amounts_width, width),
                false => with_bar(look, bar, &shown, SHARE_WIDTH, width),
            }
        }
        Value::Quota(quota) => {
            let bar = |width| bars::quota(look, quota, colour(), width);
            match has_room_for_amounts {
                true => with_bar(look, bar, &shown, amounts_width, width),
                false => with_bar(
                    look,
                    bar,
                    &quota.resource.show(quota.held),
                    amount_width(quota.resource, quota.whole),
                    width,
                ),
            }
        }
        Value::Queue(path) if form == CellForm::QueueName => {
            let role = scene.console.queue_colours.of_path(path).unwrap_or(ThemeRole::Text);
            vec![look.span(role, left(look, &keep_end(look, &shown, width), width))]
        }
        Value::Bar { count, largest } => {
            let figure = units::count(*largest).len().min(width);
            vec![Span::raw(right(look, &shown, figure)), bars::amount(look, *count, *largest, width - figure)]
        }
        Value::State(state) => {
            let (role, sign) = look.tone(state.tone);
            let word = left(look, &shown, width.saturating_sub(2));
            vec![
                look.span(role, left(look, sign, width.min(2))),
                if state.tone == Tone::Good { Span::raw(word) } else { look.span(role, word) },
            ]
        }
        Value::Branch(path, levels) if order == RowOrder::Default => {
            let [fork, end, line] = look.glyphs.tree;
            let piece = |(at, continues): (usize, &bool)| match (at + 1 == levels.len(), continues) {
                (true, true) => fork,
                (true, false) => end,
                (false, true) => line,
                (false, false) => "  ",
            };
            let branch: String = levels.iter().enumerate().map(piece).collect();
            let indent = branch.width().min(width / 2);
            let name = Text::from(path.raw().splitn(levels.len() + 1, '.').last().unwrap_or_default()).to_string();
            vec![
                look.span(ThemeRole::Border, left(look, &branch, indent)),
                Span::raw(left(look, &name, width - indent)),
            ]
        }
        _ => {
            let text = match column.kind {
                ColumnKind::Id if value.text().is_some_and(|id| id.raw() == shown) => {
                    left(look, &keep_end(look, &shown, width), width)
                }
                ColumnKind::Id | ColumnKind::Text | ColumnKind::State | ColumnKind::Time => left(look, &shown, width),
                _ => right(look, &shown, width),
            };
            let is_faint = matches!(value, Value::Unknown | Value::Earlier | Value::Count(0) | Value::Memory(0));
            vec![if is_faint { look.span(ThemeRole::Muted, text) } else { Span::raw(text) }]
        }
    }
}

/// Whether the gauge of the row's node shows a resource, and not slots.
fn counts_sizes(scene: &ConsoleScene, row: &dyn Row) -> bool {
    matches!(row.subject(), Some(Subject::Node(id)) if scene.snapshot.nodes.get(&id).is_some_and(|node| node.slots.is_none()))
}

/// As many of `graphemes` as fit in `width` cells.
fn fitting<'a>(graphemes: impl Iterator<Item = &'a str>, width: usize) -> Vec<&'a str> {
    let mut used = 0;
    graphemes
        .take_while(|grapheme| {
            used += grapheme.width();
            used <= width
        })
        .collect()
}

/// Shortens an id from the left, because ids differ at their ends.
fn keep_end(look: &LookAndFeel, text: &str, width: usize) -> String {
    // A `host:port` differs at its start, so it is left for the caller to clip from the right.
    if text.width() <= width || width == 0 || text.contains(':') {
        return text.to_owned();
    }
    [look.glyphs.ellipsis].into_iter().chain(fitting(text.graphemes(true).rev(), width - 1).into_iter().rev()).collect()
}

/// Shortens `text` to at most `width` cells, with an ellipsis if anything is cut off.
pub(super) fn clip(look: &LookAndFeel, text: &str, width: usize) -> String {
    match width {
        _ if text.width() <= width => text.to_owned(),
        0 => String::new(),
        _ => fitting(text.graphemes(true), width - 1).concat() + look.glyphs.ellipsis,
    }
}

/// Aligns `text` to the left in exactly `width` cells.
pub(super) fn left(look: &LookAndFeel, text: &str, width: usize) -> String {
    let text = clip(look, text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// Aligns `text` to the right in exactly `width` cells.
pub(super) fn right(look: &LookAndFeel, text: &str, width: usize) -> String {
    let text = clip(look, text, width);
    format!("{}{text}", " ".repeat(width.saturating_sub(text.width())))
}

/// The spans of as many of the first `groups` as fit in `width` cells. A group is never split.
pub(super) fn whole_groups(groups: impl IntoIterator<Item = Vec<Span<'static>>>, width: usize) -> Vec<Span<'static>> {
    let mut used = 0;
    let fits = |group: &Vec<Span>| {
        used += spans_width(group);
        used <= width
    };
    groups.into_iter().take_while(fits).flatten().collect()
}

pub(super) fn spans_width(spans: &[Span]) -> usize {
    spans.iter().map(Span::width).sum()
}
