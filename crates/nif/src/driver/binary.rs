//! Drivers' counted binaries, and vectors of them.

use crate::abi::{Array, Out};
use crate::memory::{enif_alloc, enif_free, enif_realloc};
use crate::node;
use crate::queues::{after, bytes_in};
use libc::iovec;
use purlin_term::layout::MAX_HEAP_BITS;
use purlin_term::{Bits, Handle, Heap, Resource, Result, Term, iodata};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// A block holds the count, the size, and then the bytes. An `ErlDrvBinary` starts at the size.
const WORD: usize = size_of::<usize>();
/// A binary beyond this size gets a place of its own in a vector, as on BEAM. Drivers count on that.
const LONGEST_MERGED: usize = 256;

/// One count of an `ErlDrvBinary`.
#[repr(transparent)]
pub struct Binary(NonNull<usize>);

/// An `ErlDrvBinary` whose count stays the driver's.
pub type Lent = ManuallyDrop<Binary>;

// SAFETY: the count is atomic, and the bytes do not change once they are shared.
unsafe impl Send for Binary {}
// SAFETY: as above.
unsafe impl Sync for Binary {}

/// An `ErlIOVec`.
#[repr(C)]
pub struct Vector {
    count: c_int,
    pub size: usize,
    spans: Array<iovec>,
    binaries: Array<Option<Binary>>,
}

fn block_size(len: usize) -> usize {
    len.saturating_add(2 * WORD + Bits::PADDING)
}

impl Binary {
    /// # Safety
    /// `block` must be null, or have `block_size(len)` bytes from `enif_alloc` and no other user.
    unsafe fn in_block(block: *mut u8, len: usize) -> Option<Binary> {
        let block = NonNull::new(block)?.cast::<usize>();
        // SAFETY: by the contract above.
        unsafe {
            block.cast::<[usize; 2]>().write([1, len]);
            Some(Binary(block.add(1)))
        }
    }

    /// Takes over the count of an `ErlDrvBinary`.
    ///
    /// # Safety
    /// `address` must be that of one, whose count the driver gives up.
    pub unsafe fn from_raw(address: NonNull<u8>) -> Binary {
        Binary(address.cast())
    }

    pub fn copy_of(bytes: &[u8]) -> Binary {
        let Some(binary) = driver_alloc_binary(bytes.len()) else {
            node().abort(format_args!("cannot allocate a binary of {} bytes", bytes.len()))
        };
        // SAFETY: it has room, and nobody else has it yet.
        unsafe { binary.span().iov_base.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        binary
    }

    pub fn lend(&self) -> Lent {
        Lent::new(Binary(self.0))
    }

    fn block(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_sub(1).cast()
    }

    fn count(&self) -> &AtomicIsize {
        // SAFETY: the block starts with it.
        unsafe { &*self.block().cast() }
    }

    pub fn span(&self) -> iovec {
        // SAFETY: the size is there.
        iovec { iov_base: self.0.as_ptr().wrapping_add(1).cast(), iov_len: unsafe { self.0.read() } }
    }

    /// The part at `offset`, if it lies within the binary.
    pub fn part(&self, offset: usize, len: usize) -> Option<iovec> {
        let whole = self.span();
        (offset.checked_add(len)? <= whole.iov_len).then(|| iovec { iov_len: len, ..after(whole, offset) })
    }

    /// The term for a part of it. A long one shares the bytes.
    pub fn term<'p>(&self, heap: &'p Heap, part: iovec) -> Term<'p> {
        if part.iov_len * 8 <= MAX_HEAP_BITS {
            return heap.binary(bytes_in(&part));
        }
        // SAFETY: a driver does not change a binary that it has sent, and the block ends with padding.
        unsafe { heap.held_binary(Handle::new(self.clone()), part.iov_base.cast(), part.iov_len) }
    }
}

impl Resource for Binary {
    fn weight(&self) -> usize {
        self.span().iov_len
    }
}

impl Clone for Binary {
    fn clone(&self) -> Binary {
        self.count().fetch_add(1, AcqRel);
        Binary(self.0)
    }
}

impl Drop for Binary {
    fn drop(&mut self) {
        if self.count().fetch_sub(1, AcqRel) == 1 {
            // SAFETY: that was the last count.
            unsafe { enif_free(self.block()) };
        }
    }
}

/// The bytes of iodata, in the pieces that a vector shows.
pub fn pieces_of(data: Term) -> Result<Vec<Binary>> {
    let (mut pieces, mut merged) = (Vec::new(), Vec::new());
    iodata::for_each(data, |chunk| {
        match chunk {
            iodata::Chunk::Byte(byte) => merged.push(byte),
            iodata::Chunk::Bits(bits) if bits.byte_len() <= LONGEST_MERGED => bits.append_to(&mut merged),
            iodata::Chunk::Bits(bits) => {
                pieces.extend((!merged.is_empty()).then(|| Binary::copy_of(&std::mem::take(&mut merged))));
                pieces.push(Binary::copy_of(&bits.bytes()));
            }
        }
        Ok(())
    })?;
    pieces.extend((!merged.is_empty()).then(|| Binary::copy_of(&merged)));
    Ok(pieces)
}

impl Vector {
    /// It points into both slices, which are as long as each other.
    pub fn new(spans: &mut [iovec], binaries: &mut [Option<Binary>], size: usize) -> Vector {
        Vector {
            count: spans.len() as c_int,
            size,
            spans: spans.as_mut_ptr().into(),
            binaries: binaries.as_mut_ptr().into(),
        }
    }

    /// As `new`, for binaries that are held elsewhere.
    pub fn lending(spans: &mut [iovec], binaries: &mut [Option<Lent>], size: usize) -> Vector {
        Vector {
            binaries: binaries.as_mut_ptr().cast::<Option<Binary>>().into(),
            ..Vector::new(spans, &mut [], size)
        }
    }

    /// The spans that hold anything after the first `skipped` bytes, with their binaries.
    pub fn parts(&self, mut skipped: usize) -> impl Iterator<Item = (iovec, Option<&Binary>)> {
        let count = self.count as usize;
        let binaries = self.binaries.first(if self.binaries.is_null() { 0 } else { count });
        self.spans.first(count).iter().enumerate().filter_map(move |(at, &span)| {
            let here = skipped.min(span.iov_len);
            skipped -= here;
            (here < span.iov_len).then(|| (after(span, here), binaries.get(at).and_then(Option::as_ref)))
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn driver_alloc_binary(len: usize) -> Option<Binary> {
    // SAFETY: the block is new.
    unsafe { Binary::in_block(enif_alloc(block_size(len)), len) }
}

#[unsafe(no_mangle)]
extern "C" fn driver_realloc_binary(binary: Option<Binary>, len: usize) -> Option<Binary> {
    let Some(binary) = binary.map(Lent::new) else { return driver_alloc_binary(len) };
    if binary.count().load(Acquire) == 1 {
        // SAFETY: the driver has the only count.
        return unsafe { Binary::in_block(enif_realloc(binary.block(), block_size(len)), len) };
    }
    let (copy, old) = (driver_alloc_binary(len)?, binary.span());
    // SAFETY: both have so many bytes.
    unsafe { copy.span().iov_base.copy_from(old.iov_base, len.min(old.iov_len)) };
    drop(Lent::into_inner(binary));
    Some(copy)
}

#[unsafe(no_mangle)]
extern "C" fn driver_free_binary(_binary: Option<Binary>) {}

#[unsafe(no_mangle)]
extern "C" fn driver_binary_get_refc(binary: Lent) -> isize {
    binary.count().load(Acquire)
}

#[unsafe(no_mangle)]
extern "C" fn driver_binary_inc_refc(binary: Lent) -> isize {
    binary.count().fetch_add(1, AcqRel) + 1
}

#[unsafe(no_mangle)]
extern "C" fn driver_binary_dec_refc(binary: Lent) -> isize {
    binary.count().fetch_sub(1, AcqRel) - 1
}

/// Returns the number of bytes copied, as BEAM does. Its documentation says the room that is left.
#[unsafe(no_mangle)]
extern "C" fn driver_vec_to_buf(vector: &Vector, buffer: Out<u8>, room: usize) -> usize {
    vector.parts(0).fold(0, |copied, (span, _)| {
        let len = span.iov_len.min(room - copied);
        buffer.set_bytes(copied, &bytes_in(&span)[..len]);
        copied + len
    })
}
