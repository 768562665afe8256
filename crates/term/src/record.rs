//! Native records.
//!
//! A record carries its definition, `{Module, Name, IsExported, {Field...}}`, so it needs no loaded code.
//! Comparing definitions as terms gives the order of records.

use crate::layout::Kind;
use crate::{Atom, FromTerm, Heap, Term};

/// A term that is known to be a native record.
#[derive(Clone, Copy)]
pub struct Record<'p> {
    pub definition: RecordDefinition<'p>,
    /// In the order of the definition's fields.
    pub values: &'p [Term<'p>],
}

/// The name and the fields of a kind of native record.
#[derive(Clone, Copy)]
pub struct RecordDefinition<'p>(Term<'p>);

impl<'p> RecordDefinition<'p> {
    /// `fields` must be atoms.
    pub fn new(heap: &'p Heap, module: Atom, name: Atom, is_exported: bool, fields: &[Term<'p>]) -> Self {
        RecordDefinition(heap.term((module, name, is_exported, heap.tuple(fields))))
    }

    /// Takes back what `term` gave, or a copy of that.
    pub fn from_term(term: Term<'p>) -> Option<Self> {
        term.as_array::<4>().map(|_| RecordDefinition(term))
    }

    pub fn term(self) -> Term<'p> {
        self.0
    }

    #[inline]
    fn part(self, at: usize) -> Term<'p> {
        self.0.as_tuple().and_then(|parts| parts.get(at).copied()).unwrap_or(Term::NIL)
    }

    pub fn module(self) -> Term<'p> {
        self.part(0)
    }

    pub fn name(self) -> Term<'p> {
        self.part(1)
    }

    pub fn is_exported(self) -> bool {
        self.part(2).is(Term::TRUE)
    }

    #[inline]
    pub fn fields(self) -> &'p [Term<'p>] {
        self.part(3).as_tuple().unwrap_or_default()
    }

    /// Where the value of `field` is.
    #[inline]
    pub fn position(self, field: Term) -> Option<usize> {
        self.fields().iter().position(|known| known.is(field))
    }

    /// Whether no field is named twice.
    pub fn has_distinct_fields(self) -> bool {
        let mut fields: Vec<_> = self.fields().iter().map(|field| field.bits()).collect();
        fields.sort_unstable();
        fields.windows(2).all(|pair| pair[0] != pair[1])
    }

    /// The `phash2` of a tuple of module, name, whether it is exported, and each field.
    pub(crate) fn portable_hash(self) -> u32 {
        let heap = Heap::new();
        let front = [self.module(), self.name(), self.is_exported().into()];
        heap.draft_tuple_from(&[&front, self.fields()]).finish().phash2().value
    }
}

impl<'p> Record<'p> {
    #[inline]
    pub fn get(self, field: Term) -> Option<Term<'p>> {
        self.values.get(self.definition.position(field)?).copied()
    }

    /// A copy with new values. The error is a field that it lacks.
    #[inline]
    pub fn update(
        self,
        heap: &'p Heap,
        changes: impl IntoIterator<Item = (Term<'p>, Term<'p>)>,
    ) -> Result<Term<'p>, Term<'p>> {
        let mut copy = heap.draft_from(Kind::Record, &[&[self.definition.0], self.values]);
        for (field, value) in changes {
            *self.definition.position(field).and_then(|at| copy.get_mut(1 + at)).ok_or(field)? = value;
        }
        Ok(copy.finish())
    }
}

impl<'p> Term<'p> {
    #[inline]
    pub fn as_record(self) -> Option<Record<'p>> {
        if self.boxed_kind()? != Kind::Record {
            return None;
        }
        let (&definition, values) = self.fields().split_first()?;
        Some(Record { definition: RecordDefinition(definition), values })
    }
}

impl<'p> FromTerm<'p> for Record<'p> {
    #[inline]
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.as_record()
    }
}

impl Heap {
    /// A native record, with a value for each of the definition's fields.
    pub fn record<'p>(&'p self, definition: RecordDefinition<'p>, values: &[Term<'p>]) -> Term<'p> {
        self.draft_from(Kind::Record, &[&[definition.0], values]).finish()
    }
}
