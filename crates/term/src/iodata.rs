//! Iolists and bitstring lists: nested lists of bytes and bitstrings, whose tails may be bitstrings.

use crate::bits::Spare;
use crate::worklist::Room;
use crate::{Bits, Error, Heap, Result, Term, copy_bits};
use std::borrow::Cow;
use std::cell::Cell;

/// Results up to this size are gathered in one pass, without being measured first.
pub const SCRATCH_BYTES: usize = 64 * 1024;

thread_local!(static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

/// A leaf of an iolist.
#[derive(Clone, Copy)]
pub enum Chunk<'p> {
    Byte(u8),
    Bits(Bits<'p>),
}

/// Visits the leaves of nested lists in order. A leaf is an element or tail that is not a list, and
/// `visit` is told whether it is an element.
#[inline(always)]
pub fn for_each_leaf<'p, E>(
    term: Term<'p>,
    mut visit: impl FnMut(Term<'p>, bool) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let mut room = Room::new();
    let (mut tails, mut rest) = (room.list(), term);
    loop {
        while let Some((head, tail)) = rest.as_cons() {
            rest = tail;
            if head.is_cons() {
                if !tail.is_nil() {
                    tails.push(tail);
                }
                rest = head;
            } else if !head.is_nil() {
                visit(head, true)?;
            }
        }
        if !rest.is_nil() {
            visit(rest, false)?;
        }
        let Some(tail) = tails.pop() else { return Ok(()) };
        rest = tail;
    }
}

/// Visits the chunks of a bitstring or bitstring list in order.
#[inline(always)]
pub fn for_each_bits<'p>(term: Term<'p>, mut visit: impl FnMut(Chunk<'p>) -> Result<()>) -> Result<()> {
    for_each_leaf(
        term,
        #[inline(always)]
        |leaf, is_element| visit(Chunk::of_bits(leaf, is_element)?),
    )
}

/// Visits the chunks of iodata in order. Each is whole bytes.
#[inline(always)]
pub fn for_each<'p>(term: Term<'p>, mut visit: impl FnMut(Chunk<'p>) -> Result<()>) -> Result<()> {
    for_each_leaf(
        term,
        #[inline(always)]
        |leaf, is_element| visit(Chunk::of(leaf, is_element)?),
    )
}

/// Appends to `target` the elements up to `GREATEST` and the short binaries, while it has room for them.
/// Each other leaf goes to `other` in its turn, as in `for_each_leaf`.
#[inline(always)]
pub fn gather_leaves<'p, const GREATEST: u8, E>(
    term: Term<'p>,
    target: &mut Vec<u8>,
    mut other: impl FnMut(Term<'p>, bool, &mut Vec<u8>) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let mut spare = Spare::of(target);
    for_each_leaf(
        term,
        #[inline(always)]
        |leaf, is_element| {
            let is_done = match leaf.as_bits() {
                Some(bits) => spare.push_short(bits),
                None => match leaf.as_small() {
                    Some(byte) if is_element && byte as u64 <= GREATEST.into() => spare.push(byte as u8),
                    _ => false,
                },
            };
            if is_done { Ok(()) } else { spare.with_vector(|target| other(leaf, is_element, target)) }
        },
    )
}

/// As `gather_leaves`, for iodata.
#[inline(always)]
pub fn gather<'p>(
    term: Term<'p>,
    target: &mut Vec<u8>,
    mut other: impl FnMut(Chunk<'p>, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    gather_leaves::<{ u8::MAX }, _>(term, target, |leaf, is_element, target| {
        other(Chunk::of(leaf, is_element)?, target)
    })
}

/// Lends an empty vector that the thread keeps, unless it grows far past `SCRATCH_BYTES`.
#[inline(always)]
pub fn with_scratch<T>(with: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let mut scratch = SCRATCH.take();
    let result = with(&mut scratch);
    if scratch.capacity() <= 2 * SCRATCH_BYTES {
        scratch.clear();
        SCRATCH.set(scratch);
    }
    result
}

impl<'p> Chunk<'p> {
    #[inline(always)]
    fn of_bits(leaf: Term<'p>, is_element: bool) -> Result<Self> {
        match leaf.as_small() {
            Some(byte @ 0..=255) if is_element => Ok(Chunk::Byte(byte as u8)),
            _ => leaf.as_bits().map(Chunk::Bits).ok_or(Error::Badarg),
        }
    }

    #[inline(always)]
    fn of(leaf: Term<'p>, is_element: bool) -> Result<Self> {
        match Chunk::of_bits(leaf, is_element)? {
            Chunk::Bits(bits) if !bits.is_binary() => Err(Error::Badarg),
            chunk => Ok(chunk),
        }
    }

    /// Appends a chunk of iodata.
    #[inline]
    pub fn append_to(self, target: &mut Vec<u8>) {
        match self {
            Chunk::Byte(byte) => target.push(byte),
            Chunk::Bits(bits) => bits.append_to(target),
        }
    }

    #[inline]
    pub fn bit_len(self) -> usize {
        match self {
            Chunk::Byte(_) => 8,
            Chunk::Bits(bits) => bits.bit_len(),
        }
    }

    #[inline(always)]
    fn copy_to(self, target: &mut [u8], at: usize) {
        match self {
            Chunk::Byte(byte) if at.is_multiple_of(8) => target[at / 8] = byte,
            Chunk::Byte(byte) => copy_bits(&[byte], 0, target, at, 8),
            Chunk::Bits(bits) => bits.copy_to(target, at),
        }
    }
}

/// The number of bytes in iodata.
pub fn size(term: Term) -> Result<usize> {
    measure(term).map(|(bytes, _)| bytes)
}

/// The numbers of bytes and of chunks in iodata.
#[inline]
pub fn measure(term: Term) -> Result<(usize, usize)> {
    let (mut bytes, mut chunks) = (0usize, 0);
    for_each(
        term,
        #[inline(always)]
        |chunk| {
            bytes = bytes.checked_add(chunk.bit_len() / 8).ok_or(Error::SystemLimit)?;
            chunks += 1;
            Ok(())
        },
    )?;
    Ok((bytes, chunks))
}

/// Appends the bytes of iodata. After an error, `target` may hold some of them.
pub fn append_to(term: Term, target: &mut Vec<u8>) -> Result<()> {
    append_up_to(term, target, usize::MAX)
}

/// Fails with `SystemLimit` rather than make room in `target` for more than `limit` bytes.
#[inline(never)]
fn append_up_to(term: Term, target: &mut Vec<u8>, limit: usize) -> Result<()> {
    gather(term, target, |chunk, target| {
        (target.len() + chunk.bit_len() / 8 <= limit)
            .then(|| chunk.append_to(target))
            .ok_or(Error::SystemLimit)
    })
}

/// The bytes of iodata, borrowed if it is one aligned binary.
#[inline]
pub fn to_bytes(term: Term<'_>) -> Result<Cow<'_, [u8]>> {
    match unwrapped(term).as_bytes() {
        Some(bytes) => Ok(bytes),
        None => flatten(term).map(Cow::Owned),
    }
}

/// Iodata as one binary.
pub fn to_binary<'p>(heap: &'p Heap, term: Term<'p>) -> Result<Term<'p>> {
    to_binary_if_quick(heap, term)?.map_or_else(|| Ok(heap.binary_from_vec(flatten(term)?)), Ok)
}

/// Iodata as one binary, unless that takes more than a short copy.
#[inline]
pub fn to_binary_if_quick<'p>(heap: &'p Heap, term: Term<'p>) -> Result<Option<Term<'p>>> {
    if unwrapped(term).as_binary().is_some() {
        return Ok(Some(unwrapped(term)));
    }
    with_scratch(|scratch| {
        let gathered = append_up_to(term, scratch, SCRATCH_BYTES);
        heap.charge(scratch.len() / 256);
        match gathered {
            Err(Error::SystemLimit) => Ok(None),
            gathered => gathered.map(|()| Some(heap.binary(scratch))),
        }
    })
}

/// The bytes of iodata whose `size` is known, with room to become a binary without being moved.
pub fn flatten_sized(term: Term, size: usize) -> Result<Vec<u8>> {
    Bits::check_len(size.saturating_mul(8))?;
    let mut bytes = Vec::with_capacity(size + Bits::PADDING);
    append_to(term, &mut bytes)?;
    Ok(bytes)
}

/// A bitstring list as one bitstring.
pub fn to_bitstring<'p>(heap: &'p Heap, term: Term<'p>) -> Result<Term<'p>> {
    let mut len = 0usize;
    for_each_bits(term, |chunk| {
        len = len.saturating_add(chunk.bit_len());
        Bits::check_len(len)
    })?;
    let mut copied = Ok(());
    let bitstring = heap.bits_with(len, |target| {
        let mut at = 0;
        copied = for_each_bits(term, |chunk| {
            chunk.copy_to(target, at);
            at += chunk.bit_len();
            Ok(())
        });
    });
    copied.map(|()| bitstring)
}

/// The element of a list of one, else the term.
#[inline]
fn unwrapped(term: Term) -> Term {
    term.as_cons().filter(|(_, tail)| tail.is_nil()).map_or(term, |(head, _)| head)
}

fn flatten(term: Term) -> Result<Vec<u8>> {
    flatten_sized(term, size(term)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_and_size_do_not_matter() {
        let heap = Heap::new();
        for depth in [1, 32, 128, 129, 200_000] {
            let tail = heap.binary(b"z");
            let deep =
                (0..depth).fold(Term::NIL, |inner, _| heap.cons(heap.cons(Term::small(97), inner), tail));
            let expected = [b"a".repeat(depth), b"z".repeat(depth)].concat();
            assert_eq!(size(deep), Ok(2 * depth));
            assert_eq!(to_binary(&heap, deep).unwrap().as_bytes().unwrap(), expected);
            assert_eq!(to_bitstring(&heap, deep).unwrap().as_bytes().unwrap(), expected);
        }
    }

    #[test]
    fn only_bytes_and_binaries_are_iodata() {
        let heap = Heap::new();
        let one = Term::small(1);
        for bad in [one, heap.cons(one, one), heap.list([256]), heap.list([heap.bits_with(3, |_| ())])] {
            assert_eq!(size(bad), Err(Error::Badarg));
        }
    }
}
