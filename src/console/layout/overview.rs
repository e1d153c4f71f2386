//! Arranges the overview. Each pane takes the lines that it needs, and the charts get what is left.

use ratatui::layout::Rect;

use super::{TABLE_OVERHEAD, split_left, split_top, table_height};
use crate::console::state::{Console, PANES};
use crate::listing::topics::TopicKind;

/// From this width on, the apps fit in the left column. On a narrower screen they need its whole width.
const WIDE: u16 = 110;
/// The height of a pane with one line inside.
const MIN_HEIGHT: u16 = 3;
const MIN_APPS_HEIGHT: u16 = 5;
const MIN_CHART_HEIGHT: u16 = 7;
const MIN_HEIGHT_FOR_TWO_CHARTS: u16 = 18;
/// The most lines that the panes which can grow without end take from the charts.
const MAX_APPS: usize = 14;
const MAX_PENDING: usize = 10;
const MAX_PREEMPTIONS: usize = 5;

/// Where each part of the overview goes. A part that has no room has no height.
pub struct OverviewLayout {
    /// In the order of [`PANES`].
    pub panes: [Rect; PANES.len()],
    /// The main chart, and a second one.
    pub charts: [Rect; 2],
}

pub fn arrange(console: &Console, body: Rect) -> OverviewLayout {
    use TopicKind::{Apps, Load, Nodes, Pending, Preemptions, Queues};
    let wanted = |kind| wanted_height(console, kind);
    let mut layout = OverviewLayout { panes: Default::default(), charts: Default::default() };
    let left_kinds: &[_] = if body.width >= WIDE { &[Queues, Apps, Nodes] } else { &[Queues, Nodes] };
    let right_kinds = [Pending, Preemptions, Load];
    let total = |kinds: &[TopicKind]| kinds.iter().map(|kind| wanted(*kind)).fold(0, u16::saturating_add);

    let least_for_the_five = (wanted(Queues).min(9) + wanted(Nodes).min(6)).max(total(&right_kinds).min(12));
    let room_for_apps = body.height.saturating_sub(least_for_the_five);
    let has_apps_band = !left_kinds.contains(&Apps) && room_for_apps >= MIN_APPS_HEIGHT.min(wanted(Apps));
    let apps_height = if has_apps_band { wanted(Apps).min(room_for_apps).min(body.height / 3) } else { 0 };
    let (apps_band, rest) = split_top(body, apps_height);
    layout.place(Apps, apps_band);

    // A small cluster leaves room for charts across the whole screen.
    let spare = rest.height.saturating_sub(total(left_kinds).max(total(&right_kinds)));
    let (columns, chart_band) = split_top(rest, rest.height - if spare >= MIN_CHART_HEIGHT { spare } else { 0 });
    let (left, right) = split_left(columns, columns.width * if body.width >= WIDE { 28 } else { 27 } / 50);
    let spare_on_right = right.height.saturating_sub(wanted(Pending) + wanted(Load) + MIN_HEIGHT);
    let chart_height = spare_on_right.saturating_sub(wanted(Preemptions) - MIN_HEIGHT).max(MIN_CHART_HEIGHT);
    let (chart_on_right, below_chart) =
        split_top(right, if spare_on_right >= MIN_CHART_HEIGHT { chart_height } else { 0 });
    layout.charts = match (chart_band.is_empty(), chart_on_right.is_empty()) {
        (false, false) => [chart_band, chart_on_right],
        (false, true) => one_or_two_charts(chart_band),
        (true, _) => one_or_two_charts(chart_on_right),
    };

    for (kinds, mut column) in [(left_kinds, left), (&right_kinds[..], below_chart)] {
        for (kind, height) in
            kinds.iter().zip(share(column.height, &kinds.iter().map(|kind| wanted(*kind)).collect::<Vec<_>>()))
        {
            let (pane, below) = split_top(column, height);
            layout.place(*kind, pane);
            column = below;
        }
    }
    layout
}

fn one_or_two_charts(area: Rect) -> [Rect; 2] {
    split_top(area, if area.height >= MIN_HEIGHT_FOR_TWO_CHARTS { area.height * 3 / 5 } else { area.height }).into()
}

impl OverviewLayout {
    fn place(&mut self, kind: TopicKind, area: Rect) {
        PANES.iter().zip(&mut self.panes).filter(|(pane, _)| **pane == kind).for_each(|(_, placed)| *placed = area);
    }
}

fn wanted_height(console: &Console, kind: TopicKind) -> u16 {
    let rows = console.panes.iter().find(|pane| pane.kind() == kind).map_or(0, |pane| pane.recent_rows.get());
    match (kind, rows) {
        (TopicKind::Preemptions | TopicKind::Load, 0) => MIN_HEIGHT,
        (TopicKind::Load, lines) => table_height(lines) - 1,
        (TopicKind::Preemptions, _) => table_height(rows.min(MAX_PREEMPTIONS)),
        (TopicKind::Apps, _) => table_height(rows.clamp(1, MAX_APPS)),
        (TopicKind::Pending, _) => table_height(rows.clamp(1, MAX_PENDING)),
        _ => table_height(rows).max(TABLE_OVERHEAD + 1),
    }
}

/// Divides `total` lines evenly, but gives no pane more than it has `wanted`. The last pane gets any that are left.
fn share(total: u16, wanted: &[u16]) -> Vec<u16> {
    let mut heights = vec![0; wanted.len()];
    for _ in 0..total {
        let growing = (0..wanted.len()).filter(|pane| heights[*pane] < wanted[*pane]).min_by_key(|pane| heights[*pane]);
        heights[growing.unwrap_or(wanted.len() - 1)] += 1;
    }
    heights
}
