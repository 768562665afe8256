//! What `#[bif]` declares, and how compiled code enters a built-in function.
#![allow(unsafe_code)]

use crate::Context;
use purlin_term::layout::NONE;
use purlin_term::{Result, Term};
use std::marker::PhantomData;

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

/// A term, or `NONE` when the context holds what happens next.
#[repr(transparent)]
pub struct Outcome(pub(crate) u64);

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
    // SAFETY: only compiled code makes an `Argument`, and it passes as many terms as the arity says.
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
