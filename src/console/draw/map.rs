//! The node map: a cell's height shows how full its node is, and trouble has its own sign.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};

use super::frame::{self, Frame};
use super::{Scene, bars, panes, put_lines};
use crate::console::layout;
use crate::console::look::theme::Role;
use crate::console::map::NodeMap;
use crate::console::view::TableView;
use crate::listing::column::Row;
use crate::listing::topics::nodes;
use crate::listing::value::Tone;
use crate::model::event::Subject;
use crate::model::node::Node;
use crate::model::units;

pub(super) fn draw(scene: &Scene, view: &TableView, area: Rect, buffer: &mut Buffer) {
    let look = scene.look;
    let notes = frame::view_notes(scene, view, area.width);
    let frame = Frame {
        title: panes::breadcrumbs(scene, area),
        summary: panes::nodes::summary(scene),
        flag: frame::flag(scene, &scene.snapshot.nodes.status),
        foot: if notes.is_empty() { legend(scene) } else { notes },
        position: view.query.sort.map(|sort| format!("by {}", view.kind().columns()[sort.column].name)),
    };
    let inner = frame.draw(scene, Role::Focus, area, buffer);
    if let Some(message) = frame::instead_of_rows(view, "no node has registered") {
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
    let place = |x: usize, line: usize, (width, lines): (usize, usize)| {
        let is_on_screen = (top..top + height).contains(&line) && x < grid.width.into();
        is_on_screen.then(|| {
            Rect::new(grid.x + x as u16, grid.y + (line - top) as u16, width as u16, lines as u16).intersection(grid)
        })
    };
    for (x, line, label) in &map.labels {
        put_lines(
            buffer,
            place(*x, *line, (grid.width.into(), 1)).unwrap_or_default(),
            [look.span(Role::Muted, label).into()],
        );
    }
    for (index, (row, (x, line))) in view.rows().iter().zip(&map.cells).enumerate() {
        let Some(area) = place(*x, *line, map.cell) else { continue };
        let Some(node) = node(scene, row.as_ref()) else { continue };
        put_lines(buffer, area, cell(scene, node, map.cell));
        // The cursor and a mark take the top line, which leaves the rest of a large cell to be read.
        let badge =
            |role, sign: &str| Line::from(look.span(role, sign.repeat(map.cell.0)).patch_style(Modifier::REVERSED));
        let cursor = (index == view.index).then(|| badge(Role::Key, look.glyphs.borrowed));
        put_lines(
            buffer,
            area,
            cursor.or_else(|| view.is_marked(row.as_ref()).then(|| badge(Role::Marked, look.glyphs.mark))),
        );
    }
}

fn node<'a>(scene: &Scene<'a>, row: &dyn Row) -> Option<&'a Node> {
    let Some(Subject::Node(id)) = row.subject() else { return None };
    scene.snapshot.nodes.get(&id).map(AsRef::as_ref)
}

fn cell(scene: &Scene, node: &Node, (width, height): (usize, usize)) -> Vec<Line<'static>> {
    let (role, sign) = match (nodes::tone(&node.state), nodes::usage(node).number(scene.clock.now)) {
        (Tone::Good, Some(share)) => {
            // Stopping an eighth short of the top keeps the lines apart.
            let ceiling = (height * 8) as f64 / (height * 8 - 1) as f64;
            // One colour for every healthy node, so that trouble stands out on a full cluster.
            let column = Some((share.min(0.999), Role::Gauge));
            return bars::chart(scene.look, &vec![column; width], ceiling, width, height);
        }
        (Tone::Good, None) => (Role::Muted, "?"),
        (tone, _) => scene.look.tone(tone),
    };
    vec![scene.look.span(role, sign.repeat(width)).into(); height]
}

fn caption(scene: &Scene, node: &Node) -> Line<'static> {
    let look = scene.look;
    let (role, sign) = look.tone(nodes::tone(&node.state));
    let facts = [
        Some(format!("{} allocated", nodes::usage(node).show(&scene.clock))),
        node.tasks.map(|tasks| units::counted(tasks, "task")),
        node.rack.as_ref().map(ToString::to_string),
        (!node.partition.is_default()).then(|| node.partition.to_string()),
        node.report.as_ref().map(ToString::to_string),
    ];
    let start = [look.span(Role::Title, node.id.to_string()), look.span(role, format!("{sign} {}", node.state.word()))];
    look.dotted(start.into_iter().chain(facts.into_iter().flatten().map(Span::raw))).into()
}

fn legend(scene: &Scene) -> Vec<Span<'static>> {
    let look = scene.look;
    let levels = look.span(Role::Gauge, format!("{} idle to full", look.glyphs.levels[..7].concat()));
    let tones = [(Tone::Bad, "unhealthy or lost"), (Tone::Changing, "draining"), (Tone::Held, "held")];
    let signs = tones.map(|(tone, words)| look.span(look.tone(tone).0, format!("  {} {words}", look.tone(tone).1)));
    [levels].into_iter().chain(signs).collect()
}
