//! Resource vectors that are cheap enough to copy on every placement.

use std::array;
use std::ops::{Add, AddAssign, Sub, SubAssign};

/// How many named resources, such as GPUs, a cluster can have.
pub const EXTRAS: usize = 4;

/// An amount of memory, of cores and of each extra resource.
///
/// Drivers keep each amount below 2^31, so that no sum of sizes can overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceSize {
    pub memory_mb: i64,
    pub vcores: i64,
    /// The extra resources, in the order of [`SchedulerState::extras`](super::SchedulerState::extras).
    pub extras: [i32; EXTRAS],
}

impl ResourceSize {
    pub const ZERO: Self = Self::new(0, 0);
    /// A size that is larger than any cluster, but small enough to add to without overflow.
    pub const UNLIMITED: Self = Self { memory_mb: 1 << 56, vcores: 1 << 56, extras: [1 << 28; EXTRAS] };

    pub const fn new(memory_mb: i64, vcores: i64) -> Self {
        Self { memory_mb, vcores, extras: [0; EXTRAS] }
    }

    /// The amounts as an array: memory, cores, and then the extra resources.
    pub fn amounts(self) -> [i64; 2 + EXTRAS] {
        array::from_fn(|index| match index {
            0 => self.memory_mb,
            1 => self.vcores,
            _ => self.extras[index - 2].into(),
        })
    }

    pub fn from_amounts([memory_mb, vcores, extras @ ..]: [i64; 2 + EXTRAS]) -> Self {
        Self { memory_mb, vcores, extras: extras.map(|amount| amount.clamp(-(1 << 28), 1 << 28) as i32) }
    }

    pub fn map(self, change: impl FnMut(i64) -> i64) -> Self {
        Self::from_amounts(self.amounts().map(change))
    }

    /// Combines two sizes, one resource at a time.
    pub fn zip(self, other: Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        let ours = self.amounts();
        let theirs = other.amounts();
        Self::from_amounts(array::from_fn(|index| combine(ours[index], theirs[index])))
    }

    pub fn times(self, count: i64) -> Self {
        let extras = self.extras.map(|amount| amount.wrapping_mul(count as i32));
        Self { memory_mb: self.memory_mb * count, vcores: self.vcores * count, extras }
    }

    /// Multiplies each resource by `factor`, and drops the fraction.
    pub fn scaled(self, factor: f64) -> Self {
        self.map(|amount| ((amount as f64 * factor) as i64).min(Self::UNLIMITED.memory_mb))
    }

    /// The smaller of the two amounts of each resource.
    pub fn min_each(self, other: Self) -> Self {
        let extras = array::from_fn(|index| self.extras[index].min(other.extras[index]));
        Self { memory_mb: self.memory_mb.min(other.memory_mb), vcores: self.vcores.min(other.vcores), extras }
    }

    /// The larger of the two amounts of each resource.
    pub fn max_each(self, other: Self) -> Self {
        let extras = array::from_fn(|index| self.extras[index].max(other.extras[index]));
        Self { memory_mb: self.memory_mb.max(other.memory_mb), vcores: self.vcores.max(other.vcores), extras }
    }

    /// Whether `room` has at least as much of every resource.
    pub fn fits_in(self, room: Self) -> bool {
        self.memory_mb <= room.memory_mb && self.vcores <= room.vcores && self.extras_fit_in(room)
    }

    pub fn extras_fit_in(self, room: Self) -> bool {
        self.extras.into_iter().zip(room.extras).fold(true, |fits, (amount, room)| fits & (amount <= room))
    }
}

impl Add for ResourceSize {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let extras = array::from_fn(|index| self.extras[index].wrapping_add(other.extras[index]));
        Self { memory_mb: self.memory_mb + other.memory_mb, vcores: self.vcores + other.vcores, extras }
    }
}

impl Sub for ResourceSize {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let extras = array::from_fn(|index| self.extras[index].wrapping_sub(other.extras[index]));
        Self { memory_mb: self.memory_mb - other.memory_mb, vcores: self.vcores - other.vcores, extras }
    }
}

impl AddAssign for ResourceSize {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for ResourceSize {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl std::iter::Sum for ResourceSize {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::ZERO, Add::add)
    }
}

impl From<ResourceSize> for crate::model::resources::Resources {
    fn from(size: ResourceSize) -> Self {
        Self::new(size.memory_mb, size.vcores)
    }
}
