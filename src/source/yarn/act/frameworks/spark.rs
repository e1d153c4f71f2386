//! Spark's limits on failures, and how near an app is to them, from its own REST API.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Tolerance, ask_master};
use crate::model::app::App;
use crate::model::task::Task;
use crate::model::units;
use crate::source::yarn::Yarn;

/// Spark's words for the ends of an executor that it does not count.
const FORGIVEN: [&str; 4] = ["was preempted", "killed by driver", "lost* node", "decommission"];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Environment {
    spark_properties: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Executor {
    /// Numbered from 1 as containers are granted, or `driver`.
    id: String,
    is_active: bool,
    remove_reason: Option<String>,
    #[serde(default)]
    attributes: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    num_failed_tasks: u32,
}

impl Environment {
    fn text(&self, key: &str) -> Option<&str> {
        self.spark_properties.iter().find(|(name, _)| name == key).map(|(_, value)| value.trim())
    }

    fn number(&self, key: &str) -> Option<i64> {
        self.text(key)?.parse().ok()
    }

    /// The count of failed executors at which the attempt ends.
    fn executor_failures(&self) -> i64 {
        let is_on =
            |prefix: &str| self.text(&format!("{prefix}.enabled")).is_some_and(|on| on.eq_ignore_ascii_case("true"));
        let dynamic =
            ["spark.streaming.dynamicAllocation", "spark.dynamicAllocation"].into_iter().find(|prefix| is_on(prefix));
        let executors = match dynamic {
            Some(prefix) => self.number(&format!("{prefix}.maxExecutors")).unwrap_or(i64::MAX),
            None => self.number("spark.executor.instances").unwrap_or(0),
        };
        let set =
            self.number("spark.executor.maxNumFailures").or_else(|| self.number("spark.yarn.max.executor.failures"));
        set.unwrap_or(executors.saturating_mul(2).max(3))
    }
}

async fn ask<T: serde::de::DeserializeOwned>(
    yarn: &Yarn,
    app: &App,
    what: &str,
    query: Option<(&'static str, &str)>,
) -> Option<T> {
    ask_master(yarn, app, &["api", "v1", "applications", app.id.raw(), what], query).await
}

/// `None` if Spark does not answer, and `Some(None)` if the app leaves it to the cluster.
pub async fn attempts(yarn: &Yarn, app: &App) -> Option<Option<i64>> {
    Some(ask::<Environment>(yarn, app, "environment", None).await?.number("spark.yarn.maxAppAttempts"))
}

pub async fn tolerance(yarn: &Yarn, app: &App, signalled: &[Task], others: &[Task]) -> Option<Tolerance> {
    let (environment, executors, jobs) = tokio::join!(
        ask::<Environment>(yarn, app, "environment", None),
        ask::<Vec<Executor>>(yarn, app, "allexecutors", None),
        ask::<Vec<Job>>(yarn, app, "jobs", Some(("status", "running"))),
    );
    let live: Vec<_> = signalled.iter().chain(others).map(|task| task.id.raw()).collect();
    Some(judge(&environment?, &failures(&executors?, &live), &jobs?, signalled.len() as i64))
}

/// How many executors have failed. Spark does not say, so this is a range.
#[derive(Debug, PartialEq)]
struct Failures {
    at_least: i64,
    at_most: i64,
}

/// `live` are the containers that YARN lists, which it stops doing before Spark hears of an end.
fn failures(executors: &[Executor], live: &[&str]) -> Failures {
    let numbered = || executors.iter().filter_map(|executor| Some((executor.id.parse::<u32>().ok()?, executor)));
    let is_forgiven = |executor: &Executor| {
        executor.remove_reason.as_ref().is_some_and(|reason| FORGIVEN.iter().any(|words| reason.contains(words)))
    };
    let runs = |executor: &Executor| {
        executor.is_active && executor.attributes.get("CONTAINER_ID").is_none_or(|id| live.contains(&id.as_str()))
    };
    let count = |test: &dyn Fn(&Executor) -> bool| numbered().filter(|(_, executor)| test(executor)).count() as i64;
    let forgiven = count(&is_forgiven);
    // An executor that died before it reported in is not listed, but it took a number of Spark's and one of YARN's.
    let granted = numbered().map(|(number, _)| i64::from(number)).max().unwrap_or(0);
    let containers = live.iter().filter_map(|id| id.rsplit('_').next()?.parse::<u32>().ok()).max().unwrap_or(0);
    let ended = (granted - count(&runs)).max(i64::from(containers) - live.len() as i64);
    let at_least = count(&|executor| !executor.is_active && !is_forgiven(executor));
    Failures { at_least, at_most: (ended - forgiven).max(at_least) }
}

fn judge(environment: &Environment, failures: &Failures, running: &[Job], signals: i64) -> Tolerance {
    let limit = environment.executor_failures();
    let total = failures.at_most + signals;
    let at_most = if failures.at_least < failures.at_most { "up to " } else { "" };
    let executors = match limit {
        i64::MAX => "Spark counts each as a failed executor, of which it allows any number".into(),
        _ => format!(
            "that makes {at_most}{}, and Spark gives up the attempt at {limit} (spark.executor.maxNumFailures)",
            units::counted(total, "failed executor")
        ),
    };
    let task_limit = environment.number("spark.task.maxFailures").unwrap_or(4);
    // Which tasks failed is not shown, so they are all taken to be the same one.
    let failed_tasks = running.iter().map(|job| i64::from(job.num_failed_tasks)).max();
    match failed_tasks {
        _ if failures.at_least + signals >= limit => Tolerance::Exhausted(executors),
        _ if total >= limit => Tolerance::Unknown(executors),
        Some(failed) if failed + signals >= task_limit => Tolerance::Unknown(format!(
            "Spark counts the tasks in it as failed, a job fails when one task has failed {} (spark.task.maxFailures), \
             and its job has had {}",
            units::counted(task_limit, "time"),
            units::counted(failed, "failure")
        )),
        _ => Tolerance::Spare(executors),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn environment(pairs: &[(&str, &str)]) -> Environment {
        serde_json::from_value(json!({ "sparkProperties": pairs })).unwrap()
    }

    #[test]
    fn the_limit_follows_the_executors_unless_it_is_set() {
        let dynamic = ("spark.dynamicAllocation.enabled", "true");
        for (pairs, limit) in [
            (vec![("spark.executor.instances", "1")], 3),
            (vec![("spark.executor.instances", "5")], 10),
            (vec![("spark.executor.instances", "5"), ("spark.yarn.max.executor.failures", "1")], 1),
            (vec![dynamic, ("spark.dynamicAllocation.maxExecutors", "4")], 8),
            (vec![dynamic], i64::MAX),
        ] {
            assert_eq!(environment(&pairs).executor_failures(), limit, "{pairs:?}");
        }
    }

    #[test]
    fn failures_that_spark_has_not_listed_yet_are_counted() {
        let executors: Vec<Executor> = serde_json::from_value(json!([
            {"id": "driver", "isActive": true},
            {"id": "1", "isActive": false, "removeReason": "Container c on host: h was preempted."},
            {"id": "2", "isActive": false, "removeReason": "Container from a bad node. Exit status: 143"},
            {"id": "3", "isActive": true, "attributes": {"CONTAINER_ID": "c_4"}},
        ]))
        .unwrap();
        assert_eq!(failures(&executors, &["c_1", "c_4"]), Failures { at_least: 1, at_most: 1 });
        assert_eq!(failures(&executors, &["c_1", "c_5"]), Failures { at_least: 1, at_most: 2 }, "3 has just died");
        assert_eq!(failures(&executors, &["c_1", "c_6"]), Failures { at_least: 1, at_most: 3 }, "and so has the next");
    }

    #[test]
    fn the_third_signal_to_a_lone_executor_ends_the_attempt() {
        let lone = environment(&[("spark.executor.instances", "1")]);
        let after = |failed, tasks| {
            judge(&lone, &Failures { at_least: failed, at_most: failed }, &[Job { num_failed_tasks: tasks }], 1)
        };
        assert!(matches!([after(0, 0), after(1, 1)], [Tolerance::Spare(_), Tolerance::Spare(_)]));
        assert!(matches!(after(2, 2), Tolerance::Exhausted(_)));
        assert!(matches!(after(0, 3), Tolerance::Unknown(words) if words.contains("spark.task.maxFailures")));
    }
}
