//! The load on the scheduler itself, and the rule that classifies it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::series::Series;
use super::text::Text;
use super::time::Time;

/// The load is not classified until there are this many samples.
pub const SAMPLES_NEEDED: u64 = 10;

/// Measurements of how hard the scheduler is working.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    /// How many samples the averages are based on.
    pub samples: u64,
    pub nodes: Option<i64>,
    /// The moving average of the number of events that wait for the scheduler.
    pub backlog: Option<f64>,
    /// The moving average of the share of each second that is spent on scheduling. It can exceed 1.
    pub busy: Option<f64>,
    /// How the figures were estimated. `None` if they were measured.
    pub estimate: Option<Text>,
    /// Everything else that the source measures.
    pub series: Vec<Series>,
    pub sampling: Sampling,
    /// The input to the estimate. It lets one run of `check` compute a rate from the previous run's count.
    #[serde(skip)]
    pub heartbeats: Option<Heartbeats>,
}

/// How many node heartbeats the scheduler has handled since it started, and how long each has recently taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heartbeats {
    pub count: i64,
    pub each: Duration,
}

impl Heartbeats {
    /// The share of `span` that was spent on heartbeats, given that `count_before` had been handled when it began.
    pub fn busy_share(self, count_before: i64, span: Duration) -> Option<f64> {
        let handled = self.count.checked_sub(count_before).filter(|handled| *handled > 0 && !span.is_zero())?;
        Some(handled as f64 * self.each.as_secs_f64() / span.as_secs_f64())
    }
}

/// How the backlog is sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampling {
    /// The scheduler samples its own backlog each second.
    #[default]
    Own,
    /// The backlog is sampled from outside, at each poll. A poll can catch an event that is only passing through an
    /// idle scheduler.
    Polled,
    /// The backlog is the number of threads that are serving requests at each poll. It does not grow with the nodes.
    Threads,
}

/// How heavily the scheduler is loaded, from the lightest class to the heaviest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::Display, Serialize, Deserialize,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum LoadClass {
    Unknown,
    Light,
    Normal,
    Busy,
    Heavy,
}

/// The case of the load rule that matched. It gives both the [`LoadClass`] and the reason for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadVerdict {
    TooFewSamples,
    NoNodes,
    NoFigures,
    HeavyBacklog,
    BusyBacklog,
    HeavyThreads,
    BusyThreads,
    BusyShare,
    NormalShare,
    Light,
}

impl LoadVerdict {
    pub fn class(self) -> LoadClass {
        match self {
            Self::TooFewSamples | Self::NoNodes | Self::NoFigures => LoadClass::Unknown,
            Self::HeavyBacklog | Self::HeavyThreads => LoadClass::Heavy,
            Self::BusyBacklog | Self::BusyThreads | Self::BusyShare => LoadClass::Busy,
            Self::NormalShare => LoadClass::Normal,
            Self::Light => LoadClass::Light,
        }
    }

    /// Says which figure decided the class.
    pub fn reason(self) -> &'static str {
        match self {
            Self::TooFewSamples => "fewer than 10 samples so far",
            Self::NoNodes => "the cluster has no nodes",
            Self::NoFigures => "busy time has not been read",
            Self::HeavyBacklog => "backlog of 0.1 or more per node",
            Self::BusyBacklog => "backlog of 0.01 or more per node",
            Self::HeavyThreads => "150 or more requests at once",
            Self::BusyThreads => "50 or more requests at once",
            Self::BusyShare => "busy 60% of the time or more",
            Self::NormalShare => "busy 10% of the time or more",
            Self::Light => "busy under 10% of the time",
        }
    }
}

impl Load {
    pub fn backlog_per_node(&self) -> Option<f64> {
        Some(self.backlog? / self.nodes.filter(|nodes| *nodes > 0)? as f64)
    }

    /// The main figures as JSON, for scripts.
    pub fn summary(&self) -> serde_json::Value {
        let verdict = self.immediate_verdict();
        serde_json::json!({
            "class": verdict.class().to_string(),
            "estimated": self.estimate.is_some(),
            "reason": verdict.reason(),
            "backlog": self.backlog,
            "backlog_per_node": self.backlog_per_node(),
            "busy_share": self.busy,
            "nodes": self.nodes,
            "samples": self.samples,
        })
    }

    /// Classifies the load, once there are enough samples.
    pub fn verdict(&self) -> LoadVerdict {
        // More samples will not help if the source reports no figure, and has nothing to estimate one from.
        let has_nothing = self.samples > 0 && self.backlog.is_none() && self.busy.is_none() && self.estimate.is_none();
        // Slurm's own figures are already averages over many cycles.
        if self.samples < SAMPLES_NEEDED && !has_nothing && self.sampling != Sampling::Threads {
            LoadVerdict::TooFewSamples
        } else {
            self.immediate_verdict()
        }
    }

    /// Classifies the load however few samples there are, for a command that cannot wait for more.
    pub fn immediate_verdict(&self) -> LoadVerdict {
        let backlog =
            self.backlog_per_node().filter(|_| !self.is_backlog_noise() && self.sampling != Sampling::Threads);
        let threads = self.backlog.filter(|_| self.sampling == Sampling::Threads);
        match (self.nodes, backlog, self.busy) {
            (Some(..=0), ..) => LoadVerdict::NoNodes,
            _ if threads >= Some(150.0) => LoadVerdict::HeavyThreads,
            _ if threads >= Some(50.0) => LoadVerdict::BusyThreads,
            (_, Some(0.1..), _) => LoadVerdict::HeavyBacklog,
            (_, Some(0.01..), _) => LoadVerdict::BusyBacklog,
            (.., Some(0.6..)) => LoadVerdict::BusyShare,
            (.., Some(0.1..)) => LoadVerdict::NormalShare,
            (.., Some(_)) => LoadVerdict::Light,
            (.., None) => LoadVerdict::NoFigures,
        }
    }

    /// Whether the backlog of a polled cluster averages less than one event, and so should count as no backlog.
    pub fn is_backlog_noise(&self) -> bool {
        // An average starts at its first sample, so at first a single passing event reads as a backlog of exactly one.
        let is_early = self.samples < SAMPLES_NEEDED;
        self.sampling == Sampling::Polled
            && self.backlog.is_some_and(|events| events < 1.0 || (is_early && events <= 1.0))
    }
}

/// One sample in the history of the scheduler's load.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadPoint {
    pub time: Time,
    pub class: LoadClass,
    pub backlog: Option<f64>,
    pub busy: Option<f64>,
}

#[cfg(test)]
mod tests {
    use super::LoadClass::*;
    use super::*;

    fn load(nodes: i64, waiting: f64, busy_ms: f64) -> Load {
        Load {
            samples: 10,
            nodes: Some(nodes),
            backlog: Some(waiting),
            busy: Some(busy_ms / 1000.0),
            ..Load::default()
        }
    }

    #[test]
    fn the_rule_at_each_boundary() {
        for (nodes, waiting, busy_ms, class) in [
            (100, 0.99, 99.9, Light),
            (100, 0.0, 100.0, Normal),
            (100, 0.99, 599.9, Normal),
            (100, 0.0, 600.0, Busy),
            (100, 0.0, 1500.0, Busy),
            (100, 1.0, 0.0, Busy),
            (100, 9.99, 1000.0, Busy),
            (100, 10.0, 0.0, Heavy),
            (3, 0.3125, 0.0, Heavy),
            (0, 0.0, 0.0, Unknown),
            (0, 50.0, 900.0, Unknown),
        ] {
            assert_eq!(load(nodes, waiting, busy_ms).verdict().class(), class, "{nodes} {waiting} {busy_ms}");
        }
    }

    #[test]
    fn nine_samples_give_no_verdict_unless_one_is_needed_at_once() {
        let early = Load { samples: 9, ..load(100, 10.0, 0.0) };
        assert_eq!((early.verdict().class(), early.immediate_verdict().class()), (Unknown, Heavy));
    }

    #[test]
    fn the_busy_share_decides_alone_without_a_backlog() {
        assert_eq!(Load { backlog: None, ..load(100, 0.0, 700.0) }.verdict(), LoadVerdict::BusyShare);
        assert_eq!(Load { busy: None, ..load(100, 0.0, 0.0) }.verdict(), LoadVerdict::NoFigures);
    }

    #[test]
    fn under_one_event_is_no_backlog_on_a_polled_cluster() {
        for (samples, waiting, busy_ms, class) in [
            (10, 0.18, 0.0, Light),
            (10, 0.99, 0.0, Light),
            (10, 0.5, 700.0, Busy),
            (10, 1.0, 0.0, Heavy),
            (1, 1.0, 0.0, Light),
            (1, 2.0, 0.0, Heavy),
        ] {
            let polled = Load { samples, sampling: Sampling::Polled, ..load(3, waiting, busy_ms) };
            assert_eq!(polled.immediate_verdict().class(), class, "{samples} {waiting} {busy_ms}");
        }
    }
}
