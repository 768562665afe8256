//! The native records that loaded modules define.

use super::Instance;
use crate::{Context, Node};
use purlin_beam::{Module, Operand};
use purlin_term::{Atom, Heap, RecordDefinition, Term};
use smallvec::SmallVec;

/// The definition of each of the module's records, or nothing if there is no room for them.
pub(super) fn definitions(node: &Node, beam: &Module, atoms: &[Atom]) -> Option<Box<[Term<'static>]>> {
    let define = |record: &purlin_beam::Record| {
        let heap = Heap::new();
        let fields: Vec<_> = record.fields.iter().map(|field| atoms[field.name as usize].into()).collect();
        let name = atoms[record.name as usize];
        node.machine.intern(RecordDefinition::new(&heap, atoms[0], name, record.is_exported, &fields).term())
    };
    beam.records.iter().map(define).collect()
}

impl Instance {
    fn default_value<'p>(&self, heap: &'p Heap, operand: Operand) -> Term<'p> {
        match operand {
            Operand::Atom(number) => self.atoms[number as usize].into(),
            Operand::Integer(value) => heap.term(value),
            Operand::Literal(number) => heap.copy(self.literal(number)),
            _ => Term::NIL,
        }
    }
}

impl Context {
    /// A record of the module's current version, with the default of each field that has one.
    pub fn record_definition(
        &self,
        module: Atom,
        name: Atom,
    ) -> Option<(RecordDefinition<'_>, SmallVec<[Option<Term<'_>>; 16]>)> {
        let instance = self.subnode().current_version(module)?;
        let mut records = instance.beam.records.iter().zip(&instance.record_definitions);
        let (record, &definition) =
            records.find(|(record, _)| instance.atoms[record.name as usize] == name)?;
        let defaults = record.fields.iter().map(|field| Some(instance.default_value(self, field.default?)));
        Some((RecordDefinition::from_term(definition)?, defaults.collect()))
    }
}
