//! Bitstrings: reading, slicing and building.
//!
//! Eight bytes can be read from any byte of a bitstring, because heaps and buffers are padded.
#![allow(unsafe_code)]

mod append;
mod copy;
mod order;
mod spare;

pub(crate) use append::Writer;
pub use copy::copy_bits;
pub(crate) use spare::Spare;

use crate::layout::*;
use crate::shared::Shared;
use crate::{Error, Handle, Heap, Resource, Result, Term};
use copy::copy_bytes;
use std::borrow::Cow;
use std::ops::Range;

const PADDING: usize = 8;
const BYTES_PER_REDUCTION: usize = 1000;

/// A run of bits inside a bitstring.
#[derive(Clone, Copy)]
pub struct Bits<'p> {
    /// The bit address of the first bit.
    start: usize,
    len: usize,
    /// The heap bitstring or buffer that holds the bytes.
    owner: Term<'p>,
}

impl<'p> Term<'p> {
    #[inline(always)]
    pub fn as_bits(self) -> Option<Bits<'p>> {
        let (object, untag) = (address_in(self.bits()), |word: u64| (word >> TAG_BITS) as usize);
        // SAFETY: a boxed term has a header. A bitstring has a size and a readable word after it, and
        // one that is not raw has an owner too.
        unsafe {
            (self.tag() == TAG_BOXED && *object as u8 & BITSTRING_BIT != 0).then(|| {
                let (len, is_on_heap) = (untag(*object.add(field::BIT_SIZE)), is_raw(*object));
                let start = std::hint::select_unpredictable(
                    is_on_heap,
                    object.add(field::HEAP_BYTES) as usize * 8,
                    untag(*object.add(field::SLICE_END)).wrapping_sub(len),
                );
                let owner = if is_on_heap { self } else { Term::from_bits(*object.add(field::SLICE_OWNER)) };
                Bits { start, len, owner }
            })
        }
    }

    /// Moves a match past its first `bits`. Does nothing to any other term, or if too few are left.
    #[inline]
    pub fn advance_match(self, bits: usize) {
        if let (Some(Kind::Match), [left, ..]) = (self.boxed_kind(), self.words())
            && let Some(left) = ((left >> TAG_BITS) as usize).checked_sub(bits)
        {
            // SAFETY: a match belongs to one process, and a smaller size keeps it inside its owner.
            unsafe { address_in(self.bits()).add(field::BIT_SIZE).write(tagged(left)) };
        }
    }

    /// A bitstring of whole bytes.
    #[inline]
    pub fn as_binary(self) -> Option<Bits<'p>> {
        self.as_bits().filter(|bits| bits.is_binary())
    }

    /// The bytes of a binary, copied only if it starts inside a byte.
    #[inline]
    pub fn as_bytes(self) -> Option<Cow<'p, [u8]>> {
        self.as_binary().map(Bits::bytes)
    }
}

impl<'p> Bits<'p> {
    /// Spare capacity that lets a `Vec` become a binary without being moved.
    pub const PADDING: usize = PADDING;

    /// `SystemLimit` if a bitstring of `len` bits would exceed the machine's memory and swap.
    #[inline]
    pub fn check_len(len: usize) -> Result<()> {
        #[cold]
        fn machine_bytes() -> usize {
            let info = rustix::system::sysinfo();
            (info.totalram + info.totalswap) as usize * info.mem_unit as usize
        }
        if len <= 8 << 28 || len / 8 <= machine_bytes() { Ok(()) } else { Err(Error::SystemLimit) }
    }

    #[inline]
    pub fn bit_len(self) -> usize {
        self.len
    }

    /// Bytes needed to hold it.
    #[inline]
    pub fn byte_len(self) -> usize {
        self.len.div_ceil(8)
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        self.len.is_multiple_of(8)
    }

    /// The bytes that hold the bits, and the first bit's offset in them, counted from the top.
    #[inline]
    pub fn storage(self) -> (&'p [u8], usize) {
        let offset = self.start % 8;
        let len = if self.len == 0 { 0 } else { (offset + self.len).div_ceil(8) };
        // SAFETY: the bits lie inside the owner, which lives for `'p`.
        (unsafe { std::slice::from_raw_parts((self.start / 8) as *const u8, len) }, offset)
    }

    /// The bits from a byte's top, a last partial byte filled with zeros. Borrowed if whole and aligned.
    #[inline]
    pub fn bytes(self) -> Cow<'p, [u8]> {
        if (self.start | self.len).is_multiple_of(8) {
            self.storage().0.into()
        } else {
            self.realigned().into()
        }
    }

    /// Appends its `bytes` to `target`.
    #[inline]
    pub fn append_to(self, target: &mut Vec<u8>) {
        target.extend_from_slice(&self.bytes());
    }

    fn realigned(self) -> Vec<u8> {
        let mut bytes = vec![0; self.byte_len()];
        self.copy_to(&mut bytes, 0);
        bytes
    }

    /// Writes the bits at bit `offset` of `target`.
    #[inline]
    pub fn copy_to(self, target: &mut [u8], offset: usize) {
        let (source, source_offset) = self.storage();
        copy_bits(source, source_offset, target, offset, self.len);
    }

    /// `len` bits from bit `offset`, if they are all there.
    #[inline]
    pub fn slice(self, offset: usize, len: usize) -> Option<Bits<'p>> {
        (offset.checked_add(len)? <= self.len).then(|| Bits { start: self.start + offset, len, ..self })
    }

    /// The bytes in `range`, if they are all there.
    #[inline]
    pub fn slice_bytes(self, range: Range<usize>) -> Option<Bits<'p>> {
        self.slice(range.start.checked_mul(8)?, range.end.checked_sub(range.start)?.checked_mul(8)?)
    }

    /// The first `len` bits, at most 56, as a big-endian number.
    #[inline]
    pub fn read(self, len: usize) -> Option<u64> {
        (len <= self.len.min(56)).then(|| {
            // SAFETY: padding makes eight bytes readable from any byte of a bitstring, or from its end.
            let word = u64::from_be_bytes(unsafe { *((self.start / 8) as *const [u8; 8]) });
            (word << (self.start % 8)) >> 8 >> (56 - len)
        })
    }

    /// Whether a resource holds the bytes. Then even a short copy keeps it, since a NIF may ask for it.
    #[inline]
    pub(crate) fn is_of_resource(self) -> bool {
        matches!(self.owner.shared(), Some(Shared::Resource { .. }))
    }

    /// The resource that holds the bytes, if it is a `T`.
    pub fn holder<T: Resource>(self) -> Option<&'p T> {
        self.owner.as_resource()
    }

    /// The size in bytes of all that it keeps alive.
    pub fn referenced_bytes(self) -> usize {
        match self.owner.shared() {
            _ if self.is_short_piece() => self.byte_len(),
            Some(Shared::Bytes(bytes)) if bytes.is_empty() => bytes.capacity() - PADDING,
            Some(Shared::Bytes(bytes)) => bytes.len(),
            _ => self.byte_len(),
        }
    }

    /// The words of a heap bitstring of these bits, with its header.
    #[inline]
    pub(crate) fn heap_words(self) -> usize {
        1 + heap_bits_size(self.len)
    }

    /// Writes a heap bitstring of these bits, which are at most `MAX_HEAP_BITS`.
    ///
    /// # Safety
    /// `object` must have room for `heap_words`.
    #[inline]
    pub(crate) unsafe fn write_heap_bits(self, object: *mut u64) {
        let size = heap_bits_size(self.len);
        // SAFETY: by the contract above; bits past the end of a bitstring mean nothing.
        let words = unsafe {
            object.write(Kind::HeapBits.header(size));
            std::slice::from_raw_parts_mut(object.add(1), size)
        };
        words[0] = tagged(self.len);
        let mut from = self.start / 8;
        if self.start.is_multiple_of(8) {
            for word in &mut words[1..] {
                // SAFETY: `from` is a byte of the bitstring, so eight are readable.
                *word = unsafe { (from as *const u64).read_unaligned() };
                from += 8;
            }
        } else {
            self.copy_to(bytes_of(&mut words[1..]), 0);
        }
    }
}

/// The bits of a slice that is better copied by value.
///
/// # Safety
/// `object` must be a slice or a match. Its owner may have been moved by a collection that is under way.
#[inline(always)]
pub(crate) unsafe fn short_slice<'p>(object: *const u64) -> Option<Bits<'p>> {
    // SAFETY: the owner's first word is its header or its new address, and its bytes stay until the end.
    unsafe {
        let [_, len, end, owner] = *object.cast::<[u64; field::SLICE_WORDS]>();
        if len > tagged(MAX_HEAP_BITS) {
            return None;
        }
        let first = *address_in(owner);
        let owner = Term::from_bits(if is_header(first) { owner } else { first });
        let bits = Bits { start: ((end - len) >> TAG_BITS) as usize, len: (len >> TAG_BITS) as usize, owner };
        (!bits.is_of_resource()).then_some(bits)
    }
}

#[inline]
const fn tagged(bits: usize) -> u64 {
    (bits as u64) << TAG_BITS
}

/// Words after the header of a heap bitstring.
pub(crate) const fn heap_bits_size(bits: usize) -> usize {
    1 + bits.div_ceil(64)
}

fn bytes_of(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: the same memory, and any bytes are valid words.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), words.len() * 8) }
}

impl Heap {
    /// A binary with a copy of `bytes`.
    #[inline]
    pub fn binary(&self, bytes: &[u8]) -> Term<'_> {
        if bytes.len() * 8 <= MAX_HEAP_BITS {
            return self.bits_with(bytes.len() * 8, |target| copy_bytes(bytes, target));
        }
        let mut copy = Vec::with_capacity(bytes.len() + PADDING);
        copy.extend_from_slice(bytes);
        self.binary_from_vec(copy)
    }

    /// The list of `bytes` in front of `tail`, with its cells in one block.
    #[inline]
    pub fn byte_list<'p>(&'p self, bytes: &[u8], tail: Term<'p>) -> Term<'p> {
        if bytes.is_empty() {
            return tail;
        }
        let cells = self.allocate(2 * bytes.len()).cast::<[u64; 2]>();
        // SAFETY: a cell was just allocated for each byte, and each is set to a small integer and a list.
        unsafe {
            for (at, &byte) in bytes.iter().enumerate() {
                cells.add(at).write([tagged(byte.into()), cells.add(at + 1) as u64 + TAG_CONS]);
            }
            (*cells.add(bytes.len() - 1))[1] = tail.bits();
            Term::from_bits(cells as u64 | TAG_CONS)
        }
    }

    /// A binary that takes over `bytes`. With eight bytes of spare capacity they are not moved.
    pub fn binary_from_vec(&self, bytes: Vec<u8>) -> Term<'_> {
        let len = bytes.len() * 8;
        self.bits_from_vec(bytes, len)
    }

    /// A bitstring of the first `len` bits of `bytes`.
    pub fn bits_from_vec(&self, mut bytes: Vec<u8>, len: usize) -> Term<'_> {
        assert!(len <= bytes.len() * 8);
        if len <= MAX_HEAP_BITS {
            return self.bits_with(len, |target| copy_bits(&bytes, 0, target, 0, len));
        }
        bytes.truncate(len.div_ceil(8));
        bytes.reserve_exact(PADDING);
        if bytes.capacity() > bytes.len() + bytes.len() / 4 + PADDING {
            bytes.shrink_to(bytes.len() + PADDING);
        }
        let start = bytes.as_ptr() as usize * 8;
        let owner = self.counted(Kind::Buffer, Shared::bytes(bytes), [0, 0]);
        self.sub_bits(Bits { start, len, owner })
    }

    /// A binary of the `len` bytes at `start`, which keeps `holder` alive.
    ///
    /// # Safety
    /// While `holder` lives, the bytes must not change, and `Bits::PADDING` more must be readable.
    pub unsafe fn held_binary<T: Resource>(
        &self,
        holder: Handle<T>,
        start: *const u8,
        len: usize,
    ) -> Term<'_> {
        let owner = holder.into_buffer(self);
        self.sub_bits(Bits { start: start as usize * 8, len: len * 8, owner })
    }

    /// A bitstring of `len` bits, zeroed and then set by `fill`.
    #[inline]
    pub fn bits_with(&self, len: usize, fill: impl FnOnce(&mut [u8])) -> Term<'_> {
        let byte_len = len.div_ceil(8);
        if len <= MAX_HEAP_BITS {
            return self.raw(Kind::HeapBits, heap_bits_size(len), |words| {
                words[0] = tagged(len);
                fill(&mut bytes_of(&mut words[1..])[..byte_len]);
            });
        }
        self.charge(byte_len / BYTES_PER_REDUCTION);
        let mut bytes = vec![0; byte_len + PADDING];
        fill(&mut bytes[..byte_len]);
        self.bits_from_vec(bytes, len)
    }

    /// A bitstring of `bits`. If a short one survives a collection, it gets a copy of them there, so that
    /// it does not keep a long one alive.
    #[inline(always)]
    pub fn sub_bits<'p>(&'p self, bits: Bits<'p>) -> Term<'p> {
        let [len, end] = [bits.len, bits.start + bits.len].map(|bits| Term::small(bits as i64));
        self.draft_from(Kind::Slice, &[&[len, end, bits.owner]]).finish()
    }
}
