//! Typed values from properties. A bad value is noted and reads as unset, so that reading can go on.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::finding::{Finding, Findings, Refused};
use super::{Loaded, Places, java, site};
use crate::formats::hadoop_xml::{Environment, Place, Properties};
use crate::scheduler::policy::Settings;

/// Of any wait or interval: longer than any run, and safe to add to a time.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);
/// Of all the values that are read, once their variables are filled in.
const MOST_BYTES: usize = 64 << 20;

pub struct Keys<'a> {
    pub properties: &'a Properties,
    environment: Environment<'a>,
    /// Those that are set and have been asked for.
    consulted: FxHashSet<String>,
    bytes_read: usize,
    pub findings: Findings,
}

impl<'a> Keys<'a> {
    pub fn new(properties: &'a Properties, environment: Environment<'a>) -> Self {
        Self { properties, environment, consulted: FxHashSet::default(), bytes_read: 0, findings: Findings::default() }
    }

    pub fn place(&self, key: &str) -> Option<Place> {
        self.properties.property(key).map(|property| property.place.clone())
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.properties.property(key).is_some()
    }

    pub fn was_consulted(&self, key: &str) -> bool {
        self.consulted.contains(key)
    }

    /// A finding about the value of `key`, which it quotes before `fault`.
    pub fn about(&self, key: &str, fault: &str, fix: impl AsRef<str>) -> Finding {
        let value = self.properties.property(key).map_or("", |property| &property.value);
        Finding::new(self.place(key), format!("{key} is {value:?}, {fault}"), fix)
    }

    pub fn refuse(&mut self, key: &str, fault: &str, fix: impl AsRef<str>) {
        self.findings.refuse(self.about(key, fault, fix));
    }

    pub fn warn(&mut self, key: &str, fault: &str, fix: impl AsRef<str>) {
        self.findings.warn(self.about(key, fault, fix));
    }

    /// Untrimmed.
    pub fn text(&mut self, key: &str) -> Option<String> {
        self.properties.property(key)?;
        self.consulted.insert(key.to_owned());
        let expanded = (self.bytes_read <= MOST_BYTES).then(|| self.properties.expanded(key, self.environment));
        let Some(Ok(value)) = expanded else {
            self.bytes_read += MOST_BYTES / 64;
            self.refuse(key, "which never stops expanding", "see that no ${variable} leads back to itself");
            return None;
        };
        self.bytes_read += value.as_ref().map_or(0, String::len);
        value
    }

    pub fn parsed<T>(&mut self, key: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let text = self.text(key)?;
        let value = parse(&text);
        if value.is_none() {
            let fix = if text.contains("${") { "set the variable that it names" } else { "correct it, or remove it" };
            self.refuse(key, &format!("which is not {expected}"), fix);
        }
        value
    }

    pub fn int(&mut self, key: &str) -> Option<i32> {
        self.parsed(key, "a whole number below 2^31", java::whole)
    }

    pub fn long(&mut self, key: &str) -> Option<i64> {
        self.parsed(key, "a whole number", java::whole)
    }

    pub fn float(&mut self, key: &str) -> Option<f32> {
        self.parsed(key, "a number", java::decimal)
    }

    pub fn double(&mut self, key: &str) -> Option<f64> {
        self.parsed(key, "a number", java::decimal)
    }

    pub fn millis(&mut self, key: &str, default: i64) -> Duration {
        millis(self.long(key).unwrap_or(default))
    }

    pub fn flag(&mut self, key: &str, default: bool) -> bool {
        let Some(text) = self.text(key) else { return default };
        text.trim().to_lowercase().parse().unwrap_or_else(|_| {
            self.warn(key, &format!("which is neither true nor false, and counts as {default}"), "write true or false");
            default
        })
    }

    /// Names `what` as left out if `key` asks for it.
    pub fn leave_out(&mut self, key: &str, what: &str, instead: &str) {
        let is_off = |text: String| ["", "false"].contains(&text.trim().to_lowercase().as_str());
        if !self.text(key).is_none_or(is_off) {
            self.findings.warn(Finding::unmodelled(self.place(key), &format!("{what} ({key})"), instead));
        }
    }

    /// `places` are those of settings that are not properties.
    pub fn finish(mut self, settings: Settings, mut places: BTreeMap<String, Place>) -> Result<Loaded, Refused> {
        let heartbeat = site::heartbeat(&mut self);
        let placed = |key: String| Some((self.properties.property(&key)?.place.clone(), key));
        places.extend(self.consulted.into_iter().filter_map(placed).map(|(place, key)| (key, place)));
        Ok(Loaded { warnings: self.findings.verdict()?, heartbeat, places: Places(places), ..settings.into() })
    }
}

/// A negative one is zero.
pub fn millis(millis: i64) -> Duration {
    Duration::from_millis(millis.max(0).unsigned_abs()).min(LONGEST)
}

/// A negative one is zero.
pub fn count(number: i32) -> u64 {
    number.max(0).unsigned_abs().into()
}
