//! Calling a library's functions: at once, as dirty jobs, or later through `enif_schedule_nif`.

use crate::abi::{Array, CTerm, Text};
use crate::env::Env;
use crate::library::Library;
use crate::text::{LATIN1, new_atom};
use crate::threads::ThreadKind;
use purlin_runtime::Context;
use purlin_runtime::code::{Foreign, ForeignCall, Mfa};
use purlin_term::{Heap, Result, Term, atom};
use smallvec::SmallVec;
use std::ffi::{c_int, c_uint};

const REDUCTIONS_PER_PERCENT: usize = 40;

pub type Body = extern "C" fn(&Env, c_int, *const CTerm) -> CTerm;

/// One function of a library.
pub struct Function {
    pub library: &'static Library,
    pub name: Mfa,
    pub body: Body,
    pub kind: ThreadKind,
}

/// A function given to `enif_schedule_nif`. Its arguments are the stack trace entry of the first call
/// in the chain, and a tuple of its own.
struct Continuation(Function);

enum Ending {
    Return(CTerm),
    Raise(CTerm),
    Continue(&'static Foreign, CTerm),
}

/// The kind of thread that a function with these flags runs on.
pub fn kind_for(flags: c_uint) -> Option<ThreadKind> {
    [ThreadKind::Scheduler, ThreadKind::DirtyCpu, ThreadKind::DirtyIo].get(flags as usize).copied()
}

impl Function {
    #[inline]
    fn enter(&self, env: &Env, arguments: &[Term]) -> Ending {
        let arguments: SmallVec<[CTerm; 8]> = arguments.iter().map(|&argument| argument.into()).collect();
        let _running = self.library.delay_halt();
        let result = self.kind.during(|| (self.body)(env, arguments.len() as c_int, arguments.as_ptr()));
        match (env.exception.get(), env.next.get()) {
            (Some(reason), _) => Ending::Raise(reason),
            _ if result != CTerm::NONE => Ending::Return(result),
            (None, Some((next, arguments))) => Ending::Continue(next, arguments),
            (None, None) => Ending::Raise(Term::atom(atom!(badarg)).into()),
        }
    }

    /// The call makes its terms apart from the process, which can then be inspected meanwhile.
    fn enter_dirty(&self, cx: &Context, arguments: &[Term]) -> Ending {
        // The process may be killed, and its module purged, before the call returns.
        let _hold = self.library.hold();
        let heap = Heap::new();
        let env = Env::apart(&heap, self.library, Some(cx.process()));
        // SAFETY: the environment leads to neither the context nor its heap.
        let ending = unsafe { cx.away(|| self.enter(&env, arguments)) };
        drop(env);
        cx.absorb(heap);
        ending
    }

    #[inline]
    fn run<'p>(&self, cx: &'p Context, arguments: &[Term], entry: impl Fn() -> Term<'p>) -> Result<Term<'p>> {
        // Keeps destructors from falling behind the calls that make resources.
        if cx.node().has_deferred() {
            cx.node().help_deferred();
        }
        let ending = match self.kind {
            ThreadKind::Scheduler => self.enter(&Env::bound(cx, self.library), arguments),
            _ => self.enter_dirty(cx, arguments),
        };
        match ending {
            Ending::Return(result) => Ok(result.get()),
            Ending::Raise(reason) => Err(cx.error_at(reason.get(), entry())),
            Ending::Continue(next, arguments) => Err(cx.continue_as(next, &[entry(), arguments.get()])),
        }
    }
}

impl ForeignCall for Function {
    fn call<'p>(&'static self, cx: &'p Context, arguments: &[Term<'p>]) -> Result<Term<'p>> {
        if !self.library.is_installed() {
            return Err(cx.retry());
        }
        self.run(cx, arguments, || {
            cx.term((self.name.module, self.name.function, cx.list(arguments), Term::NIL))
        })
    }
}

impl ForeignCall for Continuation {
    fn call<'p>(&'static self, cx: &'p Context, arguments: &[Term<'p>]) -> Result<Term<'p>> {
        self.0.run(cx, arguments[1].decode()?, || arguments[0])
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_schedule_nif(
    env: &Env,
    name: Text,
    flags: c_uint,
    body: Body,
    count: c_int,
    arguments: Array<CTerm>,
) -> CTerm {
    let (Some(library), Some(function), Some(kind), Ok(arity)) =
        (env.library, new_atom(name.bytes(), LATIN1), kind_for(flags), u8::try_from(count))
    else {
        return env.badarg();
    };
    let name = Mfa { module: library.module, function, arity };
    let next = *library.continuations.lock().entry((name, body as usize, kind)).or_insert_with(|| {
        let work = Continuation(Function { library, name, body, kind });
        Foreign::new(crate::node(), library.owner.clone(), name, 2, work)
    });
    env.next.set(Some((next, crate::terms::tuple_of(env, arguments.first(arity.into())))));
    if let (Some(cx), ThreadKind::Scheduler) = (env.cx, kind) {
        cx.charge(cx.fuel().max(0) as usize);
    }
    CTerm::NONE
}

#[unsafe(no_mangle)]
extern "C" fn enif_consume_timeslice(env: &Env, percent: c_int) -> c_int {
    let is_used_up = |cx: &Context| {
        cx.charge((percent.clamp(1, 100) as usize * REDUCTIONS_PER_PERCENT).min(cx.fuel().max(0) as usize));
        cx.fuel() <= 0
    };
    env.cx.is_some_and(is_used_up).into()
}
