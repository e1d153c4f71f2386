//! One object of an SLS trace. Each key is taken out as it is read, so what is left was ignored.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::clipped;
use crate::model::units::count;

pub struct Fields(Map<String, Value>);

impl Fields {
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

    /// Written as a number or as a string.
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

    pub fn into_unread(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(key, _)| key)
    }
}
