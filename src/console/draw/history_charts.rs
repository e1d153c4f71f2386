//! Chooses the charts for the overview and for each row, and draws them in their frames.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::area_chart::{self, AreaChart, ChartLayer, ChartUnit};
use super::frame::{self, Frame};
use super::time_axis::TimeAxis;
use super::{ConsoleScene, cells};
use crate::console::layout;
use crate::console::look::theme::{SERIES_ROLES, ThemeRole};
use crate::console::table_view::TableView;
use crate::listing::topics::TopicKind;
use crate::model::cluster::Ranking;
use crate::model::event::Subject;
use crate::model::history::Metric;
use crate::model::units;

/// What a chart shows.
#[derive(Clone)]
pub(super) enum ChartTopic {
    HeldByQueue,
    PendingByPriority,
    Held(Subject),
    Pending(Subject),
    Preemptions,
    Busy,
    Backlog,
}

/// The charts of the overview, the most important first.
pub(super) fn for_overview(scene: &ConsoleScene) -> [ChartTopic; 2] {
    match scene.snapshot.cluster.get().filter(|cluster| cluster.rebuilt_from.is_some()) {
        None => [ChartTopic::HeldByQueue, ChartTopic::PendingByPriority],
        // A ResourceManager's log has no pending tasks, and LLAP's has no queues.
        Some(cluster) if cluster.is_yarn() => [ChartTopic::HeldByQueue, ChartTopic::Preemptions],
        Some(_) => [ChartTopic::PendingByPriority, ChartTopic::Preemptions],
    }
}

/// The charts that go with the row under the cursor of `view`, the more important first.
pub(super) fn for_row(scene: &ConsoleScene, view: &TableView) -> [ChartTopic; 2] {
    let only_waits =
        |id| scene.snapshot.apps.get(id).is_some_and(|app| app.state.is_live() && app.running_tasks == Some(0));
    match (view.kind(), &scene.console.charted_subject()) {
        (TopicKind::Pending, _) => [ChartTopic::PendingByPriority, ChartTopic::HeldByQueue],
        (TopicKind::Preemptions, _) => [ChartTopic::Preemptions, ChartTopic::HeldByQueue],
        (TopicKind::Load, _) => [ChartTopic::Busy, ChartTopic::Backlog],
        (_, Some(Subject::Queue(key)))
            if key.path.depth() == 0 && key.partition.is_default() && !scene.snapshot.is_slurm() =>
        {
            for_overview(scene)
        }
        (_, Some(node @ Subject::Node(_))) => [ChartTopic::Held(node.clone()), ChartTopic::HeldByQueue],
        (_, Some(app @ Subject::App(id))) if only_waits(id) => {
            [ChartTopic::Pending(app.clone()), ChartTopic::HeldByQueue]
        }
        (_, Some(subject)) => [ChartTopic::Held(subject.clone()), ChartTopic::Pending(subject.clone())],
        (_, None) => for_overview(scene),
    }
}

/// Draws each of `topics` in its area, unless that is empty.
pub(super) fn draw(scene: &ConsoleScene, topics: &[ChartTopic; 2], areas: [Rect; 2], buffer: &mut Buffer) {
    for (topic, frame_area) in topics.iter().zip(areas).filter(|(_, area)| !area.is_empty()) {
        let inner = layout::padded(layout::inside(frame_area));
        let axis = area_chart::axis(scene, inner);
        let chart = topic.chart(scene, axis);
        let window = format!("last {}", units::age(scene.console.charts.window(scene.clock.now)));
        let title = cells::clip(scene.look, &topic.title(scene), usize::from(inner.width).saturating_sub(2));
        let frame = Frame {
            title: vec![scene.look.span(ThemeRole::Title, title)],
            summary: vec![scene.look.span(ThemeRole::Muted, window)],
            foot: chart.legend(scene.look, inner.width.into()),
            ..Frame::default()
        };
        frame.draw(scene, ThemeRole::Border, frame_area, buffer);
        if chart.layers.iter().any(|layer| layer.values.iter().any(Option::is_some)) {
            chart.draw(scene, axis, inner, buffer);
        } else {
            frame::put_message(scene, (ThemeRole::Muted, "no figures for this time".into()), inner, buffer);
        }
    }
}

impl ChartTopic {
    fn title(&self, scene: &ConsoleScene) -> String {
        let name = |subject: &Subject| match subject {
            Subject::App(app) => scene.wording.app(app),
            other => other.name().to_string(),
        };
        let resource = scene.snapshot.leading().title();
        match self {
            Self::HeldByQueue => scene.wording.own(&format!("{resource} held, by queue")),
            Self::PendingByPriority if scene.snapshot.is_slurm() => scene.wording.own("Pending tasks"),
            Self::PendingByPriority => scene.wording.own("Pending tasks, by priority"),
            Self::Held(subject @ Subject::Node(_)) => format!("{resource} on {}", name(subject)),
            Self::Held(subject) => format!("{resource} held by {}", name(subject)),
            Self::Pending(subject) => format!("{} {}", scene.wording.own("Pending tasks of"), name(subject)),
            Self::Preemptions => scene.wording.own("Tasks preempted"),
            Self::Busy => "Time that the scheduler is busy".into(),
            Self::Backlog if scene.snapshot.is_slurm() => "Requests being served".into(),
            Self::Backlog => "Events waiting for the scheduler".into(),
        }
    }

    fn chart(&self, scene: &ConsoleScene, axis: TimeAxis) -> AreaChart {
        let charts = &scene.console.charts;
        let layer = |label: &str, role, metric| ChartLayer {
            label: label.into(),
            role,
            values: charts.values(&metric, axis.periods()),
        };
        let (held_unit, least_size) =
            if scene.snapshot.leading().is_memory() { (ChartUnit::Mebibytes, 1024.0) } else { (ChartUnit::Count, 4.0) };
        let size = |subject: &Subject| {
            charts.peak(&Metric::Size(subject.clone()), scene.clock.now).unwrap_or(0.0).max(least_size)
        };
        let colour = |subject: &Subject| scene.colour_of(subject).unwrap_or(ThemeRole::Chart);
        let (layers, unit, least_top) = match self {
            Self::HeldByQueue => {
                let coloured = scene.console.queue_colours.iter();
                let queues = coloured.map(|(key, role)| {
                    layer(&cells::queue_label(key), role, Metric::Held(Subject::Queue(key.clone())))
                });
                let all = layer(&scene.wording.own("other queues"), ThemeRole::Muted, Metric::Held(Subject::Cluster));
                (with_remainder(queues.collect(), all), held_unit, size(&Subject::Cluster))
            }
            Self::PendingByPriority if scene.snapshot.is_slurm() => {
                (vec![layer("pending", ThemeRole::Chart, Metric::Pending(Subject::Cluster))], ChartUnit::Count, 4.0)
            }
            Self::PendingByPriority => {
                let priorities = charted_priorities(scene).into_iter().zip(SERIES_ROLES.into_iter().rev());
                let layers = priorities.map(|(priority, role)| {
                    layer(&format!("prio {priority}"), role, Metric::PendingAtPriority(priority))
                });
                let all = layer("other", ThemeRole::Muted, Metric::Pending(Subject::Cluster));
                (with_remainder(layers.collect(), all), ChartUnit::Count, 4.0)
            }
            Self::Held(subject) => {
                let in_use = layer("in use", ThemeRole::Chart, Metric::InUse(subject.clone()));
                let held = layer("held", colour(subject), Metric::Held(subject.clone()));
                let layers = match in_use.values.iter().any(Option::is_some) {
                    true => with_remainder(
                        vec![in_use],
                        ChartLayer { label: "held, not in use".into(), role: ThemeRole::Muted, ..held },
                    ),
                    false => vec![held],
                };
                (layers, held_unit, size(subject))
            }
            Self::Pending(subject) => {
                (vec![layer("pending", colour(subject), Metric::Pending(subject.clone()))], ChartUnit::Count, 4.0)
            }
            Self::Preemptions => {
                let label = format!(
                    "in each {} s",
                    units::decimal(charts.window(scene.clock.now).as_secs_f64() / axis.columns.max(1) as f64)
                );
                (
                    vec![ChartLayer { label, role: ThemeRole::Chart, values: preempted(scene, axis) }],
                    ChartUnit::Count,
                    4.0,
                )
            }
            Self::Busy => (vec![layer("busy", ThemeRole::Chart, Metric::Busy)], ChartUnit::Share, 1.0),
            Self::Backlog => (vec![layer("backlog", ThemeRole::Chart, Metric::Backlog)], ChartUnit::Number, 1.0),
        };
        AreaChart { layers, unit, least_top }
    }
}

/// `parts`, and above them the part of `whole` that they leave.
fn with_remainder(mut parts: Vec<ChartLayer>, mut whole: ChartLayer) -> Vec<ChartLayer> {
    for (column, value) in whole.values.iter_mut().enumerate() {
        let in_parts: f64 = parts.iter().filter_map(|part| part.values[column]).sum();
        // The series are sampled apart, so a sliver may be left although the parts are all there is.
        *value = value.map(|whole| if whole - in_parts > whole * 0.02 { whole - in_parts } else { 0.0 });
    }
    parts.push(whole);
    parts
}

/// The priorities at which tasks were pending in the window, the most urgent first.
fn charted_priorities(scene: &ConsoleScene) -> Vec<i64> {
    let charts = &scene.console.charts;
    let was_pending = |priority: &i64| charts.peak(&Metric::PendingAtPriority(*priority), scene.clock.now) > Some(0.0);
    let mut priorities: Vec<_> = charts.priorities().into_iter().filter(was_pending).collect();
    if scene.snapshot.cluster.get().is_none_or(|cluster| cluster.ranking != Ranking::ByAsk) {
        priorities.reverse();
    }
    priorities
}

/// How many tasks were preempted in each column. It is unknown before the list of preemptions begins, and after it has
/// become stale.
pub(super) fn preempted(scene: &ConsoleScene, axis: TimeAxis) -> Vec<Option<f64>> {
    let preemptions = &scene.snapshot.preemptions;
    let stale_since =
        preemptions.status.read_at().filter(|_| preemptions.status.as_of(scene.clock.now).problem().is_some());
    let is_observed = |(from, to)| {
        scene.snapshot.preemptions_since.is_some_and(|since| since <= to)
            && stale_since.is_none_or(|stale| from <= stale)
    };
    let mut counts: Vec<_> = axis.periods().map(|period| is_observed(period).then_some(0.0)).collect();
    let losses = preemptions.iter().rev().filter(|entry| entry.stage.is_a_loss());
    let placed = losses.filter_map(|entry| Some((axis.column_of(entry.time?), entry.tasks)));
    for (column, tasks) in placed.map_while(|(column, tasks)| Some((usize::try_from(column).ok()?, tasks))) {
        counts.get_mut(column).into_iter().flatten().for_each(|count| *count += tasks as f64);
    }
    counts
}
