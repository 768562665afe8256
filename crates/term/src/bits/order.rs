//! Equality and order of bitstrings.
#![allow(unsafe_code)]

use super::Bits;
use std::cmp::Ordering;

/// Up to here, a loop over words is quicker than a call to `memcmp`.
const SHORT_BITS: usize = 256;

impl PartialEq for Bits<'_> {
    #[inline(always)]
    fn eq(&self, other: &Bits) -> bool {
        self.len == other.len && self.compare(*other).is_eq()
    }
}

impl Bits<'_> {
    /// Erlang's order: by the first bit that differs, and then by size.
    #[inline(always)]
    pub fn compare(self, other: Bits) -> Ordering {
        let common = self.len.min(other.len);
        let prefixes = if (self.start | other.start).is_multiple_of(8) && common <= SHORT_BITS {
            short_prefixes(self.start / 8, other.start / 8, common)
        } else {
            long_prefixes(self.start, other.start, common)
        };
        prefixes.then(self.len.cmp(&other.len))
    }
}

/// The order of the `len` bits at two byte addresses inside bitstrings.
#[inline(always)]
fn short_prefixes(mut a: usize, mut b: usize, mut len: usize) -> Ordering {
    loop {
        // SAFETY: padding makes eight bytes readable from any byte of a bitstring, or from its end.
        let [left, right] = [a, b].map(|address| u64::from_be_bytes(unsafe { *(address as *const [u8; 8]) }));
        if len <= 64 {
            return left.unbounded_shr(64 - len as u32).cmp(&right.unbounded_shr(64 - len as u32));
        } else if left != right {
            return left.cmp(&right);
        }
        (a, b, len) = (a + 8, b + 8, len - 64);
    }
}

/// The same for bit addresses.
#[inline(never)]
fn long_prefixes(a: usize, b: usize, len: usize) -> Ordering {
    let [a, b] = [a, b].map(|start| Bits { start, len, owner: crate::Term::NIL });
    let (mut done, mut order) = (0, Ordering::Equal);
    if let ((a, 0), (b, 0)) = (a.storage(), b.storage()) {
        (done, order) = (len / 8 * 8, a[..len / 8].cmp(&b[..len / 8]));
    }
    while order.is_eq() && done < len {
        let step = (len - done).min(56);
        let read = |bits: Bits| bits.slice(done, step)?.read(step);
        (done, order) = (done + step, read(a).cmp(&read(b)));
    }
    order
}
