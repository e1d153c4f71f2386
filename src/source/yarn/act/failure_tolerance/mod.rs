//! Predicts how an app responds to losing a task, which depends on its framework and its own settings.
//!
//! YARN shows neither an app's limit on attempts nor its count of failures. Spark and MapReduce show both in their own
//! REST APIs, which are reached through the ResourceManager's proxy.

mod mapreduce;
mod spark;

use crate::model::app::{App, AppAttempt};
use crate::model::framework::Framework;
use crate::model::impact::Harm;
use crate::model::task::Task;
use crate::source::yarn::Yarn;
use crate::source::yarn::wire::cluster::DaemonConf;

const DEFAULT_ATTEMPTS_KEY: &str = "yarn.resourcemanager.am.max-attempts";
const MAX_ATTEMPTS_KEY: &str = "yarn.resourcemanager.am.global.max-attempts";

/// What ends a task, which decides whether it counts as a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndedBy {
    /// A preemption, or the loss of the task's node. Neither counts as a failure.
    Scheduler,
    /// A signal to the task's process, which counts as a failure.
    Signal,
}

/// Whether an app gets another attempt when its current one ends.
#[derive(Debug, PartialEq)]
pub enum NextAttempt {
    /// The app is known to get another attempt.
    Granted,
    /// The app gets another attempt unless it was submitted with a lower limit than the cluster's default.
    Presumed,
    /// The app may not get another attempt, for the reason given.
    Doubtful(String),
    /// The app gets no further attempt, for the reason given.
    Denied(String),
}

impl NextAttempt {
    pub fn harm(&self) -> Harm {
        match self {
            Self::Granted | Self::Presumed => Harm::StartsOver,
            Self::Doubtful(_) => Harm::MayFail,
            Self::Denied(_) => Harm::Fails,
        }
    }

    /// A clause for a plan that says whether the app gets another attempt.
    pub fn describe(&self) -> &str {
        match self {
            Self::Granted => "it has another attempt",
            Self::Presumed => {
                "it has another attempt unless it was submitted with a limit of one, which YARN does not show"
            }
            Self::Doubtful(why) | Self::Denied(why) => why,
        }
    }
}

/// Which attempt an app is on, and the limits that apply to it.
#[derive(Clone, Copy)]
struct AttemptLimits {
    framework: Framework,
    /// The number of the current attempt, counted from 1.
    number: i64,
    /// The app's own limit on attempts, if it is known.
    allowed: Option<i64>,
    cluster_default: i64,
}

/// Finds out whether `app` would get another attempt if its master were ended by `ended_by`.
pub async fn next_attempt(yarn: &Yarn, site: &DaemonConf, app: &App, ended_by: EndedBy) -> NextAttempt {
    let framework = Framework::of(app);
    let cluster_default = site.number(DEFAULT_ATTEMPTS_KEY);
    let cluster_max = site.number(MAX_ATTEMPTS_KEY).or(cluster_default);
    let requested = match framework {
        Framework::Spark => spark::max_attempts(yarn, app).await.and_then(|own| own.or(cluster_default)),
        Framework::MapReduce => mapreduce::max_attempts(yarn, app).await,
        _ => None,
    };
    let attempt = yarn.api.current_attempt(&app.id).await.ok().flatten();
    let Some(AppAttempt { number, .. }) = attempt.and_then(|attempt| attempt.model()) else {
        return NextAttempt::Doubtful("its attempts cannot be read".into());
    };
    let allowed = requested
        .map(|requested| requested.min(cluster_max.unwrap_or(requested)))
        .or(cluster_max.filter(|max| *max == 1));
    AttemptLimits { framework, number, allowed, cluster_default: cluster_default.unwrap_or(2) }.next(ended_by)
}

impl AttemptLimits {
    fn next(self, ended_by: EndedBy) -> NextAttempt {
        let Self { framework, number, allowed, cluster_default } = self;
        let counts_as_failure = ended_by == EndedBy::Signal;
        match allowed {
            // The ResourceManager does not count a preempted master as a failure, except where only one attempt is
            // allowed.
            Some(..=1) => NextAttempt::Denied("it allows only one attempt".into()),
            // Spark counts every attempt, and removes its staged files as the last one ends.
            Some(allowed) if number >= allowed && framework == Framework::Spark => {
                NextAttempt::Denied(format!("this is the last of its {allowed} attempts"))
            }
            Some(allowed) if number >= allowed && counts_as_failure => {
                NextAttempt::Doubtful(format!("this is attempt {number}, and it allows {allowed} failed attempts"))
            }
            Some(_) => NextAttempt::Granted,
            None if number > 1 && !counts_as_failure && framework != Framework::Spark => NextAttempt::Granted,
            None if counts_as_failure && number >= cluster_default => NextAttempt::Doubtful(format!(
                "this is attempt {number}, and by default the cluster allows {cluster_default}"
            )),
            // Flink is left out, because it allows only one attempt unless it is set up for high availability.
            None if cluster_default > 1 && matches!(framework, Framework::Tez | Framework::Other) => {
                NextAttempt::Presumed
            }
            None => NextAttempt::Doubtful("it may allow no further attempt, and its settings cannot be read".into()),
        }
    }
}

/// Whether an app survives the failure of some of its workers. Each variant holds a clause that names the limit which
/// the failures count against.
#[derive(Debug, PartialEq)]
pub enum FailureTolerance {
    /// The app stays within its limit on failures.
    WithinLimit(String),
    /// The failures end the app's current attempt.
    Exhausted(String),
    /// The failures may or may not reach the limit.
    Unknown(String),
}

/// Finds out whether `app` survives the failure of its `signalled` tasks. `others` are its remaining tasks, including
/// its master.
pub async fn failure_tolerance(yarn: &Yarn, app: &App, signalled: &[Task], others: &[Task]) -> FailureTolerance {
    let unknown = |limits: &str| {
        FailureTolerance::Unknown(format!(
            "each counts against {limits}, and its ApplicationMaster does not say how many failures it has left"
        ))
    };
    match Framework::of(app) {
        Framework::Spark => spark::failure_tolerance(yarn, app, signalled, others)
            .await
            .unwrap_or_else(|| unknown("spark.executor.maxNumFailures and spark.task.maxFailures")),
        Framework::MapReduce => {
            mapreduce::failure_tolerance(yarn, app, signalled.len() + others.len().saturating_sub(1))
                .await
                .unwrap_or_else(|| unknown("mapreduce.map.maxattempts or mapreduce.reduce.maxattempts"))
        }
        Framework::Tez => unknown("tez.am.task.max.failed.attempts"),
        Framework::Flink | Framework::Other => FailureTolerance::Unknown(
            "its ApplicationMaster sees a failure, and it is not known how many failures it allows".into(),
        ),
    }
}

/// Whether a master releases tasks when YARN warns that it will preempt them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeResponse {
    ReleasesTasks,
    Ignores,
    /// The master's framework is not known. It is assumed to ignore the notice, as nearly all do.
    Unknown,
}

/// Finds out how the master of `app` responds to a preemption notice.
pub async fn notice_response(yarn: &Yarn, site: &DaemonConf, app: &App) -> NoticeResponse {
    match Framework::of(app) {
        Framework::Spark | Framework::Tez | Framework::Flink => NoticeResponse::Ignores,
        Framework::MapReduce => mapreduce::notice_response(yarn, app, site).await,
        Framework::Other => NoticeResponse::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_the_loss_of_a_master() {
        use EndedBy::{Scheduler, Signal};
        use Framework::{Flink, MapReduce, Other, Spark};
        for (framework, number, allowed, ended_by, harm) in [
            (MapReduce, 1, Some(1), Scheduler, Harm::Fails),
            (MapReduce, 2, Some(2), Scheduler, Harm::StartsOver),
            (MapReduce, 2, Some(2), Signal, Harm::MayFail),
            (Spark, 1, Some(2), Signal, Harm::StartsOver),
            (Spark, 2, Some(2), Scheduler, Harm::Fails),
            (Spark, 1, None, Scheduler, Harm::MayFail),
            (Flink, 1, None, Scheduler, Harm::MayFail),
            (Flink, 2, None, Scheduler, Harm::StartsOver),
            (Other, 1, None, Scheduler, Harm::StartsOver),
            (Other, 2, None, Signal, Harm::MayFail),
        ] {
            let next = AttemptLimits { framework, number, allowed, cluster_default: 2 }.next(ended_by);
            assert_eq!(next.harm(), harm, "{framework:?}, attempt {number} of {allowed:?}, {ended_by:?}");
        }
    }
}
