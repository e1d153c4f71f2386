//! One cell: what it means, so that each medium can draw it in its own way.

use std::cmp::Ordering;
use std::time::Duration;

use crate::model::queue::QueuePath;
use crate::model::resources::{Partition, Resources};
use crate::model::text::Text;
use crate::model::time::Clock;
use crate::model::time::{Since, Time};
use crate::model::units;

/// A poll or two may pass before a deadline is seen to have been met.
const OVERDUE_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// The source did not say.
    Unknown,
    /// There is nothing to say.
    Blank,
    Text(Text),
    Queue(QueuePath),
    /// A queue in its tree. For each level below the root, whether more siblings follow.
    Branch(QueuePath, Vec<bool>),
    Partition(Partition),
    State(State),
    Count(i64),
    /// A number that is a name rather than an amount.
    Priority(i32),
    Decimal(f64),
    Memory(i64),
    Share(f64),
    Age(Since),
    /// The age at which something ended.
    Lasted(Duration),
    Time(Time),
    /// Some time before we were watching.
    Earlier,
    Gauge {
        used: i64,
        size: i64,
    },
    Quota(Quota),
    Bar {
        count: i64,
        largest: i64,
    },
}

/// A queue's memory, against the `whole` of its partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    pub used: i64,
    pub guaranteed: Option<i64>,
    pub max: Option<i64>,
    pub whole: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// What scripts and filters see.
    pub word: Text,
    pub tone: Tone,
    pub caption: Caption,
}

/// What people see of a state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caption {
    Word,
    /// The word, but only beside rows in other states.
    Unremarkable,
    Instead(&'static str),
    Countdown(&'static str, Time),
    /// A countdown that turns into `overdue` if the state outlasts it.
    Deadline(&'static str, Time),
    /// With how long it has been so.
    Since(&'static str, Time),
}

/// How much attention a state deserves, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Bad,
    Changing,
    Held,
    Waiting,
    Good,
    Over,
}

/// A value as something to compare.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Number(f64),
    Text(Text),
}

impl Scalar {
    pub fn order(&self, other: &Scalar) -> Ordering {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.total_cmp(b),
            (Self::Text(a), Self::Text(b)) => a.natural_cmp(b),
            (Self::Number(_), Self::Text(_)) => Ordering::Less,
            (Self::Text(_), Self::Number(_)) => Ordering::Greater,
        }
    }
}

impl Value {
    pub fn state(word: &str, tone: Tone) -> Self {
        Self::State(State { word: word.into(), tone, caption: Caption::Word })
    }

    pub fn count(count: Option<i64>) -> Self {
        count.map_or(Self::Unknown, Self::Count)
    }

    pub fn memory(of: Option<&Resources>) -> Self {
        of.map_or(Self::Unknown, |resources| Self::Memory(resources.memory_mb))
    }

    pub fn cores(of: Option<&Resources>) -> Self {
        Self::count(of.map(|resources| resources.vcores))
    }

    /// Text that a row need not have.
    pub fn note(text: Option<&Text>) -> Self {
        text.cloned().map_or(Self::Blank, Self::Text)
    }

    /// A column with nothing else in it is not worth its room.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Blank | Self::State(State { caption: Caption::Unremarkable, .. }) => true,
            Self::Partition(partition) => partition.is_default(),
            _ => false,
        }
    }

    pub fn text(&self) -> Option<Text> {
        match self {
            Self::Text(text) | Self::State(State { word: text, .. }) => Some(text.clone()),
            Self::Queue(path) | Self::Branch(path, _) => Some(path.0.clone()),
            Self::Partition(partition) => Some(partition.label()),
            _ => None,
        }
    }

    /// In MiB for memory, seconds for ages, and as a fraction for shares.
    pub fn number(&self, now: Time) -> Option<f64> {
        match *self {
            Self::Count(number) | Self::Memory(number) | Self::Bar { count: number, .. } | Self::Time(Time(number)) => {
                Some(number as f64)
            }
            Self::Priority(number) => Some(number.into()),
            Self::Decimal(number) | Self::Share(number) => Some(number),
            Self::Age(since) => Some(now.since(since.time()).as_secs() as f64),
            Self::Lasted(span) => Some(span.as_secs() as f64),
            Self::Gauge { used, size } => units::ratio(used, size),
            Self::Quota(quota) => units::ratio(quota.used, quota.guaranteed?),
            _ => None,
        }
    }

    /// What it sorts by.
    pub fn rank(&self, now: Time) -> Option<Scalar> {
        match self {
            Self::State(state) => Some(Scalar::Text(format!("{}{}", state.tone as u8, state.word.raw()).into())),
            _ => self.number(now).map(Scalar::Number).or_else(|| self.text().map(Scalar::Text)),
        }
    }

    /// About how much room its words need, at any time.
    pub fn characters(&self) -> usize {
        match self {
            Self::State(State { caption: Caption::Instead(words), .. }) => words.len(),
            Self::State(State {
                caption: Caption::Countdown(verb, _) | Caption::Deadline(verb, _) | Caption::Since(verb, _),
                ..
            }) => verb.len() + " 10:00".len(),
            _ => self.text().map_or(0, |text| text.raw().chars().count()),
        }
    }

    /// The value in words and figures, safe to print.
    pub fn show(&self, clock: &Clock) -> String {
        match self {
            Self::Unknown => "?".into(),
            Self::Blank => String::new(),
            Self::Earlier => "earlier".into(),
            Self::State(State { caption: Caption::Instead(words), .. }) => (*words).into(),
            Self::State(State { caption: Caption::Since(word, start), .. }) => {
                format!("{word} {}", units::countdown(clock.now.since(*start)))
            }
            Self::State(State { caption: Caption::Deadline(_, end), .. }) if clock.now.since(*end) > OVERDUE_AFTER => {
                format!("overdue {}", units::countdown(clock.now.since(*end)))
            }
            Self::State(State { caption: Caption::Countdown(verb, end) | Caption::Deadline(verb, end), .. }) => {
                format!("{verb} {}", units::countdown(end.since(clock.now)))
            }
            Self::Count(count) | Self::Bar { count, .. } => units::count(*count),
            Self::Priority(priority) => priority.to_string(),
            Self::Decimal(number) => units::decimal(*number),
            Self::Memory(mb) => units::memory(*mb),
            Self::Age(Since::Exactly(time)) => units::age(clock.now.since(*time)),
            Self::Age(Since::AtLeast(time)) => format!(">{}", units::age(clock.now.since(*time))),
            Self::Lasted(span) => units::age(*span),
            Self::Time(time) => clock.time_of_day(*time),
            Self::Share(_) | Self::Gauge { .. } | Self::Quota(_) => {
                self.number(clock.now).map_or("-".into(), units::percent)
            }
            Self::Text(_) | Self::State(_) | Self::Queue(_) | Self::Branch(..) | Self::Partition(_) => {
                self.text().unwrap_or_default().to_string()
            }
        }
    }

    /// The value for a script: exact, with `null` for what is not known.
    pub fn json(&self, now: Time) -> serde_json::Value {
        match self {
            Self::Count(number) | Self::Memory(number) | Self::Bar { count: number, .. } => (*number).into(),
            Self::Priority(priority) => (*priority).into(),
            Self::Age(since) => now.since(since.time()).as_secs().into(),
            Self::Lasted(span) => span.as_secs().into(),
            Self::Time(time) => time.timestamp().map(|at| at.to_string()).into(),
            Self::Partition(partition) => partition.raw().into(),
            _ => self.text().map_or_else(|| self.number(now).into(), |text| text.raw().into()),
        }
    }
}
