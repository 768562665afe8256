//! Accounts for work whose cost grows with the size of a binary.

use purlin_runtime::Context;
use purlin_term::Term;

/// The cost of one byte, in 128ths of a reduction.
#[derive(Clone, Copy)]
pub enum Rate {
    /// Whole words at a time: copying, comparing, searching, CRCs.
    Copy = 1,
    /// A few instructions for each byte.
    Scan = 16,
    /// A list cell for each byte.
    Cell = 32,
}

/// Work above this many reductions leaves the scheduler.
const LONG: usize = 40_000;
const LONG_INTEGER_WORDS: usize = 1024;

impl Rate {
    /// The cost of `bytes`.
    #[inline]
    pub fn reductions(self, bytes: usize) -> usize {
        bytes.saturating_mul(self as usize) / 128
    }
}

/// Charges for `bytes` and does `work`, off the scheduler if that takes long.
#[inline(always)]
pub fn metered<T>(cx: &Context, rate: Rate, bytes: usize, work: impl FnOnce() -> T) -> T {
    cx.charge(rate.reductions(bytes));
    if rate.reductions(bytes) > LONG { long(cx, work) } else { work() }
}

/// Whether dividing or printing such an integer takes long.
#[inline]
pub fn is_long_integer(term: Term) -> bool {
    term.as_big().is_some_and(|big| big.digits.len() > LONG_INTEGER_WORDS)
}

/// Does `work` off the scheduler.
#[cold]
pub fn long<T>(cx: &Context, work: impl FnOnce() -> T) -> T {
    cx.long_work(work)
}
