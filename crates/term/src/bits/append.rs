//! Appending to a bitstring in place, and writing one a word at a time.
//!
//! A buffer never moves. Of all the terms that share it, only one that ends where it is filled, on the
//! heap that made it, may write on.
#![allow(unsafe_code)]

use super::*;

const FIRST_APPEND_BYTES: usize = 256;

impl Bits<'_> {
    /// The size of the buffer that holds it, with any room to append. Nothing if it lies on a heap.
    pub fn buffer_bytes(self) -> Option<usize> {
        Some(match self.owner.shared()? {
            Shared::Bytes(bytes) if bytes.is_empty() => bytes.capacity().saturating_sub(PADDING),
            Shared::Bytes(bytes) => bytes.len(),
            _ => self.byte_len(),
        })
    }

    /// The bit address up to which it may be appended to in place, if at all.
    #[inline]
    fn append_limit(self) -> Option<usize> {
        let (Some(Kind::Buffer), &[_, filled, limit]) = (self.owner.boxed_kind(), self.owner.words()) else {
            return None;
        };
        (filled == tagged(self.start + self.len) && limit != 0).then_some((limit >> TAG_BITS) as usize)
    }

    /// Whether it is short and cannot be appended to in place, so that a join had better copy it.
    #[inline]
    pub(super) fn is_short_piece(self) -> bool {
        self.len <= MAX_HEAP_BITS && self.append_limit().is_none()
    }

    /// An empty base usually starts a loop, and a short one a single join that needs no buffer.
    #[inline]
    pub(crate) fn wants_buffer(self, extra: usize) -> bool {
        !self.is_short_piece() || self.len == 0 || self.len + extra > MAX_HEAP_BITS
    }
}

/// Writes bits into the room after a position, a word at a time. What lies past them is spoilt.
pub(crate) struct Writer {
    /// Bit addresses.
    at: usize,
    limit: usize,
}

impl Writer {
    /// Writes the low `len` bits of `value`, at most 56, if there is room.
    #[inline(always)]
    pub fn word(&mut self, value: u64, len: usize) -> Option<()> {
        (len <= 56 && self.at + len <= self.limit).then(|| {
            let (byte, used) = ((self.at / 8) as *mut u8, self.at % 8);
            // SAFETY: the room is padded, and the bits before the position are kept.
            unsafe {
                let kept = if used == 0 { 0 } else { u64::from(*byte >> (8 - used)) << (64 - used) };
                *byte.cast() = (kept | value << 8 << (56 - len) >> used).to_be_bytes();
            }
            self.at += len;
        })
    }

    /// Writes `bits` if there is room, and both they and the position are at a whole byte.
    #[inline(always)]
    pub fn bits(&mut self, bits: Bits) -> Option<()> {
        ((self.at | bits.start).is_multiple_of(8) && self.at + bits.len <= self.limit).then(|| {
            let (source, target, len) =
                ((bits.start / 8) as *const u8, (self.at / 8) as *mut u8, bits.byte_len());
            // SAFETY: both are padded, and the source ends where the room starts at the latest.
            unsafe {
                if bits.len > MAX_HEAP_BITS {
                    target.copy_from(source, len);
                } else {
                    (0..len)
                        .step_by(8)
                        .for_each(|at| *target.add(at).cast::<[u8; 8]>() = *source.add(at).cast());
                }
            }
            self.at += bits.len;
        })
    }
}

impl Heap {
    /// An empty binary with room to append `bytes` in place.
    pub fn appendable(&self, bytes: usize) -> Term<'_> {
        self.sub_bits(self.append_buffer(bytes))
    }

    fn append_buffer(&self, capacity: usize) -> Bits<'_> {
        self.charge(capacity / BYTES_PER_REDUCTION);
        let mut bytes = Vec::<u8>::with_capacity(capacity + PADDING);
        let start = bytes.as_mut_ptr() as usize * 8;
        let owner =
            self.counted(Kind::Buffer, Shared::bytes(bytes), [tagged(start), tagged(start + capacity * 8)]);
        Bits { start, len: 0, owner }
    }

    /// `base` followed by `extra` bits, which `fill` writes from the given bit offset. If `base` came
    /// from this function and nothing has been appended to it yet, its bytes are not copied.
    #[inline]
    pub fn append<'p>(
        &'p self,
        base: Bits<'p>,
        extra: usize,
        fill: impl FnOnce(&mut [u8], usize),
    ) -> Term<'p> {
        let bits = self.room_after(base, extra);
        let end = bits.start + bits.len;
        // SAFETY: the buffer has this room, which no bitstring covers, and only this heap may write there.
        fill(
            unsafe { std::slice::from_raw_parts_mut((end / 8) as *mut u8, (end % 8 + extra).div_ceil(8)) },
            end % 8,
        );
        self.claim_room(bits, extra)
    }

    /// `base`, or a copy of it, in a buffer of this heap that has room for `extra` more bits.
    #[inline(always)]
    fn room_after<'p>(&'p self, base: Bits<'p>, extra: usize) -> Bits<'p> {
        let in_place = base.append_limit().is_some_and(|limit| base.start + base.len + extra <= limit);
        if in_place { base } else { self.with_room(base, extra) }
    }

    /// Extends what `room_after` returned over the `extra` bits, which have been written.
    #[inline(always)]
    fn claim_room<'p>(&'p self, bits: Bits<'p>, extra: usize) -> Term<'p> {
        let len = bits.len + extra;
        // SAFETY: the owner is a buffer of this heap.
        unsafe { address_in(bits.owner.bits()).add(field::BUFFER_FILLED).write(tagged(bits.start + len)) };
        self.sub_bits(Bits { len, ..bits })
    }

    #[cold]
    fn with_room<'p>(&'p self, base: Bits<'p>, extra: usize) -> Bits<'p> {
        let buffer = self.append_buffer(((base.len + extra).div_ceil(8) * 2).max(FIRST_APPEND_BYTES));
        // SAFETY: the new buffer is larger than `base`, and nothing else refers to it.
        base.copy_to(
            unsafe { std::slice::from_raw_parts_mut((buffer.start / 8) as *mut u8, base.byte_len()) },
            0,
        );
        Bits { len: base.len, ..buffer }
    }

    /// `base` followed by the `extra` bits that `write` writes. `None` if that gives up or writes fewer.
    #[inline(always)]
    pub(crate) fn write_bits<'p>(
        &'p self,
        base: Option<Bits<'p>>,
        extra: usize,
        write: impl FnOnce(&mut Writer) -> Option<()>,
    ) -> Option<Term<'p>> {
        let write_after = |copied: Option<Bits>, at: usize, len: usize| {
            let mut writer = Writer { at, limit: at + len };
            copied.map_or(Some(()), |bits| writer.bits(bits))?;
            write(&mut writer).filter(|()| writer.at == writer.limit)
        };
        if let Some(base) = base.filter(|base| base.wants_buffer(extra)) {
            let bits = self.room_after(base, extra);
            write_after(None, bits.start + bits.len, extra)?;
            return Some(self.claim_room(bits, extra));
        }
        let len = base.map_or(0, Bits::bit_len) + extra;
        if len > MAX_HEAP_BITS {
            self.charge(len / 8 / BYTES_PER_REDUCTION);
            let mut bytes = Vec::<u8>::with_capacity(len.div_ceil(8) + PADDING);
            write_after(base, bytes.as_mut_ptr() as usize * 8, len)?;
            // SAFETY: the writer has written these bytes.
            unsafe { bytes.set_len(len.div_ceil(8)) };
            return Some(self.bits_from_vec(bytes, len));
        }
        // The word after the bitstring is its padding.
        let object = self.allocate(2 + heap_bits_size(len));
        write_after(base, object.wrapping_add(field::HEAP_BYTES) as usize * 8, len)?;
        // SAFETY: the words were just allocated, and the writer has written the bits.
        unsafe {
            object.cast::<[u64; 2]>().write([Kind::HeapBits.header(heap_bits_size(len)), tagged(len)]);
            Some(Term::from_bits(object as u64 | TAG_BOXED))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_append_to_the_same_base_leaves_the_first_alone() {
        let heap = Heap::new();
        let push = |base: Term<'_>, byte| {
            let bytes = heap.append(base.as_bits().unwrap(), 8, |target, _| target[0] = byte).as_bytes();
            bytes.unwrap().into_owned()
        };
        let base = heap.append(heap.binary(b"a").as_bits().unwrap(), 8, |target, _| target[0] = b'b');
        let first = heap.append(base.as_bits().unwrap(), 8, |target, _| target[0] = b'c');
        assert_eq!(push(base, b'd'), b"abd");
        assert_eq!(*first.as_bytes().unwrap(), *b"abc");
    }
}
