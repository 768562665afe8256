//! One version of a module: validated, with its atoms and literals made, and compiled as it is used.

use super::compile::Functions;
use super::{Coverage, ForeignLibrary, Mfa};
use crate::{Node, Subnode};
use hashbrown::HashMap;
use parking_lot::Mutex;
use purlin_beam::Module;
use purlin_term::external::{self, DecodeOptions};
use purlin_term::literal::LiteralArea;
use purlin_term::{Atom, Callee, Error, Heap, Lambda, Result, Term, atom};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// Zero is for code that belongs to no module.
static SERIALS: AtomicU32 = AtomicU32::new(1);

pub struct Instance {
    pub(super) subnode: &'static Subnode,
    /// Tells it from all other versions of all modules.
    pub(crate) serial: u32,
    /// How often what optimised code may assume of it has changed.
    pub(super) changes: AtomicU32,
    /// Whether its purge found a process in its code, though only in what was inlined from elsewhere.
    pub(super) lingers: AtomicBool,
    pub(super) beam: Module,
    /// `{file, Name}` for each of `beam.files`.
    pub(super) files: Box<[OnceLock<Term<'static>>]>,
    pub(super) atoms: Box<[Atom]>,
    /// A tuple of them all, unless there are none.
    pub(super) literals: Option<Arc<LiteralArea>>,
    /// One for each of `beam.records`.
    pub(super) record_definitions: Box<[Term<'static>]>,
    /// Function numbers.
    exports: HashMap<(Atom, u8), u32>,
    pub(super) functions: Mutex<Functions>,
    /// Whether it calls `erlang:load_nif/2`.
    pub(super) loads_library: bool,
    /// Whether it says which functions a library may replace.
    pub(super) declares_nifs: bool,
    pub(super) coverage: Coverage,
    pub(super) library: OnceLock<&'static dyn ForeignLibrary>,
}

/// Why a file is not loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{0}")]
    Damaged(#[from] purlin_beam::Error),
    #[error("the file holds module '{0}'")]
    OtherModule(String),
    #[error("literal {0} is damaged")]
    Literal(usize),
    #[error("{0} is called as a guard BIF but is none")]
    NoGuard(Mfa),
    #[error("the atom table or the memory for literals is full")]
    Full,
}

impl Instance {
    /// Checks and prepares `file`, which must hold the module `name`. Nothing can call it yet.
    pub fn prepare(
        node: &'static Node,
        subnode: &'static Subnode,
        name: Atom,
        file: &[u8],
    ) -> std::result::Result<Arc<Instance>, LoadError> {
        let mut beam = Module::parse(file, node.config.release)?;
        if beam.name() != name.name() {
            return Err(LoadError::OtherModule(beam.name().into()));
        }
        let atoms: Box<[_]> =
            beam.atoms.iter().map(Atom::new).collect::<Result<_>>().map_err(|_| LoadError::Full)?;
        let exported = beam.exports.iter().map(|&number| {
            let function = &beam.functions[number as usize];
            ((atoms[function.name as usize], function.arity), number)
        });
        let instance = Instance {
            subnode,
            serial: SERIALS.fetch_add(1, Relaxed),
            changes: 0.into(),
            lingers: false.into(),
            files: beam.files.iter().map(|_| OnceLock::new()).collect(),
            exports: exported.collect(),
            literals: literals_of(node, &mut beam)?,
            record_definitions: super::records::definitions(node, &beam, &atoms).ok_or(LoadError::Full)?,
            functions: Mutex::default(),
            loads_library: beam
                .imports
                .iter()
                .any(|import| atoms[import.function as usize] == atom!(load_nif)),
            declares_nifs: beam.functions.iter().any(|function| function.is_nif),
            coverage: Coverage::new(&beam, node.coverage_mode()),
            library: OnceLock::new(),
            atoms,
            beam,
        };
        for (number, import) in (0..).zip(&instance.beam.imports) {
            let mfa = instance.import(number);
            if import.used_as_bif && !node.machine.bif(mfa).is_some_and(|(bif, _)| bif.is_native()) {
                return Err(LoadError::NoGuard(mfa));
            } else if import.used_as_bif {
                node.machine.note_guard(mfa);
            }
        }
        Ok(Arc::new(instance))
    }

    pub fn name(&self) -> Atom {
        self.atoms[0]
    }

    pub fn beam(&self) -> &Module {
        &self.beam
    }

    /// The name of function number `number`.
    pub fn function(&self, number: u32) -> Mfa {
        let function = &self.beam.functions[number as usize];
        Mfa { module: self.name(), function: self.atoms[function.name as usize], arity: function.arity }
    }

    /// Each function, and whether it is exported.
    pub fn functions(&self) -> impl Iterator<Item = (Mfa, bool)> {
        let all = (0..self.beam.functions.len() as u32).map(|number| self.function(number));
        all.map(|mfa| (mfa, self.exported(mfa.function, mfa.arity).is_some()))
    }

    pub(super) fn import(&self, number: u32) -> Mfa {
        let import = &self.beam.imports[number as usize];
        let [module, function] = [import.module, import.function].map(|atom| self.atoms[atom as usize]);
        Mfa { module, function, arity: import.arity }
    }

    pub(super) fn exported(&self, function: Atom, arity: u8) -> Option<u32> {
        self.exports.get(&(function, arity)).copied()
    }

    /// Each lambda with its function's number and the arity of its funs. The `on_load` function counts
    /// as a last one, so that it can be called without being exported.
    pub(super) fn lambdas(&self) -> impl Iterator<Item = (Lambda, u32, u8)> {
        let md5 = self.beam.md5;
        let declared = self.beam.lambdas.iter().map(move |lambda| {
            (
                Lambda { md5, index: lambda.index, old_uniq: lambda.old_uniq, free: lambda.free },
                lambda.function,
            )
        });
        let on_load =
            self.beam.on_load.map(|number| (Lambda { md5, index: u32::MAX, old_uniq: 0, free: 0 }, number));
        declared
            .chain(on_load)
            .map(|(lambda, number)| (lambda, number, self.function(number).arity - lambda.free))
    }

    /// The number of the function that a lambda's record stands for, if that is in this version.
    pub(super) fn function_of(&self, callee: &Callee) -> Option<u32> {
        let wanted = callee.lambda.filter(|lambda| lambda.md5 == self.beam.md5)?;
        let found = self.lambdas().find(|&(lambda, _, arity)| (lambda, arity) == (wanted, callee.arity));
        found.map(|(_, number, _)| number)
    }

    /// The record of lambda number `index`.
    pub(super) fn lambda(&self, node: &Node, index: usize) -> Result<&'static Callee> {
        let (lambda, number, arity) = self.lambdas().nth(index).ok_or(Error::Badarg)?;
        let callee = self.subnode.code.lambda(node, self.name(), lambda, arity)?;
        callee.function.get_or_init(|| self.function(number).function);
        Ok(callee)
    }

    /// The record through which the `on_load` function is called.
    pub fn on_load(&self, node: &Node) -> Result<&'static Callee> {
        self.lambda(node, self.beam.lambdas.len())
    }

    pub(super) fn literal(&self, number: u32) -> Term<'_> {
        let all = self.literals.as_ref().and_then(|area| area.get().as_tuple()).unwrap_or_default();
        all[number as usize]
    }

    pub fn bytes(&self) -> usize {
        let literals = self.literals.as_ref().map_or(0, |area| area.bytes());
        self.beam.bytes() + literals + self.functions.lock().bytes()
    }
}

fn literals_of(node: &Node, beam: &mut Module) -> std::result::Result<Option<Arc<LiteralArea>>, LoadError> {
    let (heap, encoded) = (Heap::new(), beam.take_literals());
    let mut literals = Vec::with_capacity(encoded.len());
    for (number, bytes) in encoded.iter().enumerate() {
        let decoded = external::decode(&heap, node, bytes, DecodeOptions::default());
        literals.push(decoded.map_err(|_| LoadError::Literal(number))?.0);
    }
    let area = (!literals.is_empty()).then(|| LiteralArea::new(heap.tuple(&literals)));
    Ok(area.transpose().map_err(|_| LoadError::Full)?.map(Arc::new))
}
