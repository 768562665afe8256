//! What a native leaves in the context when it returns no term.

use crate::Context;
use crate::bif::Bif;
use crate::code::{Foreign, Mfa};
use purlin_term::{Atom, Callee, Error, Fun, IntoTerm, Term, Word, atom};
use std::cell::Cell;

/// No BIF takes more.
const BIF_ARGUMENTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum Class {
    Error,
    Exit,
    Throw,
}

impl Class {
    pub fn atom(self) -> Atom {
        match self {
            Class::Error => Atom::ERROR,
            Class::Exit => atom!(exit),
            Class::Throw => atom!(throw),
        }
    }

    pub fn of(term: Term) -> Option<Class> {
        [Class::Error, Class::Throw, Class::Exit].into_iter().find(|class| term == class.atom())
    }
}

/// How an exception's stack trace begins.
#[derive(Clone, Copy)]
pub(super) enum Top {
    /// With the BIF that failed.
    Bif { cause: Option<Word> },
    /// With the calling function. It shows `arguments` unless that is an atom, and more `location` items.
    Caller { arguments: Word, location: Word },
    /// With this list of entries, and then the stack.
    Entries(Word),
    /// It is this list.
    Complete(Word),
    /// It is this raw stack trace.
    Raw(Word),
}

impl Top {
    pub const CALLER: Top = Top::Caller { arguments: Term::FALSE.word(), location: Word::NIL };
}

/// The words are terms until the next safe point, by which time a gate has acted on them.
#[derive(Clone, Copy, Default)]
pub(super) enum Pending {
    Raise {
        class: Class,
        reason: Word,
        top: Top,
    },
    /// The arguments are in the context's array.
    Call {
        callee: &'static Callee,
        closure: Word,
    },
    Hibernate(&'static Callee),
    /// As `Retry`, once there is a message.
    Doze,
    #[default]
    Retry,
}

#[derive(Default)]
pub(crate) struct Failure {
    pub(super) pending: Cell<Pending>,
    pub(super) bif: Cell<Option<&'static Bif>>,
    pub(super) arguments: [Cell<u64>; BIF_ARGUMENTS],
}

impl Context {
    #[inline]
    fn pend(&self, pending: Pending) -> Error {
        self.failure.pending.set(pending);
        Error::Pending
    }

    #[inline]
    pub(super) fn fail(&self, class: Class, reason: Term, top: Top) -> Error {
        self.pend(Pending::Raise { class, reason: reason.word(), top })
    }

    /// The reason that a plain error stands for, or nothing if the context has it already.
    pub(super) fn reason_of(error: Error) -> Option<Atom> {
        match error {
            Error::Badarg => Some(atom!(badarg)),
            Error::Badarith => Some(atom!(badarith)),
            Error::SystemLimit => Some(atom!(system_limit)),
            Error::Pending => None,
        }
    }

    #[cold]
    pub(crate) fn bif_failed(&self, bif: &'static Bif, error: Error, arguments: &[Term]) {
        if let Some(reason) = Context::reason_of(error) {
            self.error(reason);
        }
        self.failure.bif.set(Some(bif));
        self.failure.arguments.iter().zip(arguments).for_each(|(place, argument)| place.set(argument.bits()));
    }

    /// Makes the BIF raise `error:reason`: `return Err(cx.error(...))`.
    pub fn error<'p>(&'p self, reason: impl IntoTerm<'p>) -> Error {
        self.raise(Class::Error, self.term(reason), None)
    }

    /// Makes the BIF raise `badarg`, with `cause` in its `error_info`.
    pub fn badarg<'p>(&'p self, cause: impl IntoTerm<'p>) -> Error {
        self.raise(Class::Error, atom!(badarg).into(), Some(self.term(cause)))
    }

    /// Makes the BIF raise an exception, with `cause` in its `error_info` if given.
    pub fn raise<'p>(&'p self, class: Class, reason: Term<'p>, cause: Option<Term<'p>>) -> Error {
        self.fail(class, reason, Top::Bif { cause: cause.map(Term::word) })
    }

    /// Makes the BIF raise `error:{not_implemented, What}`.
    pub fn not_implemented<'p>(&'p self, what: impl IntoTerm<'p>) -> Error {
        self.error((atom!(not_implemented), what))
    }

    /// Makes the BIF raise as if its caller had.
    #[inline]
    pub fn raise_in_caller<'p>(&'p self, class: Class, reason: Term<'p>) -> Error {
        self.fail(class, reason, Top::CALLER)
    }

    /// The same for an error, where the caller's entry shows `arguments` if that is a list, and has the
    /// list `location` after its file and line.
    pub fn error_in_caller<'p>(&'p self, reason: Term<'p>, arguments: Term<'p>, location: Term<'p>) -> Error {
        self.fail(
            Class::Error,
            reason,
            Top::Caller { arguments: arguments.word(), location: location.word() },
        )
    }

    /// Makes the BIF raise with this stack trace.
    pub fn raise_with_trace<'p>(&'p self, class: Class, reason: Term<'p>, trace: Term<'p>) -> Error {
        self.fail(class, reason, Top::Complete(trace.word()))
    }

    /// Makes a foreign function raise an error, with `entry` on top of the stack trace.
    pub fn error_at<'p>(&'p self, reason: Term<'p>, entry: Term<'p>) -> Error {
        self.fail(Class::Error, reason, Top::Entries(self.cons(entry, Term::NIL).word()))
    }

    /// Makes a foreign function go on as another, which takes as many arguments as are given.
    pub fn continue_as<'p>(&'p self, foreign: &'static Foreign, arguments: &[Term<'p>]) -> Error {
        let callee = &foreign.entry.callee;
        if self.set_arguments(arguments.iter().copied()) != callee.arity.into() {
            return Error::Badarg;
        }
        self.pend(Pending::Call { callee, closure: Word::NIL })
    }

    /// The error for calling what is no fun of as many arguments as there are in the list.
    pub fn bad_call<'p>(&'p self, called: Term<'p>, arguments: Term<'p>) -> Error {
        let reason = match called.as_fun() {
            Some(_) => self.term((atom!(badarity), (called, arguments))),
            None => self.term((atom!(badfun), called)),
        };
        self.raise_in_caller(Class::Error, reason)
    }

    /// Finds the function, and puts its arguments in the context's array.
    pub(super) fn prepare_call<'p>(
        &'p self,
        module: Atom,
        function: Atom,
        arguments: impl IntoIterator<Item = Term<'p>>,
    ) -> purlin_term::Result<&'static Callee> {
        let arity = self.set_arguments(arguments).try_into().map_err(|_| Error::SystemLimit)?;
        self.export(Mfa { module, function, arity })
    }

    fn set_arguments<'p>(&'p self, arguments: impl IntoIterator<Item = Term<'p>>) -> usize {
        self.arguments.iter().zip(arguments).map(|(place, argument)| place.set(argument.word())).count()
    }

    /// Makes a `Control` BIF go on as a call to an Erlang function.
    pub fn tail_call<'p>(&'p self, module: Atom, function: Atom, arguments: &[Term<'p>]) -> Error {
        self.apply(module, function, arguments.iter().copied())
    }

    /// As `tail_call`.
    #[inline]
    pub fn apply<'p>(
        &'p self,
        module: Atom,
        function: Atom,
        arguments: impl IntoIterator<Item = Term<'p>>,
    ) -> Error {
        match self.prepare_call(module, function, arguments) {
            Ok(callee) => self.pend(Pending::Call { callee, closure: Word::NIL }),
            Err(error) => error,
        }
    }

    /// Makes a `Control` BIF go on as a call to a fun, with the proper list `arguments`.
    #[inline]
    pub fn apply_fun<'p>(&'p self, fun: Term<'p>, arguments: Term<'p>) -> Error {
        match fun.as_fun() {
            Some(Fun { callee, .. }) if self.set_arguments(arguments.elements()) == callee.arity.into() => {
                self.pend(Pending::Call { callee, closure: fun.word() })
            }
            _ => self.bad_call(fun, arguments),
        }
    }

    /// Makes a `Control` BIF drop the stack, wait for a message and then call a function.
    pub fn hibernate<'p>(&'p self, module: Atom, function: Atom, arguments: Term<'p>) -> Error {
        match self.prepare_call(atom!(erlang), atom!(apply), [module.into(), function.into(), arguments]) {
            Ok(callee) => self.pend(Pending::Hibernate(callee)),
            Err(error) => error,
        }
    }

    /// Unless there is a message, makes a `Control` BIF collect, wait for one and then start again.
    pub fn hibernate_in_place(&self) -> purlin_term::Result<()> {
        if self.has_messages() { Ok(()) } else { Err(self.pend(Pending::Doze)) }
    }

    /// Makes a `Control` BIF give up its time slice and then start again.
    pub fn retry(&self) -> Error {
        self.pend(Pending::Retry)
    }
}
