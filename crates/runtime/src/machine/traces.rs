//! Stack traces.
//!
//! Most are never looked at, so raising makes only a raw one: a tuple of the class, the entries that go
//! first, the arguments and further location of the first frame, and four terms for each frame, or nils. It holds
//! no address, so it outlives purged code.

use super::failure::Top;
use super::{Class, Origin, Resume};
use crate::Context;
use crate::bif::Bif;
use purlin_term::{Atom, ListBuilder, Term, Word, atom};
use std::sync::atomic::Ordering::Relaxed;

const ARITY_BITS: u32 = 8;

/// The module that explains a BIF's errors.
fn explainer(bif: &Bif) -> Option<Atom> {
    match bif.module {
        "erlang" | "erts_internal" | "atomics" | "counters" | "persistent_term" => {
            Some(atom!(erl_erts_errors))
        }
        "code" | "os" => Some(atom!(erl_kernel_errors)),
        "binary" | "ets" | "lists" | "maps" | "math" | "re" | "unicode" => Some(atom!(erl_stdlib_errors)),
        _ => None,
    }
}

impl Context {
    /// The stack trace entry of a call to a BIF that failed.
    pub(super) fn bif_entry<'p>(
        &'p self,
        bif: &Bif,
        arguments: Term<'p>,
        cause: Option<Term<'p>>,
    ) -> Term<'p> {
        let location = explainer(bif).map(|module| {
            let cause = cause.map(|cause| (atom!(cause), cause));
            (atom!(error_info), self.map(cause.into_iter().chain([(atom!(module), module.into())])))
        });
        self.term((Atom::builtin(bif.module), Atom::builtin(bif.function), arguments, self.list(location)))
    }

    pub(super) fn raw_trace(&self, class: Class, top: Top) -> Term<'_> {
        let mut depth = self.node().backtrace_depth.load(Relaxed).max(1);
        let (mut entries, mut arguments, mut location) = (Term::NIL, Term::FALSE, Term::NIL);
        match top {
            Top::Raw(raw) => {
                return match self.rooted(raw).as_tuple() {
                    Some([former, rest @ ..]) if *former != class.atom() => {
                        self.draft_tuple_from(&[&[class.atom().into()], rest]).finish()
                    }
                    _ => self.rooted(raw),
                };
            }
            Top::Complete(list) => (entries, depth) = (self.rooted(list), 0),
            Top::Caller { arguments: shown, location: more } => {
                (arguments, location) = (self.rooted(shown), self.rooted(more))
            }
            Top::Entries(list) => (entries, depth) = (self.rooted(list), depth - 1),
            Top::Bif { cause } => {
                entries = self.list(self.failure.bif.get().map(|bif| {
                    let passed = self.failure.arguments.iter().take(bif.arity.into());
                    let passed = self.list(passed.map(|bits| self.rooted(Word::from_bits(bits.get()))));
                    self.bif_entry(bif, passed, cause.map(|cause| self.rooted(cause)))
                }));
                depth -= 1;
            }
        }
        let mut raw = self.draft_tuple(4 + 4 * depth, Term::NIL);
        let (head, places) = raw.split_at_mut(4);
        head.copy_from_slice(&[class.atom().into(), entries, arguments, location]);
        let mut previous = 0;
        // A run of recursive calls from one place shows once.
        let frames =
            self.calls().filter(|frame| std::mem::replace(&mut previous, frame.return_address) != previous);
        for (place, frame) in places.as_chunks_mut().0.iter_mut().zip(frames) {
            let Origin { mfa, file, line } = frame.record.origin;
            let numbers = Term::small(i64::from(line) << ARITY_BITS | i64::from(mfa.arity));
            *place = [mfa.module.into(), mfa.function.into(), file, numbers];
        }
        raw.finish()
    }

    /// The list that a raw stack trace stands for.
    pub(super) fn stack_trace<'p>(&'p self, raw: Term<'p>) -> Term<'p> {
        let Some(&[_, entries, mut arguments, mut more, ref frames @ ..]) = raw.as_tuple() else {
            return Term::NIL;
        };
        if frames.is_empty() {
            return entries;
        }
        let mut trace = ListBuilder::new(self);
        entries.elements().for_each(|entry| trace.push(entry));
        for &[module, function, file, numbers] in
            frames.as_chunks::<4>().0.iter().take_while(|frame| !frame[0].is_nil())
        {
            let numbers = numbers.as_small().unwrap_or(0);
            let shown =
                if arguments.is_list() { arguments } else { Term::small(numbers % (1 << ARITY_BITS)) };
            let line = self.term((atom!(line), numbers >> ARITY_BITS));
            let location = if file.is_nil() { more } else { self.cons(file, self.cons(line, more)) };
            trace.push((module, function, shown, location));
            (arguments, more) = (Term::FALSE, Term::NIL);
        }
        trace.finish()
    }

    /// As `process_info(_, current_stacktrace)`.
    pub fn backtrace(&self) -> Term<'_> {
        if self.node().backtrace_depth.load(Relaxed) == 0 {
            return Term::NIL;
        }
        self.stack_trace(self.raw_trace(Class::Error, Top::CALLER))
    }

    /// `{M, F, A}` or `undefined`.
    pub fn current_function(&self) -> Term<'_> {
        if let Some(foreign) = self.foreign_call() {
            return self.term(foreign.name);
        }
        match (self.calls().next(), self.body().resume) {
            (Some(frame), _) => self.term(frame.record.origin.mfa),
            (None, Resume::Hibernate(_)) => self.term((atom!(erlang), atom!(hibernate), 3)),
            (None, Resume::Call(callee)) => self.term((callee.module, callee.name(), callee.arity)),
            (None, Resume::Return { .. }) => Term::UNDEFINED,
        }
    }
}
