//! I/O vectors and queues, which share the binaries that they are made of.

use crate::abi::{Array, CTerm, Out};
use crate::binaries::{Binary, bytes_of};
use crate::env::Env;
use libc::iovec;
use purlin_term::{OwnedTerm, Term};
use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::Arc;

const NORMAL: c_int = 1;

/// A binary that vectors and queues point into.
type Chunk = Arc<OwnedTerm>;

/// The start of an `ErlNifIOVec`.
#[repr(C)]
struct Vector {
    count: c_int,
    size: usize,
    spans: *const iovec,
    /// One for each span; null in a vector that the library has filled in itself.
    chunks: *const Option<Chunk>,
    flags: c_int,
    /// In place of `small_iov`: what `enif_free_iovec` frees.
    storage: *mut Storage,
}

/// All that a vector points at, and the vector itself unless the library has room for it.
struct Storage {
    spans: Vec<iovec>,
    chunks: Vec<Option<Chunk>>,
    vector: Option<Vector>,
}

/// Bytes that wait, each span with the `C` that holds it.
pub struct Spans<C> {
    spans: VecDeque<iovec>,
    chunks: VecDeque<C>,
    size: usize,
}

// SAFETY: the spans point into the chunks.
unsafe impl<C: Send> Send for Spans<C> {}

/// An `ErlNifIOQueue`.
type Queue = Spans<Chunk>;

pub fn span_of(bytes: &[u8]) -> iovec {
    iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
}

/// The bytes of a span that a library has passed, or that a chunk holds.
pub fn bytes_in(span: &iovec) -> &[u8] {
    Array::from(span.iov_base.cast::<u8>()).first(span.iov_len)
}

pub fn after(span: iovec, skipped: usize) -> iovec {
    iovec { iov_base: span.iov_base.wrapping_byte_add(skipped), iov_len: span.iov_len - skipped }
}

fn chunk_from(bytes: Vec<u8>) -> Chunk {
    Arc::new(OwnedTerm::build(|heap| heap.binary_from_vec(bytes)))
}

fn chunk_of(binary: Term) -> Option<Chunk> {
    Some(match binary.as_bytes()? {
        Cow::Borrowed(_) => Arc::new(OwnedTerm::new(binary)),
        Cow::Owned(aligned) => chunk_from(aligned),
    })
}

/// With room to spare, the elements are not moved again until as many have been added.
fn contiguous<T>(elements: &mut VecDeque<T>) -> &mut [T] {
    if !elements.as_slices().1.is_empty() {
        elements.reserve(elements.len());
    }
    elements.make_contiguous()
}

impl<C> Default for Spans<C> {
    fn default() -> Self {
        Spans { spans: VecDeque::new(), chunks: VecDeque::new(), size: 0 }
    }
}

impl<C> Spans<C> {
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn push_back(&mut self, span: iovec, chunk: C) {
        if span.iov_len > 0 {
            self.size += span.iov_len;
            self.spans.push_back(span);
            self.chunks.push_back(chunk);
        }
    }

    pub fn push_front(&mut self, span: iovec, chunk: C) {
        if span.iov_len > 0 {
            self.size += span.iov_len;
            self.spans.push_front(span);
            self.chunks.push_front(chunk);
        }
    }

    /// Drops `count` bytes if there are so many, and gives the size that is left.
    pub fn skip(&mut self, mut count: usize) -> Option<usize> {
        self.size = self.size.checked_sub(count)?;
        while let Some(span) = self.spans.front_mut().filter(|_| count > 0) {
            let here = count.min(span.iov_len);
            (*span, count) = (after(*span, here), count - here);
            if span.iov_len == 0 {
                self.spans.pop_front();
                self.chunks.pop_front();
            }
        }
        Some(self.size)
    }

    pub fn as_slices(&mut self) -> (&mut [iovec], &mut [C]) {
        (contiguous(&mut self.spans), contiguous(&mut self.chunks))
    }

    /// The spans as C takes them, with their number: null if there are none.
    pub fn peek(&mut self) -> (*const iovec, c_int) {
        let (spans, _) = self.as_slices();
        (if spans.is_empty() { std::ptr::null() } else { spans.as_ptr() }, spans.len() as c_int)
    }
}

impl Queue {
    fn push_bytes(&mut self, bytes: Vec<u8>, skipped: usize) {
        let chunk = chunk_from(bytes);
        self.push_back(after(span_of(bytes_of(chunk.get())), skipped), chunk);
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_inspect_iovec(
    env: Option<&Env>,
    limit: usize,
    list: CTerm,
    tail: Out<CTerm>,
    result: &mut *mut Vector,
) -> c_int {
    let mut elements = list.get().elements();
    let chunks: Option<Vec<Chunk>> = elements.by_ref().take(limit.max(1)).map(chunk_of).collect();
    let Some(mut chunks) = chunks.filter(|_| elements.rest().is_list()) else { return 0 };
    chunks.retain(|chunk| !bytes_of(chunk.get()).is_empty());
    let spans: Vec<_> = chunks.iter().map(|chunk| span_of(bytes_of(chunk.get()))).collect();
    let mut storage =
        Box::new(Storage { spans, chunks: chunks.into_iter().map(Some).collect(), vector: None });
    let vector = Vector {
        count: storage.spans.len() as c_int,
        size: storage.spans.iter().map(|span| span.iov_len).sum(),
        spans: storage.spans.as_ptr(),
        chunks: storage.chunks.as_ptr(),
        flags: 0,
        storage: if env.is_none() { &raw mut *storage } else { null_mut() },
    };
    if result.is_null() {
        *result = storage.vector.insert(vector);
    } else {
        // SAFETY: the library has room for a vector there.
        unsafe { result.write(vector) };
    }
    match env {
        Some(env) => env.keep(storage),
        None => std::mem::forget(storage),
    }
    tail.give(Some(elements.rest()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_free_iovec(vector: *mut Vector) {
    // SAFETY: the vector came from `enif_inspect_iovec`, and is not used again.
    unsafe {
        if !(*vector).storage.is_null() {
            drop(Box::from_raw((*vector).storage));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_create(options: c_int) -> Option<Box<Queue>> {
    (options == NORMAL).then(Box::default)
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_destroy(_queue: Option<Box<Queue>>) {}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_size(queue: &Queue) -> usize {
    queue.size
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_enq_binary(queue: &mut Queue, binary: &mut Binary, skipped: usize) -> c_int {
    let bytes = binary.take().unwrap_or_else(|| binary.bytes().to_vec());
    (skipped <= bytes.len()).then(|| queue.push_bytes(bytes, skipped)).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_enqv(queue: &mut Queue, vector: &Vector, mut skipped: usize) -> c_int {
    if skipped > vector.size {
        return 0;
    }
    for at in 0..vector.count as usize {
        // SAFETY: the vector has so many spans, and as many chunks if it has any.
        let (span, chunk) = unsafe {
            (*vector.spans.add(at), vector.chunks.as_ref().and_then(|_| (*vector.chunks.add(at)).clone()))
        };
        let here = skipped.min(span.iov_len);
        let span = after(span, here);
        skipped -= here;
        match chunk {
            Some(chunk) => queue.push_back(span, chunk),
            None if span.iov_len == 0 => {}
            None => queue.push_bytes(bytes_in(&span).into(), 0),
        }
    }
    1
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_deq(queue: &mut Queue, count: usize, size: Out<usize>) -> c_int {
    size.give(queue.skip(count))
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_peek(queue: &mut Queue, count: Out<c_int>) -> *const iovec {
    let (spans, len) = queue.peek();
    count.set(len);
    spans
}

#[unsafe(no_mangle)]
extern "C" fn enif_ioq_peek_head(env: &Env, queue: &Queue, size: Out<usize>, head: Out<CTerm>) -> c_int {
    let Some((span, chunk)) = queue.spans.front().zip(queue.chunks.front()) else { return 0 };
    let start = span.iov_base.addr().wrapping_sub(bytes_of(chunk.get()).as_ptr().addr());
    let part =
        chunk.copy_to(env.heap()).as_bits().and_then(|bits| bits.slice_bytes(start..start + span.iov_len));
    size.set(span.iov_len);
    head.give(part.map(|part| env.make(part)))
}
