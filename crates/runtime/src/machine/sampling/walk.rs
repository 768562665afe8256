//! Reads the call stack of a thread that may have been stopped at any instruction.
//!
//! Each return address is looked up in the directory before it is used. So a wrong step ends the sample,
//! and never the node.

use super::Activity;
use super::directory::Piece;
use super::sample::{Name, Sample};
use crate::Context;
use crate::code::{Foreign, Mfa};
use crate::machine::Machine;
use crate::machine::record::Record;
use purlin_compiler::{frame_at, stubs};

/// The frames that one sample reads at most.
const MAX_STEPS: usize = 1024;
/// After this many frames from one place, the rest of them are skipped.
const LONG_RUN: usize = 100;
const SCHEDULER: Name = Name::Runtime("scheduler");
const GATE: Name = Name::Runtime("runtime");

/// The registers of interrupted code.
#[derive(Clone, Copy)]
pub(super) struct Interrupted {
    pub address: usize,
    pub stack: usize,
    /// Where a gate goes on is in the first as Rust returns, and in the second from then on.
    pub destinations: [usize; 2],
}

/// Notes what the thread was doing.
///
/// # Safety
/// `at` must be where this thread was interrupted, and `cx` its context, with no samples being postponed.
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
    if cx.body.is_none() || base == 0 {
        return sample.push(SCHEDULER);
    }
    // Rust is called from a stub at the base of the thread's stack, so a return address there tells which.
    // SAFETY: the thread's stack has these words.
    let [from_gate, from_trampoline] = [1, stubs::TRAMPOLINE_WORDS]
        .map(|words| unsafe { (base as *const usize).sub(words).read_volatile() });
    let gate = machine.piece_at(from_gate).filter(|&piece| machine.is_gate(piece));
    let Some(running) = machine.piece_at(at.address) else {
        return match (gate, machine.piece_at(from_trampoline)) {
            (None, Some(trampoline)) => in_gate(cx, trampoline.name, sample),
            (Some(gate), _) if !machine.switches(gate) => sample.push(GATE),
            _ => sample.push(SCHEDULER),
        };
    };
    let is_on_own_stack = base.wrapping_sub(at.stack) <= stubs::TRAMPOLINE_WORDS * 8;
    let stack = if is_on_own_stack { cx.stack_pointer as usize } else { at.stack };
    if machine.switches(running) {
        sample.push(SCHEDULER);
    } else if running.range.contains(&from_gate) && gate.is_some() && at.address >= from_gate {
        sample.push(GATE);
        Walk::new(cx, stack, sample).running_at(at.destinations[usize::from(at.address > from_gate)]);
    } else if machine.is_gate(running) || is_on_own_stack {
        sample.push(if machine.is_gate(running) { GATE } else { running.name });
        Walk::new(cx, stack, sample).callers();
    } else {
        Walk::new(cx, stack, sample).running_at(at.address);
    }
}

/// Notes `leaf` and its callers, while Rust runs and the stack has a return address on top.
pub(super) fn in_gate(cx: &Context, leaf: Name, sample: &mut Sample) {
    sample.push(leaf);
    Walk::new(cx, cx.stack_pointer as usize, sample).callers();
}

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

struct Walk<'a> {
    machine: &'a Machine,
    /// What is left of the stack. A slot that was never written may hold anything.
    words: &'a [usize],
    barriers: &'a [(usize, usize)],
    sample: &'a mut Sample,
}

impl<'a> Walk<'a> {
    fn new(cx: &'a Context, pointer: usize, sample: &'a mut Sample) -> Self {
        let (words, barriers) = cx.body().stack.contents(pointer);
        Walk { machine: &cx.node().machine, words, barriers, sample }
    }

    /// Notes the code that runs at `address`, and its callers.
    fn running_at(mut self, address: usize) {
        if self.leave(address).is_some() { self.callers() } else { self.sample.cut_off() }
    }

    /// Notes the frames, from the return address on top.
    fn callers(mut self) {
        if self.read_to_bottom().is_none() {
            self.sample.cut_off();
        }
    }

    fn read_to_bottom(&mut self) -> Option<()> {
        let stubs = &self.machine.stubs;
        let (mut last, mut run) = (0, 0);
        for _ in 0..MAX_STEPS {
            let address = self.return_address(0)?;
            self.words = &self.words[1..];
            if address == stubs.process_end || self.sample.is_cut_off() {
                return self.words.is_empty().then_some(());
            }
            let Some(record) = self.machine.record_at(address) else {
                // A call that can neither raise nor collect is no safe point.
                self.leave(address)?;
                continue;
            };
            self.words = self.words.get(usize::from(record.frame)..)?;
            (run, last) = (if address == last { run + 1 } else { 0 }, address);
            if run == 0 && address != stubs.trace_frame {
                self.push_functions(record);
            } else if run == LONG_RUN {
                self.skip_run(address, 1 + usize::from(record.frame));
            }
        }
        None
    }

    /// Notes the code at `address`, which is no safe point, and drops its frame.
    fn leave(&mut self, address: usize) -> Option<()> {
        let (machine, piece) = (self.machine, self.machine.piece_at(address)?);
        let record = |offset| machine.record_at(piece.range.start + offset);
        let frame = frame_at(piece.code(), address - piece.range.start, |at| Some(record(at)?.frame));
        match frame.and_then(|frame| record(frame.safe_point?)) {
            Some(record) => self.push_functions(record),
            None if machine.is_gate(piece) => {}
            None => self.sample.push(piece.name),
        }
        self.words = self.words.get(frame?.words..)?;
        Some(())
    }

    /// The word `at` below the top, or the return address that a barrier there replaces.
    fn return_address(&self, at: usize) -> Option<usize> {
        let word = *self.words.get(at)?;
        if word != self.machine.stubs.barrier {
            return Some(word);
        }
        let found = self.barriers.binary_search_by_key(&(self.words.len() - at), |&(_, height)| height);
        Some(self.barriers[found.ok()?].0)
    }

    /// Drops the frames of `size` words that return to `address`, by a binary search for the last.
    fn skip_run(&mut self, address: usize, size: usize) {
        let reaches = |frames: usize| self.return_address((frames - 1) * size) == Some(address);
        let (mut skipped, mut step) = (0, 1);
        while reaches(skipped + step) {
            (skipped, step) = (skipped + step, 2 * step);
        }
        while step > 1 {
            step /= 2;
            skipped += if reaches(skipped + step) { step } else { 0 };
        }
        self.words = self.words.get(skipped * size..).unwrap_or_default();
    }

    /// The functions that a stack trace shows for this safe point.
    fn push_functions(&mut self, record: &Record) {
        record.origin.chain().for_each(|origin| self.sample.push(Name::Function(origin.mfa)));
    }
}

impl Machine {
    fn piece_at(&self, address: usize) -> Option<&'static Piece> {
        self.space.directory.as_ref()?.find(address)
    }

    fn record_at(&self, address: usize) -> Option<&Record> {
        // SAFETY: it is a safe point of code that is in place.
        self.piece_at(address)?.is_safe_point(address).then(|| unsafe { self.space.record(address) })
    }

    /// A gate may change the stack or the process. The gates are placed first, and then the routines.
    fn is_gate(&self, piece: &Piece) -> bool {
        piece.range.start < self.routines[0]
    }

    /// Whether it is a gate whose work is to choose the next process.
    fn switches(&self, piece: &Piece) -> bool {
        let stubs = &self.stubs;
        [stubs.poll, stubs.wait, stubs.process_end, stubs.leave].contains(&piece.range.start)
    }
}
