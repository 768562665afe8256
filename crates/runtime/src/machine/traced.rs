//! Where call tracing meets compiled code: a function's arguments, and the frames that see it return.
#![allow(unsafe_code)]

use super::failure::{Pending, Top};
use super::stack::Frame;
use super::{Class, CodeSpace, Machine, Origin, Resume, gates};
use crate::bif::{Argument, Bif, Outcome};
use crate::code::Mfa;
use crate::trace::{Duties, Route, Saved, Watch};
use crate::{Context, Node};
use purlin_compiler::{BifName, stubs};
use purlin_term::layout::NONE;
use purlin_term::{Atom, Callee, Term, Word, atom};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// The functions that a BIF's trampolines call, through which a trace pattern reroutes it.
#[repr(C)]
pub(super) struct Door {
    raising: AtomicUsize,
    in_guard: usize,
    bif: &'static Bif,
    name: OnceLock<Mfa>,
    /// Whether it is used as an instruction, like `+` and `length`. BEAM traces no such use.
    is_guard: AtomicBool,
}

impl Door {
    pub fn new(bif: &'static Bif) -> Door {
        let entry = bif.entry as usize;
        Door { raising: entry.into(), in_guard: entry, bif, name: OnceLock::new(), is_guard: false.into() }
    }

    pub fn address(&self, raises: bool) -> usize {
        if raises { std::ptr::from_ref(self) as usize } else { &raw const self.in_guard as usize }
    }
}

impl Machine {
    fn door(&self, mfa: Mfa) -> Option<&Door> {
        self.bif(mfa).map(|(_, name)| &self.doors[name.number as usize])
    }

    pub fn is_rerouted(&self, bif: BifName) -> bool {
        let door = &self.doors[bif.number as usize];
        door.raising.load(Relaxed) != door.in_guard
    }

    pub fn note_guard(&self, mfa: Mfa) {
        self.door(mfa).inspect(|door| door.is_guard.store(true, Relaxed));
    }
}

impl Node {
    pub(crate) fn bif_names(&self) -> impl Iterator<Item = Mfa> {
        self.machine.bifs.keys().copied()
    }

    /// Makes the calls to a function pass through tracing or not, if it is a BIF.
    pub(crate) fn reroute_bif(&self, mfa: Mfa, is_traced: bool) {
        let Some((door, entry)) = self.machine.door(mfa).zip(self.machine.entry_of(mfa)) else { return };
        let (gate, native) = match is_traced {
            true => (self.machine.stubs.call_traced_bif, call_native as *const () as usize),
            false => (entry, door.in_guard),
        };
        door.raising.store(native, Relaxed);
        self.root.code.export(self, mfa).iter().for_each(|callee| callee.address.store(gate, Release));
    }
}

pub(super) fn name_of(bif: &Bif) -> Mfa {
    Mfa { module: Atom::builtin(bif.module), function: Atom::builtin(bif.function), arity: bif.arity }
}

/// Stands in for a traced BIF that compiled code calls directly. It needs no trace frame on the stack.
extern "C" fn call_native<'p>(
    cx: &'p Context,
    a: Argument<'p>,
    b: Argument<'p>,
    c: Argument<'p>,
    door: &Door,
) -> Outcome {
    let call = || (door.bif.entry)(cx, a, b, c);
    let argument = |at: usize| {
        cx.rooted(Word::from_bits(
            [a, b, c].get(at).map_or_else(|| cx.argument(at), |register| register.bits()),
        ))
    };
    let name = || *door.name.get_or_init(|| name_of(door.bif));
    if door.is_guard.load(Relaxed) { call() } else { cx.trace_native(name, argument, call) }
}

/// Returns the return address of every trace frame.
pub(super) fn install_frame(space: &'static CodeSpace) -> Option<usize> {
    let [on_return, on_raise] = [returned as gates::Function, raised].map(|gate| gate as usize);
    let mfa = Mfa { module: Atom::builtin("purlin"), function: Atom::builtin("trace_frame"), arity: 0 };
    let code = stubs::watching_frame(Context::LAYOUT, on_return, on_raise);
    let blob = space.install_bare(mfa, code)?;
    Some(Box::leak(Box::new(blob)).range.start)
}

pub(super) extern "C" fn call_bif(cx: &mut Context) -> usize {
    let callee = &cx.called_entry().callee;
    // On BEAM these are instructions, except as the function that a process starts in.
    if !matches!(callee.name().name(), "apply" | "yield") || cx.is_at_first_call() {
        cx.trace_callee(callee, Route::Bif);
    }
    gates::call_bif(cx)
}

extern "C" fn returned(cx: &mut Context) -> usize {
    cx.trace_result(cx.call_argument(0).word());
    cx.go_on(Resume::Return { registers: 1 })
}

extern "C" fn raised(cx: &mut Context) -> usize {
    let [class, reason, trace] = [0, 1, 2].map(|at| cx.arguments[at].get());
    let class = Class::of(cx.rooted(class)).unwrap_or(Class::Error);
    cx.trace_raise(class, reason);
    cx.unwind(class, reason, Top::Raw(trace))
}

impl Context {
    /// Makes the `call` of a BIF that is not `Control`, with the events that its patterns ask for.
    pub(super) fn trace_native<'p>(
        &'p self,
        name: impl FnOnce() -> Mfa,
        argument: impl Fn(usize) -> Term<'p>,
        call: impl FnOnce() -> Outcome,
    ) -> Outcome {
        if !self.process().is_watched(Watch::CALLS) {
            return call();
        }
        let duties = self.trace_call(name(), Route::Bif, argument);
        let outcome = call();
        if !duties.is_empty() {
            self.begin_trace_frame(usize::MAX);
            self.add_duties(duties);
            match (outcome.0, self.failure.pending.get()) {
                (NONE, Pending::Raise { class, reason, .. }) => self.trace_raise(class, reason),
                (NONE, _) => self.trace_raise(Class::Error, Word::NIL),
                (result, _) => self.trace_result(Word::from_bits(result)),
            }
        }
        outcome
    }

    fn trace_result(&self, result: Word) {
        self.trace_return(None, self.rooted(result));
        self.trace_return_to(self.calls().next().map(|frame| frame.record.origin.mfa));
    }

    fn trace_raise(&self, class: Class, reason: Word) {
        let has_handler = |frame: &Frame| frame.record.handler(frame.return_address).is_some();
        let trace_frame = self.node().machine.stubs.trace_frame;
        let catcher = self.frames().find(has_handler).filter(|frame| frame.return_address != trace_frame);
        let reason = self.rooted(reason);
        if class == Class::Throw && !self.will_be_caught(|| self.calls().any(|frame| has_handler(&frame))) {
            self.trace_return(Some(Class::Error), self.term((atom!(nocatch), reason)));
        } else {
            self.trace_return(Some(class), reason);
        }
        if let Some(frame) = catcher {
            self.trace_return_to(frame.record.catcher());
        }
    }

    /// In the `poll` gate: traces the call, if a function is starting.
    #[cold]
    pub(super) fn trace_entry(&mut self) {
        let called = std::mem::take(&mut self.registers.callee);
        let Some(record) = self.frames().next().map(|frame| frame.record) else { return };
        let Some(poll) = record.entry() else { return };
        if self.process().is_watched(Watch::EXTERNAL_CALLS) {
            self.save_if_external(record.origin.mfa, called);
        }
        if !poll.is_watched() {
            return;
        }
        let argument = |at: usize| self.rooted(self.word_in(poll.arguments[at], record.frame));
        let duties = self.trace_call(record.origin.mfa, Route::Entry, argument);
        self.await_return(duties, 1, 1 + usize::from(record.frame));
    }

    /// A call that names the module leaves its record in a register, until the function's first poll.
    fn save_if_external(&self, mfa: Mfa, called: u64) {
        let is_called = |callee: &Callee| std::ptr::from_ref(callee) as u64 == called;
        if self.subnode().code.is_named(mfa) && self.export(mfa).is_ok_and(is_called) {
            self.save(Saved::Call(mfa));
        }
    }

    /// In the gate that `callee` points at: traces the call.
    #[cold]
    pub(super) fn trace_callee(&mut self, callee: &Callee, route: Route) {
        let mfa = Mfa { module: callee.module, function: callee.name(), arity: callee.arity };
        let duties = self.trace_call(mfa, route, |at| self.call_argument(at));
        self.await_return(duties, 0, 0);
    }

    /// Has a trace frame carry out `duties`. The call has put `frames` of `words` in all on the stack.
    fn await_return(&mut self, duties: Duties, frames: usize, words: usize) {
        if duties.is_empty() {
            return;
        }
        let (trace_frame, pointer) = (self.node().machine.stubs.trace_frame, self.stack_pointer);
        // After a last call there is one already, so a loop takes no stack.
        if self.frames().nth(frames).is_none_or(|frame| frame.return_address != trace_frame) {
            self.begin_trace_frame(self.body().stack.used(pointer) - words);
            let stack = &mut self.body_mut().stack;
            stack.pointer = pointer;
            stack.insert(words, trace_frame);
            (self.stack_pointer, self.stack_limit) = (stack.pointer, stack.limit());
        }
        self.add_duties(duties);
    }

    /// The stack trace entries of at most `count` frames, after the first `skipped`.
    pub fn callers(&self, skipped: usize, count: usize) -> Term<'_> {
        let origins = self.calls().flat_map(|frame| frame.record.origin.chain());
        self.list(origins.skip(skipped).take(count).map(|&Origin { mfa, file, line, .. }| {
            let location = [file, self.term((atom!(line), line))];
            (mfa.module, mfa.function, mfa.arity, self.list(location.into_iter().filter(|_| !file.is_nil())))
        }))
    }
}
