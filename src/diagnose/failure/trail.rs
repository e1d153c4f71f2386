//! The evidence about one app that has been fetched so far.
//!
//! A diagnosis asks the trail for what it needs. If that has not been fetched, the diagnosis stops with a [`Lookup`].
//! The source then fetches it, and starts the diagnosis again. So the rules do no I/O, and only the logs that they
//! really need are read.

use std::collections::BTreeMap;

use crate::model::app::App;
use crate::model::failure::LogPlace;
use crate::model::framework::Framework;
use crate::model::task::TaskId;
use crate::model::text::Text;

/// An app, and the answers to the lookups that its diagnosis has made.
pub struct Trail {
    /// The app, with its diagnostics as complete as the source has them.
    pub app: App,
    /// The app's attempts, oldest first. `None` if they could not be read.
    pub attempts: Option<Vec<AttemptSummary>>,
    answers: BTreeMap<Lookup, Answer>,
}

/// One attempt of an app, and where its master ran.
#[derive(Clone, Debug, Default)]
pub struct AttemptSummary {
    pub number: i64,
    pub master: Option<TaskId>,
    pub host: Option<Text>,
}

/// Something that a diagnosis needs the source to fetch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    /// The ends of the logs of a task, which ran on this host.
    Logs(TaskId, Option<Text>),
    /// The diagnostics of the attempt with this number.
    Diagnostics(i64),
    /// The tasks of the attempt with this number that a history service knows to have failed.
    FailedTasks(i64),
    /// How much of this many MiB one task can be given.
    RoomFor(i64),
}

/// The result of a [`Lookup`].
pub enum Answer {
    Logs(Vec<LogTail>),
    Diagnostics(String),
    FailedTasks(Vec<TaskEnd>),
    Room(i64),
    /// The lookup failed, for this reason.
    Unavailable(String),
}

/// The end of one log file.
pub struct LogTail {
    pub file: Text,
    pub text: String,
}

/// How one of an app's tasks ended, as its node or its master reported it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskEnd {
    pub role: ProcessRole,
    pub task: Option<TaskId>,
    pub host: Option<Text>,
    pub exit: Option<i64>,
    /// The diagnostics that came with the end.
    pub report: String,
    /// The master's log in which `report` was found.
    pub reported_in: Option<LogPlace>,
}

/// The part that a process plays in its app.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ProcessRole {
    Master,
    /// The master of a Spark app in cluster mode, which runs the user's program.
    Driver,
    /// A Spark executor, with its number.
    Executor(Option<String>),
    /// A MapReduce task attempt, with its id.
    Map(String),
    Reduce(String),
    #[default]
    Worker,
}

/// The result of a step in a diagnosis, or the lookup that has to be answered first.
pub type Traced<T> = Result<T, Lookup>;

impl Trail {
    pub fn new(app: App, attempts: Option<Vec<AttemptSummary>>) -> Self {
        Self { app, attempts, answers: BTreeMap::new() }
    }

    pub fn add(&mut self, lookup: Lookup, answer: Answer) {
        self.answers.insert(lookup, answer);
    }

    pub(super) fn framework(&self) -> Framework {
        Framework::of(&self.app)
    }

    pub(super) fn diagnostics(&self) -> &str {
        self.app.diagnostics.as_ref().map_or("", Text::raw)
    }

    /// The latest attempt. If the attempts are not known, only its host is.
    pub(super) fn last_attempt(&self) -> AttemptSummary {
        let host = self.app.master.as_ref().and_then(|master| master.host.clone());
        let unlisted = || AttemptSummary { host, ..AttemptSummary::default() };
        self.attempts.iter().flatten().next_back().cloned().unwrap_or_else(unlisted)
    }

    fn answer(&self, lookup: Lookup) -> Traced<&Answer> {
        self.answers.get(&lookup).ok_or(lookup)
    }

    fn logs_answer(&self, end: &TaskEnd) -> Traced<Option<&Answer>> {
        end.task.clone().map(|task| self.answer(Lookup::Logs(task, end.host.clone()))).transpose()
    }

    /// The ends of a task's logs. The list is empty if they cannot be read.
    pub(super) fn logs(&self, end: &TaskEnd) -> Traced<&[LogTail]> {
        Ok(if let Some(Answer::Logs(logs)) = self.logs_answer(end)? { logs } else { &[] })
    }

    /// Why a task's logs cannot be read, if that is so.
    pub(super) fn log_problem(&self, end: &TaskEnd) -> Traced<Option<&str>> {
        Ok(if let Some(Answer::Unavailable(why)) = self.logs_answer(end)? { Some(why) } else { None })
    }

    pub(super) fn attempt_diagnostics(&self, attempt: &AttemptSummary) -> Traced<&str> {
        Ok(if let Answer::Diagnostics(text) = self.answer(Lookup::Diagnostics(attempt.number))? { text } else { "" })
    }

    pub(super) fn failed_tasks(&self, attempt: &AttemptSummary) -> Traced<&[TaskEnd]> {
        Ok(if let Answer::FailedTasks(ends) = self.answer(Lookup::FailedTasks(attempt.number))? { ends } else { &[] })
    }

    /// `wanted_mb`, or the size of the largest possible task if that is known and is less.
    pub(super) fn room_for(&self, wanted_mb: i64) -> Traced<i64> {
        Ok(if let Answer::Room(mb) = self.answer(Lookup::RoomFor(wanted_mb))? { *mb } else { wanted_mb })
    }
}

impl AttemptSummary {
    /// The attempt's master, with nothing known yet about how it ended.
    pub(super) fn master_end(&self) -> TaskEnd {
        TaskEnd { role: ProcessRole::Master, task: self.master.clone(), host: self.host.clone(), ..TaskEnd::default() }
    }
}

impl LogTail {
    /// The script with which a NodeManager starts a task. It shows the task's Java options.
    pub const LAUNCH_SCRIPT: &str = "launch_container.sh";

    pub(super) fn is_output(&self) -> bool {
        self.file.raw() != Self::LAUNCH_SCRIPT
    }
}
