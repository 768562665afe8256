//! What a function's profiling code has seen. Threads update it with no lock, so it is only a hint.

use hashbrown::HashMap;
use purlin_term::layout::{ATOM, Kind, TAG_BITS, TAG_FLOAT, TAG_MASK, TAG_SMALL, TAG_TUPLE};
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

pub struct Feedback {
    /// Calls until the profiling code enters `Gate::Profiled`.
    pub countdown: AtomicI32,
    /// By instruction: how often a label was reached, or a test was passed.
    counts: Box<[AtomicU32]>,
    /// By instruction, and the number that it gives to each value that it watches.
    witnesses: Mutex<HashMap<(u32, u8), Box<Witness>>>,
}

/// The bits that have been one, those that have been zero, and the last word.
type Witness = [AtomicU64; 3];

/// What all the words that came by have in common.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seen {
    ones: u64,
    zeros: u64,
    last: u64,
}

impl Feedback {
    pub fn new(function: &purlin_beam::Function) -> Feedback {
        let counts = (0..function.instruction_count).map(|_| AtomicU32::new(0)).collect();
        Feedback { countdown: 0.into(), counts, witnesses: Mutex::default() }
    }

    pub(crate) fn counter(&self, instruction: usize) -> usize {
        self.counts[instruction].as_ptr() as usize
    }

    pub(crate) fn count(&self, instruction: usize) -> u32 {
        self.counts[instruction].load(Relaxed)
    }

    /// The address of three words, which stay for as long as this does.
    pub(crate) fn witness(&self, instruction: usize, number: u8) -> usize {
        let mut all = self.witnesses.lock().unwrap_or_else(PoisonError::into_inner);
        all.entry((instruction as u32, number)).or_default().as_ptr() as usize
    }

    pub(crate) fn seen(&self, instruction: usize, number: u8) -> Seen {
        let all = self.witnesses.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(&(instruction as u32, number)).map_or_else(Seen::default, |witness| {
            let [ones, zeros, last] = witness.each_ref().map(|word| word.load(Relaxed));
            Seen { ones, zeros, last }
        })
    }
}

impl Seen {
    /// Whether there were words, and all had these bits under `mask`.
    fn has(self, mask: u64, bits: u64) -> bool {
        self.ones & mask == bits && self.zeros & mask == !bits & mask
    }

    pub fn is_small(self) -> bool {
        self.has(TAG_MASK, TAG_SMALL)
    }

    pub fn is_natural(self) -> bool {
        self.has(TAG_MASK | 1 << 63, TAG_SMALL)
    }

    pub fn is_below_64(self) -> bool {
        self.has(!(63 << TAG_BITS), 0)
    }

    pub fn is_float(self) -> bool {
        self.has(TAG_MASK, TAG_FLOAT)
    }

    pub fn is_tuple(self) -> bool {
        self.has(TAG_MASK, TAG_TUPLE)
    }

    /// Of the headers of bitstrings.
    pub fn is_never_match(self) -> bool {
        self.has(Kind::Match as u64 ^ Kind::Slice as u64, 0)
    }

    pub fn is_atom(self) -> bool {
        self.has(0xFF, ATOM.into())
    }

    /// The word, if it was always the same. It did come by, even if updates were lost.
    pub fn constant(self) -> Option<u64> {
        self.has(u64::MAX, self.last).then_some(self.last)
    }
}
