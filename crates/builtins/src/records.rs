//! The BIFs of `records`.

use purlin_runtime::{Context, bif};
use purlin_term::layout::MAX_TUPLE_ARITY;
use purlin_term::{Atom, Error, List, Map, Record, RecordDefinition, Result, Term, atom};

fn record<'p>(cx: &'p Context, term: Term<'p>) -> Result<Record<'p>> {
    term.as_record().ok_or_else(|| bad_record(cx, term))
}

fn bad_record<'p>(cx: &'p Context, term: Term<'p>) -> Error {
    cx.error((atom!(badrecord), term))
}

fn map<'p>(cx: &'p Context, term: Term<'p>) -> Result<Map<'p>> {
    term.as_map().ok_or_else(|| cx.error((atom!(badmap), term)))
}

#[bif(records:create/4, effect = Pure, needs = Nothing)]
fn create<'p>(
    cx: &'p Context,
    module: Term<'p>,
    name: Term<'p>,
    fields: Term<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    let (module, name) = module.as_atom().zip(name.as_atom()).ok_or_else(|| bad_record(cx, name))?;
    let options = Some(map(cx, options)?).filter(|options| options.len() == 1);
    let is_exported =
        options.and_then(|options| options.get(atom!(is_exported).into())?.as_bool()).ok_or(Error::Badarg)?;
    let field = |pair: Term<'p>| match pair.decode::<(Term, Term)>()? {
        (field, _) if !field.is_atom() => Err(cx.error((atom!(badfield), ((module, name), field)))),
        pair => Ok(pair),
    };
    let (fields, values): (Vec<_>, Vec<_>) =
        fields.decode::<List>()?.iter().map(field).collect::<Result<_>>()?;
    if fields.len() > MAX_TUPLE_ARITY {
        return Err(Error::SystemLimit);
    }
    let definition = RecordDefinition::new(cx, module, name, is_exported, &fields);
    definition.has_distinct_fields().then(|| cx.record(definition, &values)).ok_or(Error::Badarg)
}

#[bif(records:update/4, effect = Pure, needs = Nothing)]
fn update<'p>(
    cx: &'p Context,
    term: Term<'p>,
    module: Term<'p>,
    name: Term<'p>,
    changes: Term<'p>,
) -> Result<Term<'p>> {
    let record = record(cx, term)?;
    let id = (record.definition.module(), record.definition.name());
    if name != atom!("_") && id != (module, name) {
        return Err(bad_record(cx, name));
    }
    record.update(cx, map(cx, changes)?.iter()).map_err(|field| cx.error((atom!(badfield), (id, field))))
}

#[bif(records:get/2, effect = Pure, needs = Nothing)]
fn get<'p>(field: Term, record: Record<'p>) -> Result<Term<'p>> {
    record.get(field).ok_or(Error::Badarg)
}

#[bif(records:get_module/1, effect = Pure, needs = Nothing)]
fn module(record: Record<'_>) -> Term<'_> {
    record.definition.module()
}

#[bif(records:get_name/1, effect = Pure, needs = Nothing)]
fn name(record: Record<'_>) -> Term<'_> {
    record.definition.name()
}

#[bif(records:get_field_names/1, effect = Pure, needs = Nothing)]
fn field_names<'p>(cx: &'p Context, term: Term<'p>) -> Result<Term<'p>> {
    Ok(cx.list(record(cx, term)?.definition.fields()))
}

#[bif(records:is_exported/1, effect = Pure, needs = Nothing)]
fn is_exported<'p>(cx: &'p Context, term: Term<'p>) -> Result<bool> {
    Ok(record(cx, term)?.definition.is_exported())
}

#[bif(records:get_definition/2, effect = Reads, needs = Nothing)]
fn definition(cx: &Context, module: Atom, name: Atom) -> Result<(Map<'_>, Term<'_>)> {
    let (definition, defaults) = cx.record_definition(module, name).ok_or(Error::Badarg)?;
    let fields = definition.fields().iter().zip(defaults);
    let fields = fields.map(|(&field, default)| default.map_or(field, |default| cx.term((field, default))));
    Ok((cx.map([(atom!(is_exported), definition.is_exported())]), cx.list(fields)))
}
