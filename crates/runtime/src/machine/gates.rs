//! The ways into Rust that may collect, move the stack or change the running process. Each returns the
//! address where compiled code goes on.
#![allow(unsafe_code)]

use super::failure::{Pending, Top};
use super::record::Record;
use super::sampling::Activity;
use super::{Class, Resume};
use crate::bif::{Argument, Outcome};
use crate::code::{Entry, Foreign, Link, Mfa};
use crate::context::BUSY_ALLOWANCE;
use crate::trace::{Route, Watch};
use crate::{Context, scheduler};
use purlin_compiler::{ARGUMENT_REGISTERS, NATIVE_REGISTERS};
use purlin_term::layout::NONE;
use purlin_term::{Atom, Callee, Error, OwnedTerm, Term, Word, atom};
use std::sync::atomic::Ordering::Acquire;

pub type Function = extern "C" fn(&mut Context) -> usize;

pub extern "C" fn poll(cx: &mut Context) -> usize {
    cx.resume_at_safe_point().entry().inspect(|poll| cx.take_sample(poll));
    if cx.process().is_watched(Watch::CALLS) {
        cx.trace_entry();
    }
    cx.pause()
}

pub extern "C" fn collect(cx: &mut Context) -> usize {
    cx.resume_at_safe_point();
    // Float registers are live here, so the process cannot be switched out until its next call.
    let is_interrupted = cx.is_interrupted();
    cx.collect_now();
    if is_interrupted {
        cx.interrupt();
    }
    cx.proceed(true)
}

pub extern "C" fn wait(cx: &mut Context) -> usize {
    cx.body_mut().resume = Resume::Return { registers: 0 };
    let running = scheduler::wait(cx);
    cx.proceed(running)
}

pub extern "C" fn grow_stack(cx: &mut Context) -> usize {
    let (pointer, words) = (cx.stack_pointer, cx.registers.number as usize);
    cx.postpone_samples();
    let stack = &mut cx.body_mut().stack;
    stack.pointer = pointer;
    stack.grow(words);
    (cx.stack_pointer, cx.stack_limit) = (stack.pointer, stack.limit());
    cx.release_samples("stack growth");
    cx.thread.stacks_grown.add(1);
    if cx.body().has_heap_limit.get() {
        cx.check_heap_limit_soon();
    }
    cx.node().machine.stubs.return_to_caller
}

pub extern "C" fn barrier(cx: &mut Context) -> usize {
    cx.body_mut().stack.pass_barrier()
}

pub extern "C" fn process_end(cx: &mut Context) -> usize {
    let running = scheduler::exit(cx, atom!(normal).into());
    cx.proceed(running)
}

pub extern "C" fn raise(cx: &mut Context) -> usize {
    cx.carry_out_pending()
}

pub extern "C" fn compile_local(cx: &mut Context) -> usize {
    let instance = cx.called_module();
    match cx.sampled_as(Activity::Compiling, || instance.compile(cx, cx.registers.number as u32)) {
        Ok(code) => code.entry,
        Err(error) => cx.raise_plain(error),
    }
}

/// A call to a function that is not linked: not compiled yet, replaced, purged or never loaded.
pub extern "C" fn resolve(cx: &mut Context) -> usize {
    let callee = &cx.called_entry().callee;
    let link = match cx.sampled_as(Activity::Compiling, || cx.subnode().code.link(cx, callee)) {
        Ok(Link::Code(address)) => return address,
        Ok(Link::Traced(address)) => {
            cx.trace_callee(callee, Route::Export);
            return address;
        }
        Ok(link) => link,
        Err(error) => return cx.raise_plain(error),
    };
    let (module, closure) = (callee.module, cx.rooted(Word::from_bits(cx.registers.closure)));
    let arguments = cx.list((0..callee.arity.into()).map(|at| cx.call_argument(at)));
    let handler = |name| Mfa { module: cx.error_handler(), function: name, arity: 3 };
    let error = match (link, callee.lambda) {
        (Link::Purging, _) => {
            let arguments = [module.into(), closure, arguments];
            match cx.prepare_call(atom!(erts_code_purger), atom!(pending_purge_lambda), arguments) {
                // It is entered at once, so that the process shows where it waits.
                Ok(callee) => {
                    cx.await_purge(module);
                    cx.load_arguments(callee);
                    return cx.address_of(callee);
                }
                Err(error) => error,
            }
        }
        (Link::NotLoaded, Some(_)) if cx.subnode().is_exported(handler(atom!(undefined_lambda))) => {
            cx.tail_call(cx.error_handler(), atom!(undefined_lambda), &[module.into(), closure, arguments])
        }
        (_, Some(_)) => cx.raise_in_caller(Class::Error, cx.term((atom!(badfun), closure))),
        (_, None) if cx.subnode().is_exported(handler(atom!(undefined_function))) => {
            let undefined = [module.into(), callee.name().into(), arguments];
            cx.tail_call(cx.error_handler(), atom!(undefined_function), &undefined)
        }
        (_, None) => {
            let entries = cx.list([(module, callee.name(), arguments, Term::NIL)]);
            cx.fail(Class::Error, atom!(undef).into(), Top::Entries(entries.word()))
        }
    };
    cx.raise_plain(error)
}

/// A BIF that is called as an Erlang function: through a fun or `apply`, or because it is `Control`.
pub extern "C" fn call_bif(cx: &mut Context) -> usize {
    let entry = cx.called_entry();
    let bif = entry.bif.expect("only a BIF's entry points here");
    for at in NATIVE_REGISTERS..usize::from(bif.arity).min(ARGUMENT_REGISTERS) {
        cx.arguments[at].set(cx.call_argument(at).word());
    }
    // SAFETY: the caller passed as many terms as the arity says.
    let [a, b, c] = [0, 1, 2].map(|at| unsafe { Argument::new(cx.registers.general[at]) });
    cx.charge(1);
    match cx.sampled_as(Activity::Bif, || (bif.entry)(cx, a, b, c)) {
        Outcome(NONE) => cx.carry_out_pending(),
        Outcome(result) => {
            cx.registers.general[0] = result;
            cx.go_on(Resume::Return { registers: 1 })
        }
    }
}

/// A function of a native library.
pub extern "C" fn call_foreign(cx: &mut Context) -> usize {
    // SAFETY: only the record of a foreign function leads here, and it is in this register.
    let foreign = unsafe { &*(cx.registers.callee as *const Foreign) };
    let arity = usize::from(foreign.entry.callee.arity);
    if cx.process().is_watched(Watch::CALLS) && !foreign.work.is_continuation() {
        cx.trace_callee(&foreign.entry.callee, Route::Foreign);
    }
    cx.body_mut().resume = Resume::Call(&foreign.entry.callee);
    cx.charge(1);
    let outcome = cx.sampled_as(Activity::Nif, || match cx.registers.general.get(..arity) {
        Some(words) => {
            // SAFETY: the caller passed as many terms as the arity says.
            foreign.work.call(cx, unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), arity) })
        }
        None => foreign.work.call(cx, &(0..arity).map(|at| cx.call_argument(at)).collect::<Vec<_>>()),
    });
    match outcome.map(Term::bits) {
        Ok(result) => {
            cx.registers.general[0] = result;
            if cx.is_interrupted() || cx.process().is_watched(Watch::TURNS) || cx.node().config.gc_stress {
                return cx.go_on(Resume::Return { registers: 1 });
            }
            // `go_on` would read the value back from memory, which costs a quarter of a short call.
            cx.body_mut().resume = Resume::Return { registers: 1 };
            cx.node().machine.stubs.return_to_caller
        }
        Err(error) => {
            cx.body_mut().resume = Resume::Return { registers: 0 };
            cx.raise_plain(error)
        }
    }
}

impl Context {
    pub(super) fn called_entry(&self) -> &'static Entry {
        // SAFETY: a call through a record leaves it in this register, and each record starts an entry.
        unsafe { &*(self.registers.callee as *const Entry) }
    }

    fn resume_at_safe_point<'r>(&mut self) -> &'r Record {
        // SAFETY: the call to this gate was marked as a safe point, and its code is running.
        let record = unsafe { self.node().machine.space.record(*self.stack_pointer as usize) };
        self.body_mut().resume = Resume::Return { registers: record.registers };
        record
    }

    fn collect_now(&mut self) {
        self.collect_if_due(BUSY_ALLOWANCE);
        let thread = self.thread;
        self.body_mut().count_bytes(thread);
    }

    /// Collects if that is wanted, and lets the scheduler decide who runs.
    fn pause(&mut self) -> usize {
        if self.wants_collection() {
            self.collect_now();
        }
        let running = scheduler::safe_point(self);
        self.proceed(running)
    }

    /// A safe point outside compiled code.
    #[inline]
    pub(super) fn go_on(&mut self, resume: Resume) -> usize {
        self.body_mut().resume = resume;
        if self.is_interrupted() { self.pause() } else { self.proceed(true) }
    }

    /// Where the running process goes on, or the way out of compiled code if there is none.
    #[inline]
    pub(super) fn proceed(&mut self, mut running: bool) -> usize {
        let node = self.node();
        while running {
            let address = match self.body().resume {
                Resume::Return { .. } => node.machine.stubs.return_to_caller,
                Resume::Hibernate(_) if !self.has_messages() => {
                    running = scheduler::wait(self);
                    continue;
                }
                Resume::Call(callee) | Resume::Hibernate(callee) => self.address_of(callee),
            };
            if self.process().is_watched(Watch::TURNS) {
                self.trace_proceeding();
            }
            if node.config.gc_stress {
                self.request_collection();
            }
            return address;
        }
        node.machine.stubs.leave
    }

    #[inline]
    fn address_of(&mut self, callee: &'static Callee) -> usize {
        self.registers.callee = std::ptr::from_ref(callee) as u64;
        callee.address.load(Acquire)
    }

    /// Moves the first arguments from the context's array to the registers.
    #[inline]
    fn load_arguments(&mut self, callee: &Callee) {
        let arguments = self.arguments.iter().take(callee.arity.into());
        self.registers
            .general
            .iter_mut()
            .zip(arguments)
            .for_each(|(register, argument)| *register = argument.get().bits());
    }

    pub(super) fn raise_plain(&mut self, error: Error) -> usize {
        if let Some(reason) = Context::reason_of(error) {
            self.raise_in_caller(Class::Error, reason.into());
        }
        self.carry_out_pending()
    }

    fn carry_out_pending(&mut self) -> usize {
        match self.failure.pending.take() {
            Pending::Raise { class, reason, top } => self.unwind(class, reason, top),
            Pending::Retry => {
                self.end_slice();
                self.go_on(Resume::Call(&self.called_entry().callee))
            }
            Pending::Call { callee, closure } => {
                self.load_arguments(callee);
                self.registers.closure = closure.bits();
                // The closure is no root, so a lambda is entered at once; it has safe points of its own.
                if callee.lambda.is_some() {
                    self.address_of(callee)
                } else {
                    self.go_on(Resume::Call(callee))
                }
            }
            Pending::Doze => {
                self.body_mut().resume = Resume::Hibernate(&self.called_entry().callee);
                self.compact();
                self.pause()
            }
            Pending::Hibernate(callee) => {
                self.load_arguments(callee);
                let bottom = self.node().machine.stubs.process_end;
                let body = self.body_mut();
                body.resume = Resume::Hibernate(callee);
                body.stack.reset(bottom);
                (self.stack_pointer, self.stack_limit) = (body.stack.pointer, body.stack.limit());
                self.compact();
                self.pause()
            }
        }
    }

    /// Prepares the first call of a new process, as `apply/3` makes it.
    #[inline]
    pub(crate) fn start_process(&mut self, arguments: OwnedTerm<[Atom; 2]>) {
        let [module, function] = *arguments.header();
        let arguments = arguments.move_to(self);
        let direct = self.prepare_call(module, function, arguments.elements());
        let failing =
            |_| self.prepare_call(atom!(erlang), atom!(apply), [module.into(), function.into(), arguments]);
        let callee =
            direct.or_else(failing).unwrap_or_else(|_| self.node().abort("no memory is left for code"));
        self.load_arguments(callee);
        self.body_mut().resume = Resume::Call(callee);
    }
}
