//! Stack traces.
//!
//! Most are never looked at, so raising makes only a raw one, and notes only the frames that it drops.
//! A raw trace stays in the function that caught it, so the deeper frames are still there when it is used.
//! It holds no address that is followed, so it outlives purged code.

use super::failure::Top;
use super::origin::ARITY_BITS;
use super::stack::{Depth, Frame};
use super::{Class, Resume};
use crate::Context;
use crate::bif::{Bif, DECLARED};
use crate::code::Mfa;
use purlin_term::layout::SMALL_MAX;
use purlin_term::{Atom, Term, Word, atom};
use std::sync::atomic::Ordering::Relaxed;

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

/// The elements of a raw stack trace, after its class.
#[derive(Clone, Copy)]
struct Raw<'p> {
    /// A list of entries, or `{Number, Arguments, Cause...}` for a BIF that failed.
    first: Term<'p>,
    /// What the newest frame shows in place of its arity unless it is an atom, and more of its location.
    arguments: Term<'p>,
    location: Term<'p>,
    /// `{Newer, Module, Function, File, LineAndArity}` for the deepest frame so far, or nil.
    deepest: Term<'p>,
    /// How many more frames it has room for.
    room: i64,
    /// The frames that are left to note have fewer words beneath them than this.
    height: i64,
    last_site: i64,
}

impl<'p> Raw<'p> {
    #[inline(always)]
    fn of(term: Term<'p>) -> Option<Self> {
        let [_, first, arguments, location, deepest, room, height, last] = term.as_array()?;
        let (room, height, last_site) = (room.as_small()?, height.as_small()?, last.as_small()?);
        Some(Raw { first, arguments, location, deepest, room, height, last_site })
    }

    #[inline(always)]
    fn term(self, cx: &'p Context, class: Class) -> Term<'p> {
        let [room, height, last] = [self.room, self.height, self.last_site].map(Term::small);
        cx.tuple(&[
            class.atom().into(),
            self.first,
            self.arguments,
            self.location,
            self.deepest,
            room,
            height,
            last,
        ])
    }

    #[inline(always)]
    fn note(&mut self, cx: &'p Context, frame: &Frame) {
        let height = cx.height_of(frame) as i64;
        if self.room == 0 || height >= self.height {
            return;
        }
        self.height = height;
        if frame.return_address == cx.node().machine.stubs.trace_frame {
            return;
        }
        for origin in frame.record.origin.chain() {
            // A run of recursive calls from one place shows once.
            if std::mem::replace(&mut self.last_site, origin.site()) != origin.site() {
                self.add(cx, origin.terms());
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, cx: &'p Context, [module, function, file, numbers]: [Term<'p>; 4]) {
        if self.room > 0 {
            (self.deepest, self.room) =
                (cx.term((self.deepest, module, function, file, numbers)), self.room - 1);
        }
    }
}

impl Context {
    #[inline(always)]
    fn begin_trace(&self, top: Top) -> Raw<'_> {
        let room = self.node().backtrace_depth.load(Relaxed).max(1) as i64;
        let (arguments, [first, location, deepest]) = (Term::FALSE, [Term::NIL; 3]);
        let empty = Raw { first, arguments, location, deepest, room, height: SMALL_MAX, last_site: 0 };
        match top {
            Top::Caller { arguments, location } => {
                Raw { arguments: self.rooted(arguments), location: self.rooted(location), ..empty }
            }
            Top::Raw(raw) => Raw::of(self.rooted(raw))
                .or_else(|| self.local_trace(self.rooted(raw), empty))
                .unwrap_or(Raw { room: 0, ..empty }),
            Top::Complete(list) => Raw { first: self.rooted(list), room: 0, ..empty },
            Top::Entries(list) => Raw { first: self.rooted(list), room: room - 1, ..empty },
            Top::Bif { cause } => Raw { first: self.failed_bif(cause), room: room - 1, ..empty },
        }
    }

    /// A `throw` that was a jump has left only what `Origin::local_trace` made, for the newest frame.
    #[cold]
    fn local_trace<'p>(&'p self, short: Term<'p>, mut raw: Raw<'p>) -> Option<Raw<'p>> {
        let [_, frames, oldest] = short.as_array()?;
        frames.elements().filter_map(Term::as_array).for_each(|terms| raw.add(self, terms));
        Some(Raw {
            height: self.height_of(&self.frames().next()?) as i64,
            last_site: oldest.as_small()?,
            ..raw
        })
    }

    fn failed_bif(&self, cause: Option<Word>) -> Term<'_> {
        let Some(bif) = self.failure.bif.get() else { return Term::NIL };
        let passed = self.failure.arguments.iter().take(bif.arity.into());
        let passed = self.list(passed.map(|bits| self.rooted(Word::from_bits(bits.get()))));
        let number = self.term(DECLARED.element_offset(bif).unwrap_or_default());
        cause.map_or_else(
            || self.term((number, passed)),
            |cause| self.term((number, passed, self.rooted(cause))),
        )
    }

    /// The stack trace entry for what `failed_bif` made.
    fn bif_entry<'p>(&'p self, failed: Term<'p>) -> Option<Term<'p>> {
        let [number, arguments, cause @ ..] = failed.as_tuple()? else { return None };
        let bif = DECLARED.get(number.decode::<usize>().ok()?)?;
        let location = explainer(bif).map(|module| {
            let cause = cause.first().map(|&cause| (atom!(cause), cause));
            (atom!(error_info), self.map(cause.into_iter().chain([(atom!(module), module.into())])))
        });
        Some(self.term((
            Atom::builtin(bif.module),
            Atom::builtin(bif.function),
            arguments,
            self.list(location),
        )))
    }

    /// A raw stack trace. With it come the innermost handler and its frame, if any.
    #[inline(always)]
    pub(super) fn raw_trace(&self, class: Class, top: Top) -> (Term<'_>, Option<(usize, Depth)>) {
        let (mut raw, mut previous) = (self.begin_trace(top), 0);
        for frame in self.frames() {
            // Another frame from the same place has no handler either, and adds nothing but inlined calls.
            if std::mem::replace(&mut previous, frame.return_address) != frame.return_address
                || frame.record.origin.caller.is_some()
            {
                raw.note(self, &frame);
                if let Some(handler) = frame.record.handler(frame.return_address) {
                    return (raw.term(self, class), Some((handler, frame.depth)));
                }
            }
        }
        (raw.term(self, class), None)
    }

    /// The list that a raw stack trace stands for.
    pub(super) fn stack_trace<'p>(&'p self, raw: Term<'p>) -> Term<'p> {
        self.complete(self.begin_trace(Top::Raw(raw.word())))
    }

    #[inline(always)]
    fn complete<'p>(&'p self, mut raw: Raw<'p>) -> Term<'p> {
        for frame in self.frames() {
            if raw.room == 0 {
                break;
            }
            raw.note(self, &frame);
        }
        let (mut trace, mut next) = (Term::NIL, raw.deepest);
        while let Some([newer, module, function, file, numbers]) = next.as_array() {
            let numbers = numbers.as_small().unwrap_or(0);
            let (arguments, more) =
                if newer.is_nil() { (raw.arguments, raw.location) } else { (Term::FALSE, Term::NIL) };
            let shown =
                if arguments.is_list() { arguments } else { Term::small(numbers % (1 << ARITY_BITS)) };
            let line = self.term((atom!(line), numbers >> ARITY_BITS));
            let location = if file.is_nil() { more } else { self.cons(file, self.cons(line, more)) };
            (trace, next) = (self.cons(self.term((module, function, shown, location)), trace), newer);
        }
        match self.bif_entry(raw.first) {
            Some(entry) => self.cons(entry, trace),
            None if trace.is_nil() => raw.first,
            None => self.list_with_tail(raw.first.elements(), trace),
        }
    }

    /// As `process_info(_, current_stacktrace)`.
    pub fn backtrace(&self) -> Term<'_> {
        if self.node().backtrace_depth.load(Relaxed) == 0 {
            return Term::NIL;
        }
        self.complete(self.begin_trace(Top::CALLER))
    }

    /// `{M, F, A}` or `undefined`.
    pub fn current_function(&self) -> Term<'_> {
        self.current_mfa().map_or(Term::UNDEFINED, |mfa| self.term(mfa))
    }

    pub(crate) fn current_mfa(&self) -> Option<Mfa> {
        if let Some(foreign) = self.foreign_call() {
            return Some(foreign.name);
        }
        match (self.calls().next(), self.body().resume) {
            (Some(frame), _) => Some(frame.record.origin.mfa),
            (None, Resume::Hibernate(_)) => {
                Some(Mfa { module: atom!(erlang), function: atom!(hibernate), arity: 3 })
            }
            (None, Resume::Call(callee)) => {
                Some(Mfa { module: callee.module, function: callee.name(), arity: callee.arity })
            }
            (None, Resume::Return { .. }) => None,
        }
    }
}
