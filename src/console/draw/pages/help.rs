//! The help page: the keys of the view that it was opened from, and then all keys by group, in columns.

use ratatui::text::{Line, Span};

use crate::console::command::{Command, CommandSpec, TABLE};
use crate::console::draw::{ConsoleScene, cells};
use crate::console::look::theme::ThemeRole;
use crate::model::paragraph::{self, TextStyle};

const KEYS_WIDTH: usize = 11;
/// The narrowest column. A wide page has wider ones, so that fewer entries wrap.
const MIN_COLUMN_WIDTH: usize = 48;
const WIDE_COLUMN_WIDTH: usize = 56;

/// The page's lines. `here` are the commands of the view behind it, and `search` is in lower case.
pub(super) fn lines(scene: &ConsoleScene, here: &[Command], search: &str, width: usize) -> Vec<Line<'static>> {
    let keys = |spec: &CommandSpec| scene.console.preferences.bindings.keys(spec.command).join(" ");
    let help = |spec: &CommandSpec| scene.wording.own(spec.help).replace('`', "");
    let is_found = |spec: &&CommandSpec| {
        [keys(spec), spec.name.into(), spec.help.into(), help(spec)].join(" ").to_lowercase().contains(search)
    };
    let listed: Vec<_> =
        TABLE.iter().filter(|spec| scene.console.is_available(spec.command)).filter(is_found).collect();
    let of_this_view: Vec<_> =
        here.iter().filter_map(|command| listed.iter().find(|spec| spec.command == *command).copied()).collect();
    let first = (search.is_empty() && !of_this_view.is_empty()).then_some(("In this view", of_this_view.as_slice()));
    let groups = listed
        .chunk_by(|one, next| one.command.group() == next.command.group())
        .map(|group| (group[0].command.group(), group));

    let columns = (width / WIDE_COLUMN_WIDTH).max((width / MIN_COLUMN_WIDTH).clamp(1, 2));
    let mut lines = Vec::new();
    for (heading, specs) in first.into_iter().chain(groups) {
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.push(scene.look.span(ThemeRole::Title, heading).into());
        let entries = specs.iter().map(|spec| entry(scene, &keys(spec), &help(spec), spec.name, width / columns));
        lines.extend(in_columns(entries.collect(), columns, width / columns));
    }
    if lines.is_empty() {
        lines.push(scene.look.span(ThemeRole::Muted, "No key or command matches; esc clears the search.").into());
    }
    lines
}

/// The lines of one command, each exactly `width` cells wide: its keys, its help, and its name for the `:` line.
fn entry(scene: &ConsoleScene, keys: &str, help: &str, name: &str, width: usize) -> Vec<Vec<Span<'static>>> {
    let look = scene.look;
    let text_width = width.saturating_sub(KEYS_WIDTH);
    let command = format!(":{name}");
    let wrapped =
        paragraph::lay_out(&[TextStyle::Plain.paragraph(format!("{help} {command}"))], text_width.saturating_sub(2));
    let line = |(keys, (_, text)): (&str, (TextStyle, String))| {
        let words = cells::clip(look, text.strip_suffix(&command).unwrap_or(&text), text_width);
        let mut spans =
            vec![look.span(ThemeRole::Key, cells::left(look, keys, KEYS_WIDTH.min(width))), Span::raw(words)];
        let room = width.saturating_sub(cells::spans_width(&spans));
        spans.push(
            look.span(ThemeRole::Muted, cells::left(look, if text.ends_with(&command) { &command } else { "" }, room)),
        );
        spans
    };
    [keys].into_iter().chain(std::iter::repeat("")).zip(wrapped).map(line).collect()
}

/// Sets `entries` in `count` columns of about the same height. No entry is split between two columns.
fn in_columns(entries: Vec<Vec<Vec<Span<'static>>>>, count: usize, column_width: usize) -> Vec<Line<'static>> {
    let even_height = entries.iter().map(Vec::len).sum::<usize>().div_ceil(count);
    let mut columns = vec![Vec::new(); count];
    let mut placed = 0;
    for entry in entries {
        let column = (placed / even_height.max(1)).min(count - 1);
        placed += entry.len();
        columns[column].extend(entry);
    }
    let blank = vec![Span::raw(" ".repeat(column_width))];
    let line = |at: usize| columns.iter().flat_map(|column| column.get(at).unwrap_or(&blank).clone()).collect();
    (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}
