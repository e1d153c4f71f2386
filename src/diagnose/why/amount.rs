//! Memory and cores, in a form that shares and limits can be worked out in.

use std::iter::Sum;
use std::ops::{Add, Mul, Sub};

use crate::model::resources::Resources;

/// Unlike [`Resources`] it may be a fraction or negative, and has no other resource types.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Amount {
    pub mb: f64,
    pub cores: f64,
}

impl Amount {
    pub fn of(resources: &Resources) -> Self {
        Self { mb: resources.memory_mb as f64, cores: resources.vcores as f64 }
    }

    pub fn known(resources: Option<&Resources>) -> Option<Self> {
        resources.map(Self::of)
    }

    /// Rounded down.
    pub fn resources(self) -> Resources {
        Resources::new(self.mb as i64, self.cores as i64)
    }

    /// Combines the memory of both, and the cores of both.
    pub fn each(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self { mb: combine(self.mb, other.mb), cores: combine(self.cores, other.cores) }
    }

    pub fn min(self, other: Self) -> Self {
        self.each(other, f64::min)
    }

    pub fn max(self, other: Self) -> Self {
        self.each(other, f64::max)
    }

    /// To a multiple of `step`.
    pub fn rounded_up(self, step: Self) -> Self {
        self.each(step, |amount, step| (amount.floor() / step).ceil() * step)
    }

    /// Grown in the proportion in which `before` has become `after`.
    pub fn scaled(self, before: Self, after: Self) -> Self {
        let growth = after.each(before, |after, before| if before > 0.0 { after / before } else { 1.0 });
        self.each(growth, f64::mul)
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.each(other, f64::add)
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.each(other, f64::sub)
    }
}

impl Mul<f64> for Amount {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { mb: self.mb * factor, cores: self.cores * factor }
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::add)
    }
}
