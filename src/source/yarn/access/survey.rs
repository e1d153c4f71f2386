//! Puts one question to many NodeManagers, a few at a time, and gives up where a firewall is in the way.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::Fault;
use crate::model::units;

const AT_ONCE: usize = 32;
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// What the nodes said.
pub struct Survey<T> {
    pub answers: Vec<T>,
    /// How many gave no answer, or were not asked.
    missed: usize,
    first_fault: Option<Fault>,
}

impl<T> Survey<T> {
    /// Awaits `questions`, one for each node, until an answer `is_final`.
    pub async fn run(questions: Vec<impl Future<Output = Result<T, Fault>>>, is_final: fn(&T) -> bool) -> Self {
        let mut survey = Self { answers: Vec::new(), missed: questions.len(), first_fault: None };
        let results = stream::iter(questions).buffer_unordered(AT_ONCE).take_until(tokio::time::sleep(TIME_LIMIT));
        let mut results = std::pin::pin!(results);
        let mut failures = 0;
        while let Some(result) = results.next().await {
            match result {
                Ok(answer) => {
                    survey.missed -= 1;
                    survey.answers.push(answer);
                }
                Err(fault) => {
                    failures += 1;
                    survey.first_fault.get_or_insert(fault);
                }
            }
            if survey.answers.last().map_or(failures >= 2 * AT_ONCE, is_final) {
                break;
            }
        }
        survey
    }

    /// How many nodes gave no answer, and why.
    pub fn gap(&self) -> Option<String> {
        let why = self.first_fault.as_ref().map_or_else(|| "time ran out".into(), ToString::to_string);
        (self.missed > 0).then(|| format!("{} could not be asked ({why})", units::counted(self.missed, "node")))
    }
}
