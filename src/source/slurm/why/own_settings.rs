//! Explains the waits that come from a job's own settings: a hold, a begin time, a dependency, a throttle or licences.

use super::{JobExplainer, JobObstacle, codes, describe_holders, job_update};
use crate::model::cause::Cause;
use crate::model::text::Text;
use crate::model::units::counted;
use crate::source::slurm::wire::jobs::{JobState, SlurmJob};
use crate::source::slurm::wire::show_time;

const MOST_DEPENDENCIES_NAMED: usize = 3;

pub fn held(job: &SlurmJob, reason: &str) -> JobObstacle {
    let (detail, who) = match reason {
        "JobHeldUser" => ("The job is held, so its priority is 0.", ""),
        "JobHeldAdmin" => ("An admin has held the job, so its priority is 0.", "ask an operator to "),
        _ if reason.contains("launch failed") => {
            ("The job could not be launched, as when a node's prolog fails, and was requeued and held.", "")
        }
        _ => ("The job was requeued and held, so its priority is 0.", ""),
    };
    let restarts = job
        .restarts
        .filter(|restarts| *restarts > 0)
        .map(|restarts| format!(" It has been restarted {}.", counted(restarts, "time")));
    JobObstacle::new(Cause::Held, format!("{detail}{}", restarts.unwrap_or_default()))
        .with_fix(format!("{who}release it: `scontrol release JOB`"))
}

pub fn not_before(job: &SlurmJob) -> JobObstacle {
    let time = job.start.map_or_else(|| "its begin time".into(), show_time);
    let detail = match job.restarts {
        Some(1..) => {
            format!("The job was requeued, and Slurm lets about 2 minutes pass after that. It may start at {time}.")
        }
        _ => format!("The job has asked not to start before {time}."),
    };
    JobObstacle::new(Cause::NotBefore, detail).with_fix(format!("let it start now: {}", job_update("StartTime=now")))
}

/// The numbers of the jobs in a dependency such as `afterok:3(unfulfilled),afterany:7_*(failed)`.
pub fn depended_on(dependency: &str) -> impl Iterator<Item = u64> {
    dependency.split(':').skip(1).filter_map(|id| id.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

impl JobExplainer<'_> {
    pub(super) fn dependent(&self, job: &SlurmJob, reason: &str) -> JobObstacle {
        let dependency = job.dependency.as_ref().map_or("", Text::raw);
        let describe = |number: u64| {
            let rows = self.by_family.get(&number)?;
            let other = rows.iter().find(|other| other.state.is_live()).or(rows.first())?;
            let state = match (&other.state, other.end) {
                (JobState::Pending, _) => {
                    format!("waits too ({})", codes::cause_of(other.reason.as_ref().map_or("", Text::raw)))
                }
                (JobState::Running, Some(end)) => format!("is running, and ends by {}", show_time(end)),
                (state, _) if state.is_live() => format!("is {}", state.model().word()),
                (state, _) => format!("has ended as {}", state.model().word()),
            };
            Some(format!(" Job {} {state}.", other.id))
        };
        let others: String = depended_on(dependency).take(MOST_DEPENDENCIES_NAMED).filter_map(describe).collect();
        let clear = job_update("Dependency=");
        if reason == "DependencyNeverSatisfied" {
            let detail = format!(
                "The job depends on `{dependency}`, which can no longer happen, so it will wait for ever.{others}"
            );
            return JobObstacle::new(Cause::Dependency, detail)
                .with_fix(format!("let it start without that: {clear}; or cancel it"));
        }
        JobObstacle::new(Cause::Dependency, format!("The job depends on `{dependency}`.{others}"))
            .with_fix(format!("wait, or let it start without that: {clear}"))
    }

    pub(super) fn throttled(&self, job: &SlurmJob) -> JobObstacle {
        let elements = || {
            self.by_family.get(&job.family()).into_iter().flatten().copied().filter(|other| other.state.holds_cpus())
        };
        let running = elements().count() as i64;
        let throttle = job.elements.as_ref().and_then(|elements| elements.throttle).map_or(running, i64::from);
        let detail = format!(
            "Array {} may run {} at once, and runs {running}.{}",
            job.family(),
            counted(throttle, "element"),
            describe_holders(elements())
        );
        let fix = format!(
            "let more run at once: `scontrol update JobId={} ArrayTaskThrottle={}`",
            job.family(),
            throttle.max(running) + job.count()
        );
        JobObstacle::new(Cause::MaxRunningApps, detail).with_fix(fix)
    }

    pub(super) fn without_licences(&self, job: &SlurmJob) -> JobObstacle {
        let shortage = licences_of(job).find_map(|(name, asked)| {
            let licence = self
                .state
                .licences
                .iter()
                .find(|licence| licence.name.raw() == name && licence.used.saturating_add(asked) > licence.total)?;
            let holders = self.running.iter().copied().filter(|other| licences_of(other).any(|(own, _)| own == name));
            Some(format!(
                "The job needs {asked} of the licence {}, and {} of {} are in use.{}",
                licence.name,
                licence.used,
                licence.total,
                describe_holders(holders)
            ))
        });
        let detail = shortage.unwrap_or_else(|| {
            format!("The job waits for the licences `{}`.", job.licences.clone().unwrap_or_default())
        });
        JobObstacle::new(Cause::Licences, detail).with_fix("wait for a job that has the licence to end")
    }
}

/// Each licence that `job` asks for, and how many of it.
fn licences_of(job: &SlurmJob) -> impl Iterator<Item = (&str, i64)> {
    job.licences.iter().flat_map(|list| list.raw().split([',', '|'])).map(|entry| {
        let (name, count) = entry.split_once([':', '*']).unwrap_or((entry, "1"));
        (name, count.parse().unwrap_or(1))
    })
}
