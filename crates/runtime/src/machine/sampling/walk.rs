//! Reads the call stack of a thread that may have been stopped at any instruction.

use super::Activity;
use super::directory::Piece;
use super::sample::{Name, Sample};
use crate::Context;
use crate::code::{Foreign, Mfa};
use crate::machine::Machine;
use crate::machine::space::Record;
use purlin_compiler::{frame_at, stubs};

/// The frames that one sample reads at most. One that repeats the last costs far less than the others.
const MAX_REPEATS: usize = 16 * 1024;
const MAX_CALLS: usize = 1024;

/// The registers of interrupted code.
#[derive(Clone, Copy)]
pub(super) struct Interrupted {
    pub address: usize,
    pub stack: *mut u64,
}

/// Notes what the thread was doing.
///
/// # Safety
/// `at` must be where this thread was interrupted, and `cx` its context, which is not changing its stack.
pub(super) unsafe fn interrupted(
    cx: &Context,
    activity: Option<Activity>,
    at: Interrupted,
    sample: &mut Sample,
) {
    if let Some(activity) = activity {
        return in_gate(cx, name_of(cx, activity), sample);
    }
    let (machine, base) = (&cx.node().machine, cx.native_stack());
    // Rust is called from a stub at the base of the thread's stack, so a return address there tells which.
    let caller = |words: usize| {
        let place = base.checked_sub(8 * words).filter(|&place| place >= at.stack as usize)?;
        // SAFETY: the word is in the used part of the thread's stack.
        machine.piece_at(unsafe { *(place as *const usize) })
    };
    let running = machine.piece_at(at.address);
    let piece = running.or_else(|| caller(1).filter(|&piece| machine.is_gate(piece)));
    let piece = piece.or_else(|| caller(stubs::TRAMPOLINE_WORDS));
    let is_on_own_stack = (0..=stubs::TRAMPOLINE_WORDS * 8).contains(&base.wrapping_sub(at.stack as usize));
    match piece.filter(|_| cx.body.is_some()) {
        Some(gate) if machine.is_gate(gate) => sample.push(machine.work_of(gate)),
        // SAFETY: compiled code is running, with these registers.
        Some(_) if running.is_some() && !is_on_own_stack => unsafe { unwind(cx, at, false, sample) },
        Some(trampoline) => in_gate(cx, trampoline.name, sample),
        None => sample.push(SCHEDULER),
    }
}

/// Notes `leaf` and its callers, while Rust runs and the stack has a return address on top.
pub(super) fn in_gate(cx: &Context, leaf: Name, sample: &mut Sample) {
    sample.push(leaf);
    // SAFETY: the stack is never empty, and compiled code goes on at that address with the rest of it.
    unsafe {
        let at = Interrupted { address: *cx.stack_pointer as usize, stack: cx.stack_pointer.add(1) };
        unwind(cx, at, true, sample);
    }
}

const SCHEDULER: Name = Name::Runtime("scheduler");

fn name_of(cx: &Context, activity: Activity) -> Name {
    match activity {
        Activity::Bif => {
            let callee = &cx.called_entry().callee;
            Name::Native(Mfa { module: callee.module, function: callee.name(), arity: callee.arity })
        }
        // SAFETY: the gate of a foreign function has its record in this register.
        Activity::Nif => Name::Native(unsafe { &*(cx.registers.callee as *const Foreign) }.name),
        Activity::Compiling => Name::Runtime("compile"),
        Activity::Raising => Name::Runtime("raise"),
        Activity::ChangingStack => SCHEDULER,
    }
}

/// Steps out of code that is not at a safe point: at most a trampoline, a stub and a function.
///
/// # Safety
/// `at` must be a state of the running process's code. If `has_called`, it waits for a call to return.
unsafe fn unwind(cx: &Context, mut at: Interrupted, mut has_called: bool, sample: &mut Sample) {
    let machine = &cx.node().machine;
    for _ in 0..4 {
        let Some(piece) = machine.piece_at(at.address) else { break };
        let stubs = &machine.stubs;
        let is_mark = [stubs.barrier, stubs.process_end, stubs.trace_frame].contains(&at.address);
        if has_called && (is_mark || piece.is_safe_point(at.address)) {
            // SAFETY: the word above is that return address.
            return unsafe { callers(cx, at.stack.sub(1), sample) };
        }
        let record = |offset| {
            let address = piece.range.start + offset;
            // SAFETY: it is a safe point of code that is running.
            piece.is_safe_point(address).then(|| unsafe { machine.space.record(address) })
        };
        let frame = frame_at(piece.code(), at.address - piece.range.start, |at| Some(record(at)?.frame));
        match frame.and_then(|frame| record(frame.safe_point?)) {
            Some(record) => push_functions(record, sample),
            None => sample.push(piece.name),
        }
        let Some(frame) = frame.filter(|frame| frame.words < cx.body().stack.used(at.stack)) else { break };
        // SAFETY: that many words are on the stack.
        at = unsafe {
            Interrupted { address: *at.stack.add(frame.words) as usize, stack: at.stack.add(frame.words + 1) }
        };
        has_called = true;
    }
    sample.cut_off();
}

/// # Safety
/// `pointer` must be at the newest return address on the running process's stack that is a safe point.
unsafe fn callers(cx: &Context, pointer: *mut u64, sample: &mut Sample) {
    let machine = &cx.node().machine;
    let (mut last, mut calls) = (0, 0);
    // SAFETY: by the contract above, and code that is on a stack stays.
    for (depth, frame) in unsafe { cx.body().stack.frames(machine, pointer) }.enumerate() {
        if depth == MAX_REPEATS || calls == MAX_CALLS || sample.is_cut_off() {
            return sample.cut_off();
        }
        if frame.return_address != last && frame.return_address != machine.stubs.trace_frame {
            (last, calls) = (frame.return_address, calls + 1);
            push_functions(frame.record, sample);
        }
    }
}

/// The functions that a stack trace shows for this safe point.
fn push_functions(record: &Record, sample: &mut Sample) {
    sample.push(Name::Function(record.origin.mfa));
}

impl Machine {
    fn piece_at(&self, address: usize) -> Option<&'static Piece> {
        self.space.directory.as_ref()?.find(address)
    }

    /// A gate may change the stack or the process. The gates are placed first, and then the routines.
    fn is_gate(&self, piece: &Piece) -> bool {
        piece.range.start < self.routines[0]
    }

    fn work_of(&self, gate: &Piece) -> Name {
        let switches = [self.stubs.poll, self.stubs.wait, self.stubs.process_end];
        if switches.contains(&gate.range.start) { SCHEDULER } else { Name::Runtime("runtime") }
    }
}
