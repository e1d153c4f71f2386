//! Draws the node map. A cell shows how full its node is, and has the node's name if there is room. A node with a
//! problem has a sign instead.

use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::frame::{self, Frame};
use super::{ConsoleScene, bars, cells, panes, put_lines};
use crate::console::layout;
use crate::console::look::theme::ThemeRole;
use crate::console::map_layout::{MIN_NAMED_WIDTH, NodeMap};
use crate::console::state::MapShading;
use crate::console::table_view::TableView;
use crate::listing::column::Row;
use crate::listing::topics::nodes;
use crate::listing::value::Tone;
use crate::model::event::Subject;
use crate::model::node::Node;
use crate::model::text::Text;
use crate::model::units;

/// What a cell without a name shows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CellContent {
    /// A healthy node, filled to this many eighths of a line.
    Filled(usize),
    /// A healthy node whose figure is not known.
    Unknown,
    Problem(Tone),
}

pub(super) fn draw(scene: &ConsoleScene, view: &TableView, area: Rect, buffer: &mut Buffer) {
    let look = scene.look;
    let notes = frame::view_notes(scene, view, area.width);
    let frame = Frame {
        title: panes::breadcrumbs(scene, area),
        summary: panes::nodes::summary(scene),
        flag: frame::flag(scene, &scene.snapshot.nodes.status),
        foot: if notes.is_empty() { legend(scene) } else { notes },
        position: view
            .query
            .sort
            .map(|sort| scene.wording.own(&format!("by {}", view.kind().columns()[sort.column].name))),
    };
    let inner = frame.draw(scene, ThemeRole::Focus, area, buffer);
    if let Some(message) = frame::no_rows_message(view, "no node has registered") {
        return frame::put_message(scene, message, inner, buffer);
    }
    put_lines(
        buffer,
        layout::padded(inner),
        view.row().and_then(|row| node(scene, row.as_ref())).map(|node| caption(scene, node)),
    );

    let grid = layout::padded(layout::below_heading(inner));
    let height = usize::from(grid.height);
    let map = NodeMap::of(view, grid.width.into(), height);
    let top = map.top(view.index, height);
    let area_of = |x: usize, line: usize, (width, lines): (usize, usize)| {
        let is_on_screen = (top..top + height).contains(&line) && x < grid.width.into();
        is_on_screen.then(|| {
            Rect::new(grid.x + x as u16, grid.y + (line - top) as u16, width as u16, lines as u16).intersection(grid)
        })
    };
    for (x, line, label) in &map.labels {
        put_lines(
            buffer,
            area_of(*x, *line, (grid.width.into(), 1)).unwrap_or_default(),
            [look.span(ThemeRole::Muted, label).into()],
        );
    }
    // Thousands of cells share a few contents, so each content is drawn once and then copied.
    let mut drawn = BTreeMap::new();
    for (index, (row, (x, line))) in view.rows().iter().zip(&map.cells).enumerate() {
        let Some(area) = area_of(*x, *line, map.cell) else { continue };
        let Some(node) = node(scene, row.as_ref()) else { continue };
        if map.cell.0 >= MIN_NAMED_WIDTH {
            let emphasis =
                [(index == view.index, ThemeRole::Cursor), (view.is_marked(row.as_ref()), ThemeRole::Marked)];
            let name_role = emphasis.into_iter().find(|(applies, _)| *applies).map(|(_, role)| role);
            put_lines(buffer, area, named_cell(scene, node, name_role, map.cell));
            continue;
        }
        let content = CellContent::of(scene, node, map.cell.1);
        let cell = drawn.entry(content).or_insert_with(|| content.draw(scene, map.cell));
        for position in area.positions() {
            buffer[position].clone_from(&cell[(position.x - area.x, position.y - area.y)]);
        }
        // The cursor or a mark covers only the top line, so that the rest of a large cell stays readable.
        let badge =
            |role, sign: &str| Line::from(look.span(role, sign.repeat(map.cell.0)).patch_style(Modifier::REVERSED));
        let cursor = (index == view.index).then(|| badge(ThemeRole::Key, look.glyphs.borrowed));
        put_lines(
            buffer,
            area,
            cursor.or_else(|| view.is_marked(row.as_ref()).then(|| badge(ThemeRole::Marked, look.glyphs.mark))),
        );
    }
}

fn node<'a>(scene: &ConsoleScene<'a>, row: &dyn Row) -> Option<&'a Node> {
    let Some(Subject::Node(id)) = row.subject() else { return None };
    scene.snapshot.nodes.get(&id).map(AsRef::as_ref)
}

/// How full a node is, by the figure that the map is shaded by.
fn share(scene: &ConsoleScene, node: &Node) -> Option<f64> {
    match scene.console.map_shading {
        MapShading::Held => nodes::usage(node).number(scene.clock.now),
        MapShading::InUse => units::ratio(node.measured?.memory_mb, node.capacity()?.memory_mb),
    }
}

/// A cell with the node's name and figure on its first line, and a bar on the others. `name_role` is for a node that has
/// the cursor or a mark.
fn named_cell(
    scene: &ConsoleScene,
    node: &Node,
    name_role: Option<ThemeRole>,
    (width, height): (usize, usize),
) -> Vec<Line<'static>> {
    let look = scene.look;
    let tone = nodes::tone(&node.state);
    let (role, sign) = look.tone(tone);
    let name = cells::clip(look, &node.id.to_string(), width);
    let percent = share(scene, node).filter(|_| tone == Tone::Good).map(units::percent);
    let figure = percent.filter(|percent| name.width() + percent.len() < width).unwrap_or_default();
    let name_span = name_role
        .map_or_else(|| Span::raw(name.clone()), |role| look.span(role, &name).patch_style(Modifier::REVERSED));
    let title =
        Line::from(vec![name_span, look.span(ThemeRole::Muted, cells::right(look, &figure, width - name.width()))]);
    let fill: Line = match (tone, share(scene, node)) {
        (Tone::Good, Some(share)) => bars::gauge(look, share, width).into(),
        (Tone::Good, None) => look.span(ThemeRole::Muted, "?".repeat(width)).into(),
        _ => look
            .span(role, cells::left(look, &format!("{sign} {}", Text::from(node.state.word())), width))
            .patch_style(Modifier::REVERSED)
            .into(),
    };
    let blank = Line::from(look.span(role, " ".repeat(width)).patch_style(Modifier::REVERSED));
    let below = if tone == Tone::Good { fill.clone() } else { blank };
    [title, fill].into_iter().chain(std::iter::repeat(below)).take(height).collect()
}

impl CellContent {
    fn of(scene: &ConsoleScene, node: &Node, height: usize) -> Self {
        // A full cell stops an eighth of a line short of the top, so that it does not merge with the cell above.
        let most_eighths = (height * 8 - 1) as f64;
        match (nodes::tone(&node.state), share(scene, node)) {
            (Tone::Good, Some(share)) => Self::Filled((share.min(1.0) * most_eighths).ceil() as usize),
            (Tone::Good, None) => Self::Unknown,
            (tone, _) => Self::Problem(tone),
        }
    }

    fn draw(self, scene: &ConsoleScene, (width, height): (usize, usize)) -> Buffer {
        let signs = |(role, sign): (ThemeRole, &str)| vec![scene.look.span(role, sign.repeat(width)).into(); height];
        let lines = match self {
            // Every healthy node has the same colour, so that problems stand out on a full cluster.
            Self::Filled(eighths) => {
                let column = Some((eighths as f64, ThemeRole::Gauge));
                bars::chart(scene.look, &vec![column; width], (height * 8) as f64, width, height)
            }
            Self::Unknown => signs((ThemeRole::Muted, "?")),
            Self::Problem(tone) => signs(scene.look.tone(tone)),
        };
        let area = Rect::new(0, 0, width as u16, height as u16);
        let mut cell = Buffer::empty(area);
        put_lines(&mut cell, area, lines);
        cell
    }
}

/// The line above the map, which describes the node under the cursor.
fn caption(scene: &ConsoleScene, node: &Node) -> Line<'static> {
    let look = scene.look;
    let (role, sign) = look.tone(nodes::tone(&node.state));
    let facts = [
        Some(format!("{} held", nodes::usage(node).show(&scene.clock))),
        node.measured.map(|used| format!("{} in use", units::memory(used.memory_mb))),
        node.tasks.map(|tasks| scene.wording.own(&units::counted(tasks, "task"))),
        node.rack.as_ref().map(ToString::to_string),
        (!node.partition.is_default()).then(|| node.partition.to_string()),
        node.report.as_ref().map(ToString::to_string),
    ];
    let start =
        [look.span(ThemeRole::Title, node.id.to_string()), look.span(role, format!("{sign} {}", node.state.word()))];
    look.dotted(start.into_iter().chain(facts.into_iter().flatten().map(Span::raw))).into()
}

fn legend(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let resource = if scene.snapshot.leading().is_memory() { "memory" } else { "CPUs" };
    let look = scene.look;
    let levels = look.span(
        ThemeRole::Gauge,
        format!("{} {resource} {}", look.glyphs.levels[..7].concat(), scene.console.map_shading),
    );
    let tones = [(Tone::Bad, "unhealthy or lost"), (Tone::Changing, "draining"), (Tone::Held, "disabled")];
    let signs = tones.map(|(tone, label)| look.span(look.tone(tone).0, format!("  {} {label}", look.tone(tone).1)));
    [levels].into_iter().chain(signs).collect()
}
