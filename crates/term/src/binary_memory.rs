//! The bytes held by all shared binaries. Each thread keeps a share of the sum.

use crate::Seats;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

static SHARES: Seats = Seats::new();
static OF_THE_UNSEATED: AtomicUsize = AtomicUsize::new(0);

/// The sum wraps, so a negated number takes bytes away.
#[inline]
pub(crate) fn add(bytes: usize) {
    match SHARES.own() {
        Some(own) => own.store(own.load(Relaxed).wrapping_add(bytes), Relaxed),
        None => drop(OF_THE_UNSEATED.fetch_add(bytes, Relaxed)),
    }
}

/// Bytes held by all shared binaries.
pub fn binary_memory() -> usize {
    let sum =
        SHARES.all().fold(OF_THE_UNSEATED.load(Relaxed), |sum, share| sum.wrapping_add(share.load(Relaxed)));
    // One thread's release can be seen before another's allocation.
    sum.cast_signed().max(0).cast_unsigned()
}
