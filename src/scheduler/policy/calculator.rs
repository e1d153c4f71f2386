//! How YARN compares and rounds resource vectors.

use std::cmp::Ordering;

use crate::scheduler::state::resource_size::ResourceSize;

/// A model of YARN's `ResourceCalculator`.
///
/// Several methods take `whole`, the size of the cluster or partition. Shares of a resource are measured against it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calculator {
    /// `DefaultResourceCalculator`: only memory is compared, and only memory has to fit.
    #[default]
    Memory,
    /// `DominantResourceCalculator`: sizes are compared by their largest share of the whole, and every resource has to
    /// fit.
    Dominant,
}

impl Calculator {
    /// Orders two sizes. If `whole` is empty, two sizes tie when each is the larger in some resource.
    #[inline]
    pub fn compare(self, whole: ResourceSize, left: ResourceSize, right: ResourceSize) -> Ordering {
        match self {
            Self::Memory => left.memory_mb.cmp(&right.memory_mb),
            Self::Dominant if whole == ResourceSize::ZERO => right.fits_in(left).cmp(&left.fits_in(right)),
            Self::Dominant if left == right => Ordering::Equal,
            Self::Dominant if whole.memory_mb > 0 && left.memory_mb < right.memory_mb && left.fits_in(right) => {
                Ordering::Less
            }
            Self::Dominant => {
                ranked_shares(whole, left).partial_cmp(&ranked_shares(whole, right)).unwrap_or(Ordering::Equal)
            }
        }
    }

    /// The smaller of two sizes. The result is one of the two, never a mix of their resources.
    pub fn min(self, whole: ResourceSize, left: ResourceSize, right: ResourceSize) -> ResourceSize {
        if self.compare(whole, left, right).is_le() { left } else { right }
    }

    /// The larger of two sizes. The result is one of the two, never a mix of their resources.
    pub fn max(self, whole: ResourceSize, left: ResourceSize, right: ResourceSize) -> ResourceSize {
        if self.compare(whole, left, right).is_ge() { left } else { right }
    }

    pub fn fits(self, size: ResourceSize, room: ResourceSize) -> bool {
        match self {
            Self::Memory => size.memory_mb <= room.memory_mb,
            Self::Dominant => size.fits_in(room),
        }
    }

    /// Whether any resource that this calculator counts is above zero.
    pub fn is_above_zero(self, size: ResourceSize) -> bool {
        !self.fits(size, ResourceSize::ZERO)
    }

    /// `part` divided by `unit`. The result is an `f32` as in YARN, whose order of queues depends on that precision.
    pub fn ratio(self, whole: ResourceSize, part: ResourceSize, unit: ResourceSize) -> f32 {
        match self {
            Self::Memory => part.memory_mb as f32 / unit.memory_mb as f32,
            Self::Dominant => (ranked_shares(whole, part)[0] / ranked_shares(whole, unit)[0]) as f32,
        }
    }

    /// Rounds `size` towards zero, to a multiple of `step`.
    pub fn round_down(self, size: ResourceSize, step: ResourceSize) -> ResourceSize {
        self.round_with(size, step, |amount, step| amount / step * step)
    }

    /// Rounds `size` up to a multiple of `step`.
    pub fn round_up(self, size: ResourceSize, step: ResourceSize) -> ResourceSize {
        self.round_with(size, step, |amount, step| (amount + step - 1) / step * step)
    }

    /// Multiplies `size` by `factor`, and rounds it up to a multiple of `step`. As in YARN, the two calculators round
    /// the fraction of the product differently.
    pub fn multiply_and_round_up(self, size: ResourceSize, factor: f64, step: ResourceSize) -> ResourceSize {
        let scaled = size.map(|amount| match self {
            Self::Memory => (amount as f64 * factor + 0.5) as i64,
            Self::Dominant => ((amount as f64 * factor) as f32).ceil() as i64,
        });
        self.round_up(scaled.min_each(ResourceSize::UNLIMITED), step)
    }

    fn round_with(self, size: ResourceSize, step: ResourceSize, to_multiple: impl Fn(i64, i64) -> i64) -> ResourceSize {
        let rounded = |amount, step| if step > 1 { to_multiple(amount, step) } else { amount };
        let vcores = if self == Self::Dominant { rounded(size.vcores, step.vcores) } else { size.vcores };
        ResourceSize { memory_mb: rounded(size.memory_mb, step.memory_mb), vcores, ..size }
    }
}

/// The share of `whole` that `part` takes in each resource, the largest first. Resources that `whole` lacks come last.
pub fn ranked_shares(whole: ResourceSize, part: ResourceSize) -> [f64; 6] {
    let whole = whole.amounts();
    let part = part.amounts();
    let share = |index: usize| if whole[index] > 0 { part[index] as f64 / whole[index] as f64 } else { f64::MIN };
    let mut shares = std::array::from_fn(share);
    shares.sort_unstable_by(|left: &f64, right| right.total_cmp(left));
    shares
}
