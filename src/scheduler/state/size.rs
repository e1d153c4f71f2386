//! Resource vectors that are cheap enough to copy on every placement.

use std::ops::{AddAssign, SubAssign};

use crate::model::resources::Resources;

/// Drivers keep each dimension below 2^31, so that no sum of them can overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub memory_mb: i64,
    pub vcores: i64,
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Size) {
        self.memory_mb += other.memory_mb;
        self.vcores += other.vcores;
    }
}

impl SubAssign for Size {
    fn sub_assign(&mut self, other: Size) {
        self.memory_mb -= other.memory_mb;
        self.vcores -= other.vcores;
    }
}

impl From<Size> for Resources {
    fn from(size: Size) -> Self {
        Resources::new(size.memory_mb, size.vcores)
    }
}
