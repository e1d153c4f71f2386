//! Works out the time zone of a log, whose lines give local times only.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::model::time::Time;

/// Every zone's offset is a multiple of this many seconds.
const OFFSET_STEP: i64 = 15 * 60;
/// Two zones are at most this many seconds apart.
const LARGEST_DIFFERENCE: i64 = 26 * 3_600;

/// The zone of a log's times, and how it is known.
#[derive(Clone, Debug)]
pub enum LogZone {
    /// The user named the zone, so the log is not consulted.
    Given(TimeZone),
    /// No line has shown the zone yet.
    Assumed(TimeZone),
    /// The log's own lines show the zone.
    Shown(TimeZone),
}

/// The offset that a log's clock had at one instant.
#[derive(Clone, Copy, Debug)]
pub struct ZoneEvidence {
    at: Timestamp,
    offset: Offset,
}

impl LogZone {
    fn zone(&self) -> &TimeZone {
        let (Self::Given(zone) | Self::Assumed(zone) | Self::Shown(zone)) = self;
        zone
    }

    /// Converts a local time. In the hour that a zone repeats, it takes the reading that is nearer to `previous`.
    pub fn resolve(&self, local: DateTime, previous: Option<Time>) -> Option<Time> {
        let at = |offset: Offset| Some(Time(offset.to_timestamp(local).ok()?.as_millisecond()));
        match self.zone().to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => at(offset),
            AmbiguousOffset::Fold { before, after } => {
                let distance = |time: &Time| previous.map(|previous| time.0.abs_diff(previous.0));
                [at(before)?, at(after)?].into_iter().min_by_key(distance)
            }
        }
    }

    /// What a line shows about the zone, if the line was read as written at `read_as` and says that the time was `stated`.
    pub(super) fn evidence(&self, read_as: Time, stated: Time) -> Option<ZoneEvidence> {
        let error = Some(read_as.0.checked_sub(stated.0)? / 1000).filter(|error| error.abs() <= LARGEST_DIFFERENCE)?;
        let offset = i64::from(self.zone().to_offset(read_as.timestamp()?).seconds()) + error;
        Some(ZoneEvidence {
            at: stated.timestamp()?,
            offset: Offset::from_seconds(round_offset(offset).try_into().ok()?).ok()?,
        })
    }

    /// Whether `evidence` agrees with this zone, which then counts as shown. A given zone agrees with anything.
    pub(super) fn confirm(&mut self, evidence: ZoneEvidence) -> bool {
        let agrees = evidence.fits(self.zone());
        if let (Self::Assumed(zone), true) = (&*self, agrees) {
            *self = Self::Shown(zone.clone());
        }
        agrees || matches!(self, Self::Given(_))
    }

    /// A zone that agrees with all of `evidence`. Two different offsets need a zone with daylight saving time.
    pub(super) fn fitting(evidence: &[ZoneEvidence]) -> Option<Self> {
        let fixed = TimeZone::fixed(evidence.first()?.offset);
        let named = jiff::tz::db().available().filter_map(|name| TimeZone::get(name.as_str()).ok());
        let mut candidates = std::iter::once(fixed).chain(named);
        candidates.find(|zone| evidence.iter().all(|evidence| evidence.fits(zone))).map(Self::Shown)
    }
}

impl ZoneEvidence {
    /// An assumed zone may include the difference between two machines' clocks, so a few minutes do not count.
    fn fits(self, zone: &TimeZone) -> bool {
        i64::from(zone.to_offset(self.at).seconds() - self.offset.seconds()).abs() <= OFFSET_STEP / 2
    }
}

impl fmt::Display for LogZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.zone().to_fixed_offset(), self.zone().iana_name()) {
            (Ok(Offset::UTC), _) => f.write_str("UTC"),
            (Ok(offset), _) => write!(f, "UTC{offset}"),
            (_, Some(name)) => f.write_str(name),
            (_, None) => f.write_str("this machine's zone"),
        }
    }
}

/// The offset in seconds that a zone can have, and that is nearest to `seconds`.
pub fn round_offset(seconds: i64) -> i64 {
    (seconds + OFFSET_STEP / 2).div_euclid(OFFSET_STEP) * OFFSET_STEP
}

/// Reads a zone as a user writes it: `Europe/Berlin`, `UTC`, `+08:00` or `UTC+8`.
pub fn parse_zone(text: &str) -> Result<TimeZone, String> {
    let offset = text.trim().trim_start_matches("UTC").trim_start_matches("GMT");
    let has_one_digit = offset.split(':').next().is_some_and(|hours| hours.len() == 2);
    let padded = if has_one_digit { offset.replacen('+', "+0", 1).replacen('-', "-0", 1) } else { offset.to_owned() };
    jiff::fmt::temporal::DateTimeParser::new()
        .parse_time_zone(if offset.starts_with(['+', '-']) { &padded } else { text.trim() })
        .map_err(|_| "this is not a time zone; write a name such as Europe/Berlin, or an offset such as +08:00".into())
}
