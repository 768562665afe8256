//! Encoding from start to end: the options, the buffer, and the forms that the result can take.
//!
//! The bytes go to a buffer that the thread keeps. A long binary is not copied there: the encoder notes
//! where it belongs, so it is copied once or not at all.

use super::write::Pending;
use super::{AtomTable, VERSION, local_checksum, tag};
use crate::{Bits, Error, Heap, Host, ListBuilder, NodeName, Result, Term};
use flate2::{Compress, Compression, FlushCompress, Status};
use std::cell::Cell;
use std::mem::take;

/// Writing or compressing more than this takes long.
const SHORT_BYTES: usize = 1 << 18;
const SHORT_COMPRESSED_BYTES: usize = 1 << 14;
/// A larger buffer is given back after use.
const KEPT_BYTES: usize = 4 << 20;
/// Below this size, noting a binary costs more than copying it.
const SHARED_BYTES: usize = 8 * 1024;
/// Where the checksum of the `local` form ends.
const LOCAL_BODY: usize = 6;

thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

/// How to encode. The default is what `term_to_binary/1` does.
#[derive(Clone, Copy)]
pub struct EncodeOptions {
    /// Below 2, atoms are Latin-1 where they can be; at 0, floats are text.
    pub minor_version: u8,
    /// The zlib level, from 1 to 9, or 0 for none.
    pub compression: u8,
    /// Sorts the keys of every map.
    pub deterministic: bool,
    /// Leaves out this node's name. Only this OS process can decode the result.
    pub local: bool,
}

impl Default for EncodeOptions {
    #[inline]
    fn default() -> Self {
        EncodeOptions { minor_version: 2, compression: 0, deterministic: false, local: false }
    }
}

/// Is passed the rest of the work if that proves long, and must call it.
pub type RunLong<'a> = &'a dyn Fn(&mut dyn FnMut());

/// The term's bytes. Fails with `SystemLimit` if a length does not fit in 32 bits.
pub fn encode(term: Term, host: &dyn Host, options: EncodeOptions) -> Result<Vec<u8>> {
    let mut encoder = Encoder::new(host, options);
    encoder.write_whole(term, &|work| work())?;
    Ok(encoder.take_bytes())
}

/// Terms in the external format, one after the other.
pub struct Encoder<'a, 'p> {
    /// The first `written` bytes are output. The rest is room.
    pub(super) buffer: Vec<u8>,
    pub(super) written: usize,
    pub(super) host: &'a dyn Host,
    pub(super) this_node: Option<NodeName>,
    pub(super) options: EncodeOptions,
    pub(super) atoms: Option<&'a mut AtomTable>,
    /// The least size of a binary that stays out of the buffer.
    pub(super) shares_from: usize,
    /// Such binaries, each with its place in the buffer.
    pub(super) shared: Vec<(usize, Bits<'p>)>,
    pub(super) shared_bytes: usize,
    /// What was left to write at a pause, and how much room the first of it needs.
    pub(super) pending: Vec<Pending<'p>>,
    pub(super) wanted: usize,
    pub(super) is_too_large: bool,
}

impl<'a, 'p> Encoder<'a, 'p> {
    #[inline]
    pub fn new(host: &'a dyn Host, options: EncodeOptions) -> Self {
        Encoder {
            buffer: BUFFER.take(),
            written: 0,
            host,
            this_node: None,
            options,
            atoms: None,
            shares_from: if options.local || options.compression > 0 { usize::MAX } else { SHARED_BYTES },
            shared: Vec::new(),
            shared_bytes: 0,
            pending: Vec::new(),
            wanted: 0,
            is_too_large: false,
        }
    }

    /// Writes each atom that fits in `atoms` as its position there.
    pub fn refer_to(&mut self, atoms: &'a mut AtomTable) {
        self.atoms = Some(atoms);
    }

    /// Has `to_iovec` share every binary that is not on a heap.
    pub fn share_all(&mut self) {
        if self.shares_from == SHARED_BYTES {
            self.shares_from = crate::layout::MAX_HEAP_BITS / 8 + 1;
        }
    }

    /// The size of the output so far.
    #[inline]
    pub fn size(&self) -> usize {
        self.written + self.shared_bytes
    }

    /// Whether some of the output is still in the term's own binaries.
    pub fn shares(&self) -> bool {
        !self.shared.is_empty()
    }

    /// Writes what `term_to_binary` gives.
    #[inline]
    pub fn write_whole(&mut self, term: Term<'p>, run_long: RunLong) -> Result<()> {
        if self.options.local || self.options.compression > 0 {
            return self.write_wrapped(term, run_long);
        }
        self.write_bytes([VERSION]);
        self.write(term, run_long)
    }

    fn write_wrapped(&mut self, term: Term<'p>, run_long: RunLong) -> Result<()> {
        self.write_bytes([VERSION]);
        if self.options.local {
            self.write_bytes([tag::LOCAL, 0, 0, 0, 0]);
        }
        self.write(term, run_long)?;
        let is_long = self.written > SHORT_COMPRESSED_BYTES;
        let mut wrap = || {
            if self.options.local {
                let checksum = local_checksum(&self.buffer[LOCAL_BODY..self.written]);
                self.buffer[2..LOCAL_BODY].copy_from_slice(&checksum.to_be_bytes());
            }
            if let Some(bytes) = compressed(&self.buffer[..self.written], self.options.compression) {
                self.written = bytes.len();
                self.buffer[..bytes.len()].copy_from_slice(&bytes);
            }
        };
        if is_long {
            run_long(&mut wrap)
        } else {
            wrap()
        }
        Ok(())
    }

    /// Starts a tuple, whose elements are the next terms.
    pub fn write_tuple_header(&mut self, arity: u8) {
        self.write_bytes([tag::SMALL_TUPLE, arity]);
    }

    #[inline]
    fn write_bytes<const N: usize>(&mut self, bytes: [u8; N]) {
        if self.buffer.len() < self.written + N {
            self.grow(self.written + N);
        }
        self.written = self.put(self.written, bytes);
    }

    /// Writes a term with no version byte.
    #[inline]
    pub fn write(&mut self, term: Term<'p>, run_long: RunLong) -> Result<()> {
        if self.start(term) && self.shared.is_empty() && !self.is_too_large {
            Ok(())
        } else {
            self.write_rest(run_long)
        }
    }

    fn write_rest(&mut self, run_long: RunLong) -> Result<()> {
        if !self.write_pending(SHORT_BYTES) {
            run_long(&mut || _ = self.write_pending(usize::MAX));
        }
        if self.is_too_large {
            Err(Error::SystemLimit)
        } else {
            Bits::check_len(self.size().saturating_mul(8))
        }
    }

    /// False if the buffer would have to grow past `limit`.
    fn write_pending(&mut self, limit: usize) -> bool {
        while !self.is_too_large
            && let Some(pending) = self.pending.pop()
        {
            let needed = self.written + self.wanted + super::write::ROOM;
            if needed > limit {
                self.pending.push(pending);
                return false;
            }
            if needed > self.buffer.len() {
                self.grow(needed);
            }
            self.wanted = 0;
            self.resume(pending);
        }
        true
    }

    /// Room is zeroed, so it is added in steps. The capacity doubles as usual.
    #[cold]
    fn grow(&mut self, needed: usize) {
        self.buffer.resize(needed + needed.min(SHORT_BYTES / 4), 0);
    }

    /// Shows `visit` each run of the buffer, and the binary that follows it.
    #[inline]
    fn each_run(&self, mut visit: impl FnMut(std::ops::Range<usize>, Option<Bits<'p>>)) {
        let mut from = 0;
        for &(at, bits) in &self.shared {
            visit(from..at, Some(bits));
            from = at;
        }
        visit(from..self.written, None);
    }

    /// The output in one piece, with the spare capacity that a binary needs.
    #[inline]
    pub fn take_bytes(&mut self) -> Vec<u8> {
        if self.written > KEPT_BYTES && self.shared.is_empty() {
            self.buffer.truncate(self.written);
            self.written = 0;
            return take(&mut self.buffer);
        }
        let mut bytes = Vec::with_capacity(self.size() + Bits::PADDING);
        self.each_run(|run, bits| {
            bytes.extend_from_slice(&self.buffer[run]);
            bits.inspect(|bits| bytes.extend_from_slice(bits.storage().0));
        });
        bytes
    }

    /// The output as one binary.
    #[inline]
    pub fn take_binary<'h>(&mut self, heap: &'h Heap) -> Term<'h> {
        let short =
            self.shared.is_empty().then(|| super::build::short_binary(heap, &self.buffer, self.written));
        short.flatten().unwrap_or_else(|| heap.binary_from_vec(self.take_bytes()))
    }

    /// The output as a list of binaries, some of which are the term's own.
    pub fn to_iovec(&self, heap: &'p Heap) -> Term<'p> {
        let (copied, mut list) =
            (heap.binary(&self.buffer[..self.written]).as_bits(), ListBuilder::new(heap));
        self.each_run(|run, bits| {
            let run = copied.filter(|_| !run.is_empty()).and_then(|copied| copied.slice_bytes(run));
            run.into_iter().chain(bits).for_each(|bits| list.push(heap.sub_bits(bits)));
        });
        list.finish()
    }
}

impl Drop for Encoder<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if self.buffer.capacity() <= KEPT_BYTES {
            // The next term shows that it is long by running out of room.
            self.buffer.truncate(SHORT_BYTES);
            BUFFER.set(take(&mut self.buffer));
        }
    }
}

/// The compressed form, unless it is longer.
fn compressed(plain: &[u8], level: u8) -> Option<Vec<u8>> {
    if level == 0 {
        return None;
    }
    let body = &plain[1..];
    let len = u32::try_from(body.len()).ok()?;
    let mut out = Vec::with_capacity(plain.len() + 1);
    out.extend([VERSION, tag::COMPRESSED].into_iter().chain(len.to_be_bytes()));
    let mut stream = Compress::new(Compression::new(level.into()), true);
    let status = stream.compress_vec(body, &mut out, FlushCompress::Finish).ok()?;
    (status == Status::StreamEnd && out.len() <= plain.len()).then_some(out)
}
