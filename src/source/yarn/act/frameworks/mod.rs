//! How an app takes the loss of a task, which depends on its framework and its own settings.
//!
//! YARN shows neither an app's limit on attempts nor its count of failures. Spark and MapReduce
//! show both, through the ResourceManager's proxy.

mod mapreduce;
mod spark;

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::debug_log::OkOrLog;
use crate::model::app::{App, AppAttempt};
use crate::model::impact::Harm;
use crate::model::task::Task;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Request;
use crate::source::yarn::wire::cluster::Settings;

/// A master that is busy or hung must not hold a plan up for long.
const MASTER_PATIENCE: Duration = Duration::from_secs(12);
const DEFAULT_ATTEMPTS: &str = "yarn.resourcemanager.am.max-attempts";
const MOST_ATTEMPTS: &str = "yarn.resourcemanager.am.global.max-attempts";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    Spark,
    MapReduce,
    Tez,
    /// Without high availability it allows one attempt.
    Flink,
    Other,
}

impl Framework {
    pub fn of(app: &App) -> Self {
        match app.kind.as_ref().map(|kind| kind.raw().to_uppercase()).as_deref() {
            Some("SPARK") => Self::Spark,
            Some("MAPREDUCE") => Self::MapReduce,
            Some("TEZ") => Self::Tez,
            Some("APACHE FLINK") => Self::Flink,
            _ => Self::Other,
        }
    }
}

/// What ends a task, which decides whether it counts as a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndedBy {
    /// A preemption, or the loss of its node. Neither counts.
    Scheduler,
    Signal,
}

/// What becomes of an app whose attempt ends.
#[derive(Debug, PartialEq)]
pub enum NextAttempt {
    Granted,
    /// It is granted unless the app was submitted with a lower limit than the cluster's default.
    Presumed,
    /// With the reason for doubt.
    Doubtful(String),
    /// With the reason.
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

    pub fn words(&self) -> &str {
        match self {
            Self::Granted => "it has another attempt",
            Self::Presumed => "it has another attempt unless it was submitted to have none, which YARN does not show",
            Self::Doubtful(why) | Self::Denied(why) => why,
        }
    }
}

/// What is known of an app's attempts.
#[derive(Clone, Copy)]
struct Attempts {
    framework: Framework,
    /// Of the present attempt.
    number: i64,
    /// The app's own limit.
    allowed: Option<i64>,
    cluster_default: i64,
}

pub async fn next_attempt(yarn: &Yarn, site: &Settings, app: &App, ended_by: EndedBy) -> NextAttempt {
    let framework = Framework::of(app);
    let cluster_default = site.number(DEFAULT_ATTEMPTS);
    let most = site.number(MOST_ATTEMPTS).or(cluster_default);
    let asked = match framework {
        Framework::Spark => spark::attempts(yarn, app).await.and_then(|own| own.or(cluster_default)),
        Framework::MapReduce => mapreduce::attempts(yarn, app).await,
        _ => None,
    };
    let attempt = yarn.api.current_attempt(&app.id).await.ok().flatten();
    let Some(AppAttempt { number, .. }) = attempt.and_then(|attempt| attempt.model()) else {
        return NextAttempt::Doubtful("its attempts cannot be read".into());
    };
    let allowed = asked.map(|asked| asked.min(most.unwrap_or(asked))).or(most.filter(|most| *most == 1));
    Attempts { framework, number, allowed, cluster_default: cluster_default.unwrap_or(2) }.next(ended_by)
}

impl Attempts {
    fn next(self, ended_by: EndedBy) -> NextAttempt {
        let Self { framework, number, allowed, cluster_default } = self;
        let counts = ended_by == EndedBy::Signal;
        match allowed {
            // The ResourceManager forgives a preempted master, but not where there is only one attempt.
            Some(..=1) => NextAttempt::Denied("it allows only one attempt".into()),
            // Spark counts every attempt, and removes its staged files as the last one ends.
            Some(allowed) if number >= allowed && framework == Framework::Spark => {
                NextAttempt::Denied(format!("this is the last of its {allowed} attempts"))
            }
            Some(allowed) if number >= allowed && counts => {
                NextAttempt::Doubtful(format!("this is attempt {number}, and it allows {allowed} that fail"))
            }
            Some(_) => NextAttempt::Granted,
            None if number > 1 && !counts && framework != Framework::Spark => NextAttempt::Granted,
            None if counts && number >= cluster_default => NextAttempt::Doubtful(format!(
                "this is attempt {number}, and by default the cluster allows {cluster_default}"
            )),
            None if cluster_default > 1 && matches!(framework, Framework::Tez | Framework::Other) => {
                NextAttempt::Presumed
            }
            None => NextAttempt::Doubtful("it may allow no further attempt, and its settings cannot be read".into()),
        }
    }
}

/// Whether an app can take some of its workers failing, with what they count against.
#[derive(Debug, PartialEq)]
pub enum Tolerance {
    Spare(String),
    /// The failures end the present attempt.
    Exhausted(String),
    Unknown(String),
}

/// `others` are the app's tasks that are left alone, its master among them.
pub async fn tolerance(yarn: &Yarn, app: &App, signalled: &[Task], others: &[Task]) -> Tolerance {
    let unread = |limits: &str| {
        Tolerance::Unknown(format!("each counts against {limits}, and its master does not say how many it has left"))
    };
    match Framework::of(app) {
        Framework::Spark => spark::tolerance(yarn, app, signalled, others)
            .await
            .unwrap_or_else(|| unread("spark.executor.maxNumFailures and spark.task.maxFailures")),
        Framework::MapReduce => mapreduce::tolerance(yarn, app, signalled.len() + others.len().saturating_sub(1))
            .await
            .unwrap_or_else(|| unread("mapreduce.map.maxattempts or mapreduce.reduce.maxattempts")),
        Framework::Tez => unread("tez.am.task.max.failed.attempts"),
        Framework::Flink | Framework::Other => {
            Tolerance::Unknown("its master sees a failure, and how many it can take is not known".into())
        }
    }
}

/// Whether a master gives tasks back when YARN warns that it will preempt them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obedience {
    Obeys,
    Ignores,
    /// It is taken to ignore the notice, as nearly all do.
    Unknown,
}

pub async fn obedience(yarn: &Yarn, site: &Settings, app: &App) -> Obedience {
    match Framework::of(app) {
        Framework::Spark | Framework::Tez | Framework::Flink => Obedience::Ignores,
        Framework::MapReduce => mapreduce::obedience(yarn, app, site).await,
        Framework::Other => Obedience::Unknown,
    }
}

/// The reply of `app`'s master at `path`. Its owner writes it, so anything unexpected is no answer.
async fn ask_master<T: DeserializeOwned>(
    yarn: &Yarn,
    app: &App,
    path: &[&str],
    query: Option<(&'static str, &str)>,
) -> Option<T> {
    let request = Request::get(&[&["proxy", app.id.raw()], path].concat());
    let request = query.into_iter().fold(request, |request, (key, value)| request.with(key, value));
    let reply = tokio::time::timeout(MASTER_PATIENCE, yarn.api.managers.root(&request)).await;
    let body = reply.ok_or_log("ask an ApplicationMaster")?.ok()?.body;
    serde_json::from_slice(&body).ok_or_log("understand an ApplicationMaster's reply")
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
            let next = Attempts { framework, number, allowed, cluster_default: 2 }.next(ended_by);
            assert_eq!(next.harm(), harm, "{framework:?}, attempt {number} of {allowed:?}, {ended_by:?}");
        }
    }
}
