//! Picks words, numbers and sizes out of a log's messages.

use std::str::FromStr;

use crate::model::resources::Resources;

/// The longest name of a user, a queue, a node or a task. A message with a longer one is taken to be damaged.
const LONGEST_NAME: usize = 512;

/// An amount of memory and cores. A log has one for each task, so it is smaller than [`Resources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoggedSize {
    pub memory_mb: i32,
    pub vcores: i32,
}

impl From<LoggedSize> for Resources {
    fn from(size: LoggedSize) -> Self {
        Self::new(size.memory_mb.into(), size.vcores.into())
    }
}

impl LoggedSize {
    /// Reads the size at the start of `text`, such as `<memory:1024, vCores:1>`. EMR adds a maximum after each figure.
    pub fn parse(text: &str) -> Option<Self> {
        let (inside, _) = text.strip_prefix("<memory:")?.split_once('>')?;
        let vcores = inside.split(' ').find_map(|word| word.strip_prefix("vCores:"))?;
        Some(Self { memory_mb: number(inside)?, vcores: number(vcores)? })
    }

    pub fn after(text: &str, marker: &str) -> Option<Self> {
        Self::parse(after(text, marker)?)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            memory_mb: self.memory_mb.saturating_add(other.memory_mb),
            vcores: self.vcores.saturating_add(other.vcores),
        }
    }

    /// The difference, or nothing of a resource of which `other` has more.
    pub fn minus(self, other: Self) -> Self {
        Self {
            memory_mb: self.memory_mb.saturating_sub(other.memory_mb).max(0),
            vcores: self.vcores.saturating_sub(other.vcores).max(0),
        }
    }
}

/// What follows the first `marker` in `text`.
pub fn after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.split_once(marker).map(|(_, rest)| rest)
}

/// Splits `text` at its first space.
pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

/// The name at the start of `text`, which ends at white space or a comma.
pub fn name(text: &str) -> Option<&str> {
    text.split([' ', ',', '\t', '\n']).next().filter(|name| (1..=LONGEST_NAME).contains(&name.len()))
}

pub fn name_after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    name(after(text, marker)?)
}

/// The number at the start of `text`.
pub fn number<T: FromStr>(text: &str) -> Option<T> {
    let length = text.bytes().take_while(|byte| byte.is_ascii_digit() || matches!(byte, b'-' | b'.' | b'E')).count();
    text[..length].trim_end_matches('.').parse().ok()
}

pub fn number_after<T: FromStr>(text: &str, marker: &str) -> Option<T> {
    number(after(text, marker)?)
}
