//! A set of small numbers that finds its next member without scanning the gaps.

const WORD: usize = u64::BITS as usize;

/// A set of small numbers, with one bit for each number and a second level of bits for skipping empty words.
#[derive(Default)]
pub struct BitSet {
    words: Vec<u64>,
    /// One bit for each word that is not zero.
    summary: Vec<u64>,
    len: usize,
}

impl BitSet {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn contains(&self, number: usize) -> bool {
        self.words.get(number / WORD).is_some_and(|word| word >> (number % WORD) & 1 == 1)
    }

    pub fn set(&mut self, number: usize, present: bool) {
        if self.contains(number) == present {
            return;
        }
        self.len = if present { self.len + 1 } else { self.len - 1 };
        let word = write_bit(&mut self.words, number, present);
        write_bit(&mut self.summary, number / WORD, word != 0);
    }

    /// The first member at or after `start`, wrapping round to the smallest.
    pub fn next_wrapping(&self, start: usize) -> Option<usize> {
        self.next(start).or_else(|| self.next(0))
    }

    /// The first member at or after `start`.
    pub fn next(&self, start: usize) -> Option<usize> {
        next_in_word(&self.words, start).or_else(|| {
            let after = start / WORD + 1;
            let word = (after / WORD..self.summary.len())
                .find_map(|group| next_in_word(&self.summary, after.max(group * WORD)))?;
            next_in_word(&self.words, word * WORD)
        })
    }
}

/// Sets or clears one bit, and returns the new value of the word that holds it.
fn write_bit(words: &mut Vec<u64>, number: usize, value: bool) -> u64 {
    let index = number / WORD;
    let bit = number % WORD;
    if words.len() <= index {
        words.resize(index + 1, 0);
    }
    words[index] = words[index] & !(1 << bit) | u64::from(value) << bit;
    words[index]
}

/// The first set bit at or after `start`, looking only in the word that holds `start`.
fn next_in_word(words: &[u64], start: usize) -> Option<usize> {
    let rest = words.get(start / WORD)? >> (start % WORD);
    (rest != 0).then(|| start + rest.trailing_zeros() as usize)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::scheduler::random::Random;

    #[test]
    fn finds_what_an_ordered_set_finds() {
        let mut random = Random::new(1, 0);
        let mut bits = BitSet::default();
        let mut plain = BTreeSet::new();
        for _ in 0..5_000 {
            // Sparse, so that searches cross empty words and empty groups of words.
            let number = random.index(20_000);
            bits.set(number, true);
            plain.insert(number);
            if plain.len() > 3 {
                let leaving = *plain.iter().nth(random.index(4)).unwrap();
                bits.set(leaving, false);
                plain.remove(&leaving);
            }
            let start = random.index(21_000);
            assert_eq!(bits.next_wrapping(start), plain.range(start..).chain(&plain).next().copied());
            assert_eq!(bits.len(), plain.len());
        }
    }
}
