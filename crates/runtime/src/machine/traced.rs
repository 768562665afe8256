//! Where call tracing meets compiled code: a function's arguments, and the frames that see it return.
#![allow(unsafe_code)]

use super::failure::Top;
use super::{Class, CodeSpace, Origin, Resume, gates};
use crate::Context;
use crate::code::Mfa;
use crate::trace::{Duties, Route};
use purlin_compiler::{ArgumentPlace, stubs};
use purlin_term::{Atom, Callee, Term, Word};

/// Returns the return address of every trace frame.
pub(super) fn install_frame(space: &'static CodeSpace) -> Option<usize> {
    let [on_return, on_raise] = [returned as gates::Function, raised].map(|gate| gate as usize);
    let mfa = Mfa { module: Atom::builtin("purlin"), function: Atom::builtin("trace_frame"), arity: 0 };
    let code = stubs::watching_frame(Context::LAYOUT, on_return, on_raise);
    let blob = space.install(mfa, code, |_| Origin { mfa, file: Term::NIL, line: 0 })?;
    Some(Box::leak(Box::new(blob)).range.start)
}

pub(super) extern "C" fn call_bif(cx: &mut Context) -> usize {
    cx.trace_callee(&cx.called_entry().callee, Route::Bif);
    gates::call_bif(cx)
}

extern "C" fn returned(cx: &mut Context) -> usize {
    let caller = cx.calls().next().map(|frame| frame.record.origin.mfa);
    cx.trace_return(None, cx.call_argument(0));
    cx.trace_return_to(caller);
    cx.go_on(Resume::Return { registers: 1 })
}

extern "C" fn raised(cx: &mut Context) -> usize {
    let [class, reason, trace] = [0, 1, 2].map(|at| cx.arguments[at].get());
    let class = Class::of(cx.rooted(class)).unwrap_or(Class::Error);
    cx.trace_return(Some(class), cx.rooted(reason));
    let catcher = cx.frames().find(|frame| frame.record.handler(frame.return_address).is_some());
    if let Some(frame) = catcher.filter(|frame| frame.return_address != cx.node().machine.stubs.trace_frame) {
        cx.trace_return_to(Some(frame.record.origin.mfa));
    }
    cx.unwind(class, reason, Top::Raw(trace))
}

impl Context {
    /// In the `poll` gate: traces the call, if a function is starting.
    #[cold]
    pub(super) fn trace_entry(&mut self) {
        let Some(record) = self.frames().next().map(|frame| frame.record) else { return };
        let Some(places) = &record.entry else { return };
        let frame = usize::from(record.frame);
        let duties = self.trace_call(record.origin.mfa, Route::Entry, |at| match places[at] {
            ArgumentPlace::Register(register) => self.call_argument(register.into()),
            // SAFETY: the slot is in the frame above the gate's return address, and holds a live term.
            ArgumentPlace::Slot(slot) => unsafe {
                Word::from_bits(*self.stack_pointer.add(frame - usize::from(slot))).term()
            },
            ArgumentPlace::Unset => Term::NIL,
        });
        self.await_return(duties, 1, 1 + frame);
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
        self.list(self.calls().skip(skipped).take(count).map(|frame| {
            let Origin { mfa, file, line } = frame.record.origin;
            let location = [file, self.term((purlin_term::atom!(line), line))];
            (mfa.module, mfa.function, mfa.arity, self.list(location.into_iter().filter(|_| !file.is_nil())))
        }))
    }
}
