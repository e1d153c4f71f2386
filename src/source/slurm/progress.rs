//! Follows jobs until they have ended, for `schedtop wait`.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Slurm;
use super::access::SlurmError;
use super::client::SETTINGS_KEPT_FOR;
use super::failure;
use super::job_lookup::JobName;
use super::wire::jobs::{JobState, SlurmJob};
use crate::model::app::{AppId, AppState};
use crate::model::job_array::ArrayElements;
use crate::model::text::Text;

/// One job or array that is being waited for.
pub struct AwaitedJob {
    pub id: AppId,
    name: JobName,
    /// The rows that have ended. They are kept, because the controller forgets them.
    ended: BTreeMap<AppId, SlurmJob>,
    live: Vec<SlurmJob>,
    /// The rows of the first reading. Slurm keeps no record of pending elements that are cancelled by their indexes.
    first_rows: Vec<SlurmJob>,
}

/// Why the progress of a job could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ProgressError {
    /// Another try may succeed.
    #[error("{0}")]
    Unanswered(Text),
    #[error("{0}")]
    Unknown(Text),
}

impl AwaitedJob {
    /// `None` if `id` is not a job's id.
    pub fn of(id: &AppId) -> Option<Self> {
        Some(Self {
            id: id.clone(),
            name: JobName::parse(id.raw())?,
            ended: BTreeMap::new(),
            live: Vec::new(),
            first_rows: Vec::new(),
        })
    }

    pub async fn update(&mut self, slurm: &Slurm) -> Result<(), ProgressError> {
        let client = &slurm.client;
        let unanswered = |error: SlurmError| ProgressError::Unanswered(error.into());
        let mut rows = self.name.select(&client.read_family(self.name.number()).await.map_err(unanswered)?);
        let has_ended = rows.iter().all(|job| !job.state.is_live());
        if has_ended {
            rows = client.find_jobs(&self.name).await.map_err(unanswered)?;
        }
        if self.first_rows.is_empty() {
            self.first_rows = rows.clone();
        }
        let was_live = !self.live.is_empty();
        let (live, ended): (Vec<_>, Vec<_>) = rows.into_iter().partition(|job| job.state.is_live());
        let has_vanished = was_live && live.is_empty() && ended.is_empty();
        self.live = live;
        // A job that has ended can be requeued.
        self.ended.retain(|id, _| self.live.iter().all(|job| job.id != *id));
        self.ended.extend(ended.into_iter().map(|job| (job.id.clone(), job)));
        if has_vanished || (self.live.is_empty() && self.ended.is_empty()) {
            return Err(ProgressError::Unknown(
                format!("{}: no such job, or Slurm has forgotten how it ended", self.id).into(),
            ));
        }
        if has_ended {
            self.add_cancelled_elements();
        }
        if has_ended
            && self.may_lack_elements()
            && !client.settings(SETTINGS_KEPT_FOR).await.map_err(unanswered)?.has_accounting()
        {
            return Err(ProgressError::Unknown(
                format!(
                    "{}: Slurm has no accounting, and may have forgotten how the array's first elements ended",
                    self.id
                )
                .into(),
            ));
        }
        Ok(())
    }

    /// Adds a row for the elements that were pending at first, and have left the array without a record.
    fn add_cancelled_elements(&mut self) {
        let recorded: FxHashSet<_> = self.ended_indexes().collect();
        for row in self.first_rows.iter().filter(|row| row.state == JobState::Pending) {
            let Some(gone) = row.elements.as_ref().and_then(|all| all.only(|index| !recorded.contains(&index))) else {
                continue;
            };
            let id = AppId::from(gone.address());
            let job = SlurmJob { id: id.clone(), elements: Some(gone), state: JobState::Cancelled, ..row.clone() };
            self.ended.insert(id, job);
        }
        // The controller can list the last of those elements as a job without an index.
        if self.first_rows.iter().any(|row| row.state == JobState::Pending && row.elements.is_some()) {
            self.ended.retain(|_, job| job.elements.is_some());
        }
    }

    fn ended_indexes(&self) -> impl Iterator<Item = u32> {
        self.ended.values().filter_map(|job| job.elements.as_ref()).flat_map(ArrayElements::indexes)
    }

    /// Whether the elements that were seen of a whole array could be only its later ones.
    fn may_lack_elements(&self) -> bool {
        let mut indexes: Vec<_> = self.ended_indexes().collect();
        indexes.sort_unstable();
        let is_whole_array = matches!(self.name, JobName::WholeArray(_))
            || self
                .ended
                .values()
                .all(|job| job.family() == self.name.number() && matches!(self.name, JobName::Number(_)));
        is_whole_array
            && (indexes.first() > Some(&1)
                || indexes.windows(2).any(|pair| pair[1] - pair[0] != indexes[1] - indexes[0]))
    }

    pub fn state(&self) -> AppState {
        let has = |state: AppState| self.count(&state) > 0;
        match () {
            () if !self.live.is_empty() => AppState::Running,
            () if has(AppState::Failed) => AppState::Failed,
            () if has(AppState::Killed) => AppState::Killed,
            () if self.ended.is_empty() => AppState::Submitted,
            () => AppState::Finished,
        }
    }

    /// How many of the jobs are in `state`. A suspended one counts as running.
    pub fn count(&self, state: &AppState) -> u64 {
        let state_of = |job: &SlurmJob| {
            if job.state.is_live() && job.state != JobState::Pending { AppState::Running } else { job.state.model() }
        };
        self.ended
            .values()
            .chain(&self.live)
            .filter(|job| state_of(job) == *state)
            .map(|job| job.count().unsigned_abs())
            .sum()
    }

    /// Each job that has failed, and why.
    pub fn failures(&self) -> impl Iterator<Item = (&AppId, Text)> {
        let failed = self.ended.values().filter(|job| job.state.model() == AppState::Failed);
        failed.filter_map(|job| Some((&job.id, failure::from_record(job)?.detail)))
    }
}
