//! Seeded draws that are the same on every machine.

use rand_core::Rng;
use rand_pcg::Pcg64;

pub struct Random(Pcg64);

impl Random {
    /// Streams of one seed are independent, so that drawing from one does not shift another.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(Pcg64::new(seed.into(), stream.into()))
    }

    /// Uniform in `0..bound`; 0 if that is empty.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    pub fn index(&mut self, length: usize) -> usize {
        self.below(length as u64) as usize
    }

    /// Exponential, with a mean of 1.
    pub fn exponential(&mut self) -> f64 {
        const STEPS: u64 = 1 << f64::MANTISSA_DIGITS;
        -libm::log((self.below(STEPS) + 1) as f64 / STEPS as f64)
    }
}
