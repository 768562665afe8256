//! Appending many short pieces to a vector.
#![allow(unsafe_code)]

use super::Bits;

const SHORT_BYTES: usize = 16;

/// Writes to a vector's spare capacity through pointers that can stay in registers. It never grows the vector.
pub(crate) struct Spare<'v> {
    bytes: &'v mut Vec<u8>,
    at: *mut u8,
    end: *mut u8,
}

impl<'v> Spare<'v> {
    #[inline(always)]
    pub fn of(bytes: &'v mut Vec<u8>) -> Self {
        let spare = bytes.spare_capacity_mut().as_mut_ptr_range();
        Spare { bytes, at: spare.start.cast(), end: spare.end.cast() }
    }

    /// False if there is no room.
    #[inline(always)]
    pub fn push(&mut self, byte: u8) -> bool {
        let fits = self.at < self.end;
        if fits {
            // SAFETY: the byte is spare.
            unsafe { self.at.write(byte) };
            self.at = self.at.wrapping_add(1);
        }
        fits
    }

    /// False unless it is a short aligned binary and there is room. It takes two fixed-size moves.
    #[inline(always)]
    pub fn push_short(&mut self, bits: Bits) -> bool {
        let len = bits.len / 8;
        let fits = (bits.start | bits.len).is_multiple_of(8)
            && len <= SHORT_BYTES
            && self.at.wrapping_add(SHORT_BYTES) <= self.end;
        if fits {
            let (source, second) = ((bits.start / 8) as *const u8, len.saturating_sub(8));
            // SAFETY: eight bytes are readable from any byte of the binary, and sixteen are spare.
            unsafe {
                *self.at.cast::<[u8; 8]>() = *source.cast();
                *self.at.add(second).cast::<[u8; 8]>() = *source.add(second).cast();
            }
            self.at = self.at.wrapping_add(len);
        }
        fits
    }

    /// Lends the vector, with all that has been pushed.
    #[inline(always)]
    pub fn with_vector<T>(&mut self, with: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        // SAFETY: the bytes up to `at` have been written.
        unsafe { self.bytes.set_len(self.at as usize - self.bytes.as_ptr() as usize) };
        let result = with(self.bytes);
        let spare = self.bytes.spare_capacity_mut().as_mut_ptr_range();
        (self.at, self.end) = (spare.start.cast(), spare.end.cast());
        result
    }
}

impl Drop for Spare<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.with_vector(|_| ());
    }
}
