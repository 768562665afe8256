//! Funs, and the records that calls go through.
#![allow(unsafe_code)]

use crate::layout::{Kind, TAG_BOXED, fun_header};
use crate::{Atom, Heap, NodeName, Result, Term};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

/// Something that can be called: compiled code jumps to `address` with this record in a register.
/// Loading and purging change the address, so funs and call sites stay as they are.
#[repr(C)]
pub struct Callee {
    pub address: AtomicUsize,
    pub module: Atom,
    /// Unset for a lambda whose module has never been loaded.
    pub function: OnceLock<Atom>,
    /// Not counting free variables.
    pub arity: u8,
    /// Present unless this is a named function, `fun M:F/A`.
    pub lambda: Option<Lambda>,
}

/// Which `fun` expression of which version of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lambda {
    pub md5: [u8; 16],
    pub index: u32,
    pub old_uniq: u32,
    pub free: u8,
}

/// What reading and writing terms needs to know of the node.
pub trait Host {
    fn node_name(&self) -> NodeName;
    /// An identifier of `node` has been read while this node has no name.
    fn meet_unnamed(&self, _node: NodeName) {}
    /// Whether its release has native records.
    fn has_native_records(&self) -> bool {
        false
    }
    /// The one record for `module:function/arity`.
    fn export(&self, module: Atom, function: Atom, arity: u8) -> Result<&'static Callee>;
    /// Whether that record exists or the function is loaded, so that naming it costs nothing new.
    fn knows(&self, module: Atom, function: Atom, arity: u8) -> bool;
    /// The one record for this lambda, loaded or not.
    fn lambda(&self, module: Atom, lambda: Lambda, arity: u8) -> Result<&'static Callee>;
}

#[derive(Clone, Copy)]
pub struct Fun<'p> {
    pub callee: &'static Callee,
    /// The values of its free variables.
    pub environment: &'p [Term<'p>],
}

impl Callee {
    /// The function's name, or `undefined` if its module has never been loaded.
    pub fn name(&self) -> Atom {
        self.function.get().copied().unwrap_or(Atom::UNDEFINED)
    }
}

impl<'p> Term<'p> {
    #[inline]
    pub fn as_fun(self) -> Option<Fun<'p>> {
        if self.boxed_kind()? != Kind::Fun {
            return None;
        }
        let (callee, environment) = self.fields().split_first()?;
        // SAFETY: a fun's first field is made only from a `&'static Callee`.
        Some(Fun { callee: unsafe { &*(callee.bits() as *const Callee) }, environment })
    }
}

impl Heap {
    /// A fun. `environment` must hold as many values as the callee has free variables.
    pub fn fun<'p>(&'p self, callee: &'static Callee, environment: &[Term<'p>]) -> Term<'p> {
        assert_eq!(environment.len(), callee.lambda.map_or(0, |lambda| lambda.free.into()));
        // SAFETY: the address is aligned, so it reads as a small integer.
        let address = unsafe { Term::from_bits(std::ptr::from_ref(callee) as u64) };
        let header = fun_header(callee.arity, environment.len());
        self.draft_joined(header, TAG_BOXED, &[&[address], environment]).finish()
    }
}
