//! What a BIF sees of the running process.

use crate::bif::Bif;
use crate::process::Process;
use crate::{Body, Node, Subnode};
use purlin_term::{Atom, Error, Heap, IntoTerm, Pid, Term};

/// One for each thread that runs processes. It derefs to the running process's heap.
pub struct Context {
    heap: Heap,
    pub(crate) worker: crate::scheduler::Worker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Error,
    Exit,
    Throw,
}

/// Why a process leaves its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It can run again at once.
    Preempted,
    /// It has seen all its messages, and waits for another or for its timeout.
    Waiting,
}

/// Work that a process does for another at a safe point.
pub type Task = Box<dyn FnOnce(&mut Context) + Send>;

/// The sizes of a process's heap half, in words.
pub struct Sizes {
    pub young: usize,
    pub old: usize,
    pub stack: usize,
    pub stack_capacity: usize,
    /// Bytes of everything, `Body` included.
    pub bytes: usize,
    pub minor_collections: usize,
}

impl std::ops::Deref for Context {
    type Target = Heap;

    fn deref(&self) -> &Heap {
        &self.heap
    }
}

#[allow(unused)]
impl Context {
    pub fn node(&self) -> &'static Node { todo!() }
    pub fn subnode(&self) -> &'static Subnode { self.process().subnode() }
    pub fn process(&self) -> &'static Process { todo!() }
    pub fn pid(&self) -> Pid { self.process().pid() }

    /// Makes the BIF raise `error:reason`: `return Err(cx.error(...))`.
    pub fn error<'p>(&'p self, reason: impl IntoTerm<'p>) -> Error { todo!() }
    /// Makes the BIF raise `badarg`, with `cause` in its `error_info`.
    pub fn badarg<'p>(&'p self, cause: impl IntoTerm<'p>) -> Error { todo!() }
    /// Makes the BIF raise an exception, with `cause` in its `error_info` if given.
    pub fn raise<'p>(&'p self, class: Class, reason: Term<'p>, cause: Option<Term<'p>>) -> Error { todo!() }
    /// Makes the BIF raise `error:{not_implemented, What}`.
    pub fn not_implemented<'p>(&'p self, what: impl IntoTerm<'p>) -> Error { todo!() }
    /// Makes a `Control` BIF go on as a call to an Erlang function.
    pub fn tail_call<'p>(&'p self, module: Atom, function: Atom, arguments: &[Term<'p>]) -> Error { todo!() }
    /// Makes a `Control` BIF give up its time slice and then start again.
    pub fn retry(&self) -> Error { todo!() }

    /// The process dictionary as a list of pairs.
    pub fn dictionary_list(&self) -> Term<'_> { todo!() }
    pub fn dictionary_get<'p>(&'p self, key: Term<'p>) -> Option<Term<'p>> { todo!() }
    /// All waiting messages, oldest first.
    pub fn messages(&self) -> impl ExactSizeIterator<Item = Term<'_>> { [].into_iter() }
    /// Removes the oldest waiting message that `matches`, skipping those older than `reference`.
    pub fn remove_message(&self, reference: Term, matches: impl Fn(Term) -> bool) -> bool { todo!() }
    /// As `process_info(_, current_stacktrace)`.
    pub fn backtrace(&self) -> Term<'_> { todo!() }
    /// `{M, F, A}` or `undefined`.
    pub fn current_function(&self) -> Term<'_> { todo!() }
    /// Reductions of the running process so far.
    pub fn reductions(&self) -> u64 { todo!() }
    pub fn sizes(&self) -> Sizes { todo!() }
    pub fn error_handler(&self) -> Atom { todo!() }
    pub fn set_error_handler(&self, module: Atom) { todo!() }
    /// Collects the running process's heap.
    pub fn collect(&mut self, major: bool) { todo!() }
    /// Whether the running process refers to the old code of `module`.
    pub fn uses_old_code(&mut self, module: Atom) -> bool { todo!() }
    /// Copies to the running process's heap the literals that are about to be freed.
    pub fn release_literals(&mut self) { todo!() }

    /// Gives the running process a fresh time slice.
    pub(crate) fn renew_slice(&mut self) { todo!() }
    /// Makes `process` the running one, with a fresh time slice.
    pub(crate) fn switch_in(&mut self, process: &'static Process, body: Box<Body>) { todo!() }
    /// Takes the running process off this thread, with what it still uses of the nursery.
    pub(crate) fn switch_out(&mut self, stop: Stop) -> Box<Body> { todo!() }
    /// Drops the running process's heap half.
    pub(crate) fn discard(&mut self) { todo!() }

    pub(crate) fn argument(&self, at: usize) -> u64 { todo!() }
    pub(crate) fn bif_failed(&self, bif: &'static Bif, error: Error, arguments: &[Term]) { todo!() }
}
