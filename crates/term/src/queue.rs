//! A queue of bytes that shares the binaries it is given.

use crate::{Error, Heap, OwnedTerm, Result, Term};
use std::borrow::Cow;
use std::collections::VecDeque;

/// Bytes in order of arrival, held outside any heap.
#[derive(Default)]
pub struct BinaryQueue {
    /// Each is aligned and not empty.
    binaries: VecDeque<OwnedTerm>,
    /// Bytes already taken from the first.
    taken: usize,
    len: usize,
}

impl BinaryQueue {
    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds a proper list of binaries, or nothing if it is not one.
    pub fn push_all(&mut self, binaries: Term) -> Result<()> {
        if !binaries.as_list().is_some_and(|list| list.iter().all(|binary| binary.as_binary().is_some())) {
            return Err(Error::Badarg);
        }
        for binary in binaries.elements() {
            let bytes: Cow<[u8]> = binary.decode()?;
            self.len += bytes.len();
            match bytes {
                _ if bytes.is_empty() => {}
                Cow::Borrowed(_) => self.binaries.push_back(OwnedTerm::new(binary)),
                Cow::Owned(aligned) => {
                    self.binaries.push_back(OwnedTerm::build(|heap| heap.binary_from_vec(aligned)))
                }
            }
        }
        Ok(())
    }

    /// The bytes, one binary at a time.
    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let binaries = self.binaries.iter().filter_map(|binary| binary.get().as_bits());
        binaries.enumerate().map(|(at, bits)| &bits.storage().0[if at == 0 { self.taken } else { 0 }..])
    }

    /// The first of `chunks` as a binary.
    pub fn head<'p>(&self, heap: &'p Heap) -> Option<Term<'p>> {
        let bits = self.binaries.front()?.copy_to(heap).as_bits()?;
        Some(heap.sub_bits(bits.slice_bytes(self.taken..bits.byte_len())?))
    }

    /// Drops up to `count` bytes from the front.
    pub fn skip(&mut self, count: usize) {
        let count = count.min(self.len);
        self.len -= count;
        self.taken += count;
        while let Some(len) = self.binaries.front().and_then(|first| Some(first.get().as_bits()?.byte_len()))
            && len <= self.taken
        {
            self.taken -= len;
            self.binaries.pop_front();
        }
    }

    /// Takes `count` bytes from the front as a new binary, if it holds that many.
    pub fn take<'p>(&mut self, heap: &'p Heap, count: usize) -> Option<Term<'p>> {
        if count > self.len {
            return None;
        }
        let binary = heap.bits_with(count * 8, |mut target| {
            for chunk in self.chunks() {
                let (now, later) = target.split_at_mut(chunk.len().min(target.len()));
                now.copy_from_slice(&chunk[..now.len()]);
                target = later;
                if target.is_empty() {
                    break;
                }
            }
        });
        self.skip(count);
        Some(binary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_out_in_order_across_binaries() {
        let heap = Heap::new();
        let unaligned = heap.sub_bits(heap.binary(&[0x11; 101]).as_bits().unwrap().slice(1, 800).unwrap());
        let mut queue = BinaryQueue::default();
        assert_eq!(queue.push_all(heap.list([unaligned, Term::OK])), Err(Error::Badarg));
        queue.push_all(heap.list([heap.binary(b"abc"), heap.binary(b""), unaligned])).unwrap();
        queue.skip(1);
        assert_eq!(*queue.head(&heap).unwrap().as_bytes().unwrap(), *b"bc");
        assert_eq!(*queue.take(&heap, 3).unwrap().as_bytes().unwrap(), *b"bc\x22");
        assert!(queue.take(&heap, 100).is_none());
        assert_eq!(*queue.take(&heap, 99).unwrap().as_bytes().unwrap(), [0x22; 99]);
        assert!(queue.is_empty() && queue.head(&heap).is_none());
    }
}
