//! The scenarios in `demo/`, compiled into the binary.

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../demo/", $name, ".toml")))),*]
    };
}

pub const DEFAULT: &str = "shared";

const FILES: [(&str, &str); 12] = files![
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

/// The name as it is spelt here, and the file's text.
pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    FILES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
}
