//! Environments: where a library makes terms, and what a call leaves for the runtime to do.

use crate::abi::{CTerm, Out};
use crate::library::Library;
use crate::load::Loading;
use crate::tuples::Copies;
use parking_lot::Mutex;
use purlin_runtime::code::Foreign;
use purlin_runtime::{Context, Process};
use purlin_term::{Heap, IntoTerm, Term, atom};
use std::any::Any;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

/// An `ErlNifEnv`.
pub struct Env<'e> {
    /// Absent if the environment is independent, and so has an `Arena` around it.
    heap: Option<&'e Heap>,
    /// The calling process.
    pub process: Option<&'static Process>,
    /// Its context, unless the call is dirty.
    pub cx: Option<&'e Context>,
    pub library: Option<&'static Library>,
    /// Present in `load` and `upgrade`.
    pub loading: Option<&'e Loading>,
    pub exception: Cell<Option<CTerm>>,
    /// The function that the call goes on as, and a tuple of its arguments.
    pub next: Cell<Option<(&'static Foreign, CTerm)>>,
    /// What the library may point into for as long as the environment's terms last.
    kept: OnceLock<Box<Kept>>,
    /// The latest such bytes of a call. Most have no others, and so take no lock and no box.
    bytes: Cell<Option<Vec<u8>>>,
}

/// It has locks, because several threads may read the terms of an independent environment at once.
#[derive(Default)]
pub struct Kept {
    values: Mutex<Vec<Box<dyn Any>>>,
    pub copies: Mutex<Copies>,
}

/// A process-independent environment.
#[repr(C)]
struct Arena {
    env: Env<'static>,
    heap: Heap,
}

impl<'e> Env<'e> {
    #[inline(always)]
    fn on(heap: Option<&'e Heap>, library: Option<&'static Library>) -> Env<'e> {
        Env {
            heap,
            process: None,
            cx: None,
            library,
            loading: None,
            exception: Cell::new(None),
            next: Cell::new(None),
            kept: OnceLock::new(),
            bytes: Cell::new(None),
        }
    }

    /// For a callback, or for a dirty call by `process`.
    pub fn apart(heap: &'e Heap, library: &'static Library, process: Option<&'static Process>) -> Env<'e> {
        Env { process, ..Env::on(Some(heap), Some(library)) }
    }

    /// For a call by the running process.
    #[inline(always)]
    pub fn bound(cx: &'e Context, library: &'static Library) -> Env<'e> {
        let mut env = Env::on(Some(cx), Some(library));
        (env.process, env.cx) = (Some(cx.process()), Some(cx));
        env
    }

    #[inline]
    pub fn heap(&self) -> &Heap {
        // SAFETY: an environment with no heap is the first field of an `Arena`.
        self.heap.unwrap_or_else(|| unsafe { &(*std::ptr::from_ref(self).cast::<Arena>()).heap })
    }

    pub fn is_independent(&self) -> bool {
        self.heap.is_none()
    }

    #[inline]
    pub fn make<'p>(&'p self, value: impl IntoTerm<'p>) -> CTerm {
        self.heap().term(value).into()
    }

    /// Does what dropping it would, with no call if it has kept nothing.
    #[inline(always)]
    pub fn release(&mut self) {
        if self.bytes.get_mut().is_some() {
            self.bytes.take();
        }
        if self.kept.get_mut().is_some() {
            self.kept.take();
        }
    }

    pub fn keep(&self, value: impl Any) {
        self.kept().values.lock().push(Box::new(value));
    }

    #[inline]
    pub fn keep_bytes(&self, bytes: Vec<u8>) {
        let other = if self.is_independent() { Some(bytes) } else { self.bytes.replace(Some(bytes)) };
        other.into_iter().for_each(|bytes| self.keep(bytes));
    }

    pub fn kept(&self) -> &Kept {
        self.kept.get_or_init(Box::default)
    }

    pub fn raise(&self, reason: Term) -> CTerm {
        self.exception.set(Some(reason.into()));
        CTerm::NONE
    }

    pub fn badarg(&self) -> CTerm {
        self.raise(atom!(badarg).into())
    }

    /// Whether it belongs to a process that has been killed.
    pub fn is_orphan(&self) -> bool {
        self.process.is_some_and(|process| !process.is_alive())
    }
}

/// An independent environment that a function empties or frees, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Independent(*mut Arena);

impl Independent {
    pub const NONE: Independent = Independent(std::ptr::null_mut());

    /// Drops its terms. Some libraries pass the caller's environment here, which is left as it is.
    pub fn clear(self) {
        // SAFETY: the library is not using the environment meanwhile.
        unsafe {
            if self.0.cast::<Env>().as_ref().is_some_and(Env::is_independent) {
                (*self.0).env = Env::on(None, None);
                (*self.0).heap.clear();
            }
        }
    }
}

/// Some libraries give an environment to `enif_free`, which on BEAM only leaks its terms. So it is such a block.
#[unsafe(no_mangle)]
extern "C" fn enif_alloc_env() -> Independent {
    let arena = crate::memory::enif_alloc(size_of::<Arena>()).cast::<Arena>();
    if !arena.is_null() {
        // SAFETY: the block is large enough, and aligned for any type that C has.
        unsafe { arena.write(Arena { env: Env::on(None, None), heap: Heap::new() }) };
    }
    Independent(arena)
}

#[unsafe(no_mangle)]
extern "C" fn enif_free_env(Independent(arena): Independent) {
    if !arena.is_null() {
        // SAFETY: the library got it from `enif_alloc_env`, and does not use it again.
        unsafe {
            arena.drop_in_place();
            crate::memory::enif_free(arena.cast());
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_clear_env(env: Independent) {
    env.clear();
}

#[unsafe(no_mangle)]
extern "C" fn enif_priv_data(env: &Env) -> *mut c_void {
    env.library.map_or(std::ptr::null_mut(), Library::private_data)
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_copy(env: &Env, term: CTerm) -> CTerm {
    env.heap().copy(term.get()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_badarg(env: &Env) -> CTerm {
    env.badarg()
}

#[unsafe(no_mangle)]
extern "C" fn enif_raise_exception(env: &Env, reason: CTerm) -> CTerm {
    env.raise(reason.get())
}

#[unsafe(no_mangle)]
extern "C" fn enif_has_pending_exception(env: &Env, reason: Out<CTerm>) -> c_int {
    reason.give(env.exception.get())
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_exception(env: Option<&Env>, term: CTerm) -> c_int {
    (term == CTerm::NONE && env.is_none_or(|env| env.exception.get().is_some())).into()
}
