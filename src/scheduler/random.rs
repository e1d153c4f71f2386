//! Seeded random numbers that are the same on every machine.

use rand_core::Rng;
use rand_pcg::Pcg64;

/// A generator of random numbers whose sequence depends only on its seed and stream.
pub struct Random(Pcg64);

impl Random {
    /// The streams of one seed are independent, so drawing from one stream does not change the numbers of another.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(Pcg64::new(seed.into(), stream.into()))
    }

    /// Draws a number uniformly from `0..bound`. Returns 0 if `bound` is 0.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// Draws an index into a list of `length` items. Returns 0 if the list is empty.
    pub fn index(&mut self, length: usize) -> usize {
        self.below(length as u64) as usize
    }

    /// Draws a number from the exponential distribution with a mean of 1.
    pub fn exponential(&mut self) -> f64 {
        const STEPS: u64 = 1 << f64::MANTISSA_DIGITS;
        -libm::log((self.below(STEPS) + 1) as f64 / STEPS as f64)
    }
}
