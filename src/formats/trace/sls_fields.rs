//! Reads typed values from one JSON object of an SLS trace.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::clipped;
use crate::model::units::count;

/// The fields of an object. Each is removed as it is read, so those that remain at the end were ignored.
pub struct SlsFields(Map<String, Value>);

impl SlsFields {
    /// Fails if `value` is not an object. `what` is what the error calls the value.
    pub fn of(value: Value, what: &str) -> Result<Self, String> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            other => Err(format!("{what} must be an object in braces, not {}", clipped(&other.to_string()))),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key).filter(|value| !value.is_null())
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        match self.take(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(other) => Err(format!("`{key}` must be text, not {}", clipped(&other.to_string()))),
        }
    }

    /// Takes a whole number within `range`, which may be written as a number or as a string.
    pub fn number(&mut self, key: &str, range: RangeInclusive<i64>) -> Result<Option<i64>, String> {
        let Some(value) = self.take(key) else { return Ok(None) };
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let whole = number.filter(|number| number.fract() == 0.0).map(|number| number as i64);
        whole.filter(|number| range.contains(number)).map(Some).ok_or_else(|| {
            let low = count(*range.start());
            let high = count(*range.end());
            format!("`{key}` must be a whole number from {low} to {high}, not {}", clipped(&value.to_string()))
        })
    }

    /// The keys that were never read.
    pub fn into_unread(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(key, _)| key)
    }
}
