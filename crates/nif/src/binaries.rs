//! Binaries, and the external term format.

use crate::abi::{Array, CTerm, Out};
use crate::env::Env;
use crate::node;
use purlin_term::external::{self, DecodeOptions, EncodeOptions};
use purlin_term::layout::MAX_HEAP_BITS;
use purlin_term::{Bits, Heap, Term, iodata};
use std::borrow::Cow;
use std::ffi::{c_int, c_uint};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

const SAFE: c_uint = 0x2000_0000;

/// An `ErlNifBinary`. It has been at least four words in every version.
#[repr(C)]
pub struct Binary {
    size: usize,
    data: *mut u8,
    /// The `Vec` that the library owns through it, or null if the bytes are a term's.
    block: *mut u8,
    capacity: usize,
}

/// Room for `size` bytes that can become a binary without being moved.
fn room_for(size: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size.checked_add(Bits::PADDING)?).ok()?;
    Some(bytes)
}

impl Binary {
    fn borrowed(bytes: &[u8]) -> Binary {
        Binary { size: bytes.len(), data: bytes.as_ptr().cast_mut(), block: null_mut(), capacity: 0 }
    }

    /// The first `size` bytes of the capacity, whether or not they are set.
    fn owned(bytes: Vec<u8>, size: usize) -> Binary {
        let mut bytes = ManuallyDrop::new(bytes);
        Binary { size, data: bytes.as_mut_ptr(), block: bytes.as_mut_ptr(), capacity: bytes.capacity() }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the library keeps `data` and `size` within the bytes that it was given.
        if self.size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.size) } }
    }

    /// Takes the bytes from the library, if it owns them.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        let block = std::mem::take(&mut self.block);
        (!block.is_null()).then(|| {
            // SAFETY: these are the parts of a `Vec`, and the bytes lie within it.
            unsafe {
                if self.data != block {
                    block.copy_from(self.data, self.size);
                }
                Vec::from_raw_parts(block, self.size, self.capacity)
            }
        })
    }
}

/// Shows a binary in place if it starts at a byte, as nearly all do.
#[inline(always)]
fn in_place(term: CTerm) -> Option<Binary> {
    let (bytes, offset) = term.get().as_binary()?.storage();
    (offset == 0).then(|| Binary::borrowed(bytes))
}

/// Shows iodata as one binary, which lasts as long as the environment's terms.
#[inline(never)]
fn flattened(env: Option<&Env>, data: Term, binary: Out<Binary>) -> c_int {
    let lasting = |bytes: Cow<[u8]>| {
        let binary = Binary::borrowed(&bytes);
        if let Cow::Owned(copy) = bytes {
            env?.keep_bytes(copy);
        }
        Some(binary)
    };
    binary.give(iodata::to_bytes(data).ok().and_then(lasting))
}

/// The bytes of a binary that is known to be aligned.
pub fn bytes_of(binary: Term<'_>) -> &[u8] {
    binary.as_bits().map_or(&[], |bits| bits.storage().0)
}

#[unsafe(no_mangle)]
extern "C" fn enif_inspect_binary(env: Option<&Env>, term: CTerm, binary: Out<Binary>) -> c_int {
    match in_place(term) {
        None if term.get().as_binary().is_some() => flattened(env, term.get(), binary),
        shown => binary.give(shown),
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_inspect_iolist_as_binary(env: Option<&Env>, term: CTerm, binary: Out<Binary>) -> c_int {
    match in_place(term) {
        None => flattened(env, term.get(), binary),
        shown => binary.give(shown),
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_alloc_binary(size: usize, binary: Out<Binary>) -> c_int {
    binary.give(room_for(size).map(|bytes| Binary::owned(bytes, size)))
}

#[unsafe(no_mangle)]
extern "C" fn enif_realloc_binary(binary: &mut Binary, size: usize) -> c_int {
    let Some(mut bytes) = binary.take() else {
        let Some(mut copy) = room_for(size) else { return 0 };
        copy.extend_from_slice(&binary.bytes()[..size.min(binary.size)]);
        *binary = Binary::owned(copy, size);
        return 1;
    };
    let (capacity, before) = (size.saturating_add(Bits::PADDING), bytes.len());
    bytes.truncate(size);
    bytes.shrink_to(capacity);
    let has_room = bytes.try_reserve_exact(capacity - bytes.len()).is_ok();
    *binary = Binary::owned(bytes, if has_room { size } else { before });
    has_room.into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_release_binary(binary: &mut Binary) {
    binary.take();
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_binary(env: &Env, binary: &mut Binary) -> CTerm {
    let heap = env.heap();
    let term = match binary.take() {
        None => return heap.binary(binary.bytes()).into(),
        Some(bytes) if bytes.len() * 8 > MAX_HEAP_BITS => heap.binary_from_vec(bytes),
        Some(bytes) => {
            // The library may go on reading the bytes where they were.
            let term = heap.binary(&bytes);
            env.keep_bytes(bytes);
            term
        }
    };
    binary.data = bytes_of(term).as_ptr().cast_mut();
    term.into()
}

fn unfilled_binary(heap: &Heap, size: usize) -> Option<Term<'_>> {
    if size <= MAX_HEAP_BITS / 8 {
        return Some(heap.bits_with(size * 8, |_| ()));
    }
    let mut bytes = room_for(size)?;
    // SAFETY: there is room, and the library sets the bytes before anything reads them.
    unsafe { bytes.set_len(size) };
    Some(heap.binary_from_vec(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_new_binary(env: &Env, size: usize, term: Out<CTerm>) -> *const u8 {
    let Some(binary) = unfilled_binary(env.heap(), size) else {
        node().abort(format_args!("cannot allocate a binary of {size} bytes"))
    };
    term.set(binary);
    bytes_of(binary).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_sub_binary(env: &Env, binary: CTerm, start: usize, size: usize) -> CTerm {
    let part = binary.get().as_bits().and_then(|bits| bits.slice_bytes(start..start.checked_add(size)?));
    part.map_or_else(|| env.badarg(), |part| env.make(part))
}

#[unsafe(no_mangle)]
extern "C" fn enif_term_to_binary(_: crate::abi::Unused, term: CTerm, binary: Out<Binary>) -> c_int {
    binary.give(external::encode(term.get(), node(), EncodeOptions::default()).ok().map(|bytes| {
        let size = bytes.len();
        Binary::owned(bytes, size)
    }))
}

#[unsafe(no_mangle)]
extern "C" fn enif_binary_to_term(
    env: &Env,
    bytes: Array<u8>,
    size: usize,
    term: Out<CTerm>,
    options: c_uint,
) -> usize {
    if options & !SAFE != 0 {
        return 0;
    }
    let options = DecodeOptions { safe: options == SAFE, ..DecodeOptions::default() };
    external::decode(env.heap(), node(), bytes.first(size), options).map_or(0, |(decoded, used)| {
        term.set(decoded);
        used
    })
}
