//! Iodata as the slices of one write: short pieces are copied together, and long ones stay in place.

use purlin_runtime::process::with_scratch;
use purlin_term::iodata::{self, Chunk};
use purlin_term::{BinaryQueue, Bits, Result, Term};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::cell::Cell;
use std::io::IoSlice;

/// Up to this size, copying a piece costs less than a slice of its own.
const LONGEST_COPIED: usize = 512;
/// Room in front of the data for a packet's length.
const HEADROOM: usize = 4;
const LARGEST_SPARE: usize = 256 * 1024;

/// The external form of the term that a sender wants back in its reply.
pub type Tag = SmallVec<[u8; 48]>;

// Lent to the message that is being made, so that a send allocates nothing.
thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

pub struct Message<'p> {
    copied: Vec<u8>,
    /// Where the message starts in `copied`.
    start: usize,
    long: SmallVec<[Long<'p>; 4]>,
    long_bytes: usize,
}

struct Long<'p> {
    /// How much of `copied` comes before it.
    after: usize,
    bytes: &'p [u8],
    /// The binary that holds them, which a queue can share.
    bits: Option<Bits<'p>>,
}

/// The size of the tag that `bytes` start with, and of its length, if all of it is there.
fn tag_len(bytes: &[u8]) -> Option<usize> {
    Some(2 + usize::from(u16::from_be_bytes(*bytes.first_chunk()?))).filter(|&len| len <= bytes.len())
}

impl Default for Message<'_> {
    #[inline]
    fn default() -> Self {
        Message { copied: SPARE.take(), start: 0, long: SmallVec::new(), long_bytes: 0 }
    }
}

impl Drop for Message<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.copied.capacity() <= LARGEST_SPARE {
            self.copied.clear();
            SPARE.set(std::mem::take(&mut self.copied));
        }
    }
}

impl<'p> Message<'p> {
    /// Fills a message that is empty.
    #[inline]
    pub fn gather(&mut self, data: Term<'p>) -> Result<()> {
        self.start = HEADROOM;
        self.copied.extend_from_slice(&[0; HEADROOM]);
        let Message { copied, long, long_bytes, .. } = self;
        iodata::gather(data, copied, |chunk, copied| {
            if let Chunk::Bits(bits) = chunk
                && bits.byte_len() > LONGEST_COPIED
                && let Cow::Borrowed(bytes) = bits.bytes()
                && tag_len(&copied[HEADROOM..]).is_some()
            {
                long.push(Long { after: copied.len(), bytes, bits: Some(bits) });
                *long_bytes += bytes.len();
            } else {
                chunk.append_to(copied);
            }
            Ok(())
        })
    }

    fn push_long(&mut self, bytes: &'p [u8]) {
        self.long.push(Long { after: self.copied.len(), bytes, bits: None });
        self.long_bytes += bytes.len();
    }

    /// Appends a packet's pieces after their length in `header_size` bytes.
    pub fn push_packet(&mut self, header_size: usize, pieces: impl Iterator<Item = &'p [u8]> + Clone) {
        let len: usize = pieces.clone().map(<[u8]>::len).sum();
        self.copied.extend_from_slice(&(len as u32).to_be_bytes()[HEADROOM - header_size..]);
        pieces.for_each(|piece| match piece.len() {
            ..=LONGEST_COPIED => self.copied.extend_from_slice(piece),
            _ => self.push_long(piece),
        });
    }

    pub fn len(&self) -> usize {
        self.copied.len() - self.start + self.long_bytes
    }

    /// Takes off the tag, which comes first, after its length.
    pub fn take_tag(&mut self) -> Option<Tag> {
        let end = self.start + tag_len(&self.copied[self.start..])?;
        Some(Tag::from_slice(&self.copied[std::mem::replace(&mut self.start, end) + 2..end]))
    }

    /// Puts the length of gathered data in front of it, in `size` bytes.
    pub fn prefix_length(&mut self, size: usize) {
        let length = (self.len() as u32).to_be_bytes();
        self.start -= size;
        self.copied[self.start..][..size].copy_from_slice(&length[HEADROOM - size..]);
    }

    fn each_piece<'a>(&'a self, mut visit: impl FnMut(&'a [u8], Option<Bits<'p>>)) {
        let mut from = self.start;
        for long in &self.long {
            if long.after > from {
                visit(&self.copied[from..long.after], None);
            }
            visit(long.bytes, long.bits);
            from = long.after;
        }
        if from < self.copied.len() {
            visit(&self.copied[from..], None);
        }
    }

    pub fn slices(&self) -> SmallVec<[IoSlice<'_>; 8]> {
        let mut slices = SmallVec::new();
        self.each_piece(|bytes, _| slices.push(IoSlice::new(bytes)));
        slices
    }

    /// Queues all but the first `written` bytes.
    pub fn enqueue(&self, mut written: usize, queue: &mut BinaryQueue) {
        with_scratch(|heap| {
            self.each_piece(|bytes, bits| {
                let skipped = written.min(bytes.len());
                written -= skipped;
                let shared = bits.and_then(|bits| bits.slice_bytes(skipped..bytes.len()));
                let binary =
                    shared.map_or_else(|| heap.binary(&bytes[skipped..]), |bits| heap.sub_bits(bits));
                // It refuses only what is no list of binaries.
                let _ = queue.push_all(heap.list([binary]));
            });
        });
    }
}
