//! Loaded modules, and the records through which they call each other.
//!
//! A record starts out pointing at the `resolve` gate, which compiles the function and links the record.
//! Loading, deleting and purging only point records back at the gate.

mod assumptions;
mod compile;
mod coverage;
mod entries;
mod foreign;
mod instance;
mod linker;
mod optimiser;
mod records;
mod tiers;
mod versions;

pub use coverage::{Coverage, CoverageMode, CoveragePoint};
pub(crate) use entries::{Entry, ExportCache};
pub use foreign::{CallingVersion, Foreign, ForeignCall, ForeignLibrary};
pub use instance::{Instance, LoadError};
pub(crate) use optimiser::Optimiser;
pub use tiers::Tiers;
pub(crate) use versions::Link;
pub use versions::{Purge, Refusal};

use crate::read_mostly::Lock;
use hashbrown::HashMap;
use parking_lot::Mutex;
use purlin_term::{Atom, Callee, Heap, IntoTerm, Lambda, Term};
use std::fmt;

/// The name of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mfa {
    pub module: Atom,
    pub function: Atom,
    pub arity: u8,
}

/// A subnode's code.
#[derive(Default)]
pub(crate) struct Code {
    exports: Lock<HashMap<Mfa, &'static Callee>>,
    lambdas: Mutex<HashMap<(Atom, Lambda, u8), &'static Callee>>,
    modules: Lock<HashMap<Atom, versions::Versions>>,
}

impl fmt::Display for Mfa {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}/{}", self.module, self.function, self.arity)
    }
}

impl<'p> IntoTerm<'p> for Mfa {
    fn into_term(self, heap: &'p Heap) -> Term<'p> {
        heap.term((self.module, self.function, self.arity))
    }
}
