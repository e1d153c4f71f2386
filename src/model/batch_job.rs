//! What an app has in addition if it is a job of a batch scheduler such as Slurm.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::failure::Failure;
use super::resources::Resources;
use super::text::Text;
use super::time::Time;

/// The facts about a batch job that other apps lack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BatchJob {
    /// The scheduler's own number for the job, which an element of an array has beside its id.
    pub number: u64,
    /// The account that the job is charged to.
    pub account: Option<Text>,
    pub qos: Option<Text>,
    /// What a pending job asks for on all its nodes, or each element of an array.
    pub asked: Option<Resources>,
    pub time_limit: Option<Duration>,
    /// The scheduler's own code for why the job waits.
    pub reason: Option<Text>,
    /// The scheduler's estimate of when the job will start.
    pub expected_start: Option<Time>,
    /// The job's nodes, in the scheduler's short form.
    pub nodes: Option<Text>,
    /// Why the job ended without success, as far as its record shows without its log.
    pub failure: Option<Box<Failure>>,
}
