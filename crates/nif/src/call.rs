//! Calling a library's functions: at once, as dirty jobs, or later through `enif_schedule_nif`.

use crate::abi::{Array, CTerm, Text};
use crate::env::Env;
use crate::library::Library;
use crate::text::{LATIN1, new_atom};
use crate::threads::ThreadKind;
use purlin_builtins::Dirty;
use purlin_runtime::Context;
use purlin_runtime::code::{Foreign, ForeignCall, Mfa};
use purlin_term::{Atom, Error, Heap, Result, Term, atom};
use std::ffi::{c_int, c_uint};
use std::mem::{ManuallyDrop, MaybeUninit};

const FEW_ARGUMENTS: usize = 8;
pub const REDUCTIONS_PER_PERCENT: usize = 40;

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

/// The kind of thread that a function with these flags runs on.
pub fn kind_for(flags: c_uint) -> Option<ThreadKind> {
    [ThreadKind::Scheduler, ThreadKind::DirtyCpu, ThreadKind::DirtyIo].get(flags as usize).copied()
}

impl Function {
    #[inline(always)]
    fn enter(&self, env: &Env, arguments: &[Term]) -> CTerm {
        let _running = self.library.delay_halt();
        let count = arguments.len() as c_int;
        if arguments.len() > FEW_ARGUMENTS {
            let many: Vec<CTerm> = arguments.iter().map(|&argument| argument.into()).collect();
            return (self.body)(env, count, many.as_ptr());
        }
        let mut few = [MaybeUninit::<CTerm>::uninit(); FEW_ARGUMENTS];
        // One word at a time: a wider load would wait for the stores that have just saved the registers.
        for (at, argument) in arguments.iter().enumerate() {
            // SAFETY: it is a reference.
            few[at].write(unsafe { std::ptr::read_volatile(argument) }.into());
        }
        (self.body)(env, count, few.as_ptr().cast())
    }

    /// The call makes its terms apart from the process, which can then be inspected meanwhile.
    #[inline(never)]
    fn run_dirty<'p>(
        &self,
        cx: &'p Context,
        arguments: &[Term],
        entry: &dyn Fn() -> Term<'p>,
    ) -> Result<Term<'p>> {
        // The process may be killed, and its module purged, before the call returns.
        let _hold = self.library.hold();
        cx.trace_change_of_scheduler();
        let heap = Heap::new();
        let env = Env::apart(&heap, self.library, Some(cx.process()));
        let scheduler = if self.kind == ThreadKind::DirtyCpu { Dirty::Cpu } else { Dirty::Io };
        let (node, process) = (cx.node(), cx.process());
        let call = || self.kind.during(|| self.enter(&env, arguments));
        let result = match Dirty::is_active(node) {
            // SAFETY: the environment leads to neither the context nor its heap.
            true => unsafe { cx.away(|| scheduler.run(node, process, call)) },
            false => call(),
        };
        cx.trace_change_of_scheduler();
        cx.end_slice();
        let outcome = conclude(cx, &env, result, entry);
        drop(env);
        cx.absorb(heap);
        outcome
    }

    /// `entry` makes the top of the stack trace, should it raise.
    #[inline(always)]
    fn run<'p>(&self, cx: &'p Context, arguments: &[Term], entry: impl Fn() -> Term<'p>) -> Result<Term<'p>> {
        // Keeps destructors from falling behind the calls that make resources.
        if cx.node().has_deferred() {
            cx.node().help_deferred();
        }
        if self.kind != ThreadKind::Scheduler {
            return self.run_dirty(cx, arguments, &entry);
        }
        cx.node().guard_polling();
        let mut env = ManuallyDrop::new(Env::bound(cx, self.library));
        let outcome = conclude(cx, &env, self.enter(&env, arguments), &entry);
        env.release();
        outcome
    }
}

#[inline(always)]
fn conclude<'p>(cx: &'p Context, env: &Env, result: CTerm, entry: &dyn Fn() -> Term<'p>) -> Result<Term<'p>> {
    if result != CTerm::NONE && env.exception.get().is_none() {
        Ok(result.get())
    } else {
        Err(divert(cx, env, entry()))
    }
}

#[cold]
fn divert<'p>(cx: &'p Context, env: &Env, entry: Term<'p>) -> Error {
    match (env.exception.get(), env.next.get()) {
        (None, Some((next, arguments))) => cx.continue_as(next, &[entry, arguments.get()]),
        (reason, _) => cx.error_at(reason.map_or(atom!(badarg).into(), CTerm::get), entry),
    }
}

impl ForeignCall for Function {
    fn call<'p>(&'static self, cx: &'p Context, arguments: &[Term<'p>]) -> Result<Term<'p>> {
        if !self.library.is_installed() {
            return Err(cx.retry());
        }
        self.run(cx, arguments, move || {
            cx.term((self.name.module, self.name.function, cx.list(arguments), Term::NIL))
        })
    }

    fn call_back(&self, arguments: &[Term]) -> Option<Atom> {
        let (_hold, mut answer) = (self.library.hold()?, None);
        self.library.call_back(|env| {
            answer = Some(self.enter(env, arguments))
                .filter(|&it| it != CTerm::NONE)
                .and_then(|it| it.get().as_atom());
        });
        answer
    }
}

impl ForeignCall for Continuation {
    fn call<'p>(&'static self, cx: &'p Context, arguments: &[Term<'p>]) -> Result<Term<'p>> {
        self.0.run(cx, arguments[1].decode()?, move || arguments[0])
    }

    fn is_continuation(&self) -> bool {
        true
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
    env.next.set(Some((next, crate::tuples::tuple_of(env, arguments.first(arity.into())))));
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
