//! A recording as a workload: the apps that it saw, with the nodes and settings that they ran on.

mod history;
mod job;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use self::history::Seen;
pub use self::history::{History, size};
use self::job::Guesses;
pub use self::settings::{Policy, Settings};
use super::Trace;
use crate::model::node::Node;
use crate::model::text::Text;
use crate::model::units::counted;
use crate::sim::outcome::span;

pub struct Observed {
    pub trace: Trace,
    /// Each one that was in service at some time.
    pub nodes: Vec<Node>,
    pub settings: Settings,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}: this recording saw no task run, so it holds no workload; make one with `schedtop record` while apps run")]
pub struct NoWork(Text);

impl History {
    pub fn into_workload(mut self, name: &str) -> Result<Observed, NoWork> {
        self.break_off();
        let start = self.start.unwrap_or_default();
        let typical = job::median(self.apps.values().flat_map(|seen| seen.runs.values()));
        let mut guesses = Guesses::default();
        let mut jobs: Vec<_> = self.apps.values().filter_map(|seen| seen.job(start, typical, &mut guesses)).collect();
        if jobs.is_empty() {
            return Err(NoWork(name.into()));
        }
        jobs.sort_by_key(|job| job.at);
        let notes =
            self.limits().into_iter().chain(guesses.notes()).chain(self.as_recorded()).map(Text::from).collect();
        Ok(Observed {
            trace: Trace { jobs, notes, ..Trace::default() },
            settings: Settings::of(&self),
            nodes: self.nodes.into_values().collect(),
        })
    }

    fn limits(&self) -> Vec<String> {
        let mut notes = vec![format!(
            "A recording cannot know tasks shorter than its polling interval, here up to {}, and knows each task's \
             end only to within that. Nor does it know which hosts tasks preferred, or what a master would ask for \
             on another cluster: each app asks for the tasks that it was seen to run, for as long as they ran.",
            span(self.polling.max(Duration::from_secs(1)))
        )];
        if !self.missed.is_zero() {
            notes.push(format!("The recording has gaps of {} in all, whose tasks are missing.", span(self.missed)));
        }
        if self.nodes_changed {
            notes.push("Nodes came or went during the recording; here each is in service throughout.".into());
        }
        notes
    }

    /// What really happened, to hold the simulation against.
    fn as_recorded(&self) -> Option<String> {
        let mut by_queue: BTreeMap<_, Vec<Duration>> = BTreeMap::new();
        for Seen { app, .. } in self.apps.values().filter(|seen| seen.app.submitted >= self.start) {
            if let Some((submitted, finished)) = app.submitted.zip(app.finished) {
                by_queue.entry(&app.queue).or_default().push(finished.since(submitted));
            }
        }
        let means = by_queue.iter().map(|(queue, times)| {
            let mean = times.iter().fold(Duration::ZERO, |sum, time| sum.saturating_add(*time)) / times.len() as u32;
            format!("{queue} {} ({})", span(mean), counted(times.len(), "app"))
        });
        let means: Vec<_> = means.collect();
        (!means.is_empty()).then(|| format!("Mean completion as it really was: {}.", means.join(", ")))
    }
}
