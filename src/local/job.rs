//! The job that a user submits, in the form that the API accepts, and the checks on it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroU32;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};
use serde_bytes::ByteBuf;

use crate::model::text::Text;
use crate::model::units::count;

/// The most tasks that one app may have.
pub const TASKS_PER_APP: u32 = 100_000;
/// Environment variables that are never passed to a task. A task that printed its environment would show them to anyone
/// who may read logs.
pub const WITHHELD_VARIABLES: [&str; 2] = ["SCHEDTOP_TOKEN", "SCHEDTOP_PASSWORD"];
const MOST_RETRIES: u32 = 1_000;
const LONGEST_NAME: usize = 200;
const SHELL: [&str; 3] = ["/bin/sh", "-c", "--"];

/// The body of a submission: what to run, how many times, and with which resources.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(expecting = "a job", default, deny_unknown_fields)]
pub struct SubmittedJob {
    /// The program and its arguments.
    pub command: Vec<OsText>,
    /// Shell command lines, each of which becomes one task. They are given in place of `command`.
    pub lines: Vec<OsText>,
    /// How many tasks run `command`. The default is one.
    pub count: Option<u32>,
    pub name: Option<Text>,
    pub user: Option<Text>,
    pub queue: Option<Text>,
    pub priority: Option<i32>,
    pub cores: Option<NonZeroU32>,
    pub memory_mb: Option<NonZeroU32>,
    /// How many units of each named resource, such as `gpu`, a task needs.
    pub resources: BTreeMap<Text, u32>,
    pub retries: u32,
    #[serde(with = "humantime_serde")]
    pub time_limit: Option<Duration>,
    pub dir: Option<OsText>,
    pub env: Option<BTreeMap<String, OsText>>,
    /// Further variables, whose names are not UTF-8 and so cannot be keys of `env`.
    pub env_pairs: Vec<(OsText, OsText)>,
    pub umask: Option<u16>,
}

/// How to start an app's tasks. It may hold secrets, so the server never sends it in a reply.
#[derive(Debug, Serialize, Deserialize)]
pub struct ExecSpec {
    /// The program and its arguments. Empty if each task has a shell line of its own.
    pub command: Vec<OsText>,
    /// The folder to run in. Without it, and likewise without `env` or `umask`, a task gets the server's own.
    pub dir: Option<OsText>,
    pub env: Option<BTreeMap<String, OsText>>,
    #[serde(default)]
    pub env_pairs: Vec<(OsText, OsText)>,
    pub umask: Option<u16>,
}

/// An argument, path or variable, which may hold any bytes. In JSON it is a string if the bytes are UTF-8, and a list
/// of numbers if not.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "ByteBuf")]
pub struct OsText(pub OsString);

impl From<ByteBuf> for OsText {
    fn from(bytes: ByteBuf) -> Self {
        Self(OsString::from_vec(bytes.into_vec()))
    }
}

impl Serialize for OsText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.serialize_bytes(self.0.as_bytes()),
        }
    }
}

/// The command that has the shell run `line`.
pub fn shell_command(line: OsText) -> Vec<OsText> {
    SHELL.into_iter().map(|word| OsText(word.into())).chain([line]).collect()
}

impl SubmittedJob {
    /// Returns the number of tasks if the job is valid, and otherwise what is wrong with it.
    pub fn check(&self) -> Result<NonZeroU32, String> {
        let tasks = match (self.command.is_empty(), self.lines.len(), self.count) {
            (true, 0, _) => return Err("there is nothing to run; give a command, or lines".into()),
            (false, 0, count) => count.unwrap_or(1),
            (true, lines, None) => lines.try_into().unwrap_or(u32::MAX),
            _ => return Err("lines cannot be given together with a command or a count".into()),
        };
        let tasks = NonZeroU32::new(tasks).filter(|tasks| tasks.get() <= TASKS_PER_APP).ok_or_else(|| {
            let asked = count(tasks.into());
            let most = count(TASKS_PER_APP.into());
            format!("an app has from 1 to {most} tasks, and this has {asked}; more must go in several apps")
        })?;
        let named = self.env.iter().flatten().map(|(name, value)| (OsStr::new(name), value));
        let variables = named.chain(self.env_pairs.iter().map(|(name, value)| (name.0.as_os_str(), value)));
        let values = variables.clone().map(|(_, value)| value);
        let mut words = self.command.iter().chain(&self.lines).chain(&self.dir).chain(values);
        let mut variable_names = variables.map(|(name, _)| name.to_string_lossy());
        let names = [&self.name, &self.user, &self.queue];
        let is_allowed_in_queue = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let problem = if words.any(|word| word.0.as_bytes().contains(&0)) {
            "a command, folder or variable holds a NUL byte, which no program can be given".into()
        } else if let Some(name) = variable_names.find(|name| name.contains(['\0', '='])) {
            format!("`{}` cannot be the name of a variable", Text::from(name.as_ref()))
        } else if names.into_iter().flatten().any(|name| !(1..=LONGEST_NAME).contains(&name.raw().chars().count())) {
            format!("a name, a user and a queue must each have from 1 to {LONGEST_NAME} characters")
        } else if let Some(queue) = self.queue.as_ref().filter(|queue| !queue.raw().chars().all(is_allowed_in_queue)) {
            format!("`{queue}` cannot be a queue; use letters, digits, `.`, `_` and `-`")
        } else if self.dir.as_ref().is_some_and(|dir| !Path::new(&dir.0).is_absolute()) {
            "the folder to run in must be an absolute path".into()
        } else if self.umask.is_some_and(|umask| umask > 0o777) {
            "a umask is a number from 0 to 511, which is 777 in octal".into()
        } else if self.retries > MOST_RETRIES {
            format!("a task has at most {} retries", count(MOST_RETRIES.into()))
        } else if self.time_limit.is_some_and(|limit| limit.is_zero()) {
            "a time limit must be above zero; leave it out to have none".into()
        } else {
            return Ok(tasks);
        };
        Err(problem)
    }

    /// The job's name, or else its program's. Arguments are left out, because they may hold secrets, and a name goes to
    /// every reader and into recordings.
    pub fn title(&self) -> Text {
        self.name.clone().unwrap_or_else(|| {
            let script =
                self.command.strip_prefix(&SHELL.map(|word| OsText(word.into()))).unwrap_or(&self.lines).first();
            program_name(script.or(self.command.first()).map_or(OsStr::new(""), |word| &word.0), self.dir.as_ref())
        })
    }
}

/// The name of the program that `command` runs, in `dir`. A command that was quoted whole has its arguments in the same
/// word, so unless that is a file, the name ends at the first character that a plain path does not have.
pub fn program_name(command: &OsStr, dir: Option<&OsText>) -> Text {
    let text = command.to_string_lossy();
    let text = text.trim_start();
    let is_file = || dir.map_or(Path::new(""), |dir| Path::new(&dir.0)).join(command).is_file();
    let end = text.find(|c: char| !c.is_alphanumeric() && !"._+-/~".contains(c)).filter(|_| !is_file());
    let (path, rest) = text.split_at(end.unwrap_or(text.len()));
    let name = path.rsplit('/').next().filter(|name| !name.is_empty() && !rest.starts_with('='));
    name.unwrap_or("sh").chars().take(LONGEST_NAME).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_not_given_shows_no_argument() {
        let word = |text: &str| OsText(text.into());
        let title = |command, lines| SubmittedJob { command, lines, ..SubmittedJob::default() }.title().to_string();
        let folder = tempfile::Builder::new().prefix("my tools").tempdir().unwrap();
        let program = folder.path().join("train");
        std::fs::write(&program, "").unwrap();
        assert_eq!(title(vec![OsText(program.into()), word("--key=s3")], vec![]), "train");
        for quoted in
            ["mysql -u root -pHUNTER2 prod", "/usr/bin/mysql -p a/HUNTER2", "mysql<<<HUNTER2", "mysql\tHUNTER2"]
        {
            assert_eq!(title(vec![word(quoted)], vec![]), "mysql");
            assert_eq!(title(shell_command(word(quoted)), vec![]), "mysql");
        }
        assert_eq!(title(shell_command(word(" ./fetch --key s3 | wc")), vec![]), "fetch");
        assert_eq!(title(vec![], vec![word("KEY=a/s3 fetch")]), "sh");
    }
}
