//! The places that a depth-first walk has yet to visit.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// A walk that leaves more than this waiting moves its list to the heap.
const NATIVE_PLACES: usize = 128;

/// The memory of a `Worklist`, apart from it so that the list itself can stay in registers.
pub(crate) struct Room<T> {
    native: [MaybeUninit<T>; NATIVE_PLACES],
    spilled: Vec<T>,
}

/// A stack of any depth that starts on the native one.
pub(crate) struct Worklist<'a, T> {
    start: *mut T,
    top: *mut T,
    end: *mut T,
    spilled: &'a mut Vec<T>,
}

impl<T: Copy> Room<T> {
    #[inline(always)]
    pub fn new() -> Self {
        Room { native: [const { MaybeUninit::uninit() }; NATIVE_PLACES], spilled: Vec::new() }
    }

    /// An empty list.
    #[inline(always)]
    pub fn list(&mut self) -> Worklist<'_, T> {
        let room = self.native.as_mut_ptr_range();
        let start = room.start.cast();
        Worklist { start, top: start, end: room.end.cast(), spilled: &mut self.spilled }
    }
}

impl<T: Copy> Worklist<'_, T> {
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if self.top == self.end {
            // SAFETY: the items from `start` to `top` have been written.
            let items =
                unsafe { std::slice::from_raw_parts(self.start, self.top.offset_from_unsigned(self.start)) };
            *self.spilled = with_double_room(items);
            let items = self.spilled.as_mut_ptr_range();
            (self.start, self.top) = (items.start, items.end);
            self.end = items.start.wrapping_add(self.spilled.capacity());
        }
        // SAFETY: `top` is below `end`.
        unsafe { self.top.write(item) };
        self.top = self.top.wrapping_add(1);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        if self.top == self.start {
            return None;
        }
        self.top = self.top.wrapping_sub(1);
        // SAFETY: the items below the former top have been written.
        Some(unsafe { self.top.read() })
    }
}

#[cold]
fn with_double_room<T: Copy>(items: &[T]) -> Vec<T> {
    let mut larger = Vec::with_capacity(2 * items.len());
    larger.extend_from_slice(items);
    larger
}
