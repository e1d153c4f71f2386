//! Parses the few `/jmx` figures that the REST API lacks.

use std::time::Duration;

use super::lenient::object;
use super::{Document, known};
use crate::model::load::Heartbeats;
use crate::model::task::{TaskId, Usage};

object! {
    /// The reply of `/jmx`.
    pub struct JmxReply {
        "beans" => beans: Vec<Bean>,
    }

    /// One JMX bean, with the attributes that we read from any of them.
    pub struct Bean {
        "name" => name: Option<String>,
        "AggregateContainersPreempted" => containers_preempted: Option<i64>,
        "AggregateMemoryMBPreempted" => memory_preempted: Option<i64>,
        "AppsSubmitted" => apps_submitted: Option<i64>,
        /// Only the Fair Scheduler has this attribute.
        "FairShareMB" => fair_share_mb: Option<i64>,
        "NodeUpdateNumOps" | "NodeUpdateCallNumOps" => heartbeats: Option<i64>,
        /// The Capacity Scheduler's average time for a heartbeat, in nanoseconds.
        "NodeUpdateAvgTime" => heartbeat_nanos: Option<f64>,
        /// The Fair Scheduler's average time for a heartbeat, in milliseconds.
        "NodeUpdateCallAvgTime" => heartbeat_millis: Option<f64>,
        /// How many samples of a container's memory were taken since anyone last read the bean.
        "PMemUsageMBsINumUsage" => new_samples: Option<i64>,
        "PMemUsageMBsNumUsage" => samples: Option<i64>,
        "PMemUsageMBsAvgMBs" => memory_mb: Option<f64>,
        "PMemUsageMBsMaxMBs" => peak_mb: Option<f64>,
        /// A container's CPU use, where 100 is one core.
        "PCpuUsagePercentAvgPercents" => cpu_percent: Option<f64>,
    }
}

/// The pattern for the bean of the top queue, which is `root`, or `default` under FIFO. It matches no other queue.
pub const ROOT_QUEUE: &str = "Hadoop:service=ResourceManager,name=QueueMetrics,q0=*";
/// The beans that time heartbeats, for the Capacity Scheduler and for the Fair Scheduler.
pub const TIMINGS: [&str; 2] = [
    "Hadoop:service=ResourceManager,name=CapacitySchedulerMetrics",
    "Hadoop:service=ResourceManager,name=FSOpDurations",
];

/// The start of the name of each container's bean on a NodeManager.
pub const CONTAINER_BEAN: &str = "Hadoop:service=NodeManager,name=ContainerResource_";

/// What a NodeManager has measured of one container.
#[derive(Clone, Copy)]
pub struct ContainerUse {
    /// The average since the bean was last read. `None` if no sample was taken in that time.
    pub recent: Option<Usage>,
    pub peak_mb: i64,
}

/// The beans that matched one query.
pub struct Beans(Vec<Bean>);

/// The preemptions that the scheduler has counted since it started.
pub struct PreemptionCounter {
    pub tasks: i64,
    pub memory_mb: Option<i64>,
    pub apps_submitted: Option<i64>,
    /// Whether a task is counted again each time that it is told to stop.
    pub counts_repeats: bool,
}

impl Document for JmxReply {
    type Content = Beans;

    fn content(self) -> Option<Beans> {
        Some(Beans(self.beans))
    }
}

impl Beans {
    pub fn root_queue(&self) -> Option<&Bean> {
        let is_root =
            |bean: &Bean| Some(!bean.name.as_ref()?.strip_prefix(ROOT_QUEUE.trim_end_matches('*'))?.contains(','));
        self.0.iter().find(|bean| is_root(bean) == Some(true))
    }

    pub fn preempted(&self) -> Option<PreemptionCounter> {
        let root = self.root_queue()?;
        let is_fair = root.fair_share_mb.is_some();
        Some(PreemptionCounter {
            tasks: known(root.containers_preempted)?,
            // Fair leaves this at zero.
            memory_mb: known(root.memory_preempted).filter(|_| !is_fair),
            apps_submitted: known(root.apps_submitted),
            counts_repeats: !is_fair,
        })
    }

    /// The containers that have been measured. By default, a running container's bean has no figures.
    pub fn containers(&self) -> impl Iterator<Item = (TaskId, ContainerUse)> {
        self.0.iter().filter(|bean| bean.samples > Some(0)).filter_map(|bean| {
            let figures = bean.memory_mb.zip(bean.cpu_percent).filter(|_| bean.new_samples > Some(0));
            let recent = figures.map(|(mb, percent)| Usage { memory_mb: mb as i64, cores: percent.round() / 100.0 });
            let task = bean.name.as_ref()?.strip_prefix(CONTAINER_BEAN)?.into();
            Some((task, ContainerUse { recent, peak_mb: bean.peak_mb? as i64 }))
        })
    }

    pub fn heartbeats(&self) -> Option<Heartbeats> {
        self.0.iter().find_map(|bean| {
            let seconds =
                bean.heartbeat_nanos.map(|nanos| nanos / 1e9).or(bean.heartbeat_millis.map(|millis| millis / 1e3))?;
            Some(Heartbeats { count: known(bean.heartbeats)?, each: Duration::try_from_secs_f64(seconds).ok()? })
        })
    }
}
