//! The scenarios in `demo/`, compiled into the binary.

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../demo/", $name, ".toml")))),*]
    };
}

/// The scenario that is used for a simulation or a server when none is named. The demo has its own.
pub const DEFAULT: &str = "shared";

/// The name and the text of each scenario.
const FILES: [(&str, &str); 13] = files![
    "on-call",
    "shared",
    "reclaim",
    "reservation",
    "delay",
    "async",
    "tour",
    "preemption",
    "locality",
    "backoff",
    "storm",
    "fifo",
    "large"
];

pub fn names() -> impl Iterator<Item = &'static str> {
    FILES.into_iter().map(|(name, _)| name)
}

/// Looks up a scenario, ignoring case. Returns its name as it is spelt here, and the text of its file.
pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    FILES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
}
