//! Inserting, finding and deleting objects by key.

use super::LONG_WORK_OBJECTS;
use super::options::{self, Kind};
use super::store::{Edit, Probe, Reader, Row, Stripe, Writer};
use super::table::{Access, Table, open};
use purlin_runtime::{Context, bif};
use purlin_term::{Error, List, ListBuilder, Result, Term, Work, atom};
use smallvec::SmallVec;

/// Charges for copying the rows of a key.
#[inline]
fn charge(cx: &Context, row: &Row) {
    cx.charge(Work::Move.reductions(row.bytes() / 8));
}

/// All objects of a key as a list.
#[inline(always)]
pub fn copy_out<'p>(cx: &'p Context, row: Option<&Row>) -> Term<'p> {
    row.inspect(|row| charge(cx, row)).map_or(Term::NIL, |row| row.copy_all_to(cx))
}

/// Returns the row that was pushed out, to be freed once the lock is released.
#[inline]
fn put(table: &Table, stripe: &mut Stripe, probe: &Probe, row: Row) -> Option<Row> {
    match table.settings.kind {
        Kind::Set | Kind::OrderedSet => return stripe.replace(probe, row),
        kind => stripe.append(probe, row, kind == Kind::Bag),
    }
    None
}

/// Inserts all objects at once, or if `only_new` and one of their keys is present, none.
#[inline]
fn insert_objects<'p>(cx: &'p Context, id: Term<'p>, objects: Term<'p>, only_new: bool) -> Result<bool> {
    let table = open(cx, id, Access::Write)?;
    let object = match objects.as_cons() {
        Some((object, rest)) if rest.is_nil() => object,
        _ if objects.is_list() => {
            let objects = objects.decode::<List>()?;
            let insert = || insert_list(cx, &table, objects, only_new);
            return if objects.len() > LONG_WORK_OBJECTS { cx.long_work(insert) } else { insert() };
        }
        _ => objects,
    };
    let (key, row) = (table.key_of(object)?, table.row(object));
    charge(cx, &row);
    let (mut stripe, probe) = table.lock::<Writer>(cx, key)?;
    if only_new && stripe.get(&probe).is_some() {
        return Ok(false);
    }
    let _old = put(&table, &mut stripe, &probe, row);
    drop(stripe);
    Ok(true)
}

fn insert_list(cx: &Context, table: &Table, objects: List, only_new: bool) -> Result<bool> {
    let mut rows = SmallVec::<[(Probe, Row); 8]>::with_capacity(objects.len());
    for object in objects {
        // A caller that has been killed inserts nothing, and need not go on copying.
        if !cx.process().is_alive() {
            return Ok(false);
        }
        rows.push((table.store.keys.probe(table.key_of(object)?), table.row(object)));
    }
    cx.charge(rows.len());
    let mut locked = table.store.lock_many(rows.iter().map(|(probe, _)| probe.position));
    table.check_alive(cx)?;
    if only_new && rows.iter().any(|(probe, _)| locked.stripe(probe.position).get(probe).is_some()) {
        return Ok(false);
    }
    for (probe, row) in rows {
        put(table, locked.stripe(probe.position), &probe, row);
    }
    Ok(true)
}

#[bif(ets:insert/2, effect = Writes, needs = Nothing)]
fn insert<'p>(cx: &'p Context, id: Term<'p>, objects: Term<'p>) -> Result<bool> {
    insert_objects(cx, id, objects, false)
}

#[bif(ets:insert_new/2, effect = Writes, needs = Nothing)]
fn insert_new<'p>(cx: &'p Context, id: Term<'p>, objects: Term<'p>) -> Result<bool> {
    insert_objects(cx, id, objects, true)
}

#[bif(ets:lookup/2, effect = Reads, needs = Nothing)]
fn lookup<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<Term<'p>> {
    let table = open(cx, id, Access::Read)?;
    let (stripe, probe) = table.lock::<Reader>(cx, key)?;
    Ok(copy_out(cx, stripe.get(&probe)))
}

#[bif(ets:member/2, effect = Reads, needs = Nothing)]
fn member<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<bool> {
    let table = open(cx, id, Access::Read)?;
    let (stripe, probe) = table.lock::<Reader>(cx, key)?;
    Ok(stripe.get(&probe).is_some())
}

#[inline]
fn element<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>, position: Term<'p>) -> Result<Option<Term<'p>>> {
    let table = open(cx, id, Access::Read)?;
    let index = options::index(position).ok_or(Error::Badarg)?;
    let (stripe, probe) = table.lock::<Reader>(cx, key)?;
    let Some(first) = stripe.get(&probe) else { return Ok(None) };
    let element = |row: &Row| row.copy_element_to(cx, index).ok_or(Error::Badarg);
    if table.settings.kind.is_set() {
        return element(first).map(Some);
    }
    cx.charge(first.count());
    let mut elements = ListBuilder::new(cx);
    for row in first.iter() {
        elements.push(element(row)?);
    }
    Ok(Some(elements.finish()))
}

#[bif(ets:lookup_element/3, effect = Reads, needs = Nothing)]
fn lookup_element<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>, position: Term<'p>) -> Result<Term<'p>> {
    element(cx, id, key, position)?.ok_or_else(|| cx.badarg(atom!(badkey)))
}

#[bif(ets:lookup_element/4, effect = Reads, needs = Nothing)]
fn lookup_element_or<'p>(
    cx: &'p Context,
    id: Term<'p>,
    key: Term<'p>,
    position: Term<'p>,
    default: Term<'p>,
) -> Result<Term<'p>> {
    Ok(element(cx, id, key, position)?.unwrap_or(default))
}

#[inline]
fn remove<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<Option<Row>> {
    let table = open(cx, id, Access::Write)?;
    let (mut stripe, probe) = table.lock::<Writer>(cx, key)?;
    Ok(stripe.remove(&probe))
}

#[bif(ets:delete/2, effect = Writes, needs = Nothing)]
fn delete<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<bool> {
    remove(cx, id, key).map(|_| true)
}

#[bif(ets:take/2, effect = Writes, needs = Nothing)]
fn take<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<Term<'p>> {
    Ok(copy_out(cx, remove(cx, id, key)?.as_ref()))
}

#[bif(ets:delete_object/2, effect = Writes, needs = Nothing)]
fn delete_object<'p>(cx: &'p Context, id: Term<'p>, object: Term<'p>) -> Result<bool> {
    let table = open(cx, id, Access::Write)?;
    let (mut stripe, probe) = table.lock::<Writer>(cx, table.key_of(object)?)?;
    stripe.edit(&probe, |row| if row.holds(object) { Edit::Delete } else { Edit::Keep });
    Ok(true)
}
