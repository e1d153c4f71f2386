//! The types of value in a scenario file. Each type can say what it expected when the file has something else.

use std::str::FromStr;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};
use strum::VariantNames;
use toml::Value;

use super::limits;
use crate::model::text::{Text, is_unprintable};
use crate::model::time::Time;
use crate::model::units;
use crate::scheduler::policy::priority::{PreferredHostDelay, SlotRule};

/// A type that can be read from one TOML value, and that can describe the values that it accepts.
pub trait ScenarioValue: Sized {
    /// Describes the accepted values, in words that follow "expected".
    fn expected() -> String;

    /// Returns `None` if the value is not accepted.
    fn read(value: &Value) -> Option<Self>;
}

/// Deserialises any [`ScenarioValue`] with serde, and gives an error that says what was expected.
#[derive(Clone, Copy, Debug)]
pub struct Parsed<T>(pub T);

impl<'de, T: ScenarioValue> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = T::read(&Value::deserialize(deserializer)?);
        value.map(Parsed).ok_or_else(|| D::Error::custom(format!("expected {}", T::expected())))
    }
}

/// The text of a string value, trimmed and in lower case.
fn lowercase_text(value: &Value) -> Option<String> {
    Some(value.as_str()?.trim().to_lowercase())
}

/// The name of one of an enum's variants, in upper or lower case.
#[derive(Clone, Copy, Debug)]
pub struct EnumWord<T>(pub T);

impl<T: FromStr + VariantNames> ScenarioValue for EnumWord<T> {
    fn expected() -> String {
        format!("one of \"{}\"", T::VARIANTS.join("\", \""))
    }

    fn read(value: &Value) -> Option<Self> {
        lowercase_text(value)?.parse().ok().map(EnumWord)
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct BoundedCount<const MIN: i64, const MAX: i64>(pub u32);

impl<const MIN: i64, const MAX: i64> ScenarioValue for BoundedCount<MIN, MAX> {
    fn expected() -> String {
        format!("a whole number from {MIN} to {}", units::count(MAX))
    }

    fn read(value: &Value) -> Option<Self> {
        value.as_integer().filter(|number| (MIN..=MAX).contains(number))?.try_into().ok().map(Self)
    }
}

/// A duration of at least `MIN_MS` milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct BoundedDuration<const MIN_MS: u64>(pub Duration);

impl<const MIN_MS: u64> ScenarioValue for BoundedDuration<MIN_MS> {
    fn expected() -> String {
        let longest = humantime::format_duration(limits::TIME);
        format!("a duration in quotes, such as \"250ms\" or \"1m 30s\", from {MIN_MS}ms to {longest}")
    }

    fn read(value: &Value) -> Option<Self> {
        let duration = humantime::parse_duration(&lowercase_text(value)?).ok()?;
        (Duration::from_millis(MIN_MS)..=limits::TIME).contains(&duration).then_some(Self(duration))
    }
}

impl ScenarioValue for Time {
    fn expected() -> String {
        BoundedDuration::<0>::expected()
    }

    fn read(value: &Value) -> Option<Self> {
        Some(Time(0) + BoundedDuration::<0>::read(value)?.0)
    }
}

/// An amount of memory in MiB, written as a number or as a size with a unit.
#[derive(Clone, Copy, Debug)]
pub struct MemoryMb(pub i64);

impl ScenarioValue for MemoryMb {
    fn expected() -> String {
        format!("a size such as \"4 GiB\" or a number of MiB, up to {}", units::memory(limits::MEMORY_MB))
    }

    fn read(value: &Value) -> Option<Self> {
        let text = || Some(units::parse_memory(value.as_str()?)?.ceil());
        let mb = value.as_integer().map(|mb| mb as f64).or_else(text)?;
        (0.0..=limits::MEMORY_MB as f64).contains(&mb).then_some(Self(mb as i64))
    }
}

/// A multiplier from 1 to 100.
#[derive(Clone, Copy, Debug)]
pub struct Factor(pub f32);

impl ScenarioValue for Factor {
    fn expected() -> String {
        "a number from 1 to 100".into()
    }

    fn read(value: &Value) -> Option<Self> {
        let number = value.as_float().or(value.as_integer().map(|whole| whole as f64))?;
        (1.0..=100.0).contains(&number).then_some(Self(number as f32))
    }
}

/// The name of a node, a queue, a user or the like: 1 to 100 printable characters.
#[derive(Clone, Debug)]
pub struct Name(pub Text);

impl ScenarioValue for Name {
    fn expected() -> String {
        "a name in quotes, of 1 to 100 printable characters".into()
    }

    fn read(value: &Value) -> Option<Self> {
        let name = value.as_str()?.trim();
        let fits = (1..=100).contains(&name.chars().count()) && !name.contains(is_unprintable);
        fits.then(|| Self(name.into()))
    }
}

/// A range from `low` to `high`, both included.
#[derive(Clone, Copy, Debug)]
pub struct Between<T> {
    pub low: T,
    pub high: T,
}

impl<T> Between<T> {
    pub(super) fn map<U>(self, convert: impl Fn(T) -> U) -> Between<U> {
        Between { low: convert(self.low), high: convert(self.high) }
    }
}

impl<T: ScenarioValue + PartialOrd> ScenarioValue for Between<T> {
    fn expected() -> String {
        format!("{}; or two of them, as [low, high]", T::expected())
    }

    fn read(value: &Value) -> Option<Self> {
        let (low, high) = match value.as_array().map(Vec::as_slice) {
            Some([low, high]) => (T::read(low)?, T::read(high)?),
            _ => (T::read(value)?, T::read(value)?),
        };
        (low <= high).then_some(Self { low, high })
    }
}

impl ScenarioValue for PreferredHostDelay {
    fn expected() -> String {
        format!("\"forever\" or {}", BoundedDuration::<0>::expected())
    }

    fn read(value: &Value) -> Option<Self> {
        match lowercase_text(value)?.as_str() {
            "forever" => Some(PreferredHostDelay::Forever),
            _ => Some(PreferredHostDelay::For(BoundedDuration::<0>::read(value)?.0)),
        }
    }
}

impl ScenarioValue for SlotRule {
    fn expected() -> String {
        "\"advertised\", \"unlimited\" or a whole number above 0".into()
    }

    fn read(value: &Value) -> Option<Self> {
        match lowercase_text(value).as_deref() {
            Some("advertised") => Some(SlotRule::Advertised),
            Some("unlimited") => Some(SlotRule::Unlimited),
            _ => u32::try_from(value.as_integer()?).ok()?.try_into().ok().map(SlotRule::Exactly),
        }
    }
}

/// The value of one of Hadoop's own keys, as text.
#[derive(Clone, Debug)]
pub struct HadoopValue(pub String);

impl ScenarioValue for HadoopValue {
    fn expected() -> String {
        "text, a number, true or false; quote a key that has dots, as in \"root.queues\"".into()
    }

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(Self(text.clone())),
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Some(Self(value.to_string())),
            _ => None,
        }
    }
}
