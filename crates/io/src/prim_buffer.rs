//! The NIFs of `prim_buffer`: the byte queues behind read-ahead and delayed writes.

use parking_lot::Mutex;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, BinaryQueue, Error, FromTerm, Handle, Resource, Result, Term, atom};
use std::sync::atomic::{AtomicBool, Ordering};

const BYTES_PER_REDUCTION: usize = 128;

#[derive(Default)]
struct Buffer {
    queue: Mutex<BinaryQueue>,
    /// A lock that only Erlang code takes.
    claimed: AtomicBool,
}

impl Resource for Buffer {}

/// A buffer as an argument, borrowed so that no count changes.
struct Borrowed<'p>(&'p Buffer);

impl<'p> FromTerm<'p> for Borrowed<'p> {
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.as_resource().map(Borrowed)
    }
}

#[bif(prim_buffer:new/0, effect = Writes, needs = Nothing)]
fn new() -> Handle<Buffer> {
    Handle::new(Buffer::default())
}

#[bif(prim_buffer:size/1, effect = Reads, needs = Nothing)]
fn size(Borrowed(buffer): Borrowed) -> usize {
    buffer.queue.lock().len()
}

#[bif(prim_buffer:peek_head/1, effect = Reads, needs = Nothing)]
fn peek_head<'p>(cx: &'p Context, Borrowed(buffer): Borrowed) -> Result<Term<'p>> {
    buffer.queue.lock().head(cx).ok_or(Error::Badarg)
}

#[bif(prim_buffer:copying_read/2, effect = Writes, needs = Nothing)]
fn copying_read<'p>(cx: &'p Context, Borrowed(buffer): Borrowed, count: usize) -> Result<Term<'p>> {
    let binary = buffer.queue.lock().take(cx, count).ok_or(Error::Badarg)?;
    cx.charge(count / BYTES_PER_REDUCTION);
    Ok(binary)
}

#[bif(prim_buffer:write/2, effect = Writes, needs = Nothing)]
fn write(Borrowed(buffer): Borrowed, binaries: Term) -> Result<Atom> {
    buffer.queue.lock().push_all(binaries).map(|()| Atom::OK)
}

#[bif(prim_buffer:skip/2, effect = Writes, needs = Nothing)]
fn skip(Borrowed(buffer): Borrowed, count: usize) -> Result<Atom> {
    let mut queue = buffer.queue.lock();
    if count > queue.len() {
        return Err(Error::Badarg);
    }
    queue.skip(count);
    Ok(Atom::OK)
}

#[bif(prim_buffer:find_byte_index/2, effect = Reads, needs = Nothing)]
fn find_byte_index<'p>(cx: &'p Context, Borrowed(buffer): Borrowed, needle: u8) -> Term<'p> {
    let mut index = 0;
    let found = buffer.queue.lock().chunks().any(|chunk| {
        let at = memchr::memchr(needle, chunk);
        index += at.unwrap_or(chunk.len());
        at.is_some()
    });
    cx.charge(index / BYTES_PER_REDUCTION);
    if found { cx.term((Atom::OK, index)) } else { atom!(not_found).into() }
}

#[bif(prim_buffer:try_lock/1, effect = Writes, needs = Nothing)]
fn try_lock(Borrowed(buffer): Borrowed) -> Atom {
    if buffer.claimed.swap(true, Ordering::Acquire) { atom!(busy) } else { atom!(acquired) }
}

#[bif(prim_buffer:unlock/1, effect = Writes, needs = Nothing)]
fn unlock(cx: &Context, Borrowed(buffer): Borrowed) -> Result<Atom> {
    if buffer.claimed.swap(false, Ordering::Release) {
        Ok(Atom::OK)
    } else {
        Err(cx.error(atom!(lock_order_violation)))
    }
}
