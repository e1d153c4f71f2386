//! Amounts of memory, cores and other resources, and the partitions that hold them.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::text::{Text, identifier};
use super::units;

identifier! {
    /// A set of nodes that is scheduled separately from the rest. YARN calls it a node label. The default partition has
    /// an empty name.
    Partition
}

impl Partition {
    pub fn is_default(&self) -> bool {
        self.raw().is_empty()
    }

    /// The partition's name for display, which is `default` for the default partition.
    pub fn label(&self) -> Text {
        if self.is_default() { "default".into() } else { self.0.clone() }
    }
}

/// An amount of memory, cores and other resources.
///
/// Arithmetic saturates, because sources report "no limit" as the largest integer that they have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub memory_mb: i64,
    pub vcores: i64,
    /// Other resources by name, such as GPUs. Amounts of zero are left out.
    pub extras: BTreeMap<Text, i64>,
}

impl Resources {
    pub fn new(memory_mb: i64, vcores: i64) -> Self {
        Self { memory_mb, vcores, extras: BTreeMap::new() }
    }
}

impl AddAssign<&Resources> for Resources {
    fn add_assign(&mut self, other: &Resources) {
        self.memory_mb = self.memory_mb.saturating_add(other.memory_mb);
        self.vcores = self.vcores.saturating_add(other.vcores);
        for (name, amount) in &other.extras {
            let total = self.extras.entry(name.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
    }
}

impl<'a> Sum<&'a Resources> for Resources {
    fn sum<I: Iterator<Item = &'a Resources>>(parts: I) -> Self {
        let mut total = Self::default();
        for part in parts {
            total += part;
        }
        total
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", units::memory(self.memory_mb), units::counted(self.vcores, "core"))?;
        self.extras.iter().try_for_each(|(name, amount)| write!(f, ", {amount} {name}"))
    }
}
