//! Helpers for native records.

use super::errors::tagged_error;
use crate::Context;
use crate::bif::Outcome;
use purlin_term::{Atom, RecordDefinition, Term, atom};

fn bad_record<'p>(cx: &'p Context, term: Term<'p>) -> Outcome {
    tagged_error(cx, atom!(badrecord).into(), term)
}

#[cold]
fn field_error<'p>(cx: &'p Context, tag: Atom, definition: RecordDefinition<'p>, field: Term<'p>) -> Outcome {
    tagged_error(cx, tag.into(), cx.term(((definition.module(), definition.name()), field)))
}

pub extern "C" fn get<'p>(cx: &'p Context, term: Term<'p>, field: Term<'p>) -> Outcome {
    let Some(record) = term.as_record() else { return bad_record(cx, term) };
    record
        .get(field)
        .map_or_else(|| field_error(cx, atom!(badfield), record.definition, field), Outcome::from)
}

pub extern "C" fn update<'p>(cx: &'p Context, term: Term<'p>, count: Term) -> Outcome {
    let Some(record) = term.as_record() else { return bad_record(cx, term) };
    let changes = cx.counted_arguments(count).as_chunks().0.iter().map(|&[field, value]| (field, value));
    record
        .update(cx, changes)
        .map_or_else(|field| field_error(cx, atom!(badfield), record.definition, field), Outcome::from)
}

pub extern "C" fn of_tuple<'p>(cx: &'p Context, tuple: Term<'p>) -> Outcome {
    let parts = tuple.as_tuple().and_then(<[Term]>::split_first);
    parts
        .and_then(|(&definition, values)| Some(cx.record(RecordDefinition::from_term(definition)?, values)))
        .into()
}

pub extern "C" fn new<'p>(cx: &'p Context, id: Term<'p>, pairs: Term<'p>) -> Outcome {
    let found = id.decode().ok().and_then(|(module, name)| cx.record_definition(module, name));
    let Some((definition, mut values)) = found.filter(|(definition, _)| definition.is_exported()) else {
        return bad_record(cx, id);
    };
    for &[field, value] in pairs.as_tuple().unwrap_or_default().as_chunks().0 {
        match definition.position(field) {
            Some(at) => values[at] = Some(value),
            None => return field_error(cx, atom!(badfield), definition, field),
        }
    }
    let given = values.iter().zip(definition.fields()).map(|(value, &field)| value.ok_or(field));
    match given.collect::<Result<smallvec::SmallVec<[_; 16]>, _>>() {
        Ok(values) => cx.record(definition, &values).into(),
        Err(field) => field_error(cx, atom!(novalue), definition, field),
    }
}

pub extern "C" fn is_loaded(cx: &Context, module: Term) -> Outcome {
    Term::bool(module.as_atom().is_some_and(|module| cx.subnode().is_loaded(module))).into()
}
