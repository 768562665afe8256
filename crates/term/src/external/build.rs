//! Makes objects whose parts are read straight into place. One that fails is garbage, which nothing scans.
#![allow(unsafe_code)]

use crate::bits::heap_bits_size;
use crate::layout::{Kind, MAX_HEAP_BITS, TAG_BITS, TAG_BOXED, TAG_CONS};
use crate::{Heap, Result, Term};

const MAX_HEAP_BYTES: usize = MAX_HEAP_BITS / 8;

/// A tuple of what `next` gives.
#[inline(always)]
pub fn tuple<'p>(
    heap: &'p Heap,
    arity: usize,
    mut next: impl FnMut() -> Result<Term<'p>>,
) -> Result<Term<'p>> {
    let object = heap.allocate(1 + arity);
    // SAFETY: the words were just allocated, and the term is made only once all are written.
    unsafe {
        object.write(Kind::Tuple.header(arity));
        for at in 1..=arity {
            object.add(at).write(next()?.bits());
        }
        Ok(Term::from_bits(object as u64 | Kind::Tuple.tag()))
    }
}

/// A list of `len` elements and then a tail, which `next` gives in that order.
#[inline(always)]
pub fn list<'p>(heap: &'p Heap, len: usize, mut next: impl FnMut() -> Result<Term<'p>>) -> Result<Term<'p>> {
    if len == 0 {
        return next();
    }
    let first = heap.allocate(2 * len).cast::<[u64; 2]>();
    // SAFETY: a cell was just allocated for each element, and the term is made only once all are written.
    unsafe {
        let (mut cell, end) = (first, first.add(len));
        while cell < end {
            cell.write([next()?.bits(), cell.add(1) as u64 | TAG_CONS]);
            cell = cell.add(1);
        }
        (*end.sub(1))[1] = next()?.bits();
        Ok(Term::from_bits(first as u64 | TAG_CONS))
    }
}

/// A heap binary of the first `len` of `bytes`, if that is short and enough follow for one move of a fixed size.
#[inline(always)]
pub fn short_binary<'p>(heap: &'p Heap, bytes: &[u8], len: usize) -> Option<Term<'p>> {
    if len <= 16 { moved::<16>(heap, bytes, len) } else { moved::<MAX_HEAP_BYTES>(heap, bytes, len) }
}

#[inline(always)]
fn moved<'p, const N: usize>(heap: &'p Heap, bytes: &[u8], len: usize) -> Option<Term<'p>> {
    let (bytes, size) = (bytes.first_chunk::<N>().filter(|_| len <= N)?, heap_bits_size(len * 8));
    let object = heap.peek(2 + N / 8)?;
    heap.allocate(1 + size);
    // SAFETY: `peek` shows room for all that is written, and the object's own words are now allocated.
    // Bits past the end of a bitstring mean nothing.
    unsafe {
        object.cast::<[u64; 2]>().write([Kind::HeapBits.header(size), (len as u64 * 8) << TAG_BITS]);
        object.add(2).cast::<[u8; N]>().write(*bytes);
        Some(Term::from_bits(object as u64 | TAG_BOXED))
    }
}
