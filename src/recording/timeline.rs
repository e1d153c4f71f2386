//! The stretch of time that a tape covers, and the ways to name a moment in it.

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

const RUN_ENDS_AFTER: Duration = Duration::from_secs(10);

/// Its times are on the recorder's own clock, for a simulation too. Cloning it costs nothing.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub start: Time,
    pub end: Time,
    /// Oldest first.
    pub marks: Vector<Mark>,
    pub gaps: Vector<Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: Time,
    pub to: Time,
    pub kind: GapKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    /// The recorder was not running.
    Unrecorded,
    /// It ran, and the cluster did not answer.
    Unanswered,
}

impl Timeline {
    pub fn add_gap(&mut self, gap: Gap) {
        let is_one_outage = |last: &&mut Gap| [last.kind, gap.kind] == [GapKind::Unanswered; 2] && last.to >= gap.from;
        match self.gaps.back_mut().filter(is_one_outage) {
            Some(last) => last.to = gap.to,
            None => self.gaps.push_back(gap),
        }
    }

    /// The stretch around `at` in which nothing was recorded, if there is one.
    pub fn unrecorded_at(&self, at: Time) -> Option<Gap> {
        self.gaps.iter().find(|gap| gap.kind == GapKind::Unrecorded && gap.from < at && at < gap.to).copied()
    }

    pub fn events(&self) -> Vec<Time> {
        self.marks.iter().map(|mark| mark.at).collect()
    }

    /// Each alert and action, and the first of each run of preemptions.
    pub fn highlights(&self) -> Vec<Time> {
        let mut preempted = None;
        let stands_out = |mark: &&Mark| match mark.kind {
            MarkKind::Alert | MarkKind::Action => true,
            MarkKind::Preemption => preempted.replace(mark.at).is_none_or(|last| mark.at.since(last) >= RUN_ENDS_AFTER),
            MarkKind::Event => false,
        };
        self.marks.iter().filter(stands_out).map(|mark| mark.at).collect()
    }

    pub fn forget_before(&mut self, start: Time) {
        self.start = start;
        self.marks = self.marks.skip(self.marks.iter().take_while(|mark| mark.at < start).count());
        self.gaps.retain(|gap| gap.to > start);
    }
}

/// A moment as people write it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    AfterStart(Duration),
    BeforeEnd(Duration),
    /// The latest time that the clock read so.
    TimeOfDay(civil::Time),
    Local(civil::DateTime),
    Instant(jiff::Timestamp),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum WhenError {
    #[error("`{0}` is not a time; write 03:12:09, 2026-03-01T03:12, +90s from the start, or -5m from the end")]
    Malformed(Text),
    #[error("that time is outside what was recorded, which runs from {from} to {to} ({length})")]
    Outside { from: String, to: String, length: String },
}

impl FromStr for When {
    type Err = WhenError;

    fn from_str(text: &str) -> Result<Self, WhenError> {
        let text = text.trim();
        let span = |sign| humantime::parse_duration(text.strip_prefix(sign)?).ok();
        // A bare number would be read as an hour, and may be meant as seconds.
        let on_a_clock = || {
            let padded = if text.find(':')? == 1 { format!("0{text}") } else { text.to_owned() };
            (padded.parse().map(Self::Instant))
                .or_else(|_| padded.parse().map(Self::Local))
                .or_else(|_| padded.parse().map(Self::TimeOfDay))
                .ok()
        };
        (span('+').map(Self::AfterStart).or_else(|| span('-').map(Self::BeforeEnd)).or_else(on_a_clock))
            .ok_or_else(|| WhenError::Malformed(text.into()))
    }
}

impl When {
    pub fn within(self, span: RangeInclusive<Time>, zone: &TimeZone) -> Result<Time, WhenError> {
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
        // The start is shown to the second, and can be asked for as it is shown.
        let is_inside = |time: &Time| start.since(*time) < Duration::from_secs(1) && *time <= end;
        time.filter(is_inside).map(|time| time.max(start)).ok_or_else(|| WhenError::Outside {
            from: date_and_time(start, zone),
            to: date_and_time(end, zone),
            length: units::age(end.since(start)),
        })
    }
}

pub fn date_and_time(time: Time, zone: &TimeZone) -> String {
    time.timestamp().map_or("?".into(), |at| zone.to_datetime(at).strftime("%Y-%m-%d %H:%M:%S").to_string())
}
