//! Functions that a native library puts in place of a module's own.
//!
//! In a module that can load a library, each function that may be replaced is entered through one jump.
//! Replacing it points that jump at a thunk, which enters the `call_foreign` gate with its record.

use super::{Entry, Instance, Mfa};
use crate::machine::Resume;
use crate::{Context, Node};
use purlin_term::{Atom, Callee, Result, Term};
use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

/// The work of a foreign function. It may do all that a `Control` BIF may.
pub trait ForeignCall: Send + Sync {
    fn call<'p>(&'static self, cx: &'p Context, arguments: &[Term<'p>]) -> Result<Term<'p>>;

    /// Runs it for no process, as a tracer's callback. Gives its result if that is an atom.
    fn call_back(&self, _arguments: &[Term]) -> Option<Atom> {
        None
    }

    /// Whether it only goes on with a call that another has begun.
    fn is_continuation(&self) -> bool {
        false
    }
}

/// What a module's version keeps of the library that it has loaded.
pub trait ForeignLibrary: Any + Send + Sync {
    /// The version is gone, so no call to the library's functions will begin.
    fn purged(&'static self);
}

/// The record through which a foreign function is called.
#[repr(C)]
pub struct Foreign {
    pub(crate) entry: Entry,
    pub(crate) work: Box<dyn ForeignCall>,
    /// What `process_info` shows.
    pub(crate) name: Mfa,
    pub(crate) owner: Weak<Instance>,
}

/// The version of a module that has called a BIF.
pub struct CallingVersion {
    pub instance: Arc<Instance>,
    /// The version that it takes over from.
    pub previous: Option<Arc<Instance>>,
    pub is_old: bool,
}

impl Foreign {
    /// A function of `owner` that is shown as `name` and takes `arity` arguments. It is never freed.
    pub fn new(
        node: &Node,
        owner: Weak<Instance>,
        name: Mfa,
        arity: u8,
        work: impl ForeignCall + 'static,
    ) -> &'static Foreign {
        let (address, function) = (node.machine.stubs.call_foreign.into(), name.function.into());
        let callee = Callee { address, module: name.module, function, arity, lambda: None };
        Box::leak(Box::new(Foreign { entry: Entry { callee, bif: None }, work: Box::new(work), name, owner }))
    }
}

impl Instance {
    /// Whether a library may replace function number `number`.
    pub fn is_replaceable(&self, number: u32) -> bool {
        self.loads_library && (!self.declares_nifs || self.beam.functions[number as usize].is_nif)
    }

    /// The library that this version has loaded.
    pub fn library(&self) -> Option<&'static dyn ForeignLibrary> {
        self.library.get().copied()
    }
}

impl Context {
    /// The foreign function that the running process is in, or is about to go on with.
    #[allow(unsafe_code)]
    pub(crate) fn foreign_call(&self) -> Option<&'static Foreign> {
        let Resume::Call(callee) = self.body().resume else { return None };
        // SAFETY: only the `Callee` at the start of a `Foreign` points at that gate.
        (callee.address.load(Relaxed) == self.node().machine.stubs.call_foreign)
            .then(|| unsafe { &*std::ptr::from_ref(callee).cast() })
    }
}
