//! Plain memory, from the runtime's own allocator.

use std::alloc::{self, Layout};
use std::ptr::null_mut;

/// Each block starts with its size, which the allocator wants back, in as many bytes as keep what
/// follows aligned for any C type.
const HEADER: usize = 16;

fn layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(HEADER)?, HEADER).ok()
}

/// # Safety
/// `block` must be null or have been allocated with `layout`.
unsafe fn hand_out(block: *mut u8, layout: Layout) -> *mut u8 {
    if block.is_null() {
        return block;
    }
    // SAFETY: the block has room for its header.
    unsafe {
        block.cast::<usize>().write(layout.size());
        block.add(HEADER)
    }
}

/// # Safety
/// `data` must have come from `hand_out`.
unsafe fn block_of(data: *mut u8) -> (*mut u8, Layout) {
    // SAFETY: the header is before the data.
    unsafe {
        let block = data.sub(HEADER);
        (block, Layout::from_size_align_unchecked(block.cast::<usize>().read(), HEADER))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn enif_alloc(size: usize) -> *mut u8 {
    // SAFETY: the layout is not empty.
    let data = layout(size).map_or(null_mut(), |layout| unsafe { hand_out(alloc::alloc(layout), layout) });
    if !data.is_null() {
        // On BEAM a block starts with what is left of the allocator's links. Libraries that forget to set their
        // first field, as ejabberd's cache does with its capacity, work there only because that is a large number.
        // SAFETY: the block has `size` bytes.
        unsafe { data.write_bytes(0x7f, size.min(size_of::<usize>())) };
    }
    data
}

/// # Safety
/// `data` must be null or come from `enif_alloc`, and is not used again unless this fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn enif_realloc(data: *mut u8, size: usize) -> *mut u8 {
    if data.is_null() {
        return enif_alloc(size);
    }
    // SAFETY: the library got `data` from here.
    layout(size).map_or(null_mut(), |wanted| unsafe {
        let (block, layout) = block_of(data);
        hand_out(alloc::realloc(block, layout, wanted.size()), wanted)
    })
}

/// # Safety
/// `data` must be null or come from `enif_alloc`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn enif_free(data: *mut u8) {
    if !data.is_null() {
        // SAFETY: by the contract above.
        unsafe {
            let (block, layout) = block_of(data);
            alloc::dealloc(block, layout);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn driver_alloc(size: usize) -> *mut u8 {
    enif_alloc(size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_realloc(data: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the contract is the same.
    unsafe { enif_realloc(data, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn driver_free(data: *mut u8) {
    // SAFETY: the contract is the same.
    unsafe { enif_free(data) }
}
