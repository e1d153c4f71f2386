//! Serves `/metrics` for Prometheus. A value that is unknown is left out, and never reported as zero.

use std::collections::BTreeMap;
use std::fmt;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::ApiState;
use super::reply::{ApiError, ApiResult};
use crate::model::app::AppPriority;
use crate::model::cluster::Ranking;
use crate::model::interest::Interest;
use crate::model::load::{Load, LoadClass};
use crate::model::queue::Queue;
use crate::model::resources::Resources;
use crate::model::snapshot::Snapshot;

const MIB: f64 = (1 << 20) as f64;

/// Exposes the figures of one snapshot as metrics.
#[derive(Debug)]
struct SnapshotCollector(Snapshot);

/// Writes metrics to the response, and skips those whose value is unknown.
struct MetricsWriter<'a>(DescriptorEncoder<'a>);

pub async fn metrics(State(api): State<ApiState>) -> ApiResult {
    use Interest::{Apps, Cluster, Load, PreemptionTotals, Queues, Totals};
    let snapshot = api.read([Cluster, Totals, Queues, Apps, Load, PreemptionTotals].into()).await?;
    let mut registry = Registry::with_prefix("schedtop");
    let mut body = String::new();
    registry.register_collector(Box::new(SnapshotCollector(snapshot)));
    text::encode(&mut body, &registry)
        .map_err(|error| ApiError(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body).into_response())
}

impl Collector for SnapshotCollector {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut writer = MetricsWriter(encoder);
        let snapshot = &self.0;
        let simulated = u8::from(snapshot.simulation.is_some());
        writer.gauge("simulated", "1 if these figures are a simulation's", Some(simulated.into()))?;
        snapshot.load.get().map_or(Ok(()), |load| writer.load(load))?;
        writer.tasks(snapshot)?;
        writer.queues(snapshot)?;
        let totals = snapshot.preemption_totals.get();
        writer.counter("preemptions", "Tasks preempted since the start", totals.map(|totals| totals.tasks as f64))?;
        let memory = totals.and_then(|totals| totals.memory_mb).map(|mb| mb as f64 * MIB);
        writer.counter("preempted_memory_bytes", "The memory that those tasks held", memory)
    }
}

fn bytes(resources: Option<&Resources>) -> Option<f64> {
    resources.map(|resources| resources.memory_mb as f64 * MIB)
}

fn cores(resources: Option<&Resources>) -> Option<f64> {
    resources.map(|resources| resources.vcores as f64)
}

fn number(count: Option<i64>) -> Option<f64> {
    count.map(|count| count as f64)
}

impl MetricsWriter<'_> {
    fn load(&mut self, load: &Load) -> fmt::Result {
        use LoadClass::{Busy, Heavy, Light, Normal, Unknown};
        let current = load.verdict().class();
        let classes =
            [Light, Normal, Busy, Heavy, Unknown].map(|class| (class, Some(u8::from(class == current).into())));
        self.gauges("load_class", "1 for the class that the load is in", "class", classes)?;
        self.gauge("load_backlog", "Events waiting for the scheduler, averaged", load.backlog)?;
        self.gauge("load_busy_ratio", "The share of time that the scheduler is busy, averaged", load.busy)?;
        let series = load.series.iter().map(|series| (format!("{} {}", series.name, series.unit), series.average));
        let series = series.map(|(name, average)| (name.trim_end().to_owned(), average));
        self.gauges("load_average", "The moving average of each figure in the load view", "figure", series)
    }

    fn tasks(&mut self, snapshot: &Snapshot) -> fmt::Result {
        let totals = snapshot.totals.get().cloned().unwrap_or_default();
        self.gauge("running_tasks", "Tasks that are running", number(totals.running_tasks))?;
        self.gauge("queued_tasks", "Tasks that are waiting to run", number(totals.pending_tasks))?;
        let by_app = snapshot.cluster.get().is_some_and(|cluster| cluster.ranking == Ranking::ByApp);
        let mut by_priority = BTreeMap::<i32, f64>::new();
        for app in snapshot.apps.iter().filter(|app| app.state.is_live()) {
            for ask in app.asks.iter().flatten() {
                let priority = app.priority.filter(|_| by_app).map_or(ask.priority.0, AppPriority::narrow);
                *by_priority.entry(priority).or_default() += ask.count as f64;
            }
        }
        let by_priority = by_priority.into_iter().map(|(priority, tasks)| (priority, Some(tasks)));
        self.gauges("pending_tasks", "Waiting tasks, by priority", "priority", by_priority)
    }

    fn queues(&mut self, snapshot: &Snapshot) -> fmt::Result {
        let mut per_queue = |name, help, figure: fn(&Queue) -> Option<f64>| {
            let queues = snapshot.queues.iter().filter(|queue| queue.partition.is_default());
            self.gauges(name, help, "queue", queues.map(|queue| (&queue.path, figure(queue))))
        };
        per_queue("queue_used_memory_bytes", "Memory allocated to the queue's tasks", |queue| {
            bytes(queue.used.as_ref())
        })?;
        per_queue("queue_used_cores", "Cores allocated to the queue's tasks", |queue| cores(queue.used.as_ref()))?;
        per_queue("queue_guaranteed_memory_bytes", "The queue's guaranteed memory", |queue| {
            bytes(queue.guaranteed.as_ref())
        })?;
        per_queue("queue_max_memory_bytes", "The most memory that the queue may use", |queue| {
            bytes(queue.max.as_ref())
        })?;
        per_queue("queue_pending_tasks", "Tasks waiting in the queue", |queue| number(queue.pending_tasks))?;
        per_queue("queue_apps", "Live apps in the queue", |queue| number(queue.apps))
    }

    fn gauge(&mut self, name: &str, help: &str, value: Option<f64>) -> fmt::Result {
        let Some(value) = value else { return Ok(()) };
        self.0.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
    }

    fn counter(&mut self, name: &str, help: &str, value: Option<f64>) -> fmt::Result {
        let Some(value) = value else { return Ok(()) };
        let mut metric = self.0.encode_descriptor(name, help, None, MetricType::Counter)?;
        metric.encode_counter::<prometheus_client::encoding::NoLabelSet, _, f64>(&value, None)
    }

    /// Writes a family of gauges. Each of `values` pairs a value of `label` with the gauge's value.
    fn gauges(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (impl fmt::Display, Option<f64>)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (member, value) in values.into_iter().filter_map(|(member, value)| Some((member, value?))) {
            family.encode_family(&[(label, member.to_string())])?.encode_gauge(&value)?;
        }
        Ok(())
    }
}
