//! How YARN compares and rounds resource vectors.

use std::cmp::Ordering;

use crate::scheduler::state::size::Size;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calculator {
    /// Only memory is compared, or has to fit.
    #[default]
    Memory,
    /// The largest share of the whole decides, and everything has to fit.
    Dominant,
}

impl Calculator {
    /// Against an empty `whole`, one that is larger here and smaller there is a tie.
    #[inline]
    pub fn compare(self, whole: Size, left: Size, right: Size) -> Ordering {
        match self {
            Self::Memory => left.memory_mb.cmp(&right.memory_mb),
            Self::Dominant if whole == Size::ZERO => right.fits_in(left).cmp(&left.fits_in(right)),
            Self::Dominant if left == right => Ordering::Equal,
            Self::Dominant if whole.memory_mb > 0 && left.memory_mb < right.memory_mb && left.fits_in(right) => {
                Ordering::Less
            }
            Self::Dominant => {
                ranked_shares(whole, left).partial_cmp(&ranked_shares(whole, right)).unwrap_or(Ordering::Equal)
            }
        }
    }

    /// One whole operand, never a mix.
    pub fn min(self, whole: Size, left: Size, right: Size) -> Size {
        if self.compare(whole, left, right).is_le() { left } else { right }
    }

    /// One whole operand, never a mix.
    pub fn max(self, whole: Size, left: Size, right: Size) -> Size {
        if self.compare(whole, left, right).is_ge() { left } else { right }
    }

    pub fn fits(self, size: Size, room: Size) -> bool {
        match self {
            Self::Memory => size.memory_mb <= room.memory_mb,
            Self::Dominant => size.fits_in(room),
        }
    }

    /// Whether any resource that counts is above zero.
    pub fn is_something(self, size: Size) -> bool {
        !self.fits(size, Size::ZERO)
    }

    /// How many times `part` holds `unit`. YARN's order of queues depends on this width.
    pub fn ratio(self, whole: Size, part: Size, unit: Size) -> f32 {
        match self {
            Self::Memory => part.memory_mb as f32 / unit.memory_mb as f32,
            Self::Dominant => (ranked_shares(whole, part)[0] / ranked_shares(whole, unit)[0]) as f32,
        }
    }

    /// To a multiple of `step`, towards zero.
    pub fn down(self, size: Size, step: Size) -> Size {
        self.round(size, step, |amount, step| amount / step * step)
    }

    /// To a multiple of `step`.
    pub fn up(self, size: Size, step: Size) -> Size {
        self.round(size, step, |amount, step| (amount + step - 1) / step * step)
    }

    /// `size` times `factor`, up to a multiple of `step`. The two calculators drop a fraction differently.
    pub fn scale_up(self, size: Size, factor: f64, step: Size) -> Size {
        let scaled = size.map(|amount| match self {
            Self::Memory => (amount as f64 * factor + 0.5) as i64,
            Self::Dominant => ((amount as f64 * factor) as f32).ceil() as i64,
        });
        self.up(scaled.least(Size::UNLIMITED), step)
    }

    fn round(self, size: Size, step: Size, to_multiple: impl Fn(i64, i64) -> i64) -> Size {
        let rounded = |amount, step| if step > 1 { to_multiple(amount, step) } else { amount };
        let vcores = if self == Self::Dominant { rounded(size.vcores, step.vcores) } else { size.vcores };
        Size { memory_mb: rounded(size.memory_mb, step.memory_mb), vcores, ..size }
    }
}

/// The share of each resource that `whole` has, the largest first.
pub fn ranked_shares(whole: Size, part: Size) -> [f64; 6] {
    let whole = whole.amounts();
    let part = part.amounts();
    let share = |index: usize| if whole[index] > 0 { part[index] as f64 / whole[index] as f64 } else { f64::MIN };
    let mut shares = std::array::from_fn(share);
    shares.sort_unstable_by(|left: &f64, right| right.total_cmp(left));
    shares
}
