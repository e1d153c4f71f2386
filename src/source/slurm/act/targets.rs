//! Works out which jobs an action's names stand for, so that it hits exactly those.

use std::collections::BTreeSet;

use crate::model::app::AppId;
use crate::model::plan::Target;
use crate::model::text::Text;
use crate::model::units::counted;
use crate::source::slurm::access::SlurmError;
use crate::source::slurm::client::{JobOwners, SlurmClient};
use crate::source::slurm::job_lookup::JobName;
use crate::source::slurm::wire::jobs::{JobState, SlurmJob};

const MOST_CANDIDATES_LISTED: usize = 5;

/// The live jobs that `names` stand for, each once, and the names that stand for none.
pub fn resolve(names: &[AppId], jobs: &[SlurmJob]) -> (Vec<SlurmJob>, Vec<Target>) {
    let mut found = Vec::<SlurmJob>::new();
    let mut skipped = Vec::new();
    for name in names {
        match live_jobs_named(name.raw().trim(), jobs) {
            Ok(named) => found.extend(named),
            Err(why) => skipped.push(Target::new(&name.0, why)),
        }
    }
    found.sort_by(|a, b| a.id.0.natural_cmp(&b.id.0));
    found.dedup_by(|a, b| a.id == b.id);
    (found, skipped)
}

fn live_jobs_named(text: &str, jobs: &[SlurmJob]) -> Result<Vec<SlurmJob>, String> {
    let name = JobName::parse(text);
    let all = name
        .as_ref()
        .map_or_else(|| jobs.iter().filter(|job| job.name.raw() == text).cloned().collect(), |name| name.select(jobs));
    let live: Vec<_> = all.iter().filter(|job| job.state.is_live()).cloned().collect();
    // The last element of an array to start keeps the array's own number.
    let namesake = all.iter().find(|job| {
        job.count() == 1
            && job.nodes.is_some()
            && job.elements.as_ref().is_some_and(|elements| elements.array == job.number)
    });
    match (name, live.as_slice(), namesake) {
        (_, [], _) => Err(all.first().map_or_else(
            || "no such job; `schedtop get jobs` lists them".into(),
            |job| format!("it has already ended ({})", job.state.model().word()),
        )),
        (Some(JobName::Number(number)), _, Some(element)) if live.iter().any(|job| job.id != element.id) => {
            Err(format!(
                "this is the number of an array and also of its element {0}; give {0} for that element, or '{number}_*' for all",
                element.id
            ))
        }
        (None, [first, others @ ..], _) if others.iter().any(|job| job.family() != first.family()) => {
            let ids: Vec<_> = live.iter().take(MOST_CANDIDATES_LISTED).map(|job| job.id.to_string()).collect();
            Err(format!("{} have this name, such as {}; give an id", counted(live.len(), "job"), ids.join(", ")))
        }
        _ => Ok(live),
    }
}

pub fn describe(job: &SlurmJob) -> Target {
    let elements = if job.count() > 1 { format!(", {}", counted(job.count(), "element")) } else { String::new() };
    Target::new(
        &job.id.0,
        format!(
            "{} of user {}, {} in {}{elements}",
            job.name.raw(),
            job.user.raw(),
            state_word(job),
            job.partitions.raw()
        ),
    )
}

/// The job's state in Slurm's own word.
pub fn state_word(job: &SlurmJob) -> String {
    if job.is_held() { "held".into() } else { job.state.to_string().to_lowercase() }
}

/// Like [`resolve`] on the present jobs, and each pending element that differs from its array is a row of its own.
pub async fn resolve_apart(client: &SlurmClient, names: &[AppId]) -> Result<(Vec<SlurmJob>, Vec<Target>), SlurmError> {
    let mut jobs = client.read_jobs(JobOwners::Everyone).await?.jobs;
    let (named, _) = resolve(names, &jobs);
    let pending_elements = named.iter().filter(|job| job.state == JobState::Pending && job.elements.is_some());
    for array in pending_elements.map(SlurmJob::family).collect::<BTreeSet<_>>() {
        jobs.retain(|job| job.family() != array);
        jobs.extend(client.read_family_apart(array).await?);
    }
    Ok(resolve(names, &jobs))
}

/// The present rows of the job with this `id`, which comes from a plan.
pub async fn read_again(client: &SlurmClient, id: &Text) -> Result<Vec<SlurmJob>, SlurmError> {
    let Some(name) = JobName::parse(id.raw()) else { return Ok(Vec::new()) };
    Ok(name.select(&client.read_family_apart(name.number()).await?))
}
