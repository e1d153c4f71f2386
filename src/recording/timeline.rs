//! The period that a recording covers, with its marks and gaps, and the ways in which a user can name a time in it.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use imbl::Vector;
use jiff::civil;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::marks::{Mark, MarkKind};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;

/// Preemptions that are at least this far apart belong to different runs.
const PREEMPTION_RUN_GAP: Duration = Duration::from_secs(10);

/// The period that a recording covers, and what happened in it. Cloning it is cheap.
///
/// All times are on the recorder's own clock, even for a simulation.
#[derive(Clone, Debug, Default)]
pub struct RecordingTimeline {
    pub start: Time,
    pub end: Time,
    /// The notable moments, oldest first.
    pub marks: Vector<Mark>,
    pub gaps: Vector<Gap>,
}

/// A period for which a recording has no fresh data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: Time,
    pub to: Time,
    pub kind: GapKind,
}

/// Why a recording has a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    /// The recorder was not running.
    Unrecorded,
    /// The recorder was running, but the cluster did not answer.
    Unanswered,
}

impl RecordingTimeline {
    /// Appends `gap`. Adjoining gaps in which the cluster did not answer are merged into one.
    pub fn add_gap(&mut self, gap: Gap) {
        let is_one_outage = |last: &&mut Gap| [last.kind, gap.kind] == [GapKind::Unanswered; 2] && last.to >= gap.from;
        match self.gaps.back_mut().filter(is_one_outage) {
            Some(last) => last.to = gap.to,
            None => self.gaps.push_back(gap),
        }
    }

    /// The gap that contains `at`, if the recorder was not running at that time.
    pub fn unrecorded_at(&self, at: Time) -> Option<Gap> {
        self.gaps.iter().find(|gap| gap.kind == GapKind::Unrecorded && gap.from < at && at < gap.to).copied()
    }

    /// The time of every mark.
    pub fn events(&self) -> Vec<Time> {
        self.marks.iter().map(|mark| mark.at).collect()
    }

    /// The times of each alert, each action, and the first preemption in each run of preemptions.
    pub fn highlights(&self) -> Vec<Time> {
        let mut last_preemption = None;
        let is_highlight = |mark: &&Mark| match mark.kind {
            MarkKind::Alert | MarkKind::Action => true,
            MarkKind::Preemption => {
                last_preemption.replace(mark.at).is_none_or(|last| mark.at.since(last) >= PREEMPTION_RUN_GAP)
            }
            MarkKind::Event => false,
        };
        self.marks.iter().filter(is_highlight).map(|mark| mark.at).collect()
    }

    /// Moves the start to `start`, and drops the marks and gaps before it.
    pub fn forget_before(&mut self, start: Time) {
        self.start = start;
        self.marks = self.marks.skip(self.marks.iter().take_while(|mark| mark.at < start).count());
        self.gaps.retain(|gap| gap.to > start);
    }
}

/// A time as a user writes it, which may be relative to a recording's start or end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeSpec {
    AfterStart(Duration),
    BeforeEnd(Duration),
    /// The most recent moment with this time of day.
    TimeOfDay(civil::Time),
    /// A date and time in the user's time zone.
    Local(civil::DateTime),
    Instant(jiff::Timestamp),
}

/// Why the time that a user gave cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TimeSpecError {
    #[error("`{0}` is not a time; write 03:12:09, 2026-03-01T03:12, +90s from the start, or -5m from the end")]
    Malformed(Text),
    #[error("that time is outside what was recorded, which runs from {from} to {to} ({length})")]
    Outside { from: String, to: String, length: String },
}

impl FromStr for TimeSpec {
    type Err = TimeSpecError;

    fn from_str(text: &str) -> Result<Self, TimeSpecError> {
        let text = text.trim();
        let span = |sign| humantime::parse_duration(text.strip_prefix(sign)?).ok();
        // A bare number would be read as an hour, and may be meant as seconds.
        let absolute = || {
            let padded = if text.find(':')? == 1 { format!("0{text}") } else { text.to_owned() };
            (padded.parse().map(Self::Instant))
                .or_else(|_| padded.parse().map(Self::Local))
                .or_else(|_| padded.parse().map(Self::TimeOfDay))
                .ok()
        };
        (span('+').map(Self::AfterStart).or_else(|| span('-').map(Self::BeforeEnd)).or_else(absolute))
            .ok_or_else(|| TimeSpecError::Malformed(text.into()))
    }
}

impl TimeSpec {
    /// Resolves this to a time in `span`, or fails if it lies outside.
    pub fn within(self, span: RangeInclusive<Time>, zone: &TimeZone) -> Result<Time, TimeSpecError> {
        let (start, end) = span.into_inner();
        let local = |time: civil::DateTime| Some(Time(zone.to_timestamp(time).ok()?.as_millisecond()));
        let time = match self {
            Self::AfterStart(span) => Some(start + span),
            Self::BeforeEnd(span) => Some(end - span),
            Self::Instant(instant) => Some(Time(instant.as_millisecond())),
            Self::Local(time) => local(time),
            Self::TimeOfDay(time) => end.timestamp().and_then(|last| {
                let day = zone.to_datetime(last).date();
                let on = |day: civil::Date| local(day.to_datetime(time)).filter(|time| *time <= end);
                on(day).or_else(|| on(day.yesterday().ok()?))
            }),
        };
        // The start is displayed without its fraction of a second, and the user may ask for it as it is displayed.
        let is_inside = |time: &Time| start.since(*time) < Duration::from_secs(1) && *time <= end;
        time.filter(is_inside).map(|time| time.max(start)).ok_or_else(|| TimeSpecError::Outside {
            from: date_and_time(start, zone),
            to: date_and_time(end, zone),
            length: units::age(end.since(start)),
        })
    }
}

/// Formats `time` as `2026-03-01 03:12:09` in `zone`.
pub fn date_and_time(time: Time, zone: &TimeZone) -> String {
    time.timestamp().map_or("?".into(), |at| zone.to_datetime(at).strftime("%Y-%m-%d %H:%M:%S").to_string())
}
