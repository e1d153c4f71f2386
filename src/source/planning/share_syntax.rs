//! Parses a queue's guarantee or maximum as an operator writes it, and formats it for the Capacity Scheduler.

use std::fmt;

use crate::model::action::Refusal;
use crate::model::queue::Sizing;
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::units;

/// The largest weight that the Capacity Scheduler accepts.
const MAX_WEIGHT: f64 = 10_000.0;

/// A queue's guarantee or maximum, in one of the three forms that the Capacity Scheduler has.
#[derive(Clone, Debug, PartialEq)]
pub enum QueueShare {
    Percent(f64),
    Weight(f64),
    Absolute(Resources),
}

impl QueueShare {
    /// Parses `60%`, `2w` or `[memory=8192,vcores=8]`. This is stricter than the Capacity Scheduler, which treats a
    /// size that it cannot read as no limit at all.
    pub fn parse(text: &Text) -> Result<Self, Refusal> {
        let word = text.raw().trim().to_lowercase();
        let number =
            |digits: &str, max: f64| digits.trim().parse::<f64>().ok().filter(|number| (0.0..=max).contains(number));
        let share = match (word.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')), word.strip_suffix('w')) {
            (Some(list), _) => parse_absolute(list).map(Self::Absolute),
            (None, Some(weight)) => number(weight, MAX_WEIGHT).map(Self::Weight),
            (None, None) if word == "-1" => Some(Self::Percent(100.0)),
            (None, None) => number(word.strip_suffix('%').unwrap_or(&word), 100.0).map(Self::Percent),
        };
        let forms = "a percentage up to 100, a weight such as 2w, or memory and vcores such as [memory=8192,vcores=8]";
        share.ok_or_else(|| Refusal::impossible(format!("`{text}` is not a valid share; give {forms}")))
    }

    pub fn sizing(&self) -> Sizing {
        match self {
            Self::Percent(_) => Sizing::Percent,
            Self::Weight(_) => Sizing::Weight,
            Self::Absolute(_) => Sizing::Absolute,
        }
    }
}

/// Parses the list between the brackets of an absolute size.
fn parse_absolute(list: &str) -> Option<Resources> {
    let mut size = Resources::default();
    for item in list.split(',') {
        let (name, amount) = item.split_once('=')?;
        let whole = || amount.trim().parse::<u32>().ok().map(i64::from);
        match name.trim() {
            "memory" | "memory-mb" => size.memory_mb = units::parse_memory(amount).filter(|mb| *mb < 1e12)? as i64,
            "vcores" => size.vcores = whole()?,
            name if name.contains('/') && name.chars().all(|c| c.is_ascii_alphanumeric() || "./-_".contains(c)) => {
                size.extras.insert(name.into(), whole()?);
            }
            _ => return None,
        }
    }
    (size.memory_mb > 0 && size.vcores > 0).then_some(size)
}

/// Writes the share as the Capacity Scheduler's settings spell it.
impl fmt::Display for QueueShare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}"),
            Self::Weight(weight) => write!(f, "{weight}w"),
            Self::Absolute(size) => {
                write!(f, "[memory={},vcores={}", size.memory_mb, size.vcores)?;
                size.extras.iter().try_for_each(|(name, amount)| write!(f, ",{name}={amount}"))?;
                write!(f, "]")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_written_as_capacity_reads_it_or_is_refused() {
        let spelt = |text: &str| QueueShare::parse(&text.into()).ok().map(|share| share.to_string());
        for (given, written) in [
            (" 60% ", "60"),
            ("2.5W", "2.5w"),
            ("[memory=4GiB, vcores=4]", "[memory=4096,vcores=4]"),
            ("[vcores=1,memory=512,yarn.io/gpu=2]", "[memory=512,vcores=1,yarn.io/gpu=2]"),
        ] {
            assert_eq!(spelt(given).as_deref(), Some(written));
        }
        for bad in [
            "101",
            "NaN",
            "-2w",
            "[mem=4096,vcores=4]",
            "[memory=0,vcores=4]",
            "[memory=4096]",
            "[]",
            "[memory=1,vcores=1,a/<b=1]",
        ] {
            assert_eq!(spelt(bad), None, "{bad}");
        }
    }
}
