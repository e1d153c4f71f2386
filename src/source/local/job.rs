//! What a submitter asks for, as the API takes it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroU32;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::text::Text;
use crate::model::units::count;

pub const TASKS_PER_APP: u32 = 100_000;
/// A task that printed its environment would show these to anyone who may read logs.
pub const WITHHELD: [&str; 2] = ["SCHEDTOP_TOKEN", "SCHEDTOP_PASSWORD"];
const MOST_RETRIES: u32 = 1_000;
const LONGEST_NAME: usize = 200;
const SHELL: [&str; 3] = ["/bin/sh", "-c", "--"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Job {
    pub command: Vec<Word>,
    /// In place of `command`: a task for each, run by the shell.
    pub lines: Vec<Word>,
    pub count: Option<u32>,
    pub name: Option<Text>,
    pub user: Option<Text>,
    pub queue: Option<Text>,
    pub priority: Option<i32>,
    pub cores: Option<NonZeroU32>,
    pub memory_mb: Option<NonZeroU32>,
    pub resources: BTreeMap<Text, u32>,
    pub retries: u32,
    #[serde(with = "humantime_serde")]
    pub time_limit: Option<Duration>,
    pub dir: Option<Word>,
    pub env: Option<BTreeMap<String, Word>>,
}

/// How to start an app's tasks. It may hold secrets, so no reply of the server has it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recipe {
    /// Empty where each task has a line of its own.
    pub command: Vec<Word>,
    /// Without these, the server's own.
    pub dir: Option<Word>,
    pub env: Option<BTreeMap<String, Word>>,
}

/// Any bytes: in JSON a string where they are UTF-8, and a list of numbers where they are not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub struct Word(pub OsString);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of bytes")]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Spelling> for Word {
    fn from(spelling: Spelling) -> Self {
        Self(match spelling {
            Spelling::Text(text) => text.into(),
            Spelling::Bytes(bytes) => OsString::from_vec(bytes),
        })
    }
}

impl From<Word> for Spelling {
    fn from(Word(word): Word) -> Self {
        word.into_string().map_or_else(|word| Self::Bytes(word.into_vec()), Self::Text)
    }
}

/// The command that has the shell run `line`.
pub fn by_shell(line: Word) -> Vec<Word> {
    SHELL.into_iter().map(|word| Word(word.into())).chain([line]).collect()
}

impl Job {
    /// How many tasks it has, if it is one that could be run.
    pub fn check(&self) -> Result<NonZeroU32, String> {
        let tasks = match (self.command.is_empty(), self.lines.len(), self.count) {
            (true, 0, _) => return Err("there is nothing to run; give a command, or lines".into()),
            (false, 0, count) => count.unwrap_or(1),
            (true, lines, None) => lines.try_into().unwrap_or(u32::MAX),
            _ => return Err("lines go with neither a command nor a count".into()),
        };
        let tasks = NonZeroU32::new(tasks).filter(|tasks| tasks.get() <= TASKS_PER_APP).ok_or_else(|| {
            let (asked, most) = (count(tasks.into()), count(TASKS_PER_APP.into()));
            format!("an app has from 1 to {most} tasks, and this has {asked}; more must go in several apps")
        })?;
        let variables = self.env.iter().flatten();
        let mut words =
            self.command.iter().chain(&self.lines).chain(&self.dir).chain(variables.clone().map(|(_, v)| v));
        let names = [&self.name, &self.user, &self.queue];
        let is_word = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let fault = if words.any(|word| word.0.as_bytes().contains(&0)) {
            "a command, folder or variable holds a NUL byte, which no program can be given".into()
        } else if let Some((name, _)) = variables.clone().find(|(name, _)| name.contains(['\0', '='])) {
            format!("`{}` cannot be the name of a variable", Text::from(name.as_str()))
        } else if names.into_iter().flatten().any(|name| !(1..=LONGEST_NAME).contains(&name.raw().chars().count())) {
            format!("a name, a user and a queue have from 1 to {LONGEST_NAME} characters")
        } else if let Some(queue) = self.queue.as_ref().filter(|queue| !queue.raw().chars().all(is_word)) {
            format!("`{queue}` cannot be a queue; use letters, digits, `.`, `_` and `-`")
        } else if self.dir.as_ref().is_some_and(|dir| !Path::new(&dir.0).is_absolute()) {
            "the folder to run in must be given from `/`".into()
        } else if self.retries > MOST_RETRIES {
            format!("a task has at most {} retries", count(MOST_RETRIES.into()))
        } else if self.time_limit.is_some_and(|limit| limit.is_zero()) {
            "a time limit must be above zero; leave it out to have none".into()
        } else {
            return Ok(tasks);
        };
        Err(fault)
    }

    /// Its name, or else its program's. Arguments may hold secrets, and a name goes to every reader and into recordings.
    pub fn title(&self) -> Text {
        self.name.clone().unwrap_or_else(|| {
            let script = self.command.strip_prefix(&SHELL.map(|word| Word(word.into()))).unwrap_or(&self.lines).first();
            let words = script.or(self.command.first()).map(|word| word.0.to_string_lossy()).unwrap_or_default();
            let program = if script.is_some() { words.split_whitespace().next().unwrap_or_default() } else { &words };
            let program = program.rsplit('/').next().filter(|name| !name.is_empty() && !program.contains('='));
            program.unwrap_or("sh").chars().take(LONGEST_NAME).collect::<String>().into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_not_given_shows_no_argument() {
        let word = |text: &str| Word(text.into());
        let title = |command, lines| Job { command, lines, ..Job::default() }.title().to_string();
        assert_eq!(title(vec![word("/my tools/train"), word("--key=s3")], vec![]), "train");
        assert_eq!(title(by_shell(word(" ./fetch --key s3 | wc")), vec![]), "fetch");
        assert_eq!(title(vec![], vec![word("KEY=a/s3 fetch")]), "sh");
    }
}
