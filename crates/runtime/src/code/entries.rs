//! The one record for each named function and each lambda. Funs point at them, so they are never freed.

use super::{Code, Mfa};
use crate::bif::Bif;
use crate::{Context, Node, Subnode};
use hashbrown::hash_map;
use purlin_term::{Atom, Callee, Lambda, Result, literal};
use std::cell::Cell;
use std::sync::OnceLock;

const CACHED: usize = 512;

#[repr(C)]
pub(crate) struct Entry {
    pub callee: Callee,
    pub bif: Option<&'static Bif>,
}

/// One thread's recent dynamic calls, which spare it the table's lock.
pub(crate) struct ExportCache([Cell<Option<Cached>>; CACHED]);

type Cached = (Mfa, &'static Subnode, &'static Callee);

impl Default for ExportCache {
    fn default() -> Self {
        ExportCache([const { Cell::new(None) }; CACHED])
    }
}

impl Code {
    pub fn export(&self, node: &Node, mfa: Mfa) -> Result<&'static Callee> {
        if let Some(callee) = self.exports.read().get(&mfa) {
            return Ok(callee);
        }
        or_create(self.exports.write().entry(mfa), || {
            let (machine, bif) = (&node.machine, node.machine.bif(mfa).map(|(bif, _)| bif));
            let address = machine.entry_of(mfa).unwrap_or(machine.stubs.resolve).into();
            let Mfa { module, function, arity } = mfa;
            Entry { callee: Callee { address, module, function: function.into(), arity, lambda: None }, bif }
        })
    }

    pub fn lambda(&self, node: &Node, module: Atom, lambda: Lambda, arity: u8) -> Result<&'static Callee> {
        or_create(self.lambdas.lock().entry((module, lambda, arity)), || {
            let address = node.machine.stubs.resolve.into();
            Entry {
                callee: Callee { address, module, function: OnceLock::new(), arity, lambda: Some(lambda) },
                bif: None,
            }
        })
    }

    /// Whether code or a fun has named the function.
    pub fn is_named(&self, mfa: Mfa) -> bool {
        self.exports.read().contains_key(&mfa)
    }

    pub(super) fn entry_bytes(&self) -> usize {
        (self.exports.read().len() + self.lambdas.lock().len()) * size_of::<Entry>()
    }
}

fn or_create<K: std::hash::Hash>(
    place: hash_map::Entry<K, &'static Callee, hashbrown::DefaultHashBuilder>,
    create: impl FnOnce() -> Entry,
) -> Result<&'static Callee> {
    match place {
        hash_map::Entry::Occupied(known) => Ok(known.get()),
        hash_map::Entry::Vacant(vacant) => Ok(vacant.insert(&literal::leak(create())?.callee)),
    }
}

impl Context {
    /// The record of a named function, as the running process sees it.
    #[inline]
    pub fn export(&self, mfa: Mfa) -> Result<&'static Callee> {
        let subnode = self.subnode();
        let mixed =
            (mfa.module.index().wrapping_mul(0x9E37_79B1) >> 16) ^ mfa.function.index().wrapping_mul(5);
        let cached = &self.export_cache.0[(mixed as usize + usize::from(mfa.arity)) % CACHED];
        match cached.get() {
            Some((name, owner, callee)) if name == mfa && std::ptr::eq(owner, subnode) => Ok(callee),
            _ => subnode
                .code
                .export(self.node(), mfa)
                .inspect(|&callee| cached.set(Some((mfa, subnode, callee)))),
        }
    }
}

impl Node {
    /// Whether the function is written in Rust.
    pub fn is_builtin(&self, mfa: Mfa) -> bool {
        self.machine.bif(mfa).is_some()
    }
}
