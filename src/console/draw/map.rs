//! The node map: a cell's height shows how full its node is, and trouble has its own sign.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::frame::{self, Frame};
use super::{Scene, bars, panes, put_lines};
use crate::console::layout;
use crate::console::look::theme::Role;
use crate::console::map::NodeMap;
use crate::console::view::TableView;
use crate::model::event::Subject;
use crate::model::listing::column::Row;
use crate::model::listing::topics::nodes;
use crate::model::listing::value::Tone;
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
    let mut put = |x: usize, line: usize, span: &dyn Fn() -> Span<'static>| {
        if (top..top + height).contains(&line) && x < grid.width.into() {
            buffer.set_span(grid.x + x as u16, grid.y + (line - top) as u16, &span(), grid.width - x as u16);
        }
    };
    for (x, line, label) in &map.labels {
        put(*x, *line, &|| look.span(Role::Muted, label));
    }
    for (index, (row, (x, line))) in view.rows().iter().zip(&map.cells).enumerate() {
        put(*x, *line, &|| {
            let (role, sign) = match node(scene, row.as_ref()) {
                _ if index == view.index => (Role::Key, look.glyphs.borrowed),
                _ if view.is_marked(row.as_ref()) => (Role::Marked, look.glyphs.mark),
                Some(node) => cell(scene, node),
                None => (Role::Muted, "?"),
            };
            let span = look.span(role, sign.repeat(map.cell_width));
            if index == view.index { span.patch_style(ratatui::style::Modifier::REVERSED) } else { span }
        });
    }
}

fn node<'a>(scene: &Scene<'a>, row: &dyn Row) -> Option<&'a Node> {
    let Some(Subject::Node(id)) = row.subject() else { return None };
    scene.snapshot.nodes.get(&id).map(AsRef::as_ref)
}

fn cell(scene: &Scene, node: &Node) -> (Role, &'static str) {
    match (nodes::tone(&node.state), nodes::usage(node).number(scene.clock.now)) {
        (Tone::Good, Some(0.0)) => (Role::Muted, scene.look.glyphs.level(0.0)),
        // Stopping short of a full block keeps the lines apart.
        (Tone::Good, Some(share)) => (bars::gauge_role(share), scene.look.glyphs.level(share.min(1.0) * 6.0 / 7.0)),
        (Tone::Good, None) => (Role::Muted, "?"),
        (tone, _) => scene.look.tone(tone),
    }
}

fn caption(scene: &Scene, node: &Node) -> Line<'static> {
    let look = scene.look;
    let (role, sign) = look.tone(nodes::tone(&node.state));
    let facts = [
        Some(format!("{} used", nodes::usage(node).show(&scene.clock))),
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
