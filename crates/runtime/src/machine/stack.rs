//! A process's stack, which starts small and grows by copying. Nothing points into it.
//!
//! A minor collection leaves no young term in any frame that it has scanned. It replaces the return
//! addresses of a few of them with a barrier, and the next collection stops at the first that is left.
#![allow(unsafe_code)]

use super::Machine;
use super::record::Record;
use crate::Context;
use purlin_compiler::STACK_MARGIN;
use purlin_term::Word;
use std::mem::MaybeUninit;

const FIRST_WORDS: usize = 32;
/// A waiting process keeps a stack up to this size, however little it uses.
const KEPT_WORDS: usize = 256;
/// Barriers go this many frames down, and then each time four times as far.
const FIRST_BARRIER: usize = 16;

pub(crate) struct Stack {
    memory: Box<[MaybeUninit<u64>]>,
    /// While the process is not running.
    pub pointer: *mut u64,
    /// The return address that each barrier replaces and the words from there down, the deepest first.
    barriers: Vec<(usize, usize)>,
}

// SAFETY: the pointer leads into the stack's own memory.
unsafe impl Send for Stack {}

impl Default for Stack {
    fn default() -> Self {
        Stack { memory: Box::default(), pointer: std::ptr::null_mut(), barriers: Vec::new() }
    }
}

/// A function that waits for a call to return.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub return_address: usize,
    pub record: &'a Record,
    pub depth: Depth,
}

/// The stack as a frame's function has it when it runs.
#[derive(Clone, Copy)]
pub(crate) struct Depth {
    pointer: *mut u64,
    barriers: usize,
}

/// Recursion repeats one return address, and a predicted branch is quicker than two dependent loads.
#[derive(Default)]
struct LastRecord<'a>(Option<(usize, &'a Record)>);

impl<'a> LastRecord<'a> {
    /// # Safety
    /// As for `CodeSpace::record`.
    #[inline(always)]
    unsafe fn record(&mut self, machine: &Machine, return_address: usize) -> &'a Record {
        match self.0 {
            Some((last, record)) if last == return_address => record,
            // SAFETY: by the contract above.
            _ => self.0.insert((return_address, unsafe { machine.space.record(return_address) })).1,
        }
    }
}

impl Stack {
    pub fn capacity(&self) -> usize {
        self.memory.len()
    }

    fn end(&self) -> *mut u64 {
        self.memory.as_ptr_range().end.cast_mut().cast()
    }

    pub fn used(&self, pointer: *mut u64) -> usize {
        (self.end() as usize - pointer as usize) / 8
    }

    #[inline]
    pub fn limit(&mut self) -> *mut u64 {
        self.memory.as_mut_ptr().wrapping_add(STACK_MARGIN).cast()
    }

    /// Leaves only `bottom` as a return address.
    #[inline]
    pub fn reset(&mut self, bottom: usize) {
        self.memory = Box::new_uninit_slice(FIRST_WORDS);
        self.pointer = self.memory[FIRST_WORDS - 1].write(bottom as u64);
        self.barriers.clear();
    }

    fn resize(&mut self, words: usize) {
        let used = self.used(self.pointer);
        let mut memory = Box::new_uninit_slice(words);
        memory[words - used..].copy_from_slice(&self.memory[self.memory.len() - used..]);
        self.memory = memory;
        self.pointer = self.end().wrapping_sub(used);
    }

    /// Makes room for `words` more.
    pub fn grow(&mut self, words: usize) {
        let needed = self.used(self.pointer) + words + STACK_MARGIN;
        let factor = if (KEPT_WORDS..64 * 1024).contains(&self.capacity()) { 4 } else { 2 };
        self.resize(needed.next_power_of_two().max(factor * self.capacity()));
    }

    /// Puts the return address `word` beneath the top `words` of the stack.
    pub fn insert(&mut self, words: usize, word: usize) {
        if self.pointer <= self.limit() {
            self.grow(1);
        }
        let top = self.memory.len() - self.used(self.pointer);
        self.memory.copy_within(top..top + words, top - 1);
        self.memory[top - 1 + words].write(word as u64);
        self.pointer = self.pointer.wrapping_sub(1);
    }

    /// Leaves room for the frames that are there to make calls, as they may without checking again.
    #[inline]
    pub fn shrink(&mut self) {
        if self.capacity() > KEPT_WORDS && self.used(self.pointer) < self.capacity() / 8 {
            self.resize(
                (2 * self.used(self.pointer) + 2 * STACK_MARGIN).next_power_of_two().max(FIRST_WORDS),
            );
        }
    }

    /// For a profiler: the words from `pointer` down, if it leads here, and the barriers.
    pub fn contents(&self, pointer: usize) -> (&[usize], &[(usize, usize)]) {
        let used = self.memory.get(pointer.wrapping_sub(self.memory.as_ptr() as usize) / 8..).unwrap_or(&[]);
        // SAFETY: machine code fills this memory, so any word of it is some number.
        (unsafe { std::slice::from_raw_parts(used.as_ptr().cast(), used.len()) }, &self.barriers)
    }

    /// The return address that the newest barrier replaced, now that it has been reached.
    pub fn pass_barrier(&mut self) -> usize {
        self.barriers.pop().expect("each barrier has its return address").0
    }

    /// Drops what is above `depth`, and returns the stack pointer there.
    pub fn unwind_to(&mut self, depth: Depth) -> *mut u64 {
        self.barriers.truncate(depth.barriers);
        depth.pointer
    }

    /// The frames from the newest down.
    ///
    /// # Safety
    /// `pointer` must be this stack's pointer, at a return address, and its code must live for `'a`.
    #[inline]
    pub unsafe fn frames<'a>(&self, machine: &Machine, pointer: *mut u64) -> impl Iterator<Item = Frame<'a>> {
        let (mut place, mut barriers) = (pointer, self.barriers.len());
        let mut last = LastRecord::default();
        std::iter::from_fn(
            #[inline(always)]
            move || {
                // SAFETY: each frame's record gives the place of the next return address.
                let mut return_address = unsafe { *place } as usize;
                if return_address == machine.stubs.barrier {
                    barriers -= 1;
                    return_address = self.barriers[barriers].0;
                }
                (return_address != machine.stubs.process_end).then(|| {
                    // SAFETY: compiled code marks each call as a safe point.
                    let record = unsafe { last.record(machine, return_address) };
                    let frame = Frame {
                        return_address,
                        record,
                        depth: Depth { pointer: place.wrapping_add(1), barriers },
                    };
                    place = place.wrapping_add(1 + usize::from(record.frame));
                    frame
                })
            },
        )
    }

    /// Shows `visit` the terms in the frames that have run since the last time, or in `all`.
    ///
    /// # Safety
    /// As for `frames`, and `visit` must leave no young term behind.
    #[inline]
    pub unsafe fn trace(
        &mut self,
        machine: &Machine,
        pointer: *mut u64,
        all: bool,
        mut visit: impl FnMut(&mut Word),
    ) {
        let (barrier, bottom) = (machine.stubs.barrier, machine.stubs.process_end);
        let (known, mut place) = (self.barriers.len(), pointer);
        let (mut passed, mut depth, mut next_barrier) = (0, 0, FIRST_BARRIER);
        let mut last = LastRecord::default();
        // SAFETY: each frame's record gives its live slots and the place of the next return address.
        unsafe {
            loop {
                let mut return_address = *place as usize;
                if return_address == bottom || return_address == barrier && !all {
                    break;
                } else if return_address == barrier {
                    passed += 1;
                    return_address = self.barriers[known - passed].0;
                } else if depth == next_barrier && passed == 0 {
                    self.barriers.push((return_address, self.used(place)));
                    *place = barrier as u64;
                    next_barrier *= 4;
                }
                let record = last.record(machine, return_address);
                place = place.add(1 + usize::from(record.frame));
                for (first, &(mut bits)) in (0..).step_by(64).zip(record.slots()) {
                    while bits != 0 {
                        visit(&mut *place.sub(1 + first + bits.trailing_zeros() as usize).cast());
                        bits &= bits - 1;
                    }
                }
                depth += 1;
            }
        }
        self.barriers[known..].reverse();
    }
}

impl Context {
    /// The running process's frames, from the newest down. Only inside a gate or a native that may raise.
    #[inline]
    pub(crate) fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        // SAFETY: those are entered by a call that is a safe point, and code that is on a stack stays.
        unsafe { self.body().stack.frames(&self.node().machine, self.stack_pointer) }
    }

    /// The words beneath a frame, which stay as many for as long as its function runs.
    #[inline]
    pub(crate) fn height_of(&self, frame: &Frame) -> usize {
        self.body().stack.used(frame.depth.pointer) - usize::from(frame.record.frame)
    }

    /// As `frames`, without those that only tracing has put there.
    #[inline]
    pub(crate) fn calls(&self) -> impl Iterator<Item = Frame<'_>> {
        let trace_frame = self.node().machine.stubs.trace_frame;
        self.frames().filter(move |frame| frame.return_address != trace_frame)
    }
}
