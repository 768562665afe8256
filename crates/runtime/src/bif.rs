//! What `#[bif]` declares, and how compiled code enters a built-in function.
#![allow(unsafe_code)]

use crate::Context;
use hashbrown::HashMap;
use purlin_term::layout::NONE;
use purlin_term::{Error, Result, Term};
use std::marker::PhantomData;
use std::sync::LazyLock;

#[doc(hidden)]
pub use linkme;

/// Every BIF of the crates that are linked in.
#[linkme::distributed_slice]
pub static DECLARED: [Bif];

/// A function written in Rust. It takes the place of the Erlang function of the same name.
pub struct Bif {
    pub module: &'static str,
    pub function: &'static str,
    pub arity: u8,
    pub effect: Effect,
    pub needs: Needs,
    pub entry: for<'p> extern "C" fn(&'p Context, Argument<'p>, Argument<'p>, Argument<'p>) -> Outcome,
}

/// What a call may do besides returning or raising.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The result depends on the arguments alone.
    Pure,
    /// It looks at something that can change.
    Reads,
    /// It changes something.
    Writes,
    /// It may also use `Context::tail_call` or `Context::retry`, and a safe point follows it: after
    /// `interrupt`, an exit signal or a collection takes effect before the caller goes on.
    Control,
}

/// The authority that a caller must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// It touches only its arguments and what the caller's subnode owns.
    Nothing,
    Files,
    Network,
    /// OS processes, the environment, the terminal and signals.
    Os,
    /// Sight or control of the whole node.
    Node,
}

/// An argument register, which holds a term only if the BIF has that many arguments.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Argument<'p>(u64, PhantomData<Term<'p>>);

impl Argument<'_> {
    /// # Safety
    /// If the BIF takes this argument, `bits` must be a term of the running process.
    pub(crate) unsafe fn new(bits: u64) -> Self {
        Argument(bits, PhantomData)
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }
}

/// A term, or `NONE` when the context holds what happens next.
#[repr(transparent)]
pub struct Outcome(pub(crate) u64);

impl Outcome {
    pub(crate) const FAILED: Outcome = Outcome(NONE);
}

impl From<Term<'_>> for Outcome {
    #[inline]
    fn from(term: Term) -> Outcome {
        Outcome(term.bits())
    }
}

impl From<Option<Term<'_>>> for Outcome {
    #[inline]
    fn from(term: Option<Term>) -> Outcome {
        term.map_or(Outcome::FAILED, Outcome::from)
    }
}

impl Bif {
    /// The BIF with this name.
    pub fn find(module: &'static str, function: &'static str, arity: u8) -> Option<&'static Bif> {
        static BY_NAME: LazyLock<HashMap<(&str, &str, u8), &Bif>> = LazyLock::new(|| {
            DECLARED.iter().map(|bif| ((bif.module, bif.function, bif.arity), bif)).collect()
        });
        BY_NAME.get(&(module, function, arity)).copied()
    }

    /// Whether the release has it.
    pub fn is_in(&self, release: &crate::Release) -> bool {
        release.has_bif(self.module, self.function, self.arity)
    }

    /// Whether compiled code may call it directly, without a safe point.
    pub(crate) fn is_native(&self) -> bool {
        self.effect != Effect::Control
    }

    /// Calls a BIF of at most three arguments from Rust. If the BIF fails, the error is `Pending`
    /// and may be ignored. A `Control` BIF cannot be called this way.
    #[inline]
    pub fn call<'p>(&self, cx: &'p Context, arguments: &[Term<'p>]) -> Result<Term<'p>> {
        if arguments.len() != self.arity.into() || self.arity > 3 || self.effect == Effect::Control {
            return Err(Error::Badarg);
        }
        let register = |at: usize| Argument(arguments.get(at).unwrap_or(&Term::NIL).bits(), PhantomData);
        match (self.entry)(cx, register(0), register(1), register(2)) {
            Outcome(NONE) => Err(Error::Pending),
            // SAFETY: an entry point returns `NONE` or a term that lives as long as its arguments.
            Outcome(bits) => Ok(unsafe { Term::from_bits(bits) }),
        }
    }
}

/// The body of every entry point.
#[doc(hidden)]
#[inline(always)]
pub fn invoke<'p, const N: usize>(
    cx: &'p Context,
    bif: &'static Bif,
    registers: [Argument<'p>; 3],
    body: impl FnOnce([Term<'p>; N]) -> Result<Term<'p>>,
) -> Outcome {
    assert_eq!(N, bif.arity.into());
    if bif.needs != Needs::Nothing {
        cx.worker.last_bif.set(Some(bif));
    }
    // SAFETY: only compiled code and `Bif::call` make an `Argument`, and they pass a term for each.
    let arguments = std::array::from_fn(|at| unsafe {
        Term::from_bits(registers.get(at).map_or_else(|| cx.argument(at), |register| register.0))
    });
    match body(arguments) {
        Ok(term) => Outcome(term.bits()),
        Err(error) => {
            cx.bif_failed(bif, error, &arguments);
            Outcome(NONE)
        }
    }
}
