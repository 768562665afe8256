//! Walking a table one key or slot at a time.

use super::objects::copy_out;
use super::store::{Cut, Reader, Row};
use super::table::{Access, Table, open};
use purlin_runtime::{Context, bif};
use purlin_term::{Error, ListBuilder, Result, Term, atom};
use std::ops::ControlFlow::{Break, Continue};

/// A hashed table has at least this many slots.
const MIN_SLOTS: usize = 256;

pub fn end_of_table() -> Term<'static> {
    atom!("$end_of_table").into()
}

#[derive(Clone, Copy)]
struct Step {
    reverse: bool,
    with_objects: bool,
}

/// The key next to `from`, or without one the first in that direction.
#[inline]
fn step<'p>(cx: &'p Context, id: Term<'p>, from: Option<Term<'p>>, how: Step) -> Result<Term<'p>> {
    let table = open(cx, id, Access::Read)?;
    let keys = table.store.keys;
    let reverse = how.reverse && keys.ordered;
    let cut = match from {
        Some(key) if keys.ordered && key.is(end_of_table()) => return Err(Error::Badarg),
        Some(key) if keys.ordered => keys.probe(key).cut(!reverse),
        Some(key) => {
            let (stripe, probe) = table.lock::<Reader>(cx, key)?;
            let present = stripe.get(&probe).is_some();
            drop(stripe);
            if !present && table.state.lock().fixers.is_empty() {
                return Err(Error::Badarg);
            }
            probe.cut(true)
        }
        None if reverse => Cut::LAST,
        None => Cut::FIRST,
    };
    let found = table.store.visit(cut, reverse, |_, row| {
        let key = cx.copy(keys.of(row));
        Break(if how.with_objects { cx.term((key, copy_out(cx, Some(row)))) } else { key })
    });
    found.map_or_else(|| table.check_alive(cx).map(|()| end_of_table()), Ok)
}

const FORWARD: Step = Step { reverse: false, with_objects: false };
const BACKWARD: Step = Step { reverse: true, with_objects: false };

#[bif(ets:first/1, effect = Reads, needs = Nothing)]
#[bif(erts_internal:ets_raw_first/1, effect = Reads, needs = Nothing)]
fn first<'p>(cx: &'p Context, id: Term<'p>) -> Result<Term<'p>> {
    step(cx, id, None, FORWARD)
}

#[bif(ets:last/1, effect = Reads, needs = Nothing)]
fn last<'p>(cx: &'p Context, id: Term<'p>) -> Result<Term<'p>> {
    step(cx, id, None, BACKWARD)
}

#[bif(ets:next/2, effect = Reads, needs = Nothing)]
#[bif(erts_internal:ets_raw_next/2, effect = Reads, needs = Nothing)]
fn next<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<Term<'p>> {
    step(cx, id, Some(key), FORWARD)
}

#[bif(ets:prev/2, effect = Reads, needs = Nothing)]
fn prev<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<Term<'p>> {
    step(cx, id, Some(key), BACKWARD)
}

#[bif(ets:first_lookup/1, effect = Reads, needs = Nothing)]
fn first_lookup<'p>(cx: &'p Context, id: Term<'p>) -> Result<Term<'p>> {
    step(cx, id, None, Step { with_objects: true, ..FORWARD })
}

#[bif(ets:last_lookup/1, effect = Reads, needs = Nothing)]
fn last_lookup<'p>(cx: &'p Context, id: Term<'p>) -> Result<Term<'p>> {
    step(cx, id, None, Step { with_objects: true, ..BACKWARD })
}

#[bif(ets:next_lookup/2, effect = Reads, needs = Nothing)]
fn next_lookup<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<Term<'p>> {
    step(cx, id, Some(key), Step { with_objects: true, ..FORWARD })
}

#[bif(ets:prev_lookup/2, effect = Reads, needs = Nothing)]
fn prev_lookup<'p>(cx: &'p Context, id: Term<'p>, key: Term<'p>) -> Result<Term<'p>> {
    step(cx, id, Some(key), Step { with_objects: true, ..BACKWARD })
}

#[bif(ets:slot/2, effect = Reads, needs = Nothing)]
fn slot<'p>(cx: &'p Context, id: Term<'p>, slot: Term<'p>) -> Result<Term<'p>> {
    let table = open(cx, id, Access::Read)?;
    let slot = slot.decode()?;
    if table.store.keys.ordered { ordered_slot(cx, &table, slot) } else { hashed_slot(cx, &table, slot) }
}

/// Each object has a slot of its own.
fn ordered_slot<'p>(cx: &'p Context, table: &Table, mut slot: usize) -> Result<Term<'p>> {
    cx.charge(slot / 256);
    for stripe in table.store.read_all() {
        if slot < stripe.objects() {
            return Ok(copy_out(cx, stripe.nth(slot)));
        }
        slot -= stripe.objects();
    }
    if slot == 0 { Ok(end_of_table()) } else { Err(Error::Badarg) }
}

/// The slots of a hashed table, which are equal ranges of hashes.
pub fn slot_count(table: &Table) -> usize {
    table.store.objects().next_power_of_two().max(MIN_SLOTS)
}

fn hashed_slot<'p>(cx: &'p Context, table: &Table, slot: usize) -> Result<Term<'p>> {
    let slots = slot_count(table);
    if slot >= slots {
        return if slot == slots { Ok(end_of_table()) } else { Err(Error::Badarg) };
    }
    let shift = u128::BITS - slots.ilog2();
    let mut objects = ListBuilder::new(cx);
    table.store.visit(Cut::before((slot as u128) << shift), false, |position, first: &Row| {
        if position >> shift != slot as u128 {
            return Break(());
        }
        first.iter().for_each(|row| objects.push(row.copy_to(cx)));
        Continue(())
    });
    Ok(objects.finish())
}
